//! An open connection that can still be read after the other end has stopped listening.
//!
//! An upstream may refuse a request on its headers and hang up on the upload. hyper gives up at a failed write without
//! reading what has arrived, so a 401 or 413 would be lost or cut. Here such writes go nowhere, and the hang-up shows
//! where the answer ends.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};

pub trait Stream: Read + Write + Connection + Send + 'static {}

impl<S: Read + Write + Connection + Send + 'static> Stream for S {}

pub struct Link {
    stream: Pin<Box<dyn Stream>>,
    /// The other end is a proxy that takes whole URLs.
    forwards: bool,
}

impl Link {
    pub fn to_upstream(stream: impl Stream) -> Self {
        Self { stream: Box::pin(stream), forwards: false }
    }

    pub fn to_proxy(stream: impl Stream) -> Self {
        Self { stream: Box::pin(stream), forwards: true }
    }
}

/// Takes a write that failed on a hang-up as `done`.
fn forgive<T>(written: Poll<io::Result<T>>, done: impl FnOnce() -> T) -> Poll<io::Result<T>> {
    Poll::Ready(ready!(written).or_else(|error| match error.kind() {
        BrokenPipe | ConnectionAborted | ConnectionReset | NotConnected => Ok(done()),
        _ => Err(error),
    }))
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
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_read(context, buffer)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        forgive(self.stream.as_mut().poll_write(context, bytes), || bytes.len())
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let all = || slices.iter().map(|slice| slice.len()).sum();
        forgive(self.stream.as_mut().poll_write_vectored(context, slices), all)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        forgive(self.stream.as_mut().poll_flush(context), || ())
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(context)
    }
}
