//! Where a search goes, with which model, and on whose credential.

use std::sync::Arc;

use sidewire_api::{Caller, Fallback};
use sidewire_core::agent::{Purpose, side};
use sidewire_core::dialect::Api;
use url::Url;

use crate::exchange::{Entry, Head};
use crate::registry::{Basis, Wanted};
use crate::state::State;

pub struct Target {
    pub head: Head,
    pub model: String,
    /// The calling conversation, which the ledger charges.
    owner: Option<Basis>,
}

impl Target {
    pub async fn find(state: &State, caller: &Caller) -> Result<Self, String> {
        let wanted = match (&caller.conversation, &caller.session) {
            (Some(prefix), _) => Wanted::Prefix(prefix.clone()),
            (None, Some(session)) => Wanted::Session(session.clone()),
            (None, None) => Wanted::NewestOn(Api::Responses, caller.directory.clone()),
        };
        let owner = match state.analyst.call(move |registry| registry.access(&wanted)).await {
            Some(Err(why)) if caller.conversation.is_some() => return Err(why.to_string()),
            found => found.and_then(Result::ok),
        };
        let loan = caller.loan.as_deref().map(|ticket| state.loans.take(ticket)).transpose()?;
        let lent = loan.map(|loan| Basis::of_loan(loan, None)).filter(speaks_responses);
        let (head, model) = match (&lent, &owner) {
            (Some(basis), _) => of(basis),
            (None, Some(basis)) if speaks_responses(basis) => {
                basis.may_reuse_credential(&state.settings())?;
                of(basis)
            }
            _ => fallback(state, caller, owner.as_ref())?,
        };
        Ok(Self { head, model, owner: owner.or(lent) })
    }

    pub fn entry(&self, state: &State) -> Entry {
        let mut entry = Entry::new(&self.head, Purpose::Search, state.settings());
        self.owner.iter().for_each(|owner| owner.charge(&mut entry));
        entry.row.model = Some(self.model.clone());
        entry
    }
}

fn speaks_responses(basis: &Basis) -> bool {
    basis.turn.request.api == Api::Responses
}

fn of(basis: &Basis) -> (Head, String) {
    let head = basis.head();
    let headers = side::anonymous(&head.headers, basis.session().as_deref());
    (Head { headers, ..head }, basis.turn.request.model().unwrap_or_default())
}

fn fallback(state: &State, caller: &Caller, owner: Option<&Basis>) -> Result<(Head, String), String> {
    let settings = state.settings();
    let Fallback { route, model } = settings.search.fallback.clone().ok_or(
        "there is no Responses conversation to search on; set `fallback = \"openai/gpt-5.5\"` and \
         `fallback_key_env = \"OPENAI_API_KEY\"` under [search] in config.toml",
    )?;
    let base = state.routes.base(&settings, &route).ok_or_else(|| {
        format!("the fallback's route {route} does not exist; add [routes.{route}] with its url")
    })?;
    let path = if base.ends_with("/v1") { "responses" } else { "v1/responses" };
    let url = Url::parse(&format!("{base}/{path}")).map_err(|error| error.to_string())?;
    let is_usable = |basis: &&Basis| {
        basis.turn.head.url.origin() == url.origin()
            && basis.turn.head.route == route
            && basis.may_reuse_credential(&settings).is_ok()
    };
    let headers = match (owner.filter(is_usable), &settings.search.fallback_key_env) {
        (Some(basis), _) => of(basis).0.headers,
        (None, Some(name)) => {
            let key = caller.fallback_key.clone().or_else(|| std::env::var(name).ok());
            let key = key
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
    let egress = (owner.map(|owner| owner.turn.head.egress.clone()))
        .or_else(|| caller.egress.clone().map(Arc::new))
        .unwrap_or_else(|| state.egress.clone());
    Ok((Head { route, url, headers, api: Some(Api::Responses), launch: None, egress }, model))
}
