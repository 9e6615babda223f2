//! `internal pane`: all that `/aside` does in Claude Code and OpenCode, apart from drawing.
//!
//! It reads one [`Request`], and prints a line for each [`Update`] until the reply is over. The pane keeps only its last
//! view, and starts another process for each thing that the user does.

mod view;

use std::io;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde::{Deserialize, Serialize};
use sidewire_api::display::{inert, one_line};
use sidewire_api::{Ask, AskEvent, Client, Discussion, Home, Permission, Session, saved};
use sidewire_core::feature::aside::send_back::framed;
use sidewire_os::process::Variables;
use tokio::time::{Instant, sleep_until};

use self::view::View;
use super::asides::promote::session_name;
use crate::agents::Launcher;
use crate::launch::environment_of;
use crate::{background, fork, output};

const USAGE: &str =
    "use /aside [--follow | --refork] [--quick] QUESTION, or --stop, --send-back, --promote or --copy";
/// Events that arrive within this time are drawn together.
const FRAME: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
struct Request {
    session: String,
    /// The one on show.
    aside: Option<String>,
    /// What that waits for.
    permission: Option<Permission>,
    options: Vec<String>,
    text: String,
    /// The host can add a message in the middle of a turn, without starting another.
    appends: bool,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[arg(long, group = "action")]
    follow: bool,
    #[arg(long, group = "action")]
    refork: bool,
    #[arg(long)]
    quick: bool,
    #[arg(long, group = "action")]
    stop: bool,
    #[arg(long, group = "action")]
    send_back: bool,
    #[arg(long, group = "action")]
    promote: bool,
    #[arg(long, group = "action")]
    copy: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Update {
    View(View),
    Notice {
        text: String,
    },
    Error {
        text: String,
    },
    /// For the host to add to the session.
    Append {
        text: String,
    },
    Copy {
        text: String,
    },
    /// The command that opens the session which has been made of the aside.
    Resume {
        text: String,
    },
    /// For the host to fork the session under this name, and add the text to the fork.
    Promote {
        name: String,
        text: String,
    },
}

fn print(update: Update) -> Result<()> {
    Ok(output::json(&mut io::stdout(), &update)?)
}

pub async fn pane(home: &Home) -> Result<()> {
    serve(home).await.or_else(|error| print(Update::Error { text: one_line(&format!("{error:#}")) }))
}

async fn serve(home: &Home) -> Result<()> {
    let request: Request = serde_json::from_reader(io::stdin().lock())?;
    let options = Options::try_parse_from(&request.options).ok().context(USAGE)?;
    let is_action = options.stop || options.send_back || options.promote || options.copy;
    let question = request.text.trim();
    ensure!(request.options.is_empty() || is_action == question.is_empty(), USAGE);

    let client = super::ask::gateway(home).await?;
    let session = client.sessions().await?.into_iter().find(|it| it.id.as_ref() == Some(&request.session));
    let session = session.context("there is nothing to ask about yet; send the agent a prompt first")?;
    let mut aside = match request.aside {
        _ if !question.is_empty() && !options.follow && !options.refork => None,
        Some(aside) => Some(aside),
        None => client.asides().await?.into_iter().find(|it| it.is_about(&session)).map(|it| it.id),
    };
    let pane = Pane { client, session };
    match request.permission {
        _ if is_action => {
            let aside = aside.context("there is no aside yet; ask with /aside QUESTION")?;
            pane.act(&aside, &options, request.appends).await
        }
        _ if question.is_empty() => pane.show(aside.as_deref()).await,
        Some(permission) if options.follow => {
            let decision = permission.decision(question).context(permission.choices())?;
            Ok(pane.client.decide(&decision).await.map(drop)?)
        }
        _ => {
            // Its first question has failed, or it has been deleted, or has ended with the gateway.
            if let Some(id) = &aside
                && !saved::ids(home).contains(id)
                && pane.client.asides().await?.iter().all(|it| it.id != *id)
            {
                aside = None;
                print(Update::Notice { text: "This is a new aside: no answer of the last is kept.".into() })?;
            }
            pane.ask(question, aside, &options).await
        }
    }
}

struct Pane {
    client: Client,
    session: Session,
}

impl Pane {
    fn environment(&self) -> Option<Variables> {
        environment_of(self.session.launch.as_ref().filter(|_| self.session.live)?.pid?)
    }

    async fn ask(&self, question: &str, aside: Option<String>, options: &Options) -> Result<()> {
        let ask = Ask {
            question: question.into(),
            conversation: Some(self.session.conversation.clone()),
            aside,
            refork: options.refork,
            quick: options.quick,
            detached: true,
            interactive: true,
            can_fork: true,
            ..Ask::default()
        };
        let first = self.client.ask(&ask).await?.next().await?;
        let Some(AskEvent::Question { aside, fork, .. }) = first else { anyhow::bail!(view::LOST) };
        fork.map(|ticket| fork::start_with(&ticket, self.environment())).transpose()?;
        self.show(Some(&aside)).await
    }

    async fn show(&self, aside: Option<&str>) -> Result<()> {
        let (mut discussion, mut due) = (Discussion::default(), None);
        if let Some(aside) = aside {
            let mut events = self.client.reopen(aside).await?;
            loop {
                tokio::select! {
                    event = events.next() => {
                        let Ok(Some(event)) = event else { break };
                        discussion.apply(event);
                        due.get_or_insert(Instant::now() + FRAME);
                    }
                    () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                        due = None;
                        print(Update::View(View::of(&discussion)))?;
                    }
                }
            }
        }
        if discussion.rounds.last().is_some_and(|round| !round.is_over()) {
            discussion.apply(AskEvent::Failed { message: view::LOST.into() });
        }
        print(Update::View(View::of(&discussion)))
    }

    async fn act(&self, aside: &str, options: &Options, appends: bool) -> Result<()> {
        if options.stop {
            return Ok(self.client.stop_aside(aside).await.map(drop)?);
        }
        let is_replying = self.client.asides().await?.iter().any(|it| it.id == aside && it.replying);
        ensure!(!is_replying, "wait for the reply, or stop it first");
        let discussion = self.client.discussion(aside).await?;
        ensure!(discussion.last_answer().is_some(), "the aside has no answer");
        let question = &discussion.rounds[0].question;
        let markdown = discussion.clone().without_input().markdown();
        let launcher = self.session.agent.as_deref().and_then(Launcher::of);
        let is_promoted_outside = launcher.and_then(|it| it.forking.as_ref()?.promote).is_some();
        print(match options {
            Options { copy: true, .. } => Update::Copy { text: inert(&markdown) },
            Options { promote: true, .. } if is_promoted_outside => self.promote(aside)?,
            Options { promote: true, .. } => {
                Update::Promote { name: session_name(question), text: framed(&markdown) }
            }
            _ if appends => Update::Append { text: framed(&markdown) },
            _ => {
                ensure!(
                    self.client.send_back(aside, Some(markdown)).await?.delivered,
                    "the agent cannot take it"
                );
                Update::Notice { text: "Sent back. The agent gets it with your next prompt.".into() }
            }
        })
    }

    fn promote(&self, aside: &str) -> Result<Update> {
        let mut command = Command::new(background::executable()?);
        if let Some(variables) = self.environment() {
            command.env_clear().envs(variables);
        }
        let output = command.args(["asides", "--promote", aside]).output()?;
        let [resume, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "{}", errors.rsplit("sidewire: ").next().unwrap_or_default().trim());
        Ok(Update::Resume { text: one_line(resume.trim()) })
    }
}
