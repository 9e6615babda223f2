//! The asides in memory, and what answering them takes: the provider, the files, and the user's or host's consent.

mod answer;
mod log;
mod permission;
mod routes;
mod tools;

use std::sync::{Arc, Mutex};

use futures_util::Stream;
use sidewire_api::{Ask, AskEvent, LaunchEvent, SentBack, SessionEventKind};
use sidewire_core::agent::Agent;
use sidewire_core::feature::aside::Subject;
use sidewire_core::feature::aside::send_back::Mailboxes;
use sidewire_core::id::SessionId;

use self::log::{Aside, Kept};
use self::permission::Permissions;
pub use self::routes::routes;
use crate::host_requests::HostRequests;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;
use crate::sync::lock;

pub struct Asides {
    provider: ProviderClient,
    host_requests: HostRequests,
    launches: Launches,
    lifecycle: Lifecycle,
    kept: Kept,
    permissions: Permissions,
    mailboxes: Mutex<Mailboxes>,
}

impl Asides {
    pub fn new(
        provider: ProviderClient,
        host_requests: HostRequests,
        launches: Launches,
        lifecycle: Lifecycle,
    ) -> Self {
        let (kept, permissions, mailboxes) = Default::default();
        Self { provider, host_requests, launches, lifecycle, kept, permissions, mailboxes }
    }

    /// Returns what was sent back to the session, if this is its prompt.
    pub fn session_event(&self, session: SessionId, kind: SessionEventKind) -> Vec<String> {
        match kind {
            SessionEventKind::Prompt => return lock(&self.mailboxes).collect(session),
            SessionEventKind::Left => self.kept.stop_session(&session),
            SessionEventKind::Compacted | SessionEventKind::Moved => {}
        }
        Vec::new()
    }

    /// Starts answering, and returns the question's events.
    fn ask(self: &Arc<Self>, ask: Ask) -> Result<impl Stream<Item = AskEvent> + use<>, String> {
        if ask.question.trim().is_empty() {
            return Err("the question is empty".into());
        }
        let aside = match (&ask.aside, ask.follow) {
            (Some(prefix), _) => self.kept.find(prefix)?,
            (None, true) => self.kept.last(ask.conversation.as_deref())?,
            (None, false) => Arc::new(Aside::new()),
        };
        let (thread, stop) = aside.begin(&ask)?;
        self.kept.keep(&aside);
        let events = aside.newest_events((!ask.detached).then(|| stop.clone()));
        // In a task of its own, so that even a panic ends the question.
        let answering = tokio::spawn(answer::run(self.clone(), aside.clone(), ask, thread, stop));
        self.lifecycle.work.spawn(async move {
            aside.end(
                answering
                    .await
                    .unwrap_or_else(|_| Err("the aside failed, which is a bug in sidewire".into())),
            );
        });
        Ok(events)
    }

    fn send_back(&self, aside: &Aside) -> SentBack {
        let (text, Subject { session, launch, .. }) = (aside.framed(), aside.subject());
        let takes_launch_events = |id: &_| {
            self.launches
                .get(id)
                .is_some_and(|launch| Agent::named(&launch.agent).is_some_and(Agent::takes_launch_events))
        };
        let delivered = session.is_some_and(|session| match launch.filter(takes_launch_events) {
            Some(id) => {
                self.launches.tell(&id, LaunchEvent::SendBack { session: session.0, text: text.clone() })
            }
            None => lock(&self.mailboxes).post(&session, &aside.id, &text),
        });
        SentBack { delivered, text }
    }
}
