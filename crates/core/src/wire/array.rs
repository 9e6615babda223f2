//! The objects of a JSON array that is streamed, read from chunks that may end anywhere.

use bytes::Bytes;

use super::sse::{EventTooLarge, MAX_EVENT};

#[derive(Debug, Default)]
pub struct Parser {
    /// The start of an object whose end has not arrived.
    object: Vec<u8>,
    /// Braces alone are counted: they balance whatever else is nested.
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Parser {
    /// Calls `event` with each object that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8], mut event: impl FnMut(Bytes)) -> Result<(), EventTooLarge> {
        for &byte in chunk {
            if self.depth == 0 && byte != b'{' {
                continue;
            }
            if self.object.len() >= MAX_EVENT {
                return Err(EventTooLarge);
            }
            self.object.push(byte);
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 {
                event(std::mem::take(&mut self.object).into());
            }
        }
        Ok(())
    }
}
