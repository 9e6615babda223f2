//! `ask`: streams an aside's answer to standard output, and its progress and cost to standard error. Without a
//! question, it opens the panel.

use std::io::{self, IsTerminal, Write};

use anyhow::bail;
use sidewire_api::display::inert;
use sidewire_api::{AskEvent, Client, Decision, Home, Permission, Verdict};
use tokio::sync::oneshot;

use crate::args::Ask;
use crate::output;

pub async fn ask(home: &Home, args: Ask) -> anyhow::Result<()> {
    let ask = sidewire_api::Ask {
        question: args.question.join(" "),
        conversation: args.conversation,
        directory: super::directory(),
        aside: args.aside,
        follow: args.follow,
        quick: args.quick,
        files: args.files,
        uncached: args.uncached,
        interactive: io::stdin().is_terminal() && io::stderr().is_terminal(),
        ..Default::default()
    };
    if args.question.is_empty() && !args.format.json {
        return panel(Client::find(home)?, ask).await;
    }
    let client = Client::find(home)?;
    let mut events = client.ask(&ask).await?;
    let (mut out, mut mid_line) = (io::stdout(), false);
    let mut keyboard = Keyboard::default();
    let mut next = events.next().await?;
    while let Some(event) = next {
        if !matches!(event, AskEvent::Text { .. }) && std::mem::take(&mut mid_line) {
            writeln!(out)?;
        }
        match event {
            AskEvent::Text { text } if !args.format.json => {
                write!(out, "{}", inert(&text))?;
                out.flush()?;
                mid_line = !text.ends_with('\n');
            }
            AskEvent::Waiting => output::note("Waiting for the agent's reply to begin."),
            AskEvent::Retrying { delay_ms } => output::note(format_args!(
                "The provider is busy; trying again in {:.1} s.",
                delay_ms as f64 / 1000.0
            )),
            AskEvent::Tool(step) => output::note(format_args!("({})", step.summary())),
            AskEvent::Consulting => {
                output::note(
                    "Waiting for the agent's permission hooks, which may be asking you in the agent.",
                );
            }
            AskEvent::Permission(permission) => tokio::select! {
                // Any event means that the wait is over, as when it times out or the gateway stops.
                event = events.next() => {
                    writeln!(io::stderr())?;
                    next = event?;
                    continue;
                }
                decision = keyboard.decide(&permission) => {
                    // The wait may have ended just now, and the next events say how.
                    if let Err(error) = client.decide(&decision?).await {
                        output::note(error);
                    }
                }
            },
            AskEvent::Done { answer } if args.format.json => return Ok(output::json(&mut out, &answer)?),
            AskEvent::Done { answer } => {
                output::note(answer.summary());
                if ask.quick && !answer.quick {
                    output::note(
                        "The effort was left as it is: it is low already, or lowering it would lose the cache.",
                    );
                }
                return Ok(());
            }
            AskEvent::Failed { message } => bail!(message),
            _ => {}
        }
        next = events.next().await?;
    }
    bail!("the gateway ended before the answer did")
}

/// The user's answers to permissions. A read of the terminal cannot be cancelled, so it has a thread that nothing waits
/// for, and one that outlives its question serves the next.
#[derive(Default)]
struct Keyboard {
    line: Option<oneshot::Receiver<io::Result<String>>>,
}

impl Keyboard {
    /// Asks until the user types a choice. An empty line, or the end of input, is a no. Safe to cancel.
    async fn decide(&mut self, permission: &Permission) -> anyhow::Result<Decision> {
        // What was typed for a question that had ended does not answer this one.
        self.line.take_if(|line| !line.is_empty());
        output::note(&permission.text);
        loop {
            write!(io::stderr(), "[{}] ", permission.choices())?;
            let line = self.line.get_or_insert_with(read_line).await;
            self.line = None;
            let line = line??;
            if line.trim().is_empty() {
                return Ok(Decision { id: permission.id.clone(), verdict: Verdict::Deny, reason: None });
            }
            if let Some(decision) = permission.decision(&line) {
                return Ok(decision);
            }
        }
    }
}

fn read_line() -> oneshot::Receiver<io::Result<String>> {
    let (sender, line) = oneshot::channel();
    std::thread::spawn(|| sender.send(io::stdin().lines().next().unwrap_or(Ok(String::new()))));
    line
}

async fn panel(client: Client, template: sidewire_api::Ask) -> anyhow::Result<()> {
    match sidewire_tui::panel(client, template).await {
        Ok(left) => left.replying.iter().for_each(|aside| {
            output::note(format_args!("The reply goes on; `sidewire ask --aside {aside}` reopens it."));
        }),
        Err(sidewire_tui::Error::NoTerminal) => bail!("give a question, or open the panel in a terminal"),
        Err(error) => super::after_view(error)?,
    }
    Ok(())
}
