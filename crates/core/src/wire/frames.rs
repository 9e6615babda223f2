//! Reads the messages in one direction of a WebSocket, and compresses them for a socket of the gateway's own.

use bytes::Bytes;
use flate2::Compression;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use std::io::{self, Write};

use crate::budget::Budget;
use crate::wire::decode::{Decoder, Sink};
use crate::wire::document::{Collector, Document, MAX_BODY};

/// A close frame with code 1001, "going away".
pub const GOING_AWAY: [u8; 4] = [0x88, 2, 0x03, 0xe9];
/// What permessage-deflate removes from the end of each message.
const DEFLATE_TAIL: [u8; 4] = [0, 0, 0xff, 0xff];

/// Past this much of one message, decoded, a socket is no longer read.
const MOST_READ: usize = 1 << 30;
const LONGEST_HEADER: usize = 14;
const LONGEST_CONTROL: u64 = 125;

pub enum Message {
    Data(Document),
    Ping(Bytes),
    Pong,
    Close,
}

#[derive(Default)]
pub struct Frames {
    budget: Budget,
    /// The start of a frame's header.
    opening: Vec<u8>,
    /// The frame under way, with the length that is still to come and the mask turned to fit.
    frame: Option<Header>,
    control: Vec<u8>,
    message: Option<Collector>,
    compressed: bool,
    /// How much more of the message is read.
    room: usize,
    /// One context for all messages, which also reads a sender that starts afresh each time.
    inflater: Option<Decoder>,
    /// The message has had a final block, after which that context takes nothing more.
    has_final_block: bool,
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
    pub(crate) fn within(budget: &Budget) -> Self {
        Self { budget: budget.clone(), ..Self::default() }
    }

    /// As [`read`](Self::read), without the control frames. A message that is too large comes abridged.
    pub fn push(&mut self, chunk: &[u8]) -> io::Result<Vec<Bytes>> {
        Ok(self.read(chunk)?.into_iter().filter_map(Message::data).map(|data| data.bytes).collect())
    }

    /// The messages that `chunk` completes. After an error, nothing more can be read.
    pub fn read(&mut self, mut chunk: &[u8]) -> io::Result<Vec<Message>> {
        let mut messages = Vec::new();
        while let Some(mut frame) =
            self.frame.take().map(Ok).or_else(|| self.begin(&mut chunk)).transpose()?
        {
            let payload;
            (payload, chunk) = chunk.split_at(chunk.len().min(frame.length as usize));
            frame.length -= payload.len() as u64;
            match &mut frame.mask {
                Some(mask) => unmask(payload, mask, |piece| self.take(frame.opcode, piece))?,
                None => self.take(frame.opcode, payload)?,
            }
            if frame.length > 0 {
                self.frame = Some(frame);
                break;
            }
            let control = std::mem::take(&mut self.control);
            messages.extend(match frame.opcode {
                9 => Some(Message::Ping(control.into())),
                10 => Some(Message::Pong),
                8.. => Some(Message::Close),
                _ if frame.last => self.finish()?.map(Message::Data),
                _ => None,
            });
        }
        Ok(messages)
    }

    /// Whether the bytes so far end with a whole message.
    pub fn is_between_messages(&self) -> bool {
        self.opening.is_empty() && self.frame.is_none() && self.message.is_none()
    }

    /// Takes a frame's header from `chunk`. `None` if that ends first.
    fn begin(&mut self, chunk: &mut &[u8]) -> Option<io::Result<Header>> {
        let earlier = self.opening.len();
        self.opening.extend_from_slice(&chunk[..chunk.len().min(LONGEST_HEADER)]);
        let header = Header::parse(&self.opening)?;
        *chunk = &chunk[header.size - earlier..];
        self.opening.clear();
        if header.length > if header.opcode < 8 { MOST_READ as u64 } else { LONGEST_CONTROL } {
            return Some(Err(io::ErrorKind::FileTooLarge.into()));
        }
        if header.opcode < 8 && self.message.is_none() {
            let size = if header.compressed { 0 } else { header.length as usize };
            (self.compressed, self.room) = (header.compressed, MOST_READ);
            self.message = Some(Collector::new(&self.budget, MAX_BODY).expecting(size));
        }
        Some(Ok(header))
    }

    fn take(&mut self, opcode: u8, piece: &[u8]) -> io::Result<()> {
        match self.message.as_mut().filter(|_| opcode < 8) {
            None => self.control.extend_from_slice(piece),
            Some(message) if !self.compressed => message.push(piece),
            Some(_) if self.has_final_block => {}
            Some(message) => {
                let new = || Decoder::BareDeflate(DeflateDecoder::new(Sink::default()).into());
                match self.inflater.get_or_insert_with(new).feed(piece, &mut self.room, |it| message.push(it))
                {
                    Err(error) if error.kind() == io::ErrorKind::WriteZero => self.has_final_block = true,
                    fed => fed?,
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<Option<Document>> {
        if self.compressed {
            self.take(0, &DEFLATE_TAIL)?;
        }
        self.inflater.take_if(|_| std::mem::take(&mut self.has_final_block));
        Ok(self.message.take().map(Collector::finish))
    }
}

impl Message {
    pub(crate) fn data(self) -> Option<Document> {
        if let Self::Data(data) = self { Some(data) } else { None }
    }
}

/// Gives `each` the payload in pieces, and turns `mask` for what follows it.
fn unmask(
    payload: &[u8],
    mask: &mut [u8; 4],
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut words = [[0; 4]; 4 << 10];
    for piece in payload.chunks(size_of_val(&words)) {
        words.as_flattened_mut()[..piece.len()].copy_from_slice(piece);
        for word in &mut words[..piece.len().div_ceil(4)] {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(*mask)).to_ne_bytes();
        }
        each(&words.as_flattened()[..piece.len()])?;
    }
    mask.rotate_left(payload.len() % 4);
    Ok(())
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
