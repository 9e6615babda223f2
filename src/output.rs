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
    Table::new(headings.as_ref()).print(out, rows)
}

/// A [`table`] that is printed a part at a time. A column widens where a later part needs that, and never narrows.
pub struct Table<'a> {
    headings: &'a [&'static str],
    /// Empty until the headings have been printed.
    widths: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn new(headings: &'a [&'static str]) -> Self {
        Self { headings, widths: Vec::new() }
    }

    pub fn print<R: IntoIterator<Item = String>>(
        &mut self,
        out: &mut impl Write,
        rows: impl IntoIterator<Item = R>,
    ) -> io::Result<()> {
        let titles = self.headings.iter().map(|heading| heading.trim_start_matches('>').into());
        let titles = self.widths.is_empty().then(|| titles.collect());
        let rows = rows.into_iter().map(|row| row.into_iter().map(|cell| one_line(&cell)).collect());
        let lines: Vec<Vec<String>> = titles.into_iter().chain(rows).collect();
        self.widths.resize(self.headings.len(), 0);
        for line in &lines {
            line.iter().zip(&mut self.widths).for_each(|(cell, width)| *width = cell.width().max(*width));
        }
        for line in &lines {
            let cells = line.iter().zip(&self.widths).zip(self.headings).map(|((cell, width), heading)| {
                let padding = " ".repeat(width - cell.width());
                if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// A cell whose value may be unknown.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_in_parts_has_one_heading_and_columns_that_only_widen() {
        let (mut out, mut table) = (Vec::new(), Table::new(&[">ID", "NAME", "END"]));
        for part in [["1", "longer", "."], ["100", "a", "."], ["2", "b", "."]] {
            table.print(&mut out, [part.map(String::from)]).unwrap();
        }
        let expected = "ID  NAME    END\n 1  longer  .\n100  a       .\n  2  b       .\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
