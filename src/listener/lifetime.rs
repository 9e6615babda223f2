//! How long a listener lasts: while `run` does, then while its agent does in the background, and then while any
//! process still has its address.

use std::sync::Arc;
use std::time::Duration;

use sidewire_os::process::Process;
use sidewire_os::signal::Signal;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::attachment;
use super::protocol::{Channel, FromListener, FromRun};
use super::session::Session;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long an agent whose `run` was killed gets to restore the terminal.
const PARTING: Duration = Duration::from_secs(2);

pub async fn last(session: &Arc<Session>, mut channel: Channel) {
    let attached = tokio::spawn(attachment::keep(session.clone()));
    loop {
        match channel.receive().await {
            Some(FromRun::Started(pid)) => _ = session.launched.set(pid),
            Some(FromRun::Ended) => break,
            None => break end_agent(session).await,
        }
    }
    attachment::catch_up(&session.home).await;
    let in_background = holds(session, has_agent).await;
    if !in_background {
        session.folder.retire_settings();
        attached.abort();
    }
    let _ =
        channel.send(&FromListener::Summary { notices: session.notices(in_background), in_background }).await;
    if in_background {
        outlast(session, has_agent).await;
        session.folder.retire_settings();
        attached.abort();
    }
    outlast(session, is_known).await;
}

/// `run` was killed, which without us would have killed the agent.
async fn end_agent(session: &Session) {
    // On Windows it has, and the id may already be another process's.
    let Some(&pid) = session.launched.get().filter(|_| !sidewire_os::IS_WINDOWS) else { return };
    Signal::Terminate.send_to(pid);
    Signal::Resume.send_to(pid);
    let deadline = tokio::time::Instant::now() + PARTING;
    while Process::with_id(pid).is_some() {
        if tokio::time::Instant::now() > deadline {
            Signal::Kill.send_to(pid);
        }
        sleep(Duration::from_millis(20)).await;
    }
}

type Condition = fn(&Session, &[Process]) -> bool;

fn has_agent(session: &Session, processes: &[Process]) -> bool {
    let agent = &session.profile;
    agent.is_in_background(processes)
        || processes.iter().any(|process| agent.was_told(process) || session.agent_pid() == Some(process.pid))
}

fn is_known(session: &Session, processes: &[Process]) -> bool {
    let address = session.address.to_string();
    !session.connections.is_empty()
        || processes.iter().any(|it| it.has_variable_with(&address) || it.has_argument_with(&address))
}

async fn holds(session: &Arc<Session>, condition: Condition) -> bool {
    let session = session.clone();
    spawn_blocking(move || condition(&session, &Process::all())).await.unwrap_or(true)
}

/// Returns once the condition has failed twice running: a process that is just starting another may be missed.
async fn outlast(session: &Arc<Session>, condition: Condition) {
    let mut pause = FIRST_PAUSE;
    loop {
        if !holds(session, condition).await {
            sleep(FIRST_PAUSE).await;
            if !holds(session, condition).await {
                return;
            }
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
