//! Checks one JSON value, finds all of its parts and decodes its strings, in a single pass and without recursion.
//!
//! A request that was never seen is read this way, an entry at a time. It accepts what `serde_json` does.

use std::borrow::Cow;
use std::ops::Range;

use super::strings::{self, ROOM};
use super::{Json, unescape};

/// Decoded strings are kept up to this much. Any other is decoded again when it is needed.
const MOST_TEXT: usize = 256 << 10;
const PIECE: usize = 4 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Malformed,
    TooMany,
}

/// A key or a value.
#[derive(Clone, Copy)]
struct Node {
    start: u32,
    end: u32,
    /// The node that follows all those inside this one.
    next: u32,
    /// Of a string, decoded.
    length: u32,
    /// Where that is in the tape's texts.
    text: Option<u32>,
}

/// It can be used again, and then allocates nothing.
#[derive(Default)]
pub(crate) struct Tape {
    nodes: Vec<Node>,
    open: Vec<usize>,
    texts: Vec<u8>,
    /// How much of `texts` is in use.
    filled: usize,
}

impl Tape {
    pub fn of<'a>(&'a mut self, json: &'a Json) -> Value<'a> {
        self.read(json.bytes(), usize::MAX).expect("a Json is well formed, and smaller than 4 GiB")
    }

    /// The value at the start of `source`, if it has at `most` this many keys and values.
    pub fn read<'a>(&'a mut self, source: &'a [u8], most: usize) -> Result<Value<'a>, Fault> {
        let source = &source[..source.len().min(u32::MAX as usize)];
        self.nodes.clear();
        self.open.clear();
        self.filled = 0;
        let mut at = 0;
        loop {
            at = self.member(source, at).ok_or(Fault::Malformed)?;
            if self.nodes.len() > most {
                return Err(Fault::TooMany);
            }
            if self.open.is_empty() {
                return Ok(Value { tape: self, source, at: 0 });
            }
        }
    }

    /// Reads up to where the next member begins, or to the end.
    fn member(&mut self, source: &[u8], mut at: usize) -> Option<usize> {
        let closing = |node: &Node| source[node.start as usize] + (b'}' - b'{');
        at = past_space(source, at);
        if self.open.last().is_some_and(|&open| closing(&self.nodes[open]) == b'}') {
            let end = past_space(source, (*source.get(at)? == b'"').then(|| self.string(source, at))??);
            at = (*source.get(end)? == b':').then(|| past_space(source, end + 1))?;
        }
        match *source.get(at)? {
            b'"' => at = self.string(source, at)?,
            b'{' | b'[' => {
                self.open.push(self.nodes.len());
                self.push(at..at, 0, None);
                at = past_space(source, at + 1);
                if *source.get(at)? != closing(self.nodes.last()?) {
                    return Some(at);
                }
            }
            _ => at = self.push(at..at + scalar_length(&source[at..])?, 0, None),
        }
        while let Some(&open) = self.open.last() {
            at = past_space(source, at) + 1;
            match *source.get(at - 1)? {
                b',' => break,
                byte if byte == closing(&self.nodes[open]) => self.open.pop(),
                _ => return None,
            };
            (self.nodes[open].end, self.nodes[open].next) = (at as u32, self.nodes.len() as u32);
        }
        Some(at)
    }

    /// Returns where it ends.
    fn string(&mut self, source: &[u8], start: usize) -> Option<usize> {
        let (mut at, mut length, mut is_kept) = (start + 1, 0, true);
        loop {
            let piece = strings::decode(
                source,
                at,
                &mut self.texts[self.filled + if is_kept { length } else { 0 }..],
            )?;
            (at, length) = (piece.end, length + piece.length);
            if piece.is_last {
                break;
            }
            if self.texts.len() < MOST_TEXT {
                self.texts.resize((2 * self.texts.len()).max(PIECE / 4), 0);
            } else if is_kept {
                // What is left of the texts takes the pieces, only to have them counted.
                self.texts.resize(self.texts.len().max(self.filled + PIECE), 0);
                is_kept = false;
            }
        }
        let text = Some(self.filled as u32).filter(|_| is_kept && self.filled < MOST_TEXT);
        self.filled += text.map_or(0, |_| length);
        Some(self.push(start..at, length, text))
    }

    fn push(&mut self, Range { start, end }: Range<usize>, length: usize, text: Option<u32>) -> usize {
        let next = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { start: start as u32, end: end as u32, next, length: length as u32, text });
        end
    }
}

fn past_space(source: &[u8], mut at: usize) -> usize {
    while matches!(source.get(at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

fn scalar_length(bytes: &[u8]) -> Option<usize> {
    if let Some(word) = ["true", "false", "null"].iter().find(|word| bytes.starts_with(word.as_bytes())) {
        return Some(word.len());
    }
    let digits = |from: usize| {
        let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let start = usize::from(bytes[0] == b'-');
    let mut at = digits(start).filter(|&end| bytes[start] != b'0' || end == start + 1)?;
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// A part of what a tape has read. Its methods mean what those of [`Json`] and [`Object`](super::Object) do.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    tape: &'a Tape,
    source: &'a [u8],
    at: usize,
}

impl<'a> Value<'a> {
    pub fn bytes(self) -> &'a [u8] {
        &self.source[self.span()]
    }

    pub fn is_array(self) -> bool {
        self.bytes()[0] == b'['
    }

    pub fn is_object(self) -> bool {
        self.bytes()[0] == b'{'
    }

    pub fn is_string(self) -> bool {
        self.bytes()[0] == b'"'
    }

    pub fn is_null(self) -> bool {
        self.bytes()[0] == b'n'
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.children(self.is_array())
    }

    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let last = self.members().filter(|(name, _)| name.is(key)).last();
        last.map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// The elements of a member.
    pub fn elements_of(self, key: &str) -> impl Iterator<Item = Self> {
        self.get(key).into_iter().flat_map(Self::elements)
    }

    pub fn is(self, text: &str) -> bool {
        self.decoded_length() == text.len() && self.text().is_some_and(|it| *it == *text.as_bytes())
    }

    /// A string's content, decoded without loss.
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        self.is_string().then(|| self.kept().map_or_else(|| unescape(self.bytes()), Cow::Borrowed))
    }

    pub fn decoded_length(self) -> usize {
        self.node().length as usize
    }

    /// As [`text`](Self::text), without allocating however long it is.
    pub fn text_in_pieces(self, mut each: impl FnMut(&[u8])) {
        let literal = self.bytes();
        let unescaped =
            || Some(&literal[1..literal.len() - 1]).filter(|it| it.len() == self.decoded_length());
        if let Some(text) = self.kept().or_else(unescaped) {
            return each(text);
        }
        let (mut room, mut at) = ([0; PIECE + ROOM], 1);
        while let Some(piece) = strings::decode(literal, at, &mut room).filter(|_| at < literal.len()) {
            each(&room[..piece.length]);
            at = piece.end;
        }
    }

    /// All of it in order: each string at any depth with what precedes it, and at last what follows them all.
    pub fn strings(self) -> impl Iterator<Item = (&'a [u8], Option<Self>)> {
        let inside = (self.at..self.node().next as usize).map(move |at| Self { at, ..self });
        let Range { mut start, end } = self.span();
        inside.filter(|value| value.is_string()).map(Some).chain([None]).map(move |string| {
            let span = string.map_or(end..end, Self::span);
            (&self.source[std::mem::replace(&mut start, span.end)..span.start], string)
        })
    }

    fn kept(self) -> Option<&'a [u8]> {
        Some(&self.tape.texts[self.node().text? as usize..][..self.decoded_length()])
    }

    fn node(self) -> &'a Node {
        &self.tape.nodes[self.at]
    }

    fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    fn children(self, are_wanted: bool) -> impl Iterator<Item = Self> {
        let end = if are_wanted { self.node().next as usize } else { 0 };
        let child = move |at: usize| (at < end).then_some(Self { at, ..self });
        std::iter::successors(child(self.at + 1), move |before| child(before.node().next as usize))
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    /// Every text of `length` of these pieces.
    fn texts(pieces: &'static [&str], length: u32) -> impl Iterator<Item = String> {
        let piece = move |number: usize, place| pieces[number / pieces.len().pow(place) % pieces.len()];
        (0..pieces.len().pow(length))
            .map(move |number| (0..length).map(|place| piece(number, place)).collect())
    }

    #[test]
    fn it_accepts_what_serde_json_does() {
        let structure = texts(&["\"a\"", "[", "]", "{", "}", "{\"\":", ",", ":", " ", "1"], 5);
        let scalars = texts(&["-", "0", "12", ".", "e", "E+", "true", "nul", "l", ""], 4);
        let (mut tape, mut well_formed) = (Tape::default(), 0);
        for text in structure.chain(scalars).map(|text| format!("[{text}]")) {
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            let read = tape.read(text.as_bytes(), 100).is_ok_and(|value| value.bytes().len() == text.len());
            assert_eq!(read, is_json, "{text}");
            well_formed += usize::from(is_json);
        }
        assert!(well_formed > 400, "{well_formed}");
    }

    #[test]
    fn it_decodes_strings_as_serde_json_does_wherever_they_stand_in_a_block() {
        let pieces = &[
            "é", r"\n", r"\\", "\\\"", r"\/", r"\ud83d", r"\uDE00", r"\u00e9", r"\u0041", r"\u12", "\\", "\n",
        ];
        let mut tape = Tape::default();
        for (number, text) in texts(pieces, 4).enumerate() {
            let literal = format!("\"{}{text}\"", "x".repeat(number % 131));
            let expected =
                serde_json::from_str::<IgnoredAny>(&literal).ok().map(|_| unescape(literal.as_bytes()));
            let value = tape.read(literal.as_bytes(), 1).ok().filter(|it| it.bytes().len() == literal.len());
            assert_eq!(value.and_then(Value::text), expected, "{literal}");
        }
    }

    #[test]
    fn strings_that_it_has_no_room_for_read_the_same() {
        let contents =
            [("ab", 100_000), (r"a\n\ud83d\ude00", 100_000), ("c", 60_000), ("d", 600_000), (r"\t", 3000)];
        let literals =
            contents.repeat(2).into_iter().map(|(text, times)| format!("\"{}\"", text.repeat(times)));
        let literals: Vec<_> = literals.chain(std::iter::repeat_n(r#""a\nb""#.to_owned(), 3000)).collect();
        let (list, mut tape) = (format!("[{}]", literals.join(",")), Tape::default());
        let values: Vec<_> = tape.read(list.as_bytes(), usize::MAX).unwrap().elements().collect();
        assert_eq!(values.len(), literals.len());
        for (value, literal) in values.into_iter().zip(&literals) {
            let (expected, mut pieces) = (unescape(literal.as_bytes()), Vec::new());
            value.text_in_pieces(|piece| pieces.extend_from_slice(piece));
            assert!(pieces == *expected && value.text().unwrap() == expected);
            assert_eq!(value.decoded_length(), expected.len());
        }
        assert!(tape.texts.len() < 2 * MOST_TEXT);
    }
}
