//! A subscription's quota: each account's use in two windows, by weights that no client is told.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::exchange::Usage;
use crate::prompt::Api;
use crate::seal::digest;

/// Their names at Anthropic and at the ChatGPT backend, and their lengths in minutes.
const WINDOWS: [(&str, &str, u64); 2] = [("5h", "primary", 300), ("7d", "secondary", 10_080)];

/// How a subscription is metered.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// The units that an input token, a read, a written and an output token use.
    pub weights: [f64; 4],
    /// A model whose name has one of these words uses that many times as much.
    pub models: Vec<(&'static str, f64)>,
    /// The units in five hours, and in a week.
    pub limits: [f64; 2],
    /// Readings are rounded down to this share of a window.
    pub step: f64,
    /// A reply's reading includes its own request.
    pub counts_at_once: bool,
}

impl Default for Subscription {
    fn default() -> Self {
        Self {
            weights: [1.0, 0.02, 1.0, 8.0],
            models: vec![("opus", 3.5), ("haiku", 0.2), ("astra", 3.0)],
            limits: [2e6, 2e7],
            step: 0.01,
            counts_at_once: false,
        }
    }
}

#[derive(Default)]
pub(crate) struct Meter(HashMap<String, [Window; 2]>);

#[derive(Clone, Copy, Default)]
struct Window {
    used: f64,
    /// By the simulator's clock, and in Unix seconds.
    resets: (Duration, u64),
}

/// What a reply says of the windows.
pub(crate) struct Reading {
    account: String,
    windows: [Window; 2],
}

impl Meter {
    /// Returns the share of the five-hour window that the request has used, and the reading for its reply.
    pub fn charge(
        &mut self,
        plan: &Subscription,
        account: &str,
        model: &str,
        usage: Usage,
        now: Duration,
    ) -> (f64, Reading) {
        let counts = [usage.input, usage.cache_read, usage.cache_write, usage.output];
        let factor =
            plan.models.iter().find(|(word, _)| model.contains(word)).map_or(1.0, |(_, factor)| *factor);
        let units = factor
            * counts.into_iter().zip(plan.weights).map(|(count, weight)| count as f64 * weight).sum::<f64>();
        let windows = self.0.entry(account.into()).or_default();
        let windows = std::array::from_fn(|at| {
            let (window, length) = (&mut windows[at], Duration::from_mins(WINDOWS[at].2));
            if window.resets.0 <= now {
                let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + now + length;
                *window = Window { used: 0.0, resets: (now + length, unix.as_secs()) };
            }
            let before = window.used;
            window.used += units / plan.limits[at];
            let shown = if plan.counts_at_once { window.used } else { before };
            Window { used: (shown / plan.step).floor() * plan.step, ..*window }
        });
        (units / plan.limits[0], Reading { account: digest(account.as_bytes())[..12].into(), windows })
    }
}

impl Reading {
    pub fn headers(&self, api: Api) -> Vec<(String, String)> {
        let mut headers = Vec::new();
        for ((name, slot, minutes), Window { used, resets: (_, resets) }) in
            WINDOWS.into_iter().zip(self.windows)
        {
            if api == Api::Messages {
                headers
                    .push((format!("anthropic-ratelimit-unified-{name}-utilization"), format!("{used:.4}")));
                headers.push((format!("anthropic-ratelimit-unified-{name}-reset"), resets.to_string()));
            } else {
                headers.push((format!("x-codex-{slot}-used-percent"), format!("{:.2}", used * 100.0)));
                headers.push((format!("x-codex-{slot}-window-minutes"), minutes.to_string()));
                headers.push((format!("x-codex-{slot}-reset-at"), resets.to_string()));
            }
        }
        headers.extend(
            (api == Api::Messages).then(|| ("anthropic-organization-id".into(), self.account.clone())),
        );
        headers
    }

    /// What a socket gets instead.
    pub fn event(&self) -> Value {
        let [primary, secondary] = [0, 1].map(|at| {
            let Window { used, resets: (_, resets) } = self.windows[at];
            json!({"used_percent": (used * 1e4).round() / 100.0, "window_minutes": WINDOWS[at].2, "reset_at": resets})
        });
        json!({"type": "codex.rate_limits", "rate_limits": {"primary": primary, "secondary": secondary}})
    }
}
