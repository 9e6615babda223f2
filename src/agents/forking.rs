//! What an agent can do with one of its sessions: name it, fork it for an aside, and keep such a fork.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use sidewire_api::{Session, random_id};
use sidewire_core::agent::Agent;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{Launcher, arguments, copilot, gemini};
use crate::background;
use crate::launch::{self, FORK};

/// How much of a log's end is searched.
const TAIL: u64 = 4 << 20;

pub struct Forking {
    /// Holds the session's id for the commands that it runs.
    pub variable: Option<&'static str>,
    /// The options that a fork takes from its session: those without a value, with one, and with several.
    pub options: [&'static [&'static str]; 3],
    pub name: fn(&Target) -> Option<String>,
    /// The agent's arguments for a fork, which gets its prompt as [`Target::input`] says. It has a private folder.
    pub fork: fn(&Target, &Path) -> Result<Vec<String>>,
    /// Those that delete what such a fork has left outside its folder.
    pub remove: fn(&Path) -> Option<Vec<String>>,
    pub promote: Option<Promote>,
}

/// Makes a session with this name that ends in this text, and gives the agent's arguments that resume it.
type Promote = for<'a> fn(&'a Target, &'a str, &'a str) -> LocalBoxFuture<'a, Result<Vec<String>>>;

/// A session whose agent can fork it.
pub struct Target {
    pub session: Session,
    pub launcher: &'static Launcher,
    pub forking: &'static Forking,
    /// Fit to be an argument or a file's name.
    pub id: String,
    pub options: Vec<String>,
    /// What the fork is to answer.
    pub prompt: String,
}

/// How a fork gets its prompt.
pub enum Input {
    Piped,
    /// Its arguments and its copy of the session hold it.
    Given,
    /// The same, and it runs in a terminal.
    GivenInTerminal,
    /// Its copy holds it. It runs in a terminal, where `lines` set it off once it has written to `log`.
    Typed {
        lines: Vec<String>,
        log: PathBuf,
    },
}

impl Target {
    /// `arguments` are those that the session was started with.
    pub fn of(session: &Session, arguments: &[String]) -> Option<Self> {
        let launcher = Launcher::of(session.agent.as_deref()?)?;
        let is_plain = |id: &String| {
            !id.starts_with(['-', '.']) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let id = session.id.clone().filter(is_plain)?;
        let forking = launcher.forking.as_ref()?;
        let options = arguments::picked(arguments, forking.options);
        Some(Self { session: session.clone(), launcher, forking, id, options, prompt: String::new() })
    }

    /// For the fork that has been given this folder.
    pub fn input(&self, folder: &Path) -> Result<Input> {
        match self.launcher.agent {
            Agent::Copilot => copilot::session::input(folder),
            Agent::Gemini => gemini::session::input(self, folder),
            _ => Ok(Input::Piped),
        }
    }

    pub fn directory(&self) -> Result<&str> {
        let directory = self.session.directory.as_deref().context("the session has no directory")?;
        ensure!(Path::new(directory).is_dir(), "the session's directory, {directory}, is gone");
        Ok(directory)
    }

    /// The agent in the session's directory, as the fork that has this ticket. It can send only that question.
    pub fn command(&self, ticket: &str, args: &[String]) -> Result<Command> {
        let mut command = Command::from(launch::command(background::executable()?));
        command.args(["run", self.launcher.program()]).args(args).current_dir(self.directory()?);
        command.env(FORK, ticket).env("SIDEWIRE_FORK_OF", &self.id).env("PWD", self.directory()?);
        command.envs(background::home_variable()?).stdin(Stdio::piped()).kill_on_drop(true);
        // Claude Code would attach each file that piped input happens to name after an `@`.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        // A command that an agent runs would otherwise pass for a part of that agent's session.
        for name in
            ["CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID"]
        {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// Runs the agent to its end with this input. No model request of its gets anywhere.
    pub(super) async fn run_without_model(&self, args: &[String], input: &str) -> Result<()> {
        let mut command = self.command(&random_id(8), args)?;
        command.env("SIDEWIRE_FORK_KEEP", "1");
        let mut agent = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut stdin = agent.stdin.take().context("the agent has no input")?;
        let (_, output) =
            tokio::join!(async move { stdin.write_all(input.as_bytes()).await }, agent.wait_with_output());
        let output = output?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    }
}

pub(super) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// A random UUID.
pub(super) fn new_id() -> String {
    format!(
        "{}-{}-4{}-8{}-{}",
        random_id(4),
        random_id(2),
        &random_id(2)[1..],
        &random_id(2)[1..],
        random_id(6)
    )
}

/// The end of a file that has a JSON document a line.
pub(super) struct Log(String);

impl Log {
    /// Empty if it cannot be read.
    pub fn of(path: &Path) -> Self {
        let mut tail = Vec::new();
        let _ = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL)))?;
            file.read_to_end(&mut tail)
        });
        Self(String::from_utf8_lossy(&tail).into_owned())
    }

    /// The text at `pointer` in the last line that has one, and holds `mark`.
    pub fn last(&self, mark: &str, pointer: &str) -> Option<String> {
        let mut marked = self.0.lines().rev().filter(|line| line.contains(mark));
        marked.find_map(|line| Some(line.parse::<Value>().ok()?.pointer(pointer)?.as_str()?.to_owned()))
    }
}
