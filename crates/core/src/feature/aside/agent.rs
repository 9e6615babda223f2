//! A question that the agent's own process sends, from its fork of the session and with its own login.
//!
//! Each of its requests is admitted here before it is sent, and each reply before the agent has it. The agent gets
//! only the calls that read or search: any other has a name that no tool has. It never gets the answer, so none of its
//! hooks for the end of a turn runs.

use bytes::Bytes;
use http::HeaderMap;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use sidewire_api::{Answer, Discussion, Session, Tier};

use super::tally::{ROUNDS, Tally, endless};
use super::{Concern, prompt};
use crate::agent::{Agent, Purpose, Sender, tools};
use crate::call::{Call, Outcome};
use crate::conversation::{self, HostRequest, Lookup, Selector, View};
use crate::destination::{Change, Destination};
use crate::dialect::reply::{Reply, ToolCall};
use crate::dialect::request::Request;
use crate::fork;
use crate::id::{AsideId, ConversationId};
use crate::reader::ReplyReader;
use crate::record::Owner;
use crate::wire::decode::Decoder;
use crate::wire::digest::sha256;

const FORKED: &str = "This is a copy of the session. A note that a turn or a call was interrupted, aborted or left without a \
result, or that the sandbox has changed, comes from making the copy: the agent may well still be at that work.";
/// The agent may mend a refused request, as by renewing its login, this often.
const MENDINGS: usize = 2;
const NOT_HELD: &str = "the gateway holds no request to fork";

pub struct AgentFork {
    pub session: Session,
    pub tally: Tally,
    agent: Agent,
    destination: Destination,
    is_admitted: bool,
    mendings: usize,
}

pub enum Admission {
    /// A title, a summary or the like, which nobody has asked for.
    Unrelated,
    /// The first request, which may be sent if the user accepts the concern.
    First(Option<Concern>),
    Later,
}

/// Why the agent does not get a call.
pub enum Withheld {
    Refused(tools::Refusal),
    /// With the reason, for the user.
    Denied(String),
    /// The model has had all its rounds.
    TooLate,
}

/// What the agent gets for its request.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Each with what it would read.
    pub calls: Vec<(ToolCall, Result<Vec<tools::Request>, Withheld>)>,
    /// What to tell the user if the agent gives up on it.
    pub refusal: Option<String>,
}

impl AgentFork {
    /// `None` if the gateway can fork the session itself, or the agent cannot.
    pub(crate) fn where_needed(view: View<'_>, session: &Session, destination: &Destination) -> Option<Self> {
        let agent = Agent::named(session.agent.as_deref()?).filter(|agent| agent.forks())?;
        (session.launch.is_some() && session.id.is_some() && !session.subagent).then_some(())?;
        let id = ConversationId::parse(&session.conversation)?;
        // The agent's files do not say which branch its user is on.
        view.conversation(id).is_none_or(|it| it.outcome != conversation::Outcome::Moved).then_some(())?;
        let latest = view.conversation(id).and_then(|conversation| conversation.latest.as_ref());
        let reason = match (view.snapshot(&Selector::Id(id)), latest) {
            (_, Some(latest)) if latest.head.is_signed() => "its requests are signed for AWS",
            (_, Some(latest)) if latest.head.needs_login_consent(view.settings) => {
                "it uses a subscription login"
            }
            (Ok(Lookup::Waiting(_)), Some(latest)) if latest.request.parent().is_none() => return None,
            (Ok(Lookup::Ready(snapshot)), _) if snapshot.whole_request().is_ok() => return None,
            _ => NOT_HELD,
        };
        let tally = Tally::new(Tier::Agent, Some(reason.into()), String::new());
        let (session, destination) = (session.clone(), destination.clone());
        Some(Self { session, tally, agent, destination, is_admitted: false, mendings: 0 })
    }

    pub fn prompt(question: &str, earlier: &Discussion) -> String {
        prompt::framed(question, earlier, &format!("{FORKED} {}", prompt::WITH_TOOLS))
    }

    /// An error ends the question, and the request is not sent.
    pub fn admit(&mut self, held: &HostRequest) -> Result<Admission, String> {
        let (head, request) = (held.head(), held.request());
        let purpose = Sender::of(&head.headers, Some(self.agent)).purpose(&head.headers, request);
        if purpose == Purpose::Compaction {
            return Err("the session is so long that the agent has to compact it first".into());
        }
        // A helper may quote the history, and the question with it.
        let goes_on = request.has_reply_after(0) || request.parent().is_some();
        let is_turn = request.declares_tools() || (goes_on && purpose != Purpose::Auxiliary);
        let asks = || request.history.iter().rev().any(|item| item.mentions(prompt::OPENING));
        if purpose == Purpose::Warm || !is_turn || !(self.is_admitted || asks()) {
            return Ok(Admission::Unrelated);
        }
        fork::harmless(request).map_err(|mismatch| format!("the aside was not sent: {mismatch}"))?;
        let concern = match Destination::of(Some(self.agent), head, request).change_from(&self.destination) {
            Some(Change::Certain(change)) => {
                return Err(format!(
                    "nothing was sent: the agent's fork has this shell's environment, and would {change}; ask from a shell that is set up as the session's was"
                ));
            }
            Some(Change::Token) => Some(Concern {
                text: "has another token than the session's last request, and nothing says whether that is of the same account".into(),
                remedy: "ask in a terminal, or send the agent a prompt first",
            }),
            None => None,
        };
        Ok(if std::mem::replace(&mut self.is_admitted, true) {
            Admission::Later
        } else {
            Admission::First(concern)
        })
    }

    /// The agent's request as it came, but for a reply that is not compressed, where no signature forbids that.
    /// `body` is as the agent encoded it.
    pub fn call(&mut self, held: &HostRequest, body: Bytes) -> Call {
        let (Session { id, agent, directory, conversation, .. }, mut head) =
            (self.session.clone(), held.head().clone());
        if self.tally.forked.is_empty() {
            self.tally.forked = sha256(&body);
        }
        if !head.is_signed() {
            head.headers.remove(ACCEPT_ENCODING);
        }
        let owner =
            Owner { conversation: ConversationId::parse(&conversation), session: id, agent, directory };
        let (api, model) = (held.request().api, held.request().model());
        Call { socket: None, head, body, api, purpose: Purpose::Aside, model, owner, keeps_body: true }
    }

    /// `None` once the question is over. Otherwise judge the calls, and pass them to [`Response::withhold`].
    pub fn next(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        is_stopped: bool,
    ) -> Result<Option<Response>, String> {
        let (status, mut headers) = (outcome.record.status.unwrap_or_default(), outcome.headers.clone());
        let body = Decoder::of(&headers).and_then(|mut decoder| decoder.push(outcome.body.clone()));
        let body = body.map_err(|error| format!("the provider's reply cannot be read: {error}"))?;
        headers.remove(CONTENT_LENGTH);
        headers.remove(CONTENT_ENCODING);
        let response = Response { status, headers, body, calls: Vec::new(), refusal: None };
        if matches!(status, 400 | 401) && !outcome.is_exhausted() && self.mendings < MENDINGS && !is_stopped {
            self.mendings += 1;
            return Ok(Some(Response { refusal: Some(outcome.explain()), ..response }));
        }
        let calls = calls(&outcome.reply, request);
        if !self.tally.close(outcome, calls.len(), is_stopped)?.1 {
            return Ok(None);
        }
        if self.tally.round > ROUNDS + 1 {
            return Err(endless());
        }
        let judged = |call: ToolCall| {
            let reads =
                if self.tally.round > ROUNDS { Err(Withheld::TooLate) } else { reads(self.agent, &call) };
            (call, reads)
        };
        Ok(Some(Response { calls: calls.into_iter().map(judged).collect(), ..response }))
    }

    pub fn finish(self, aside: AsideId) -> Answer {
        self.tally.finish(aside)
    }
}

fn calls(reply: &Reply, request: &Request) -> Vec<ToolCall> {
    reply.replay(request).map(|replay| replay.calls).unwrap_or_default()
}

/// An MCP server's tool may have the name of one of the agent's own.
fn reads(agent: Agent, call: &ToolCall) -> Result<Vec<tools::Request>, Withheld> {
    let is_its = call.is_in_default_namespace() && agent.fork_runs(&call.name);
    let requests = is_its.then(|| tools::requests(&call.name, &call.input));
    requests.unwrap_or(Err(tools::Refusal::Unavailable)).map_err(Withheld::Refused)
}

impl Withheld {
    /// The model sees it in the agent's error, and learns nothing else.
    fn name(&self) -> &'static str {
        match self {
            Self::Refused(tools::Refusal::Unavailable) => "not_available_in_an_aside",
            Self::Refused(_) => "not_run_use_one_plain_cat_ls_rg_grep_or_find_without_pipes",
            Self::Denied(_) => "not_run_an_aside_may_not_read_that",
            Self::TooLate => "not_run_answer_now_from_what_you_have",
        }
    }
}

impl Response {
    /// Renames each tool of which a call is withheld, and proves that the agent gets only the others.
    pub fn withhold(mut self, request: &Request) -> Result<Self, String> {
        let renamed = Vec::from_iter(
            self.calls.iter().filter_map(|(call, it)| Some((&call.name, it.as_ref().err()?.name()))),
        );
        if renamed.is_empty() {
            return Ok(self);
        }
        self.body =
            renamed.iter().fold(self.body, |body, (old, new)| request.api.with_tool_renamed(&body, old, new));
        let mut reader = ReplyReader::new(request.api, self.status, &self.headers);
        reader.push(self.body.clone(), drop);
        reader.finish();
        let edited = calls(&reader.reply, request);
        let remains = edited.iter().any(|call| renamed.iter().any(|(old, _)| **old == call.name));
        if remains || edited.len() != self.calls.len() {
            return Err(format!("the model called {}, which an aside cannot do", renamed[0].0));
        }
        Ok(self)
    }
}
