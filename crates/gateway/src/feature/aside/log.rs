//! An aside as a log of events that any number of clients can follow, with the thread that its next question extends.

use std::sync::{Arc, Mutex};

use futures_util::{Stream, stream};
use hashlink::LinkedHashMap;
use jiff::Timestamp;
use sidewire_api::{Ask, AskEvent, random_id};
use sidewire_core::feature::aside::{Subject, Thread, send_back};
use sidewire_core::id::{AsideId, SessionId};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::sync::lock;

const KEPT: usize = 100;
/// What the forks of all idle asides may hold. Past it the oldest lose their fork, and keep their text.
const FORK_BUDGET: usize = 64 << 20;

pub struct Aside {
    pub id: AsideId,
    log: watch::Sender<Vec<AskEvent>>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    subject: Subject,
    /// As of the last question that was answered or stopped.
    thread: Option<Thread>,
    /// It has had a thread, so it is worth listing.
    answered: bool,
    /// The user has allowed all of its reads.
    may_read: bool,
    /// Set while a question is being answered.
    stop: Option<CancellationToken>,
    updated: Timestamp,
}

/// Least recently asked first.
#[derive(Default)]
pub struct Kept(Mutex<LinkedHashMap<AsideId, Arc<Aside>>>);

impl Aside {
    pub fn new() -> Self {
        Self { id: AsideId(random_id(4)), log: Default::default(), inner: Default::default() }
    }

    pub fn begin(&self, ask: &Ask) -> Result<(Option<Thread>, CancellationToken), String> {
        let mut inner = lock(&self.inner);
        if inner.stop.is_some() {
            return Err(format!("aside {} is still replying; wait for it or stop it", self.id.0));
        }
        if inner.answered && inner.thread.is_none() {
            return Err(format!(
                "the fork of aside {} was dropped to save memory; ask a new question",
                self.id.0
            ));
        }
        inner.subject.session = inner.subject.session.take().or(ask.session.clone().map(SessionId));
        inner.may_read |= ask.files;
        inner.updated = Timestamp::now();
        self.emit(AskEvent::Question { aside: self.id.0.clone(), text: ask.question.clone() });
        Ok((inner.thread.clone(), inner.stop.insert(CancellationToken::new()).clone()))
    }

    pub fn end(&self, outcome: Result<(sidewire_api::Answer, Thread), String>) {
        let mut inner = lock(&self.inner);
        (inner.stop, inner.updated) = (None, Timestamp::now());
        self.emit(match outcome {
            Ok((answer, thread)) => {
                (inner.thread, inner.answered) = (Some(thread), true);
                AskEvent::Done { answer }
            }
            Err(message) => AskEvent::Failed { message },
        });
    }

    pub fn emit(&self, event: AskEvent) {
        self.log.send_modify(|log| log.push(event));
    }

    pub fn subject(&self) -> Subject {
        lock(&self.inner).subject.clone()
    }

    pub fn set_subject(&self, subject: Subject) {
        lock(&self.inner).subject = subject;
    }

    pub fn may_read(&self) -> bool {
        lock(&self.inner).may_read
    }

    pub fn allow_reads(&self) {
        lock(&self.inner).may_read = true;
    }

    /// The discussion as the agent gets it.
    pub fn framed(&self) -> String {
        send_back::framed(&self.log.borrow())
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
        let newest = self.log.borrow().len() - 1;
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
        let (inner, log) = (lock(&self.inner), self.log.borrow());
        let questions = log.iter().filter_map(|event| match event {
            AskEvent::Question { text, .. } => Some(text),
            _ => None,
        });
        sidewire_api::Aside {
            id: self.id.0.clone(),
            conversation: inner.subject.conversation.map(|id| id.to_string()),
            question: questions.clone().next().cloned().unwrap_or_default(),
            questions: questions.count() as u64,
            replying: inner.stop.is_some(),
            updated: inner.updated,
        }
    }
}

impl Kept {
    /// Newest first, without those that never got an answer.
    pub fn list(&self) -> Vec<sidewire_api::Aside> {
        let worthy = |inner: &Inner| inner.answered || inner.stop.is_some();
        lock(&self.0)
            .values()
            .rev()
            .filter(|aside| worthy(&lock(&aside.inner)))
            .map(|aside| aside.summary())
            .collect()
    }

    pub fn find(&self, prefix: &str) -> Result<Arc<Aside>, String> {
        let (wanted, all) = (prefix.trim().to_lowercase(), lock(&self.0));
        match all.values().filter(|aside| aside.id.0.starts_with(&wanted)).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => Err(format!(
                "no aside in memory has an id that starts with {prefix:?}; `sidewire asides` lists them"
            )),
            ref several => {
                Err(format!("{prefix:?} is ambiguous: it starts the ids of {} asides", several.len()))
            }
        }
    }

    pub fn last(&self, conversation: Option<&str>) -> Result<Arc<Aside>, String> {
        let wanted = conversation.unwrap_or_default().trim().to_lowercase();
        let belongs = |aside: &sidewire_api::Aside| {
            aside.conversation.as_deref().unwrap_or_default().starts_with(&wanted)
        };
        self.find(
            &self
                .list()
                .into_iter()
                .find(belongs)
                .ok_or("there is no aside to follow up on; ask a new question")?
                .id,
        )
    }

    /// Stops the replies about a session that the user has left.
    pub fn stop_session(&self, session: &SessionId) {
        let all = lock(&self.0);
        all.values()
            .filter(|aside| lock(&aside.inner).subject.session.as_ref() == Some(session))
            .for_each(|aside| aside.stop());
    }

    /// Makes `aside` the newest, and forgets what no longer fits.
    pub fn keep(&self, aside: &Arc<Aside>) {
        let mut all = lock(&self.0);
        all.remove(&aside.id);
        if all.len() >= KEPT
            && let Some(oldest) = all.values().find(|other| lock(&other.inner).stop.is_none()).cloned()
        {
            all.remove(&oldest.id);
        }
        let mut held = 0;
        for other in all.values().rev() {
            lock(&other.inner).thread.take_if(|thread| {
                held += thread.footprint();
                held > FORK_BUDGET
            });
        }
        all.insert(aside.id.clone(), aside.clone());
    }
}
