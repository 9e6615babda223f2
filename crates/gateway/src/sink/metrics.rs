//! Prometheus counters since the gateway started. A label is one of a fixed set, a name from the configuration or the
//! catalogue, or `other`, so none holds private text.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use jiff::Timestamp;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use sidewire_api::Quota;
use sidewire_core::agent::Agent;
use sidewire_core::budget::Excess;
use sidewire_core::cause::Cause;
use sidewire_core::endpoint::is_built_in;
use sidewire_core::pricing::Service;
use sidewire_core::record::Record;
use sidewire_core::settings::Settings;

use super::Sink;
use crate::sync::lock;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const MOST_MODELS: usize = 50;
const OTHER: &str = "other";
const MEMORY: &str = "memory";
const SIZE: &str = "size";
const ENCODING: &str = "encoding";

type Counters = Family<Vec<(&'static str, String)>, Counter<f64, AtomicU64>>;
/// For billed requests, and for those of a subscription.
type Dollars = [Counters; 2];

pub struct Metrics {
    registry: Registry,
    models: Mutex<HashSet<String>>,
    /// Those whose counters of misses exist.
    agents: Mutex<HashSet<&'static str>>,
    requests: Counters,
    tokens: Counters,
    cost: Dollars,
    unpriced: Counters,
    saved: Dollars,
    misses: Counters,
    lost_tokens: Counters,
    lost: Dollars,
    not_compared: Counters,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("sidewire");
        let mut counters = |name: &str, help: &str| {
            let family = Counters::default();
            registry.register(name, help, family.clone());
            family
        };
        let not_compared = counters("not_compared_requests", "Requests whose history was not compared");
        [MEMORY, SIZE, ENCODING]
            .into_iter()
            .for_each(|reason| drop(not_compared.get_or_create(&vec![("reason", reason.into())])));
        Self {
            not_compared,
            requests: counters("requests", "Upstream requests"),
            tokens: counters("tokens", "Tokens as reported"),
            cost: [
                counters("cost_usd", "What priced requests were billed"),
                counters("subscription_usd", "What a subscription's requests would cost at API prices"),
            ],
            unpriced: counters("unpriced_requests", "Requests whose cost is unknown, or known only in part"),
            saved: [
                counters("saved_usd", "An estimate of what asides and compaction saved"),
                counters("subscription_saved_usd", "The same on a subscription, at API prices"),
            ],
            misses: counters("misses", "Cache misses"),
            lost_tokens: counters("lost_tokens", "Tokens that misses did not read"),
            lost: [
                counters("lost_usd", "What misses were billed"),
                counters("subscription_lost_usd", "What misses on a subscription would cost at API prices"),
            ],
            models: Mutex::default(),
            agents: Mutex::default(),
            registry,
        }
    }
}

impl Sink for Metrics {
    fn count(&self, record: &Record, settings: &Settings) {
        let is_named = is_built_in(&record.route) || settings.routes.contains_key(record.route.as_str());
        let is_listed = |model: &str| {
            let plain = Service::on(&record.route, model, record.started.wall);
            settings.prices.of(Service { provider: record.provider, ..plain }).is_known()
        };
        let names = record.model.iter().chain(&record.requested_model).map(|model| model.to_lowercase());
        // A server that answers with its own model may have a price only under the name that it is asked for.
        let model = names.take(if record.cost_usd.is_some() { 2 } else { 1 }).find(|model| {
            let mut models = lock(&self.models);
            models.contains(model)
                || (models.len() < MOST_MODELS && is_listed(model) && models.insert(model.clone()))
        });
        let agent = record.owner.agent.as_deref().and_then(Agent::named).map_or(OTHER, Agent::name);
        let labels = [
            ("agent", agent),
            ("route", if is_named { &record.route } else { OTHER }),
            ("model", model.as_deref().unwrap_or(OTHER)),
            ("purpose", record.purpose.name()),
        ];
        // The encoder writes values as they are, and a configured model's name may hold anything.
        let plain =
            |value: &str| value.replace(|c: char| !c.is_ascii_graphic() || c == '"' || c == '\\', "_");
        let add = |counters: &Counters, more: Option<(&'static str, &str)>, amount: Option<f64>| {
            if let Some(amount) = amount {
                let labels = labels.into_iter().chain(more).map(|(name, value)| (name, plain(value)));
                counters.get_or_create(&labels.collect()).inc_by(amount);
            }
        };
        let outcome = match (
            record.complete,
            record.error.is_none() && record.status.is_some_and(|status| status < 400),
        ) {
            (false, _) => "incomplete",
            (true, false) => "error",
            (true, true) => "ok",
        };
        add(&self.requests, Some(("outcome", outcome)), Some(1.0));
        if let Some(usage) = record.usage {
            let kinds = [
                ("input", usage.input),
                ("cache_read", usage.cache_read),
                ("cache_write", usage.cache_write),
                ("output", usage.output),
            ];
            kinds
                .into_iter()
                .for_each(|(kind, tokens)| add(&self.tokens, Some(("kind", kind)), Some(tokens as f64)));
        }
        if let Some(excess) = record.not_compared {
            let reason = match excess {
                Excess::Memory => MEMORY,
                Excess::Size(_) | Excess::Entries(_) | Excess::Values(_) => SIZE,
                Excess::Encoding => ENCODING,
            };
            self.not_compared.get_or_create(&vec![("reason", reason.into())]).inc();
        }
        let payer = usize::from(record.subscription.is_some());
        add(&self.unpriced, None, record.is_left_out().then_some(1.0));
        add(&self.cost[payer], None, record.cost_usd);
        add(&self.saved[payer], None, record.saved_usd);
        // Prometheus sees no increase in a series' first sample, and misses are rare, so theirs start at 0.
        if lock(&self.agents).insert(agent) {
            Cause::ALL.iter().for_each(|cause| self.count_misses(agent, cause.name(), [0.0; 4]));
        }
        if let Some(miss) = &record.miss {
            let mut amounts = [1.0, miss.lost_tokens as f64, 0.0, 0.0];
            amounts[2 + payer] = miss.lost_usd.unwrap_or(0.0);
            self.count_misses(agent, &miss.finding.cause, amounts);
        }
    }
}

impl Metrics {
    fn count_misses(&self, agent: &str, cause: &str, amounts: [f64; 4]) {
        let labels = vec![("agent", agent.to_owned()), ("cause", cause.to_owned())];
        for (counters, amount) in [&self.misses, &self.lost_tokens].into_iter().chain(&self.lost).zip(amounts)
        {
            counters.get_or_create(&labels).inc_by(amount);
        }
    }

    /// Prometheus's own text format, which every collector reads. The encoder writes OpenMetrics, whose headers name
    /// a counter without its suffix.
    pub fn text(&self, quotas: &[Quota]) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        let line = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
            ["#", "EOF"] => String::new(),
            ["#", header, name, rest] => format!("# {header} {name}_total {rest}\n"),
            _ => format!("{line}\n"),
        };
        text.lines().map(line).chain([gauges(quotas)]).collect()
    }
}

/// Made anew for each scrape, so that a window that has reset is gone.
fn gauges(quotas: &[Quota]) -> String {
    let (mut registry, now) = (Registry::with_prefix("sidewire_quota"), Timestamp::now());
    let [used, resets] = [
        ("used_ratio", "The share of a subscription's window that is used"),
        ("reset_timestamp_seconds", "When that window resets"),
    ]
    .map(|(name, help)| {
        let family = Family::<Vec<(&str, String)>, Gauge<f64, AtomicU64>>::default();
        registry.register(name, help, family.clone());
        family
    });
    for quota in quotas {
        for window in quota.windows.iter().filter(|window| !quota.has_reset(window, now)) {
            let labels = vec![
                ("subscription", quota.subscription.clone()),
                ("account", quota.account.clone().unwrap_or_default()),
                ("window", window.name.clone()),
            ];
            used.get_or_create(&labels).set(window.used);
            window.resets.map(|time| resets.get_or_create(&labels).set(time.as_second() as f64));
        }
    }
    let mut text = String::new();
    encode_registry(&mut text, &registry).expect("writing to a string cannot fail");
    text
}
