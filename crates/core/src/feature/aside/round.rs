//! The rounds of a question that the gateway sends: a request, the tools that its reply calls, and the next request,
//! until there is an answer.

use sidewire_api::Answer;

use super::tally::{ROUNDS, Tally, endless};
use super::{NOT_RUN, Thread};
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::dialect::reply::ToolCall;
use crate::fork;
use crate::id::AsideId;

const ANSWER_NOW: &str = "No more tools will run. Answer the side question now, from what you have.";

/// Send [`call`](Self::call), keep the tally, and do what [`next`](Self::next) makes of the outcome.
pub struct Question {
    thread: Thread,
    pub tally: Tally,
}

pub enum Next {
    /// The request has changed its form. Send the new call.
    Resend,
    /// Run these calls, and give the results to [`Question::advance`].
    Run(Vec<ToolCall>),
    Finish,
}

impl Question {
    pub fn new(mut thread: Thread, is_quick: bool) -> Self {
        if is_quick {
            thread.fork.lower_effort();
        }
        Self { tally: Tally::new(thread.tier(), thread.reason(), thread.forked.clone()), thread }
    }

    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// Making it takes time in proportion to the conversation.
    pub fn call(&self) -> impl FnOnce() -> Result<Call, String> + Send + use<> {
        let (fork, snapshot) = (self.thread.fork.clone(), self.thread.snapshot.clone());
        move || {
            let body = fork.body().map_err(|mismatch| format!("the aside was not sent: {mismatch}"))?;
            Ok(snapshot.call(Purpose::Aside, body))
        }
    }

    pub fn next(&mut self, outcome: &Outcome, is_stopped: bool) -> Result<Next, String> {
        if !is_stopped && self.move_into_result(outcome).is_some() {
            return Ok(Next::Resend);
        }
        let calls = self.thread.fork.open_calls(&outcome.reply);
        let (said, goes_on) = self.tally.close(outcome, calls.len(), is_stopped)?;
        self.thread.last = Some((outcome.reply.clone(), said));
        match goes_on {
            false => Ok(Next::Finish),
            true if self.tally.round > ROUNDS => Err(endless()),
            true => Ok(Next::Run(calls)),
        }
    }

    /// Some servers refuse a user message after a tool's result, each in words of its own. A template that does so
    /// fails as a server error.
    fn move_into_result(&mut self, outcome: &Outcome) -> Option<()> {
        let Thread { fork, snapshot, opening, last: None, .. } = &mut self.thread else { return None };
        let (failure, status) = (outcome.reply.failure()?, outcome.record.status?);
        (status == 500 || failure.is_about_form(status)).then_some(())?;
        *fork = fork.in_result(&snapshot.turn.reply, opening.as_ref()?)?;
        Some(())
    }

    pub fn advance(&mut self, results: Vec<fork::Outcome>) {
        let Some((reply, _)) = &self.thread.last else { return };
        let mut results = results.into_iter();
        let result = |_: &ToolCall| results.next().unwrap_or_else(|| Err(NOT_RUN.into()));
        self.thread.fork.advance(reply, result, (self.tally.round == ROUNDS).then_some(ANSWER_NOW));
    }

    /// Also gives the thread that a follow-up extends, unless that needs a fork of its own.
    pub fn finish(self, aside: AsideId) -> (Answer, Option<Thread>) {
        let answer = Answer { quick: self.thread.fork.is_quick(), ..self.tally.finish(aside) };
        (answer, Some(self.thread).filter(|thread| !thread.fork.speaks_in_results()))
    }
}
