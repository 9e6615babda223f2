//! Walks one level of a JSON document. `serde_json` validates and skips each value, without recursion. What it has
//! validated once is skipped by its quotes and brackets alone.

use bytes::Bytes;
use serde::de::IgnoredAny;

use super::{Fault, Json, SyntaxError, Tape, Value};

/// The length of the value at the start of `bytes`, if it is well formed.
fn checked_length(bytes: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| values.byte_offset())
}

/// The length of the value at the start of `bytes`, which is known to be well formed.
fn value_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => at += 1 + closing_quote(&bytes[at + 1..])?,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => return checked_length(bytes),
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}

fn closing_quote(content: &[u8]) -> Option<usize> {
    let backslashes = |before: &[u8]| before.iter().rev().take_while(|&&byte| byte == b'\\').count();
    memchr::memchr_iter(b'"', content).find(|&at| backslashes(&content[..at]) % 2 == 0)
}

pub(crate) struct Cursor<'a> {
    bytes: &'a Bytes,
    offset: usize,
    length: fn(&[u8]) -> Option<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a Bytes) -> Self {
        Self { bytes, offset: 0, length: checked_length }
    }

    pub fn inside(value: &'a Json) -> Self {
        Self { bytes: &value.0, offset: 0, length: value_length }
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
        let length =
            (self.length)(&self.bytes[self.offset..]).ok_or_else(|| self.expected("a JSON value"))?;
        Ok(self.take(length))
    }

    /// The next value with all of its parts. `None` if they are more than `most`.
    pub fn taped<'t>(
        &mut self,
        tape: &'t mut Tape,
        most: usize,
    ) -> Result<Option<(Json, Value<'t>)>, SyntaxError>
    where
        'a: 't,
    {
        self.peek();
        match tape.read(&self.bytes[self.offset..], most) {
            Ok(value) => Ok(Some((self.take(value.bytes().len()), value))),
            Err(Fault::TooMany) => Ok(None),
            Err(Fault::Malformed) => Err(self.expected("a JSON value")),
        }
    }

    /// Takes the next value without parsing it, if its bytes are those of `known`.
    pub fn repeat_of(&mut self, known: &Json) -> Option<Json> {
        // Only a value with a closing delimiter is sure to end where `known` does: `1` also starts `12`.
        let closed = matches!(self.peek()?, b'"' | b'{' | b'[');
        (closed && self.bytes[self.offset..].starts_with(&known.0)).then(|| self.take(known.0.len()))
    }

    /// Reads an array and returns it whole. `element` must consume one value.
    pub fn array<E: From<SyntaxError>>(
        &mut self,
        element: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<Json, E> {
        self.sequence(b'[', b']', "an array", element)
    }

    /// Reads an object and returns it whole. `member` gets each key and must consume its value.
    pub fn object<E: From<SyntaxError>>(
        &mut self,
        mut member: impl FnMut(Json, &mut Self) -> Result<(), E>,
    ) -> Result<Json, E> {
        self.sequence(b'{', b'}', "an object", |cursor| {
            if cursor.peek() != Some(b'"') {
                return Err(cursor.expected("a key").into());
            }
            let key = cursor.value()?;
            if !cursor.eat(b':') {
                return Err(cursor.expected("a colon").into());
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

    fn sequence<E: From<SyntaxError>>(
        &mut self,
        open: u8,
        close: u8,
        name: &'static str,
        mut entry: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<Json, E> {
        if !self.eat(open) {
            return Err(self.expected(name).into());
        }
        let start = self.offset - 1;
        if !self.eat(close) {
            entry(self)?;
            while !self.eat(close) {
                if !self.eat(b',') {
                    return Err(self.expected("a comma or a closing bracket").into());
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

    pub(super) fn expected(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, offset: self.offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_a_well_formed_value_ends_where_checking_it_does() {
        const PIECES: [&str; 9] = ["\"", "\\", "[", "]", "{\"\":", "}", ",", " ", "1"];
        let mut well_formed = 0;
        for number in 0..PIECES.len().pow(6) {
            let text: String =
                (0..6).map(|place| PIECES[number / PIECES.len().pow(place) % PIECES.len()]).collect();
            let bytes = text.trim_start().as_bytes();
            if let Some(length) = checked_length(bytes) {
                assert_eq!(value_length(bytes), Some(length), "{text}");
                well_formed += 1;
            }
        }
        assert!(well_formed > 10_000);
    }
}
