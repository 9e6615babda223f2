//! The thread that owns the [`Registry`]. The relay posts copies to it, and waits only to plan a rewrite.
//!
//! Jobs run in the order they were posted. Because a chunk is posted before it is forwarded, whatever a client does
//! after seeing a reply finds that reply already analysed. A job that panics costs only its own analysis.
//!
//! Waking a thread costs more than relaying an event, so posted jobs are handed over together: when somebody waits
//! for a result, once an exchange's last bytes are written, and otherwise after a moment.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::exchange::{Ending, Entry, Head};
use crate::registry::{ExchangeId, Registry, next_id};
use crate::spare;
use crate::state::lock;

/// When this much waits to be analysed, further bodies are relayed without analysis.
const MAX_BACKLOG: usize = 256 << 20;

const MOMENT: Duration = Duration::from_millis(10);

type Job = Box<dyn FnOnce(&mut Registry) + Send>;

#[derive(Default)]
struct Shared {
    posted: Mutex<Vec<Job>>,
    has_posted: Notify,
    has_closed: Notify,
    backlog: AtomicUsize,
    panics: AtomicU64,
}

#[derive(Clone)]
pub struct Analyst {
    batches: mpsc::Sender<Vec<Job>>,
    shared: Arc<Shared>,
}

impl Analyst {
    pub fn start(mut registry: Registry) -> std::io::Result<Self> {
        let (batches, queue) = mpsc::channel::<Vec<Job>>();
        let analyst = Self { batches, shared: Arc::default() };
        let shared = analyst.shared.clone();
        std::thread::Builder::new().name("analyst".into()).spawn(move || {
            for job in queue.into_iter().flatten() {
                if catch_unwind(AssertUnwindSafe(|| job(&mut registry))).is_err() {
                    shared.panics.fetch_add(1, Relaxed);
                }
            }
        })?;
        let courier = analyst.clone();
        tokio::spawn(async move {
            loop {
                courier.shared.has_posted.notified().await;
                let _ = timeout(MOMENT, courier.shared.has_closed.notified()).await;
                courier.hand_over();
            }
        });
        Ok(analyst)
    }

    pub fn post(&self, job: impl FnOnce(&mut Registry) + Send + 'static) {
        let mut posted = lock(&self.shared.posted);
        if posted.is_empty() {
            self.shared.has_posted.notify_one();
        }
        posted.push(Box::new(job));
    }

    fn hand_over(&self) {
        let mut posted = lock(&self.shared.posted);
        if !posted.is_empty() {
            // The thread only ends when every sender is gone.
            let _ = self.batches.send(std::mem::take(&mut posted));
        }
    }

    /// Runs `job` after everything posted so far. `None` if it panicked.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Registry) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.post(move |registry| drop(answer.send(job(registry))));
        self.hand_over();
        answered.await.ok()
    }

    /// Posts a job with its bytes, or with `None` if too many are waiting already.
    pub fn post_bytes(&self, bytes: Bytes, job: impl FnOnce(&mut Registry, Option<Bytes>) + Send + 'static) {
        self.post_sized(bytes.len(), bytes, job);
    }

    fn post_sized<T: Send + 'static>(
        &self,
        size: usize,
        value: T,
        job: impl FnOnce(&mut Registry, Option<T>) + Send + 'static,
    ) {
        if self.shared.backlog.load(Relaxed) > MAX_BACKLOG {
            return self.post(|registry| job(registry, None));
        }
        let shared = self.shared.clone();
        shared.backlog.fetch_add(size, Relaxed);
        self.post(move |registry| {
            shared.backlog.fetch_sub(size, Relaxed);
            job(registry, Some(value));
        });
    }

    pub fn problem(&self) -> Option<String> {
        let panics = self.shared.panics.load(Relaxed);
        (panics > 0).then(|| {
            format!("analysis failed {panics} time(s), which is a bug in sidewire; the traffic was relayed, and gateway.log names the place")
        })
    }
}

/// Feeds one HTTP exchange to the analyst. Both directions hold it, and the exchange closes when both let go.
pub struct Tap {
    id: ExchangeId,
    analyst: Analyst,
    ending: Mutex<Option<Ending>>,
    _work: TaskTrackerToken,
}

impl Tap {
    pub fn open(analyst: &Analyst, head: Head, entry: Entry, work: TaskTrackerToken) -> Arc<Self> {
        let id = next_id();
        analyst.post(move |registry| registry.open(id, Arc::new(head), entry));
        Arc::new(Self { id, analyst: analyst.clone(), ending: Mutex::new(None), _work: work })
    }

    /// The whole request body as it was sent, or only its `size` on an endpoint that is not analysed.
    pub fn request(&self, pieces: Vec<Bytes>, size: u64) {
        let id = self.id;
        self.analyst.post_sized(pieces.iter().map(Bytes::len).sum(), pieces, move |registry, pieces| {
            registry.request_body(id, pieces.map(spare::join), size)
        });
    }

    /// Runs `job` on this exchange, after everything posted so far. `None` if it panicked.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Registry, ExchangeId) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let id = self.id;
        self.analyst.call(move |registry| job(registry, id)).await?
    }

    pub fn sent(&self, size: u64) {
        let id = self.id;
        self.analyst.post(move |registry| registry.sent_bytes(id, size));
    }

    pub fn response(&self, status: u16, headers: HeaderMap) {
        let id = self.id;
        self.analyst.post(move |registry| registry.response(id, status, &headers));
    }

    pub fn chunk(&self, chunk: Bytes) {
        let id = self.id;
        self.analyst.post_bytes(chunk, move |registry, chunk| registry.chunk(id, chunk));
    }

    /// Records why the exchange ends. The first reason stands; with none, the client left.
    pub fn end(&self, ending: Ending) -> Ending {
        *lock(&self.ending).get_or_insert(ending)
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let (id, ending) = (self.id, self.end(Ending::ClientLeft));
        self.analyst.post(move |registry| registry.close(id, ending));
        self.analyst.shared.has_closed.notify_one();
    }
}
