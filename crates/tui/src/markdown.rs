//! Markdown as rows of a given width. Any prefix of a document is a document, so a reply can be drawn as it arrives.
//! Nothing is hidden: a link shows its address, and HTML its source.

mod table;
#[cfg(test)]
mod tests;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::{Style, Stylize};
use ratatui::text::Span;

use crate::wrap::{Row, wrap};
use table::Table;

const CODE: Style = Style::new().cyan();

pub fn render(markdown: &str, width: usize) -> Vec<Row> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut page = Page { width, ..Page::default() };
    Parser::new_ext(markdown, options).for_each(|event| page.take(event));
    page.rows
}

#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Row>,
    /// The text of the open block or table cell.
    spans: Vec<Span<'static>>,
    /// One for each open tag.
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and where its text starts in `spans`.
    links: Vec<(String, usize)>,
    table: Table,
    /// A blank row is due before the next block.
    gap: bool,
}

/// What an open quote, item or code block puts before its rows.
struct Margin {
    first: Option<String>,
    rest: String,
}

impl Page {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text, Style::new()),
            Event::Code(text) => self.text(&text, CODE),
            // Models break a line where they mean it to be broken.
            Event::SoftBreak | Event::HardBreak => self.text("\n", Style::new()),
            Event::TaskListMarker(done) => self.text(if done { "[x] " } else { "[ ] " }, Style::new()),
            Event::Rule => {
                self.begin_block();
                self.push("─".repeat(self.room()).dim().into());
                self.gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let mut style = self.style();
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.begin_block(),
            Tag::Heading { level, .. } => {
                self.begin_block();
                style = if level <= HeadingLevel::H2 { style.bold().underlined() } else { style.bold() };
            }
            Tag::BlockQuote(_) => self.indent("│ ".into(), "│ ".into()),
            Tag::CodeBlock(_) => {
                self.indent("  ".into(), "  ".into());
                style = CODE;
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                let mark = number.map_or("• ".into(), |number| format!("{number}. "));
                let blank = " ".repeat(mark.chars().count());
                self.indent(mark, blank);
            }
            Tag::Table(alignments) => {
                self.begin_block();
                self.table = Table::new(alignments);
            }
            Tag::TableHead => style = style.bold(),
            Tag::Emphasis => style = style.italic(),
            Tag::Strong => style = style.bold(),
            Tag::Strikethrough => style = style.crossed_out(),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
                style = style.underlined();
            }
            _ => {}
        }
        self.styles.push(style);
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock | TagEnd::Heading(_) => {
                self.flush();
                self.gap = true;
            }
            TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                self.outdent();
                self.gap = true;
            }
            TagEnd::Item => self.outdent(),
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::TableCell => self.table.push(std::mem::take(&mut self.spans)),
            TagEnd::Table => {
                self.table.rows(self.room()).into_iter().for_each(|row| self.push(row));
                self.gap = true;
            }
            TagEnd::Link | TagEnd::Image => {
                let (address, start) = self.links.pop().unwrap_or_default();
                if !matches!(&self.spans[start..], [only] if only.content == address) {
                    self.text(&format!(" ({address})"), Style::new().dim());
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn text(&mut self, text: &str, style: Style) {
        self.spans.push(Span::styled(text.to_owned(), self.style().patch(style)));
    }

    fn indent(&mut self, first: String, rest: String) {
        self.begin_block();
        self.margins.push(Margin { first: Some(first), rest });
    }

    fn outdent(&mut self) {
        self.flush();
        if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
            self.push(Row::default());
        }
        self.margins.pop();
    }

    fn begin_block(&mut self) {
        self.flush();
        if std::mem::take(&mut self.gap) {
            self.push(Row::default());
        }
    }

    fn flush(&mut self) {
        if !self.spans.is_empty() {
            let spans = std::mem::take(&mut self.spans);
            self.begin_block();
            wrap(&spans, self.room()).into_iter().for_each(|row| self.push(row));
        }
    }

    /// However deep the nesting, the text keeps half of the width.
    fn room(&self) -> usize {
        let margins = self.margins.iter().take(self.width).map(|margin| margin.rest.chars().count());
        self.width - margins.sum::<usize>().min(self.width / 2)
    }

    fn push(&mut self, mut row: Row) {
        let cells = self.width - self.room();
        let margins = self.margins.iter_mut().take(self.width);
        let margin: String =
            margins.map(|margin| margin.first.take().unwrap_or(margin.rest.clone())).collect();
        row.spans.insert(0, margin.chars().take(cells).collect::<String>().dim());
        self.rows.push(row);
    }
}
