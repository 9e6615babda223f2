//! From a rendered prompt to the prefixes that a request may read and write.
//!
//! A prefix is named by a cumulative hash, so a change anywhere loses all that follows it. There is
//! one planner for each caching regime.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::options::Options;

pub(crate) const BYTES_PER_TOKEN: usize = 4;
/// Both providers' long lifetimes are at least this, and both short ones are less.
pub(crate) const LONG_TTL: Duration = Duration::from_hours(1);
const ANTHROPIC_TTL: Duration = Duration::from_mins(5);
const OPENAI_TTL: Duration = Duration::from_mins(30);
const OPENAI_MINIMUM: u64 = 1024;
const LOOKBACK: usize = 20;

pub(crate) type Key = [u8; 32];

pub(crate) fn tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Default)]
pub(crate) struct Block {
    /// Changes the key from here on, and counts no tokens.
    pub salt: String,
    pub text: String,
    /// The `cache_control` or `prompt_cache_breakpoint` on this block.
    pub marker: Option<Json>,
    /// Lookback stops at the end of this block.
    pub position: bool,
    /// Anthropic's automatic marker cannot land here.
    pub unmarkable: bool,
}

impl Block {
    pub fn new(salt: impl Into<String>, content: &Json) -> Self {
        Self { salt: salt.into(), text: content.to_string(), ..Self::default() }
    }

    /// Takes the marker named `field` from `source`, or from a part nested in it.
    pub fn marked(mut self, source: &Json, field: &str) -> Self {
        let nested = source["content"].items().iter().chain(source["output"].items());
        self.marker = nested.chain([source]).map(|part| &part[field]).rfind(|m| m.is_set()).cloned();
        self
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub key: Key,
    pub tokens: u64,
}

pub(crate) struct Write {
    pub point: Point,
    pub ttl: Duration,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub tokens: u64,
    pub lookups: Vec<Point>,
    pub writes: Vec<Write>,
    pub bills_writes: bool,
    /// How long a read keeps an entry alive, where that is not the entry's own lifetime.
    pub renewal: Option<Duration>,
    /// How much of a hit is billed as input all the same.
    pub shortfall: u64,
    /// The writes become readable when the reply ends, and not when it begins.
    pub writes_late: bool,
}

fn total(blocks: &[Block]) -> u64 {
    blocks.iter().map(|block| tokens(&block.text)).sum()
}

/// The prefix that ends with each block.
fn ends(scope: &str, blocks: &[Block]) -> Vec<Point> {
    let mut point = Point { key: Sha256::digest(scope).into(), tokens: 0 };
    let extend = |block: &Block| {
        let hash = Sha256::new().chain_update(point.key).chain_update(&block.salt);
        point.key = hash.chain_update([0]).chain_update(&block.text).finalize().into();
        point.tokens += tokens(&block.text);
        point
    };
    blocks.iter().map(extend).collect()
}

fn anthropic_ttl(marker: &Json) -> Result<Duration, Fault> {
    refuse_if(marker.kind() != "ephemeral", "cache_control.type: Input should be 'ephemeral'")?;
    match marker["ttl"].as_str() {
        None | Some("5m") => Ok(ANTHROPIC_TTL),
        Some("1h") => Ok(LONG_TTL),
        Some(_) => Err(Fault::invalid("cache_control.ttl: Input should be '5m' or '1h'")),
    }
}

fn anthropic_markers(blocks: &[Block], automatic: &Json) -> Result<Vec<(usize, Duration)>, Fault> {
    let mut markers = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(marker) = &block.marker {
            markers.push((index, anthropic_ttl(marker)?));
        }
    }
    if automatic.is_set()
        && let Some(last) = blocks.iter().rposition(|block| !block.unmarkable)
    {
        let ttl = anthropic_ttl(automatic)?;
        match markers.iter().find(|(index, _)| *index == last) {
            Some((_, explicit)) => refuse_if(
                *explicit != ttl,
                "The top-level cache_control and the one on the last block have a different ttl.",
            )?,
            None => markers.push((last, ttl)),
        }
    }
    refuse_if(
        markers.len() > 4,
        format_args!("A maximum of 4 blocks with cache_control may be provided. Found {}.", markers.len()),
    )?;
    refuse_if(
        markers.windows(2).any(|pair| pair[0].1 < pair[1].1),
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.",
    )?;
    Ok(markers)
}

/// Anthropic: writes only at markers, each of which looks back over 20 positions.
pub(crate) fn anthropic(
    scope: &str,
    blocks: &[Block],
    automatic: &Json,
    minimum: u64,
) -> Result<Plan, Fault> {
    let ends = ends(scope, blocks);
    let mut plan = Plan { tokens: total(blocks), bills_writes: true, ..Plan::default() };
    for (marked, ttl) in anthropic_markers(blocks, automatic)? {
        let mut distance = 0;
        for index in (0..=marked).rev() {
            distance += usize::from(index < marked && blocks[index].position);
            if distance == LOOKBACK {
                break;
            }
            plan.lookups.push(ends[index]);
        }
        if ends[marked].tokens >= minimum {
            plan.writes.push(Write { point: ends[marked], ttl });
        }
    }
    Ok(plan)
}

/// The version in a name such as `gpt-5.6-sol` or `openai/gpt-6`.
fn gpt_version(model: &str) -> Option<(u32, u32)> {
    let version = model.split_once("gpt-")?.1.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    Some((major.parse().ok()?, minor.parse().ok()?))
}

pub(crate) fn has_breakpoints(model: &str) -> bool {
    gpt_version(model).is_some_and(|version| version >= (5, 6))
}

/// OpenAI, in the regime of the request's model. A position is the end of an eligible message.
pub(crate) fn openai(scope: &str, blocks: &[Block], body: &Json, options: &Options) -> Result<Plan, Fault> {
    let key = body["prompt_cache_key"].str();
    if key.chars().count() > 64 {
        let message =
            "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64.";
        return Err(Fault::invalid(message).code("string_above_max_length").param("prompt_cache_key"));
    }
    let tier = body["service_tier"].as_str().filter(|tier| *tier != "auto").unwrap_or("default");
    let parallel = !body["parallel_tool_calls"].is_set() || body["parallel_tool_calls"].is_true();
    let scope = format!("{scope} {key:?} {tier} {parallel}");
    if has_breakpoints(body["model"].str()) {
        return breakpoints(&scope, blocks, &body["prompt_cache_options"]);
    }
    let in_memory = body["prompt_cache_retention"].str() == "in_memory";
    let ttl = if in_memory { Duration::from_mins(5) } else { OPENAI_TTL };
    let interval = if body["model"].str().contains("gpt-5.5") { 2048 } else { options.openai_interval };
    Ok(intervals(&scope, blocks, interval, OPENAI_MINIMUM, ttl))
}

fn openai_ttl(holder: &Json, default: Duration) -> Result<Duration, Fault> {
    match holder["ttl"].as_str() {
        None => Ok(default),
        Some("30m") => Ok(OPENAI_TTL),
        Some("12h") => Ok(Duration::from_hours(12)),
        Some(other) => {
            Err(Fault::invalid(format!("Invalid ttl '{other}'. Supported values are: '30m' and '12h'.")))
        }
    }
}

fn breakpoints(scope: &str, blocks: &[Block], settings: &Json) -> Result<Plan, Fault> {
    let ends = ends(scope, blocks);
    let ttl = openai_ttl(settings, OPENAI_TTL)?;
    let implicit = settings["mode"].str() != "explicit";
    let mut plan =
        Plan { tokens: total(blocks), bills_writes: true, renewal: Some(OPENAI_TTL), ..Plan::default() };
    let explicit = blocks.iter().zip(&ends).filter_map(|(block, end)| Some((block.marker.as_ref()?, *end)));
    for (age, (marker, point)) in explicit.rev().take(80).enumerate() {
        plan.lookups.push(point);
        if age < 4 - usize::from(implicit) {
            plan.writes.push(Write { point, ttl: openai_ttl(marker, ttl)? });
        }
    }
    if implicit {
        let eligible: Vec<_> =
            blocks.iter().zip(&ends).filter(|(b, _)| b.position).map(|(_, end)| *end).collect();
        // The first eligible end is that of the opening messages, which is always tried.
        plan.lookups.extend(eligible.iter().rev().take(LOOKBACK + 1).chain(eligible.first()));
        plan.writes.extend(eligible.last().map(|&point| Write { point, ttl }));
    }
    plan.writes.retain(|write| write.point.tokens >= OPENAI_MINIMUM);
    Ok(plan)
}

/// Automatic caching: a free entry every `step` tokens, wherever that falls.
pub(crate) fn intervals(scope: &str, blocks: &[Block], step: u64, minimum: u64, ttl: Duration) -> Plan {
    let mut plan = Plan::default();
    let mut hash = Sha256::new().chain_update(scope);
    let step = step.max(1);
    for block in blocks {
        hash.update(&block.salt);
        let mut rest = block.text.as_bytes();
        while !rest.is_empty() {
            let room = (step - plan.tokens % step) as usize * BYTES_PER_TOKEN;
            let (piece, later) = rest.split_at(room.min(rest.len()));
            rest = later;
            hash.update(piece);
            plan.tokens += piece.len().div_ceil(BYTES_PER_TOKEN) as u64;
            if plan.tokens.is_multiple_of(step) && plan.tokens >= minimum {
                let point = Point { key: hash.clone().finalize().into(), tokens: plan.tokens };
                plan.lookups.push(point);
                plan.writes.push(Write { point, ttl });
            }
        }
    }
    plan
}
