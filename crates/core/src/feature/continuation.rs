//! Continuation: sends only what is new where the provider holds the rest, and falls back without the agent noticing.

pub mod chain;
mod probe;
mod state;

use std::collections::HashMap;

use bytes::Bytes;
use sidewire_api::{Consent, LaunchEvent};

use self::chain::Form;
use self::probe::{Probes, Unsupported, Verdict, scope};
use self::state::{RetryOutcome, State};
use crate::call::Outcome;
use crate::conversation::{Attempt, Context, Exchange, Snapshot, Understood, View};
use crate::dialect::continuation;
use crate::dialect::reply::Failure;
use crate::effect::Effects;
use crate::head::Head;
use crate::id::{CallId, ConversationId, ExchangeId};
use crate::record::ErrorCode;
use crate::settings::Settings;

#[derive(Default)]
pub(crate) struct Continuation {
    conversations: HashMap<ConversationId, State>,
    rewrites: HashMap<ExchangeId, Rewrite>,
    probes: Probes,
}

/// How an open exchange's request differs from what the agent sent.
struct Rewrite {
    /// With the agent's copies of earlier replies, which its next request will repeat.
    whole: Context,
    form: Form,
    is_retry: bool,
}

/// What goes on the wire, and what the model then sees.
pub(crate) type Planned = (Attempt, Context);

pub(crate) fn may_apply(settings: &Settings, head: &Head) -> bool {
    head.api.is_some_and(|api| api.continues())
        && settings.continuation.on_route(&head.route).next().is_some()
}

impl Continuation {
    /// Whether the probes that are under way could turn this request into a delta.
    pub fn is_worth_waiting(&self, view: View<'_>, request: &Understood) -> bool {
        let head = &request.context.head;
        let is_probed = |model: String| {
            view.settings.continuation.profile(&head.route, &model).is_some()
                && self.probes.verdict(view.now, head, &model) == Some(Verdict::Probing)
        };
        eligible_model(request).is_some_and(is_probed)
            && view.conversation(request.conversation).is_some_and(|it| it.observation.is_some())
    }

    /// `None` if continuation does not apply.
    pub fn plan(&mut self, view: View<'_>, id: ExchangeId, request: &Understood) -> Option<Planned> {
        self.rewrites.remove(&id);
        let (model, whole, settings) = (eligible_model(request)?, &request.context, view.settings);
        let observed = view.conversation(request.conversation)?.observation.as_ref().map(|turn| turn.id);
        let state = self.conversations.entry(request.conversation).or_default();
        state.counts.profile =
            settings.continuation.profile(&whole.head.route, &model).map(ToString::to_string);
        state.counts.profile.as_ref()?;
        let verdict = self.probes.verdict(view.now, &whole.head, &model);
        let (form, reason) = match (verdict, state.take_delta(view, whole, observed)) {
            (Some(Verdict::Unsupported(why)), _) => (Form::Plain, Some(format!("the route is off: {why}"))),
            _ if whole.head.needs_login_consent(settings) => (
                Form::Plain,
                Some("probing a subscription login needs reuse_login = true on its route".into()),
            ),
            (_, Err(reason)) => (Form::Stored, Some(reason)),
            (Some(Verdict::Honoured), Ok(delta)) => (Form::Delta(delta), None),
            _ => (Form::Stored, Some("the route is not verified yet".into())),
        };
        state.counts.last_reason = reason.or(state.counts.last_reason.take());
        let rewrite = Rewrite { whole: whole.clone(), form, is_retry: false };
        self.attempt(view, id, request, rewrite, verdict == Some(Verdict::Honoured))
    }

    /// What follows a refusal that the agent has not seen. `None` if the agent is to get it.
    pub fn retry(
        &mut self,
        view: View<'_>,
        id: ExchangeId,
        (status, failure): (u16, &Failure),
        effects: &mut Effects,
    ) -> Option<Planned> {
        let (request, Rewrite { whole, form, .. }) =
            (view.exchange(id)?.request.as_ref()?, self.rewrites.get(&id)?);
        let rejection = continuation::rejection(status, failure)?;
        let (whole, mut form) =
            (whole.clone(), form.after(rejection, view.settings.continuation.retry_full)?);
        let state = self.conversations.get_mut(&request.conversation)?;
        state.counts.retries += 1;
        if let Some(why) = state.refused(rejection, RetryOutcome::Retrying) {
            self.probes.switch_off(&whole.head, why, effects);
            form = Form::Plain;
        }
        self.attempt(view, id, request, Rewrite { whole, form, is_retry: true }, true)
    }

    /// On a route that `is_trusted`, storing is not expected to be refused.
    fn attempt(
        &mut self,
        view: View<'_>,
        id: ExchangeId,
        request: &Understood,
        rewrite: Rewrite,
        is_trusted: bool,
    ) -> Option<Planned> {
        let Rewrite { whole, form, .. } = &rewrite;
        let (body, retriable, omitted) = match form {
            Form::Plain => (None, false, 0),
            Form::Stored => (Some(chain::stored_in_full(&whole.request)), !is_trusted, 0),
            Form::Delta(delta) => {
                (Some(delta.body.clone()), view.settings.continuation.retry_full, delta.omitted)
            }
        };
        let context = match (form, &view.conversation(request.conversation)?.observation) {
            (Form::Delta(_), Some(before)) => {
                whole.with_request(chain::context(&whole.request, &before.context.request, &before.reply))
            }
            _ => whole.clone(),
        };
        let attempt = Attempt { head: None, body, retriable }.carrying(&request.transcript, &context);
        let size = attempt.body.as_ref().map_or(request.transcript.body_size, Bytes::len);
        let state = self.conversations.get_mut(&request.conversation)?;
        state.count_sent(whole.request.history.len(), omitted, size);
        self.rewrites.insert(id, rewrite);
        Some((attempt, context))
    }

    /// Learns from the end of a rewritten exchange, once. It returns what the provider's reply does not admit.
    pub fn replied(
        &mut self,
        view: View<'_>,
        exchange: &Exchange,
        effects: &mut Effects,
    ) -> Option<ErrorCode> {
        let Rewrite { whole, form, is_retry } = self.rewrites.remove(&exchange.id)?;
        let conversation = view.conversation(exchange.request.as_ref()?.conversation)?;
        let (state, head) = (self.conversations.get_mut(&conversation.id)?, &whole.head);
        let has_succeeded = exchange.reply().is_some_and(|reply| reply.succeeded());
        if is_retry {
            state.note(if has_succeeded { RetryOutcome::Succeeded } else { RetryOutcome::Failed });
        }
        let (status, reply) = exchange.reader.as_ref().map(|reader| (reader.status, &reader.reply))?;
        match form {
            _ if !has_succeeded => {
                let rejection =
                    continuation::rejection(status, reply.failure()?).filter(|&it| form.explains(it))?;
                self.probes.switch_off(head, state.refused(rejection, RetryOutcome::Relayed)?, effects);
                return None;
            }
            Form::Plain => return None,
            Form::Stored => {}
            Form::Delta(delta) if delta.fell_short(reply) => {
                let why = Unsupported::LostHistory;
                state.counts.warnings += 1;
                state.end(why.to_string());
                self.probes.switch_off(head, why, effects);
                effects.notify(head, LaunchEvent::Notice { text: why.on(&head.route) });
                return Some(ErrorCode::HistoryLost);
            }
            Form::Delta(delta) => state.accepted(&whole.request.history[..delta.omitted]),
        }
        state.extend(view.now, exchange.id, scope(head), &whole.request, reply);
        if self.probes.verdict(view.now, head, &whole.request.model()?).is_none() {
            let turn = conversation.observation.clone().filter(|turn| turn.id == exchange.id)?;
            self.probes.start(view.now, Snapshot::of(conversation, turn), effects);
        }
        None
    }

    pub fn answered(&mut self, view: View<'_>, call: CallId, outcome: &Outcome, effects: &mut Effects) {
        self.probes.answered(view.now, call, outcome, effects);
    }

    pub fn forget(&mut self, conversation: ConversationId) {
        self.conversations.remove(&conversation);
    }

    pub fn summary(&self, view: View<'_>, conversation: ConversationId) -> sidewire_api::Continuation {
        self.conversations.get(&conversation).map(|state| state.summary(view.now)).unwrap_or_default()
    }

    pub fn consent(&self, settings: &Settings) -> Consent {
        Consent {
            enabled: settings.continuation.enabled,
            allow_provider_storage: settings.continuation.allow_provider_storage,
            profiles: settings.continuation.profiles.iter().map(ToString::to_string).collect(),
            off: self.probes.routes_off().map(|(route, why)| format!("route {route}: {why}")).collect(),
        }
    }

    /// Only a lost history is a fault. A route that refuses openly has cost nothing.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let lost = self.probes.routes_off().filter(|(_, why)| *why == Unsupported::LostHistory);
        lost.map(|(route, why)| why.on(route))
    }
}

fn eligible_model(request: &Understood) -> Option<String> {
    let whole = &request.context.request;
    (request.purpose.is_turn() && !request.transcript.is_delta && continuation::is_eligible(whole))
        .then(|| whole.model())?
}
