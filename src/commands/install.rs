//! `install` and `uninstall`.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use sidewire_api::Home;
use sidewire_os::IS_WINDOWS;

use super::say;
use crate::args::Install;
use crate::input::Keyboard;
use crate::install::probe::{Probe, is_namesake};
use crate::install::shell::Start;
use crate::install::startup::{Place, Text, check_writable};
use crate::install::{Installation, shown, user_path};
use crate::launch::path;
use crate::{agents, output};

pub async fn install(home: &Home, args: Install) -> Result<()> {
    let mut installation = Installation::open(home)?;
    let starts = Start::all().await?;
    ensure!(
        IS_WINDOWS || !starts.is_empty(),
        "found none of bash, zsh and fish; use `sidewire run AGENT` instead"
    );
    let probes = join_all(starts.iter().map(|start| installation.probe(start))).await;
    let was_usable = installation.is_usable();
    let found = add_agents(&mut installation, &args.agents, &probes).await?;
    let names = installation.agents().join(", ");

    let mut changes = Vec::new();
    if !installation.is_written()? {
        changes.push(format!("Write shims to {}, for:{}", shown(&installation.folder()), found.concat()));
    }
    let lacks_path = user_path::lacks(&installation.shims())?;
    changes.extend(
        lacks_path.then(|| format!("Put {} first on your user's PATH", shown(&installation.shims()))),
    );
    let mut edited = Vec::new();
    for (start, probe) in starts.iter().zip(&probes) {
        match change(&installation, start, probe.as_ref().filter(|_| was_usable)) {
            Ok(None) => {}
            Ok(Some(change)) => {
                changes.push(change);
                edited.push(start);
            }
            Err(error) => output::note(format_args!("Cannot change {}: {error:#}.", shown(&start.file))),
        }
    }
    if !changes.is_empty() {
        say(format!("sidewire will:\n  {}", changes.join("\n  ")));
        ensure!(args.yes || agrees().await?, "nothing was changed");
        installation.write()?;
    }
    if lacks_path {
        installation.put_on_path().context("cannot change your PATH")?;
    }
    for start in edited {
        if let Err(error) = put_line(&mut installation, start).await {
            output::note(format_args!("Cannot change {}: {error:#}.", shown(&start.file)));
        }
    }

    let (obstacles, remark) = check(&installation, &starts).await?;
    ensure!(obstacles.is_empty(), "installed, but not in effect everywhere:\n  {}", obstacles.join("\n  "));
    say(match changes.is_empty() {
        true => format!("Nothing to change: sidewire is installed for {names}{remark}."),
        false => {
            format!("Installed for {names}, from the next shell on{remark}. `sidewire uninstall` undoes it.")
        }
    });
    Ok(())
}

/// Adds those that are named, or else all that are installed. Gives a line for each.
async fn add_agents(
    installation: &mut Installation<'_>,
    named: &[String],
    probes: &[Option<Probe>],
) -> Result<Vec<String>> {
    let is_wanted = |agent: &&str| named.is_empty() || named.iter().any(|it| it.eq_ignore_ascii_case(agent));
    let mut found = Vec::new();
    for agent in agents::programs().filter(is_wanted) {
        let aliased = probes.iter().flatten().find_map(|probe| probe.aliased(agent));
        let program = (aliased.clone().or_else(|| path::find(agent.as_ref()).ok()?))
            .or_else(|| probes.iter().flatten().find_map(|probe| probe.on_path(agent)));
        ensure!(program.is_some() || named.is_empty(), "{agent} is not installed, or not on PATH");
        let Some(program) = program else { continue };
        if named.is_empty() && is_namesake(agent, &program).await {
            output::note(format_args!(
                "{} does not seem to be the coding agent. If it is, run `sidewire install {agent}`.",
                shown(&program)
            ));
            continue;
        }
        installation.add(agent, aliased);
        found.push(format!("\n    {agent:<10}now {}", shown(&program)));
    }
    ensure!(!found.is_empty(), "found none of {} on PATH", Vec::from_iter(agents::programs()).join(", "));
    Ok(found)
}

/// What is to be done to the shell's file. Before there are shims, a probe says nothing about the line's place.
fn change(installation: &Installation, start: &Start, probe: Option<&Probe>) -> Result<Option<String>> {
    let (text, line) = (Text::read(&start.file)?, start.shell.line(&installation.folder())?);
    let file = shown(&start.file);
    let change = match probe {
        _ if !start.file.exists() => format!("Create {file} with this line:\n    {line}"),
        _ if !text.has(&line) => format!("Add this line to {file}:\n    {line}"),
        Some(probe) if !probe.is_loaded() && !text.has_at(Place::First) => format!("Move its line in {file}"),
        Some(probe)
            if !text.has_at(Place::Last) && !installation.obstacles(start, Some(probe))?.is_empty() =>
        {
            format!("Move its line in {file}")
        }
        _ => return Ok(None),
    };
    check_writable(&start.file, &text)?;
    Ok(Some(change))
}

async fn agrees() -> Result<bool> {
    let mut keyboard =
        Keyboard::find().context("there is no terminal to ask on; pass --yes to make these changes")?;
    write!(io::stderr(), "Go ahead? [y/N] ")?;
    keyboard.says_yes().await
}

async fn put_line(installation: &mut Installation<'_>, start: &Start) -> Result<()> {
    installation.put_line(start, Place::Last)?;
    if installation.probe(start).await.is_some_and(|probe| !probe.is_loaded()) {
        installation.put_line(start, Place::First)?;
    }
    Ok(())
}

/// What new shells say against the installation, and a remark if some say nothing.
pub async fn check(installation: &Installation<'_>, starts: &[Start]) -> Result<(Vec<String>, String)> {
    let probes = join_all(starts.iter().map(|start| installation.probe(start))).await;
    let (mut all, mut silent) = (Vec::new(), Vec::new());
    for (start, probe) in starts.iter().zip(probes) {
        let found = installation.obstacles(start, probe.as_ref())?;
        all.extend(found.into_iter().map(|obstacle| format!("{}: {obstacle}", start.title())));
        silent.extend((probe.is_none() && !installation.is_bare(start)).then(|| start.title()));
    }
    let remark = format!("; {} gave no answer, so only the line was checked", silent.join(", "));
    let mut remark = if silent.is_empty() { String::new() } else { remark };
    let shims = installation.shims();
    for (agent, file) in
        installation.agents().iter().filter_map(|it| Some((it, user_path::ahead_of(&shims, it)?)))
    {
        let first = format!("{} comes first on PATH", file.display());
        if user_path::lacks(&shims)? {
            all.push(format!("cmd: {first}; run `sidewire install` again"));
        } else if starts.iter().any(|start| start.shell.is_powershell()) {
            // Only an administrator can change the machine's part of it.
            remark += &format!("; in cmd {first}, so there use `sidewire run {agent}`");
        } else {
            all.push(format!(
                "cmd and powershell: the machine's {first}; use `sidewire run {agent}`, or let PowerShell read a profile \
                 with `Set-ExecutionPolicy -Scope CurrentUser RemoteSigned` and install again"
            ));
        }
    }
    Ok((all, remark))
}

pub async fn uninstall(home: &Home) -> Result<()> {
    let installation = Installation::open(home)?;
    let ejected = super::eject::all(home).await;
    let mut is_changed = false;
    let mut kept = Vec::new();
    for file in installation.edited_files(&Start::all().await?) {
        match installation.remove_line(&file) {
            Ok(false) => {}
            Ok(true) => {
                is_changed = true;
                say(format!("Removed sidewire's line from {}", shown(&file)));
            }
            Err(error) => kept.push(format!("{} ({error:#})", shown(&file))),
        }
    }
    match installation.take_off_path() {
        Ok(false) => {}
        Ok(true) => {
            is_changed = true;
            say("Removed sidewire's entry from your PATH".into());
        }
        Err(error) => kept.push(format!("your PATH ({error:#})")),
    }
    let folder = shown(&installation.folder());
    say(match installation.remove()? {
        true => format!("Removed {folder}. The agents run without sidewire, also in shells that are open."),
        false if is_changed => "The agents run without sidewire.".into(),
        false => "Nothing was installed.".into(),
    });
    if !kept.is_empty() {
        let files = kept.join(", ");
        output::note(format_args!(
            "sidewire's line does nothing now, but is for you to delete from {files}."
        ));
    }
    ejected?;
    ensure!(kept.is_empty(), "not every file could be restored");
    Ok(())
}
