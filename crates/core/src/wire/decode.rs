//! Decodes the analyst's copy of a compressed body, a little at a time. What is relayed stays encoded.

use std::io::{self, Write};

use brotli_decompressor::DecompressorWriter;
use bytes::Bytes;
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use super::document::{Collector, Document, MAX_BODY};
use crate::budget::{Budget, Excess};

/// What one step may yield. The other decoders stop at a block; Brotli's takes all that it is given.
const MOST_AT_ONCE: usize = 8 << 20;
const BROTLI_STEP: usize = 256;
/// 8 MiB, the most that HTTP allows zstd.
const WINDOW_LOG: u32 = 23;

/// Collects what one step decodes.
#[derive(Default)]
pub struct Sink(Vec<u8>);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_AT_ONCE {
            return Err(too_large());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Decoder {
    Identity,
    Gzip(Box<MultiGzDecoder<Sink>>),
    Deflate(Box<ZlibDecoder<Sink>>),
    /// Of a socket's messages.
    BareDeflate(Box<DeflateDecoder<Sink>>),
    Brotli(Box<DecompressorWriter<Sink>>),
    Zstd(Box<zstd::stream::write::Decoder<'static, Sink>>),
}

impl Decoder {
    pub fn of(headers: &HeaderMap) -> io::Result<Self> {
        let encoding = headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase());
        Ok(match encoding.as_deref() {
            None | Some(b"identity" | b"") => Self::Identity,
            Some(b"gzip" | b"x-gzip") => Self::Gzip(MultiGzDecoder::new(Sink::default()).into()),
            Some(b"deflate") => Self::Deflate(ZlibDecoder::new(Sink::default()).into()),
            Some(b"br") => Self::Brotli(DecompressorWriter::new(Sink::default(), 0).into()),
            Some(b"zstd") => {
                let mut decoder = zstd::stream::write::Decoder::new(Sink::default())?;
                decoder.window_log_max(WINDOW_LOG)?;
                Self::Zstd(decoder.into())
            }
            Some(_) => return Err(io::Error::other("its content encoding is unknown")),
        })
    }

    /// A request's body as it was sent with `headers`, decoded.
    pub(crate) fn request(headers: &HeaderMap, sent: Document, budget: &Budget) -> Document {
        match (Self::of(headers), sent.excess) {
            (Ok(Self::Identity), _) => sent,
            (Ok(mut decoder), None) => decoder.gather(&sent.bytes, budget).unwrap_or_else(|error| {
                let is_too_large = error.kind() == io::ErrorKind::FileTooLarge;
                Document::lost(if is_too_large { Excess::Size(MAX_BODY >> 20) } else { Excess::Encoding })
            }),
            (_, excess) => Document::lost(excess.unwrap_or(Excess::Encoding)),
        }
    }

    /// Everything that can be decoded once `chunk` has arrived.
    pub fn push(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        if let Self::Identity = self {
            return Ok(chunk);
        }
        let decoded = self.gather(&chunk, &Budget::default())?;
        decoded.excess.map_or(Ok(decoded.bytes), |excess| Err(io::Error::other(excess)))
    }

    /// As [`push`](Self::push), in pieces. It fails once they come to more than `room`, which it lowers, and
    /// with `WriteZero` at input that follows the end.
    pub(crate) fn feed(
        &mut self,
        mut chunk: &[u8],
        room: &mut usize,
        mut each: impl FnMut(&[u8]),
    ) -> io::Result<()> {
        if let Self::Identity = self {
            each(chunk);
            return Ok(());
        }
        let mut has_ended = false;
        loop {
            let (written, Sink(decoded)) = self.step(chunk)?;
            *room = room.checked_sub(decoded.len()).ok_or_else(too_large)?;
            each(decoded);
            decoded.clear();
            match written {
                _ if has_ended => return Err(io::ErrorKind::WriteZero.into()),
                _ if chunk.is_empty() => return Ok(()),
                0 => (chunk, has_ended) = (&[], true),
                _ => chunk = &chunk[written..],
            }
        }
    }

    fn gather(&mut self, body: &[u8], budget: &Budget) -> io::Result<Document> {
        let mut decoded = Collector::new(budget, MAX_BODY);
        self.feed(body, &mut { MAX_BODY }, |piece| decoded.push(piece))?;
        Ok(decoded.finish())
    }

    /// Takes some of `input`, or with none lets out what is held back. Returns how much it took.
    fn step(&mut self, input: &[u8]) -> io::Result<(usize, &mut Sink)> {
        let write = |writer: &mut dyn Write, most: usize| match input {
            [] => writer.flush().map(|()| 0),
            _ => writer.write(&input[..input.len().min(most)]),
        };
        Ok(match self {
            Self::Identity => unreachable!("it has nothing to decode"),
            Self::Gzip(decoder) => (write(decoder, usize::MAX)?, decoder.get_mut()),
            Self::Deflate(decoder) => (write(decoder, usize::MAX)?, decoder.get_mut()),
            Self::BareDeflate(decoder) => (write(decoder, usize::MAX)?, decoder.get_mut()),
            Self::Brotli(decoder) => (write(decoder, BROTLI_STEP)?, decoder.get_mut()),
            Self::Zstd(decoder) => (write(decoder, usize::MAX)?, decoder.get_mut()),
        })
    }
}

fn too_large() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "it decodes to too much")
}
