//! What a feature wants done outside the core.

use std::collections::VecDeque;

use sidewire_api::LaunchEvent;

use crate::call::Call;
use crate::head::Head;
use crate::id::{CallId, LaunchId};

pub enum Effect {
    /// Its outcome must come back under this id, however it ends.
    Send(CallId, Box<Call>),
    Notify(LaunchId, LaunchEvent),
    /// For the gateway's log.
    Warn(String),
}

#[derive(Default)]
pub(crate) struct Effects {
    queue: VecDeque<Effect>,
    calls: u64,
}

impl Effects {
    pub fn send(&mut self, call: Call) -> CallId {
        self.calls += 1;
        self.queue.push_back(Effect::Send(CallId(self.calls), Box::new(call)));
        CallId(self.calls)
    }

    /// Tells the launch that sent `head`, if one did.
    pub fn notify(&mut self, head: &Head, event: LaunchEvent) {
        self.queue.extend(head.launch_id().map(|launch| Effect::Notify(launch, event)));
    }

    pub fn warn(&mut self, text: String) {
        self.queue.push_back(Effect::Warn(text));
    }

    pub fn pop(&mut self) -> Option<Effect> {
        self.queue.pop_front()
    }
}
