//! What has come of one question so far, whoever sends its requests: its text, its cost, and whether to try again.

use std::time::Duration;

use sidewire_api::{Answer, AsideRequest, Tier};

use crate::call::Outcome;
use crate::id::AsideId;
use crate::record::Record;

/// How often a model may call tools.
pub(super) const ROUNDS: usize = 8;
const RETRIES: u32 = 4;

pub struct Tally {
    /// The answer so far. Its id is for the end.
    answer: Answer,
    /// SHA-256 of the request that was forked.
    pub(super) forked: String,
    pub(super) round: usize,
    retries: u32,
    /// The text of this round.
    said: String,
    requests: Vec<AsideRequest>,
}

impl Tally {
    pub(super) fn new(tier: Tier, reason: Option<String>, forked: String) -> Self {
        let answer = Answer {
            answer: String::new(),
            aside: String::new(),
            conversation: None,
            tier,
            reason,
            cacheable: None,
            usage: None,
            cost_usd: None,
            subscription: None,
            stopped: true,
            cut: None,
            quick: false,
        };
        Self { answer, forked, round: 0, retries: 0, said: String::new(), requests: Vec::new() }
    }

    /// Returns the piece as the user gets it. A round's text is a new paragraph.
    pub fn say(&mut self, piece: &str) -> String {
        let separator = if self.said.is_empty() && !self.answer.answer.is_empty() { "\n\n" } else { "" };
        self.said.push_str(piece);
        self.answer.answer.extend([separator, piece]);
        format!("{separator}{piece}")
    }

    /// Counts a request if the provider accepted it, and may therefore bill it.
    pub fn count(&mut self, record: &Record, predicted_read: Option<u64>) -> Option<AsideRequest> {
        self.answer.conversation = record.owner.conversation.map(|id| id.to_string());
        self.answer.subscription.clone_from(&record.subscription);
        record.status.filter(|status| (200..300).contains(status))?;
        let Record { usage, cost_usd, .. } = *record;
        let (tier, model, forked) = (self.answer.tier, record.model.clone(), self.forked.clone());
        self.requests.push(AsideRequest { tier, model, predicted_read, usage, cost_usd, forked });
        self.requests.last().cloned()
    }

    /// How long to wait before sending the same request again. `None` if it is not to be.
    pub fn pause(&mut self, outcome: &Outcome) -> Option<Duration> {
        let pause = outcome.pause(self.retries).filter(|_| self.said.is_empty() && self.retries < RETRIES)?;
        self.retries += 1;
        Some(pause)
    }

    /// Ends a round whose reply has `calls` open calls. Returns its text, and whether those are to be answered.
    pub(super) fn close(
        &mut self,
        outcome: &Outcome,
        calls: usize,
        is_stopped: bool,
    ) -> Result<(String, bool), String> {
        if !outcome.reply.succeeded() && !is_stopped {
            return Err(format!("{}{}", outcome.explain(), remedy(outcome)));
        }
        let cut = outcome.reply.cut().map(ToString::to_string);
        let is_over = outcome.reply.succeeded() && (calls == 0 || cut.is_some());
        if is_over && self.answer.answer.trim().is_empty() {
            return Err(format!(
                "there is no answer: {}",
                cut.as_deref().unwrap_or("the model's reply was empty")
            ));
        }
        (self.answer.stopped, self.answer.cut) = (!is_over, cut);
        (self.round, self.retries) = (self.round + 1, 0);
        Ok((std::mem::take(&mut self.said), !is_over && !is_stopped))
    }

    pub(super) fn finish(self, AsideId(aside): AsideId) -> Answer {
        let billed = Vec::from_iter(self.requests.iter().filter(|request| request.usage.is_some()));
        let usage = billed.first().and_then(|request| request.usage);
        let predicted = self.requests.first().and_then(|request| request.predicted_read);
        Answer {
            aside,
            // An implicit cache may hold more than it can be counted on for.
            cacheable: predicted.map(|predicted| predicted.max(usage.map_or(0, |it| it.cache_read))),
            usage,
            cost_usd: billed.first().and(billed.iter().map(|request| request.cost_usd).sum()),
            ..self.answer
        }
    }
}

pub(super) fn endless() -> String {
    format!(
        "the model called tools for {ROUNDS} rounds and then still gave no answer; ask something narrower"
    )
}

fn remedy(outcome: &Outcome) -> &'static str {
    match outcome.record.status {
        _ if outcome.is_exhausted() => "",
        Some(401 | 403) => {
            "\nIt may have expired. Send the agent a prompt, so that it uses a fresh one, and ask again."
        }
        Some(400..=407 | 409..=428) => {
            "\nThe agent's conversation is untouched; ask again after its next request."
        }
        _ => "\nAsk again in a moment.",
    }
}
