//! `serve`, `start` and `stop`.

use std::io::{self, Write};

use sidewire_api::{Client, Home};
use sidewire_gateway::{Options, Server};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::args::{Format, Serve};
use crate::config::Watched;
use crate::{launch, output};

pub async fn serve(home: Home, args: Serve) -> anyhow::Result<()> {
    start_logging();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Past a file size limit, a write must fail as on a full disk, and not end the process.
    let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
    let settings = Box::new(Watched::open(&home, args.on_demand)?);
    let server =
        Server::bind(Options { home, listen: args.listen, on_demand: args.on_demand, settings }).await?;
    tracing::info!("listening on http://{}", server.address());
    let (first, interrupted) = tokio::sync::oneshot::channel();
    let signals = async {
        let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        next().await;
        tracing::info!("letting open streams finish; signal again to cut them");
        let _ = first.send(());
        next().await;
    };
    tokio::select! {
        () = server.run(async { drop(interrupted.await) }) => Ok(()),
        () = signals => anyhow::bail!("interrupted while streams were open"),
    }
}

/// Only sidewire's own messages are ever logged: libraries log URLs and headers, and a panic may quote a prompt.
fn start_logging() {
    let own = Targets::new().with_target("sidewire", Level::INFO);
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false);
    tracing_subscriber::registry().with(format.log_internal_errors(false)).with(own).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("a bug at {}", output::cell(panic.location()))));
}

pub async fn start(home: &Home, format: Format) -> anyhow::Result<()> {
    let client = launch::ensure_gateway(home).await?;
    let endpoint = client.endpoint();
    if format.json {
        output::json(
            &mut io::stdout(),
            &serde_json::json!({ "url": endpoint.url(), "token": endpoint.token }),
        )?;
    } else {
        writeln!(io::stdout(), "{}", endpoint.url())?;
    }
    Ok(())
}

pub async fn stop(home: &Home) -> anyhow::Result<()> {
    let Ok(client) = Client::find(home) else {
        output::note("The gateway is not running.");
        return Ok(());
    };
    let mut events = client.stop().await?;
    while let Some(status) = events.next().await? {
        for launch in status.attached {
            output::note(format_args!(
                "Warning: {} in {} is still attached, and needs a gateway; `sidewire start` brings it back.",
                launch.agent, launch.directory
            ));
        }
        if status
            .conversations
            .iter()
            .any(|conversation| matches!(&*conversation.state, "waiting" | "replying"))
        {
            output::note("Waiting for open replies to finish.");
        }
    }
    output::note("The gateway has stopped.");
    Ok(())
}

/// A gateway is never replaced unasked: that would drop its observations, and its agents may be busy.
pub fn other_version(home: &Home) -> Option<String> {
    let own = env!("CARGO_PKG_VERSION");
    let running = home.running().map(|endpoint| endpoint.version).filter(|version| version != own)?;
    Some(format!(
        "the running gateway is version {running} and this is {own}; replace it with `sidewire stop && sidewire start`"
    ))
}
