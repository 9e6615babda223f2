//! Thought signatures. They are bytes, so a client may send them back in either Base64 alphabet.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

use crate::seal::Seal;

/// In Base64 this has both of the characters in which the alphabets differ.
const LEAD: [u8; 4] = [0x12, 0x0f, 0xbf, 0x01];
/// What Google lets stand in for a signature.
const SKIPS: [&str; 2] = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"];

pub(super) fn issue(seal: &Seal, reply_id: &str) -> String {
    BASE64_STANDARD.encode([&LEAD, seal.sign(reply_id, "").as_bytes()].concat())
}

pub(super) fn is_valid(signature: &str) -> bool {
    let standard = signature.trim_end_matches('=').replace('-', "+").replace('_', "/");
    let bytes = BASE64_STANDARD_NO_PAD.decode(standard).unwrap_or_default();
    let sealed = bytes.strip_prefix(&LEAD).and_then(|sealed| str::from_utf8(sealed).ok());
    SKIPS.iter().any(|skip| signature == *skip || bytes == skip.as_bytes())
        || sealed.is_some_and(|sealed| Seal::open(sealed, "").is_some())
}
