//! `[search]`: the tools that plug-ins offer, and where a search goes without a Responses conversation.

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use sidewire_api::{Fallback, SearchSettings};

use super::{Period, RouteName};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub enabled: bool,
    pub advanced: bool,
    pub alpha: bool,
    pub timeout: Deadline,
    #[serde(deserialize_with = "fallback")]
    pub fallback: Option<Fallback>,
    #[serde(deserialize_with = "variable")]
    pub fallback_key_env: Option<String>,
    /// Holds a search to one tool call and so many output tokens, for the live checks, whose cost has a bound.
    #[serde(skip)]
    pub limit: Option<u64>,
}

impl Search {
    pub fn for_hosts(&self) -> SearchSettings {
        SearchSettings {
            enabled: self.enabled,
            advanced: self.enabled && self.advanced,
            alpha: self.enabled && self.alpha,
            timeout_s: self.timeout.0.as_secs(),
            fallback: self.fallback.clone(),
            fallback_key_env: self.fallback_key_env.clone(),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Period")]
pub struct Deadline(pub Duration);

impl Default for Deadline {
    fn default() -> Self {
        Self(Duration::from_secs(240))
    }
}

impl TryFrom<Period> for Deadline {
    type Error = &'static str;

    fn try_from(Period(length): Period) -> Result<Self, Self::Error> {
        let allowed = Duration::from_secs(30)..=Duration::from_secs(600);
        length
            .filter(|length| allowed.contains(length))
            .map(Self)
            .ok_or("a search's timeout is from 30 to 600 seconds")
    }
}

fn fallback<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Fallback>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let (route, model) = text.split_once('/').unwrap_or_default();
    let (route, model) = (route.trim().to_lowercase(), model.trim().to_owned());
    if RouteName::try_from(route.clone()).is_err() || model.is_empty() || model.contains('*') {
        return Err(D::Error::custom("write the fallback as \"route/model\", such as \"openai/gpt-5.5\""));
    }
    Ok(Some(Fallback { route, model }))
}

/// The value is not repeated, since it may be the key itself.
fn variable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(deserializer)?.trim().to_owned();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(D::Error::custom(
            "give the name of a variable, such as \"OPENAI_API_KEY\", and not its value",
        ));
    }
    Ok(Some(name))
}
