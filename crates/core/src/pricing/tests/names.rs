use super::*;
use crate::endpoint::route_name;

fn input_rate(route: &str, model: &str) -> Option<f64> {
    Prices::default().on(route, model).cost(&plain(100_000, 0)).map(|cost| cost * 10.0)
}

#[test]
fn other_spellings_have_the_models_price_and_bedrocks_regions_their_surcharge() {
    for (model, expected) in [
        ("claude-sonnet-4.6", 3.0),
        ("anthropic/claude-sonnet-4.6", 3.0),
        ("anthropic/claude-4.6-sonnet-20260217", 3.0),
        ("claude-sonnet-4-6[1m]", 3.0),
        ("claude-sonnet-4-6@default", 3.0),
        ("claude-sonnet-4-5@20250929", 3.0),
        ("claude-opus-5.0", 5.0),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.0),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("anthropic.claude-opus-4-6-v1", 5.5),
        ("bedrock/eu.anthropic.claude-sonnet-4-6", 3.3),
        ("openai/gpt-5.5", 5.0),
        ("openai/gpt-5.5-2026-04-23", 5.0),
        ("gpt-5-5", 5.0),
        ("models/gemini-2.5-pro", 1.25),
        ("google/gemini-2.5-pro", 1.25),
        ("x-ai/grok-4.3", 1.25),
    ] {
        assert!(input_rate("relay", model).is_some_and(|rate| (rate - expected).abs() < 1e-9), "{model}");
    }
}

#[test]
fn a_name_that_only_resembles_a_models_has_no_price() {
    for model in [
        "someone/claude-opus-4-6",
        "claude-opus-4-6-distill",
        "qwen3-claude-opus-4-6",
        "anthropic/claude-sonnet-4.6:free",
        "claude-sonnet-4-6-1",
        "openai/gpt-oss-120b",
        "grok-4.3",
    ] {
        assert_eq!(input_rate("relay", model), None, "{model}");
    }
    // It takes Claude's names for its own models.
    assert_eq!(input_rate("zai", "claude-sonnet-4-6"), None);
}

#[test]
fn a_route_counts_as_the_provider_that_it_is_named_or_was_registered_for() {
    let registered = route_name("api.x.ai", "https://api.x.ai");
    for route in ["xai", "XAI", "x-ai", &registered] {
        assert_cost(input_rate(route, "grok-4.3"), 1.25);
    }
    assert_eq!(input_rate(&route_name("api.x.ai", "https://api.x.ai:8443"), "grok-4.3"), None);
    let prices = with(r#"{"xai/grok-4.3": {"input": 7}}"#);
    assert_cost(prices.on(&registered, "grok-4.3").cost(&plain(1000, 0)), 0.007);
}

#[test]
fn a_clouds_price_follows_the_region_of_its_host_and_of_the_models_name() {
    for (host, requested, answered, expected) in [
        ("aiplatform.googleapis.com", "claude-sonnet-4-6@default", "claude-sonnet-4-6", 3.0),
        ("us-east5-aiplatform.googleapis.com", "claude-sonnet-4-6@default", "claude-sonnet-4-6", 3.3),
        ("aiplatform.eu.rep.googleapis.com", "gemini-3.5-flash", "gemini-3.5-flash", 1.65),
        ("us-central1-aiplatform.googleapis.com", "gemini-2.5-pro", "gemini-2.5-pro", 1.25),
        ("cloudcode-pa.googleapis.com", "gemini-3.5-flash", "gemini-3.5-flash", 1.5),
        (
            "bedrock-runtime.us-east-1.amazonaws.com",
            "global.anthropic.claude-sonnet-5",
            "claude-sonnet-5",
            2.0,
        ),
        ("bedrock-runtime.us-east-1.amazonaws.com", "us.anthropic.claude-sonnet-5", "claude-sonnet-5", 2.2),
        (
            "bedrock-runtime-fips.us-gov-west-1.amazonaws.com",
            "us-gov.anthropic.claude-sonnet-5",
            "claude-sonnet-5",
            2.4,
        ),
        ("bedrock-runtime.us-east-1.amazonaws.com", "", "amazon.nova-pro-v1:0", 0.8),
        ("bedrock-runtime.eu-west-1.amazonaws.com", "", "eu.amazon.nova-pro-v1:0", 0.92),
        (
            "bedrock-runtime.us-east-1.amazonaws.com",
            "",
            "arn:aws:bedrock:us-east-1:1:inference-profile/us.amazon.nova-pro-v1:0",
            0.8,
        ),
        ("bedrock-mantle.us-east-1.api.aws", "anthropic.claude-sonnet-5", "claude-sonnet-5", 2.2),
        ("bedrock-mantle.us-east-1.api.aws", "", "openai.gpt-5.5", 5.5),
        ("example.openai.azure.com", "my-deployment", "gpt-5.5-2026-04-23", 5.0),
        ("example.services.ai.azure.com", "", "claude-sonnet-4-6", 3.0),
    ] {
        let (route, requested) =
            (route_name(host, &format!("https://{host}")), Some(requested).filter(|it| !it.is_empty()));
        let service = Service { requested, ..Service::on(&route, answered, Timestamp::UNIX_EPOCH) };
        let rate = Prices::default().of(service).cost(&plain(100_000, 0)).map(|cost| cost * 10.0);
        assert!(rate.is_some_and(|rate| (rate - expected).abs() < 1e-9), "{host} {answered}: {rate:?}");
    }
}

#[test]
fn bedrock_has_a_long_context_and_models_that_anthropic_does_not_list() {
    for (requested, answered, expected) in [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", 6.6),
        ("global.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4-20250514", 6.0),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "claude-opus-4-1-20250805", 15.0),
    ] {
        // Converse names no model in its reply.
        for (model, requested) in [(answered, Some(requested)), (requested, None)] {
            let service = Service { requested, ..Service::on("bedrock", model, Timestamp::UNIX_EPOCH) };
            assert_cost(Prices::default().of(service).cost(&plain(250_000, 0)), expected / 4.0);
        }
    }
}

#[test]
fn of_the_requested_name_only_the_users_price_and_a_clouds_surcharge_apply() {
    let cost = |prices: &Prices, requested, model| {
        let service =
            Service { requested: Some(requested), ..Service::on("local", model, Timestamp::UNIX_EPOCH) };
        prices.of(service).cost(&plain(100_000, 0))
    };
    assert_eq!(cost(&Prices::default(), OPUS, "qwen.gguf"), None);
    assert_cost(cost(&with(r#"{"local/claude-opus-5-5": {"input": 0}}"#), OPUS, "qwen.gguf"), 0.0);
    let discounts = with(r#"{"claude-opus-5-5": {"input": 1}, "deployment": {"input": 2}}"#);
    assert_cost(cost(&discounts, OPUS, "claude-sonnet-4-6"), 0.3);
    assert_cost(cost(&discounts, "deployment", "claude-sonnet-4-6"), 0.2);
    assert_cost(cost(&Prices::default(), "us.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6"), 0.33);
}

#[test]
fn the_call_that_a_fallback_replaced_has_its_own_models_price() {
    let mut usage = plain(100_000, 0);
    usage.calls.push(usage.calls[0].clone());
    usage.calls[0].model = Some(OPUS.into());
    let service = Service {
        requested: Some(OPUS),
        ..Service::on("anthropic", "claude-sonnet-4-6", Timestamp::UNIX_EPOCH)
    };
    assert_cost(Prices::default().of(service).cost(&usage), 0.7);
}
