//! `demo`: a tour of the real gateway, between a scripted agent and the simulated provider.
//!
//! Only words are scripted. Every figure comes from the gateway or the simulator in that run, and nothing of the
//! user's is read or written.

mod agent;
mod scenes;
mod view;

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use sidewire_api::Why;
use sidewire_core::settings::Settings;
use sidewire_os::signal::{Signal, Signals};
use sidewire_sim::Sim;

use self::scenes::Stage;
use super::scratch::Scratch;
use crate::args::Format;
use crate::output;

#[derive(Serialize)]
struct Tour {
    provider: &'static str,
    aside: scenes::Aside,
    miss: Why,
    continuation: scenes::Continuation,
    compaction: scenes::Compaction,
}

pub async fn demo(format: Format) -> Result<()> {
    // A signal ends the tour, and the program only once the folder is gone.
    let mut signals = Signals::catch(&[Signal::Interrupt, Signal::Terminate, Signal::HangUp])?;

    let sim = Sim::start_on(0).await.context("cannot listen on loopback")?;
    let scratch = Scratch::start("demo", Arc::new(settings(&sim)?)).await?;
    let stage = Stage::new(&scratch, sim);
    let toured = tokio::select! {
        outcome = tour(&stage, format) => Ok(outcome),
        signal = signals.next() => Err(signal),
    };
    drop(stage);
    scratch.close().await?;
    toured.unwrap_or_else(|signal| Ok(signal.die()?))
}

fn settings(sim: &Sim) -> Result<Settings> {
    Ok(toml::from_str(&format!(
        "routes.simulator.url = '{}'
         continuation.enabled = true
         compaction.mode = 'native'",
        sim.url()
    ))?)
}

async fn tour(stage: &Stage<'_>, format: Format) -> Result<()> {
    let (aside, agent) = stage.aside().await?;
    let miss = stage.miss(agent).await?;
    let (continuation, agent) = stage.continuation().await?;
    let compaction = stage.compaction(agent).await?;
    let tour = Tour { provider: "simulated", aside, miss, continuation, compaction };
    Ok(if format.json { output::json(&mut io::stdout(), &tour) } else { view::print(&tour) }?)
}
