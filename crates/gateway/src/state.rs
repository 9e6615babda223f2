//! What every connection of one gateway shares.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sidewire_api::{Consent, Egress, Status};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::analyst::Analyst;
use crate::checkpoints::Checkpoints;
use crate::config::Source;
use crate::feature::aside::Asides;
use crate::feature::aside::send_back::Mailboxes;
use crate::handover::Descriptors;
use crate::launches::Launches;
use crate::loans::Loans;
use crate::registry::Unsupported;
use crate::routes::Routes;
use crate::search::browse::Browsers;
use crate::sink::ledger::Ledger;
use crate::upstream::Upstreams;
use sidewire_core::settings::Settings;

pub struct State {
    pub address: SocketAddr,
    pub token: String,
    pub source: Box<dyn Source>,
    /// The settings that were last handed out, to notice a change.
    pub applied: Mutex<Option<Arc<Settings>>>,
    pub routes: Routes,
    pub upstreams: Upstreams,
    /// This process's own way out, for clients that bring none.
    pub egress: Arc<Egress>,
    /// What a successor takes over. `None` once the gateway has let go of it.
    pub descriptors: Mutex<Option<Descriptors>>,
    pub launches: Launches,
    pub loans: Loans,
    pub checkpoints: Checkpoints,
    pub browsers: Browsers,
    pub asides: Asides,
    pub mailboxes: Mailboxes,
    pub analyst: Analyst,
    pub ledger: Arc<Ledger>,
    pub last_used: Mutex<Instant>,
    /// Open exchanges, which a stop waits for.
    pub work: TaskTracker,
    /// Connections that may still bring a first request, which a stop waits for too.
    pub newcomers: TaskTracker,
    /// The gateway takes no new work.
    pub closing: CancellationToken,
    /// It closes because the user said so, and launchers must not bring it back.
    pub stopped_by_user: CancellationToken,
    /// Open streams are not waited for.
    pub cutting: CancellationToken,
    pub drained: CancellationToken,
}

impl State {
    pub fn settings(&self) -> Arc<Settings> {
        let current = self.source.current();
        let previous = lock(&self.applied).replace(current.clone());
        // A file that turns up after the start does not shorten the retention, but is the first word on it.
        if previous.is_none_or(|previous| !Arc::ptr_eq(&previous, &current))
            && (self.ledger.has_retention() || !self.source.is_absent())
        {
            self.ledger.set_retention(current.ledger.retention.0);
        }
        current
    }

    pub fn touch(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    pub async fn status(&self) -> Status {
        let settings = self.settings();
        let own = settings.clone();
        let known =
            self.analyst.call(move |registry| (registry.summaries(&own), registry.routes_off())).await;
        let (conversations, off) = known.unwrap_or_default();
        let lost = off.iter().filter(|(_, why)| *why == Unsupported::LostHistory);
        self.ledger.flush().await;
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            url: format!("http://{}", self.address),
            attached: self.launches.attached(),
            conversations,
            problems: [self.source.problem(), self.ledger.problem(), self.analyst.problem()]
                .into_iter()
                .flatten()
                .chain(lost.map(|(text, _)| format!("continuation is off on {text}")))
                .collect(),
            continuation: Consent {
                enabled: settings.continuation.enabled,
                allow_provider_storage: settings.continuation.allow_provider_storage,
                profiles: settings.continuation.profiles.iter().map(ToString::to_string).collect(),
                off: off.into_iter().map(|(text, _)| text).collect(),
            },
        }
    }
}

/// Every lock here guards a value that is whole between any two statements, so poisoning says nothing about it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
