//! An open connection that can still be read after the other end has stopped listening.
//!
//! An upstream may refuse a request on its headers and hang up on the upload. hyper gives up at a failed write without
//! reading what has arrived, so a 401 or 413 would be lost or cut. Here such writes go nowhere, and the hang-up shows
//! where the answer ends.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected};
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::Stream;

pub struct Link {
    stream: Pin<Stream>,
    /// Without TLS, only a reset tells a cut reply of no stated length from a whole one.
    plain: bool,
    /// The system reports a reset once. If a write took it, the reader gets it in place of the end.
    reset: Option<ErrorKind>,
    /// Set whenever a byte arrives.
    has_read: Arc<AtomicBool>,
}

impl Link {
    pub fn new(stream: Stream, plain: bool, has_read: Arc<AtomicBool>) -> Self {
        Self { stream: Pin::new(stream), plain, reset: None, has_read }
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

impl AsyncRead for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.stream.as_mut().poll_read(context, buffer))?;
        if buffer.filled().len() == before {
            return Poll::Ready(self.reset.map_or(Ok(()), |reset| Err(reset.into())));
        }
        self.has_read.store(true, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Link {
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
