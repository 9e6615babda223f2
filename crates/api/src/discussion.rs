//! An aside's events, folded into what a person reads.

use crate::{Answer, AskEvent, Permission, Step};

#[derive(Debug, Clone, Default)]
pub struct Discussion {
    pub aside: Option<String>,
    pub rounds: Vec<Round>,
}

/// A question and what has come of it so far.
#[derive(Debug, Clone)]
pub struct Round {
    pub question: String,
    pub parts: Vec<Part>,
    pub state: RoundState,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// Markdown as the model wrote it, control characters included.
    Text(String),
    Step(Step),
}

#[derive(Debug, Clone)]
pub enum RoundState {
    Waiting,
    Retrying,
    Consulting,
    Asking(Permission),
    Replying,
    Done(Answer),
    Failed(String),
}

impl Round {
    pub fn is_over(&self) -> bool {
        matches!(self.state, RoundState::Done(_) | RoundState::Failed(_))
    }
}

impl Discussion {
    pub fn apply(&mut self, event: AskEvent) {
        if let AskEvent::Question { aside, text } = event {
            self.aside = Some(aside);
            return self.rounds.push(Round {
                question: text,
                parts: Vec::new(),
                state: RoundState::Replying,
            });
        }
        let Some(round) = self.rounds.last_mut() else { return };
        round.state = match event {
            AskEvent::Waiting => RoundState::Waiting,
            AskEvent::Retrying { .. } => RoundState::Retrying,
            AskEvent::Consulting => RoundState::Consulting,
            AskEvent::Text { text } => {
                match round.parts.last_mut() {
                    Some(Part::Text(so_far)) => so_far.push_str(&text),
                    _ => round.parts.push(Part::Text(text)),
                }
                RoundState::Replying
            }
            AskEvent::Tool(step) => {
                round.parts.push(Part::Step(step));
                RoundState::Replying
            }
            AskEvent::Permission(permission) => RoundState::Asking(permission),
            AskEvent::Decided => RoundState::Replying,
            AskEvent::Done { answer } => RoundState::Done(answer),
            AskEvent::Failed { message } => RoundState::Failed(message),
            AskEvent::Question { .. } | AskEvent::Request(_) | AskEvent::Unknown => return,
        };
    }

    pub fn markdown(&self) -> String {
        let mut blocks = Vec::new();
        for round in &self.rounds {
            let quoted: Vec<String> = round.question.lines().map(|line| format!("> {line}")).collect();
            blocks.extend(["## Question".to_owned(), quoted.join("\n"), "## Answer".to_owned()]);
            blocks.extend(round.parts.iter().map(|part| match part {
                Part::Text(text) => text.trim().to_owned(),
                Part::Step(step) => format!("*({})*", step.summary()),
            }));
            blocks.extend(match &round.state {
                RoundState::Done(answer) => answer.stopped.then(|| "*(stopped)*".to_owned()),
                RoundState::Failed(message) => Some(format!("*(failed: {message})*")),
                _ => Some("*(unfinished)*".to_owned()),
            });
        }
        blocks.join("\n\n") + "\n"
    }
}
