use serde_json::{Value, json};
use sidewire_api::{AgentPrice, Rates};

use super::*;

fn table(file: Value) -> Catalogue {
    Catalogue::default().merged(read(&file.to_string()).unwrap())
}

fn updated(file: Value) -> Prices {
    Prices { updated: Arc::new(table(file)), ..Prices::default() }
}

fn of_pi(id: &str, cost: Value) -> Value {
    json!({"anthropic-messages": {"key": {"id": id, "provider": "anthropic", "cost": cost}}})
}

#[test]
fn the_built_in_table_is_what_its_entries_print_as() {
    let table = Catalogue::built_in();
    assert!(table.keys().count() > 1000);
    assert_eq!(Catalogue::parse(table.merged(Listings::new()).text().into()).as_ref(), Ok(table));
}

#[test]
fn the_three_public_catalogues_give_the_same_costs() {
    let litellm = json!({"sample_spec": {"mode": "one of several"}, "acme/Big": {
        "litellm_provider": "acme", "mode": "chat", "input_cost_per_token": 1e-6, "output_cost_per_token": 3e-6,
        "cache_read_input_token_cost": 1e-7, "cache_creation_input_token_cost": 0,
        "input_cost_per_token_above_200k_tokens": 2e-6, "output_cost_per_token_above_200k_tokens": 6e-6}});
    let pi = json!({"api": {"key": {"id": "big", "provider": "acme", "cost": {"input": 1, "output": 3, "cacheRead": 0.1,
        "cacheWrite": 0, "tiers": [{"inputTokensAbove": 200_000, "input": 2, "output": 6}]}}}});
    let models_dev = json!({"acme": {"models": {"big": {"cost": {"input": 1, "output": 3, "cache_read": 0.1,
        "tiers": [{"tier": {"type": "context", "size": 200_000}, "input": 2, "output": 6}]}}}}});
    for prices in [litellm, pi, models_dev].map(updated) {
        let tariff = prices.on("acme", "big");
        let read = Usage::of(Tokens { input: 1000, cache_read: 10_000, output: 1000, ..Tokens::default() });
        assert_cost(tariff.cost(&read), 0.005);
        assert_cost(tariff.cost(&plain(300_000, 1000)), 0.606);
        assert_eq!(tariff.cost(&mixed()), None, "0 is no price for a write");
        assert_eq!(prices.on("other", "big").cost(&read), None);
    }
}

#[test]
fn a_poorer_entry_is_completed_by_one_with_the_same_price_and_never_by_one_with_another() {
    let batch = tiered("batch", mixed());
    let same = updated(of_pi(OPUS, json!({"input": 4, "output": 20, "cacheRead": 0.2, "cacheWrite": 5})));
    assert_cost(same.on("anthropic", OPUS).cost(&batch), 0.122);
    let cheaper =
        updated(of_pi(OPUS, json!({"input": 2, "output": 10, "cacheRead": 0.1, "cacheWrite": 2.5})));
    assert_cost(cheaper.on("anthropic", OPUS).cost(&mixed()), 0.122);
    assert_eq!(cheaper.on("anthropic", OPUS).cost(&batch), None);
}

#[test]
fn an_agents_price_holds_on_its_route_and_at_a_provider_only_where_the_tables_have_none() {
    let offer = |route: &str, model: &str, input| {
        let rates = vec![Rates { input, output: input, ..Rates::default() }];
        of_agent(route, &AgentPrice { agent: "pi".into(), url: String::new(), model: model.into(), rates })
    };
    assert!(offer("local", "qwen", 0.0).is_none() && offer("local", "a\tb", 1.0).is_none());
    let offers = [("relay", OPUS), ("relay", "coder"), ("anthropic", OPUS), ("anthropic", "claude-opus-9")];
    let of_agents =
        Catalogue::default().merged(offers.map(|(route, model)| offer(route, model, 1.0).unwrap()).into());
    let prices = Prices { of_agents: Arc::new(of_agents), ..Prices::default() };
    let cost = |route, model| prices.on(route, model).cost(&plain(1_000_000, 0));
    assert_cost(cost("relay", OPUS), 1.0);
    assert_cost(cost("another", OPUS), 4.0);
    let respelt =
        Service { requested: Some("coder"), ..Service::on("relay", "acme/coder", Timestamp::UNIX_EPOCH) };
    assert_cost(prices.of(respelt).cost(&plain(1_000_000, 0)), 1.0);
    assert_cost(cost("anthropic", OPUS), 4.0);
    assert_cost(cost("anthropic", "claude-opus-9-20270101"), 1.0);
}

#[test]
fn what_is_no_catalogue_is_refused_with_the_reason() {
    for (text, reason) in
        [("", "not JSON"), ("[]", "no price"), (r#"{"a": {"input_cost_per_token": -1}}"#, "no price")]
    {
        assert!(read(text).unwrap_err().contains(reason), "{text}");
    }
    assert!(Catalogue::parse("# sidewire prices, format 2\n".into()).unwrap_err().contains("newer"));
    let stored = table(of_pi("claude-opus-9", json!({"input": 1})));
    let saved_on_windows =
        Catalogue::parse(format!("\u{feff}{}", stored.text().replace('\n', "\r\n"))).unwrap();
    assert_eq!(saved_on_windows.find("claude-opus-9"), stored.find("claude-opus-9"));
}

#[test]
fn a_catalogue_that_may_list_off_peak_prices_is_not_believed_for_deepseek() {
    let prices = updated(
        json!({"deepseek": {"models": {"deepseek-v4-pro": {"cost": {"input": 0.66, "output": 1.98}}}}}),
    );
    assert_cost(prices.on("deepseek", "deepseek-v4-pro").cost(&plain(1_000_000, 0)), 1.32);
}
