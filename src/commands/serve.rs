//! `serve`: the gateway's process.

use std::io;
use std::time::Duration;

use sidewire_api::{Client, Home};
use sidewire_gateway::{Options, Server};
use sidewire_os::daemon::raise_descriptor_limit;
use sidewire_os::signal::{Signal, Signals, survive_file_size_limit};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::args::Serve;
use crate::config::Watched;
use crate::daemon;
use crate::daemon::presence::Presence;
use crate::listener::folder;
use crate::output;

const SWEEP: Duration = Duration::from_secs(30);

pub async fn serve(home: Home, args: Serve) -> anyhow::Result<()> {
    start_logging();
    raise_descriptor_limit();
    let mut interruptions = Signals::catch(&[Signal::Interrupt, Signal::Terminate])?;
    let mut finish = Signals::catch(&[Signal::Finish])?;
    let mut force = Signals::catch(&[Signal::Abandon])?;
    survive_file_size_limit()?;
    // Before the mark is read, so that a `stop` either sees this process or is seen by it. On a full disk it serves
    // all the same.
    let _presence = Presence::announce(&home);
    let was_stopped = daemon::is_stopped(&home);
    anyhow::ensure!(!(args.on_demand && was_stopped), "`sidewire stop` was run while it started");
    let settings = Box::new(Watched::open(&home, args.on_demand)?);
    let options = Options { home: home.clone(), listen: args.listen, on_demand: args.on_demand, settings };
    let server = match Client::find(&home) {
        Ok(running) if args.replace => Server::replace(running, options).await?,
        _ => Server::bind(options).await?,
    };
    // A mark that has come since is meant for this gateway.
    if was_stopped {
        daemon::unmark_stopped(&home);
    }
    tracing::info!("listening on http://{}", server.address());
    tokio::spawn(async move {
        loop {
            folder::sweep(&home);
            tokio::time::sleep(SWEEP).await;
        }
    });
    let (cutter, (first, interrupted)) = (server.cutter(), tokio::sync::oneshot::channel());
    let signals = tokio::spawn(async move {
        let twice = async {
            interruptions.next().await;
            tracing::info!("letting open streams finish; signal again to cut them");
            let _ = first.send(());
            interruptions.next().await;
        };
        let was_interrupted = tokio::select! { () = twice => true, _ = force.next() => false };
        cutter.cancel();
        was_interrupted
    });
    let stopped_by_user = server.stopped_by_user();
    let told_to_end = async {
        tokio::select! { _ = interrupted => {}, _ = finish.next() => stopped_by_user.cancel() }
    };
    server.run(told_to_end).await;
    anyhow::ensure!(!(signals.is_finished() && signals.await?), "interrupted while streams were open");
    Ok(())
}

/// Only sidewire's own messages are ever logged: libraries log URLs and headers, and a panic may quote a prompt.
fn start_logging() {
    let targets = Targets::new().with_target("sidewire", Level::INFO);
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false);
    tracing_subscriber::registry().with(format.log_internal_errors(false)).with(targets).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("a bug at {}", output::cell(panic.location()))));
}
