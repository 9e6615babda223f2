//! An open connection that can still be read after the other end has stopped listening.
//!
//! An upstream may refuse a request on its headers and hang up on the upload. hyper gives up at a failed write without
//! reading what has arrived, so a 401 or 413 would be lost or cut. Here such writes go nowhere, and the hang-up shows
//! where the answer ends.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected};
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::{Connected, Connection};

pub trait Stream: Read + Write + Connection + Send + 'static {}

impl<S: Read + Write + Connection + Send + 'static> Stream for S {}

pub struct Link {
    stream: Pin<Box<dyn Stream>>,
    /// The other end is a proxy that takes whole URLs.
    forwards: bool,
    /// Without TLS, only a reset tells a cut reply of no stated length from a whole one.
    plain: bool,
    /// The system reports a reset once. If a write took it, the reader gets it in place of the end.
    reset: Option<ErrorKind>,
}

impl Link {
    pub fn to_upstream(stream: MaybeHttpsStream<impl Stream + Unpin>) -> Self {
        let plain = matches!(stream, MaybeHttpsStream::Http(_));
        Self { stream: Box::pin(stream), forwards: false, plain, reset: None }
    }

    pub fn to_proxy(stream: MaybeHttpsStream<impl Stream + Unpin>) -> Self {
        Self { forwards: true, ..Self::to_upstream(stream) }
    }

    /// Takes a write that failed on a hang-up as `done`.
    fn forgive<T>(&mut self, written: io::Result<T>, done: impl FnOnce() -> T) -> Poll<io::Result<T>> {
        Poll::Ready(written.or_else(|error| match error.kind() {
            kind @ (ConnectionAborted | ConnectionReset) => {
                self.reset = self.plain.then_some(kind);
                Ok(done())
            }
            BrokenPipe | NotConnected => Ok(done()),
            _ => Err(error),
        }))
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.forwards)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let Some(reset) = self.reset else { return self.stream.as_mut().poll_read(context, buffer) };
        // A cursor does not tell how far it was filled.
        let mut space = vec![0; buffer.remaining()];
        let mut read = ReadBuf::new(&mut space);
        ready!(self.stream.as_mut().poll_read(context, read.unfilled()))?;
        buffer.put_slice(read.filled());
        Poll::Ready(if read.filled().is_empty() { Err(reset.into()) } else { Ok(()) })
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.stream.as_mut().poll_write(context, bytes));
        self.forgive(written, || bytes.len())
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(self.stream.as_mut().poll_write_vectored(context, slices));
        self.forgive(written, || slices.iter().map(|slice| slice.len()).sum())
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.stream.as_mut().poll_flush(context));
        self.forgive(flushed, || ())
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
