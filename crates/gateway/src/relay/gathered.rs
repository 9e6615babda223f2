//! Joins the frames of a response that have already arrived, so that a burst of events costs one write.
//!
//! hyper passes an HTTP/1 body on from the connection's task, a frame at a time. After each frame this body lets the
//! tasks that are ready run once, and stops if that brings no other. It never waits for the network.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};

const ENOUGH: usize = 32 << 10;
/// hyper polls a body twice before another task runs, so one look in vain proves nothing.
const LOOKS: u8 = 2;

type Next<B> = Option<Result<Frame<Bytes>, <B as Body>::Error>>;

pub struct Gathered<B: Body> {
    inner: B,
    data: BytesMut,
    /// What followed `data` and was no data: trailers, an error or the end.
    after: Option<Next<B>>,
    looks_left: u8,
}

impl<B: Body<Data = Bytes> + Unpin> Gathered<B> {
    /// Starts with what came with the response's head, so that the two leave together.
    pub async fn new(inner: B) -> Self {
        let mut body = Self { inner, data: BytesMut::new(), after: None, looks_left: 0 };
        poll_fn(|context| body.poll_gather(context)).await;
        body
    }

    fn poll_gather(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.has_room() {
            match Pin::new(&mut self.inner).poll_frame(context) {
                Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                    self.data.extend(frame.into_data());
                    self.looks_left = LOOKS;
                }
                Poll::Ready(other) => self.after = Some(other),
                Poll::Pending => self.looks_left = self.looks_left.saturating_sub(1),
            }
        }
        if self.has_room() && self.looks_left > 0 {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    fn has_room(&self) -> bool {
        self.after.is_none() && self.data.len() < ENOUGH
    }
}

impl<B: Body<Data = Bytes, Error: Unpin> + Unpin> Body for Gathered<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Next<B>> {
        ready!(self.poll_gather(context));
        if self.data.is_empty() {
            return self.after.take().map_or(Poll::Pending, Poll::Ready);
        }
        Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.data).freeze()))))
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_empty() && !matches!(self.after, Some(Some(_))) && self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint() + SizeHint::with_exact(self.data.len() as u64)
    }
}
