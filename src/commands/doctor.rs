//! `doctor`: checks the set-up, and says what each installed agent loses behind a gateway.

mod live;

use std::io::{self, Write};
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use sidewire_api::display::{count, one_line};
use sidewire_api::{Client, Home, failed_checks, unseen};
use sidewire_core::pricing::Prices;
use sidewire_gateway::catalogues;
use sidewire_gateway::sink::ledger;
use tokio::process::Command;

use crate::agents::namesake::Identity;
use crate::agents::{self, Launcher};
use crate::args::Doctor;
use crate::install::Installation;
use crate::install::shell::Start;
use crate::launch::path;
use crate::{config, output};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    #[strum(to_string = "ok")]
    Ok,
    #[strum(to_string = "-")]
    Absent,
    /// Nothing is broken, but sidewire did not do its job.
    #[strum(to_string = "warning")]
    Warning,
    #[strum(to_string = "PROBLEM")]
    Problem,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    detail: String,
    note: Option<&'static str>,
}

impl Check {
    fn new(name: &'static str, verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { name, verdict, detail: detail.into(), note: None }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{:<8}{:<15}{}", self.verdict, self.name, one_line(&self.detail))?;
        self.note.iter().try_for_each(|note| writeln!(out, "{:<23}{note}", ""))
    }
}

pub async fn doctor(home: &Home, Doctor { live, options, format }: Doctor) -> anyhow::Result<()> {
    if live {
        return live::live(home, options, format).await;
    }
    let mut checks = gateway(home).await;
    let file = home.config_file();
    checks.push(match config::read(&file) {
        Ok(_) if !file.exists() => {
            Check::new("configuration", Verdict::Ok, format!("defaults; {} does not exist", file.display()))
        }
        Ok(_) => Check::new("configuration", Verdict::Ok, file.display().to_string()),
        Err(error) => Check::new("configuration", Verdict::Problem, format!("{error:#}")),
    });
    let unreadable = catalogues::load(home, &mut Prices::default());
    checks.extend(unreadable.map(|fault| Check::new("prices", Verdict::Problem, fault.to_string())));
    match failed_checks::load(home) {
        Ok(off) => {
            checks.extend(off.0.iter().map(|it| Check::new("live checks", Verdict::Warning, it.summary())))
        }
        Err(error) => checks.push(Check::new("live checks", Verdict::Problem, error.to_string())),
    }
    checks.push(match ledger::check(home) {
        Ok(rows) => Check::new(
            "ledger",
            Verdict::Ok,
            format!("{} rows in {}", count(rows), home.ledger_file().display()),
        ),
        Err(error) => Check::new("ledger", Verdict::Problem, format!("{:#}", anyhow::Error::from(error))),
    });
    checks.extend(futures_util::future::join_all(agents::ALL.iter().copied().map(agent)).await);
    checks.extend(
        unseen::recent(home).into_iter().map(|it| Check::new("unseen", Verdict::Warning, it.summary())),
    );
    let failed = |error| vec![Check::new("install", Verdict::Problem, format!("{error:#}"))];
    checks.extend(install(home).await.unwrap_or_else(failed));

    let problems = checks.iter().filter(|check| check.verdict == Verdict::Problem).count();
    let mut out = io::stdout().lock();
    let printed = if format.json {
        output::json(&mut out, &serde_json::json!({ "ok": problems == 0, "checks": checks }))
    } else {
        checks.iter().try_for_each(|check| check.print(&mut out))
    };
    // The verdict comes first, so that a closed pipe does not turn it into success.
    anyhow::ensure!(problems == 0, "found {problems} problem(s)");
    Ok(printed?)
}

async fn gateway(home: &Home) -> Vec<Check> {
    let check = |verdict, detail: String| Check::new("gateway", verdict, detail);
    let Ok(client) = Client::find(home) else {
        return vec![check(Verdict::Absent, "not running; `sidewire run AGENT` starts it".into())];
    };
    let status = match client.status().await {
        Ok(status) => status,
        Err(error) => {
            return vec![check(Verdict::Problem, format!("{error}; its pid is {}", client.endpoint().pid))];
        }
    };
    let running = format!("version {} on {}, {} attached", status.version, status.url, status.attached.len());
    let problems = status.problems.into_iter().chain(super::lifecycle::other_version(home));
    [check(Verdict::Ok, running)]
        .into_iter()
        .chain(problems.map(|problem| check(Verdict::Problem, problem)))
        .collect()
}

async fn install(home: &Home) -> anyhow::Result<Vec<Check>> {
    let check = |verdict, detail: String| Check::new("install", verdict, detail);
    let installation = Installation::open(home)?;
    if installation.agents().is_empty() {
        return Ok(vec![check(
            Verdict::Absent,
            "agents need `sidewire run`; `sidewire install` ends that".into(),
        )]);
    }
    anyhow::ensure!(
        installation.is_usable(),
        "the shims are incomplete, or do not find sidewire; run `sidewire install`"
    );
    let starts = Start::all().await?;
    let (obstacles, remark) = super::install::check(&installation, &starts).await?;
    if !obstacles.is_empty() {
        return Ok(obstacles.into_iter().map(|obstacle| check(Verdict::Problem, obstacle)).collect());
    }
    let shells = crate::install::shell::titles(&starts);
    let is_here = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|it| it == installation.shims());
    let here = if is_here { "" } else { "; not in this shell, so open a new one" };
    Ok(vec![check(
        Verdict::Ok,
        format!("in effect for {} in {shells}{remark}{here}", installation.agents().join(", ")),
    )])
}

async fn agent(launcher: &Launcher) -> Check {
    let (name, tested) = (launcher.program(), launcher.tested_version);
    if let Ok(Some(file)) = path::find(name.as_ref())
        && Identity::of(name, &file) == Identity::Namesake
    {
        return Check::new(name, Verdict::Absent, format!("{} is another program", file.display()));
    }
    let asked = Command::from(crate::launch::command(name))
        .arg("--version")
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let version = match tokio::time::timeout(PATIENCE, asked).await {
        Ok(Ok(output)) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned)
        }
        // Its shim may be left.
        _ if matches!(path::find(name.as_ref()), Ok(None)) => {
            return Check::new(name, Verdict::Absent, "not installed");
        }
        Err(_) => {
            let detail = format!("`{name} --version` gave no answer in {} s", PATIENCE.as_secs());
            return Check { note: Some(launcher.losses), ..Check::new(name, Verdict::Warning, detail) };
        }
        Ok(_) => None,
    };
    let check = match version {
        Some(version) if version.contains(tested) => Check::new(name, Verdict::Ok, version),
        Some(version) => {
            Check::new(name, Verdict::Ok, format!("{version}; sidewire is tested with {tested}"))
        }
        None => Check::new(
            name,
            Verdict::Problem,
            format!("`{name} --version` fails; reinstall it, or check the Node it uses"),
        ),
    };
    Check { note: Some(launcher.losses), ..check }
}
