//! `[opentelemetry]`: the collector that gets a span for each request.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::BaseUrl;

const TRACES: &str = "/v1/traces";

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Telemetry {
    /// Of OTLP over HTTP.
    #[serde(deserialize_with = "traces_url")]
    pub endpoint: String,
    /// They may hold a key.
    #[serde(default, deserialize_with = "headers")]
    pub headers: HeaderMap,
    /// What tells this workstation from the others.
    #[serde(default)]
    pub resource: BTreeMap<String, String>,
}

fn traces_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let BaseUrl(url) = BaseUrl::try_from(String::deserialize(deserializer)?.trim().to_owned())
        .map_err(|cause| D::Error::custom(cause.replace("a route's", "the collector's")))?;
    Ok(format!("{}{TRACES}", url.strip_suffix(TRACES).unwrap_or(&url)))
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let header = |(name, value): (String, String)| {
        let mut value = HeaderValue::try_from(value.trim()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name.trim()).ok()?, value))
    };
    let headers = BTreeMap::<String, String>::deserialize(deserializer)?.into_iter().map(header);
    headers
        .collect::<Option<_>>()
        .ok_or_else(|| D::Error::custom("a header's name or value has a character that HTTP does not allow"))
}
