//! The asides, and what answering them takes: the provider or the agent's process, the files, and the user's or host's
//! consent.

mod agent;
mod answer;
mod kept;
mod log;
mod permission;
mod routes;
mod sending;
mod tools;

use std::sync::Arc;

use futures_util::Stream;
use sidewire_api::display::count;
use sidewire_api::mailbox::{self, HOOK_BYTES, Mailbox};
use sidewire_api::{Answer, Ask, AskEvent, ForkJob, Home, LaunchEvent, SentBack, SessionEventKind};
use sidewire_core::agent::Agent;
use sidewire_core::conversation::Selector;
use sidewire_core::engine::Engine;
use sidewire_core::feature::aside::{AgentFork, Thread, send_back};
use sidewire_core::id::{LaunchId, SessionId};
use tokio_util::sync::CancellationToken;

use self::kept::Kept;
use self::log::Aside;
use self::permission::{Gate, Permissions};
pub use self::routes::routes;
use crate::forks::{Forks, Ticket};
use crate::host_requests::HostRequests;
use crate::launches::Launches;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;

const BUG: &str = "the aside failed, which is a bug in sidewire";

pub struct Asides {
    home: Home,
    provider: ProviderClient,
    host_requests: HostRequests,
    forks: Forks,
    launches: Launches,
    lifecycle: Lifecycle,
    kept: Kept,
    permissions: Permissions,
}

/// How a question gets to the provider.
enum Way {
    /// On the aside's own fork, or else on a new one.
    Gateway(Option<Box<Thread>>),
    Agent {
        fork: Box<AgentFork>,
        ticket: Ticket,
        has_lost_rules: bool,
    },
}

/// Work on the disk, or in proportion to a conversation, would hold up every stream that this thread relays.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(BUG.into()))
}

impl Asides {
    pub fn new(
        home: &Home,
        provider: ProviderClient,
        host_requests: HostRequests,
        forks: Forks,
        launches: Launches,
        lifecycle: Lifecycle,
    ) -> Self {
        mailbox::sweep(home);
        let (kept, permissions) = (Kept::new(home.clone()), Permissions::default());
        Self { home: home.clone(), provider, host_requests, forks, launches, lifecycle, kept, permissions }
    }

    /// Returns what was sent back to the session, if this is its prompt.
    pub async fn session_event(&self, session: SessionId, kind: SessionEventKind) -> Vec<String> {
        if kind == SessionEventKind::Left {
            self.kept.stop_session(&session);
        }
        if kind != SessionEventKind::Prompt {
            return Vec::new();
        }
        let home = self.home.clone();
        let collected = off_thread(move || {
            let mailbox = Mailbox::of(&home, &session.0);
            mailbox.open();
            Ok(mailbox.collect(HOOK_BYTES))
        });
        collected.await.unwrap_or_default()
    }

    /// Starts answering, and returns the question's events.
    async fn ask(self: &Arc<Self>, mut ask: Ask) -> Result<impl Stream<Item = AskEvent> + use<>, String> {
        if ask.question.trim().is_empty() {
            return Err("the question is empty".into());
        }
        let aside = match (&ask.aside, ask.follow) {
            (Some(prefix), _) => self.kept.find(prefix).await?,
            (None, true) => self.kept.last(ask.conversation.as_deref()).await?,
            (None, false) => Arc::new(Aside::new()),
        };
        let way = self.way(&aside, &mut ask).await;
        let ticket = if let Way::Agent { ticket, .. } = &way { Some(ticket.id.clone()) } else { None };
        let stop = aside.begin(&ask, ticket)?;
        self.kept.keep(&aside);
        let events = aside.newest_events((!ask.detached).then(|| stop.clone()));
        // In a task of its own, so that even a panic ends the question.
        let (asides, answering) =
            (self.clone(), tokio::spawn(self.clone().answer(aside.clone(), ask, way, stop)));
        self.lifecycle.work.spawn(async move {
            let outcome = answering.await.unwrap_or_else(|_| Err(BUG.into()));
            let (last, thread) = match outcome {
                Ok((answer, thread)) => (AskEvent::Done { answer }, Some(thread)),
                Err(message) => (AskEvent::Failed { message }, None),
            };
            if asides.provider.config.current().aside.save
                && let Err(cause) = asides.kept.save(&aside, &last).await
            {
                aside.emit(AskEvent::Notice { text: format!("This aside is not saved: {cause}.") });
            }
            aside.end(last, thread);
        });
        Ok(events)
    }

    /// Also makes `ask` name the conversation that it is about, where that is known.
    async fn way(&self, aside: &Aside, ask: &mut Ask) -> Way {
        let may_fork = ask.can_fork && ask.loan.is_none();
        // A plug-in may have begun the aside with a login that only it can use.
        let is_usable =
            |thread: &Thread| !may_fork || !thread.needs_login_consent(&self.provider.config.current());
        if let Some(thread) = aside.thread().filter(|thread| !ask.refork && is_usable(thread)) {
            return Way::Gateway(Some(Box::new(thread)));
        }
        let earlier = aside.summary();
        if earlier.conversation.is_some() || earlier.session.is_some() {
            // An agent's session keeps its id when it changes its route, and a conversation does not.
            (ask.conversation, ask.session) = match earlier.session.filter(|_| earlier.directory.is_some()) {
                Some(session) => (None, Some(session)),
                None => (earlier.conversation, ask.session.take()),
            };
        }
        let selector = Selector::of(&ask.conversation, &ask.session, &ask.directory, None);
        let found = self.provider.analyst.read(move |engine, now| {
            let known = engine.session(now, &selector)?;
            Some((engine.agent_fork(now, &known), known.session, engine.view(now).has(&selector)))
        });
        let Some((fork, session, is_held)) = found.await.flatten() else { return Way::Gateway(None) };
        aside.set_session(&session);
        (ask.conversation, ask.session) = (is_held.then(|| session.conversation.clone()), session.id.clone());
        let Some(fork) = fork.filter(|_| may_fork) else {
            return Way::Gateway(None);
        };
        let arguments = session.launch.as_ref().and_then(|launch| self.launches.arguments(&launch.into()));
        let has_lost_rules =
            arguments.is_none() && session.launch.as_ref().is_some_and(|launch| launch.restricted);
        let prompt = AgentFork::prompt(&ask.question, &aside.discussion());
        let ticket = self.forks.offer(ForkJob { session, arguments: arguments.unwrap_or_default(), prompt });
        Way::Agent { fork: Box::new(fork), ticket, has_lost_rules }
    }

    async fn answer(
        self: Arc<Self>,
        aside: Arc<Aside>,
        ask: Ask,
        way: Way,
        stop: CancellationToken,
    ) -> Result<(Answer, Option<Thread>), String> {
        let (permissions, closing) = (&self.permissions, &self.lifecycle.closing);
        let gate = Gate { permissions, closing, aside: &aside, ask: &ask, is_hosted: false.into() };
        match way {
            Way::Gateway(thread) => answer::run(&self, &gate, thread.map(|it| *it), &stop).await,
            Way::Agent { fork, ticket, has_lost_rules } => {
                Ok((agent::run(&self.provider, &gate, *fork, ticket, has_lost_rules, &stop).await?, None))
            }
        }
    }

    /// `text` stands in for the whole discussion.
    async fn send_back(&self, aside: &Aside, text: Option<String>) -> Result<SentBack, String> {
        let text = text.map_or_else(|| aside.framed(), |text| send_back::framed(&text));
        let sidewire_api::Aside { id, agent, session: Some(session), directory, .. } = aside.summary() else {
            return Ok(SentBack { delivered: false, waits: false, text });
        };
        let has_plugin =
            directory.and(agent.as_deref().and_then(Agent::named)).is_some_and(Agent::takes_launch_events);
        let (home, to, framed) = (self.home.clone(), session.clone(), text.clone());
        let posted = off_thread(move || {
            let mailbox = Some(Mailbox::of(&home, &to)).filter(|mailbox| has_plugin || mailbox.is_open());
            if mailbox.is_some() && !has_plugin && framed.len() > HOOK_BYTES {
                let (size, limit) = (count(framed.len() as u64), count(HOOK_BYTES as u64));
                return Err(format!(
                    "nothing was sent back: it has {size} bytes, and the agent's hook takes {limit}; send only the last answer, edit it, or promote the aside"
                ));
            }
            mailbox.map(|mailbox| mailbox.post(&id, &framed)).transpose().map_err(|error| error.to_string())
        });
        let delivered = posted.await?.is_some();
        let all = self.provider.analyst.read(Engine::sessions).await.unwrap_or_default();
        let waits = all.iter().any(|it| it.id.as_ref() == Some(&session) && it.launch.is_some() && !it.live);
        for launch in
            self.launches.attached().iter().filter(|it| has_plugin && Some(&it.agent) == agent.as_ref())
        {
            let event = LaunchEvent::SendBack { session: session.clone(), text: text.clone() };
            self.launches.tell(&LaunchId::from(launch), event);
        }
        Ok(SentBack { delivered, waits, text })
    }
}
