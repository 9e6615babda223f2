//! Turns the checkpoints in session logs into portable history, with no model, key or gateway.
//!
//! The plug-ins' own code builds that history, from copies. Only this side writes to a log.

pub mod find;
mod log;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use sidewire_api::display::agent_title;
use sidewire_api::{Client, Home, Launch};
use sidewire_os::file::Stamp;
use sidewire_os::process::Process;

use self::find::Found;
use crate::agents::logs::{self, Logs};
use crate::install::Installation;

/// The start of a JSON string that may be a marker.
const MARKER: &[u8] = b"\"[sidewire checkpoint ";
const PATIENCE: Duration = Duration::from_secs(60);
/// So many logs are copied, and converted by one process.
const BATCH: usize = 20;

/// A log that may hold a checkpoint.
struct Candidate {
    logs: &'static Logs,
    file: PathBuf,
    header: Value,
    stamp: Stamp,
}

/// `Answer` of `plugins/shared/eject.ts`.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Lines(BTreeMap<usize, String>),
    Refusal(String),
}

/// Empty without a gateway that answers. Their processes then count as not attached, which is the stricter rule.
pub async fn attached(home: &Home) -> Vec<Launch> {
    async { Some(Client::find(home).ok()?.status().await.ok()?.attached) }.await.unwrap_or_default()
}

/// Reports each log that holds a checkpoint, with its backup or the reason why it was left as it is.
pub async fn eject(home: &Home, found: Found, mut report: impl FnMut(&Path, Result<PathBuf>)) {
    let mut candidates = Vec::new();
    for (file, header) in found.0 {
        match header.context("it cannot be read").and_then(|header| candidate(&file, header)) {
            Ok(candidate) => candidates.extend(candidate),
            Err(error) => report(&file, Err(error)),
        }
    }
    for logs in logs::ALL {
        let own = Vec::from_iter(candidates.iter().filter(|it| it.logs.agent == logs.agent));
        for batch in own.chunks(BATCH) {
            let answers = convert(home, logs, batch).await;
            let (attached, processes) = (attached(home).await, Process::all());
            for (at, candidate) in batch.iter().enumerate() {
                let outcome = match answers.as_ref().map(|answers| &answers[at]) {
                    Ok(Answer::Lines(lines)) if lines.is_empty() => continue,
                    Ok(Answer::Lines(lines)) => check_closed(candidate, &attached, &processes)
                        .and_then(|()| log::rewrite(home, &candidate.file, candidate.stamp, lines)),
                    Ok(Answer::Refusal(reason)) => Err(anyhow!("{reason}")),
                    Err(error) => Err(anyhow!("{error:#}")),
                };
                report(&candidate.file, outcome);
            }
        }
    }
}

fn candidate(file: &Path, header: Value) -> Result<Option<Candidate>> {
    let stamp = Stamp::of(file);
    if memchr::memmem::find(&log::lines(file).context("it is damaged")?, MARKER).is_none() {
        return Ok(None);
    }
    let logs = logs::ALL.into_iter().find(|logs| header.get(logs.header_field).is_some());
    let logs = logs.context("it is in a format that was not tested")?;
    let (version, tested) = (&header["version"], logs.tested_version);
    ensure!(
        *version == tested,
        "its log version, {version}, was not tested, only {tested}; open it with `sidewire run {}` and use /context eject, unless you have",
        logs.agent
    );
    Ok(Some(Candidate { logs, file: file.into(), header, stamp }))
}

/// An answer for each of `batch`.
async fn convert(home: &Home, logs: &Logs, batch: &[&Candidate]) -> Result<Vec<Answer>> {
    let folder = tempfile::tempdir()?;
    let job = folder.path().join("job");
    sidewire_os::file::create_private_folder(&job)?;
    for (at, candidate) in batch.iter().enumerate() {
        fs::write(job.join(format!("{at}.jsonl")), log::lines(&candidate.file)?)?;
    }
    let aliased = Installation::open(home).ok().and_then(|it| it.aliased(logs.agent));
    let mut command = tokio::process::Command::from((logs.converter)(home, aliased)?);
    let program = command.as_std().get_program().display().to_string();
    command.env("SIDEWIRE_EJECT", &job).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    let output = output.ok().with_context(|| format!("{program} did not answer"))?;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let answer = |at| {
        let Ok(answer) = fs::read(job.join(format!("{at}.jsonl.answer"))) else {
            let said = String::from_utf8_lossy(&output.stderr);
            let line = said.lines().find(|line| line.contains("Error")).or_else(|| said.lines().next());
            bail!("{program} could not convert it: {}", line.unwrap_or("it gave no reason"));
        };
        Ok(serde_json::from_slice(&answer)?)
    };
    (0..batch.len()).map(answer).collect()
}

/// An agent that has the session open would go on with the checkpoint that it has in memory.
fn check_closed(candidate: &Candidate, attached: &[Launch], processes: &[Process]) -> Result<()> {
    let Candidate { logs, file, header, .. } = candidate;
    let title = agent_title(logs.agent);
    let attached = Vec::from_iter(attached.iter().filter(|launch| launch.agent == logs.agent));
    ensure!(
        !attached.iter().any(|launch| (logs.is_attached)(launch, file, header)),
        "it is attached to a running {title}; close that"
    );
    let is_known = |process: &Process| {
        attached.iter().filter_map(|launch| launch.pid).any(|pid| {
            // A wrapper script with the agent's name may be waiting for it.
            pid == process.pid || processes.iter().any(|it| it.pid == pid && it.parent == Some(process.pid))
        })
    };
    let mut others = processes.iter().filter(|process| runs(process, logs.agent) && !is_known(process));
    match others.find(|process| (logs.may_hold)(process, file, header)) {
        Some(process) => bail!("a running {title}, process {}, may have it open; close that", process.pid),
        None => Ok(()),
    }
}

fn runs(process: &Process, agent: &str) -> bool {
    let script = process.args.iter().skip(1).find(|arg| !arg.starts_with('-'));
    let is_its = |script: &String| {
        // On Windows no link stands for it, and no title hides it.
        let script = script.replace(std::path::MAIN_SEPARATOR, "/");
        script.ends_with(&format!("/{agent}"))
            || ["/lib/", "-coding-agent/dist/"].iter().any(|it| script.contains(&format!("/{agent}{it}")))
    };
    process.name() == agent || (process.name() == "node" && script.is_some_and(is_its))
}
