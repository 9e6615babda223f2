//! An aside's fork and where it is sent: made for a first question, and extended for each follow-up.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sidewire_api::{Ask, AskEvent, Tier};
use sidewire_core::agent::credential::Credential;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::fork::{Fork, Mismatch};
use sidewire_core::wire::digest::sha256;

use super::Aside;
use super::permission::Gate;
use crate::loans::Loan;
use crate::registry::{Basis, Lookup, NoBasis, Wanted};
use crate::state::State;

const NOTICE: &str = "The user has stepped out of the session to ask you a side question. This is a temporary side \
conversation: the agent that is doing the work carries on separately and will not see it. Do not continue the task.";
const WITH_TOOLS: &str = "If you need to look something up, you can read, search and list files in the working \
directory (through a shell tool only if you have no other: one plain cat, sed -n, ls or rg). Nothing else will run.";
const WITHOUT_TOOLS: &str = "Tools are not available here, so answer from what you already know.";
const NO_ROOT: &str = "only an agent that `sidewire run` started has a directory to read";

#[derive(Clone)]
pub struct Thread {
    pub basis: Basis,
    pub fork: Fork,
    /// Why it is built from a loan.
    rebuilt: Option<String>,
    /// The provider's own tools, if switching them off has cost the cache.
    disabled: Option<String>,
    /// Where tools may read, or why nowhere.
    pub directory: Result<PathBuf, String>,
    /// SHA-256 of the request that was forked.
    pub forked: String,
    /// The reply to the fork's last request, and its text. `None` before the first.
    pub last: Option<(Reply, String)>,
}

/// What is the same whichever request a first question is put to.
struct Start<'a> {
    ask: &'a Ask,
    directory: Result<PathBuf, String>,
}

impl Thread {
    /// Nothing has been sent yet, and the user has agreed to whatever needs that.
    pub async fn start(gate: Gate<'_>, loan: Option<Loan>) -> Result<Self, String> {
        let Gate { state, aside, ask } = gate;
        let basis = wait_for_basis(state, aside, ask).await;
        let start = Start { ask, directory: root(loan.as_ref(), basis.as_ref().ok()) };
        let thread = match loan {
            None => {
                let thread =
                    basis.and_then(|basis| start.exact(basis, None)).map_err(|why| why.to_string())?;
                thread.basis.may_reuse_credential(&state.settings()).map(|()| thread)?
            }
            Some(loan) => start.with_loan(gate, basis, loan).await?,
        };
        if let Some(tools) = thread.disabled.as_ref().filter(|_| !ask.uncached) {
            let concern = format!(
                "pays for the whole conversation again, because the provider's own tools ({tools}) must be switched off and that loses the cache"
            );
            gate.send(&concern, "`sidewire ask --uncached` accepts that").await?;
        }
        Ok(thread)
    }

    /// Appends the last reply and the new question, and takes the freshest credential there is.
    pub async fn follow_up(
        mut self,
        state: &State,
        question: &str,
        loan: Option<Loan>,
    ) -> Result<Self, String> {
        match loan {
            Some(loan) => {
                self.basis = self
                    .basis
                    .with_loan(&loan)
                    .map_err(|why| format!("{}; ask a new question", why.reason))?;
            }
            None => {
                let (conversation, head) = (self.basis.conversation.clone(), self.basis.turn.head.clone());
                let newest =
                    state.analyst.call(move |registry| registry.credential(&conversation?, &head)).await;
                let newest: Option<Credential> = newest.flatten();
                self.basis.credential = newest.unwrap_or(self.basis.credential);
                self.basis.may_reuse_credential(&state.settings())?;
            }
        }
        match &self.last {
            Some((reply, _)) if reply.succeeded() => {
                self.fork.advance(reply, |_| Err("This call was not run.".into()), Some(question));
            }
            last => self.fork.advance_stopped(last.as_ref().map_or("", |(_, text)| text), question),
        }
        Ok(self)
    }

    /// Why it is not expected to read the cache; `None` if it is exact.
    pub fn reason(&self) -> Option<String> {
        self.rebuilt.clone().or_else(|| self.disabled.as_ref().map(|tools| format!("switched off {tools}")))
    }

    pub fn tier(&self) -> Tier {
        if self.reason().is_some() { Tier::Rebuilt } else { Tier::Exact }
    }
}

impl Start<'_> {
    async fn with_loan(
        &self,
        gate: Gate<'_>,
        basis: Result<Basis, NoBasis>,
        loan: Loan,
    ) -> Result<Thread, String> {
        let conversation = basis.as_ref().ok().and_then(|basis| basis.conversation.clone());
        // What is new in a loan waits for the agent's next request, which passes the hooks.
        let gain = self.ask.unfiltered_by.is_none().then_some(&loan.request);
        let why = match basis.and_then(|basis| self.exact(basis.with_loan(&loan)?, gain)) {
            Ok(thread) => return Ok(thread),
            Err(why) => why.reason,
        };
        let thread = self.rebuilt(Basis::of_loan(loan, conversation), why.clone())?;
        if let Some(extensions) = self.ask.rebuilt_unfiltered_by.as_ref().or(self.ask.unfiltered_by.as_ref())
        {
            let concern = format!(
                "has the session's history without the changes that {extensions} would make to a request, because {why}"
            );
            gate.send(&concern, "send the agent a prompt and ask again").await?;
        }
        Ok(thread)
    }

    fn exact(&self, basis: Basis, lent: Option<&Request>) -> Result<Thread, NoBasis> {
        let mut request = basis.whole_request()?;
        let disabled = request.disable_acting_tools();
        let (question, request, reply) = (self.framed(&request), Arc::new(request), &basis.turn.reply);
        let fork = match lent {
            Some(lent) => Fork::with_gain(request, reply, lent, &question),
            None => Fork::new(request, reply, &question),
        };
        fork.body().map_err(|mismatch| match mismatch {
            Mismatch::Paused => {
                NoBasis::new(mismatch, "nothing was sent, so ask again once that has finished")
            }
            _ => NoBasis::new(mismatch, "the aside was not sent"),
        })?;
        Ok(Thread { disabled, ..self.thread(basis, fork) })
    }

    fn rebuilt(&self, basis: Basis, reason: String) -> Result<Thread, String> {
        let mut request = Request::clone(&basis.turn.request);
        // No cache is expected, so none is lost.
        request.disable_acting_tools();
        let question = self.framed(&request);
        let fork =
            Fork::rebuilt(request, &question).ok_or("the agent's request does not end in the question")?;
        Ok(Thread { rebuilt: Some(reason), ..self.thread(basis, fork) })
    }

    fn thread(&self, basis: Basis, fork: Fork) -> Thread {
        let (forked, directory) = (sha256(&basis.turn.request.to_bytes()), self.directory.clone());
        Thread { basis, fork, rebuilt: None, disabled: None, directory, forked, last: None }
    }

    fn framed(&self, request: &Request) -> String {
        let has_tools = self.directory.is_ok() && !request.forbids_tools();
        let tools = if has_tools { WITH_TOOLS } else { WITHOUT_TOOLS };
        format!("<aside>\n{NOTICE} {tools}\n</aside>\n\n{}", self.ask.question)
    }
}

/// Where the host or the launcher says that the agent works. What a prompt says never chooses it.
fn root(loan: Option<&Loan>, basis: Option<&Basis>) -> Result<PathBuf, String> {
    let real = |path: &str| Path::new(path).canonicalize().ok();
    let lent = loan.and_then(|loan| Some(loan.head.launch.as_ref()?.directory.as_str()));
    let directory = match (lent, basis) {
        (None, Some(basis)) => basis.place.root(|a, b| real(a) == real(b)).map_err(|now| {
            format!(
                "the agent has moved to {now}, which only its prompt says; start it there with `sidewire run` to let asides read"
            )
        })?,
        _ => lent,
    };
    let is_fit =
        |path: &&str| Path::new(path).is_absolute() && real(path).is_some_and(|it| it.parent().is_some());
    Ok(directory.filter(is_fit).ok_or(NO_ROOT)?.into())
}

async fn wait_for_basis(state: &State, aside: &Aside, ask: &Ask) -> Result<Basis, NoBasis> {
    let mut wanted = match (&ask.conversation, &ask.session) {
        (Some(prefix), _) => Wanted::Prefix(prefix.clone()),
        (None, Some(session)) => Wanted::Session(session.clone()),
        (None, None) => Wanted::Newest(ask.directory.clone()),
    };
    let mut told = false;
    loop {
        let lookup = state.analyst.call(move |registry| registry.basis(&wanted)).await;
        match lookup.ok_or_else(|| {
            NoBasis::new("the gateway failed to look up the conversation", "see `sidewire status`")
        })?? {
            Lookup::Ready(basis) => return Ok(*basis),
            Lookup::Waiting { conversation, mut changed } => {
                if !std::mem::replace(&mut told, true) {
                    aside.emit(AskEvent::Waiting);
                }
                wanted = Wanted::Prefix(conversation);
                let _ = changed.changed().await;
            }
        }
    }
}
