//! Starts a shell as the user would, and asks what each agent's name means in it.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use sidewire_os::IS_WINDOWS;
use sidewire_os::child::Group;
use sidewire_os::program::{at, is_program};
use sidewire_os::signal::Signal;

use super::shell::{Shell, Start};
use crate::agents::namesake::{Identity, words_in_help};
use crate::{agents, background, launch};

const PATIENCE: Duration = Duration::from_secs(15);
const RUN: &str = "__sidewire_run";

/// Each prints, for each name, its alias, its function and its file.
const POSIX: &str = r#"set +e; for name in @NAMES@; do
  printf '%s\0' "$(alias $name)" "$(typeset -f $name)" "$(unalias $name; unset -f $name; command -v $name)"
done >| "$SIDEWIRE_ANSWER""#;
const FISH: &str = r#"for name in @NAMES@
  printf '\0'; functions $name; printf '\0'; command -s $name; printf '\0'
end > $SIDEWIRE_ANSWER"#;
/// Its line sets a variable where the others define a function.
const POWERSHELL: &str = "Set-StrictMode -Off; $ErrorActionPreference = 'SilentlyContinue'
if ($__sidewire_shims) { function __sidewire_run { loaded } }
$all = foreach ($name in -split '@NAMES@') { foreach ($kind in 'Alias', 'Function', 'Application, ExternalScript') {
  [string](Get-Command $name -CommandType $kind | Select-Object -First 1).Definition
} }
[IO.File]::WriteAllText($env:SIDEWIRE_ANSWER, $all -join [char]0)";
/// They would have a new shell take over the session, the modules or the policy of the one that sidewire runs in.
const OF_THIS_SHELL: [&str; 3] = ["PSExecutionPolicyPreference", "PSModulePath", "TERM_SESSION_ID"];

/// What the shell writes to the file in `SIDEWIRE_ANSWER`, since start-up files print things of their own. It gets no
/// terminal to take over, and `PATH` without `hidden`.
pub async fn ask(program: &Path, args: &[&str], hidden: Option<&Path>) -> Option<String> {
    let folder = tempfile::tempdir().ok()?;
    let answer = folder.path().join("answer");
    let mut command = tokio::process::Command::new(background::executable().ok()?);
    command.args(["internal", "apart"]).arg(program).args(args).env("SIDEWIRE_ANSWER", &answer);
    OF_THIS_SHELL.iter().for_each(|name| _ = command.env_remove(name));
    if let Some(path) = std::env::var_os("PATH") {
        let kept = std::env::split_paths(&path).filter(|it| Some(it.as_path()) != hidden);
        command.env("PATH", std::env::join_paths(kept).ok()?);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    let mut shell = command.spawn().ok()?;
    let group = Group::led_by(shell.id()?).ok()?;
    if tokio::time::timeout(PATIENCE, shell.wait()).await.is_err() {
        // As if its terminal were closed, so that what it waits for ends too.
        group.send(Signal::HangUp);
        return None;
    }
    Some(String::from_utf8_lossy(&std::fs::read(answer).ok()?).into_owned())
}

pub async fn is_namesake(agent: &str, program: &Path) -> bool {
    match (Identity::of(agent, program), words_in_help(agent)) {
        (Identity::Namesake, _) => true,
        (Identity::Wrapper, Some(words)) => printed(program, "--help")
            .await
            .is_some_and(|it| !String::from_utf8_lossy(&[it.stdout, it.stderr].concat()).contains(words)),
        // Debian alone has a `pi` that prints digits, and `dsh`, a distributed shell. The agents give a bare version number.
        _ if ["pi", "dsh"].contains(&agent) => printed(program, "--version").await.is_some_and(|it| {
            !it.stdout.split(|byte| *byte == b'\n').any(|line| line.first().is_some_and(u8::is_ascii_digit))
        }),
        _ => false,
    }
}

async fn printed(program: &Path, option: &str) -> Option<Output> {
    let mut command = tokio::process::Command::from(launch::command(program));
    command.arg(option).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output()).await.ok()?.ok()?;
    // Its Node may be only on the shell's `PATH`.
    Some(output).filter(|output| output.status.code() != Some(127))
}

struct Meaning {
    name: &'static str,
    alias: Vec<String>,
    /// The words of its body.
    function: Vec<String>,
    file: PathBuf,
}

pub struct Probe {
    shims: PathBuf,
    meanings: Vec<Meaning>,
}

impl Probe {
    /// `None` if the shell does not answer, as when its file replaces it with another program.
    pub async fn of(start: &Start, shims: &Path) -> Option<Self> {
        let names = Vec::from_iter(agents::programs().chain([RUN]));
        let (script, options): (_, &[&str]) = match start.shell {
            Shell::Powershell | Shell::Pwsh => (POWERSHELL, &["-NonInteractive", "-Command"]),
            Shell::Fish => (FISH, &["-i", "-c"]),
            Shell::Bash | Shell::Zsh if start.is_login => (POSIX, &["-l", "-i", "-c"]),
            Shell::Bash | Shell::Zsh => (POSIX, &["-i", "-c"]),
        };
        let script = script.replace("@NAMES@", &names.join(" "));
        let answer = ask(&start.program, &[options, &[&script]].concat(), Some(shims)).await?;
        let fields = Vec::from_iter(answer.split('\0'));
        let meanings = names.iter().zip(fields.chunks_exact(3)).map(|(name, fields)| {
            let (alias, function) = match start.shell.is_powershell() {
                true => (powershell_words(fields[0]), powershell_words(fields[1])),
                false => (alias_words(fields[0]).unwrap_or_default(), body_words(fields[1])),
            };
            Meaning { name, alias, function, file: native(fields[2].trim_end_matches('\n')) }
        });
        Some(Self { shims: shims.into(), meanings: meanings.collect() }).filter(|it| it.get(RUN).is_some())
    }

    fn get(&self, name: &str) -> Option<&Meaning> {
        self.meanings.iter().find(|it| it.name == name)
    }

    /// Whether the shell got as far as sidewire's line.
    pub fn is_loaded(&self) -> bool {
        self.get(RUN).is_some_and(|it| !it.function.is_empty())
    }

    /// The agent's program, if an alias or a function gives its path.
    pub fn aliased(&self, agent: &str) -> Option<PathBuf> {
        let Meaning { alias, function, .. } = self.get(agent)?;
        let word = alias.iter().chain(function).find(|word| is_path_of(word, agent))?;
        let rest = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
        Some(std::env::home_dir()?.join(rest.unwrap_or(word))).filter(|file| is_program(file))
    }

    /// The shell may have folders on `PATH` that this process lacks.
    pub fn on_path(&self, agent: &str) -> Option<PathBuf> {
        Some(self.get(agent)?.file.clone()).filter(|file| file.is_file() && !file.starts_with(&self.shims))
    }

    /// What takes the agent's name past sidewire.
    pub fn obstacle(&self, agent: &str) -> Option<String> {
        let meaning = self.get(agent)?;
        for (kind, words) in [("alias", &meaning.alias), ("function", &meaning.function)] {
            let calls = |pair: &[String]| {
                (pair[0] == RUN && is_path_of(&pair[1], agent))
                    || (pair[0].ends_with("sidewire") && pair[1] == "run")
            };
            if words.windows(2).any(calls) || words.iter().any(|word| word.contains("__sidewire_shims")) {
                return None;
            }
            if !words.is_empty() && !words.iter().any(|word| word == agent) {
                return Some(format!(
                    "your {kind} `{agent}` goes past sidewire; have it call `sidewire run`"
                ));
            }
        }
        (!meaning.file.starts_with(&self.shims))
            .then(|| format!("{} comes first on PATH; run `sidewire install` again", meaning.file.display()))
    }
}

fn is_path_of(word: &str, agent: &str) -> bool {
    word.rsplit_once('/').is_some_and(|(_, name)| name == agent)
}

/// From `alias NAME='WORDS'`.
fn alias_words(definition: &str) -> Option<Vec<String>> {
    shlex::split(shlex::split(definition)?.pop()?.split_once('=')?.1)
}

fn body_words(definition: &str) -> Vec<String> {
    let body = definition.lines().filter(|line| !line.starts_with('#')).skip(1);
    body.filter_map(shlex::split).flatten().collect()
}

/// Near enough to tell which programs it calls.
fn powershell_words(definition: &str) -> Vec<String> {
    let words = definition.split(|c: char| c.is_whitespace() || "&;|(){}'\"".contains(c));
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.trim_end_matches(".exe").replace('\\', "/"))
        .collect()
}

/// Git Bash writes `/c/bin/pi` for `C:\bin\pi.exe`.
fn native(path: &str) -> PathBuf {
    match path.as_bytes() {
        [b'/', drive, b'/', ..] if IS_WINDOWS => {
            let path = PathBuf::from(format!("{}:{}", char::from(*drive), &path[2..]));
            at(&path).unwrap_or(path)
        }
        _ => path.into(),
    }
}
