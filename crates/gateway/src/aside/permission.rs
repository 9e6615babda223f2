//! Who lets an aside read a file or go ahead: the host's permission hooks where they can be consulted, else the user.
//!
//! A host's refusal is final. No answer, from either, never counts as a yes.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{Stream, stream};
use sidewire_api::{Ask, AskEvent, Decision, HookCheck, Permission, Verdict, random_id};
use sidewire_core::reply::ToolCall;
use tokio::sync::{mpsc, oneshot};

use super::Aside;
use crate::state::{State, lock};

/// For a hook too, which may itself be asking the user.
const PATIENCE: Duration = Duration::from_mins(10);
const NOT_ALLOWED: &str = "The user has not allowed this aside to read that. Answer from what you have.";

#[derive(Default)]
pub struct Permissions {
    /// By session. Of two hosts with one session, the later counts.
    hooks: Mutex<HashMap<String, mpsc::UnboundedSender<HookCheck>>>,
    waiting: Mutex<HashMap<String, oneshot::Sender<Decision>>>,
}

impl Permissions {
    /// The checks for a session's host, until the stream is dropped.
    pub fn offer(&self, session: String) -> impl Stream<Item = HookCheck> + use<> {
        let (sender, mut checks) = mpsc::unbounded_channel();
        let mut hooks = lock(&self.hooks);
        hooks.retain(|_, host| !host.is_closed());
        hooks.insert(session, sender);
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

    /// `None` if the session has no host that can be consulted, or that host leaves or is silent.
    async fn consult(&self, session: &str, call: &ToolCall) -> Option<Decision> {
        let host = lock(&self.hooks).get(session)?.clone();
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
#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub state: &'a State,
    pub aside: &'a Aside,
    pub ask: &'a Ask,
}

impl Gate<'_> {
    /// `reach` says in words all that `call` would read.
    pub async fn read(&self, call: &ToolCall, reach: &str) -> Result<(), Denial> {
        let session = lock(&self.aside.inner).owner.session.clone();
        let judged = match session {
            Some(session) => self.state.asides.permissions.consult(&session, call).await,
            None => None,
        };
        let reason = judged.as_ref().and_then(|decision| decision.reason.as_ref());
        let because = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        match judged.map(|decision| decision.verdict) {
            Some(Verdict::Allow | Verdict::Always) => return Ok(()),
            Some(Verdict::Deny) => {
                return Err(Denial::plain(format!("The agent's own rules refuse this{because}.")));
            }
            Some(Verdict::Ask) | None if lock(&self.aside.inner).may_read => return Ok(()),
            Some(Verdict::Ask) | None => {}
        }
        let text = format!(
            "Let the aside {reach}? The result goes to the provider, unchecked by the agent's own rules{because}."
        );
        let for_user = match self.user(text, true).await {
            Some(Verdict::Allow) => return Ok(()),
            Some(Verdict::Always) => {
                lock(&self.aside.inner).may_read = true;
                return Ok(());
            }
            Some(Verdict::Deny | Verdict::Ask) => "you did not allow it".into(),
            None => format!("not read without your permission{because}; `sidewire ask --files` gives it"),
        };
        Err(Denial { for_model: NOT_ALLOWED.into(), for_user })
    }

    /// Sends an aside despite `concern` only if the user says yes. `remedy` is for a user who cannot be asked.
    pub async fn send(&self, concern: &str, remedy: &str) -> Result<(), String> {
        match self.user(format!("Send this aside? It {concern}."), false).await {
            Some(Verdict::Allow | Verdict::Always) => Ok(()),
            Some(Verdict::Deny | Verdict::Ask) => Err("the aside was not sent: you did not allow it".into()),
            None => Err(format!("the aside was not sent: it {concern}; {remedy}")),
        }
    }

    /// `None` if the user cannot be asked, or does not answer.
    async fn user(&self, text: String, repeats: bool) -> Option<Verdict> {
        self.ask.interactive.then_some(())?;
        let (id, decision) = self.state.asides.permissions.expect();
        self.aside.emit(AskEvent::Permission(Permission { id, text, repeats }));
        // A gateway that stops waits for its asides, and so must not wait for the user.
        let decision = self.state.closing.run_until_cancelled(decision).await;
        self.aside.emit(AskEvent::Decided);
        Some(decision??.verdict)
    }
}
