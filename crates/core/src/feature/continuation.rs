//! Continuation: sends only what is new where the provider holds the rest, and falls back without the agent noticing.
//!
//! A refusal's wording is never read: it is held against the route when the same turn succeeds without the rewrite.

pub mod chain;
mod form;
mod off;
mod probe;
mod rewrite;
mod state;
mod way;

use std::collections::HashMap;

use sidewire_api::{Consent, LaunchEvent};

use self::form::Form;
use self::off::{Off, Unsupported};
use self::probe::{Probes, Verdict};
use self::rewrite::Rewrite;
use self::state::{RetryOutcome, State};
use crate::call::Outcome;
use crate::conversation::{Attempt, Context, Exchange, Setback, Snapshot, Understood, View};
use crate::dialect::continuation::Via;
use crate::effect::Effects;
use crate::head::Head;
use crate::id::{CallId, ConversationId, ExchangeId};
use crate::reader::ReplyReader;
use crate::record::{Ending, ErrorCode, Transport};
use crate::settings::Settings;

#[derive(Default)]
pub(crate) struct Continuation {
    conversations: HashMap<ConversationId, State>,
    rewrites: HashMap<ExchangeId, Rewrite>,
    probes: Probes,
    off: Off,
}

/// What goes on the wire, and what the model then sees.
pub(crate) type Planned = (Attempt, Context);

pub(crate) fn may_apply(settings: &Settings, head: &Head) -> bool {
    head.api.is_some_and(|api| api.continues())
        && way::ALL.iter().any(|&via| settings.continuation.on_route(via, &head.route).next().is_some())
}

impl Continuation {
    /// Whether the probes that are under way could turn this request into a delta.
    pub fn is_worth_waiting(&self, view: View<'_>, request: &Understood) -> bool {
        let is_probed = |via| self.verdict(view, via, &request.context) == Some(Verdict::Probing);
        way::choose(view, &self.off, &way::ALL, request).is_some_and(|way| way.is_ok_and(is_probed))
            && view.conversation(request.conversation).is_some_and(|it| it.observation.is_some())
    }

    /// `None` if continuation does not apply.
    pub fn plan(&mut self, view: View<'_>, id: ExchangeId, request: &Understood) -> Option<Planned> {
        let whole = request.purpose.is_turn().then_some(&request.context)?;
        let observed = view.conversation(request.conversation)?.observation.as_ref().map(|turn| turn.id);
        let profile = way::ALL.iter().rev().find_map(|&via| way::profile(view.settings, via, request));
        let state = self.conversations.entry(request.conversation).or_default();
        state.counts.profile = profile;
        let chosen = way::choose(view, &self.off, &way::ALL, request)?;
        let way = match (state.outruns_sockets(&whole.head), chosen) {
            // Each of the agent's retries would reach the provider twice.
            (_, Ok(Via::Socket)) if state.is_turned_away => {
                Err("the provider was limiting or failing requests".into())
            }
            (true, Ok(Via::Socket)) => (way::choose(view, &self.off, &[Via::Stored], request))
                .unwrap_or_else(|| Err("the headers change with every request".into())),
            (_, way) => way,
        };
        let is_verified =
            way.as_ref().is_ok_and(|&via| self.verdict(view, via, whole) == Some(Verdict::Honoured));
        let state = self.conversations.get_mut(&request.conversation)?;
        let (form, reason) = match way.map(|via| (via, state.take_delta(view, via, whole, observed))) {
            Ok((via, Ok(delta))) if is_verified => (Form::Delta(via, delta), None),
            Ok((via, Ok(_))) => (Form::Full(via), Some("the route is not verified yet".into())),
            Ok((via, Err(reason))) => (Form::Full(via), Some(reason)),
            Err(reason) => {
                state.end("the last turn went another way".into());
                (Form::Plain, Some(reason))
            }
        };
        state.counts.last_reason = reason.or(state.counts.last_reason.take());
        self.attempt(view, id, request, Rewrite::new(whole.clone(), form))
    }

    pub fn is_delta(&self, id: ExchangeId) -> bool {
        self.rewrites.get(&id).is_some_and(|rewrite| matches!(rewrite.form, Form::Delta(..)))
    }

    /// What follows a setback that the agent has not seen. `None` if the agent is to get it. With `portable`, the
    /// checkpoint is what this retry does without.
    pub fn retry(
        &mut self,
        view: View<'_>,
        id: ExchangeId,
        setback: &Setback,
        portable: Option<&Context>,
    ) -> Option<Planned> {
        let (request, refused) = (view.exchange(id)?.request.as_ref()?, self.rewrites.get(&id)?);
        let via = refused.form.via();
        let (mut form, mut suspicion) = match portable {
            Some(_) => (via.map_or(Form::Plain, Form::Full), None),
            None => refused.form.after(setback, view.settings.continuation.retry_full)?,
        };
        if matches!(suspicion, Some(Unsupported::NoSocket(_)))
            && way::choose(view, &self.off, &[Via::Stored], request) == Some(Ok(Via::Stored))
        {
            form = Form::Full(Via::Stored);
        }
        // Where the probes were stored, one refusal may be chance.
        let is_chance =
            !refused.is_retry && self.verdict(view, Via::Stored, &refused.whole) == Some(Verdict::Honoured);
        let (state, refused) =
            (self.conversations.get_mut(&request.conversation)?, self.rewrites.remove(&id)?);
        if setback.was_sent() {
            refused.count(state);
            state.counts.retries += 1;
            state.note(RetryOutcome::Retrying);
        }
        state.counts.last_reason = Some(match (setback, suspicion) {
            (_, Some(why @ Unsupported::NoSocket(_))) => format!("the route is off: {why}"),
            (Setback::Socket(failure), _) => failure.to_string(),
            (_, Some(Unsupported::Handles)) => "the provider refused the response id".into(),
            _ => "the provider refused the request".into(),
        });
        if is_chance && suspicion == Some(Unsupported::Storage) {
            suspicion = Some(Unsupported::Handles);
        }
        let whole = portable.unwrap_or(&refused.whole).clone();
        self.attempt(view, id, request, refused.followed_by(setback, whole, form, via.zip(suspicion)))
    }

    /// Learns from the end of a rewritten exchange, once. It returns what the provider's reply does not admit.
    pub fn replied(
        &mut self,
        view: View<'_>,
        exchange: &Exchange,
        effects: &mut Effects,
    ) -> Option<ErrorCode> {
        let rewrite = self.rewrites.remove(&exchange.id)?;
        let conversation = view.conversation(exchange.request.as_ref()?.conversation)?;
        let (state, whole) = (self.conversations.get_mut(&conversation.id)?, &rewrite.whole);
        let reply = exchange.reply().filter(|reply| reply.succeeded());
        let refusal = exchange.reader.as_ref().filter(|reader| reader.is_refusal());
        let is_refused = refusal.is_some_and(ReplyReader::may_be_about_rewrite);
        state.is_turned_away =
            refusal.map_or(state.is_turned_away && reply.is_none(), ReplyReader::is_for_now);
        rewrite.count(state);
        if rewrite.is_retry {
            state.note(if reply.is_some() { RetryOutcome::Succeeded } else { RetryOutcome::Failed });
        } else if is_refused && rewrite.form.via().is_some() {
            state.note(RetryOutcome::Relayed);
        }
        let reply = reply?;
        for &(via, why) in &rewrite.suspicions {
            if !why.needs_repeating() || state.has_failed_too_often(why) {
                state.counts.warnings += u64::from(!matches!(why, Unsupported::NoSocket(_)));
                self.off.add(view.now, via, &whole.head, why, effects);
            }
        }
        let via = rewrite.form.via()?;
        if !rewrite.is_retry {
            state.carried();
        }
        if let Form::Delta(_, delta) = &rewrite.form {
            if delta.fell_short(reply) {
                let why = Unsupported::LostHistory;
                state.counts.warnings += 1;
                state.end(why.to_string());
                self.off.add(view.now, via, &whole.head, why, effects);
                effects
                    .notify(&whole.head, LaunchEvent::Notice { text: why.warning(via, &whole.head.route) });
                return Some(ErrorCode::HistoryLost);
            }
            state.accepted(&whole.request.history[..delta.omitted]);
        }
        state.extend(view.now, via, exchange.id, whole, reply);
        if self.verdict(view, via, whole).is_none() && self.off.why(view.now, via, &whole.head).is_none() {
            let turn = conversation.observation.clone().filter(|turn| turn.id == exchange.id)?;
            self.probes.start(view.now, via, Snapshot::of(conversation, turn), effects);
        }
        None
    }

    /// A socket that closes in mid-reply cannot be hidden from the agent, so it must not become the rule.
    pub fn closed(&mut self, view: View<'_>, exchange: &Exchange, ending: Ending, effects: &mut Effects) {
        if ending == Ending::UpstreamCut
            && exchange.record.transport == Transport::WebSocket
            && !exchange.head.is_socket()
            && let Some(state) =
                exchange.request.as_ref().and_then(|it| self.conversations.get_mut(&it.conversation))
            && state.has_failed_too_often(Unsupported::Unreliable)
        {
            self.off.add(view.now, Via::Socket, &exchange.head, Unsupported::Unreliable, effects);
        }
    }

    pub fn answered(&mut self, view: View<'_>, call: CallId, outcome: &Outcome, effects: &mut Effects) {
        self.probes.answered(view.now, call, outcome, &mut self.off, effects);
    }

    pub fn forget(&mut self, conversation: ConversationId) {
        self.conversations.remove(&conversation);
    }

    pub fn summary(&self, view: View<'_>, conversation: ConversationId) -> sidewire_api::Continuation {
        self.conversations.get(&conversation).map(|state| state.summary(view.now)).unwrap_or_default()
    }

    pub fn consent(&self, view: View<'_>) -> Consent {
        let settings = &view.settings.continuation;
        let named = |via| settings.profiles(via).iter().map(ToString::to_string).collect();
        // A route with no socket loses nothing where handles are stored.
        let is_loss = |&(_, route, why): &(Via, &str, Unsupported)| {
            !matches!(why, Unsupported::NoSocket(_)) || settings.on_route(Via::Stored, route).next().is_none()
        };
        Consent {
            enabled: settings.enabled,
            allow_provider_storage: settings.allow_provider_storage,
            profiles: named(Via::Stored),
            socket_profiles: if settings.sockets { named(Via::Socket) } else { Vec::new() },
            off: self.off.all(view.now).filter(is_loss).map(|(via, route, why)| why.on(via, route)).collect(),
        }
    }

    /// Only a lost history is a fault. A route that refuses openly has cost nothing.
    pub fn problems(&self, view: View<'_>) -> impl Iterator<Item = String> {
        let lost = self.off.all(view.now).filter(|(.., why)| *why == Unsupported::LostHistory);
        lost.map(|(via, route, why)| why.warning(via, route))
    }

    fn verdict(&self, view: View<'_>, via: Via, whole: &Context) -> Option<Verdict> {
        self.probes.verdict(view.now, via, &whole.head, &whole.request.model()?)
    }

    fn attempt(
        &mut self,
        view: View<'_>,
        id: ExchangeId,
        request: &Understood,
        mut rewrite: Rewrite,
    ) -> Option<Planned> {
        let planned = rewrite.attempt(view, request)?;
        self.conversations.get_mut(&request.conversation)?.counts.via =
            rewrite.form.via().map(|via| <&str>::from(via).into());
        self.rewrites.insert(id, rewrite);
        Some(planned)
    }
}
