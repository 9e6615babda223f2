//! Walks one level of a JSON document. `serde_json` validates and skips each value, without recursion.

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::{Json, SyntaxError};

/// The length of the value at the start of `bytes`.
pub(crate) fn value_length(bytes: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

pub(crate) struct Cursor<'a> {
    bytes: &'a Bytes,
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self { bytes, offset: 0 }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        while matches!(self.bytes.get(self.offset), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.offset += 1;
        }
        self.bytes.get(self.offset).copied()
    }

    pub fn value(&mut self) -> Result<Json, SyntaxError> {
        self.peek();
        let length = value_length(&self.bytes[self.offset..]).ok_or_else(|| self.expected("a JSON value"))?;
        Ok(self.take(length))
    }

    /// Takes the next value without parsing it, if its bytes are those of `known`.
    pub fn repeat_of(&mut self, known: &Json) -> Option<Json> {
        // Only a value with a closing delimiter is sure to end where `known` does: `1` also starts `12`.
        let closed = matches!(self.peek()?, b'"' | b'{' | b'[');
        (closed && self.bytes[self.offset..].starts_with(&known.0)).then(|| self.take(known.0.len()))
    }

    /// Reads an array and returns it whole. `element` must consume one value.
    pub fn array(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<Json, SyntaxError> {
        self.sequence(b'[', b']', "an array", element)
    }

    /// Reads an object and returns it whole. `member` gets each key and must consume its value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(Json, &mut Self) -> Result<(), SyntaxError>,
    ) -> Result<Json, SyntaxError> {
        self.sequence(b'{', b'}', "an object", |cursor| {
            if cursor.peek() != Some(b'"') {
                return Err(cursor.expected("a key"));
            }
            let key = cursor.value()?;
            if !cursor.eat(b':') {
                return Err(cursor.expected("a colon"));
            }
            member(key, cursor)
        })
    }

    pub fn finish(mut self) -> Result<(), SyntaxError> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(self.expected("the end of the document")),
        }
    }

    fn sequence(
        &mut self,
        open: u8,
        close: u8,
        name: &'static str,
        mut entry: impl FnMut(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<Json, SyntaxError> {
        if !self.eat(open) {
            return Err(self.expected(name));
        }
        let start = self.offset - 1;
        if !self.eat(close) {
            entry(self)?;
            while !self.eat(close) {
                if !self.eat(b',') {
                    return Err(self.expected("a comma or a closing bracket"));
                }
                entry(self)?;
            }
        }
        Ok(Json(self.bytes.slice(start..self.offset)))
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    fn take(&mut self, length: usize) -> Json {
        self.offset += length;
        Json(self.bytes.slice(self.offset - length..self.offset))
    }

    fn expected(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, offset: self.offset }
    }
}
