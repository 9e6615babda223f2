//! Where the gateway gets its settings.

use std::sync::{Arc, Mutex};

use sidewire_api::{Home, failed_checks};
use sidewire_core::pricing::Listing;
use sidewire_core::settings::Settings;
use sidewire_os::file::Stamp;

use crate::catalogues::{self, Table};
use crate::sink::ledger::Ledger;
use crate::sync::lock;

const MOST_OF_AGENTS: usize = 2000;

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

/// Hands out the current settings with the stored prices and failed checks in them, and tells the ledger when they have changed.
#[derive(Clone)]
pub struct Config {
    home: Home,
    source: Arc<dyn Source>,
    ledger: Arc<Ledger>,
    applied: Arc<Mutex<Option<Applied>>>,
}

/// The settings that were last handed out, and what they were made of.
struct Applied {
    settings: Arc<Settings>,
    written: Arc<Settings>,
    /// Of the updated prices and the failed checks. Only this process writes the prices of agents.
    stamps: [Stamp; 2],
    problems: [Option<String>; 2],
}

impl Config {
    pub fn new(home: &Home, source: Box<dyn Source>, ledger: Arc<Ledger>) -> Self {
        Self { home: home.clone(), source: source.into(), ledger, applied: Arc::default() }
    }

    pub fn current(&self) -> Arc<Settings> {
        self.fresh(|applied| applied.settings.clone())
    }

    /// As of the last time that anyone asked. It reads no file after the first.
    pub fn last(&self) -> Arc<Settings> {
        let applied = lock(&self.applied).as_ref().map(|applied| applied.settings.clone());
        applied.unwrap_or_else(|| self.current())
    }

    pub fn problems(&self) -> impl Iterator<Item = Option<String>> {
        [self.source.problem()].into_iter().chain(self.fresh(|applied| applied.problems.clone()))
    }

    /// Takes an agent's price for a model on a route, for this gateway and later ones.
    pub fn learn(&self, key: String, listing: Listing) {
        self.fresh(|applied| {
            let known = &applied.settings.prices.of_agents;
            match known.find(&key) {
                Some(old) if old.cards == listing.cards => return,
                None if known.keys().count() >= MOST_OF_AGENTS => return,
                _ => {}
            }
            let catalogue = known.merged([(key, listing)].into());
            if let Err(error) = Table::OfAgents.write(&self.home, &catalogue) {
                tracing::warn!("an agent's price will not survive a restart: {error}");
            }
            Arc::make_mut(&mut applied.settings).prices.of_agents = Arc::new(catalogue);
        });
    }

    fn fresh<T>(&self, with: impl FnOnce(&mut Applied) -> T) -> T {
        // Held throughout, or of two threads the one with the older settings could apply them last.
        let mut applied = lock(&self.applied);
        let written = self.source.current();
        let stamps =
            [Table::Updated.path(&self.home), failed_checks::path(&self.home)].map(|it| Stamp::of(&it));
        let is_edited = applied.as_ref().is_none_or(|last| !Arc::ptr_eq(&last.written, &written));
        // A file that turns up after the start does not shorten the retention, but is the first word on it.
        if is_edited && (self.ledger.has_retention() || !self.source.is_absent()) {
            self.ledger.set_retention(written.ledger.retention.0);
        }
        applied.take_if(|last| is_edited || last.stamps != stamps);
        with(applied.get_or_insert_with(|| {
            let mut settings = Settings::clone(&written);
            let prices = catalogues::load(&self.home, &mut settings.prices).map(|fault| fault.to_string());
            let checks = failed_checks::load(&self.home).map(|read| settings.failed_checks = read);
            let problems = [prices, checks.err().map(|fault| fault.to_string())];
            Applied { settings: Arc::new(settings), written, stamps, problems }
        }))
    }
}
