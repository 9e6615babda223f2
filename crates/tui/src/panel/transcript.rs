//! A discussion as rows, and the window on them. An event lays out the newest round again, and a resize all of them.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Paragraph;
use sidewire_api::{AskEvent, Discussion, Part, Round, RoundState};

use crate::markdown;
use crate::wrap::{Row, hang};

#[derive(Default)]
pub struct Transcript {
    discussion: Discussion,
    /// The rows of the first rounds, as far as they are up to date.
    rounds: Vec<Vec<Row>>,
    /// As last drawn.
    area: Rect,
    total: usize,
    /// The first row in the window. Without one, the window follows the end.
    top: Option<usize>,
    shows_thinking: bool,
}

impl Transcript {
    pub fn discussion(&self) -> &Discussion {
        &self.discussion
    }

    pub fn apply(&mut self, event: AskEvent) {
        self.rounds.truncate(self.discussion.rounds.len().saturating_sub(1));
        self.discussion.apply(event);
    }

    pub fn toggle_thinking(&mut self) {
        self.shows_thinking ^= true;
        self.rounds.clear();
    }

    pub fn scroll(&mut self, rows: isize) {
        let top = self.top.unwrap_or(self.last_top()).saturating_add_signed(rows);
        self.top = (top < self.last_top()).then_some(top);
    }

    /// With a row of overlap.
    pub fn page(&self) -> isize {
        (self.area.height as isize - 1).max(1)
    }

    pub fn rows_below(&self) -> usize {
        self.top.map_or(0, |top| self.last_top().saturating_sub(top))
    }

    fn last_top(&self) -> usize {
        self.total.saturating_sub(self.area.height.into())
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let resized = area.width != self.area.width;
        if resized {
            self.rounds.clear();
        }
        let count = self.discussion.rounds.len();
        for (at, round) in self.discussion.rounds.iter().enumerate().skip(self.rounds.len()) {
            self.rounds.push(lay_out(round, at + 1 == count, self.shows_thinking, area.width.into()));
        }
        let total = self.rounds.iter().map(Vec::len).sum();
        if resized {
            self.top = self.top.map(|top| top * total / self.total.max(1));
        }
        (self.area, self.total) = (area, total);
        self.scroll(0);
        let rows = self.rounds.iter().flatten().skip(self.top.unwrap_or(self.last_top()));
        frame.render_widget(Paragraph::new(rows.take(area.height.into()).cloned().collect::<Vec<_>>()), area);
    }
}

fn lay_out(round: &Round, is_newest: bool, shows_thinking: bool, width: usize) -> Vec<Row> {
    let mut blocks = vec![hang("› ", &round.question, Style::new().bold().magenta(), width)];
    for run in round.parts.chunk_by(|a, b| matches!((a, b), (Part::Step(_), Part::Step(_)))) {
        let rows = run.iter().flat_map(|part| match part {
            Part::Text(text) => markdown::render(text, width),
            Part::Thinking(text) if shows_thinking => {
                hang("▾ ", text.trim(), Style::new().dim().italic(), width)
            }
            Part::Thinking(text) => {
                let folded = format!("Thinking, {} words (Ctrl+T)", text.split_whitespace().count());
                hang("▸ ", &folded, Style::new().dim(), width)
            }
            Part::Notice(text) => hang("! ", text, Style::new().yellow(), width),
            Part::Step(step) if step.error.is_some() => {
                hang("✗ ", &step.summary(), Style::new().yellow(), width)
            }
            Part::Step(step) => hang("→ ", &step.summary(), Style::new().dim(), width),
        });
        blocks.push(rows.collect());
    }
    match &round.state {
        RoundState::Failed(message) => blocks.push(hang("✗ ", message, Style::new().red(), width)),
        RoundState::Asking(permission) => {
            blocks.push(hang("? ", &permission.text, Style::new().bold().yellow(), width))
        }
        // The header has the newest one's.
        RoundState::Done(answer) if !is_newest => {
            blocks.push(hang("", &answer.summary(), Style::new().dim(), width))
        }
        _ => {}
    }
    blocks.retain(|block| !block.is_empty());
    blocks.extend((!is_newest).then(Vec::new));
    blocks.join(&Row::default())
}
