//! What is counted of one request to an upstream. It is the one event that the ledger and the metrics get, and it
//! holds no prompt text, credential or handle.

use std::time::Duration;

use sidewire_api::{Miss, Row, Usage};
use strum::IntoStaticStr;

use crate::agent::Purpose;
use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::head::Head;
use crate::id::ConversationId;
use crate::pricing::Prices;
use crate::time::Time;
use crate::usage::Tokens;

const LONGEST_MODEL: usize = 200;

/// Why an exchange is over. Its name is the error of a reply that was not whole by then.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Ending {
    /// The upstream ended its body properly.
    #[strum(serialize = "reply_unfinished")]
    Complete,
    ClientLeft,
    UpstreamCut,
    #[strum(serialize = "upstream_unreachable")]
    Unreachable,
    #[strum(serialize = "request_too_large")]
    TooLarge,
    /// Its socket sent something that could not be read, so nothing more is known of it.
    NotAnalysed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ErrorCode {
    /// The provider's error, with its code if it gave one.
    Provider(Option<String>),
    Unfinished(Ending),
    /// The provider ignored a handle, and answered without the history.
    HistoryLost,
}

impl ErrorCode {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Provider(code) => code.as_deref().unwrap_or("error"),
            Self::Unfinished(ending) => ending.into(),
            Self::HistoryLost => "history_lost",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Transport {
    Http,
    WebSocket,
}

/// Whom a request is charged to.
#[derive(Debug, Clone, Default)]
pub struct Owner {
    pub conversation: Option<ConversationId>,
    /// A known agent's name, or that of the program that was launched.
    pub agent: Option<String>,
    pub directory: Option<String>,
}

impl Owner {
    /// All that is known before the body is read.
    pub(crate) fn of(head: &Head) -> Self {
        let (agent, directory) =
            head.launch.as_ref().map(|launch| (launch.agent.clone(), launch.directory.clone())).unzip();
        Self { conversation: None, agent, directory }
    }
}

/// The fields are those of a [`Row`].
#[derive(Debug, Clone)]
pub struct Record {
    pub started: Time,
    pub owner: Owner,
    pub purpose: Purpose,
    pub route: String,
    pub api: Option<Api>,
    pub transport: Transport,
    pub model: Option<String>,
    pub status: Option<u16>,
    pub complete: bool,
    pub error: Option<ErrorCode>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub miss: Option<Miss>,
    pub saved_usd: Option<f64>,
    pub sent_bytes: u64,
    pub duration: Duration,
}

impl Record {
    pub(crate) fn open(now: Time, head: &Head, purpose: Purpose) -> Self {
        Self {
            started: now,
            owner: Owner::of(head),
            purpose,
            route: head.route.clone(),
            api: head.api,
            transport: Transport::Http,
            model: None,
            status: None,
            complete: false,
            error: None,
            usage: None,
            cost_usd: None,
            miss: None,
            saved_usd: None,
            sent_bytes: 0,
            duration: Duration::ZERO,
        }
    }

    pub(crate) fn close(&mut self, now: Time, ending: Ending, reply: Option<&Reply>, prices: &Prices) {
        let progress = reply.map(|reply| &reply.progress);
        // Clients hang up as soon as they have the last event, and a stream can end politely in mid-reply.
        self.complete = match progress {
            Some(progress) if progress.end.is_some() => true,
            Some(progress) if progress.begun => false,
            _ => ending == Ending::Complete,
        };
        self.error = (reply.and_then(Reply::failure))
            .map(|failure| ErrorCode::Provider(failure.code.clone().filter(|code| is_code(code))))
            .or((!self.complete).then_some(ErrorCode::Unfinished(ending)))
            .or(self.error.take());
        let answered_by = progress.and_then(|progress| progress.model.as_ref());
        if let Some(usage) = progress.and_then(|progress| progress.usage.as_ref()) {
            let Tokens { input, cache_read, cache_write, output, .. } = usage.total();
            self.usage = Some(Usage { input, cache_read, cache_write, output });
            let mut models = answered_by.into_iter().chain(&self.model);
            self.cost_usd = models.find_map(|model| prices.cost(&self.route, model, usage));
        } else if let (Some(reply), Some(api), Some(model)) = (reply, self.api, &self.model)
            && let searches @ 1.. = api.dialect().finished_searches(reply)
        {
            self.cost_usd = prices.search_fee(&self.route, model, searches);
        }
        self.model =
            self.model.as_ref().or(answered_by).map(|model| model.chars().take(LONGEST_MODEL).collect());
        self.duration = now.since(self.started);
    }

    /// As the ledger stores it and scripts read it. The database assigns the id.
    pub fn row(&self) -> Row {
        Row {
            id: 0,
            time: self.started.wall,
            conversation: self.owner.conversation.map(|id| id.to_string()),
            purpose: self.purpose.name().into(),
            agent: self.owner.agent.clone(),
            directory: self.owner.directory.clone(),
            route: self.route.clone(),
            api: self.api.map(|api| api.name().into()),
            transport: <&str>::from(self.transport).into(),
            model: self.model.clone(),
            status: self.status,
            complete: self.complete,
            error: self.error.as_ref().map(|error| error.name().into()),
            usage: self.usage,
            cost_usd: self.cost_usd,
            miss: self.miss.clone(),
            saved_usd: self.saved_usd,
            sent_bytes: self.sent_bytes,
            duration_ms: self.duration.as_millis() as u64,
        }
    }
}

/// Relays put prose in the code field, and prose may quote the prompt.
pub(crate) fn is_code(text: &str) -> bool {
    text.len() <= 64 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
