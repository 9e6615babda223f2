//! What every command does before it reads the ledger.

use sidewire_api::{Client, Home};
use sidewire_core::settings::Settings;
use sidewire_gateway::catalogues;
use sidewire_gateway::sink::ledger;

use crate::{config, output};

/// With the stored prices in them.
pub fn settings(home: &Home) -> anyhow::Result<Settings> {
    let (_, mut settings) = config::read(&home.config_file())?;
    match catalogues::load(home, &mut settings.prices) {
        Some(fault) => Err(fault.into()),
        None => Ok(settings),
    }
}

/// Has a running gateway write out its queue, and prices the rows whose prices have become known. Returns how many.
pub async fn bring_up_to_date(home: &Home) -> usize {
    if let Ok(client) = Client::find(home) {
        let _ = client.status().await;
    }
    // A row keeps the cost that it gets, so none is priced from half of the prices.
    let repriced = settings(home).map(|settings| ledger::reprice(home, &settings.prices));
    match repriced {
        // What is wrong with the ledger is for its reader to say, if it hinders that too.
        Ok(count) => count.unwrap_or(0),
        Err(error) => {
            output::note(format_args!("Warning: unpriced requests stay so for now: {error:#}"));
            0
        }
    }
}
