//! What a user can configure. A value that would be unsafe or meaningless is refused while it is read, so that the
//! error can point at its line.

mod continuation;
mod routes;
mod search;
mod telemetry;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use crate::pricing::{Override, Prices};
use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use sidewire_api::CompactionMode;
use sidewire_api::failed_checks::FailedChecks;

pub use self::continuation::Continuation;
pub use self::routes::{BaseUrl, RouteName, configured, redirects, urls};
pub use self::search::{Deadline, Search};
pub use self::telemetry::Telemetry;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub gateway: Gateway,
    pub ledger: Ledger,
    pub aside: Aside,
    pub continuation: Continuation,
    pub compaction: Compaction,
    pub search: Search,
    pub keep_warm: KeepWarm,
    pub opentelemetry: Option<Telemetry>,
    pub routes: BTreeMap<RouteName, Route>,
    #[serde(deserialize_with = "prices")]
    pub prices: Prices,
    /// No user writes these. The gateway puts them in.
    #[serde(skip)]
    pub failed_checks: FailedChecks,
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    pub listen: Option<Loopback>,
    /// How long a gateway that was started on demand stays without any use.
    pub idle_exit: Period,
    /// What conversations and the copies of requests under way may hold together.
    pub memory_mib: u32,
}

impl Gateway {
    /// In bytes.
    pub(crate) fn memory(&self) -> usize {
        (self.memory_mib as usize) << 20
    }
}

impl Default for Gateway {
    fn default() -> Self {
        Self { listen: None, idle_exit: Period::hours(8), memory_mib: 256 }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ledger {
    pub retention: Period,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { retention: Period(None) }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Aside {
    pub question_mark: bool,
    pub save: bool,
}

impl Default for Aside {
    fn default() -> Self {
        Self { question_mark: false, save: true }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compaction {
    #[serde(deserialize_with = "any_case")]
    pub mode: CompactionMode,
    #[serde(deserialize_with = "share")]
    pub threshold: f64,
}

impl Default for Compaction {
    fn default() -> Self {
        Self { mode: CompactionMode::Host, threshold: 0.9 }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeepWarm {
    pub enabled: bool,
    pub max_time: Option<Period>,
    #[serde(deserialize_with = "amount")]
    pub max_usd: Option<f64>,
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    cap_in_dollars(f64::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

pub fn cap_in_dollars(amount: f64) -> Result<f64, &'static str> {
    Some(amount)
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or("a cap is a number of dollars above 0, such as 0.50")
}

fn any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(String::deserialize(deserializer)?.trim().to_lowercase().into_deserializer())
}

fn share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(deserializer)?)
        .filter(|&share| share > 0.0 && share < 1.0)
        .ok_or_else(|| D::Error::custom("a share of the window is above 0 and below 1, such as 0.9"))
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [routes.NAME]")]
pub struct Route {
    /// May be left out for a route that is built in or was registered.
    pub url: Option<BaseUrl>,
    /// Lets sidewire start requests of its own with a subscription login.
    pub reuse_login: bool,
    /// How long its cache entries last, in place of what the provider publishes.
    pub cache_lifetime: Option<Period>,
}

fn prices<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Prices, D::Error> {
    BTreeMap::<String, Override>::deserialize(deserializer).map(Prices::new)
}

/// A length of time such as `30m` or `90d`. `None` is `forever`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Option<Duration>);

impl Period {
    const fn hours(hours: u64) -> Self {
        Self(Some(Duration::from_hours(hours)))
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let plain = text.trim().to_lowercase();
        if plain == "forever" {
            return Ok(Self(None));
        }
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let length = plain.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
        match length.ok().and_then(|length| Duration::try_from(length).ok()) {
            Some(length) if !length.is_zero() => Ok(Self(Some(length))),
            _ => Err(format!(
                "{text:?} is no length of time; write it like \"30m\", \"12h\", \"90d\" or \"forever\""
            )),
        }
    }
}

/// An address that only this machine can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Loopback(pub SocketAddr);

impl std::str::FromStr for Loopback {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address =
            text.trim().to_lowercase().replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>();
        let address =
            address.map_err(|_| format!("{text:?} is no address; write it like \"127.0.0.1:7433\""))?;
        if !address.ip().is_loopback() {
            return Err(format!(
                "{address} is not a loopback address; the gateway holds credentials, so it serves this machine only"
            ));
        }
        Ok(Self(address))
    }
}

impl TryFrom<String> for Loopback {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
