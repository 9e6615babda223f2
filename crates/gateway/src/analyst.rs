//! Feeds the engine, which lives on a thread of its own. The relay posts copies, and waits only to plan a rewrite.
//!
//! Inputs are handled in the order they were posted. Because a chunk is posted before it is forwarded, whatever a
//! client does after seeing a reply finds that reply already analysed.
//!
//! Waking a thread costs more than relaying an event, so what is posted is handed over together: when somebody waits
//! for a result, once an exchange's last bytes are written, and otherwise after a moment.

mod driver;
mod tap;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use bytes::Bytes;
use sidewire_api::Home;
use sidewire_core::effect::Effect;
use sidewire_core::engine::{Answer, Command, Engine, Input};
use sidewire_core::id::RelayId;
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

/// When this much waits to be analysed, further bodies are relayed without analysis.
const MAX_BACKLOG: usize = 256 << 20;
const MOMENT: Duration = Duration::from_millis(10);
/// For whoever gets no answer.
pub const FAILED: &str = "the gateway failed; see `sidewire status`";

type Reader = Box<dyn FnOnce(&Engine, Time) + Send>;

enum Job {
    Input(Input),
    /// A request's body as it was read. It is joined on the analyst's thread.
    Body(RelayId, Vec<Bytes>, u64),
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
    posted: Mutex<Vec<Posted>>,
    has_posted: Notify,
    has_closed: Notify,
    changes: watch::Sender<()>,
    backlog: AtomicUsize,
    panics: AtomicU64,
    relays: AtomicU64,
}

#[derive(Clone)]
pub struct Analyst {
    batches: mpsc::Sender<Vec<Posted>>,
    shared: Arc<Shared>,
}

impl Analyst {
    pub(crate) fn start(
        home: Home,
        config: Config,
        sinks: Vec<Arc<dyn Sink>>,
        effects: UnboundedSender<Effect>,
    ) -> std::io::Result<Self> {
        let (batches, queue) = mpsc::channel();
        let analyst = Self { batches, shared: Arc::default() };
        let driver = Driver::new(config, sinks, effects, analyst.shared.clone());
        std::thread::Builder::new().name("analyst".into()).spawn(move || driver.run(&home, &queue))?;
        let timer = analyst.clone();
        tokio::spawn(async move {
            loop {
                timer.shared.has_posted.notified().await;
                let _ = timeout(MOMENT, timer.shared.has_closed.notified()).await;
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

    fn push(&self, job: Job, size: usize) {
        self.push_at(clock::now(), job, size);
    }

    fn push_at(&self, time: Time, job: Job, size: usize) {
        self.shared.backlog.fetch_add(size, Relaxed);
        let mut posted = lock(&self.shared.posted);
        if posted.is_empty() {
            self.shared.has_posted.notify_one();
        }
        posted.push(Posted { time, job, size });
    }

    fn hand_over(&self) {
        let mut posted = lock(&self.shared.posted);
        if !posted.is_empty() {
            // The thread only ends when every sender is gone.
            let _ = self.batches.send(std::mem::take(&mut posted));
        }
    }
}
