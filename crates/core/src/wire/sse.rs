//! Server-sent events, read from chunks that may end anywhere.
//!
//! Only `data` matters: an API that names its events repeats the name inside it.

use super::document::{Collector, Document, MAX_EVENT};
use crate::budget::Budget;

const MARK: &[u8] = "\u{feff}".as_bytes();
/// This much of a line says what it is.
const OPENING: usize = MARK.len() + "data: ".len();

#[derive(Default)]
pub struct Parser {
    budget: Budget,
    opening: Vec<u8>,
    /// Whether the line under way is data, once its opening has been read.
    is_data: Option<bool>,
    data: Option<Collector>,
    /// The last chunk ended in CR, so a leading LF belongs to that line ending.
    after_cr: bool,
    past_first_line: bool,
}

impl Parser {
    pub(crate) fn within(budget: &Budget) -> Self {
        Self { budget: budget.clone(), ..Self::default() }
    }

    /// Calls `event` with the data of each event that `chunk` completes.
    pub fn push(&mut self, mut chunk: &[u8], mut event: impl FnMut(Document)) {
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_cr) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else {
                self.read(chunk, false);
                break;
            };
            self.after_cr = chunk[end] == b'\r';
            self.read(&chunk[..end], true).map(&mut event);
            chunk = &chunk[end + 1..];
        }
    }

    /// The data of a last event that the stream did not close with a blank line, as some servers leave it.
    pub fn finish(&mut self) -> Option<Document> {
        self.read(b"", true).or_else(|| self.read(b"", true))
    }

    fn read(&mut self, mut part: &[u8], ends_line: bool) -> Option<Document> {
        if self.is_data.is_none() {
            self.opening.extend_from_slice(part.split_off(..part.len().min(OPENING - self.opening.len()))?);
            if self.opening.len() < OPENING && !ends_line {
                return None;
            }
            let is_first = !std::mem::replace(&mut self.past_first_line, true);
            let line = self.opening.strip_prefix(MARK).filter(|_| is_first).unwrap_or(&self.opening);
            let (is_blank, value) = (line.is_empty(), line.strip_prefix(b"data:"));
            self.is_data = Some(value.is_some()).filter(|_| !is_blank);
            if let Some(value) = value.map(|value| value.strip_prefix(b" ").unwrap_or(value)) {
                self.data.iter_mut().for_each(|data| data.push(b"\n"));
                let new = || Collector::new(&self.budget, MAX_EVENT).expecting(value.len() + part.len());
                self.data.get_or_insert_with(new).push(value);
            }
            self.opening.clear();
            if is_blank {
                return self.data.take().map(Collector::finish);
            }
        }
        self.data.iter_mut().filter(|_| self.is_data == Some(true)).for_each(|data| data.push(part));
        self.is_data.take_if(|_| ends_line);
        None
    }
}
