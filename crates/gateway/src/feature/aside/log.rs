//! An aside as a log of events that any number of clients can follow, with the thread that its next question extends.

use std::sync::Mutex;

use futures_util::{Stream, stream};
use jiff::Timestamp;
use sidewire_api::saved::Saved;
use sidewire_api::{Ask, AskEvent, Discussion, Session, random_id};
use sidewire_core::feature::aside::{Subject, Thread, send_back};
use sidewire_core::id::AsideId;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::sync::lock;

/// How much of its first question a list has.
const LISTED_CHARS: usize = 2000;

pub struct Aside {
    pub id: AsideId,
    log: watch::Sender<Vec<AskEvent>>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    summary: sidewire_api::Aside,
    /// As of the last question that was answered or stopped. Without one, a follow-up forks the session again.
    thread: Option<Thread>,
    /// Some of an answer has come, so it is worth listing.
    answered: bool,
    /// The user has allowed all of its reads.
    may_read: bool,
    /// Set while a question is being answered.
    stop: Option<CancellationToken>,
}

impl Aside {
    pub fn new() -> Self {
        let summary = sidewire_api::Aside { id: random_id(4), ..Default::default() };
        Self::of(Inner { summary, ..Inner::default() }, Vec::new())
    }

    pub fn restored(Saved { aside: summary, events, .. }: Saved) -> Self {
        Self::of(Inner { summary, answered: true, ..Inner::default() }, events)
    }

    fn of(inner: Inner, events: Vec<AskEvent>) -> Self {
        Self {
            id: AsideId(inner.summary.id.clone()),
            log: watch::Sender::new(events),
            inner: Mutex::new(inner),
        }
    }

    /// `fork` is the ticket for the agent's process. Returns what stops the question.
    pub fn begin(&self, ask: &Ask, fork: Option<String>) -> Result<CancellationToken, String> {
        let Inner { summary, may_read, stop, .. } = &mut *lock(&self.inner);
        if stop.is_some() {
            return Err(format!("aside {} is still replying; wait for it or stop it", self.id.0));
        }
        if summary.questions == 0 {
            summary.question = ask.question.chars().take(LISTED_CHARS).collect();
        }
        summary.session = summary.session.take().or(ask.session.clone());
        (summary.questions, summary.updated) = (summary.questions + 1, Timestamp::now());
        *may_read |= ask.files;
        self.emit(AskEvent::Question { aside: self.id.0.clone(), text: ask.question.clone(), fork });
        Ok(stop.insert(CancellationToken::new()).clone())
    }

    /// A question that has failed brings no `thread`, and leaves the one before it.
    pub fn end(&self, last: AskEvent, thread: Option<Option<Thread>>) {
        let mut inner = lock(&self.inner);
        (inner.stop, inner.summary.updated) = (None, Timestamp::now());
        inner.answered |= self.has_answer(&last);
        thread.into_iter().for_each(|thread| inner.thread = thread);
        self.emit(last);
    }

    fn has_answer(&self, last: &AskEvent) -> bool {
        self.log
            .borrow()
            .iter()
            .chain([last])
            .any(|it| matches!(it, AskEvent::Text { .. } | AskEvent::Done { .. }))
    }

    /// As it will be after `last`. `None` if it has nothing worth keeping.
    pub fn saved(&self, last: &AskEvent) -> Option<Saved> {
        let summary = sidewire_api::Aside { updated: Timestamp::now(), ..self.summary() };
        self.has_answer(last).then(|| Saved::of(summary, self.log.borrow().iter().chain([last])))
    }

    pub fn emit(&self, event: AskEvent) {
        self.log.send_modify(|log| log.push(event));
    }

    pub fn set_session(&self, session: &Session) {
        let summary = &mut lock(&self.inner).summary;
        summary.conversation = Some(session.conversation.clone());
        (summary.agent, summary.session) = (session.agent.clone(), session.id.clone());
        summary.directory = session.directory.clone().filter(|_| session.launch.is_some());
    }

    /// For a session that only its host knows.
    pub fn set_subject(&self, subject: &Subject) {
        let summary = &mut lock(&self.inner).summary;
        summary.conversation = summary.conversation.take().or(subject.conversation.map(|id| id.to_string()));
        summary.agent = summary.agent.take().or(subject.agent.map(|agent| agent.name().into()));
        summary.session = summary.session.take().or(subject.session.clone().map(|id| id.0));
        summary.directory = summary.directory.take().or(subject.directory.clone());
    }

    pub fn thread(&self) -> Option<Thread> {
        lock(&self.inner).thread.clone()
    }

    pub fn drop_thread_if(&self, is_excess: impl FnOnce(&mut Thread) -> bool) {
        lock(&self.inner).thread.take_if(is_excess);
    }

    pub fn is_listed(&self) -> bool {
        let inner = lock(&self.inner);
        inner.answered || inner.stop.is_some()
    }

    pub fn may_read(&self) -> bool {
        lock(&self.inner).may_read
    }

    pub fn allow_reads(&self) {
        lock(&self.inner).may_read = true;
    }

    pub fn discussion(&self) -> Discussion {
        self.log.borrow().iter().cloned().collect()
    }

    /// The discussion as the agent gets it.
    pub fn framed(&self) -> String {
        send_back::framed(&self.discussion().without_input().markdown())
    }

    /// The events of the question that has just begun. Dropping them cancels `stop`.
    pub fn newest_events(&self, stop: Option<CancellationToken>) -> impl Stream<Item = AskEvent> + use<> {
        let newest = self.log.borrow().len() - 1;
        self.events(newest, stop)
    }

    /// The events from `start` on, until the question that is now the newest is over.
    pub fn events(
        &self,
        start: usize,
        stop: Option<CancellationToken>,
    ) -> impl Stream<Item = AskEvent> + use<> {
        let newest = self.log.borrow().len().saturating_sub(1);
        let cursor = (self.log.subscribe(), Some(start), stop.map(CancellationToken::drop_guard));
        stream::unfold(cursor, move |(mut log, at, guard)| async move {
            let at = at?;
            let event = log.wait_for(|log| log.len() > at).await.ok()?[at].clone();
            let is_last = at >= newest && matches!(event, AskEvent::Done { .. } | AskEvent::Failed { .. });
            Some((event, (log, (!is_last).then_some(at + 1), guard)))
        })
    }

    pub fn stop(&self) {
        lock(&self.inner).stop.iter().for_each(CancellationToken::cancel);
    }

    pub fn summary(&self) -> sidewire_api::Aside {
        let inner = lock(&self.inner);
        sidewire_api::Aside { replying: inner.stop.is_some(), ..inner.summary.clone() }
    }
}
