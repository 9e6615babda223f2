//! Where a search goes, with which model, and on whose credential.

use std::sync::Arc;

use bytes::Bytes;
use sidewire_api::{Caller, Egress, Fallback};
use url::Url;

use crate::agent::{Purpose, side};
use crate::call::Call;
use crate::conversation::{Conversation, HostRequest, Selector, Snapshot, View};
use crate::dialect::responses::search;
use crate::head::Head;
use crate::id::SessionId;
use crate::record::Owner;
use crate::settings::Settings;

pub struct Target {
    pub(super) head: Head,
    pub(super) model: String,
    owner: Owner,
}

/// What the gateway's process has for a search on the configured fallback.
pub struct Environment {
    /// The URL of the fallback's route, if that exists.
    pub base: Option<String>,
    /// The value of the fallback's variable.
    pub key: Option<String>,
    pub egress: Arc<Egress>,
}

impl Target {
    /// The route and model are those of the host's request, else the conversation's, else the fallback's.
    pub fn find(
        view: View<'_>,
        caller: &Caller,
        host: Option<HostRequest>,
        environment: Environment,
    ) -> Result<Self, String> {
        let selector =
            Selector::of(&caller.conversation, &caller.session, &caller.directory, Some(search::API));
        let selected = view.select(&selector);
        let conversation = selected.as_ref().ok().copied();
        // One that was too large to keep must not have its searches sent elsewhere unannounced.
        let was_released = host.is_none() && conversation.is_some_and(|it| it.latest.is_none());
        let calling = match selected.and_then(|conversation| view.access(conversation)) {
            Err(why) if caller.conversation.is_some() || was_released => return Err(why.to_string()),
            found => found.ok(),
        };
        let can_search = |snapshot: &Snapshot| snapshot.observed().api == search::API;
        let of_host = host.map(|host| Snapshot::of_host_request(host, None)).filter(can_search);
        let (head, model) = match (&of_host, &calling) {
            (Some(snapshot), _) => anonymous(snapshot),
            (None, Some(snapshot)) if can_search(snapshot) => {
                snapshot.may_reuse_credential(view.settings).map(|()| anonymous(snapshot))?
            }
            _ => fallback(view.settings, caller, calling.as_ref(), environment)?,
        };
        let owner = conversation.map(Conversation::owner).or(of_host.map(|snapshot| snapshot.owner));
        Ok(Self { owner: owner.unwrap_or_default(), head, model })
    }

    pub(super) fn call(&self, purpose: Purpose, body: Bytes) -> Call {
        let (head, model, owner) = (self.head.clone(), Some(self.model.clone()), self.owner.clone());
        Call {
            socket: None,
            api: head.api.unwrap_or(search::API),
            head,
            body,
            purpose,
            model,
            owner,
            keeps_body: false,
        }
    }
}

/// A search is no part of the conversation, so nothing in it may name that.
fn anonymous(snapshot: &Snapshot) -> (Head, String) {
    let (head, session) = (snapshot.head(), snapshot.session().map(|SessionId(session)| session));
    let headers = side::anonymous(&head.headers, session.as_deref());
    (Head { headers, ..head }, snapshot.observed().model().unwrap_or_default())
}

fn fallback(
    settings: &Settings,
    caller: &Caller,
    calling: Option<&Snapshot>,
    environment: Environment,
) -> Result<(Head, String), String> {
    let Fallback { route, model } = settings.search.fallback.clone().ok_or(
        "there is no Responses conversation to search on; set `fallback = \"openai/gpt-5.5\"` and \
         `fallback_key_env = \"OPENAI_API_KEY\"` under [search] in config.toml",
    )?;
    let base = (environment.base).ok_or_else(|| {
        format!("the fallback's route {route} does not exist; add [routes.{route}] with its url")
    })?;
    let url = Url::parse(&search::url_under(&base)).map_err(|error| error.to_string())?;
    let is_usable = |snapshot: &&Snapshot| {
        let head = snapshot.observed_head();
        head.url.origin() == url.origin()
            && head.route == route
            && snapshot.may_reuse_credential(settings).is_ok()
    };
    let headers = match (calling.filter(is_usable), &settings.search.fallback_key_env) {
        (Some(snapshot), _) => anonymous(snapshot).0.headers,
        (None, Some(name)) => {
            let key = (caller.fallback_key.clone().or(environment.key))
                .filter(|key| !key.trim().is_empty())
                .ok_or_else(|| format!("searching on route {route} needs a key; set the variable {name}"))?;
            side::with_key(&key).ok_or_else(|| format!("the value of {name} cannot be a key"))?
        }
        (None, None) => {
            return Err(format!(
                "searching on route {route} needs a key; name its variable with `fallback_key_env` under [search] in config.toml"
            ));
        }
    };
    let egress = (calling.map(|snapshot| snapshot.observed_head().egress.clone()))
        .or_else(|| caller.egress.clone().map(Arc::new))
        .unwrap_or(environment.egress);
    Ok((Head { route, url, headers, api: Some(search::API), launch: None, egress }, model))
}
