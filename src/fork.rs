//! The process that runs an agent's fork for one question. It has the asker's environment, and outlives a panel.
//!
//! The gateway takes the answer from the wire. This only starts the agent, says if it gives up, and ends it.

mod typist;

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::OptionFuture;
use serde::Deserialize;
use sidewire_api::{Client, Events, ForkExit, ForkJob, Home};
use sidewire_core::agent::tools;
use sidewire_core::wire::json::Json;
use sidewire_os::child::Group;
use sidewire_os::process::Variables;
use sidewire_os::signal::Signal;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use self::typist::Typist;
use crate::agents::forking::{Input, Target};
use crate::background;

/// How long the agent gets to end in good order.
const PARTING: Duration = Duration::from_secs(2);
const SHOWN_LINES: usize = 5;

/// It ends when the fork has left nothing behind.
pub fn start(ticket: &str) -> Result<tokio::process::Child> {
    start_with(ticket, None)
}

/// As [`start`], with these variables in place of the asker's.
pub fn start_with(ticket: &str, variables: Option<Variables>) -> Result<tokio::process::Child> {
    let mut command = background::command(&["internal", "fork", ticket])?;
    if let Some(variables) = variables {
        command.env_clear().envs(variables);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    sidewire_os::daemon::spawn(&mut command).context("cannot start the agent's fork")
}

pub async fn run(home: &Home, ticket: String) -> Result<()> {
    let client = Client::find(home)?;
    let mut question = client.forks().take(&ticket).await?;
    let job = question.next().await?.context("the question is over")?;
    let folder = tempfile::Builder::new().prefix("sidewire-").tempdir()?;
    let target = Target::of(&job.session, &job.arguments).map(|it| Target { prompt: job.prompt, ..it });
    let ran = match &target {
        Some(target) => supervise(target, &ticket, folder.path(), &mut question).await,
        None => Ok(Some("its session has an id that cannot be passed to it".into())),
    };
    if let Some(message) = ran.unwrap_or_else(|error| Some(format!("{error:#}"))) {
        let _ = client.forks().end(&ForkExit { ticket: ticket.clone(), message }).await;
    }
    if let Some((target, args)) =
        target.and_then(|it| (it.forking.remove)(folder.path()).map(|args| (it, args)))
    {
        target.command(&ticket, &args)?.stdin(Stdio::null()).status().await?;
    }
    Ok(())
}

/// Returns the agent's last words if it ends before the question does.
async fn supervise(
    target: &Target,
    ticket: &str,
    folder: &Path,
    question: &mut Events<ForkJob>,
) -> Result<Option<String>> {
    let mut command = target.command(ticket, &(target.forking.fork)(target, folder)?)?;
    // It has no name, since agents print what they read.
    let mut printed = tempfile::tempfile_in(folder)?;
    command.env("SIDEWIRE_FORK_FOLDER", folder).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
    sidewire_os::child::lead_group(command.as_std_mut());
    let mut typist = None;
    match target.input(folder)? {
        Input::Piped => {}
        Input::Given => _ = command.stdin(Stdio::null()),
        Input::GivenInTerminal => {
            let mut terminal = sidewire_os::terminal::attach(command.as_std_mut())?;
            std::thread::spawn(move || {
                // Windows ends a terminal whose keyboard has gone.
                let _keyboard = terminal.keyboard;
                io::copy(&mut terminal.screen, &mut io::sink())
            });
        }
        Input::Typed { lines, log } => typist = Some(Typist::seat(command.as_std_mut(), lines, log)?),
    }
    let mut agent = command.spawn()?;
    drop(command);
    let group = Group::led_by(agent.id().context("it has ended at once")?)?;
    if let Some(mut stdin) = agent.stdin.take() {
        let prompt = target.prompt.clone();
        tokio::spawn(async move { stdin.write_all(prompt.as_bytes()).await });
    }
    let mut failure = None;
    let status = tokio::select! {
        status = agent.wait() => Some(status?),
        Some(Err(error)) = OptionFuture::from(typist.as_mut().map(Typist::submit)) => {
            failure = Some(format!("{error:#}"));
            None
        }
        _ = question.next() => None,
    };
    group.send(Signal::Terminate);
    let _ = timeout(PARTING, agent.wait()).await;
    group.send(Signal::Kill);
    let Some(status) = status else { return Ok(failure) };
    io::Seek::rewind(&mut printed)?;
    let printed = io::read_to_string(printed).unwrap_or_default();
    let lines = Vec::from_iter(printed.lines().filter(|line| !line.trim().is_empty()));
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n");
    Ok(Some(if last.is_empty() { format!("it ended with {status}") } else { last }))
}

#[derive(Deserialize)]
struct ToolUse {
    tool_name: String,
    tool_input: Box<serde_json::value::RawValue>,
}

/// A fork's hook before each tool call, for a request that has gone round the gateway. Fails unless the call only reads.
pub fn guard() -> Result<()> {
    let ToolUse { tool_name, tool_input } = serde_json::from_reader(io::stdin().lock())?;
    tools::requests(&tool_name, &Json::parse(tool_input.get().to_owned().into())?)?;
    Ok(())
}
