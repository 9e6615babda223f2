//! The user's key. It is held in memory, and goes only to the route that was named.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use sidewire_core::dialect::Api;
use sidewire_core::endpoint::AZURE;
use sidewire_core::head::Head;

use super::target::Target;
use crate::input::Keyboard;
use crate::output;

/// Clients send some word to a server that needs no key.
const NONE: &str = "none";
/// So many characters of a key in a row are no coincidence.
const TELLING: usize = 8;

/// It has no `Debug`.
#[derive(Clone)]
pub struct Key {
    secret: Option<String>,
    /// In words.
    pub source: String,
    pub headers: HeaderMap,
}

impl Key {
    /// `None` if the user has to type it.
    pub fn find(target: &Target, named: Option<&str>) -> Result<Option<Self>> {
        let value = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let Some(name) = named.or(target.key_variable()) else {
            return target.is_local().then(|| Self::new(target, "", "no key".into())).transpose();
        };
        let is_a_name = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        match value(name) {
            Some(key) => Self::new(target, &key, format!("the key in {name}")).map(Some),
            None if named.is_none() => Ok(None),
            None if is_a_name => bail!("the variable {name} is not set"),
            // It may be the key itself.
            None => bail!("--key-env takes the name of a variable that is set, and not the key"),
        }
    }

    pub async fn ask(target: &Target, keyboard: Option<&mut Keyboard>) -> Result<Self> {
        let Some(keyboard) = keyboard else {
            let usual = target.key_variable().map(|name| format!("set {name}, or ")).unwrap_or_default();
            bail!("route {} needs a key; {usual}name its variable with --key-env", target.route);
        };
        let _hidden = sidewire_os::terminal::hide_typing().context("cannot hide what is typed")?;
        output::note(format_args!("The key for {} (not shown; empty for none):", target.origin()));
        Self::new(target, &keyboard.line().await?, "the key that you typed".into())
    }

    fn new(target: &Target, key: &str, source: String) -> Result<Self> {
        let secret = Some(key.trim().to_owned()).filter(|key| !key.is_empty());
        let key = secret.as_deref().unwrap_or(NONE);
        if !key.chars().all(|c| c.is_ascii_graphic()) {
            bail!("{source} has a space or another character that no key has");
        }
        let header = |name, value: &str| {
            let mut value = HeaderValue::try_from(value).expect("it is printable ASCII");
            value.set_sensitive(true);
            HeaderMap::from_iter([(name, value)])
        };
        let bearer = header(AUTHORIZATION, &format!("Bearer {key}"));
        let (route, url) = (target.route.clone(), target.url.clone());
        let head = Head { route, url, headers: bearer, api: None, launch: None, egress: Arc::default() };
        if let Some(login) = head.subscription() {
            bail!("{source} is a {login} login, and the live checks use only an API key");
        }
        let own = |name| header(HeaderName::from_static(name), key);
        let headers = match (target.api, target.provider.map(|provider| provider.name)) {
            (Api::Messages, Some("openrouter")) => head.headers,
            (Api::Messages, Some(_)) => own("x-api-key"),
            // A relay may read either.
            (Api::Messages, None) => {
                let mut both = head.headers;
                both.extend(own("x-api-key"));
                both
            }
            (Api::Gemini, _) => own("x-goog-api-key"),
            (_, Some(AZURE)) => own("api-key"),
            _ => head.headers,
        };
        Ok(Self { secret, source, headers })
    }

    pub fn is_absent(&self) -> bool {
        self.secret.is_none()
    }

    /// `text` without the words that hold the key or a piece of it.
    pub fn hidden_in(&self, text: &str) -> String {
        let Some(secret) = &self.secret else { return text.into() };
        let length = TELLING.min(secret.len());
        let tells = |word: &str| (length..=secret.len()).any(|end| word.contains(&secret[end - length..end]));
        Vec::from_iter(text.split_whitespace().map(|word| if tells(word) { "[key]" } else { word })).join(" ")
    }
}
