//! SHA-256 digests, by which items and options are compared. Only short ones are ever stored.

use std::fmt;

use sha2::{Digest as _, Sha256};

use crate::wire::json::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hash = Hasher::default();
        parts.into_iter().for_each(|part| hash.text(part.as_ref()));
        hash.finish()
    }

    /// Enough to notice a change.
    pub(crate) fn short(&self) -> u32 {
        u32::from_be_bytes(std::array::from_fn(|at| self.0[at]))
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

/// Makes a digest piece by piece.
#[derive(Clone, Default)]
pub(crate) struct Hasher(Sha256);

impl Hasher {
    /// Punctuation between the other pieces.
    pub(crate) fn syntax(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Any bytes, kept apart from what follows by their length.
    pub fn text(&mut self, text: &[u8]) {
        self.length(text.len());
        self.0.update(text);
    }

    /// A value as it is written, apart from white space and the choice of escapes.
    pub fn json(&mut self, value: Value<'_>) {
        if value.is_string() {
            self.length(value.decoded_length());
            return value.text_in_pieces(|piece| self.0.update(piece));
        }
        for (syntax, string) in value.strings() {
            syntax.split(u8::is_ascii_whitespace).for_each(|token| self.syntax(token));
            string.into_iter().for_each(|string| self.json(string));
        }
    }

    fn length(&mut self, length: usize) {
        let mut opening = [b'"'; 9];
        opening[1..].copy_from_slice(&(length as u64).to_le_bytes());
        self.0.update(opening);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

/// The plain SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    Digest(Sha256::digest(bytes).into()).hex(32)
}
