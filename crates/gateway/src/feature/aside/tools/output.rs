//! A tool's result as it grows. It keeps to the limits, and says which one it met.

use std::ops::ControlFlow;
use std::time::Instant;

use sidewire_core::agent::tools::Window;

pub(super) const MAX_BYTES: usize = 50_000;
pub(super) const MAX_LINES: usize = 2_000;
pub(super) const MAX_LINE_CHARS: usize = 2_000;

pub(super) struct Output {
    text: String,
    deadline: Instant,
    lines: usize,
    /// What is left of the current request's window.
    window: Window,
    lines_before_request: usize,
    /// The limit that ended the whole call.
    stopped: Option<String>,
}

impl Output {
    pub fn new(deadline: Instant) -> Self {
        let (text, window) = (String::new(), Window::default());
        Self { text, deadline, lines: 0, window, lines_before_request: 0, stopped: None }
    }

    /// Starts on a request, unless a limit has ended the call.
    pub fn begin(&mut self, heading: Option<String>, window: Window) -> bool {
        if self.check().is_break() {
            return false;
        }
        (self.window, self.lines_before_request) = (window, self.lines);
        if let Some(heading) = heading {
            self.note(&heading);
        }
        true
    }

    /// For a caller that skips to the start of the window by itself.
    pub fn skip_nothing(&mut self) {
        self.window.skip = 0;
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Whether there is still time and room.
    pub fn check(&mut self) -> ControlFlow<()> {
        if self.stopped.is_none() && Instant::now() >= self.deadline {
            self.stopped = Some(format!("{} seconds", super::TIME_LIMIT.as_secs()));
        }
        if self.stopped.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Adds a line, or breaks without having added it.
    pub fn line(&mut self, line: &str) -> ControlFlow<()> {
        self.check()?;
        if self.window.skip > 0 {
            self.window.skip -= 1;
            return ControlFlow::Continue(());
        }
        if self.window.limit == Some(0) {
            return ControlFlow::Break(());
        }
        let mut shown = shorten(line, MAX_LINE_CHARS);
        if shown != line {
            shown += &format!(" [line cut at {MAX_LINE_CHARS} characters]");
        }
        if self.lines == MAX_LINES {
            self.stopped = Some(format!("{MAX_LINES} lines"));
        } else if self.text.len() + shown.len() >= MAX_BYTES {
            self.stopped = Some(format!("{MAX_BYTES} bytes"));
        }
        self.check()?;
        self.text.extend([&shown, "\n"]);
        self.lines += 1;
        self.window.limit = self.window.limit.map(|limit| limit - 1);
        ControlFlow::Continue(())
    }

    /// Adds a remark of our own, for which there is always room.
    pub fn note(&mut self, note: &str) {
        self.text.extend([&shorten(note, MAX_LINE_CHARS), "\n"]);
    }

    /// Ends a request's lines: says so if its window cut them short, or if there were none.
    pub fn conclude(&mut self, flow: ControlFlow<()>, nothing: &str) {
        if flow.is_break() && self.stopped.is_none() {
            self.note("[There is more beyond the requested limit.]");
        } else if flow.is_continue() && self.lines == self.lines_before_request {
            self.note(nothing);
        }
    }

    pub fn finish(mut self) -> String {
        if let Some(limit) = self.stopped.take() {
            self.note(&format!("[Stopped at an aside's limit of {limit}. Ask for less at a time.]"));
        }
        // Providers refuse a result that is only white space.
        if self.text.trim().is_empty() {
            self.note("[Only blank lines.]");
        }
        self.text.pop();
        self.text
    }
}

pub(super) fn shorten(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
