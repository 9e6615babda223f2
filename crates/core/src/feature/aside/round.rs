//! One question's rounds: a request, the tools that its reply calls, and the next request, until there is an answer.

use std::time::Duration;

use sidewire_api::{Answer, AsideRequest};

use super::{NOT_RUN, Thread};
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::dialect::reply::ToolCall;
use crate::fork;
use crate::id::AsideId;
use crate::record::Record;

const ROUNDS: usize = 8;
const RETRIES: u32 = 4;
const ANSWER_NOW: &str = "No more tools will run. Answer the side question now, from what you have.";

/// Send [`call`](Self::call), pass its text to [`say`](Self::say), and do what [`next`](Self::next) makes of its outcome.
pub struct Question {
    thread: Thread,
    round: usize,
    retries: u32,
    /// Of all rounds, and of this one.
    text: String,
    said: String,
    requests: Vec<AsideRequest>,
    is_answered: bool,
}

pub enum Next {
    /// Send the same call again after this pause.
    Repeat(Duration),
    /// Run these calls, and give the results to [`Question::advance`].
    Run(Vec<ToolCall>),
    Finish,
}

impl Question {
    pub fn new(mut thread: Thread, is_quick: bool) -> Self {
        if is_quick {
            thread.fork.lower_effort();
        }
        let (text, said) = Default::default();
        Self { thread, round: 0, retries: 0, text, said, requests: Vec::new(), is_answered: false }
    }

    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    pub fn call(&self) -> Result<Call, String> {
        let body =
            self.thread.fork.body().map_err(|mismatch| format!("the aside was not sent: {mismatch}"))?;
        Ok(self.thread.snapshot.call(Purpose::Aside, body))
    }

    /// Returns the piece as the user gets it. A round's text is a new paragraph.
    pub fn say(&mut self, piece: &str) -> String {
        let separator = if self.said.is_empty() && !self.text.is_empty() { "\n\n" } else { "" };
        self.said.push_str(piece);
        self.text.extend([separator, piece]);
        format!("{separator}{piece}")
    }

    /// Counts a request if the provider accepted it, and may therefore bill it.
    pub fn count(&mut self, record: &Record, predicted_read: Option<u64>) -> Option<AsideRequest> {
        record.status.filter(|status| (200..300).contains(status))?;
        self.requests.push(self.thread.report(record, predicted_read));
        self.requests.last().cloned()
    }

    pub fn next(&mut self, outcome: &Outcome, is_stopped: bool) -> Result<Next, String> {
        let may_repeat = !is_stopped && self.said.is_empty() && self.retries < RETRIES;
        if let Some(pause) = outcome.pause(self.retries).filter(|_| may_repeat) {
            self.retries += 1;
            return Ok(Next::Repeat(pause));
        }
        if !outcome.reply.succeeded() && !is_stopped {
            return Err(format!("{}\n{}", outcome.explain(), remedy(outcome.record.status)));
        }
        let calls = self.thread.fork.open_calls(&outcome.reply);
        self.thread.last = Some((outcome.reply.clone(), std::mem::take(&mut self.said)));
        self.is_answered = calls.is_empty() && outcome.reply.succeeded();
        match self.round {
            _ if calls.is_empty() || is_stopped => Ok(Next::Finish),
            ROUNDS => Err(format!(
                "the model called tools for {ROUNDS} rounds and then still gave no answer; ask something narrower"
            )),
            _ => Ok(Next::Run(calls)),
        }
    }

    pub fn advance(&mut self, results: Vec<fork::Outcome>) {
        let Some((reply, _)) = &self.thread.last else { return };
        (self.round, self.retries) = (self.round + 1, 0);
        let mut results = results.into_iter();
        let result = |_: &ToolCall| results.next().unwrap_or_else(|| Err(NOT_RUN.into()));
        self.thread.fork.advance(reply, result, (self.round == ROUNDS).then_some(ANSWER_NOW));
    }

    /// Also gives the thread that a follow-up extends.
    pub fn finish(self, AsideId(aside): AsideId) -> (Answer, Thread) {
        let Self { thread, requests, .. } = self;
        let billed: Vec<&AsideRequest> = requests.iter().filter(|request| request.usage.is_some()).collect();
        let answer = Answer {
            answer: self.text,
            aside,
            conversation: thread.snapshot.owner.conversation.map(|id| id.to_string()),
            tier: thread.tier(),
            reason: thread.reason(),
            cacheable: requests.first().and_then(|request| request.predicted_read),
            usage: billed.first().and_then(|request| request.usage),
            cost_usd: billed.first().and(billed.iter().map(|request| request.cost_usd).sum()),
            subscription: thread.snapshot.observed_head().subscription().map(Into::into),
            stopped: !self.is_answered,
            quick: thread.fork.is_quick(),
        };
        (answer, thread)
    }
}

fn remedy(status: Option<u16>) -> &'static str {
    match status {
        Some(401 | 403) => {
            "It may have expired. Send the agent a prompt, so that it uses a fresh one, and ask again."
        }
        Some(400..=407 | 409..=428) => {
            "The agent's conversation is untouched; ask again after its next request."
        }
        _ => "Ask again in a moment.",
    }
}
