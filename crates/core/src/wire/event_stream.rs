//! AWS's binary event stream, read from chunks that may end anywhere.

use std::io;

use aws_smithy_eventstream::frame::{read_message_from, write_headers_to};
use bytes::{BufMut, Bytes, BytesMut};

use super::document::MAX_EVENT;

/// Two lengths, and a checksum after them and at the end.
const OVERHEAD: usize = 16;

pub struct Frame {
    /// Those that are text.
    headers: Vec<(String, String)>,
    pub payload: Bytes,
    encoded_headers: Vec<u8>,
}

impl Frame {
    fn read(bytes: Bytes) -> io::Result<Self> {
        let (message, mut encoded_headers) =
            (read_message_from(bytes).map_err(io::Error::other)?, Vec::new());
        write_headers_to(message.headers(), &mut encoded_headers).map_err(io::Error::other)?;
        let headers = message.headers().iter().filter_map(|header| {
            Some((header.name().as_str().into(), header.value().as_string().ok()?.as_str().into()))
        });
        Ok(Self { headers: headers.collect(), payload: message.payload().clone(), encoded_headers })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// As it travels, with another payload.
    pub fn with_payload(&self, payload: &[u8]) -> Vec<u8> {
        let seal = |bytes: &mut Vec<u8>| {
            let mut checksum = flate2::Crc::new();
            checksum.update(bytes);
            bytes.put_u32(checksum.sum());
        };
        let (headers, mut bytes) = (&self.encoded_headers, Vec::new());
        bytes.put_u32((OVERHEAD + headers.len() + payload.len()) as u32);
        bytes.put_u32(headers.len() as u32);
        seal(&mut bytes);
        bytes.extend([headers, payload].concat());
        seal(&mut bytes);
        bytes
    }
}

/// Whether a body is such a stream. It starts with the top byte of a length, as no text does.
pub fn starts(body: &[u8]) -> bool {
    body.first().is_some_and(|&top| usize::from(top) <= MAX_EVENT >> 24)
}

#[derive(Default)]
pub struct Parser {
    unread: BytesMut,
}

impl Parser {
    /// Calls `frame` with each one that `chunk` completes. After an error, nothing more can be read.
    pub fn push(&mut self, chunk: &[u8], mut frame: impl FnMut(Frame)) -> io::Result<()> {
        self.unread.extend_from_slice(chunk);
        while let Some(length) = self.unread.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
        {
            if length > MAX_EVENT {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            if self.unread.len() < length {
                break;
            }
            frame(Frame::read(self.unread.split_to(length).freeze())?);
        }
        Ok(())
    }
}
