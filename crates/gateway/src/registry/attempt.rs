//! Plans what goes on the wire for a request that may be rewritten, and what follows a refusal.
//!
//! The relay asks [`Registry::plan`], sends the [`Attempt`], and brings a failure that the agent has not seen to
//! [`Registry::retry`]. An exchange for which anything here is missing goes as the agent sent it.

use std::sync::Arc;

use bytes::Bytes;
use sidewire_api::LaunchEvent;
use sidewire_core::dialect::request::Request;
use sidewire_core::dialect::stored::{self, Rejection};
use sidewire_core::feature::continuation::chain::{self as continuation, Form};
use tokio::sync::watch;

use super::conversation::{Conversation, Turn};
use super::support::{Unsupported, Verdict, scope};
use super::{Asked, Basis, Exchange, ExchangeId, Registry};
use crate::checkpoints::Held;
use crate::errands::Errand;
use crate::exchange::{Ending, Entry, Head};
use crate::reading::Reading;

/// A route that refuses this many deltas of one conversation in a row costs more than it saves.
const STALE_LIMIT: u8 = 3;

#[derive(Default)]
pub struct Attempt {
    /// Each is `None` for the agent's own.
    pub head: Option<Arc<Head>>,
    pub body: Option<Bytes>,
    /// A failure might be retried, so the reply's opening is held back.
    pub retriable: bool,
}

pub enum Plan {
    Send(Attempt),
    /// The route is being probed. Ask again when this fires.
    Wait(watch::Receiver<()>),
}

/// How an exchange's request differs from what the agent sent.
pub struct Rewrite {
    /// The whole request with the agent's own copies of earlier replies, which its next one will repeat.
    whole: Arc<Request>,
    form: Form,
    is_retry: bool,
}

/// An exchange that is understood, taken apart so that its pieces can be borrowed together.
pub(super) struct Open<'a> {
    pub head: &'a mut Arc<Head>,
    pub entry: &'a mut Entry,
    pub asked: &'a mut Asked,
    reading: Option<&'a Reading>,
    pub conversation: &'a mut Conversation,
}

impl<'a> Open<'a> {
    fn of(exchange: Option<&'a mut Exchange>, conversations: &'a mut [Conversation]) -> Option<Self> {
        let Exchange { head, entry, asked, reading } = exchange?;
        let conversation =
            conversations.iter_mut().rfind(|own| Some(&own.id) == entry.row.conversation.as_ref())?;
        Some(Self { head, entry, asked: asked.as_mut()?, reading: reading.as_ref(), conversation })
    }

    fn attempt(&mut self, rewrite: Rewrite, trusted: bool) -> Attempt {
        let Rewrite { whole, form, .. } = &rewrite;
        let (counts, retry_full) =
            (&mut self.conversation.continued.counts, self.entry.settings.continuation.retry_full);
        self.asked.request = whole.clone();
        let (attempt, omitted) = match form {
            Form::Plain => (Attempt::default(), 0),
            Form::Stored => (
                Attempt { head: None, body: Some(continuation::stored_in_full(whole)), retriable: !trusted },
                0,
            ),
            Form::Delta(delta) => {
                if let Some(before) = &self.conversation.observation {
                    self.asked.request =
                        Arc::new(continuation::context(whole, &before.request, &before.reply));
                }
                (Attempt { head: None, body: Some(delta.body.clone()), retriable: retry_full }, delta.omitted)
            }
        };
        let attempt = with_replay(attempt, self.asked, self.head);
        *(if omitted > 0 { &mut counts.delta } else { &mut counts.full }) += 1;
        counts.items_sent += (whole.history.len() - omitted) as u64;
        counts.bytes_sent += attempt.body.as_ref().map_or(self.asked.size, Bytes::len) as u64;
        self.asked.rewrite = Some(rewrite);
        attempt
    }
}

impl Registry {
    /// With `patient`, a request that a verdict could turn into a delta is told to wait for it.
    pub fn plan(&mut self, id: ExchangeId, held: Option<&Arc<Held>>, patient: bool) -> Option<Plan> {
        Open::of(self.exchanges.get_mut(&id), &mut self.conversations)?.replay(held);
        self.plan_context(id, patient)
    }

    fn plan_context(&mut self, id: ExchangeId, patient: bool) -> Option<Plan> {
        self.plan_continuation(id, patient).or_else(|| {
            let Exchange { head, asked, .. } = self.exchanges.get(&id)?;
            Some(Plan::Send(with_replay(Attempt::default(), asked.as_ref()?, head)))
        })
    }

    fn plan_continuation(&mut self, id: ExchangeId, patient: bool) -> Option<Plan> {
        let mut open = Open::of(self.exchanges.get_mut(&id), &mut self.conversations)?;
        let (whole, settings) = (open.asked.request.clone(), open.entry.settings.clone());
        if !open.asked.purpose.is_turn() || open.asked.is_delta || !stored::is_eligible(&whole) {
            return None;
        }
        let model = whole.model()?;
        let continued = &mut open.conversation.continued;
        continued.counts.profile =
            settings.continuation.profile(&open.head.route, &model).map(ToString::to_string);
        continued.counts.profile.as_ref()?;
        let verdict = self.support.verdict(open.head, &model);
        if patient && verdict == Some(Verdict::Probing) && open.conversation.observation.is_some() {
            return Some(Plan::Wait(self.changes.subscribe()));
        }
        let observed = open.conversation.observation.as_ref().map(|turn| turn.id);
        let delta =
            continued.delta(&whole, observed, scope(open.head), settings.continuation.max_state_age.0);
        let (form, reason) = match (verdict, delta) {
            (Some(Verdict::Unsupported(why)), _) => (Form::Plain, Some(format!("the route is off: {why}"))),
            _ if open.head.needs_login_consent(&settings) => (
                Form::Plain,
                Some("probing a subscription login needs reuse_login = true on its route".into()),
            ),
            (_, Err(reason)) => (Form::Stored, Some(reason)),
            (Some(Verdict::Honoured), Ok(delta)) => (Form::Delta(delta), None),
            _ => (Form::Stored, Some("the route is not verified yet".into())),
        };
        continued.counts.last_reason = reason.or(continued.counts.last_reason.take());
        Some(Plan::Send(
            open.attempt(Rewrite { whole, form, is_retry: false }, verdict == Some(Verdict::Honoured)),
        ))
    }

    /// The attempt that follows one which failed with `reading`, unseen. The failed one gets a row of its own.
    pub fn retry(&mut self, id: ExchangeId, reading: Reading) -> Option<Attempt> {
        let next = if Open::of(self.exchanges.get_mut(&id), &mut self.conversations)?.unreplay(&reading) {
            let Plan::Send(attempt) = self.plan_context(id, false)? else { return None };
            attempt
        } else {
            self.retry_continuation(id, &reading)?
        };
        let mut failed = self.exchanges.get_mut(&id)?.entry.again();
        failed.row.status = Some(reading.status);
        let settings = failed.settings.clone();
        self.record(failed.close(Ending::Complete, Some(&reading.reply)), None, &settings);
        Some(next)
    }

    fn retry_continuation(&mut self, id: ExchangeId, reading: &Reading) -> Option<Attempt> {
        let mut open = Open::of(self.exchanges.get_mut(&id), &mut self.conversations)?;
        let Rewrite { whole, form, .. } = open.asked.rewrite.as_ref()?;
        let rejection = stored::rejection(reading.status, reading.reply.failure()?)?;
        let (whole, mut form) =
            (whole.clone(), form.after(rejection, open.entry.settings.continuation.retry_full)?);
        if let Some(why) = refused(open.conversation, rejection, "retrying") {
            self.support.learn(open.head, "", Verdict::Unsupported(why));
            form = Form::Plain;
        }
        open.conversation.continued.counts.retries += 1;
        Some(open.attempt(Rewrite { whole, form, is_retry: true }, true))
    }

    /// Learns from the end of a rewritten exchange, once.
    pub(super) fn conclude(&mut self, id: ExchangeId) -> Option<()> {
        let open = Open::of(self.exchanges.get_mut(&id), &mut self.conversations)?;
        let Rewrite { whole, form, is_retry } = open.asked.rewrite.take()?;
        let (continued, model) = (&mut open.conversation.continued, whole.model()?);
        if is_retry {
            let succeeded = open.reading.is_some_and(|reading| reading.reply.succeeded());
            continued.counts.retry_outcome = Some(if succeeded { "succeeded" } else { "failed" }.into());
        }
        let Reading { status, reply, .. } = open.reading?;
        if !reply.succeeded() {
            let rejection = stored::rejection(*status, reply.failure()?).filter(|&it| form.explains(it))?;
            let why = refused(open.conversation, rejection, "relayed")?;
            self.support.learn(open.head, &model, Verdict::Unsupported(why));
            return None;
        }
        match form {
            Form::Plain => return None,
            Form::Stored => {}
            Form::Delta(delta) if delta.fell_short(reply) => {
                let why = Unsupported::LostHistory;
                continued.counts.warnings += 1;
                continued.end(why.to_string());
                open.entry.row.error = Some("history_lost".into());
                self.support.learn(open.head, &model, Verdict::Unsupported(why));
                let text = format!("continuation is off on route {}: {why}", open.head.route);
                return self
                    .errands
                    .send(Errand::Tell {
                        launch: open.head.launch.as_ref()?.id.clone(),
                        event: LaunchEvent::Notice { text },
                    })
                    .ok();
            }
            Form::Delta(delta) => {
                continued.stale = 0;
                continued.count_omitted(&whole.history[..delta.omitted]);
            }
        }
        continued.extend(id, scope(open.head), &whole, reply);
        if self.support.verdict(open.head, &model).is_none() {
            let basis = Basis::of(
                open.conversation,
                open.conversation.observation.clone().filter(|turn| turn.id == id)?,
            );
            self.support.learn(open.head, &model, Verdict::Probing);
            self.errands.send(Errand::Probe(basis.into())).ok()?;
        }
        Some(())
    }

    pub fn probed(&mut self, turn: &Turn, verdict: Verdict) {
        self.support.learn(&turn.head, &turn.request.model().unwrap_or_default(), verdict);
        self.changes.send_replace(());
    }
}

/// Makes an attempt that would send the agent's own body send the context instead.
fn with_replay(attempt: Attempt, asked: &Asked, head: &Arc<Head>) -> Attempt {
    if asked.replayed.is_none() {
        return attempt;
    }
    let body = attempt.body.or_else(|| (!asked.is_delta).then(|| asked.request.to_bytes()));
    Attempt { head: Some(head.clone()), retriable: body.is_some(), body }
}

/// Notes a refusal, and says whether it is a reason to give up on the route.
fn refused(conversation: &mut Conversation, rejection: Rejection, outcome: &str) -> Option<Unsupported> {
    let continued = &mut conversation.continued;
    continued.stale = continued.stale.saturating_add(1);
    let why = match rejection {
        Rejection::Stale => (continued.stale >= STALE_LIMIT).then_some(Unsupported::Handles),
        Rejection::Handles => Some(Unsupported::Handles),
        Rejection::Storage => Some(Unsupported::Storage),
    };
    let reason = why
        .map_or_else(|| "the provider refused the handle".into(), |why| format!("the route is off: {why}"));
    continued.counts.warnings += u64::from(why.is_some());
    (continued.counts.last_reason, continued.counts.retry_outcome) =
        (Some(reason.clone()), Some(outcome.into()));
    continued.end(reason);
    why
}
