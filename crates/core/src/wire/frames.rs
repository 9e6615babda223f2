//! Reads the messages in a copy of one direction of a WebSocket. The relay itself never looks at frames.

use bytes::{Buf, Bytes, BytesMut};
use flate2::write::DeflateDecoder;
use std::io::{self, Write};

use crate::wire::decode::{MAX_DECODED, Sink};

/// A close frame with code 1001, "going away".
pub const GOING_AWAY: [u8; 4] = [0x88, 2, 0x03, 0xe9];
/// What permessage-deflate removes from the end of each message.
const DEFLATE_TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

#[derive(Default)]
pub struct Frames {
    unread: BytesMut,
    message: Vec<u8>,
    compressed: bool,
    /// One context for all messages, which also reads a sender that starts afresh each time.
    inflater: Option<Box<DeflateDecoder<Sink>>>,
}

struct Header {
    last: bool,
    compressed: bool,
    opcode: u8,
    mask: Option<[u8; 4]>,
    size: usize,
    length: u64,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let ([first, second], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match second & 0x7f {
            126 => {
                rest.split_first_chunk().map(|(length, rest)| (u16::from_be_bytes(*length).into(), rest))?
            }
            127 => rest.split_first_chunk().map(|(length, rest)| (u64::from_be_bytes(*length), rest))?,
            length => (length.into(), rest),
        };
        let mask = if second & 0x80 == 0 { None } else { Some(*rest.first_chunk()?) };
        let size = bytes.len() - rest.len() + mask.map_or(0, |mask: [u8; 4]| mask.len());
        Some(Self {
            last: first & 0x80 != 0,
            compressed: first & 0x40 != 0,
            opcode: first & 0x0f,
            mask,
            size,
            length,
        })
    }
}

impl Frames {
    /// The data messages that `chunk` completes. After an error, nothing more can be read.
    pub fn push(&mut self, chunk: &[u8]) -> io::Result<Vec<Bytes>> {
        self.unread.extend_from_slice(chunk);
        let mut messages = Vec::new();
        while let Some(header) = Header::parse(&self.unread) {
            if header.length > (MAX_DECODED - self.message.len()) as u64 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if self.unread.len() < header.size + header.length as usize {
                break;
            }
            self.unread.advance(header.size);
            let mut payload = self.unread.split_to(header.length as usize);
            if header.opcode >= 8 {
                continue;
            }
            if let Some(mask) = header.mask {
                payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
            }
            if header.opcode != 0 {
                self.compressed = header.compressed;
            }
            self.message.extend_from_slice(&payload);
            if header.last {
                messages.push(self.finish()?);
            }
        }
        if self.unread.is_empty() {
            self.unread = BytesMut::new();
        }
        Ok(messages)
    }

    /// Whether the bytes so far end with a whole message.
    pub fn is_between_messages(&self) -> bool {
        self.unread.is_empty() && self.message.is_empty()
    }

    fn finish(&mut self) -> io::Result<Bytes> {
        let message = std::mem::take(&mut self.message);
        if !self.compressed {
            return Ok(message.into());
        }
        let inflater = self.inflater.get_or_insert_with(|| DeflateDecoder::new(Sink::default()).into());
        inflater.write_all(&message)?;
        inflater.write_all(&DEFLATE_TAIL)?;
        inflater.flush()?;
        Ok(inflater.get_mut().take())
    }
}
