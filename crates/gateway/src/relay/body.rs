//! Bodies that pass their bytes on unchanged and give the analyst a copy.
//!
//! Neither reads further ahead than one [`Gathered`] burst, so a slow reader slows the sender.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use sidewire_core::record::Ending;
use sidewire_upstream::Flushed;

use super::gathered::Gathered;
use crate::analyst::Tap;

pub const MAX_BODY: u64 = 128 << 20;

/// A frame keeps all of the buffer that it was read into alive, so a smaller one is copied.
const SMALL_FRAME: usize = 64 << 10;

/// How long a client may go on sending a body that nobody wants. Closing on it would hide our answer.
const LINGER: Duration = Duration::from_secs(10);

/// Reads the rest of a body in the background, so that its sender gets to read the response.
pub fn discard(mut body: impl Body + Unpin + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(tokio::time::timeout(
            LINGER,
            async move { while let Some(Ok(_)) = body.frame().await {} },
        ));
    }
}

/// The client's request body. If the upstream stops reading it, the rest is still read and analysed.
pub struct Upload {
    /// `None` once it has ended.
    inner: Option<Incoming>,
    tap: Option<Arc<Tap>>,
    copy: Option<Vec<Bytes>>,
    size: u64,
    abandoned: bool,
}

impl Upload {
    pub fn new(inner: Incoming, tap: Arc<Tap>, analysed: bool) -> Self {
        let copy = analysed.then(Vec::new);
        Self { inner: Some(inner), tap: Some(tap), copy, size: 0, abandoned: false }
    }

    fn finish(&mut self) {
        self.inner = None;
        if let Some(tap) = self.tap.take() {
            tap.request(self.copy.take().unwrap_or_default(), self.size);
        }
    }

    fn fail(&mut self, ending: Ending, error: io::Error) -> io::Error {
        if let (Some(tap), Some(rest)) = (self.tap.take(), self.inner.take()) {
            tap.end(ending);
            discard(rest);
        }
        error
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Some(inner) = &mut self.inner else { return Poll::Ready(None) };
        let frame = match ready!(Pin::new(&mut *inner).poll_frame(context)).transpose() {
            Ok(frame) => frame,
            Err(error) => {
                return Poll::Ready(Some(Err(self.fail(Ending::ClientLeft, io::Error::other(error)))));
            }
        };
        // With a known length, nobody polls again after the last byte.
        let ended = frame.is_none() || inner.is_end_stream();
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            self.size += data.len() as u64;
            if self.size > MAX_BODY {
                return Poll::Ready(Some(Err(
                    self.fail(Ending::TooLarge, io::ErrorKind::FileTooLarge.into())
                )));
            }
            let kept = || if data.len() < SMALL_FRAME { Bytes::copy_from_slice(data) } else { data.clone() };
            self.copy.iter_mut().for_each(|copy| copy.push(kept()));
        }
        if ended {
            self.finish();
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.as_ref().map_or(SizeHint::with_exact(0), Incoming::size_hint)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if self.inner.is_some() && !self.abandoned {
            let (inner, tap, copy) = (self.inner.take(), self.tap.take(), self.copy.take());
            discard(Self { inner, tap, copy, size: self.size, abandoned: true });
        }
    }
}

/// The upstream's response body. An upstream that breaks off makes it fail, which cuts the client's connection.
pub struct Download {
    inner: Gathered<axum::body::Body>,
    tap: Arc<Tap>,
    analysed: bool,
}

impl Download {
    pub async fn new(inner: axum::body::Body, tap: Arc<Tap>, analysed: bool) -> Flushed<Self> {
        if inner.is_end_stream() {
            tap.end(Ending::Complete);
        }
        Flushed::new(Self { inner: Gathered::new(inner).await, tap, analysed })
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(context)).transpose();
        let frame = frame.inspect_err(|_| _ = self.tap.end(Ending::UpstreamCut))?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref).filter(|_| self.analysed) {
            self.tap.chunk(data.clone());
        }
        // hyper does not poll again after trailers.
        if frame.as_ref().is_none_or(Frame::is_trailers) || self.inner.is_end_stream() {
            self.tap.end(Ending::Complete);
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
