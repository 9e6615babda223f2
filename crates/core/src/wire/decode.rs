//! Decodes the analyst's copy of a compressed body, up to a limit. What is relayed stays encoded.

use std::io::{self, Write};

use brotli_decompressor::DecompressorWriter;
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// A body that decodes to more than this is relayed, but not analysed.
pub(super) const MAX_DECODED: usize = 128 << 20;

/// Collects decoded bytes, and fails before it holds too many at once.
#[derive(Default)]
pub struct Sink(Vec<u8>);

impl Sink {
    pub fn take(&mut self) -> Bytes {
        let mut decoded = std::mem::take(&mut self.0);
        decoded.shrink_to_fit();
        decoded.into()
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_DECODED {
            return Err(io::Error::other(format!("it decodes to more than {} MiB", MAX_DECODED >> 20)));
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
            Some(b"zstd") => Self::Zstd(zstd::stream::write::Decoder::new(Sink::default())?.into()),
            Some(_) => return Err(io::Error::other("its content encoding is unknown")),
        })
    }

    /// Everything that can be decoded once `chunk` has arrived.
    pub fn push(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        let feed = |writer: &mut dyn Write| writer.write_all(&chunk).and_then(|()| writer.flush());
        let sink = match self {
            Self::Identity => return Ok(chunk),
            Self::Gzip(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Deflate(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Brotli(decoder) => feed(decoder).map(|()| decoder.get_mut()),
            Self::Zstd(decoder) => feed(decoder).map(|()| decoder.get_mut()),
        }?;
        Ok(sink.take())
    }
}
