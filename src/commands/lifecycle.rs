//! `start`, `restart` and `stop`.

use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use sidewire_api::{Client, Error, Events, Home, Status};
use sidewire_os::signal::Signal;
use tokio::time::{sleep, timeout};

use crate::args::Format;
use crate::daemon;
use crate::daemon::presence::Presence;
use crate::output;

/// How long a gateway gets to answer, or to end, before the next stronger means is used.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long `stop` waits before it says why.
const SILENCE: Duration = Duration::from_millis(500);

pub async fn start(home: &Home, format: Format) -> anyhow::Result<()> {
    announce(&daemon::ensure_gateway(home).await?, format)
}

pub async fn restart(home: &Home, format: Format) -> anyhow::Result<()> {
    if let Ok(running) = Client::find(home) {
        if let Ok(Ok(_)) = timeout(PATIENCE, running.status()).await {
            return announce(&daemon::replace_gateway(home).await?, format);
        }
        terminate(home, running.endpoint().pid).await;
    }
    start(home, format).await
}

pub fn announce(client: &Client, format: Format) -> anyhow::Result<()> {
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

/// Returns once no gateway will touch the state folder again, so that it can be copied or deleted.
pub async fn stop(home: &Home, force: bool) -> anyhow::Result<()> {
    // In this order, a gateway that is just starting either finds the mark or is in the list.
    daemon::mark_stopped(home);
    let (mut ending, running) = (Presence::all(home), Client::find(home).ok());
    if ending.is_empty() && running.is_none() {
        output::note("The gateway is not running.");
        return Ok(());
    }
    let (mut answered, mut draining) = (None, None);
    if let Some(client) = running {
        let asked = async {
            let mut events = client.stop().await?;
            Ok::<_, Error>((events.next().await?, events))
        };
        match timeout(PATIENCE, asked).await {
            Ok(Ok((status, events))) => {
                (answered, draining) = (status.as_ref().map(|status| status.pid), Some(events));
                status.into_iter().for_each(describe);
            }
            Err(_) if !force => anyhow::bail!("the gateway does not answer; `sidewire stop --force` ends it"),
            _ => terminate(home, client.endpoint().pid).await,
        }
    }
    // Unlike a control call, a signal reaches a gateway that does not hold the address: not yet, or no longer.
    if force {
        for signal in [Signal::Abandon, Signal::Kill] {
            Presence::all(home).into_iter().for_each(|pid| signal.send_to(pid));
            let _ = timeout(PATIENCE, until(|| Presence::all(home).is_empty())).await;
        }
    } else {
        let is_untold = |pid: &u32| ending.contains(pid) && Some(*pid) != answered;
        Presence::all(home).into_iter().filter(is_untold).for_each(|pid| Signal::Finish.send_to(pid));
        ending.extend(answered);
        let mut all_ended = pin!(ended(home, &ending, draining));
        if timeout(SILENCE, &mut all_ended).await.is_err() {
            output::note("Waiting for open replies to finish; `sidewire stop --force` cuts them.");
            all_ended.await;
        }
    }
    output::note("The gateway has stopped.");
    Ok(())
}

fn describe(status: Status) {
    for launch in status.attached {
        output::note(format_args!(
            "{} in {} carries on direct, unrecorded, until `sidewire start`.",
            launch.agent, launch.directory
        ));
    }
}

async fn ended(home: &Home, gateways: &[u32], draining: Option<Events<Status>>) {
    // On a full disk a gateway may have no presence, and then the end of this stream is the only sign.
    if let Some(mut events) = draining {
        while let Ok(Some(_)) = events.next().await {}
    }
    until(|| !Presence::all(home).iter().any(|pid| gateways.contains(pid))).await;
}

/// Makes a gateway that takes no control call let go of its address.
async fn terminate(home: &Home, pid: u32) {
    let is_gone = || home.running().is_none_or(|running| running.pid != pid);
    for signal in [Signal::Terminate, Signal::Kill] {
        if !is_gone() {
            signal.send_to(pid);
            let _ = timeout(PATIENCE, until(is_gone)).await;
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        sleep(Duration::from_millis(10)).await;
    }
}

/// A gateway is never replaced unasked: that would drop its observations.
pub fn other_version(home: &Home) -> Option<String> {
    let this = env!("CARGO_PKG_VERSION");
    let running = home.running().map(|endpoint| endpoint.version).filter(|version| version != this)?;
    Some(format!(
        "the running gateway is version {running} and this is {this}; replace it with `sidewire restart`"
    ))
}
