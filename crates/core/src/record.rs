//! What is counted of one request to an upstream. It is the one event that the ledger and the metrics get, and it
//! holds no prompt text, credential or handle.

use std::time::Duration;

use http::HeaderMap;
use sidewire_api::{Miss, Quota, Row, Usage};
use strum::IntoStaticStr;

use crate::agent::Purpose;
use crate::budget::Excess;
use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::endpoint::{Provider, quota};
use crate::head::Head;
use crate::id::ConversationId;
use crate::pricing::{Prices, Service, Tariff};
use crate::socket::OnSocket;
use crate::time::Time;
use crate::usage::{self, Tokens};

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

impl Transport {
    pub(crate) fn of(socket: Option<OnSocket>) -> Self {
        socket.map_or(Self::Http, |_| Self::WebSocket)
    }
}

/// Whom a request is charged to.
#[derive(Debug, Clone, Default)]
pub struct Owner {
    pub conversation: Option<ConversationId>,
    /// The agent's id for the session, or for the one that started this subagent.
    pub session: Option<String>,
    /// A known agent's name, or that of the program that was launched.
    pub agent: Option<String>,
    pub directory: Option<String>,
}

impl Owner {
    /// All that is known before the body is read.
    pub(crate) fn of(head: &Head) -> Self {
        let (agent, directory) =
            head.launch.as_ref().map(|launch| (launch.agent.clone(), launch.directory.clone())).unzip();
        Self { conversation: None, session: None, agent, directory }
    }
}

/// The fields are those of a [`Row`].
#[derive(Debug, Clone)]
pub struct Record {
    pub started: Time,
    pub owner: Owner,
    pub purpose: Purpose,
    pub route: String,
    pub provider: Option<&'static Provider>,
    pub region: Option<&'static str>,
    pub api: Option<Api>,
    pub transport: Transport,
    /// The request's, until the record is closed.
    pub model: Option<String>,
    pub requested_model: Option<String>,
    pub status: Option<u16>,
    pub complete: bool,
    pub error: Option<ErrorCode>,
    pub usage: Option<Usage>,
    /// All that its price depends on.
    pub billing: Option<usage::Usage>,
    pub cost_usd: Option<f64>,
    pub estimated: bool,
    pub subscription: Option<String>,
    pub quota: Option<Quota>,
    pub miss: Option<Miss>,
    pub saved_usd: Option<f64>,
    pub sent_bytes: u64,
    pub duration: Duration,
    /// Why its history was not compared, which no row says.
    pub not_compared: Option<Excess>,
}

impl Record {
    pub(crate) fn open(now: Time, head: &Head, purpose: Purpose) -> Self {
        Self {
            started: now,
            owner: Owner::of(head),
            purpose,
            route: head.route.clone(),
            provider: head.provider(),
            region: head.region(),
            api: head.api,
            transport: Transport::Http,
            model: None,
            requested_model: None,
            status: None,
            complete: false,
            error: None,
            usage: None,
            billing: None,
            cost_usd: None,
            estimated: false,
            subscription: head.subscription().map(Into::into),
            quota: None,
            miss: None,
            saved_usd: None,
            sent_bytes: 0,
            duration: Duration::ZERO,
            not_compared: None,
        }
    }

    /// Takes the status and headers of the reply to a request with the headers `request`.
    pub(crate) fn respond(&mut self, now: Time, request: &HeaderMap, status: u16, headers: &HeaderMap) {
        self.status = Some(status);
        quota::in_headers(now.wall, request, headers).into_iter().for_each(|it| self.meter(it));
        self.subscription.take_if(|_| quota::is_overage(headers));
    }

    /// Only a subscription has a quota, whatever credential a relay in between takes.
    pub(crate) fn meter(&mut self, quota: Quota) {
        (self.subscription, self.quota) = (Some(quota.subscription.clone()), Some(quota));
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
        let clipped = |model: &String| model.chars().take(LONGEST_MODEL).collect::<String>();
        let requested = self.model.as_ref().map(clipped);
        self.model = progress.and_then(|progress| progress.model.as_ref()).map(clipped).or(requested.clone());
        let is_model_unread = self.not_compared.is_some() && requested.is_none();
        self.requested_model = requested.filter(|requested| Some(requested) != self.model.as_ref());
        self.duration = now.since(self.started);
        reply.into_iter().for_each(|reply| self.bill(reply, prices));
        // The user may have a price for the name that was asked for, and searches are counted in a reply's content.
        let may_lack_searches = reply.and_then(Reply::excess).is_some()
            && self.billing.as_ref().is_some_and(|it| it.searches > 0);
        self.estimated |=
            self.cost_usd.is_some() && (may_lack_searches || (is_model_unread && prices.has_overrides()));
    }

    fn bill(&mut self, reply: &Reply, prices: &Prices) {
        // Only a request that prepares the provider for the next one can have used no tokens.
        let prepares = self.purpose == Purpose::Warm;
        let says_something = |usage: &&usage::Usage| {
            prepares
                || usage.total() != Tokens::default()
                || usage.reported_cost > Some(0.0)
                || usage.is_waived
        };
        let Some(usage) = reply.progress.usage.as_ref().filter(says_something) else {
            let searches = self.api.map_or(0, |api| api.dialect().finished_searches(reply));
            self.cost_usd = (searches > 0).then(|| self.tariff(prices).search_fee(searches)).flatten();
            // An error after some output is no refusal.
            self.estimated =
                self.cost_usd.is_some() || (reply.progress.producing && reply.failure().is_some());
            return;
        };
        let Tokens { input, cache_read, cache_write, output, .. } = usage.total();
        self.usage = Some(Usage { input, cache_read, cache_write, output });
        self.cost_usd = self.tariff(prices).cost(usage);
        let is_partial = !prepares && (usage.is_blank() || usage.lacks_output);
        self.estimated = !reply.succeeded() || (is_partial && usage.reported_cost.is_none());
        self.billing = Some(usage.clone());
    }

    pub fn tariff<'a>(&'a self, prices: &'a Prices) -> Tariff<'a> {
        prices.of(Service {
            route: &self.route,
            provider: self.provider,
            region: self.region,
            model: self.model.as_deref().unwrap_or_default(),
            requested: self.requested_model.as_deref(),
            time: self.started.wall,
        })
    }

    /// As [`Row::is_left_out`], without making a row of the many that have a cost.
    pub fn is_left_out(&self) -> bool {
        if self.cost_usd.is_some() { self.estimated } else { self.row().is_left_out() }
    }

    /// As the ledger stores it and scripts read it. The database assigns the id.
    pub fn row(&self) -> Row {
        Row {
            id: 0,
            time: self.started.wall,
            conversation: self.owner.conversation.map(|id| id.to_string()),
            session: self.owner.session.clone(),
            purpose: self.purpose.name().into(),
            agent: self.owner.agent.clone(),
            directory: self.owner.directory.clone(),
            route: self.route.clone(),
            provider: self.provider.map(|provider| provider.name.into()),
            api: self.api.map(|api| api.name().into()),
            transport: <&str>::from(self.transport).into(),
            model: self.model.clone(),
            requested_model: self.requested_model.clone(),
            status: self.status,
            complete: self.complete,
            error: self.error.as_ref().map(|error| error.name().into()),
            usage: self.usage,
            cost_usd: self.cost_usd,
            estimated: self.estimated,
            subscription: self.subscription.clone(),
            quota: self.quota.clone(),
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
