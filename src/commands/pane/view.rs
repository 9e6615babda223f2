//! A discussion as a pane draws it. Its texts hold nothing that a terminal would act on.

use serde::Serialize;
use sidewire_api::display::{inert, one_line};
use sidewire_api::{Discussion, Part, Permission, Round, RoundState};

pub const LOST: &str = "the gateway ended before the answer did";
/// Claude Code draws 100,000 characters at most.
const SHOWN_BYTES: usize = 80_000;

#[derive(Serialize)]
pub struct View {
    aside: Option<String>,
    /// What the newest question waits for, or its summary line.
    status: String,
    replying: bool,
    permission: Option<Permission>,
    blocks: Vec<Block>,
}

#[derive(Serialize)]
struct Block {
    kind: Kind,
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Question,
    Markdown,
    Note,
    Warning,
}

impl View {
    pub fn of(discussion: &Discussion) -> Self {
        let (last, mut blocks) = (discussion.rounds.last(), Vec::new());
        for (number, round) in (1..).zip(&discussion.rounds) {
            let all = blocks_of(round, number == discussion.rounds.len());
            blocks.extend(all.map(|(kind, text)| Block { kind, text: inert(text.trim()) }));
        }
        let permission = match last.map(|round| &round.state) {
            Some(RoundState::Asking(asked)) => {
                Some(Permission { text: one_line(&asked.text), ..asked.clone() })
            }
            _ => None,
        };
        Self {
            aside: discussion.aside.clone(),
            status: last.map(|round| one_line(&round.state.summary())).unwrap_or_default(),
            replying: last.is_some_and(|round| !round.is_over()),
            permission,
            blocks: newest(blocks, discussion.aside.as_deref().unwrap_or_default()),
        }
    }
}

fn blocks_of(round: &Round, is_last: bool) -> impl Iterator<Item = (Kind, String)> {
    let parts = round.parts.iter().map(|part| match part {
        Part::Text(text) => (Kind::Markdown, text.clone()),
        Part::Thinking(text) => (Kind::Note, format!("thinking ({} words)", text.split_whitespace().count())),
        Part::Step(step) => (Kind::Note, format!("→ {}", step.summary())),
        Part::Notice(text) => (Kind::Warning, text.clone()),
    });
    let end = match &round.state {
        RoundState::Asking(permission) => {
            Some((Kind::Warning, format!("? {} [{}]", one_line(&permission.text), permission.choices())))
        }
        RoundState::Failed(message) => Some((Kind::Warning, message.clone())),
        RoundState::Done(answer) if !is_last => Some((Kind::Note, answer.summary())),
        _ => None,
    };
    [(Kind::Question, round.question.clone())].into_iter().chain(parts).chain(end)
}

/// As much of the end as a pane can draw.
fn newest(blocks: Vec<Block>, aside: &str) -> Vec<Block> {
    let mut excess = blocks.iter().map(|block| block.text.len()).sum::<usize>().saturating_sub(SHOWN_BYTES);
    let text = format!("… `sidewire asides {aside}` has the start.");
    let mark = (excess > 0).then_some(Block { kind: Kind::Note, text });
    let rest = blocks.into_iter().map(|mut block| {
        let cut = block.text.ceil_char_boundary(excess);
        excess = excess.saturating_sub(cut);
        block.text.drain(..cut);
        block
    });
    mark.into_iter().chain(rest.filter(|block| !block.text.is_empty())).collect()
}
