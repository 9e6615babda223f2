//! Where the gateway gets its settings.

use std::sync::{Arc, Mutex};

use sidewire_core::settings::Settings;

use crate::sink::ledger::Ledger;
use crate::sync::lock;

/// Where the gateway gets its settings. It asks before every request, so an edit applies at once.
pub trait Source: Send + Sync + 'static {
    fn current(&self) -> Arc<Settings>;

    /// Whether the settings are the defaults for want of a file.
    fn is_absent(&self) -> bool {
        false
    }

    /// Why the current settings are not the ones that the user last wrote.
    fn problem(&self) -> Option<String> {
        None
    }
}

impl Source for Arc<Settings> {
    fn current(&self) -> Arc<Settings> {
        self.clone()
    }
}

/// Hands out the current settings, and tells the ledger when they have changed.
#[derive(Clone)]
pub struct Config {
    source: Arc<dyn Source>,
    ledger: Arc<Ledger>,
    /// Those that were last handed out.
    applied: Arc<Mutex<Option<Arc<Settings>>>>,
}

impl Config {
    pub fn new(source: Box<dyn Source>, ledger: Arc<Ledger>) -> Self {
        Self { source: source.into(), ledger, applied: Arc::default() }
    }

    pub fn current(&self) -> Arc<Settings> {
        // Held throughout, or of two threads the one with the older settings could apply them last.
        let mut applied = lock(&self.applied);
        let current = self.source.current();
        // A file that turns up after the start does not shorten the retention, but is the first word on it.
        if applied.replace(current.clone()).is_none_or(|previous| !Arc::ptr_eq(&previous, &current))
            && (self.ledger.has_retention() || !self.source.is_absent())
        {
            self.ledger.set_retention(current.ledger.retention.0);
        }
        current
    }

    /// As of the last time that anyone asked. It reads no file.
    pub fn last(&self) -> Arc<Settings> {
        let applied = lock(&self.applied).clone();
        applied.unwrap_or_else(|| self.source.current())
    }

    pub fn problem(&self) -> Option<String> {
        self.source.problem()
    }
}
