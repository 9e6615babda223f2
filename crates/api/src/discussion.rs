//! An aside's events, folded into what a person reads.

use crate::{Answer, AskEvent, Permission, Step};

/// What stands around piped input in a question.
const INPUT: [&str; 2] = ["\n\n<stdin>\n", "\n</stdin>"];

/// A question with the input that was piped in for it.
pub fn with_input(words: &str, input: &str) -> String {
    [words, INPUT[0], input, INPUT[1]].concat()
}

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
    Thinking(String),
    Step(Step),
    Notice(String),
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

impl FromIterator<AskEvent> for Discussion {
    fn from_iter<T: IntoIterator<Item = AskEvent>>(events: T) -> Self {
        let mut discussion = Self::default();
        events.into_iter().for_each(|event| discussion.apply(event));
        discussion
    }
}

impl Discussion {
    /// Without what was piped into its questions, which would bury the answers.
    pub fn without_input(mut self) -> Self {
        for Round { question, .. } in &mut self.rounds {
            if let Some((words, input)) =
                question.split_once(INPUT[0]).filter(|_| question.ends_with(INPUT[1]))
            {
                *question =
                    format!("{words}\n\n(With {} lines of input, left out here.)", input.lines().count() - 1);
            }
        }
        self
    }

    /// Its questions and answers, for a search.
    pub fn words(&self) -> String {
        let of = |round: &Round| {
            let texts = round
                .parts
                .iter()
                .filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
            Vec::from_iter([&*round.question].into_iter().chain(texts)).join("\n")
        };
        Vec::from_iter(self.rounds.iter().map(of)).join("\n")
    }

    /// The text of the newest answer that has any.
    pub fn last_answer(&self) -> Option<&str> {
        self.rounds.iter().rev().find_map(|round| match &round.state {
            RoundState::Done(done) => Some(done.answer.trim()).filter(|text| !text.is_empty()),
            _ => None,
        })
    }

    pub fn apply(&mut self, event: AskEvent) {
        if let AskEvent::Question { aside, text, .. } = event {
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
            AskEvent::Thinking { text } => {
                match round.parts.last_mut() {
                    Some(Part::Thinking(so_far)) => so_far.push_str(&text),
                    _ => round.parts.push(Part::Thinking(text)),
                }
                RoundState::Replying
            }
            AskEvent::Notice { text } => return round.parts.push(Part::Notice(text)),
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
            blocks.extend(round.parts.iter().filter_map(|part| match part {
                Part::Text(text) => Some(text.trim().to_owned()),
                Part::Step(step) => Some(format!("*({})*", step.summary())),
                Part::Thinking(_) | Part::Notice(_) => None,
            }));
            blocks.extend(match &round.state {
                RoundState::Done(answer) => answer.ending().map(|ending| format!("*({ending})*")),
                RoundState::Failed(message) => Some(format!("*(failed: {message})*")),
                _ => Some("*(unfinished)*".to_owned()),
            });
        }
        blocks.join("\n\n") + "\n"
    }
}
