//! A subscription's quota, as its provider reports it.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::display::one_line;

/// What a reply said of one account's quota.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    /// `Claude` or `ChatGPT`.
    pub subscription: String,
    /// Tells a user's accounts apart: a short digest of the provider's id for it, where there is one.
    pub account: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub observed: Timestamp,
    /// The shortest first.
    pub windows: Vec<Window>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Window {
    /// Its length, as in `5h` and `7d`. A suffix, as in `7d_oi`, marks one that counts only some models.
    pub name: String,
    pub minutes: u64,
    /// The share that is used: 1 is all of it.
    pub used: f64,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets: Option<Timestamp>,
}

impl Quota {
    pub fn is_of_same_account(&self, other: &Self) -> bool {
        self.subscription == other.subscription && self.account == other.account
    }

    /// `Claude`, with the account if `all` has another of that subscription.
    pub fn title(&self, all: &[Self]) -> String {
        let has_twin = all.iter().filter(|other| other.subscription == self.subscription).count() > 1;
        let account = self.account.as_ref().filter(|_| has_twin).map(|account| format!(" ({account})"));
        one_line(&format!("{}{}", self.subscription, account.unwrap_or_default()))
    }

    /// `5h 42% (resets 14:00) · 7d 9% (resets Thu 09:00)`
    pub fn summary(&self) -> String {
        let now = Timestamp::now();
        let window = |window: &Window| match (self.has_reset(window, now), window.reset_time(now)) {
            (true, _) => format!("{} has reset", window.name),
            (false, Some(time)) => format!("{} {} (resets {time})", window.name, percent(window.used)),
            (false, None) => format!("{} {}", window.name, percent(window.used)),
        };
        one_line(&self.windows.iter().map(window).collect::<Vec<_>>().join(" · "))
    }

    /// Whether what was observed of `window` no longer holds.
    pub fn has_reset(&self, window: &Window, now: Timestamp) -> bool {
        let age = now.duration_since(self.observed).as_mins().max(0).unsigned_abs();
        window.resets.map_or(age >= window.minutes, |resets| resets <= now)
    }
}

impl Window {
    /// The order of a quota's windows.
    pub fn by_length(&self, other: &Self) -> Ordering {
        (self.minutes, &self.name).cmp(&(other.minutes, &other.name))
    }

    /// In local time, and with as much of the date as differs.
    pub fn reset_time(&self, now: Timestamp) -> Option<String> {
        let [now, resets] = [now, self.resets?].map(|time| TimeZone::system().to_datetime(time));
        let format = match now.date().duration_until(resets.date()).as_hours() / 24 {
            0 => "%H:%M",
            1..7 => "%a %H:%M",
            _ => "%b %-d %H:%M",
        };
        Some(resets.strftime(format).to_string())
    }
}

/// `42%`, or `12.5%`.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}
