//! Who lets an aside read a file or go ahead: the host's permission hooks where they can be consulted, else the user.
//!
//! A host's refusal is final. No answer, from either, never counts as a yes, and a host that is silent or cut off
//! is not taken for an absent one: it might have refused.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::{Stream, stream};
use sidewire_api::{Ask, AskEvent, Decision, HookCheck, Permission, Verdict, random_id};
use sidewire_core::agent::Agent;
use sidewire_core::dialect::reply::ToolCall;
use sidewire_core::feature::aside::{Cold, Concern};
use sidewire_core::id::SessionId;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::log::Aside;
use crate::sync::lock;

/// For a hook too, which may itself be asking the user.
const PATIENCE: Duration = Duration::from_mins(10);
/// A hook that takes longer is probably showing a dialog, which the asker may not be looking at.
const QUICK: Duration = Duration::from_secs(1);
const UNANSWERED: &str = "not read: the agent's permission hooks gave no answer, or were cut off; ask again";
const NOT_SENT: &str = "the aside was not sent: you did not allow it";
const NOT_ALLOWED: &str = "The user has not allowed this aside to read that. Answer from what you have.";

type Host = mpsc::UnboundedSender<HookCheck>;

#[derive(Default)]
pub struct Permissions {
    /// Each with its session. Of two hosts with one session, the later counts for as long as it stays.
    hooks: Mutex<Vec<(SessionId, Host)>>,
    waiting: Mutex<HashMap<String, oneshot::Sender<Decision>>>,
}

impl Permissions {
    /// The checks for a session's host, until the stream is dropped.
    pub fn offer(&self, session: SessionId) -> impl Stream<Item = HookCheck> + use<> {
        let (sender, mut checks) = mpsc::unbounded_channel();
        let mut hooks = lock(&self.hooks);
        hooks.retain(|(_, host)| !host.is_closed());
        hooks.push((session, sender));
        stream::poll_fn(move |context| checks.poll_recv(context))
    }

    /// False if nothing waits for it.
    pub fn decide(&self, decision: Decision) -> bool {
        lock(&self.waiting).remove(&decision.id).is_some_and(|waiter| waiter.send(decision).is_ok())
    }

    /// A new id, and the decision that names it.
    fn expect(&self) -> (String, impl Future<Output = Option<Decision>> + use<>) {
        let (id, (sender, decision)) = (random_id(8), oneshot::channel());
        let mut waiting = lock(&self.waiting);
        waiting.retain(|_, waiter| !waiter.is_closed());
        waiting.insert(id.clone(), sender);
        (id, async { tokio::time::timeout(PATIENCE, decision).await.ok()?.ok() })
    }

    fn host(&self, session: &SessionId) -> Option<Host> {
        let hooks = lock(&self.hooks);
        hooks
            .iter()
            .rfind(|(hosted, host)| hosted == session && !host.is_closed())
            .map(|(_, host)| host.clone())
    }

    /// `None` if the host leaves or is silent.
    async fn consult(&self, host: Host, call: &ToolCall) -> Option<Decision> {
        let (id, decision) = self.expect();
        let input = String::from_utf8_lossy(call.input.bytes()).into_owned();
        host.send(HookCheck { id, name: call.name.clone(), input }).ok()?;
        tokio::select! {
            decision = decision => decision,
            () = host.closed() => None,
        }
    }
}

/// Why a call was not run.
pub struct Denial {
    pub for_model: String,
    pub for_user: String,
}

impl Denial {
    pub fn plain(text: impl ToString) -> Self {
        Self { for_model: text.to_string(), for_user: text.to_string() }
    }
}

/// Gets the permissions for one question.
pub struct Gate<'a> {
    pub permissions: &'a Permissions,
    pub closing: &'a CancellationToken,
    pub aside: &'a Aside,
    pub ask: &'a Ask,
    /// The session's host has been there during this question, so no read goes without its answer.
    pub is_hosted: AtomicBool,
}

impl Gate<'_> {
    /// `reach` says in words all that `call` would read.
    pub async fn read(&self, call: &ToolCall, reach: &str) -> Result<(), Denial> {
        let judged = match self.host() {
            None if !self.is_hosted.load(Relaxed) => None,
            host => Some(self.judgement(host, call).await.ok_or_else(|| Denial {
                for_model: "The agent's own rules could not be consulted. Answer from what you have.".into(),
                for_user: UNANSWERED.into(),
            })?),
        };
        let reason = judged.as_ref().and_then(|decision| decision.reason.as_ref());
        let because = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        match judged.map(|decision| decision.verdict) {
            Some(Verdict::Allow | Verdict::Always) => return Ok(()),
            Some(Verdict::Deny) => {
                return Err(Denial::plain(format!("The agent's own rules refuse this{because}.")));
            }
            Some(Verdict::Ask) | None => {}
        }
        self.read_unchecked(reach, &because).await
    }

    /// A read that the agent's own rules cannot vouch for, `because` of something in brackets.
    pub async fn read_unchecked(&self, reach: &str, because: &str) -> Result<(), Denial> {
        if self.aside.may_read() {
            return Ok(());
        }
        let text = format!(
            "Let the aside {reach}? The result goes to the provider, unchecked by the agent's own rules{because}."
        );
        let for_user = match self.user(text, true).await {
            Some(Verdict::Allow) => return Ok(()),
            Some(Verdict::Always) => {
                self.aside.allow_reads();
                return Ok(());
            }
            Some(Verdict::Deny | Verdict::Ask) => "you did not allow it".into(),
            None => format!("not read without your permission{because}; `sidewire ask --files` gives it"),
        };
        Err(Denial { for_model: NOT_ALLOWED.into(), for_user })
    }

    /// Notes whether the question starts with a host. A gateway that closes has cut off its hosts already.
    pub fn note_host(&self, agent: Option<Agent>) {
        let is_hosted =
            self.host().is_some() || (self.closing.is_cancelled() && agent.is_some_and(Agent::judges_reads));
        self.is_hosted.store(is_hosted, Relaxed);
    }

    fn host(&self) -> Option<Host> {
        let host = self.permissions.host(&SessionId(self.aside.summary().session?));
        self.is_hosted.fetch_or(host.is_some(), Relaxed);
        host
    }

    async fn judgement(&self, host: Option<Host>, call: &ToolCall) -> Option<Decision> {
        let mut decision = pin!(self.permissions.consult(host?, call));
        if let Ok(decision) = tokio::time::timeout(QUICK, &mut decision).await {
            return decision;
        }
        self.aside.emit(AskEvent::Consulting);
        let decision = decision.await;
        self.aside.emit(AskEvent::Decided);
        decision
    }

    /// Lets an aside be sent despite a concern only if the user says yes.
    pub async fn send(&self, Concern { text: concern, remedy }: Concern) -> Result<(), String> {
        match self.user(format!("Send this aside? It {concern}."), false).await {
            Some(Verdict::Allow | Verdict::Always) => Ok(()),
            Some(Verdict::Deny | Verdict::Ask) => Err(NOT_SENT.into()),
            None => Err(format!("the aside was not sent: it {concern}; {remedy}")),
        }
    }

    /// Says what a cold cache will cost. A user who can be asked has to agree.
    pub async fn pay(&self, cold: Option<Cold>, is_subscription: bool) -> Result<(), String> {
        let Some(estimate) = cold.map(|cold| cold.estimate(is_subscription)) else { return Ok(()) };
        if self.ask.uncached || !self.ask.interactive {
            self.aside.emit(AskEvent::Notice { text: estimate });
            return Ok(());
        }
        match self.user(format!("{estimate} Send this aside?"), false).await {
            Some(Verdict::Allow | Verdict::Always) => Ok(()),
            _ => Err(NOT_SENT.into()),
        }
    }

    /// `None` if the user cannot be asked, or does not answer.
    async fn user(&self, text: String, repeats: bool) -> Option<Verdict> {
        self.ask.interactive.then_some(())?;
        let (id, decision) = self.permissions.expect();
        self.aside.emit(AskEvent::Permission(Permission { id, text, repeats }));
        // A gateway that stops waits for its asides, and so must not wait for the user.
        let decision = self.closing.run_until_cancelled(decision).await;
        self.aside.emit(AskEvent::Decided);
        Some(decision??.verdict)
    }
}
