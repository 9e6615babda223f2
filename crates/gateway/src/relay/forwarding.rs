//! What a listener or plug-in has said about the requests on its connection.

use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use sidewire_api::{Egress, Forward, Launch};
use sidewire_core::agent::LABEL_PREFIX;
use url::Url;

/// Set by the control call that turns a connection into a forwarding one.
pub type Mode = Arc<OnceLock<Forwarding>>;

pub struct Forwarding {
    pub origin: String,
    pub launch: Arc<Launch>,
    pub egress: Arc<Egress>,
    pub labels: HeaderMap,
}

impl TryFrom<Forward> for Forwarding {
    type Error = String;

    fn try_from(Forward { origin, launch, egress, labels }: Forward) -> Result<Self, String> {
        let url = Url::parse(&origin).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let origin = url.ok_or("an origin starts with http:// or https://")?.origin().ascii_serialization();
        let label = |(name, value): (String, String)| {
            Some((name.parse().ok().filter(|_| name.starts_with(LABEL_PREFIX))?, value.parse().ok()?))
        };
        let labels =
            labels.into_iter().map(label).collect::<Option<_>>().ok_or("a label is no x-sidewire- header")?;
        Ok(Self { origin, launch: Arc::new(launch), egress: Arc::new(egress), labels })
    }
}
