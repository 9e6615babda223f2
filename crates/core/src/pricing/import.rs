//! Reads the public catalogues of LiteLLM, Pi and models.dev, and an agent's entry for one model.
//!
//! All of them write 0 for a price that they do not know, so 0 is no price.

use std::collections::BTreeMap;

use serde_json::Value;
use sidewire_api::AgentPrice;

use super::listing::STANDARD;
use super::{Card, Listing, Rates};
use crate::endpoint::Provider;
use crate::model::name::Claude;
use crate::model::{Family, Lifetime};

const LONGEST_KEY: usize = 300;
/// LiteLLM's fields, with their places in [`Rates`]. A field that starts another comes after it.
const KINDS: [(&str, usize); 6] = [
    ("input_cost_per_token", 0),
    ("output_cost_per_token", 1),
    ("cache_read_input_token_cost", 2),
    ("cache_creation_input_token_cost_above_1hr", 4),
    ("cache_creation_input_token_cost_above_12hr", 4),
    ("cache_creation_input_token_cost", 3),
];
const TIERS: [(&str, &str); 5] = [
    ("", STANDARD),
    ("_batches", "batch"),
    ("_flex", "flex"),
    ("_priority", "priority"),
    ("_ultrafast", "ultrafast"),
];

pub type Listings = BTreeMap<String, Listing>;

/// Fails with the reason unless the text is a catalogue with at least one price.
pub fn read(text: &str) -> Result<Listings, String> {
    let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("it is not JSON: {error}"))?;
    let mut listings = Listings::new();
    for (name, entry) in members(&file) {
        let of_pi = members(entry).filter_map(|(_, model)| of_pi(model));
        let of_models_dev = members(&entry["models"]).map(|(id, model)| of_models_dev(name, id, model));
        let found = of_litellm(name, entry).into_iter().chain(of_pi).chain(of_models_dev);
        listings.extend(found.filter_map(|(key, listing)| finished(&key, listing)));
    }
    match listings.values().any(Listing::is_priced) {
        true => Ok(listings),
        false => Err("it has no price in the form of LiteLLM's, Pi's or models.dev's catalogue".into()),
    }
}

/// It holds on `route` alone. `None` if the agent knows no price either.
pub fn of_agent(route: &str, price: &AgentPrice) -> Option<(String, Listing)> {
    let card = |it: &sidewire_api::Rates| {
        let rates = [it.input, it.output, it.cache_read, it.cache_write, 0.0].map(rate);
        Card { tier: STANDARD.into(), above: it.above, rates }
    };
    let origin = price.agent.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
    let listing =
        Listing { cards: price.rates.iter().take(8).map(card).collect(), origin, ..Listing::default() };
    finished(&format!("{route}/{}", price.model), listing).filter(|(_, listing)| listing.is_priced())
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn elements(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Without the noise of having been multiplied in binary.
fn rate(amount: f64) -> Option<f64> {
    Some((amount * 1e9).round() / 1e9).filter(|amount| amount.is_finite() && *amount > 0.0)
}

fn count(value: &Value) -> Option<u64> {
    value.as_f64().map(|count| count as u64).filter(|&count| count > 0)
}

fn key(provider: &str, model: &str) -> String {
    match Provider::named(provider) {
        Some(provider) if provider.has_bare_names() => model.into(),
        Some(provider) => format!("{}/{model}", provider.name),
        None => format!("{provider}/{model}"),
    }
}

fn of_litellm(name: &str, entry: &Value) -> Option<(String, Listing)> {
    let is_model = entry["mode"].as_str().is_none_or(|mode| ["chat", "responses"].contains(&mode));
    let is_entry = entry.get("litellm_provider").or(entry.get(KINDS[0].0)).is_some();
    if !is_model || !is_entry || name.starts_with("ft:") {
        return None;
    }
    let mut cards = BTreeMap::<(&str, u64), Rates>::new();
    let ranges =
        elements(&entry["tiered_pricing"]).map(|range| (count(&range["range"][0]).unwrap_or(0), range));
    for (start, prices) in [(0, entry)].into_iter().chain(ranges) {
        for (field, price) in members(prices) {
            if let Some(((kind, tier, above), price)) = litellm_field(field).zip(price.as_f64()) {
                cards.entry((tier, above.max(start))).or_default()[kind] = rate(price * 1e6);
            }
        }
    }
    let listing = Listing {
        cards: cards
            .into_iter()
            .map(|((tier, above), rates)| Card { tier: tier.into(), above, rates })
            .collect(),
        search: entry["search_context_cost_per_query"]["search_context_size_medium"].as_f64().and_then(rate),
        fast_factor: entry["provider_specific_entry"]["fast"].as_f64().and_then(rate),
        us_factor: entry["provider_specific_entry"]["us"].as_f64().and_then(rate),
        context_window: count(&entry["max_input_tokens"]),
        min_cacheable: count(&entry["prompt_cache_min_tokens"]),
        origin: "litellm".into(),
    };
    Some((name.split_once('/').map_or(name.into(), |(provider, model)| key(provider, model)), listing))
}

/// The kind, tier and threshold of a field such as `input_cost_per_token_above_272k_tokens_flex`.
fn litellm_field(field: &str) -> Option<(usize, &'static str, u64)> {
    let (rest, kind) = KINDS.iter().find_map(|(start, kind)| Some((field.strip_prefix(start)?, *kind)))?;
    let (thousands, rest) = match rest.strip_prefix("_above_") {
        Some(sized) => sized.split_once("k_tokens")?,
        None => ("0", rest),
    };
    let (_, tier) = TIERS.iter().find(|(suffix, _)| *suffix == rest)?;
    Some((kind, tier, thousands.parse::<u64>().ok()?.checked_mul(1000)?))
}

fn card(cost: &Value, [read, write]: [&str; 2], above: Option<u64>) -> Card {
    let rates = ["input", "output", read, write, ""].map(|field| cost[field].as_f64().and_then(rate));
    Card { tier: STANDARD.into(), above: above.unwrap_or(0), rates }
}

fn of_pi(model: &Value) -> Option<(String, Listing)> {
    const CACHE: [&str; 2] = ["cacheRead", "cacheWrite"];
    let cost = model.get("cost").filter(|_| model["type"].as_str().is_none_or(|kind| kind == "chat"))?;
    let tiers = elements(&cost["tiers"]).map(|tier| card(tier, CACHE, count(&tier["inputTokensAbove"])));
    let cards = [card(cost, CACHE, None)].into_iter().chain(tiers).collect();
    let listing = Listing {
        cards,
        context_window: count(&model["contextWindow"]),
        origin: "pi".into(),
        ..Listing::default()
    };
    Some((key(model["provider"].as_str()?, model["id"].as_str()?), listing))
}

fn of_models_dev(provider: &str, id: &str, model: &Value) -> (String, Listing) {
    const CACHE: [&str; 2] = ["cache_read", "cache_write"];
    let cost = &model["cost"];
    let mut tiers: Vec<Card> =
        elements(&cost["tiers"]).map(|tier| card(tier, CACHE, count(&tier["tier"]["size"]))).collect();
    if tiers.is_empty() {
        tiers.extend(cost.get("context_over_200k").map(|tier| card(tier, CACHE, Some(200_000))));
    }
    let listing = Listing {
        cards: [card(cost, CACHE, None)].into_iter().chain(tiers).collect(),
        context_window: count(&model["limit"]["input"]).or(count(&model["limit"]["context"])),
        origin: "models.dev".into(),
        ..Listing::default()
    };
    (key(provider, id), listing)
}

/// Puts the cards in order, and adds what a maker charges alike for all of its models. `None` if it cannot be stored.
fn finished(key: &str, mut listing: Listing) -> Option<(String, Listing)> {
    let key = key.trim().to_lowercase();
    if key.len() > LONGEST_KEY || key.is_empty() || key.starts_with('#') || key.contains(char::is_control) {
        return None;
    }
    listing.cards.retain(|card| card.rates.iter().any(Option::is_some));
    listing.cards.push(Card { tier: STANDARD.into(), above: 0, rates: Rates::default() });
    let order = |card: &Card| (card.tier != STANDARD, card.tier.clone(), card.above);
    listing.cards.sort_by_key(order);
    listing.cards.dedup_by_key(|card| order(card));

    let [.., write, long] = listing.standard();
    let published = match Family::of(&key).lifetime {
        // Twice the input rate, and 2.5 times it, where a short write is 1.25 times it.
        Some(Lifetime::ByMarker { .. }) => Some(1.6),
        Some(Lifetime::ByOption { .. }) => Some(2.0),
        _ => None,
    };
    if let Some(ratio) = long.zip(write).map(|(long, write)| long / write).or(published) {
        for Card { rates: [.., write, long], .. } in &mut listing.cards {
            *long = long.or_else(|| rate((*write)? * ratio));
        }
    }
    let claude = Claude::of(key.strip_prefix("anthropic/").unwrap_or(&key));
    if let Some(claude) = claude.filter(|_| listing.is_priced() && !key.contains("anthropic.")) {
        listing.search.get_or_insert(0.01);
        listing.us_factor = listing.us_factor.or((claude.version >= (4, 6)).then_some(1.1));
    }
    (listing.is_priced() || listing.context_window.is_some()).then_some((key, listing))
}
