//! JSON as shared byte slices: read without a round trip, and edited by splicing.
//!
//! A [`Json`] always holds exactly one well-formed value. Lone surrogates, repeated keys, huge numbers and any
//! depth of nesting are all well formed here, because judging them is the provider's business.

mod abridger;
mod cursor;
mod strings;
mod tape;

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::Deserializer as _;

pub(crate) use abridger::Abridger;
pub(crate) use cursor::Cursor;
pub(crate) use tape::{Fault, Tape, Value};

/// Each member takes memory, and no API has an object with nearly this many.
const MOST_MEMBERS: usize = 200_000;
/// Merging costs the product of two objects' members.
pub(crate) const MOST_MERGED: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at byte {offset}")]
pub struct SyntaxError {
    pub expected: &'static str,
    pub offset: usize,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Json(Bytes);

impl Json {
    pub(crate) const NULL: Self = Self::literal("null");
    pub(crate) const TRUE: Self = Self::literal("true");
    pub(crate) const FALSE: Self = Self::literal("false");

    pub fn parse(bytes: Bytes) -> Result<Self, SyntaxError> {
        let mut cursor = Cursor::new(&bytes);
        let value = cursor.value()?;
        cursor.finish().map(|()| value)
    }

    /// JSON written in this crate's source.
    pub(crate) const fn literal(text: &'static str) -> Self {
        Self(Bytes::from_static(text.as_bytes()))
    }

    pub(crate) fn string(text: &str) -> Self {
        Self(serde_json::to_vec(text).expect("a string always serialises").into())
    }

    /// A string from the joined [`escaped`](Self::escaped) contents of other strings.
    pub(crate) fn from_escaped(content: &[u8]) -> Self {
        Self([b"\"", content, b"\""].concat().into())
    }

    pub(crate) fn array<'a>(values: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut out = vec![b'['];
        for value in values {
            if out.len() > 1 {
                out.push(b',');
            }
            out.extend_from_slice(&value.0);
        }
        out.push(b']');
        Self(out.into())
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub(crate) fn is_array(&self) -> bool {
        self.0[0] == b'['
    }

    pub(crate) fn is_object(&self) -> bool {
        self.0[0] == b'{'
    }

    pub(crate) fn is_string(&self) -> bool {
        self.0[0] == b'"'
    }

    /// The members of an object; none for any other value.
    pub fn object(&self) -> Object {
        Object::read(Cursor::inside(self), usize::MAX).unwrap_or_default()
    }

    /// The elements of an array; none for any other value.
    pub(crate) fn elements(&self) -> Vec<Json> {
        let mut elements = Vec::new();
        let _: Result<_, SyntaxError> =
            Cursor::inside(self).array(|cursor| cursor.value().map(|value| elements.push(value)));
        elements
    }

    /// What stands between a string's quotes.
    pub(crate) fn escaped(&self) -> Option<&[u8]> {
        self.is_string().then(|| &self.0[1..self.0.len() - 1])
    }

    /// A string's text, with U+FFFD for whatever is not Unicode.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self.is_string().then(|| unescape(&self.0))? {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }

    /// Whether this is the string `text`, however it is escaped.
    pub(crate) fn is(&self, text: &str) -> bool {
        // Most keys are told apart by their first byte, and an escape takes at most six bytes for one.
        self.escaped().is_some_and(|content| {
            (content.first() == text.as_bytes().first() || content.first() == Some(&b'\\'))
                && (text.len()..=text.len() * 6).contains(&content.len())
                && *unescape(&self.0) == *text.as_bytes()
        })
    }

    pub(crate) fn number<T: std::str::FromStr>(&self) -> Option<T> {
        str::from_utf8(&self.0).ok()?.parse().ok()
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(number.to_string().into())
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        let size = object.0.iter().map(|(key, value)| key.0.len() + value.0.len() + 2).sum::<usize>();
        let mut out = Vec::with_capacity(size + 2);
        out.push(b'{');
        for (key, value) in &object.0 {
            if out.len() > 1 {
                out.push(b',');
            }
            out.extend_from_slice(&key.0);
            out.push(b':');
            out.extend_from_slice(&value.0);
        }
        out.push(b'}');
        Self(out.into())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// Decodes a well-formed string literal without loss: a lone surrogate becomes its three WTF-8 bytes.
pub(crate) fn unescape(literal: &[u8]) -> Cow<'_, [u8]> {
    struct Collect;
    impl serde::de::Visitor<'_> for Collect {
        type Value = Vec<u8>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let content = &literal[1..literal.len() - 1];
    if !content.contains(&b'\\') {
        return content.into();
    }
    serde_json::Deserializer::from_slice(literal)
        .deserialize_bytes(Collect)
        .map_or(content.into(), Cow::Owned)
}

/// An object's members in their original order. Of a repeated key, the last counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Object(Vec<(Json, Json)>);

impl Object {
    pub fn parse(bytes: &Bytes) -> Result<Self, SyntaxError> {
        Self::read(Cursor::new(bytes), MOST_MEMBERS)
    }

    fn read(mut cursor: Cursor<'_>, most: usize) -> Result<Self, SyntaxError> {
        let mut object = Self::default();
        cursor.object(|key, cursor| match object.0.len() < most {
            true => cursor.value().map(|value| object.push(key, value)),
            false => Err(cursor.expected("fewer members")),
        })?;
        cursor.finish().map(|()| object)
    }

    /// A new object whose first member is `"type": kind`.
    pub(crate) fn typed(kind: &str) -> Self {
        Self::default().with("type", kind)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (&Json, &Json)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// A member's value; null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0
            .iter()
            .rfind(|(name, _)| name.is(key))
            .map(|(_, value)| value)
            .filter(|value| **value != Json::NULL)
    }

    pub(crate) fn is(&self, key: &str, text: &str) -> bool {
        self.get(key).is_some_and(|value| value.is(text))
    }

    pub(crate) fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.text()
    }

    pub(crate) fn string(&self, key: &str) -> Option<String> {
        self.text(key).map(Cow::into_owned)
    }

    pub(crate) fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.number()
    }

    /// The members of a member; none if it is absent or no object.
    pub(crate) fn object(&self, key: &str) -> Object {
        self.get(key).map(Json::object).unwrap_or_default()
    }

    /// The elements of a member; none if it is absent or no array.
    pub(crate) fn elements(&self, key: &str) -> Vec<Json> {
        self.get(key).map(Json::elements).unwrap_or_default()
    }

    pub(crate) fn push(&mut self, key: Json, value: Json) {
        self.0.push((key, value));
    }

    /// Replaces a member in place, or appends it.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Json>) {
        match self.0.iter_mut().rfind(|(name, _)| name.is(key)) {
            Some((_, slot)) => *slot = value.into(),
            None => self.push(key.into(), value.into()),
        }
    }

    pub(crate) fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.set(key, value);
        self
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.0.retain(|(name, _)| !name.is(key));
    }

    pub(crate) fn without(mut self, keys: &[&str]) -> Self {
        keys.iter().for_each(|key| self.remove(key));
        self
    }

    /// Takes over every member of `newer` that is not null.
    pub(crate) fn update(&mut self, newer: &Object) {
        for (key, value) in newer.members().filter(|(_, value)| **value != Json::NULL).take(MOST_MERGED) {
            self.set(&key.text().unwrap_or_default(), value.clone());
        }
    }
}
