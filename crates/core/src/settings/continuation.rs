//! `[continuation]`: where the user has agreed to storage at the provider.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;

use super::{Period, RouteName};
use crate::endpoint::Provider;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Continuation {
    pub enabled: bool,
    pub allow_provider_storage: bool,
    pub profiles: Vec<Profile>,
    pub max_state_age: Period,
    pub retry_full: bool,
}

impl Default for Continuation {
    fn default() -> Self {
        Self {
            enabled: false,
            allow_provider_storage: false,
            profiles: vec![Profile { route: "openai".into(), model: None }],
            max_state_age: Period(Some(Duration::from_mins(30))),
            retry_full: true,
        }
    }
}

impl Continuation {
    /// The profiles of `route`; none without consent.
    pub(crate) fn on_route(&self, route: &str) -> impl Iterator<Item = &Profile> {
        let consents = self.enabled && self.allow_provider_storage;
        self.profiles.iter().filter(move |profile| consents && profile.covers(route))
    }

    pub fn profile(&self, route: &str, model: &str) -> Option<&Profile> {
        self.on_route(route)
            .find(|profile| profile.model.as_ref().is_none_or(|named| named.eq_ignore_ascii_case(model)))
    }
}

/// `route/model`, or `route/*`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Profile {
    route: String,
    model: Option<String>,
}

impl Profile {
    /// A route that was registered for a provider's host goes by that provider's name too.
    fn covers(&self, route: &str) -> bool {
        let provider = |route| Provider::of_route(route).map(|provider| provider.name);
        self.route.eq_ignore_ascii_case(route)
            || Provider::named(&self.route).is_some_and(|named| Some(named.name) == provider(route))
    }
}

impl TryFrom<String> for Profile {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (route, model) = text.split_once('/').unwrap_or((&text, ""));
        let (route, model) = (route.trim(), model.trim());
        if route.contains('*') {
            return Err(format!(
                "the profile {text:?} is a global wildcard; storage is allowed route by route, as in \"openai/*\""
            ));
        }
        if RouteName::try_from(route.to_lowercase()).is_err()
            || model.is_empty()
            || (model != "*" && model.contains('*'))
        {
            return Err(format!("{text:?} is no profile; write it as \"route/model\" or \"route/*\""));
        }
        Ok(Self { route: route.into(), model: (model != "*").then(|| model.into()) })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.route, self.model.as_deref().unwrap_or("*"))
    }
}
