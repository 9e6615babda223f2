//! Expected costs are worked out from list prices; each comment gives the sum in dollars.

mod catalogues;
mod names;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::{Error as ValueError, F64Deserializer};

use super::overrides::Dollars;
use super::*;
use crate::usage::{Tokens, Usage};

/// $4 in, $20 out, $0.20 read, $5 and $8 written.
const OPUS: &str = "claude-opus-5-5";
/// $5 in, $30 out, $0.50 read, $6.25 and $12.50 written.
const GPT: &str = "gpt-5.6";

fn plain(input: u64, output: u64) -> Usage {
    Usage::of(Tokens { input, output, ..Tokens::default() })
}

impl Prices {
    /// On a Wednesday, in DeepSeek's peak hours.
    fn on<'a>(&'a self, route: &'a str, model: &'a str) -> Tariff<'a> {
        self.of(Service::on(route, model, "2026-12-02T02:00:00Z".parse().unwrap()))
    }
}

fn mixed() -> Usage {
    Usage::of(Tokens {
        input: 1000,
        cache_read: 100_000,
        cache_write: 30_000,
        cache_write_long: 10_000,
        output: 2000,
    })
}

fn tiered(tier: &str, usage: Usage) -> Usage {
    Usage { service_tier: Some(tier.into()), ..usage }
}

fn listed(model: &str, usage: &Usage) -> Option<f64> {
    Prices::default().on("relay", model).cost(usage)
}

fn with(overrides: &str) -> Prices {
    Prices::new(serde_json::from_str(overrides).unwrap())
}

#[track_caller]
fn assert_cost(cost: Option<f64>, expected: f64) {
    assert!(cost.is_some_and(|cost| (cost - expected).abs() < 1e-9), "{cost:?} is not {expected}");
}

#[test]
fn each_kind_of_token_and_both_cache_lifetimes_have_their_own_rate() {
    assert_cost(listed(OPUS, &mixed()), 0.244); // .004 + .02 + .1 + .08 + .04
    assert_cost(listed(GPT, &mixed()), 0.365); // .005 + .05 + .125 + .125 + .06
}

#[test]
fn the_long_context_rate_starts_above_the_threshold_and_counts_cached_tokens() {
    let usage = |input| Usage::of(Tokens { input, cache_read: 270_000, output: 1000, ..Tokens::default() });
    assert_cost(listed(GPT, &usage(2000)), 0.175); // .01 + .135 + .03
    assert_cost(listed(GPT, &usage(2001)), 0.33501); // .02001 + .27 + .045
}

#[test]
fn service_tiers_combine_with_lifetimes_and_context_tiers() {
    assert_cost(listed(GPT, &tiered("default", mixed())), 0.365);
    assert_cost(listed(GPT, &tiered("flex", mixed())), 0.1825);
    assert_cost(listed(GPT, &tiered("priority", plain(300_000, 1000))), 6.09); // 6 + .09
    assert_cost(listed(OPUS, &tiered("batch", mixed())), 0.122);
}

#[test]
fn fast_mode_and_region_multiply_tokens_but_not_search_fees() {
    let usage = Usage { speed: Some("fast".into()), region: Some("us".into()), searches: 3, ..mixed() };
    assert_cost(listed(OPUS, &usage), 0.5668); // .244 * 2 * 1.1 + .03
    assert_cost(listed(OPUS, &Usage { region: Some("global".into()), ..mixed() }), 0.244);
}

#[test]
fn each_call_is_priced_with_its_own_model_and_size() {
    let mut usage = plain(200_000, 0);
    usage.calls.push(usage.calls[0].clone());
    assert_cost(listed(GPT, &usage), 2.0);
    usage.calls[0].model = Some(OPUS.into());
    assert_cost(listed(GPT, &usage), 1.8);
    usage.calls[0].model = Some("unheard-of".into());
    assert_eq!(listed(GPT, &usage), None);
}

#[test]
fn an_unknown_model_is_unpriced_even_with_no_tokens_or_a_known_family() {
    for model in ["", "claude-opus-5-9", "claude-opus", "gpt-5.6-12345678", "gpt-5.6\tstandard", "ééééééé"]
    {
        assert_eq!(listed(model, &plain(10, 10)), None, "{model}");
        assert_eq!(listed(model, &plain(0, 0)), None, "{model}");
    }
}

#[test]
fn anything_billed_without_a_listed_price_makes_the_request_unpriced() {
    assert_eq!(listed("gpt-5.4", &mixed()), None);
    assert_eq!(listed("gpt-5.4", &tiered("priority", plain(300_000, 1))), None);
    assert_eq!(listed(GPT, &tiered("scale", mixed())), None);
    assert_eq!(listed("claude-haiku-4-5", &Usage { speed: Some("fast".into()), ..mixed() }), None);
    assert_eq!(listed("deepseek-chat", &Usage { searches: 1, ..plain(1, 1) }), None);
}

#[test]
fn a_model_is_found_by_route_and_without_its_date_or_letter_case() {
    for model in ["claude-opus-5-5-20261001", "claude-opus-5-5@20261001", "Claude-Opus-5-5-2026-10-01"] {
        assert_cost(listed(model, &mixed()), 0.244);
    }
    // This snapshot has a price of its own, twice that of its alias.
    assert_cost(listed("gpt-4o-2024-05-13", &plain(1_000_000, 0)), 5.0);
    assert!(Prices::default().on("deepseek", "deepseek-r1").cost(&plain(1, 1)).is_some());
    assert_eq!(listed("deepseek-r1", &plain(1, 1)), None);
}

#[test]
fn a_subscription_route_gets_the_list_price() {
    assert_cost(Prices::default().on("chatgpt", "gpt-5.4").cost(&plain(1000, 1000)), 0.0175);
}

#[test]
fn a_reported_cost_wins_unless_the_user_set_a_price() {
    let usage = Usage { reported_cost: Some(7.0), ..plain(1000, 0) };
    assert_cost(listed("unheard-of", &usage), 7.0);
    assert_cost(with(r#"{"gpt-5.6": {"context_window": 9}}"#).on("r", GPT).cost(&usage), 7.0);
    assert_cost(with(r#"{"gpt-5.6": {"input": 1}}"#).on("r", GPT).cost(&usage), 0.001);
    assert_cost(listed(GPT, &Usage { reported_cost: Some(-1.0), ..usage }), 0.005);
}

#[test]
fn an_override_changes_only_what_it_names_and_keeps_the_surcharges() {
    let prices = with(r#"{"gpt-5.6": {"input": 1, "output": 10}, "work/gpt-5.6": {"output": 0}}"#);
    assert_cost(prices.on("openai", GPT).cost(&mixed()), 0.321); // .001 + .05 + .125 + .125 + .02
    assert_cost(prices.on("work", GPT).cost(&mixed()), 0.301);
    assert_cost(prices.on("openai", GPT).cost(&plain(300_000, 1000)), 0.615); // .6 + .015
}

#[test]
fn an_override_prices_an_unknown_model_as_far_as_it_goes() {
    let prices = with(r#"{"Qwen": {"input": 0, "output": 2, "search": 0.5}}"#);
    assert_cost(prices.on("local", "qwen").cost(&Usage { searches: 2, ..plain(500, 1000) }), 1.002);
    assert_eq!(prices.on("local", "qwen").cost(&mixed()), None);
}

#[test]
fn windows_and_minimums_come_from_the_table_unless_overridden() {
    let prices = with(r#"{"work/claude-opus-5-5": {"context_window": 200000}}"#);
    assert_eq!(prices.on("anthropic", OPUS).context_window(), Some(1_000_000));
    assert_eq!(prices.on("work", OPUS).context_window(), Some(200_000));
    assert_eq!(prices.on("work", "unheard-of").context_window(), None);
    assert_eq!(prices.on("work", OPUS).min_cacheable(), Some(512));
}

#[test]
fn a_bad_override_is_refused_with_the_reason() {
    let refusal = |json| serde_json::from_str::<Override>(json).unwrap_err().to_string();
    assert!(refusal(r#"{"input": -1}"#).contains("0 or more, not -1"));
    assert!(refusal(r#"{"inptu": 1}"#).contains("unknown field `inptu`"));
    assert!(refusal(r#"{"context_window": 0}"#).contains("nonzero"));
    for amount in [f64::NAN, f64::INFINITY] {
        let number: F64Deserializer<ValueError> = amount.into_deserializer();
        assert!(Dollars::deserialize(number).unwrap_err().to_string().contains("finite"));
    }
}

#[test]
fn the_agents_default_models_are_built_in() {
    assert_cost(listed("claude-opus-5-6", &mixed()), 0.244);
    assert_cost(listed("claude-sonnet-5-6", &Usage { searches: 1, ..mixed() }), 0.132);
    assert_cost(listed("gpt-6.3-astra", &plain(272_000, 1000)), 2.216);
    assert_cost(listed("gpt-6.3-astra", &plain(272_001, 1000)), 4.412016);
}

#[test]
fn the_fast_tier_is_priority_a_waived_refusal_is_free_and_sound_has_no_list_price() {
    assert_eq!(listed(GPT, &tiered("fast", mixed())), listed(GPT, &tiered("priority", mixed())));
    assert_cost(listed(GPT, &tiered("fast", mixed())), 0.73);
    assert_cost(listed("unheard-of", &Usage { is_waived: true, ..mixed() }), 0.0);
    assert_eq!(listed(GPT, &Usage { has_audio: true, ..mixed() }), None);
}

#[test]
fn deepseek_itself_charges_half_outside_its_peak_hours_and_a_users_price_stays() {
    let cost = |prices: &Prices, route, time: &str| {
        prices.of(Service::on(route, "deepseek-v4-pro", time.parse().unwrap())).cost(&plain(1_000_000, 0))
    };
    for (time, expected) in [
        ("2026-12-02T00:59:59Z", 0.66),
        ("2026-12-02T01:00:00Z", 1.32),
        ("2026-12-02T04:00:00Z", 0.66),
        ("2026-12-02T06:00:00Z", 1.32),
        ("2026-12-04T09:59:59Z", 1.32),
        ("2026-12-04T10:00:00Z", 0.66),
        ("2026-12-05T02:00:00Z", 0.66),
        ("2026-10-06T02:00:00Z", 0.66),
        ("2027-01-01T02:00:00Z", 0.66),
    ] {
        assert_cost(cost(&Prices::default(), "deepseek", time), expected);
        assert_cost(cost(&Prices::default(), "relay", time), 1.32);
        assert_cost(cost(&with(r#"{"deepseek-v4-pro": {"input": 1}}"#), "deepseek", time), 1.0);
    }
}
