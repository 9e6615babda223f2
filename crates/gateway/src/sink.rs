//! Where finished requests are counted. Each sink gets every [`Record`].

pub mod ledger;
pub(crate) mod metrics;
pub(crate) mod telemetry;

use sidewire_core::engine::Stored;
use sidewire_core::record::Record;
use sidewire_core::settings::Settings;

pub(crate) trait Sink: Send + Sync {
    /// It runs on the analyst's thread, so it must not wait for a disk or a network.
    fn count(&self, record: &Record, settings: &Settings);

    /// For a sink that the next gateway reads.
    fn store(&self, _stored: &Stored) {}
}

impl Sink for ledger::Ledger {
    fn count(&self, record: &Record, _: &Settings) {
        self.record(ledger::Entry { row: record.row(), billing: record.billing.clone() });
    }

    fn store(&self, stored: &Stored) {
        self.keep(stored.clone());
    }
}
