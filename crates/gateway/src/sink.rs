//! Where finished requests are counted. Each sink gets every [`Record`].

pub mod ledger;
pub(crate) mod metrics;

use sidewire_core::record::Record;
use sidewire_core::settings::Settings;

pub(crate) trait Sink: Send + Sync {
    /// It runs on the analyst's thread, so it must not wait for a disk or a network.
    fn count(&self, record: &Record, settings: &Settings);
}

impl Sink for ledger::Ledger {
    fn count(&self, record: &Record, _: &Settings) {
        self.record(record.row());
    }
}
