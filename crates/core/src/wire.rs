//! Bytes as they travel, with no knowledge of any provider: encodings, framing, JSON slices and digests.

pub mod array;
pub mod decode;
pub mod digest;
pub mod document;
pub mod event_stream;
pub mod frames;
pub mod json;
pub mod sse;
