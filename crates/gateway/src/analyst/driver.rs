//! The analyst's thread: gives the engine its inputs and ticks, and passes each output on. An input that makes it
//! panic costs only its own analysis.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use sidewire_api::Home;
use sidewire_core::effect::Effect;
use sidewire_core::engine::{Answer, Engine, Input, Output, Ticket};
use sidewire_core::settings::Settings;
use sidewire_core::time::Time;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::heap::Heap;
use super::{Job, Posted, Shared};
use crate::clock;
use crate::config::Config;
use crate::sink::{Sink, ledger};

pub struct Driver {
    engine: Engine,
    config: Config,
    /// Those that the engine has.
    settings: Arc<Settings>,
    sinks: Vec<Arc<dyn Sink>>,
    effects: UnboundedSender<Effect>,
    unanswered: HashMap<Ticket, oneshot::Sender<Answer>>,
    tickets: u64,
    shared: Arc<Shared>,
}

impl Driver {
    pub fn new(
        (engine, settings): (Engine, Arc<Settings>),
        config: Config,
        sinks: Vec<Arc<dyn Sink>>,
        effects: UnboundedSender<Effect>,
        shared: Arc<Shared>,
    ) -> Self {
        Self { engine, config, settings, sinks, effects, unanswered: HashMap::new(), tickets: 0, shared }
    }

    /// It begins with what `home`'s ledger has of earlier gateways. If that cannot be read, its writer says why.
    pub fn run(mut self, home: &Home, queue: &Receiver<Vec<Posted>>) {
        let (stored, quotas) = ledger::restore(home).unwrap_or_default();
        self.guarded(clock::now(), Job::Input(Input::Restored(stored, quotas)));
        let mut heap = Heap::default();
        loop {
            let received = match self.engine.deadline().into_iter().chain(heap.next_look).min() {
                Some(deadline) => queue.recv_timeout(deadline.saturating_sub(clock::now().uptime)),
                None => queue.recv().map_err(RecvTimeoutError::from),
            };
            let mut batch = match received {
                Ok(batch) => batch,
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let now = clock::now();
            let is_due = self.engine.deadline().is_some_and(|deadline| deadline <= now.uptime);
            batch.extend(is_due.then_some(Posted { time: now, job: Job::Input(Input::Tick), size: 0 }));
            // The relay has looked at the configuration for each request. Nobody has for a timer or a control call.
            let is_traffic = !is_due && batch.iter().all(|it| matches!(it.job, Job::Input(_)));
            let settings = if is_traffic { self.config.last() } else { self.config.current() };
            if !Arc::ptr_eq(&settings, &self.settings) {
                self.settings = settings.clone();
                self.guarded(now, Job::Input(Input::Settings(settings)));
            }
            let has_inputs = batch.iter().any(|posted| !matches!(posted.job, Job::Read(_)));
            for Posted { time, job, size } in batch {
                self.shared.backlog.fetch_sub(size, Relaxed);
                self.guarded(time, job);
            }
            self.shared.is_stuck.store(false, Relaxed);
            if has_inputs {
                self.shared.changes.send_replace(());
            }
            heap.tend(clock::now().uptime, has_inputs, &self.engine.budget());
        }
    }

    fn guarded(&mut self, time: Time, job: Job) {
        if catch_unwind(AssertUnwindSafe(|| self.handle(time, job))).is_err() {
            self.shared.panics.fetch_add(1, Relaxed);
            self.pass_outputs_on();
            // Whoever asked for what failed must not wait for ever.
            self.unanswered.retain(|&ticket, _| self.engine.is_pending(ticket));
        }
    }

    fn handle(&mut self, time: Time, job: Job) {
        let input = match job {
            Job::Read(read) => return read(&self.engine, clock::now()),
            Job::Input(input) => input,
            Job::Command(command, answer) => {
                self.tickets += 1;
                self.unanswered.insert(Ticket(self.tickets), answer);
                Input::Command(Ticket(self.tickets), command)
            }
        };
        self.engine.handle(time, input);
        self.pass_outputs_on();
    }

    fn pass_outputs_on(&mut self) {
        while let Some(output) = self.engine.poll() {
            match output {
                Output::Recorded(record) => {
                    self.sinks.iter().for_each(|sink| sink.count(&record, &self.settings))
                }
                Output::Store(stored) => self.sinks.iter().for_each(|sink| sink.store(&stored)),
                Output::Answer(ticket, answer) => {
                    if let Some(to) = self.unanswered.remove(&ticket) {
                        let _ = to.send(answer);
                    }
                }
                // Nobody takes them once the gateway is closing.
                Output::Effect(effect) => drop(self.effects.send(effect)),
            }
        }
    }
}
