//! `sidewire` alone: how things stand, and what to do next. It starts neither the gateway nor an agent.

use sidewire_api::{Client, Error, Home, Line, Session, Status, labelled, unseen};

use crate::agents::namesake::Identity;
use crate::install::Installation;
use crate::launch::path;
use crate::{agents, config, output, sessions};

/// How many running sessions are named.
const LISTED: usize = 5;

struct State {
    /// `None` if no gateway runs, or it does not answer.
    status: Option<Status>,
    running: Vec<Session>,
    /// The agents on `PATH`.
    found: Vec<&'static str>,
    /// Those whose plain command goes through sidewire.
    installed: Vec<String>,
    today: Vec<String>,
    problems: Vec<String>,
}

pub async fn overview(home: &Home) -> anyhow::Result<()> {
    let state = State::read(home).await;
    let steps = state.next_steps().into_iter().map(|(command, why)| format!("{command:<25}{why}"));
    Ok(output::inked(&[state.lines(), vec![Vec::new()], list("Next", steps)].concat())?)
}

impl State {
    async fn read(home: &Home) -> Self {
        let mut problems = Vec::from_iter(super::lifecycle::other_version(home));
        let mut note = |error: anyhow::Error| problems.push(format!("{error:#}"));
        let asked = async {
            let client = Client::find(home)?;
            tokio::try_join!(client.status(), client.sessions())
        };
        let answer = match asked.await {
            Err(Error::NotRunning) => None,
            answer => answer.map_err(|error| note(error.into())).ok(),
        };
        // A gateway reports a bad file by itself.
        let is_configured = answer.is_some() || config::read(&home.config_file()).map_err(&mut note).is_ok();
        let today = if is_configured { super::report::today(home).await } else { Ok(Vec::new()) };
        let today = today.map_err(&mut note).unwrap_or_default();
        let installed =
            Installation::open(home).map(|it| it.agents().to_vec()).map_err(note).unwrap_or_default();
        let (status, all) = answer.unzip();
        problems.extend(status.iter().flat_map(|status| status.problems.clone()));
        problems.extend(unseen::recent(home).first().map(|it| format!("not recorded: {}", it.summary())));
        let is_found = |name: &&str| {
            path::find(name.as_ref())
                .ok()
                .flatten()
                .is_some_and(|it| Identity::of(name, &it) != Identity::Namesake)
        };
        Self {
            status,
            running: all.into_iter().flatten().filter(|it| it.live && !it.subagent).collect(),
            found: agents::programs().filter(is_found).collect(),
            installed,
            today,
            problems,
        }
    }

    fn lines(&self) -> Vec<Line> {
        let gateway = match &self.status {
            Some(status) => format!("running on {}", status.url),
            None => "not running; it starts with your agent".into(),
        };
        let plain = Vec::from_iter(self.found.iter().copied().filter(|it| !self.is_installed(it)));
        let agents = [
            (!self.installed.is_empty())
                .then(|| format!("{}: always through sidewire", self.installed.join(", "))),
            (!plain.is_empty())
                .then(|| format!("{}: through sidewire only with `sidewire run`", plain.join(", "))),
            (plain.is_empty() && self.installed.is_empty())
                .then(|| "none found; `sidewire help run` lists those that sidewire knows".into()),
        ];
        let more =
            self.running.get(LISTED..).filter(|it| !it.is_empty()).map(|it| format!("and {} more", it.len()));
        let running = self.running.iter().take(LISTED).map(|it| sessions::with_name(it).title()).chain(more);
        let quota = self.status.iter().flat_map(|status| {
            status.quota.iter().map(|quota| format!("{}: {}", quota.title(&status.quota), quota.summary()))
        });
        [
            list("Gateway", [gateway]),
            list("Agents", agents.into_iter().flatten()),
            list("Running", running),
            list("Today", self.today.clone()),
            list("Quota", quota),
            list("Warning", self.problems.clone()),
        ]
        .concat()
    }

    fn is_installed(&self, agent: &str) -> bool {
        self.installed.iter().any(|it| it == agent)
    }

    /// Commands, each with what it is for.
    fn next_steps(&self) -> Vec<(String, &'static str)> {
        let conversations = || self.status.iter().flat_map(|status| &status.conversations);
        let is_working = !self.running.is_empty();
        let is_new = conversations().next().is_none() && self.today.is_empty() && self.installed.is_empty();
        let start =
            self.installed.first().cloned().or(self.found.first().map(|it| format!("sidewire run {it}")));
        let step = |applies: bool, command: &str, why| applies.then(|| (format!("sidewire {command}"), why));
        let steps = [
            step(!self.problems.is_empty(), "doctor", "check your set-up"),
            step(is_new, "demo", "take a tour, with no key or agent"),
            start.filter(|_| !is_working).map(|command| (command, "start your agent, and work as usual")),
            step(is_working, "ask QUESTION", "ask a side question that the agent never sees"),
            step(conversations().any(|it| it.account.misses > 0), "why", "explain the newest cache miss"),
            step(is_working, "top", "watch the cache and the cost"),
            step(!is_working && !self.today.is_empty(), "report", "sum up what you spent"),
            step(
                !is_new && self.installed.is_empty() && !self.found.is_empty(),
                "install",
                "do without typing `sidewire run`",
            ),
            step(true, "--help", "list all commands"),
        ];
        steps.into_iter().flatten().collect()
    }
}

/// The first line has the label.
fn list(label: &str, lines: impl IntoIterator<Item = String>) -> Vec<Line> {
    lines
        .into_iter()
        .enumerate()
        .map(|(at, line)| labelled(if at == 0 { label } else { "" }, &line))
        .collect()
}
