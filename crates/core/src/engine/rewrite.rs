//! Composes the rewrites: a checkpoint makes the context, and continuation makes the attempt. A retry has one
//! rewrite fewer. An exchange for which anything here is missing goes as the agent sent it.

use std::time::Duration;

use super::{Answer, Engine, Output, Ticket};
use crate::conversation::Attempt;
use crate::feature::{checkpoint, continuation};
use crate::head::Head;
use crate::id::{ExchangeId, RelayId};
use crate::reader::ReplyReader;
use crate::record::Ending;
use crate::settings::Settings;
use crate::time::Time;

/// How long a request waits for probes that could turn it into a delta.
const PATIENCE: Duration = Duration::from_secs(3);

/// A plan that has been asked for.
pub(super) struct Waiting {
    pub ticket: Ticket,
    relay: RelayId,
    /// An uptime.
    pub until: Duration,
}

/// Whether a request must be read whole and planned. Any other is streamed upstream as it arrives.
pub fn may_rewrite(settings: &Settings, head: &Head) -> bool {
    (checkpoint::may_apply(head) || continuation::may_apply(settings, head)) && !head.is_signed()
}

impl Engine {
    pub(super) fn begin_plan(&mut self, now: Time, ticket: Ticket, relay: RelayId) {
        if let Some(exchange) = self.tracker.exchange_of(relay)
            && let Some(request) = &exchange.request
            && let Some(context) = self.checkpoints.replay(request, &self.settings)
        {
            self.tracker.set_context(exchange.id, context);
        }
        self.waiting.push(Waiting { ticket, relay, until: now.uptime + PATIENCE });
    }

    /// Answers the plans that have nothing more to wait for.
    pub(super) fn resume_plans(&mut self, now: Time) {
        while let Some(at) = self.waiting.iter().position(|waiting| self.is_ready(now, waiting)) {
            let Waiting { ticket, relay, .. } = self.waiting.remove(at);
            let id = self.tracker.exchange_of(relay).map(|exchange| exchange.id);
            let attempt = id.and_then(|id| self.attempt(now, id));
            self.outputs.push_back(Output::Answer(ticket, Answer::Attempt(attempt)));
        }
    }

    fn is_ready(&self, now: Time, waiting: &Waiting) -> bool {
        let request = self.tracker.exchange_of(waiting.relay).and_then(|exchange| exchange.request.as_ref());
        now.uptime >= waiting.until
            || request.is_none_or(|request| !self.continuation.is_worth_waiting(self.view(now), request))
    }

    /// The attempt that follows a refused one, which gets a record of its own.
    pub(super) fn retry(&mut self, now: Time, relay: RelayId, reader: &ReplyReader) -> Option<Attempt> {
        let (exchange, refusal) =
            (self.tracker.exchange_of(relay)?, (reader.status, reader.reply.failure()?));
        let id = exchange.id;
        let attempt = match self.checkpoints.retry(exchange.request.as_ref()?, refusal) {
            Some(portable) => {
                self.tracker.set_context(id, portable);
                self.attempt(now, id)?
            }
            None => {
                let view = self.tracker.view(now, &self.settings);
                let (attempt, context) = self.continuation.retry(view, id, refusal, &mut self.effects)?;
                self.tracker.set_context(id, context);
                attempt
            }
        };
        let mut refused = self.tracker.restart(now, id)?;
        refused.status = Some(reader.status);
        refused.close(now, Ending::Complete, Some(&reader.reply), &self.settings.prices);
        self.record(refused, None);
        Some(attempt)
    }

    fn attempt(&mut self, now: Time, id: ExchangeId) -> Option<Attempt> {
        let view = self.tracker.view(now, &self.settings);
        let request = view.exchange(id)?.request.as_ref()?;
        let Some((attempt, context)) = self.continuation.plan(view, id, request) else {
            return Some(Attempt::default().carrying(&request.transcript, &request.context));
        };
        self.tracker.set_context(id, context);
        Some(attempt)
    }
}
