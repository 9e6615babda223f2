//! `[routes]`: the names and URLs that the user has given to upstreams.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};
use sidewire_api::Redirect;
use url::Url;

use super::Settings;
use crate::endpoint::BUILT_IN;

/// The URLs of the configured routes and of the built-in ones.
pub fn urls(settings: &Settings) -> impl Iterator<Item = &str> {
    configured(settings).chain(BUILT_IN).map(|(_, url)| url)
}

/// The built-in routes that lead elsewhere. They apply without a gateway too.
pub fn redirects(settings: &Settings) -> Vec<Redirect> {
    let redirect = |(name, from): (&str, &str)| {
        let to = settings.routes.get(name)?.url.clone()?.0;
        (to != from).then(|| Redirect { from: from.to_owned(), to })
    };
    BUILT_IN.into_iter().filter_map(redirect).collect()
}

pub fn configured(settings: &Settings) -> impl Iterator<Item = (&str, &str)> {
    settings.routes.iter().filter_map(|(name, route)| Some((&*name.0, &*route.url.as_ref()?.0)))
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct RouteName(String);

impl TryFrom<String> for RouteName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !valid {
            return Err(format!(
                "the route name {name:?} must start with a letter or digit, and hold only those, `-`, `_` and `.`"
            ));
        }
        // `[routes.OpenAI]` would otherwise be a second route, and traffic would keep going to the first.
        match BUILT_IN.iter().find(|(built_in, _)| built_in.eq_ignore_ascii_case(&name)) {
            Some((built_in, _)) if *built_in != name => {
                Err(format!("write the route name {name:?} as {built_in:?}"))
            }
            _ => Ok(Self(name)),
        }
    }
}

impl Borrow<str> for RouteName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// An HTTP or HTTPS URL, normalised and without a trailing slash, to which a path can be appended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(pub String);

impl AsRef<str> for BaseUrl {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("a route's URL must be complete and start with http:// or https://")?;
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err("a route's URL cannot have a user name, password, query or fragment".into());
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}
