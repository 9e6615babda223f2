//! Where Anthropic and the ChatGPT backend report a subscription's quota.

use bytes::Bytes;
use http::HeaderMap;
use jiff::{SignedDuration, Timestamp};
use sidewire_api::{Quota, Window};

use super::{CHATGPT, CHATGPT_ACCOUNT, CLAUDE};
use crate::wire::digest::Digest;
use crate::wire::json::Object;

const UNIFIED: &str = "anthropic-ratelimit-unified-";
const CLAUDE_ACCOUNT: &str = "anthropic-organization-id";
/// They say nothing of a window's length.
const SLOTS: [&str; 2] = ["primary", "secondary"];
const SLOT_FIELDS: [&str; 4] = ["used_percent", "window_minutes", "reset_at", "reset_after_seconds"];
const EVENT: &str = "codex.rate_limits";
pub const MOST_WINDOWS: usize = 8;
const LONGEST_NAME: usize = 24;
const LARGEST_EVENT: usize = 16 << 10;

/// The quota in the headers of a `reply`.
pub fn in_headers(now: Timestamp, request: &HeaderMap, reply: &HeaderMap) -> Option<Quota> {
    let number = |name: String| reply.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let of_claude = reply.keys().filter_map(|header| {
        let name = header.as_str().strip_prefix(UNIFIED)?.strip_suffix("-utilization")?;
        let resets = number(format!("{UNIFIED}{name}-reset")).and_then(instant);
        window(name.into(), minutes(name)?, number(header.to_string())?, resets)
    });
    let of_chatgpt =
        SLOTS.iter().filter_map(|slot| slot_window(now, |field| number(slot_header(slot, field))));
    quota(now, CLAUDE, account(reply, CLAUDE_ACCOUNT), of_claude).or_else(|| {
        reply.keys().find(|header| header.as_str().starts_with("x-codex-"))?;
        quota(now, CHATGPT, account(request, CHATGPT_ACCOUNT), of_chatgpt)
    })
}

/// The same for a message on a socket that `request` opened.
pub fn in_event(now: Timestamp, request: &HeaderMap, message: &Bytes) -> Option<Quota> {
    in_headers(now, request, &as_headers(message)?)
}

/// What a message on a socket says of the quota, as a reply over HTTP would. Some models have limits of their own,
/// which are left out.
pub fn as_headers(message: &Bytes) -> Option<HeaderMap> {
    if message.len() > LARGEST_EVENT {
        return None;
    }
    memchr::memmem::find(message, EVENT.as_bytes())?;
    let event = Object::parse(message).ok().filter(|event| event.is("type", EVENT))?;
    let limit = event.text("metered_limit_name").or(event.text("limit_name"));
    let limits = limit.is_none_or(|name| name == "codex").then(|| event.object("rate_limits"))?;
    let header = |slot, field| {
        let number = limits.object(slot).get(field)?.number::<f64>()?;
        Some((slot_header(slot, field).parse().ok()?, number.to_string().parse().ok()?))
    };
    Some(SLOTS.iter().flat_map(|slot| SLOT_FIELDS.map(|field| header(slot, field))).flatten().collect())
}

fn slot_header(slot: &str, field: &str) -> String {
    format!("x-codex-{slot}-{}", field.replace('_', "-"))
}

/// Whether the quota is used up, and the reply is billed as extra usage.
pub fn is_overage(reply: &HeaderMap) -> bool {
    reply.get("anthropic-ratelimit-unified-overage-in-use").is_some_and(|value| value == "true")
}

fn quota(
    observed: Timestamp,
    subscription: &str,
    account: impl FnOnce() -> Option<String>,
    windows: impl Iterator<Item = Window>,
) -> Option<Quota> {
    let mut windows: Vec<Window> = windows.take(MOST_WINDOWS).collect();
    windows.sort_by(Window::by_length);
    windows.first()?;
    Some(Quota { subscription: subscription.into(), account: account(), observed, windows })
}

fn account<'a>(headers: &'a HeaderMap, name: &'a str) -> impl FnOnce() -> Option<String> + 'a {
    move || Some(Digest::of_parts([headers.get(name)?]).hex(3))
}

fn slot_window(now: Timestamp, number: impl Fn(&str) -> Option<f64>) -> Option<Window> {
    let after =
        || now.checked_add(SignedDuration::try_from_secs_f64(number("reset_after_seconds")?).ok()?).ok();
    // A window of five hours may be given as 299 minutes.
    let (name, minutes) = match number("window_minutes")? as u64 {
        minutes @ ..120 if minutes != 60 => (format!("{minutes}m"), minutes),
        minutes => match minutes.saturating_add(30) / 60 {
            hours if hours % 24 == 0 => (format!("{}d", hours / 24), hours * 60),
            hours => (format!("{hours}h"), hours * 60),
        },
    };
    window(
        name,
        minutes,
        number("used_percent")? / 100.0,
        number("reset_at").and_then(instant).or_else(after),
    )
}

fn window(name: String, minutes: u64, used: f64, resets: Option<Timestamp>) -> Option<Window> {
    let is_sound = (1..=366 * 24 * 60).contains(&minutes) && (0.0..100.0).contains(&used);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (is_sound && is_plain && name.len() <= LONGEST_NAME).then_some(Window { name, minutes, used, resets })
}

/// Of a name such as `5h` or `7d_oi`.
fn minutes(name: &str) -> Option<u64> {
    let length = name.split(['_', '-']).next()?;
    let (count, unit) =
        length.strip_suffix('h').zip(Some(60)).or(length.strip_suffix('d').zip(Some(1440)))?;
    count.parse::<u64>().ok()?.checked_mul(unit)
}

fn instant(seconds: f64) -> Option<Timestamp> {
    Timestamp::from_second(seconds as i64).ok().filter(|_| seconds > 0.0)
}
