//! One request to an upstream and what came back, as far as the ledger is concerned.

use std::sync::Arc;
use std::time::Instant;

use http::HeaderMap;
use jiff::Timestamp;
use sidewire_api::{Egress, Launch, Row};
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::{CHECKPOINT_LABEL, Purpose};
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::{Api, search};
use sidewire_core::usage::Usage;
use url::Url;

use sidewire_core::settings::Settings;

/// Where a request goes, and with which headers. It holds credentials, so it has no `Debug`.
#[derive(Clone)]
pub struct Head {
    pub route: String,
    pub url: Url,
    /// As the client sent them, with sidewire's labels.
    pub headers: HeaderMap,
    /// `None` for endpoints that carry no conversation.
    pub api: Option<Api>,
    pub launch: Option<Arc<Launch>>,
    /// How the client reaches the network, and so every request that is made for its conversation.
    pub egress: Arc<Egress>,
}

impl Head {
    /// The URL without its query, which may hold a key.
    pub fn endpoint(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub fn is_socket(&self) -> bool {
        self.headers.contains_key(http::header::UPGRADE)
    }

    /// The id of the checkpoint whose portable history the request carries.
    pub fn checkpoint(&self) -> Option<&str> {
        self.headers.get(CHECKPOINT_LABEL)?.to_str().ok()
    }

    /// Whether it carries a subscription login that sidewire may not use for requests of its own.
    pub fn needs_login_consent(&self, settings: &Settings) -> bool {
        let allowed = settings.routes.get(self.route.as_str()).is_some_and(|route| route.reuse_login);
        !allowed && Credential::of(&self.headers).is_login(&self.route)
    }
}

/// Why an exchange is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The upstream ended its body properly.
    Complete,
    ClientLeft,
    UpstreamCut,
    Unreachable,
    TooLarge,
    /// Its socket sent something that could not be read, so nothing more is known of it.
    NotAnalysed,
}

impl Ending {
    fn code(self) -> &'static str {
        match self {
            Self::Complete => "reply_unfinished",
            Self::ClientLeft => "client_left",
            Self::UpstreamCut => "upstream_cut",
            Self::Unreachable => "upstream_unreachable",
            Self::TooLarge => "request_too_large",
            Self::NotAnalysed => "not_analysed",
        }
    }
}

/// A ledger row in the making.
pub struct Entry {
    pub row: Row,
    pub settings: Arc<Settings>,
    started: Instant,
}

impl Entry {
    pub fn new(head: &Head, purpose: Purpose, settings: Arc<Settings>) -> Self {
        let row = Row {
            time: Timestamp::now(),
            purpose: purpose.name().into(),
            agent: head.launch.as_ref().map(|launch| launch.agent.clone()),
            directory: head.launch.as_ref().map(|launch| launch.directory.clone()),
            route: head.route.clone(),
            api: head.api.map(|api| api.name().into()),
            transport: "http".into(),
            ..Row::default()
        };
        Self { row, settings, started: Instant::now() }
    }

    /// Starts over for another attempt at the same request, and returns the entry of the attempt so far.
    pub fn again(&mut self) -> Self {
        let row = Row { time: Timestamp::now(), ..self.row.clone() };
        std::mem::replace(self, Self { row, settings: self.settings.clone(), started: Instant::now() })
    }

    pub fn close(self, ending: Ending, reply: Option<&Reply>) -> Row {
        let Self { mut row, settings, started } = self;
        let progress = reply.map(|reply| &reply.progress);
        // Clients hang up as soon as they have the last event, and a stream can end politely in mid-reply.
        row.complete = match progress {
            Some(progress) if progress.end.is_some() => true,
            Some(progress) if progress.begun => false,
            _ => ending == Ending::Complete,
        };
        let code = reply
            .and_then(Reply::failure)
            .map(|failure| failure.code.as_deref().filter(|code| is_code(code)));
        row.error = code
            .map(|code| code.unwrap_or("error"))
            .or((!row.complete).then(|| ending.code()))
            .map(Into::into)
            .or(row.error);
        let answered_by = progress.and_then(|progress| progress.model.as_ref());
        if let Some(usage) = progress.and_then(|progress| progress.usage.as_ref()) {
            row.usage = Some(shown(usage));
            let mut models = answered_by.into_iter().chain(&row.model);
            row.cost_usd = models.find_map(|model| settings.prices.cost(&row.route, model, usage));
        } else if let Some((searches @ 1.., model)) = reply.map(search::searches).zip(row.model.as_ref()) {
            row.cost_usd = settings.prices.search_fee(&row.route, model, searches);
        }
        row.model = row.model.or(answered_by.cloned()).map(|model| model.chars().take(200).collect());
        row.duration_ms = started.elapsed().as_millis() as u64;
        row
    }
}

/// Relays put prose in the code field, and prose may quote the prompt.
pub fn is_code(text: &str) -> bool {
    text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn shown(usage: &Usage) -> sidewire_api::Usage {
    let total = usage.total();
    sidewire_api::Usage {
        input: total.input,
        cache_read: total.cache_read,
        cache_write: total.cache_write,
        output: total.output,
    }
}
