//! Server-sent events, read from chunks that may end anywhere.
//!
//! Only `data` matters: an API that names its events repeats the name inside it.

use bytes::Bytes;

/// Larger events are not analysed. They are still relayed.
pub const MAX_EVENT: usize = 32 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("an event is larger than {} MiB", MAX_EVENT >> 20)]
pub struct EventTooLarge;

#[derive(Debug, Default)]
pub struct Parser {
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    data: Option<Vec<u8>>,
    /// The last chunk ended in CR, so a leading LF belongs to that line ending.
    after_cr: bool,
    past_first_line: bool,
}

impl Parser {
    /// Calls `event` with the data of each event that `chunk` completes.
    pub fn push(&mut self, mut chunk: &[u8], mut event: impl FnMut(Bytes)) -> Result<(), EventTooLarge> {
        while !chunk.is_empty() {
            if std::mem::take(&mut self.after_cr) && chunk[0] == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            let part = &chunk[..end.unwrap_or(chunk.len())];
            if self.line.len() + part.len() + self.data.as_ref().map_or(0, Vec::len) > MAX_EVENT {
                return Err(EventTooLarge);
            }
            let Some(end) = end else {
                self.line.extend_from_slice(part);
                break;
            };
            self.after_cr = chunk[end] == b'\r';
            self.end_line(part).map(&mut event);
            chunk = &chunk[end + 1..];
        }
        Ok(())
    }

    /// The data of a last event that the stream did not close with a blank line, as some servers leave it.
    pub fn finish(&mut self) -> Option<Bytes> {
        self.end_line(b"").or_else(|| self.end_line(b""))
    }

    fn end_line(&mut self, tail: &[u8]) -> Option<Bytes> {
        let mut held = std::mem::take(&mut self.line);
        let mut line = tail;
        if !held.is_empty() {
            held.extend_from_slice(tail);
            line = &held;
        }
        if !std::mem::replace(&mut self.past_first_line, true) {
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.is_empty() {
            return self.data.take().map(Bytes::from);
        }
        let value = line.strip_prefix(b"data:")?;
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match &mut self.data {
            Some(data) => {
                data.push(b'\n');
                data.extend_from_slice(value);
            }
            None => self.data = Some(value.to_vec()),
        }
        None
    }
}
