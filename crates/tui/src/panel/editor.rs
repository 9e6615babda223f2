//! The question being written. It grows with its text, and holds nothing that a terminal would act on.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, TextArea, WrapMode};
use sidewire_api::display::inert;

const MAX_ROWS: u16 = 6;

pub struct Editor(TextArea<'static>);

impl Default for Editor {
    fn default() -> Self {
        Self(text_area(Vec::new()))
    }
}

fn text_area(lines: Vec<String>) -> TextArea<'static> {
    let mut area = TextArea::new(lines);
    area.set_wrap_mode(WrapMode::WordOrGlyph);
    area.set_cursor_line_style(Style::new());
    // The terminal's own cursor is shown instead, because input methods compose there.
    area.set_cursor_style(Style::new());
    area
}

impl Editor {
    pub fn text(&self) -> String {
        self.0.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Terminals paste a line end as a carriage return.
    pub fn insert(&mut self, text: &str) {
        self.0.insert_str(inert(&text.replace("\r\n", "\n").replace('\r', "\n")));
    }

    /// Where the text area's keys differ from a shell's, the shell's hold.
    pub fn key(&mut self, key: KeyEvent) {
        match (key.modifiers, key.code) {
            (KeyModifiers::CONTROL, KeyCode::Char('u')) => _ = self.0.delete_line_by_head(),
            (KeyModifiers::CONTROL, KeyCode::Char('z')) => _ = self.0.undo(),
            (KeyModifiers::CONTROL, KeyCode::Char('j')) => self.0.insert_newline(),
            (KeyModifiers::ALT, KeyCode::Left) => self.0.move_cursor(CursorMove::WordBack),
            (KeyModifiers::ALT, KeyCode::Right) => self.0.move_cursor(CursorMove::WordForward),
            (_, KeyCode::Char(typed)) if inert(&typed.to_string()).is_empty() => {}
            // Windows reports AltGr so, with the character that it gives.
            (held, KeyCode::Char(typed))
                if held.contains(KeyModifiers::CONTROL | KeyModifiers::ALT)
                    && !typed.is_ascii_alphabetic() =>
            {
                self.0.insert_char(typed);
            }
            _ => _ = self.0.input(key),
        }
    }

    /// The rows that it wants. A text area tells where it wraps only once it has been drawn.
    pub fn height(&self, width: u16) -> u16 {
        let mut probe = text_area(self.0.lines().iter().take(MAX_ROWS.into()).cloned().collect());
        let area = Rect::new(0, 0, width.max(1), MAX_ROWS);
        probe.render(area, &mut Buffer::empty(area));
        probe.move_cursor(CursorMove::Jump(u16::MAX, u16::MAX));
        (probe.screen_cursor().row + 1).min(MAX_ROWS.into()) as u16
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, placeholder: &str) {
        if area.is_empty() {
            return;
        }
        // A text area that has scrolled does not scroll back when it gets room.
        if self.height(area.width) < MAX_ROWS && self.0.scroll_offset().0 > 0 {
            let cursor = self.0.cursor();
            self.0.scroll((-i16::MAX, 0));
            self.0.move_cursor(CursorMove::Jump(cursor.0 as u16, cursor.1 as u16));
        }
        self.0.set_placeholder_text(placeholder);
        self.0.set_placeholder_style(Style::new().dim());
        frame.render_widget(&self.0, area);
        let (cursor, (top, _)) = (self.0.screen_cursor(), self.0.scroll_offset());
        let row = cursor.row.saturating_sub(top.into()).min((area.height - 1).into());
        frame.set_cursor_position((area.x + cursor.col.min(area.width.into()) as u16, area.y + row as u16));
    }
}
