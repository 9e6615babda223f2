//! A request's prompt as a bar. Each kind of token has a glyph as well as a colour.

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use sidewire_api::Usage;

fn kinds([read, written, uncached]: [usize; 3]) -> [Span<'static>; 3] {
    ["█".repeat(read).green(), "▒".repeat(written).yellow(), "░".repeat(uncached).red()]
}

pub fn legend() -> Line<'static> {
    let names = [" read  ", " written  ", " uncached"].map(Span::raw);
    kinds([1; 3]).into_iter().zip(names).flat_map(|(glyph, name)| [glyph, name.dim()]).collect()
}

/// `width` cells stand for `longest` tokens.
pub fn bar(usage: Usage, longest: u64, width: u16) -> Line<'static> {
    let cells = |tokens: u64| (tokens as f64 / longest.max(1) as f64 * f64::from(width)).round() as usize;
    let ends =
        [usage.cache_read, usage.cache_read.saturating_add(usage.cache_write), usage.prompt()].map(cells);
    Line::from_iter(kinds([ends[0], ends[1] - ends[0], ends[2] - ends[1]]))
}

/// One cell for a request, by the kind that it had most of.
pub fn cell(usage: Option<Usage>) -> Span<'static> {
    let Some(Usage { input, cache_read, cache_write, .. }) = usage else { return "·".dim() };
    let [read, written, uncached] = kinds([1; 3]);
    let all = [(input, uncached), (cache_write, written), (cache_read, read)];
    all.into_iter().max_by_key(|(tokens, _)| *tokens).map(|(_, span)| span).unwrap_or_default()
}
