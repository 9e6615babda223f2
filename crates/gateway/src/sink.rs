//! Where finished requests are counted.

pub mod ledger;
pub(crate) mod metrics;
