//! `sidewire run`: starts an agent so that its model requests pass through the gateway.
//!
//! No file of the user's is edited, and a base URL that the user already has becomes the upstream. Whenever that
//! cannot be done with certainty, the agent runs exactly as typed, with one notice: a wrong guess would send a
//! credential to a host that it was not meant for.

mod arguments;
mod attachment;
mod child;
mod claude;
mod codex;
mod daemon;
mod dsh;
mod opencode;
mod pi;
mod plugin;
mod settings;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use sidewire_api::{Home, Launch, random_id};

use attachment::Attachment;
pub use daemon::ensure_gateway;
use settings::variable;

use crate::output;

const ANTHROPIC: &str = "https://api.anthropic.com";
const OPENAI: &str = "https://api.openai.com/v1";
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

/// How to start an agent.
#[derive(Default)]
struct Plan {
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    settings: Option<claude::SettingsFile>,
}

pub async fn run(home: &Home, program: OsString, args: Vec<OsString>) -> Result<ExitCode> {
    let name = Path::new(&program).file_stem().unwrap_or(&program).to_string_lossy().into_owned();
    let as_typed = || (Plan { args: args.clone(), ..Plan::default() }, None);
    let (plan, attachment) = if calls_no_model(&name, &args) {
        as_typed()
    } else {
        redirect(home, &name, &program, &args).await.unwrap_or_else(|error| {
            output::note(format_args!("sidewire: {name} runs without the gateway: {error:#}"));
            as_typed()
        })
    };

    let mut command = Command::new(&program);
    command.args(plan.args).envs(plan.env);
    let keeper = attachment.map(|attachment| tokio::spawn(attachment.keep()));
    let ending = tokio::task::spawn_blocking(|| child::supervise(command)).await;
    if let Some(keeper) = keeper {
        keeper.abort();
    }
    if let Some(file) = plan.settings {
        file.retire(matches!(ending, Ok(Ok(child::Ending::Code(0)))));
    }
    Ok(ending??.repeat())
}

/// Whether the arguments only manage the agent. Such commands need no gateway, and some refuse added flags.
fn calls_no_model(name: &str, args: &[OsString]) -> bool {
    let subcommands = match name {
        "claude" => claude::MANAGEMENT,
        "codex" => codex::MANAGEMENT,
        "dsh" => dsh::MANAGEMENT,
        "opencode" => opencode::MANAGEMENT,
        "pi" => pi::MANAGEMENT,
        _ => return false,
    };
    let first = args.first().and_then(|first| first.to_str()).unwrap_or_default();
    subcommands.contains(&first) || ["--version", "--help", "-h"].contains(&first)
}

async fn redirect(
    home: &Home,
    name: &str,
    program: &OsString,
    args: &[OsString],
) -> Result<(Plan, Option<Attachment>)> {
    match name {
        "dsh" => return Ok((dsh::plan(home, args)?, None)),
        "pi" => return Ok((pi::plan(home, args)?, None)),
        _ => {}
    }
    let here = std::env::current_dir().context("cannot read the working directory")?;
    let directory = match name {
        "codex" => codex::directory(&here, args),
        "opencode" => opencode::directory(&here, args),
        _ => here,
    };
    let launch =
        Launch { id: random_id(8), agent: name.to_owned(), directory: directory.to_string_lossy().into() };
    let gateway = Attachment::open(home, launch).await?;
    let mut plan = match name {
        "claude" => claude::plan(home, &gateway, &directory, args).await?,
        "codex" => codex::plan(&gateway, program, args).await?,
        "opencode" => opencode::plan(&gateway, &directory, args).await?,
        _ => any_program(&gateway, args).await?,
    };
    plan.exempt_from_proxy(&gateway.host());
    Ok((plan, Some(gateway)))
}

/// Sets the variables that Anthropic's and OpenAI's SDKs read.
async fn any_program(gateway: &Attachment, args: &[OsString]) -> Result<Plan> {
    let mut plan = Plan { args: args.to_vec(), ..Plan::default() };
    for (name, official) in [("ANTHROPIC_BASE_URL", ANTHROPIC), ("OPENAI_BASE_URL", OPENAI)] {
        let upstream = variable(name).unwrap_or_else(|| official.to_owned());
        plan.env.push((name, gateway.base_url(&upstream).await.context(name)?.into()));
    }
    Ok(plan)
}

impl Plan {
    /// Programs disagree on which spelling wins, so each keeps its own list, or inherits the other's.
    fn exempt_from_proxy(&mut self, host: &str) {
        for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
            let list = variable(name).or_else(|| variable(other)).unwrap_or_default();
            self.env.push((name, with_host(&list, host).into()));
        }
    }
}

/// A `NO_PROXY` list that covers `host`. A lone `*` is left alone: within a list it is no longer a wildcard.
fn with_host(list: &str, host: &str) -> String {
    match list.trim() {
        "" => host.to_owned(),
        list if list == "*" || list.split(',').any(|entry| entry.trim() == host) => list.to_owned(),
        list => format!("{list},{host}"),
    }
}
