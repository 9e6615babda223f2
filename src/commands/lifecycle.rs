//! `start`, `restart` and `stop`.

use std::io::{self, Write};
use std::time::Duration;

use sidewire_api::{Client, Error, Home, Status};
use sidewire_os::signal::Signal;
use tokio::time::{sleep, timeout};

use crate::args::Format;
use crate::daemon;
use crate::daemon::presence::Presence;
use crate::output;

/// How long a gateway gets to answer, or to end, before the next stronger means is used.
const PATIENCE: Duration = Duration::from_secs(3);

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
    // Listed first, so that a gateway which starts from now on is either stopped or not waited for.
    let mut ending = Presence::all(home);
    let running = Client::find(home).ok();
    daemon::mark_stopped(home);
    if running.is_none() && ending.is_empty() {
        output::note("The gateway is not running.");
        return Ok(());
    }
    let newest = running.as_ref().map(|client| client.endpoint().pid);
    if !force && ending.iter().any(|&pid| Some(pid) != newest) {
        output::note(
            "Waiting for an earlier gateway's replies to finish; `sidewire stop --force` cuts them.",
        );
    }
    ending.extend(newest);
    if let Some(client) = running {
        let asked = async {
            let mut events = client.stop().await?;
            Ok::<_, Error>((events.next().await?, events))
        };
        match timeout(PATIENCE, asked).await {
            Ok(Ok((status, mut events))) => {
                status.into_iter().for_each(|status| describe(status, force));
                // However the stream ends, the replies have. On a full disk there is no presence to wait for.
                while !force && matches!(events.next().await, Ok(Some(_))) {}
            }
            Err(_) if !force => anyhow::bail!("the gateway does not answer; `sidewire stop --force` ends it"),
            _ => terminate(home, client.endpoint().pid).await,
        }
    }
    if force {
        // Unlike a control call, a signal reaches a gateway that has already let go of its address.
        for signal in [Signal::Abandon, Signal::Kill] {
            Presence::all(home).into_iter().for_each(|pid| signal.send_to(pid));
            let _ = timeout(PATIENCE, until(|| Presence::all(home).is_empty())).await;
        }
    } else {
        until(|| !Presence::all(home).iter().any(|pid| ending.contains(pid))).await;
    }
    output::note("The gateway has stopped.");
    Ok(())
}

fn describe(status: Status, force: bool) {
    for launch in status.attached {
        output::note(format_args!(
            "{} in {} carries on direct, unrecorded, until `sidewire start`.",
            launch.agent, launch.directory
        ));
    }
    if !force && status.conversations.iter().any(|it| matches!(&*it.state, "waiting" | "replying")) {
        output::note("Waiting for open replies to finish; `sidewire stop --force` cuts them.");
    }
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
