//! Breaks styled text into rows. All the panel's text from outside passes through here on its way to the screen, and
//! comes out inert.

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use sidewire_api::display::inert;
use unicode_segmentation::UnicodeSegmentation;

pub type Row = Line<'static>;

const TAB: &str = "    ";

/// Rows of at most `width` cells, and at least one. They break at line feeds, else after a space or a wide
/// character, else anywhere between two graphemes.
pub fn wrap(spans: &[Span], width: usize) -> Vec<Row> {
    let texts: Vec<_> = spans.iter().map(|span| inert(&span.content).replace('\t', TAB)).collect();
    let graphemes =
        texts.iter().zip(spans).flat_map(|(text, span)| text.graphemes(true).map(|g| (g, span.style)));
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    // The cells in `row`, and how many of its graphemes come before the last place where it may break.
    let (mut used, mut gap) = (0, 0);
    for (grapheme, style) in graphemes {
        let cells = if grapheme == "\n" { 0 } else { usize::from(grapheme.cell_width()) };
        if grapheme == "\n" || (grapheme == " " && used >= width) {
            rows.push(join(row.drain(..)));
            (used, gap) = (0, 0);
            continue;
        }
        while used + cells > width && !row.is_empty() {
            let end = if gap == 0 || cells > 1 { row.len() } else { gap };
            rows.push(join(row.drain(..end)));
            (used, gap) = (row.iter().map(|(kept, _)| usize::from(kept.cell_width())).sum(), 0);
        }
        row.push((grapheme, style));
        used += cells;
        // Indentation is no place to break.
        if cells > 1 || (grapheme == " " && row.iter().any(|(earlier, _)| *earlier != " ")) {
            gap = row.len();
        }
    }
    if !row.is_empty() || rows.is_empty() {
        rows.push(join(row.drain(..)));
    }
    rows
}

/// As [`wrap`], with `mark` before the first row and the others indented to match.
pub fn hang(mark: &'static str, text: &str, style: Style, width: usize) -> Vec<Row> {
    let indent = usize::from(mark.cell_width());
    let mut rows = wrap(&[Span::styled(text, style)], width.saturating_sub(indent));
    for (number, row) in rows.iter_mut().enumerate() {
        row.spans.insert(0, if number == 0 { Span::styled(mark, style) } else { " ".repeat(indent).into() });
    }
    rows
}

/// The width of a row that [`wrap`] made.
pub fn cells(row: &Row) -> usize {
    row.spans.iter().flat_map(|span| span.content.graphemes(true)).map(|g| usize::from(g.cell_width())).sum()
}

fn join<'a>(graphemes: impl Iterator<Item = (&'a str, Style)>) -> Row {
    let mut spans: Vec<Span> = Vec::new();
    for (grapheme, style) in graphemes {
        match spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(grapheme),
            _ => spans.push(Span::styled(grapheme.to_owned(), style)),
        }
    }
    spans.into()
}
