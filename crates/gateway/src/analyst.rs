//! Feeds the engine, which lives on a thread of its own. The relay posts copies. It waits only to plan a
//! rewrite, and to read on in a reply or a socket while too many chunks are queued: their usage must not be lost.
//!
//! Inputs are handled in the order they were posted. Because a chunk is posted before it is forwarded, whatever a
//! client does after seeing a reply finds that reply already analysed.
//!
//! Waking a thread costs more than relaying an event, so what is posted is handed over together: when somebody waits
//! for a result, once an exchange's last bytes are written, when much has gathered, and otherwise after a moment.

mod driver;
mod heap;
mod pages;
mod tap;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sidewire_api::{Home, random_id};
use sidewire_core::budget::Budget;
use sidewire_core::effect::Effect;
use sidewire_core::engine::{Answer, Command, Engine, Input};
use sidewire_core::time::Time;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::timeout;

use self::driver::Driver;
pub use self::tap::Tap;
use crate::clock;
use crate::config::Config;
use crate::sink::Sink;
use crate::sync::lock;

/// When this much is queued, chunks wait for the analyst. Bodies are not counted: they are charged to the budget.
const MAX_BACKLOG: usize = 8 << 20;
/// An analyst that has not caught up by then is no longer waited for, and chunks are skipped until it has.
const PATIENCE: Duration = Duration::from_secs(10);
/// What is queued for a job, beside its bytes.
const JOB: usize = 512;
const BATCH: usize = 256 << 10;
/// While somebody watches for changes, and otherwise.
const MOMENTS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];
/// For whoever gets no answer.
pub const FAILED: &str = "the gateway failed; see `sidewire status`";

type Reader = Box<dyn FnOnce(&Engine, Time) + Send>;

enum Job {
    Input(Input),
    Command(Box<Command>, oneshot::Sender<Answer>),
    Read(Reader),
}

struct Posted {
    time: Time,
    job: Job,
    /// What it adds to the backlog.
    size: usize,
}

#[derive(Default)]
struct Shared {
    /// With its size.
    posted: Mutex<(Vec<Posted>, usize)>,
    has_posted: Notify,
    is_due: Notify,
    changes: watch::Sender<()>,
    backlog: AtomicUsize,
    is_stuck: AtomicBool,
    panics: AtomicU64,
    relays: AtomicU64,
}

#[derive(Clone)]
pub struct Analyst {
    batches: mpsc::Sender<Vec<Posted>>,
    shared: Arc<Shared>,
    pub(crate) budget: Budget,
}

impl Analyst {
    pub(crate) fn start(
        home: Home,
        config: Config,
        sinks: Vec<Arc<dyn Sink>>,
        effects: UnboundedSender<Effect>,
    ) -> std::io::Result<Self> {
        let (batches, queue) = mpsc::channel();
        let settings = config.last();
        let engine = Engine::new(settings.clone(), random_id(16).as_bytes(), pages::allocate);
        let analyst = Self { batches, shared: Arc::default(), budget: engine.budget() };
        let driver = Driver::new((engine, settings), config, sinks, effects, analyst.shared.clone());
        std::thread::Builder::new().name("analyst".into()).spawn(move || driver.run(&home, &queue))?;
        let timer = analyst.clone();
        tokio::spawn(async move {
            loop {
                timer.shared.has_posted.notified().await;
                let moment = MOMENTS[usize::from(timer.shared.changes.is_closed())];
                let _ = timeout(moment, timer.shared.is_due.notified()).await;
                timer.hand_over();
            }
        });
        Ok(analyst)
    }

    pub fn post(&self, input: Input) {
        self.push(Job::Input(input), 0);
    }

    /// `None` if the engine failed.
    pub async fn command(&self, command: Command) -> Option<Answer> {
        let (answer, answered) = oneshot::channel();
        self.push(Job::Command(Box::new(command), answer), 0);
        self.hand_over();
        answered.await.ok()
    }

    /// Reads the engine after everything posted so far. `None` if that failed.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine, Time) -> T + Send + 'static,
    ) -> Option<T> {
        let (answer, answered) = oneshot::channel();
        self.push(Job::Read(Box::new(move |engine, now| drop(answer.send(read(engine, now))))), 0);
        self.hand_over();
        answered.await.ok()
    }

    /// Resolves when the sinks have everything posted so far.
    pub async fn catch_up(&self) {
        self.read(|_, _| ()).await;
    }

    /// It fires when the engine has had more inputs.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    pub fn problem(&self) -> Option<String> {
        let panics = self.shared.panics.load(Relaxed);
        (panics > 0).then(|| {
            format!("analysis failed {panics} time(s), which is a bug in sidewire; the traffic was relayed, and gateway.log names the place")
        })
    }

    fn has_room(&self) -> bool {
        self.shared.backlog.load(Relaxed) <= MAX_BACKLOG
    }

    /// What to wait for before another chunk is read, if anything.
    fn room(&self) -> Option<BoxFuture<'static, ()>> {
        let analyst = (!self.has_room() && !self.shared.is_stuck.load(Relaxed)).then(|| self.clone())?;
        Some(Box::pin(async move {
            if timeout(PATIENCE, analyst.catch_up()).await.is_err() {
                analyst.shared.is_stuck.store(true, Relaxed);
            }
        }))
    }

    fn push(&self, job: Job, size: usize) {
        self.push_at(clock::now(), job, size);
    }

    fn push_at(&self, time: Time, job: Job, size: usize) {
        let size = JOB + size;
        self.shared.backlog.fetch_add(size, Relaxed);
        let (posted, sum) = &mut *lock(&self.shared.posted);
        if posted.is_empty() {
            self.shared.has_posted.notify_one();
        }
        posted.push(Posted { time, job, size });
        *sum += size;
        if *sum > BATCH {
            self.shared.is_due.notify_one();
        }
    }

    fn hand_over(&self) {
        let mut posted = lock(&self.shared.posted);
        if !posted.0.is_empty() {
            // The thread only ends when every sender is gone.
            let _ = self.batches.send(std::mem::take(&mut *posted).0);
        }
    }
}
