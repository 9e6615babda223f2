//! The terminal while a view has it. However the view ends, by return, error, panic or signal, the shell gets the
//! terminal back as it was.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event, EventStream};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use futures_util::StreamExt;
use ratatui::backend::CrosstermBackend;
use ratatui::style::{Color, Style};
use ratatui::{Frame, Terminal};
use sidewire_os::signal::{Signal, Signals};

use crate::Error;

/// A frame of up to this size is written at once, so that the terminal does not show half of it.
const FRAME: usize = 64 << 10;

static ENTERED: AtomicBool = AtomicBool::new(false);

/// There is one for the life of the process: the signals that it catches stay caught.
pub struct Screen {
    /// Its destructor would panic on a terminal that has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    input: EventStream,
    signals: Signals,
    colour: bool,
    _guard: Guard,
}

impl Screen {
    pub fn enter() -> Result<Self, Error> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(Error::NoTerminal);
        }
        let signals = Signals::catch(&[Signal::Terminate, Signal::HangUp, Signal::Interrupt, Signal::Quit])?;
        let guard = Guard::enter()?;
        let output = BufWriter::with_capacity(FRAME, io::stdout());
        Ok(Self {
            terminal: ManuallyDrop::new(Terminal::new(CrosstermBackend::new(output))?),
            input: EventStream::new(),
            signals,
            colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            _guard: guard,
        })
    }

    pub(crate) fn draw(&mut self, view: impl FnOnce(&mut Frame)) -> Result<(), Error> {
        self.terminal.draw(|frame| {
            view(frame);
            // crossterm honours NO_COLOR by writing a reset for each colour, which would end bold text too.
            if !self.colour {
                let area = frame.area();
                frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset).bg(Color::Reset));
            }
        })?;
        Ok(())
    }

    /// The next key, paste or resize. Safe to cancel.
    pub(crate) async fn input(&mut self) -> Result<Event, Error> {
        tokio::select! {
            biased;
            signal = self.signals.next() => Err(Error::Signal(signal)),
            event = self.input.next() => Ok(event.ok_or(Error::NoTerminal)??),
        }
    }

    /// Waits for `work`. Keys wait their turn, and signals do not.
    pub(crate) async fn during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            signal = self.signals.next() => Err(Error::Signal(signal)),
            outcome = work => Ok(outcome),
        }
    }

    /// Offers `text` to the clipboard with OSC 52. A terminal does not say whether it took it.
    pub(crate) fn copy(&mut self, text: &str) -> Result<(), Error> {
        Ok(execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?)
    }
}

struct Guard;

impl Guard {
    fn enter() -> io::Result<Self> {
        // A panic's message is printed before anything is dropped, and would vanish with the alternate screen.
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        enable_raw_mode()?;
        ENTERED.store(true, Ordering::SeqCst);
        let guard = Self;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(guard)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        restore();
    }
}

/// Only once: leaving the alternate screen again would move the cursor back over a panic's message.
fn restore() {
    if ENTERED.swap(false, Ordering::SeqCst) {
        _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        _ = disable_raw_mode();
    }
}
