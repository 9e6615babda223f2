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
use crate::conversation::{HostRequest, Lookup, Selector, View};
use crate::destination::{Change, Destination};
use crate::dialect::reply::{Reply, ToolCall};
use crate::dialect::request::Request;
use crate::fork;
use crate::id::{AsideId, ConversationId};
use crate::reader::ReplyReader;
use crate::record::Owner;
use crate::wire::digest::sha256;

const WITHHELD: &str = "not_available_in_an_aside";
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

/// What the agent gets for its request.
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Each with whether the agent may run it.
    pub calls: Vec<(ToolCall, bool)>,
    /// What to tell the user if the agent gives up on it.
    pub refusal: Option<String>,
}

impl AgentFork {
    /// `None` if the gateway can fork the session itself, or the agent cannot.
    pub(crate) fn where_needed(view: View<'_>, session: &Session, destination: &Destination) -> Option<Self> {
        let agent = Agent::named(session.agent.as_deref()?).filter(|agent| agent.forks())?;
        (session.launch.is_some() && session.id.is_some() && !session.subagent).then_some(())?;
        let id = ConversationId::parse(&session.conversation)?;
        let latest = view.conversation(id).and_then(|conversation| conversation.latest.as_ref());
        let reason = match (view.snapshot(&Selector::Id(id)), latest) {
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
        prompt::framed(question, earlier, true)
    }

    /// An error ends the question, and the request is not sent.
    pub fn admit(&mut self, held: &HostRequest) -> Result<Admission, String> {
        let (head, request) = (held.head(), held.request());
        let purpose = Sender::of(&head.headers, Some(self.agent)).purpose(&head.headers, request);
        if purpose == Purpose::Compaction {
            return Err(
                "nothing was sent: the session is so long that the agent would compact it first".into()
            );
        }
        let is_turn = request.declares_tools() || request.has_reply_after(0) || request.parent().is_some();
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

    /// The agent's request as it came, but for a reply that is not compressed. `body` is as the agent encoded it.
    pub fn call(&mut self, held: &HostRequest, body: Bytes) -> Call {
        let (Session { id, agent, directory, conversation, .. }, mut head) =
            (self.session.clone(), held.head().clone());
        if self.tally.forked.is_empty() {
            self.tally.forked = sha256(&body);
        }
        head.headers.remove(ACCEPT_ENCODING);
        let owner =
            Owner { conversation: ConversationId::parse(&conversation), session: id, agent, directory };
        let (api, model) = (held.request().api, held.request().model());
        Call { head, body, api, purpose: Purpose::Aside, model, owner, keeps_body: true }
    }

    /// `None` once the question is over.
    pub fn next(
        &mut self,
        request: &Request,
        outcome: &Outcome,
        is_stopped: bool,
    ) -> Result<Option<Response>, String> {
        let (status, mut headers) = (outcome.record.status.unwrap_or_default(), outcome.headers.clone());
        headers.remove(CONTENT_LENGTH);
        let mut response =
            Response { status, headers, body: outcome.body.clone(), calls: Vec::new(), refusal: None };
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
        let may_run = |call: &ToolCall| self.tally.round <= ROUNDS && only_reads(call);
        let withheld =
            Vec::from_iter(calls.iter().filter(|call| !may_run(call)).map(|call| call.name.clone()));
        response.body = withheld
            .iter()
            .fold(response.body, |body, name| request.api.with_tool_renamed(&body, name, WITHHELD));
        let mut reader = ReplyReader::new(request.api, status, &response.headers);
        reader.push(response.body.clone(), drop);
        reader.finish();
        let as_edited = self::calls(&reader.reply, request);
        let is_safe =
            as_edited.len() == calls.len() && as_edited.iter().all(|it| it.name == WITHHELD || may_run(it));
        if !is_safe || (!withheld.is_empty() && response.headers.contains_key(CONTENT_ENCODING)) {
            return Err(format!("the model called {}, which an aside cannot do", withheld.join(", ")));
        }
        response.calls =
            calls.into_iter().map(|call| (call.clone(), !withheld.contains(&call.name))).collect();
        Ok(Some(response))
    }

    pub fn finish(self, aside: AsideId) -> Answer {
        self.tally.finish(aside)
    }
}

fn calls(reply: &Reply, request: &Request) -> Vec<ToolCall> {
    reply.replay(request).map(|replay| replay.calls).unwrap_or_default()
}

/// An MCP server's tool may have the name of one of the agent's own.
fn only_reads(call: &ToolCall) -> bool {
    call.is_in_default_namespace() && tools::requests(&call.name, &call.input).is_ok()
}
