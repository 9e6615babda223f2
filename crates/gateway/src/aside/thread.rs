//! An aside's fork and where it is sent: made for a first question, and extended for each follow-up.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sidewire_api::{Ask, AskEvent, Tier};
use sidewire_core::agent::credential::Credential;
use sidewire_core::digest::sha256;
use sidewire_core::fork::Fork;
use sidewire_core::reply::Reply;

use super::Aside;
use crate::loans::Loan;
use crate::registry::{Basis, Lookup, NoBasis, Wanted};
use crate::state::State;

const NOTICE: &str = "The user has stepped out of the session to ask you a side question. This is a temporary side \
conversation: the agent that is doing the work carries on separately and will not see it. Do not continue the task.";
const WITH_TOOLS: &str = "If you need to look something up, you can read, search and list files in the working \
directory (through a shell tool only if you have no other: one plain cat, sed -n, ls or rg). Nothing else will run.";
const WITHOUT_TOOLS: &str = "Tools are not available here, so answer from what you already know.";

#[derive(Clone)]
pub struct Thread {
    pub basis: Basis,
    pub fork: Fork,
    /// Why it is rebuilt; `None` if it is exact.
    pub reason: Option<String>,
    /// Where tools may read.
    pub directory: Option<PathBuf>,
    /// SHA-256 of the request that was forked.
    pub forked: String,
    /// The reply to the fork's last request, and its text. `None` before the first.
    pub last: Option<(Reply, String)>,
}

impl Thread {
    pub async fn start(state: &State, aside: &Aside, ask: &Ask, loan: Option<Loan>) -> Result<Self, String> {
        let basis = wait_for_basis(state, aside, ask).await;
        let Some(loan) = loan else {
            let thread =
                basis.and_then(|basis| Self::exact(basis, ask, None)).map_err(|why| why.to_string())?;
            return thread.basis.may_reuse_credential(&state.settings()).map(|()| thread);
        };
        let conversation = basis.as_ref().ok().and_then(|basis| basis.conversation.clone());
        let exact = basis.and_then(|basis| Self::exact(basis.with_loan(&loan)?, ask, Some(&loan)));
        exact.or_else(|why| Self::rebuilt(Basis::of_loan(loan, conversation), ask, why.reason))
    }

    fn exact(basis: Basis, ask: &Ask, loan: Option<&Loan>) -> Result<Self, NoBasis> {
        let (request, directory) = (Arc::new(basis.whole_request()?), trusted_directory(&basis, ask));
        let (reply, question) = (&basis.turn.reply, framed(ask, directory.is_some()));
        let fork = match loan {
            Some(loan) => Fork::with_gain(request, reply, &loan.request, &question),
            None => Fork::new(request, reply, &question),
        };
        fork.body().map_err(|mismatch| NoBasis::new(mismatch, "the aside was not sent"))?;
        Ok(Self::new(basis, fork, None, directory))
    }

    fn rebuilt(basis: Basis, ask: &Ask, reason: String) -> Result<Self, String> {
        let directory = trusted_directory(&basis, ask);
        let fork = Fork::rebuilt((*basis.turn.request).clone(), &framed(ask, directory.is_some()));
        Ok(Self::new(
            basis,
            fork.ok_or("the agent's request does not end in the question")?,
            Some(reason),
            directory,
        ))
    }

    fn new(basis: Basis, fork: Fork, reason: Option<String>, directory: Option<PathBuf>) -> Self {
        Self { forked: sha256(&basis.turn.request.to_bytes()), basis, fork, reason, directory, last: None }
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

    pub fn tier(&self) -> Tier {
        if self.reason.is_some() { Tier::Rebuilt } else { Tier::Exact }
    }
}

fn framed(ask: &Ask, tools: bool) -> String {
    format!(
        "<aside>\n{NOTICE} {}\n</aside>\n\n{}",
        if tools { WITH_TOOLS } else { WITHOUT_TOOLS },
        ask.question
    )
}

/// A prompt's directory is only a claim. It counts if the launcher ran there or above it, or the user asks from it.
fn trusted_directory(basis: &Basis, ask: &Ask) -> Option<PathBuf> {
    let real = |path: &String| Path::new(path).canonicalize().ok();
    let launched = basis.turn.head.launch.as_ref().and_then(|launch| real(&launch.directory));
    let claimed = basis.directory.as_ref()?;
    let directory = real(claimed).filter(|directory| directory.parent().is_some())?;
    let vouched = launched.is_some_and(|launched| directory.starts_with(launched))
        || ask.directory.as_ref().and_then(real).is_some_and(|asker| asker == directory);
    vouched.then(|| claimed.into())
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
