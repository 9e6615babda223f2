//! Thinking signatures and encrypted reasoning.
//!
//! A seal carries digests of what it is bound to and a checksum over them and the sealed text, so it
//! is verified without state and outlives the simulator that made it. It detects mistakes, not forgery.

use sha2::{Digest, Sha256};

const FIELD: usize = 16;

pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..FIELD / 2].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Every field is a [`digest`].
#[derive(Clone, Debug)]
pub(crate) struct Seal {
    pub account: String,
    pub model: String,
    /// All that precedes the sealed block, apart from thinking.
    pub prefix: String,
    /// The signature of the thinking block before this one, or the empty string.
    pub previous: String,
}

impl Seal {
    pub fn new(account: &str, model: &str) -> Self {
        Self { account: digest(account), model: digest(model), prefix: digest(""), previous: digest("") }
    }

    pub fn sign(&self, reply_id: &str, text: &str) -> String {
        let Self { account, model, prefix, previous } = self;
        let fields = format!("{account}{model}{prefix}{previous}{}", digest(reply_id));
        let checksum = digest(format!("{fields}{text}"));
        fields + &checksum
    }

    /// `None` unless `signature` was made by [`Seal::sign`] for exactly this text.
    pub fn open(signature: &str, text: &str) -> Option<Self> {
        let (fields, checksum) = signature.split_at_checked(5 * FIELD)?;
        if checksum != digest(format!("{fields}{text}")) {
            return None;
        }
        let field = |n: usize| fields.get(n * FIELD..(n + 1) * FIELD).map(str::to_owned);
        Some(Self { account: field(0)?, model: field(1)?, prefix: field(2)?, previous: field(3)? })
    }

    /// Opaque content that carries `memory`, which cannot be read from it by eye.
    pub fn wrap(&self, reply_id: &str, memory: &str) -> String {
        let hidden: String = memory.bytes().map(|byte| format!("{byte:02x}")).collect();
        self.sign(reply_id, &hidden) + &hidden
    }

    /// The memory in `content`, if it was wrapped for this account and model.
    pub fn unwrap(&self, content: &str) -> Option<String> {
        let (signature, hidden) = content.split_at_checked(6 * FIELD)?;
        Self::open(signature, hidden).filter(|seal| self.is_peer(seal))?;
        let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
        String::from_utf8(hidden.as_bytes().chunks(2).map(byte).collect::<Option<_>>()?).ok()
    }

    pub fn is_peer(&self, other: &Self) -> bool {
        self.account == other.account && self.model == other.model
    }
}
