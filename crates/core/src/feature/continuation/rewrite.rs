//! How an open exchange's request differs from what the agent sent, and what its earlier attempts suggest.

use bytes::Bytes;

use super::form::Form;
use super::off::Unsupported;
use super::state::State;
use super::{Planned, chain};
use crate::conversation::{Attempt, Context, Setback, Understood, View};
use crate::dialect::continuation::Via;
use crate::socket::{OnSocket, binding};
use crate::wire::digest::Digest;

pub struct Rewrite {
    /// With the agent's copies of earlier replies, which its next request will repeat.
    pub whole: Context,
    pub form: Form,
    /// An earlier attempt reached the provider.
    pub is_retry: bool,
    /// What this attempt's success holds against the route.
    pub suspicions: Vec<(Via, Unsupported)>,
    size: usize,
}

impl Rewrite {
    pub fn new(whole: Context, form: Form) -> Self {
        Self { whole, form, is_retry: false, suspicions: Vec::new(), size: 0 }
    }

    /// This attempt has failed too, which clears what the one before it suggested. A failed upgrade stands, since it
    /// had no body to be blamed for.
    pub fn followed_by(
        mut self,
        setback: &Setback,
        whole: Context,
        form: Form,
        suspicion: Option<(Via, Unsupported)>,
    ) -> Self {
        self.suspicions.retain(|(_, why)| matches!(why, Unsupported::NoSocket(_)));
        self.suspicions.extend(suspicion);
        Self { whole, form, is_retry: self.is_retry || setback.was_sent(), ..self }
    }

    pub fn attempt(&mut self, view: View<'_>, request: &Understood) -> Option<Planned> {
        let Self { whole, form, .. } = &*self;
        let (body, parent) = match form {
            Form::Plain => (None, None),
            Form::Full(via) => (Some(chain::in_full(*via, &whole.request)), None),
            Form::Delta(_, delta) => (Some(delta.body.clone()), Some(delta.parent)),
        };
        let context = match (form, &view.conversation(request.conversation)?.observation) {
            (Form::Delta(..), Some(before)) => {
                whole.with_request(chain::context(&whole.request, &before.context.request, &before.reply))
            }
            _ => whole.clone(),
        };
        let socket = (form.via() == Some(Via::Socket)).then(|| {
            let owner = Digest::of_parts([request.conversation.to_string()]);
            // LiteLLM answers every message with the model of the socket's first.
            let model = whole.request.model().unwrap_or_default();
            let binding = Digest::of_parts([binding(&whole.head).as_ref(), model.as_bytes()]);
            OnSocket { owner, keeps: true, binding, parent }
        });
        let attempt = Attempt { head: None, retriable: body.is_some(), body, socket };
        let attempt = attempt.carrying(&request.transcript, &context);
        self.size = attempt.body.as_ref().map_or(request.transcript.body_size, Bytes::len);
        Some((attempt, context))
    }

    /// For an attempt that has been sent.
    pub fn count(&self, state: &mut State) {
        let omitted = if let Form::Delta(_, delta) = &self.form { delta.omitted } else { 0 };
        state.count_sent(self.whole.request.history.len(), omitted, self.size);
    }
}
