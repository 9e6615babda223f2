//! A body that streams as it arrives, and can be read again from its start if the first attempt comes to nothing.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};

/// A longer body streams on, and cannot be read again.
const MAX_KEPT: usize = 128 << 20;

pub struct Replay(Arc<Mutex<Source>>);

/// Gives all that has been read of a body, from a copy that its sender makes anyway, or `None` if that is not whole.
#[derive(Clone)]
pub struct Recall(pub Arc<dyn Fn() -> Option<Bytes> + Send + Sync>);

struct Source {
    rest: Body,
    ended: bool,
    /// `None` once the body has failed or grown too long.
    kept: Option<Vec<Bytes>>,
    /// With it, no frame is kept as it passes.
    recall: Option<Recall>,
    size: usize,
    length: Option<u64>,
    /// Only the newest reader may read.
    newest: u32,
}

struct Reader {
    source: Arc<Mutex<Source>>,
    number: u32,
    frames: usize,
    size: usize,
}

fn lock(source: &Mutex<Source>) -> MutexGuard<'_, Source> {
    source.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Replay {
    pub fn new(rest: Body) -> Self {
        Self::recalling(rest, None)
    }

    pub(crate) fn recalling(rest: Body, recall: Option<Recall>) -> Self {
        let (ended, length) = (rest.is_end_stream(), rest.size_hint().exact());
        Self(Arc::new(Mutex::new(Source {
            rest,
            ended,
            kept: Some(Vec::new()),
            recall,
            size: 0,
            length,
            newest: 0,
        })))
    }

    /// The body from its start, if it can still be had.
    pub fn read(&self) -> Option<Body> {
        let mut source = lock(&self.0);
        source.kept.as_ref()?;
        if let Some(Recall(recall)) = source.recall.as_ref().filter(|_| source.size > 0) {
            source.kept = Some(vec![recall()?]);
        }
        source.newest += 1;
        Some(Body::new(Reader { source: self.0.clone(), number: source.newest, frames: 0, size: 0 }))
    }
}

impl Source {
    fn poll_more(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut self.rest).poll_frame(context));
        match &frame {
            Some(Ok(frame)) => {
                let data = frame.data_ref().cloned().unwrap_or_default();
                self.size += data.len();
                self.ended = self.rest.is_end_stream();
                self.kept = self.kept.take().filter(|_| self.size <= MAX_KEPT);
                self.kept
                    .iter_mut()
                    .filter(|_| self.recall.is_none())
                    .for_each(|kept| kept.push(data.clone()));
            }
            Some(Err(_)) => self.kept = None,
            None => self.ended = true,
        }
        Poll::Ready(frame)
    }
}

impl http_body::Body for Reader {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let this = self.get_mut();
        let mut source = lock(&this.source);
        if source.newest != this.number {
            return Poll::Ready(Some(Err(axum::Error::new("the request was sent again"))));
        }
        let frame = match source.kept.as_ref().and_then(|kept| kept.get(this.frames)) {
            Some(data) => Some(Ok(Frame::data(data.clone()))),
            None => ready!(source.poll_more(context)),
        };
        if let Some(Ok(frame)) = &frame {
            this.frames += 1;
            this.size += frame.data_ref().map_or(0, Bytes::len);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        let source = lock(&self.source);
        source.ended && source.size == self.size
    }

    fn size_hint(&self) -> SizeHint {
        let left = lock(&self.source).length.map(|length| length.saturating_sub(self.size as u64));
        left.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
