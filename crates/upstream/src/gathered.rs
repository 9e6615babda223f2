//! Joins the frames of a response that have already arrived, so that a burst of events costs one write.
//!
//! hyper passes an HTTP/1 body on from the connection's task, a frame at a time. After each frame this body lets the
//! tasks that are ready run once, and stops if that brings no other. It never waits for the network.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body::{Body, Frame, SizeHint};
use tokio::time::Instant;

const ENOUGH: usize = 32 << 10;
/// In an overloaded gateway, a steady stream can have a new frame at every look.
const LONGEST: Duration = Duration::from_millis(20);
/// hyper polls a body twice before another task runs, so one look in vain proves nothing.
const LOOKS: u8 = 2;

type Next<B> = Option<Result<Frame<Bytes>, <B as Body>::Error>>;

pub struct Gathered<B: Body> {
    inner: B,
    data: BytesMut,
    /// What followed `data` and was no data: trailers, an error or the end.
    after: Option<Next<B>>,
    looks_left: u8,
    /// When the first of `data` came.
    since: Instant,
}

impl<B: Body<Data = Bytes> + Unpin> Gathered<B> {
    /// Starts with what came with the response's head, so that the two leave together.
    pub async fn new(inner: B) -> Self {
        let mut body =
            Self { inner, data: BytesMut::new(), after: None, looks_left: 0, since: Instant::now() };
        poll_fn(|context| body.poll_gather(context)).await;
        body
    }

    fn poll_gather(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if self.has_room() {
            match Pin::new(&mut self.inner).poll_frame(context) {
                Poll::Ready(Some(Ok(frame))) if frame.is_data() => {
                    let now = Instant::now();
                    if self.data.is_empty() {
                        self.since = now;
                    }
                    self.data.extend(frame.into_data());
                    self.looks_left = if now - self.since < LONGEST { LOOKS } else { 0 };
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

#[cfg(test)]
mod tests {
    use futures_util::{StreamExt, stream};
    use http_body_util::{BodyExt, StreamBody};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stream_that_always_has_another_frame_is_not_held_back() {
        let frames = stream::repeat(Bytes::from_static(b"x")).then(async |byte| {
            tokio::time::advance(LONGEST / 4).await;
            Ok::<_, ()>(Frame::data(byte))
        });
        let mut body = Gathered::new(Box::pin(StreamBody::new(frames))).await;
        let first = body.frame().await.unwrap().unwrap().into_data().unwrap();
        assert!((2..=6).contains(&first.len()), "{}", first.len());
    }
}
