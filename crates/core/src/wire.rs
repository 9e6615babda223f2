//! Bytes as they travel, with no knowledge of any provider: encodings, framing, JSON slices and digests.

pub mod decode;
pub mod digest;
pub mod frames;
pub mod json;
pub mod sse;
