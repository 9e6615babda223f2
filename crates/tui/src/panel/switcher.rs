//! A list of sessions to choose from.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{List, ListState};
use sidewire_api::Session;

use crate::wrap::hang;

pub struct Switcher {
    sessions: Vec<Session>,
    at: usize,
}

impl Switcher {
    /// `None` if there is nothing to choose.
    pub fn new(sessions: Vec<Session>, current: Option<&Session>) -> Option<Self> {
        let at = sessions
            .iter()
            .position(|it| current.is_some_and(|current| current.conversation == it.conversation));
        (!sessions.is_empty()).then(|| Self { sessions, at: at.unwrap_or(0) })
    }

    /// Returns the conversation that the key chooses.
    pub fn key(&mut self, key: KeyEvent) -> Option<String> {
        let count = self.sessions.len();
        match key.code {
            KeyCode::Enter => return Some(self.sessions[self.at].conversation.clone()),
            KeyCode::Down | KeyCode::Tab => self.at = (self.at + 1) % count,
            KeyCode::Up | KeyCode::BackTab => self.at = (self.at + count - 1) % count,
            _ => {}
        }
        None
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) {
        let entry = |(at, session): (usize, &Session)| {
            let (mark, style) =
                if at == self.at { ("› ", Style::new().bold()) } else { ("  ", Style::new()) };
            hang(mark, &session.entry(), style, area.width.into())
        };
        let list = List::new(self.sessions.iter().enumerate().map(entry));
        frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(Some(self.at)));
    }
}
