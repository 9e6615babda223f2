//! The thread that owns the [`Registry`]. The relay posts copies to it and never waits.
//!
//! Jobs run in the order they were posted. Because a chunk is posted before it is forwarded, whatever a client does
//! after seeing a reply finds that reply already analysed. A job that panics costs only its own analysis.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use bytes::Bytes;
use http::HeaderMap;
use tokio::sync::oneshot;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::exchange::{Ending, Entry, Head};
use crate::registry::{ExchangeId, Registry, next_id};
use crate::state::lock;

/// When this much waits to be analysed, further bodies are relayed without analysis.
const MAX_BACKLOG: usize = 256 << 20;

type Job = Box<dyn FnOnce(&mut Registry) + Send>;

#[derive(Default)]
struct Counters {
    backlog: AtomicUsize,
    panics: AtomicU64,
}

#[derive(Clone)]
pub struct Analyst {
    jobs: mpsc::Sender<Job>,
    counters: Arc<Counters>,
}

impl Analyst {
    pub fn start(mut registry: Registry) -> std::io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let counters = Arc::<Counters>::default();
        let shared = counters.clone();
        std::thread::Builder::new().name("analyst".into()).spawn(move || {
            for job in queue {
                if catch_unwind(AssertUnwindSafe(|| job(&mut registry))).is_err() {
                    shared.panics.fetch_add(1, Relaxed);
                }
            }
        })?;
        Ok(Self { jobs, counters })
    }

    pub fn post(&self, job: impl FnOnce(&mut Registry) + Send + 'static) {
        // The thread only ends when every sender is gone.
        let _ = self.jobs.send(Box::new(job));
    }

    /// Runs `job` after everything posted so far. `None` if it panicked.
    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Registry) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.post(move |registry| drop(answer.send(job(registry))));
        answered.await.ok()
    }

    /// Posts a job with its bytes, or with `None` if too many are waiting already.
    pub fn post_bytes(&self, bytes: Bytes, job: impl FnOnce(&mut Registry, Option<Bytes>) + Send + 'static) {
        if self.counters.backlog.load(Relaxed) > MAX_BACKLOG {
            return self.post(|registry| job(registry, None));
        }
        let counters = self.counters.clone();
        counters.backlog.fetch_add(bytes.len(), Relaxed);
        self.post(move |registry| {
            counters.backlog.fetch_sub(bytes.len(), Relaxed);
            job(registry, Some(bytes));
        });
    }

    pub fn problem(&self) -> Option<String> {
        let panics = self.counters.panics.load(Relaxed);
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
    pub fn request(&self, body: Bytes, size: u64) {
        let id = self.id;
        self.analyst.post_bytes(body, move |registry, body| registry.request_body(id, body, size));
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
    }
}
