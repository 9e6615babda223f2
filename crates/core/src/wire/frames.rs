//! Reads the messages in one direction of a WebSocket, and compresses them for a socket of the gateway's own.

use bytes::{Buf, Bytes, BytesMut};
use flate2::Compression;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use std::io::{self, Write};

use crate::wire::decode::{MAX_DECODED, Sink};

/// A close frame with code 1001, "going away".
pub const GOING_AWAY: [u8; 4] = [0x88, 2, 0x03, 0xe9];
/// What permessage-deflate removes from the end of each message.
const DEFLATE_TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

pub enum Message {
    Data(Bytes),
    Ping(Bytes),
    Pong,
    Close,
}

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
    /// As [`read`](Self::read), without the control frames.
    pub fn push(&mut self, chunk: &[u8]) -> io::Result<Vec<Bytes>> {
        let data = |message| if let Message::Data(data) = message { Some(data) } else { None };
        Ok(self.read(chunk)?.into_iter().filter_map(data).collect())
    }

    /// The messages that `chunk` completes. After an error, nothing more can be read.
    pub fn read(&mut self, chunk: &[u8]) -> io::Result<Vec<Message>> {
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
            if let Some(mask) = header.mask {
                payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
            }
            if header.opcode >= 8 {
                messages.push(match header.opcode {
                    9 => Message::Ping(payload.freeze()),
                    10 => Message::Pong,
                    _ => Message::Close,
                });
                continue;
            }
            if header.opcode != 0 {
                self.compressed = header.compressed;
            }
            self.message.extend_from_slice(&payload);
            if header.last {
                messages.push(Message::Data(self.finish()?));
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
        // A sender may end a message with a final block, after which this inflater takes nothing more.
        let has_ended = match inflater.write_all(&message).and_then(|()| inflater.write_all(&DEFLATE_TAIL)) {
            Err(error) if error.kind() == io::ErrorKind::WriteZero => true,
            written => written.map(|()| false)?,
        };
        inflater.flush()?;
        let message = inflater.get_mut().take();
        self.inflater.take_if(|_| has_ended);
        Ok(message)
    }
}

/// A client's side of permessage-deflate. No handle inherits tools or instructions, so every delta repeats them, and
/// only the window that is kept from the message before makes that cheap.
pub struct Deflater {
    encoder: DeflateEncoder<Vec<u8>>,
    keeps_window: bool,
}

impl Deflater {
    pub const OFFER: &str = "permessage-deflate";

    /// `extensions` is the server's answer to the offer. Messages may always go uncompressed, as they do to a server
    /// that wants a smaller window.
    pub fn agreed(extensions: &str) -> Option<Self> {
        let extensions = extensions.to_ascii_lowercase().replace([' ', '\t', '"'], "");
        let has = |parameter| extensions.split(';').any(|it| it == parameter);
        let fits = !extensions.contains("client_max_window_bits") || has("client_max_window_bits=15");
        (has(Self::OFFER) && fits).then(|| Self {
            encoder: DeflateEncoder::new(Vec::new(), Compression::new(3)),
            keeps_window: !has("client_no_context_takeover"),
        })
    }

    pub fn compress(&mut self, message: &[u8]) -> io::Result<Bytes> {
        self.encoder.write_all(message)?;
        self.encoder.flush()?;
        let mut payload = std::mem::take(self.encoder.get_mut());
        payload.truncate(payload.len() - DEFLATE_TAIL.len());
        if !self.keeps_window {
            self.encoder.reset(Vec::new())?;
        }
        Ok(payload.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_end_with_a_final_block_are_read() {
        // The example in RFC 7692, 7.2.3.4.
        let frame = [0xc1, 8, 0xf3, 0x48, 0xcd, 0xc9, 0xc9, 0x07, 0x00, 0x00];
        assert_eq!(Frames::default().push(&frame.repeat(2)).unwrap(), ["Hello"; 2]);
    }

    #[test]
    fn a_message_leans_on_the_one_before_only_where_the_server_keeps_its_window() {
        let message = Vec::from_iter((0..200u32).flat_map(|it| it.wrapping_mul(2_654_435_761).to_be_bytes()));
        for (answer, leans) in [
            ("permessage-deflate", Some(true)),
            ("permessage-deflate; server_no_context_takeover; client_max_window_bits=\"15\"", Some(true)),
            ("Permessage-Deflate; client_no_context_takeover", Some(false)),
            ("permessage-deflate; client_max_window_bits=12", None),
            ("", None),
        ] {
            let sizes = Deflater::agreed(answer).map(|mut deflater| {
                let mut frames = Frames::default();
                [(); 2].map(|()| {
                    let payload = deflater.compress(&message).unwrap();
                    let frame = [&[0xc1, 126][..], &(payload.len() as u16).to_be_bytes(), &payload].concat();
                    assert_eq!(frames.push(&frame).unwrap(), [&message]);
                    payload.len()
                })
            });
            assert_eq!(sizes.map(|[first, second]| second < first / 10), leans, "{answer}");
        }
    }
}
