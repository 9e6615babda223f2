//! What the panel shows and what its keys mean, without I/O. A draft stays until the gateway has taken it.

use std::fmt::Display;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::widgets::{Block, Borders, Paragraph};
use sidewire_api::{Aside, AskEvent, Decision, Permission, Round, RoundState, Session, Tier};

use super::editor::Editor;
use super::switcher::Switcher;
use super::transcript::Transcript;
use crate::wrap::{Row, hang, wrap};

const HELP: &str = "Ask about the agent's conversation. The agent does not see it.

Enter      ask, then follow up
Ctrl+J     new line
Ctrl+C     stop the reply
Ctrl+Y     copy the discussion
Ctrl+S     send it back to the agent
Alt+S      send the last answer only
Alt+E      edit that, then send it
Ctrl+R     follow up from the agent's newest turn
Ctrl+T     show or fold the model's thinking
Ctrl+N     new question
Ctrl+O     other sessions
Tab        other asides
PgUp PgDn  scroll
Esc        leave; the reply goes on";

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Ask {
        question: String,
        refork: bool,
    },
    Decide(Decision),
    Stop(String),
    Copy(String),
    /// With a text, that in place of the whole discussion.
    SendBack(String, Option<String>),
    New,
    ListSessions,
    Choose(String),
    Switch {
        older: bool,
    },
    Leave,
}

/// What Enter does with the draft.
#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Ask,
    Refork,
    SendBack,
}

#[derive(Default)]
pub struct View {
    /// That of the aside on show, or of the next.
    pub session: Option<Session>,
    switcher: Option<Switcher>,
    mode: Mode,
    /// Newest first.
    pub asides: Vec<Aside>,
    transcript: Transcript,
    editor: Editor,
    /// Whether the draft was last drawn on several rows, so that it needs the arrow keys.
    tall_draft: bool,
    /// The question under way, if it was asked here. It becomes the draft again if it fails.
    asked_here: Option<String>,
    /// Shown until the next key.
    notice: Option<(String, Style)>,
}

impl View {
    pub fn aside(&self) -> Option<&str> {
        self.transcript.discussion().aside.as_deref()
    }

    pub fn is_replying(&self) -> bool {
        self.round().is_some_and(|round| !round.is_over())
    }

    /// Whether the gateway lists more questions than are on show.
    pub fn is_behind(&self) -> bool {
        self.position()
            .is_some_and(|at| self.asides[at].questions > self.transcript.discussion().rounds.len() as u64)
    }

    /// The next aside in the list, which is a ring.
    pub fn neighbour(&self, older: bool) -> Option<String> {
        let count = self.asides.len();
        let at = match self.position() {
            Some(_) if count == 1 => return None,
            Some(at) => (at + if older { 1 } else { count - 1 }) % count,
            None if older => 0,
            None => count.checked_sub(1)?,
        };
        self.asides.get(at).map(|aside| aside.id.clone())
    }

    /// The gateway has taken the draft, and answered with this event.
    pub fn asked(&mut self, event: AskEvent) {
        self.asked_here = Some(self.editor.text());
        self.editor.clear();
        self.mode = Mode::Ask;
        self.transcript.apply(event);
        self.transcript.scroll(isize::MAX);
    }

    /// The gateway has taken what was to be sent back.
    pub fn sent_back(&mut self) {
        if self.mode == Mode::SendBack {
            self.editor.clear();
            self.mode = Mode::Ask;
        }
    }

    pub fn offer(&mut self, sessions: Vec<Session>) {
        self.switcher = Switcher::new(sessions, self.session.as_ref());
        if self.switcher.is_none() {
            self.tell("No session is known yet.");
        }
    }

    pub fn apply(&mut self, event: AskEvent) {
        match (&event, &self.asked_here) {
            (AskEvent::Failed { .. }, Some(question)) if self.editor.is_empty() => {
                self.editor.insert(question)
            }
            _ => {}
        }
        self.transcript.apply(event);
        self.asked_here = self.asked_here.take().filter(|_| self.is_replying());
    }

    pub fn clear(&mut self) {
        (self.transcript, self.asked_here, self.mode) = Default::default();
    }

    pub fn tell(&mut self, notice: &str) {
        self.notice = Some((notice.into(), Style::new().bold()));
    }

    pub fn warn(&mut self, error: impl Display) {
        self.notice = Some((error.to_string(), Style::new().bold().red()));
    }

    pub fn handle(&mut self, event: Event) -> Option<Action> {
        match event {
            Event::Paste(text) => self.editor.insert(&text),
            Event::Key(key) if !key.is_release() => {
                self.notice = None;
                return self.key(key);
            }
            _ => {}
        }
        None
    }

    fn key(&mut self, key: KeyEvent) -> Option<Action> {
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        let aside = self.aside().map(String::from);
        if let Some(switcher) = &mut self.switcher {
            let chosen = switcher.key(key);
            self.switcher.take_if(|_| chosen.is_some() || key.code == KeyCode::Esc);
            return chosen.map(Action::Choose);
        }
        match (key.modifiers, key.code) {
            (_, KeyCode::Esc) if self.mode == Mode::SendBack => self.sent_back(),
            (_, KeyCode::Esc) => return Some(Action::Leave),
            (_, KeyCode::Tab) => return Some(Action::Switch { older: true }),
            (_, KeyCode::BackTab) => return Some(Action::Switch { older: false }),
            (CONTROL, KeyCode::Char('n')) => return Some(Action::New),
            (KeyModifiers::NONE, KeyCode::Enter) => return self.submit(),
            (CONTROL, KeyCode::Char('c')) if self.is_replying() => return aside.map(Action::Stop),
            // It never leaves, because the reply may have ended just before the key.
            (CONTROL, KeyCode::Char('c')) => self.tell("There is no reply to stop. Esc leaves."),
            (CONTROL, KeyCode::Char('o')) => return Some(Action::ListSessions),
            (CONTROL, KeyCode::Char('t')) => self.transcript.toggle_thinking(),
            (CONTROL, KeyCode::Char('y' | 's' | 'r')) if aside.is_none() => {
                self.tell("Ask a question first.")
            }
            (CONTROL, KeyCode::Char('r')) => {
                self.mode = if self.mode == Mode::Refork { Mode::Ask } else { Mode::Refork }
            }
            (KeyModifiers::ALT, KeyCode::Char(letter @ ('s' | 'e'))) => return self.send_last(letter == 'e'),
            (CONTROL, KeyCode::Char('y')) => {
                return Some(Action::Copy(self.transcript.discussion().markdown()));
            }
            (CONTROL, KeyCode::Char('s')) => return aside.map(|aside| Action::SendBack(aside, None)),
            (_, KeyCode::PageUp) => self.transcript.scroll(-self.transcript.page()),
            (_, KeyCode::PageDown) => self.transcript.scroll(self.transcript.page()),
            (_, KeyCode::Up) if !self.tall_draft => self.transcript.scroll(-1),
            (_, KeyCode::Down) if !self.tall_draft => self.transcript.scroll(1),
            (_, KeyCode::Home) if self.editor.is_empty() => self.transcript.scroll(isize::MIN),
            (_, KeyCode::End) if self.editor.is_empty() => self.transcript.scroll(isize::MAX),
            _ => self.editor.key(key),
        }
        None
    }

    /// A permission takes Enter too, so that a follow-up which is being typed when it appears cannot grant it.
    fn submit(&mut self) -> Option<Action> {
        if let Some(permission) = self.permission().cloned() {
            let decision = permission.decision(&self.editor.text());
            match decision {
                Some(_) => self.editor.clear(),
                None => self.tell(&format!("Type one letter, then Enter. {}", permission.choices())),
            }
            return decision.map(Action::Decide);
        }
        let question = Some(self.editor.text().trim().to_owned()).filter(|question| !question.is_empty())?;
        if self.mode == Mode::SendBack {
            return Some(Action::SendBack(self.aside()?.into(), Some(question)));
        }
        if self.is_replying() {
            self.tell("Still replying. Ctrl+C stops it, and Ctrl+N starts another aside.");
            return None;
        }
        Some(Action::Ask { question, refork: self.mode == Mode::Refork })
    }

    fn send_last(&mut self, edits: bool) -> Option<Action> {
        match self.transcript.discussion().last_answer().map(String::from) {
            None => self.tell("There is no answer to send back."),
            Some(answer) if !edits => return Some(Action::SendBack(self.aside()?.into(), Some(answer))),
            Some(_) if !self.editor.is_empty() => self.tell("Ask or delete your draft first."),
            Some(answer) => {
                self.editor.insert(&answer);
                self.mode = Mode::SendBack;
            }
        }
        None
    }

    fn round(&self) -> Option<&Round> {
        self.transcript.discussion().rounds.last()
    }

    fn permission(&self) -> Option<&Permission> {
        match &self.round()?.state {
            RoundState::Asking(permission) => Some(permission),
            _ => None,
        }
    }

    fn position(&self) -> Option<usize> {
        self.asides.iter().position(|aside| Some(&*aside.id) == self.aside())
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let mut body = frame.area();
        let (width, share) = (usize::from(body.width), (body.height / 3).max(1));
        let (header, footer) = (self.header(width), self.footer(width));
        // The last column is for the cursor after a full row.
        let draft_width = body.width.saturating_sub(3);
        let draft_rows = self.editor.height(draft_width);
        self.tall_draft = draft_rows > 1;

        // In a low terminal, what is cut off first gets its rows first.
        let rows = |count: usize| count.min(share.into()) as u16;
        let has_room = body.height >= 8;
        let footer_area =
            cut_bottom(&mut body, if has_room || self.notice.is_some() { rows(footer.len()) } else { 0 });
        let draft = cut_bottom(&mut body, draft_rows.min(share));
        let header_area = cut_top(&mut body, rows(header.len()));
        let (upper, lower) = (cut_top(&mut body, has_room.into()), cut_bottom(&mut body, has_room.into()));

        if let Some(switcher) = &self.switcher {
            switcher.draw(frame, body);
        } else if self.aside().is_some() {
            self.transcript.draw(frame, body);
        } else {
            frame.render_widget(Paragraph::new(hang("", HELP, Style::new().dim(), width)), body);
        }
        let rule = Block::new().borders(Borders::TOP).dim();
        frame.render_widget(&rule, upper);
        match self.transcript.rows_below() {
            0 => frame.render_widget(rule, lower),
            below => {
                frame.render_widget(rule.title(Row::from(format!(" ↓ {below} more ")).right_aligned()), lower)
            }
        }
        frame.render_widget(Paragraph::new(header), header_area);
        frame.render_widget(Paragraph::new(footer), footer_area);
        frame.render_widget("›".bold().magenta(), draft);
        let usual = match self.aside() {
            Some(_) if self.mode == Mode::Refork => "Follow up from the agent's newest turn",
            Some(_) => "Follow up",
            None => "Ask a side question",
        };
        let placeholder = self.permission().map_or(usual, Permission::choices);
        self.editor.draw(frame, Rect { x: draft.x + 2, width: draft_width, ..draft }, placeholder);
    }

    fn header(&self, width: usize) -> Vec<Row> {
        if self.switcher.is_some() {
            return wrap(&["Which session?".bold()], width);
        }
        let session = self.session.iter().flat_map(|session| wrap(&[session.title().cyan()], width));
        self.state(width).into_iter().chain(session).collect()
    }

    fn state(&self, width: usize) -> Vec<Row> {
        let count = self.asides.len();
        let title = match (self.aside(), self.position()) {
            (Some(aside), Some(at)) if count > 1 => format!("aside {aside} ({}/{count})", at + 1),
            (Some(aside), _) => format!("aside {aside}"),
            (None, _) => "new aside".into(),
        };
        let state = match self.round().map(|round| &round.state) {
            None if count == 0 => return wrap(&[title.bold()], width),
            None => format!("{count} more under Tab").dim(),
            Some(state @ RoundState::Failed(_)) => state.summary().red(),
            Some(RoundState::Done(answer)) if answer.tier != Tier::Rebuilt && answer.cut.is_none() => {
                answer.summary().green()
            }
            Some(state) => state.summary().yellow(),
        };
        wrap(&[title.bold(), " · ".dim(), state], width)
    }

    /// The notice, or as many of the keys as fit on a row.
    fn footer(&self, width: usize) -> Vec<Row> {
        if let Some((notice, style)) = &self.notice {
            return hang("", notice, *style, width);
        }
        let keys: &[&str] = match self.aside() {
            _ if self.switcher.is_some() => &["Esc close", "Enter choose", "↑↓ move"],
            None => &["Esc leave", "Enter ask", "^O sessions"],
            Some(_) if self.mode == Mode::SendBack => &["Esc cancel", "Enter send back", "^J new line"],
            Some(_) if self.mode == Mode::Refork => {
                &["Esc leave", "Enter ask from the newest turn", "^R cancel"]
            }
            Some(_) if self.permission().is_some() => &["Esc leave", "Enter answer", "^C stop"],
            Some(_) if self.is_replying() => &["Esc leave", "^C stop", "^Y copy", "^N new", "Tab next"],
            Some(_) => &[
                "Esc leave",
                "Enter follow up",
                "^Y copy",
                "^S send back",
                "^N new",
                "Tab next",
                "^R refork",
                "^O sessions",
            ],
        };
        let mut lines = (1..=keys.len()).rev().map(|count| keys[..count].join("  "));
        lines.find(|line| line.chars().count() <= width).map(|line| line.dim().into()).into_iter().collect()
    }
}

fn cut_top(area: &mut Rect, rows: u16) -> Rect {
    let cut = Rect { height: rows.min(area.height), ..*area };
    (area.y, area.height) = (cut.bottom(), area.height - cut.height);
    cut
}

fn cut_bottom(area: &mut Rect, rows: u16) -> Rect {
    let height = rows.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}
