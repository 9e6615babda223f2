//! SHA-256 of an item's canonical form: two items have one digest when they reach the model as the same thing.
//!
//! The form ignores white space, the choice of escapes, cache markers, the key order of the protocol's own
//! objects, and whether text is a string or a single text block. It keeps number text, repeated keys, and key
//! order inside everything else, which covers schemas and tool inputs. Digests are never stored.

use std::fmt;

use sha2::{Digest as _, Sha256};

use crate::dialect::envelope;
use crate::wire::json::{Json, unescape, value_length};

/// The protocol nests no deeper than this; below it, values count as written.
const ENVELOPE_DEPTH: u8 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of_item(item: &Json) -> Self {
        let mut hash = Sha256::new();
        write_envelope(&mut hash, item, ENVELOPE_DEPTH);
        Self(hash.finalize().into())
    }

    pub fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hash = Sha256::new();
        parts.into_iter().for_each(|part| write_text(&mut hash, part.as_ref()));
        Self(hash.finalize().into())
    }

    /// The first `bytes` bytes in hexadecimal.
    pub fn hex(&self, bytes: usize) -> String {
        self.0.iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.hex(6))
    }
}

fn write_envelope(hash: &mut Sha256, value: &Json, depth: u8) {
    if depth > 0 && value.is_array() {
        hash.update(b"[");
        for element in value.elements() {
            write_envelope(hash, &element, depth - 1);
            hash.update(b",");
        }
        hash.update(b"]");
    } else if depth > 0 && value.is_object() {
        let object = value.object();
        let mut members: Vec<_> =
            object.members().map(|(key, value)| (unescape(key.bytes()), value)).collect();
        members.retain(|(key, _)| !envelope::is_marker(key));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        hash.update(b"{");
        for (key, value) in members {
            write_text(hash, &key);
            match envelope::sole_text(&key, value) {
                Some(text) => write_verbatim(hash, text.bytes()),
                None if envelope::nests(&key) => write_envelope(hash, value, depth - 1),
                None => write_verbatim(hash, value.bytes()),
            }
        }
        hash.update(b"}");
    } else {
        write_verbatim(hash, value.bytes());
    }
}

fn write_verbatim(hash: &mut Sha256, mut rest: &[u8]) {
    while !rest.is_empty() {
        let (syntax, from_quote) = rest.split_at(memchr::memchr(b'"', rest).unwrap_or(rest.len()));
        syntax.split(u8::is_ascii_whitespace).for_each(|token| hash.update(token));
        let Some(length) = value_length(from_quote) else { return };
        write_text(hash, &unescape(&from_quote[..length]));
        rest = &from_quote[length..];
    }
}

fn write_text(hash: &mut Sha256, text: &[u8]) {
    hash.update(b"\"");
    hash.update((text.len() as u64).to_le_bytes());
    hash.update(text);
}

/// The plain SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    Digest(Sha256::digest(bytes).into()).hex(32)
}
