//! Streams an answer to standard output, and its progress and cost to standard error.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use sidewire_api::display::inert;
use sidewire_api::{Answer, Ask, AskEvent, Client, Decision, Permission, Verdict};
use tokio::process::Child;

use crate::input::Keyboard;
use crate::{fork, output};

/// Returns the aside's id, once an agent's fork has left nothing behind.
pub async fn show(client: &Client, ask: &Ask, json: bool, keyboard: Option<Keyboard>) -> Result<String> {
    let mut fork = None;
    let shown =
        follow(client, ask, json, keyboard, &mut fork).await.and_then(|answer| conclude(ask, answer, json));
    if let Some(mut fork) = fork {
        fork.wait().await?;
    }
    shown
}

async fn follow(
    client: &Client,
    ask: &Ask,
    json: bool,
    mut keyboard: Option<Keyboard>,
    fork: &mut Option<Child>,
) -> Result<Answer> {
    let mut events = client.ask(ask).await?;
    let (mut out, mut mid_line) = (io::stdout(), false);
    let mut next = events.next().await?;
    while let Some(event) = next {
        if !matches!(event, AskEvent::Text { .. } | AskEvent::Thinking { .. })
            && std::mem::take(&mut mid_line)
        {
            writeln!(out)?;
        }
        match event {
            AskEvent::Question { fork: Some(ticket), .. } => *fork = Some(fork::start(&ticket)?),
            AskEvent::Text { text } if !json => {
                write!(out, "{}", inert(&text))?;
                out.flush()?;
                mid_line = !text.ends_with('\n');
            }
            AskEvent::Waiting => output::note("Waiting for the agent's reply."),
            AskEvent::Retrying { delay_ms } => output::note(format_args!(
                "The provider is busy; trying again in {:.1} s.",
                delay_ms as f64 / 1000.0
            )),
            AskEvent::Notice { text } => output::note(text),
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
                decision = decide(keyboard.as_mut(), &permission) => {
                    // The wait may have ended just now, and the next events say how.
                    if let Err(error) = client.decide(&decision?).await {
                        output::note(error);
                    }
                }
            },
            AskEvent::Done { answer } => return Ok(answer),
            AskEvent::Failed { message } => bail!(message),
            _ => {}
        }
        next = events.next().await?;
    }
    bail!("the gateway ended before the answer did")
}

fn conclude(ask: &Ask, answer: Answer, json: bool) -> Result<String> {
    if json {
        output::json(&mut io::stdout(), &answer)?;
    } else {
        output::note(answer.summary());
    }
    if ask.quick && !answer.quick && !json {
        output::note("The effort was left as it is: it is low already, or lowering it would lose the cache.");
    }
    ensure!(!answer.answer.trim().is_empty(), "there is no answer: it was stopped");
    Ok(answer.aside)
}

/// Asks until the user types a choice. An empty line, or the end of input, is a no. Safe to cancel.
async fn decide(keyboard: Option<&mut Keyboard>, permission: &Permission) -> Result<Decision> {
    let no = Decision { id: permission.id.clone(), verdict: Verdict::Deny, reason: None };
    let Some(keyboard) = keyboard else { return Ok(no) };
    keyboard.forget();
    output::note(&permission.text);
    loop {
        write!(io::stderr(), "[{}] ", permission.choices())?;
        let line = keyboard.line().await?;
        if line.is_empty() {
            return Ok(no);
        }
        if let Some(decision) = permission.decision(&line) {
            return Ok(decision);
        }
    }
}
