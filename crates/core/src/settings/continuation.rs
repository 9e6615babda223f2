//! `[continuation]`: where deltas are sent, and whether the user has agreed to storage at the provider.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;

use super::{Period, RouteName};
use crate::dialect::continuation::Via;
use crate::endpoint::Provider;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Continuation {
    pub enabled: bool,
    pub sockets: bool,
    pub allow_provider_storage: bool,
    /// Without them, sockets are tried on every route, and storage is for OpenAI alone.
    pub profiles: Option<Vec<Profile>>,
    pub max_state_age: Period,
    pub retry_full: bool,
    pub socket_idle: Period,
    pub max_idle_sockets: NonZeroUsize,
}

impl Default for Continuation {
    fn default() -> Self {
        Self {
            enabled: false,
            sockets: true,
            allow_provider_storage: false,
            profiles: None,
            max_state_age: Period(Some(Duration::from_mins(30))),
            retry_full: true,
            socket_idle: Period(Some(Duration::from_mins(10))),
            max_idle_sockets: const { NonZeroUsize::new(16).unwrap() },
        }
    }
}

static OPENAI: LazyLock<[Profile; 1]> =
    LazyLock::new(|| [Profile { route: Some("openai".into()), model: None }]);
static EVERYWHERE: [Profile; 1] = [Profile { route: None, model: None }];

impl Continuation {
    /// Where that way applies once it is on.
    pub fn profiles(&self, via: Via) -> &[Profile] {
        self.profiles.as_deref().unwrap_or_else(|| if via == Via::Socket { &EVERYWHERE } else { &*OPENAI })
    }

    /// The profiles of `route`; none while that way is off.
    pub(crate) fn on_route(&self, via: Via, route: &str) -> impl Iterator<Item = &Profile> {
        let is_on =
            self.enabled && if via == Via::Socket { self.sockets } else { self.allow_provider_storage };
        self.profiles(via).iter().filter(move |profile| is_on && profile.covers(route))
    }

    pub(crate) fn profile(&self, via: Via, route: &str, model: &str) -> Option<&Profile> {
        self.on_route(via, route)
            .find(|profile| profile.model.as_ref().is_none_or(|named| named.eq_ignore_ascii_case(model)))
    }
}

/// `route/model`, or `route/*`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Profile {
    /// Each is `None` for any.
    route: Option<String>,
    model: Option<String>,
}

impl Profile {
    /// A route that was registered for a provider's host goes by that provider's name too.
    fn covers(&self, route: &str) -> bool {
        let provider = |route| Provider::of_route(route).map(|provider| provider.name);
        self.route.as_ref().is_none_or(|own| {
            own.eq_ignore_ascii_case(route)
                || Provider::named(own).is_some_and(|named| Some(named.name) == provider(route))
        })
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
        Ok(Self { route: Some(route.into()), model: (model != "*").then(|| model.into()) })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [route, model] = [&self.route, &self.model].map(|name| name.as_deref().unwrap_or("*"));
        write!(formatter, "{route}/{model}")
    }
}
