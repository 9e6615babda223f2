//! `asides --promote`: a new session of the agent's, with the history of the old one and then the aside.

use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use sidewire_api::Home;
use sidewire_api::display::{agent_title, one_line};
use sidewire_core::feature::aside::send_back::framed;
use sidewire_os::IS_WINDOWS;
use tokio::time::timeout;

use crate::agents::forking::Target;
use crate::commands::ask::{gateway, last_aside, named_aside};
use crate::sessions::{self, Place};
use crate::{background, output, powershell};

const PATIENCE: Duration = Duration::from_mins(2);
const NAME_CHARS: usize = 50;

pub fn session_name(question: &str) -> String {
    format!("Aside: {}", String::from_iter(one_line(question).chars().take(NAME_CHARS)).trim())
}

pub async fn promote(home: &Home, id: Option<String>, opens: bool) -> Result<()> {
    let (client, place) = (gateway(home).await?, Place::here());
    let (asides, all) = (client.asides().await?, client.sessions().await?);
    let aside = match id {
        Some(id) => named_aside(home, &asides, &id)?,
        None => last_aside(&place, &asides, &all, None)?,
    };
    let session = aside.session_among(&all);
    let arguments =
        if let Some(launch) = &session.launch { client.forks().arguments(&launch.id).await? } else { None };
    let target =
        Target::of(&session, arguments.as_deref().unwrap_or_default()).filter(|_| aside.directory.is_some());
    let (promote, target) = (target.and_then(|target| Some((target.forking.promote?, target)))).context(
        "only an aside on a session that `sidewire run` started in Claude Code, Codex or Pi can be promoted",
    )?;
    output::note(sessions::with_name(&session).title());
    if arguments.is_none() {
        output::note(
            "The options that it was started with are no longer known. Add any that choose its provider or limit its tools.",
        );
    }

    let text = framed(&client.discussion(&aside.id).await?.markdown());
    let name = session_name(&aside.question);
    let agent = target.launcher.program();
    let made = timeout(PATIENCE, promote(&target, &name, &text)).await.context("it took too long").flatten();
    let args = made.with_context(|| format!("{} did not make the session", agent_title(agent)))?;

    let (directory, words) = (target.directory()?, [vec!["run".into(), agent.into()], args].concat());
    if opens {
        let mut command = Command::new(background::executable()?);
        command.args(words).current_dir(directory).env("PWD", directory).envs(background::home_variable()?);
        return Err(sidewire_os::child::exec(&mut command).into());
    }
    let is_here = super::super::directory().is_some_and(|here| here == directory);
    let mut line =
        format!("sidewire {}", words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?.join(" "));
    if !is_here {
        line = format!("cd {}{} {line}", quoted(directory)?, if IS_WINDOWS { ";" } else { " &&" });
    }
    Ok(writeln!(io::stdout(), "{}", one_line(&line))?)
}

/// For the user's shell, which on Windows is taken to be PowerShell.
fn quoted(word: &str) -> Result<String> {
    let posix = shlex::try_quote(word)?;
    Ok(if IS_WINDOWS && posix != word { powershell::quoted(word) } else { posix.into_owned() })
}
