//! A table in columns, whose cells wrap. Where columns would be too thin to read, each row becomes a record.

use pulldown_cmark::Alignment;
use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::wrap::{Row, cells, wrap};

const BAR: &str = " │ ";
const CROSS: &str = "─┼─";
const BAR_CELLS: usize = 3;
const THINNEST: usize = 12;

type Cell = Vec<Span<'static>>;

#[derive(Default)]
pub struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the head first. The parser gives every row one for each column.
    cells: Vec<Cell>,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn push(&mut self, cell: Cell) {
        self.cells.push(cell);
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        let Some(widths) = self.widths(width) else { return self.records(width) };
        let mut rows = Vec::new();
        for (number, record) in self.cells.chunks(widths.len()).enumerate() {
            rows.extend(self.side_by_side(record, &widths));
            if number == 0 {
                let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
                rows.push(rules.join(CROSS).dim().into());
            }
        }
        rows
    }

    /// The widest columns give way first.
    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let mut natural = vec![0; columns];
        for (at, cell) in self.cells.iter().enumerate() {
            natural[at % columns] =
                wrap(cell, usize::MAX).iter().map(cells).fold(natural[at % columns], usize::max);
        }
        let room = width.checked_sub(BAR_CELLS * columns.saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(|&width| width.min(cap)).collect::<Vec<_>>();
        (THINNEST..=room.max(THINNEST)).rev().map(capped).find(|widths| widths.iter().sum::<usize>() <= room)
    }

    fn side_by_side(&self, record: &[Cell], widths: &[usize]) -> Vec<Row> {
        let columns: Vec<_> = record.iter().zip(widths).map(|(cell, &width)| wrap(cell, width)).collect();
        let row = |number: usize| {
            let mut spans = Vec::new();
            for ((column, width), alignment) in columns.iter().zip(widths).zip(&self.alignments) {
                let piece = column.get(number).cloned().unwrap_or_default();
                let spare = width.saturating_sub(cells(&piece));
                let before = match alignment {
                    Alignment::Right => spare,
                    Alignment::Center => spare / 2,
                    Alignment::Left | Alignment::None => 0,
                };
                spans.push(" ".repeat(before).into());
                spans.extend(piece.spans);
                spans.extend([" ".repeat(spare - before).into(), BAR.dim()]);
            }
            spans.pop();
            Row::from(spans)
        };
        (0..columns.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }

    fn records(&self, width: usize) -> Vec<Row> {
        let (head, body) = self.cells.split_at(self.alignments.len().min(self.cells.len()));
        if body.is_empty() {
            return head.iter().flat_map(|title| wrap(title, width)).collect();
        }
        let record = |record: &[Cell]| -> Vec<Row> {
            let fields =
                head.iter().zip(record).map(|(title, cell)| [title, &[": ".into()][..], cell].concat());
            fields.flat_map(|field| wrap(&field, width)).collect()
        };
        body.chunks(head.len()).map(record).collect::<Vec<_>>().join(&Row::default())
    }
}
