//! A reply's body on its way to a client. If it breaks off, the client's connection is cut, but only after all that
//! came before is written: hyper discards its buffer when a body fails.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::mpsc;

pub struct Flushed<B: Body> {
    inner: B,
    failure: Option<B::Error>,
    writing: Option<mpsc::Sender<Infallible>>,
    /// Closes when `writing` and each copy of it in an [`Unwritten`] are gone.
    written: mpsc::Receiver<Infallible>,
}

/// hyper drops these bytes once they are written.
struct Unwritten {
    bytes: Bytes,
    _writing: Option<mpsc::Sender<Infallible>>,
}

impl AsRef<[u8]> for Unwritten {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<B: Body> Flushed<B> {
    pub fn new(inner: B) -> Self {
        let (writing, written) = mpsc::channel(1);
        Self { inner, failure: None, writing: Some(writing), written }
    }
}

impl<B: Body<Data = Bytes, Error: Unpin> + Unpin> Body for Flushed<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if self.failure.is_some() {
            ready!(self.written.poll_recv(context));
            return Poll::Ready(self.failure.take().map(Err));
        }
        match ready!(Pin::new(&mut self.inner).poll_frame(context)).transpose() {
            Ok(frame) => {
                let tracked = |bytes| Bytes::from_owner(Unwritten { bytes, _writing: self.writing.clone() });
                Poll::Ready(frame.map(|frame| Ok(frame.map_data(tracked))))
            }
            Err(error) => {
                (self.failure, self.writing) = (Some(error), None);
                // Yielding once lets hyper flush the response's head, which it does not take from this body.
                context.waker().wake_by_ref();
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
