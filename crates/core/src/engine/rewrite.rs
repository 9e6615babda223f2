//! Composes the rewrites: a checkpoint makes the context, and continuation makes the attempt. A retry has one
//! rewrite fewer. An exchange for which anything here is missing goes as the agent sent it.

use std::time::Duration;

use super::{Answer, Engine, Output, Ticket};
use crate::agent::Agent;
use crate::conversation::{Attempt, Setback};
use crate::feature::continuation::Planned;
use crate::feature::{checkpoint, continuation};
use crate::head::Head;
use crate::id::{ExchangeId, RelayId};
use crate::record::{Ending, Transport};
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
            self.tracker.set_attempt(exchange.id, context, Transport::Http);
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

    /// The attempt that follows a failed one, which gets a record of its own if it was sent. A delta is given up
    /// first, then a checkpoint, then the rest.
    pub(super) fn retry(&mut self, now: Time, relay: RelayId, setback: &Setback) -> Option<Attempt> {
        let exchange = self.tracker.exchange_of(relay)?;
        let (id, request) = (exchange.id, exchange.request.as_ref()?);
        let reader = if let Setback::Refused(reader) = setback { Some(reader) } else { None };
        let agent = exchange.record.owner.agent.as_deref().and_then(Agent::named);
        let is_mended = agent
            .zip(reader.and_then(|it| it.reply.failure()))
            .is_some_and(|(agent, refusal)| agent.mends(refusal));
        let is_suspect = setback.may_be_about_rewrite() && !is_mended && !self.continuation.is_delta(id);
        let portable = self.checkpoints.retry(id, request, is_suspect);
        let planned =
            self.continuation.retry(self.tracker.view(now, &self.settings), id, setback, portable.as_ref());
        let planned = planned.or_else(|| Some((Attempt::default(), portable?)))?;
        if setback.was_sent() {
            let mut failed = self.tracker.restart(now, id)?;
            failed.status = reader.map(|reader| reader.status);
            let ending = reader.map_or(Ending::UpstreamCut, |_| Ending::Complete);
            failed.close(now, ending, reader.map(|reader| &reader.reply), &self.settings.prices);
            self.record(failed, None);
        }
        Some(self.adopt(id, planned))
    }

    fn attempt(&mut self, now: Time, id: ExchangeId) -> Option<Attempt> {
        let view = self.tracker.view(now, &self.settings);
        let request = view.exchange(id)?.request.as_ref()?;
        Some(match self.continuation.plan(view, id, request) {
            Some(planned) => self.adopt(id, planned),
            None => Attempt::default().carrying(&request.transcript, &request.context),
        })
    }

    fn adopt(&mut self, id: ExchangeId, (attempt, context): Planned) -> Attempt {
        self.tracker.set_attempt(id, context, Transport::of(attempt.socket));
        attempt
    }
}
