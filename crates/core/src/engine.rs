//! Every decision about conversations, with no I/O. It is the only place that joins the features.
//!
//! Give it each [`Input`] with its time through [`Engine::handle`], then call [`Engine::poll`] until it has no more
//! [`Output`]s. When the uptime reaches [`Engine::deadline`], give it [`Input::Tick`]. Its other methods only read.

mod asides;
mod rewrite;
mod status;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use sidewire_api::{
    Checkpoint, Compact, Conversation, Launch, LaunchEvent, Quota, SessionEventKind, Warm, Why,
};

use self::rewrite::Waiting;
pub use self::rewrite::may_rewrite;
pub use self::status::Status;
use crate::agent::Purpose;
use crate::budget::{Allocate, Budget, HEADROOM};
use crate::call;
use crate::conversation::{
    Attempt, CacheEntry, Event, HostRequest, Outcome, Setback, Tracker, Traffic, View,
};
use crate::effect::{Effect, Effects};
use crate::feature::checkpoint::{Checkpoints, CompactionJob};
use crate::feature::continuation::Continuation;
use crate::feature::miss::{Fingerprint, Misses};
use crate::feature::quota::Quotas;
use crate::feature::session::{Known, Sessions};
use crate::feature::warm::KeepWarm;
use crate::id::{CallId, ExchangeId, LaunchId, RelayId, SessionId};
use crate::record::{Ending, Record};
use crate::settings::Settings;
use crate::time::Time;

pub enum Input {
    Traffic(RelayId, Traffic),
    /// It is answered under this ticket, exactly once.
    Command(Ticket, Box<Command>),
    /// A request that sidewire started is over, whoever asked for it.
    Called(Box<Record>),
    /// What came of an [`Effect::Send`]. It follows that call's [`Input::Called`].
    Answered(CallId, Box<call::Outcome>),
    /// What a host reports of a session, and where that works now.
    Session(SessionId, SessionEventKind, Option<String>),
    Launch {
        id: LaunchId,
        is_attached: bool,
    },
    /// A launch has opened the session whose id is among `named`. Unless that is certain, its own requests say better.
    Opened {
        launch: Arc<Launch>,
        named: Vec<String>,
        is_certain: bool,
    },
    Settings(Arc<Settings>),
    /// What earlier gateways have stored, the oldest first.
    Restored(Vec<Stored>, Vec<Quota>),
    Tick,
}

/// What is stored of a conversation for the next gateway, in place of the last of its kind.
#[derive(Clone)]
pub enum Stored {
    Fingerprint(Box<Fingerprint>),
    Session(Box<Known>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

pub enum Command {
    /// What to send for a request whose body is there, where [`may_rewrite`] holds.
    Plan(RelayId),
    /// What to send after an attempt that gave no output.
    Retry(RelayId, Setback),
    ShowCheckpoint(Checkpoint),
    /// With the request that holds the span, and a random id.
    Compact(Compact, Option<HostRequest>, String),
    Warm(Warm),
}

pub enum Answer {
    /// `None` if there is nothing to change: the request goes as it came, or the refusal reaches the client.
    Attempt(Option<Attempt>),
    CheckpointShown(Result<(), String>),
    Compaction(Result<Box<CompactionJob>, String>),
    Warm(Result<Box<Conversation>, String>),
}

pub enum Output {
    /// A request to an upstream is over.
    Recorded(Box<Record>),
    Store(Stored),
    Answer(Ticket, Answer),
    Effect(Effect),
}

pub struct Engine {
    settings: Arc<Settings>,
    tracker: Tracker,
    misses: Misses,
    quotas: Quotas,
    sessions: Sessions,
    continuation: Continuation,
    checkpoints: Checkpoints,
    warm: KeepWarm,
    waiting: Vec<Waiting>,
    outputs: VecDeque<Output>,
    effects: Effects,
    not_compared: u64,
}

impl Engine {
    /// `seed` must differ from run to run. The ids of conversations that have no session follow from it.
    pub fn new(settings: Arc<Settings>, seed: &[u8], allocate: Allocate) -> Self {
        let tracker = Tracker::new(seed, Budget::new(settings.gateway.memory() + HEADROOM, allocate));
        Self {
            settings,
            tracker,
            misses: Misses::default(),
            quotas: Quotas::default(),
            sessions: Sessions::default(),
            continuation: Continuation::default(),
            checkpoints: Checkpoints::default(),
            warm: KeepWarm::default(),
            waiting: Vec::new(),
            outputs: VecDeque::new(),
            effects: Effects::default(),
            not_compared: 0,
        }
    }

    /// Whoever copies traffic for it charges the copies to this.
    pub fn budget(&self) -> Budget {
        self.tracker.budget.clone()
    }

    pub fn handle(&mut self, now: Time, input: Input) {
        let view = self.tracker.view(now, &self.settings);
        match input {
            Input::Traffic(relay, traffic) => self.tracker.handle(now, relay, traffic),
            Input::Command(ticket, command) => self.command(now, ticket, *command),
            Input::Called(record) => {
                record.quota.clone().into_iter().for_each(|quota| self.quotas.add(quota));
                self.record(*record, None);
            }
            Input::Answered(call, outcome) => {
                self.continuation.answered(view, call, &outcome, &mut self.effects);
                self.warm.answered(view, call, &outcome, &mut self.effects);
            }
            Input::Session(session, kind, directory) => {
                match kind {
                    SessionEventKind::Compacted => self.tracker.abandon(now, &session, Outcome::Compacted),
                    SessionEventKind::Moved => self.tracker.abandon(now, &session, Outcome::Moved),
                    _ => {}
                }
                directory.into_iter().for_each(|it| self.tracker.report_directory(session.clone(), it));
            }
            Input::Launch { id, is_attached } => {
                self.sessions.set_attached(id.clone(), is_attached);
                self.warm.set_attached(id, is_attached);
            }
            Input::Opened { launch, named, is_certain } => {
                let changed = self.sessions.open(&launch, &named, is_certain);
                self.outputs
                    .extend(changed.into_iter().map(Box::new).map(Stored::Session).map(Output::Store));
            }
            Input::Settings(settings) => {
                self.tracker.budget.set_limit(settings.gateway.memory() + HEADROOM);
                self.settings = settings;
            }
            Input::Restored(stored, quotas) => {
                stored.into_iter().for_each(|stored| match stored {
                    Stored::Fingerprint(fingerprint) => drop(self.misses.restore(*fingerprint)),
                    Stored::Session(known) => self.sessions.restore(*known),
                });
                quotas.into_iter().for_each(|quota| self.quotas.add(quota));
            }
            Input::Tick => self.warm.tick(view, &mut self.effects),
        }
        while let Some(event) = self.tracker.poll(now) {
            self.event(now, event);
        }
        self.resume_plans(now);
    }

    pub fn poll(&mut self) -> Option<Output> {
        self.outputs.pop_front().or_else(|| self.effects.pop().map(Output::Effect))
    }

    /// The uptime at which it needs a tick.
    pub fn deadline(&self) -> Option<Duration> {
        self.waiting.iter().map(|waiting| waiting.until).chain(self.warm.deadline()).min()
    }

    /// Whether a command has yet to be answered. After a panic, one that is not never will be.
    pub fn is_pending(&self, ticket: Ticket) -> bool {
        self.waiting.iter().any(|waiting| waiting.ticket == ticket)
    }

    pub fn view(&self, now: Time) -> View<'_> {
        self.tracker.view(now, &self.settings)
    }

    /// Whether a reply or a message is under way on a socket.
    pub fn is_socket_busy(&self, relay: RelayId) -> bool {
        self.tracker.is_socket_busy(relay)
    }

    fn command(&mut self, now: Time, ticket: Ticket, command: Command) {
        let view = self.tracker.view(now, &self.settings);
        let answer = match command {
            Command::Plan(relay) => return self.begin_plan(now, ticket, relay),
            Command::Retry(relay, setback) => Answer::Attempt(self.retry(now, relay, &setback)),
            Command::ShowCheckpoint(checkpoint) => Answer::CheckpointShown(self.checkpoints.show(checkpoint)),
            Command::Compact(wish, span, id) => {
                Answer::Compaction(self.checkpoints.prepare(view, wish, span, id).map(Box::new))
            }
            Command::Warm(wish) => {
                Answer::Warm(self.warm.wish(view, wish, &mut self.effects).and_then(|id| {
                    let summary =
                        view.conversation(id).and_then(|conversation| self.summary(view, conversation));
                    summary.map(Box::new).ok_or_else(|| "the conversation has had no turn".into())
                }))
            }
        };
        self.outputs.push_back(Output::Answer(ticket, answer));
    }

    fn event(&mut self, now: Time, event: Event) -> Option<()> {
        let view = self.tracker.view(now, &self.settings);
        match event {
            Event::Understood(id) => {
                self.checkpoints.understood(view.exchange(id)?.request.as_ref()?);
                self.sessions.begin(view, view.exchange(id)?);
                self.evict(now);
            }
            Event::Skipped(conversation, time) => {
                let voided = self.misses.skip(conversation, time);
                self.outputs.extend(voided.map(Box::new).map(Stored::Fingerprint).map(Output::Store));
                self.evict(now);
            }
            Event::Refreshing(conversation) => self.warm.leave_to_agent(view, conversation),
            Event::Replied(id) => {
                self.checkpoints.replied(view.exchange(id)?);
                let error = self.continuation.replied(view, view.exchange(id)?, &mut self.effects)?;
                self.tracker.set_error(id, error);
            }
            Event::Metered(quota) => self.quotas.add(quota),
            Event::Closed(id, ending) => self.close(now, id, ending)?,
        }
        Some(())
    }

    fn close(&mut self, now: Time, id: ExchangeId, ending: Ending) -> Option<()> {
        let mut exchange = self.tracker.take(id)?;
        let reply = exchange.reader.as_ref().map(|reader| &reader.reply);
        exchange.record.close(now, ending, reply, &self.settings.prices);
        self.continuation.closed(
            self.tracker.view(now, &self.settings),
            &exchange,
            ending,
            &mut self.effects,
        );
        if let Some(reason) = exchange.why_unread(ending) {
            self.effects.notify(&exchange.head, LaunchEvent::Unread { reason });
        }
        let mut why = None;
        if let Some((request, entry)) =
            exchange.request.as_ref().zip(CacheEntry::left_by(&exchange, &self.settings))
        {
            why = self.misses.judge(
                self.tracker.view(now, &self.settings),
                &exchange,
                &entry,
                &mut self.effects,
            );
            exchange.record.miss = why.as_ref().map(|why| why.miss.clone());
            if request.purpose == Purpose::Warm && request.baseline.is_repeated_by(&entry) {
                self.warm.leave_to_agent(self.tracker.view(now, &self.settings), request.conversation);
            }
            let conversation = self.view(now).conversation(request.conversation);
            if request.purpose.is_turn() && conversation.is_none_or(|it| it.skipped < entry.exchange) {
                let entry = entry.without_sums(&request.baseline, why.is_some());
                let fingerprint = self.misses.remember(request.conversation, &entry);
                self.outputs.extend(fingerprint.map(Box::new).map(Stored::Fingerprint).map(Output::Store));
                self.tracker.keep_cache_entry(request.conversation, entry);
            }
        }
        self.record(exchange.record, why);
        self.evict(now);
        let turn = exchange.request.filter(|request| request.purpose.is_turn())?;
        self.warm.turn_closed(self.tracker.view(now, &self.settings), turn.conversation, &mut self.effects);
        Some(())
    }

    fn evict(&mut self, now: Time) {
        for conversation in self.tracker.evict(now, &self.settings) {
            self.continuation.forget(conversation);
            self.checkpoints.forget(conversation);
            self.warm.forget(conversation);
            self.sessions.forget(self.tracker.view(now, &self.settings), conversation);
        }
    }

    fn record(&mut self, record: Record, why: Option<Why>) {
        self.not_compared += u64::from(record.not_compared.is_some());
        self.tracker.charge(&record, why);
        let known = self.sessions.count(record.started.wall + record.duration, &record);
        self.outputs.extend(known.map(Box::new).map(Stored::Session).map(Output::Store));
        self.outputs.push_back(Output::Recorded(Box::new(record)));
    }
}
