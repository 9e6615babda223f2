//! The objects of a JSON array that is streamed, read from chunks that may end anywhere.

use super::document::{Collector, Document, MAX_EVENT};
use crate::budget::Budget;

#[derive(Default)]
pub struct Parser {
    budget: Budget,
    /// The start of an object whose end has not arrived.
    object: Option<Collector>,
    /// Braces alone are counted: they balance whatever else is nested.
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Parser {
    pub(crate) fn within(budget: &Budget) -> Self {
        Self { budget: budget.clone(), ..Self::default() }
    }

    /// Calls `event` with each object that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8], mut event: impl FnMut(Document)) {
        let mut start = 0;
        for (at, &byte) in chunk.iter().enumerate() {
            if self.depth == 0 && byte != b'{' {
                continue;
            }
            if self.depth == 0 {
                (start, self.object) = (at, Some(Collector::new(&self.budget, MAX_EVENT)));
            }
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => self.depth -= 1,
                _ => {}
            }
            if let Some(mut object) = self.object.take_if(|_| self.depth == 0) {
                object.push(&chunk[start..=at]);
                event(object.finish());
            }
        }
        self.object.iter_mut().for_each(|object| object.push(&chunk[start..]));
    }
}
