//! Writing to the terminal. Results go to standard output and the rest to standard error, and text from agents,
//! models or providers never carries a control sequence through.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use sidewire_api::display::{inert, is_active, one_line};
use sidewire_api::{Ink, Line};
use unicode_width::UnicodeWidthStr;

/// A line on standard error. Unlike `eprintln!`, it does not panic when nobody listens.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", inert(&message.to_string()));
}

/// JSON itself escapes only the C0 controls. The others can stand only inside its strings, where an escape is equal.
pub fn json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        let is_mark = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}');
        if is_active(c) || is_mark {
            line += &format!("\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    writeln!(out, "{line}")
}

/// Prints an explanation, in colour if standard output is a terminal that wants it.
pub fn inked(lines: &[Line]) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    for line in lines {
        for (ink, text) in line {
            let style = match ink {
                Ink::Plain => Style::new(),
                Ink::Label => Style::new().bold(),
                Ink::Removed => AnsiColor::Red.on_default().bold(),
                Ink::Added => AnsiColor::Green.on_default().bold(),
            };
            write!(out, "{style}{text}{style:#}")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// A reader such as `head` that has seen enough is no failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints rows in aligned columns. A heading that starts with `>` aligns its column to the right.
pub fn table<R: IntoIterator<Item = String>>(
    out: &mut impl Write,
    headings: impl AsRef<[&'static str]>,
    rows: Vec<R>,
) -> io::Result<()> {
    let headings = headings.as_ref();
    let titles: Vec<String> = headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect();
    let rows = rows.into_iter().map(|row| row.into_iter().map(|cell| one_line(&cell)).collect());
    let lines: Vec<Vec<String>> = [titles].into_iter().chain(rows).collect();
    let width =
        |column| lines.iter().filter_map(|line| line.get(column)).map(|cell: &String| cell.width()).max();
    let widths: Vec<usize> = (0..headings.len()).filter_map(width).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).zip(headings).map(|((cell, width), heading)| {
            let padding = " ".repeat(width - cell.width());
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

/// A cell whose value may be unknown.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}
