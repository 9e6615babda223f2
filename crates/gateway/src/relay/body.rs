//! Bodies that pass their bytes on unchanged and give the analyst a copy.
//!
//! Neither reads further ahead than one [`Gathered`] burst, so a slow reader slows the sender.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body as AnyBody;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use sidewire_core::record::Ending;
use sidewire_core::wire::document::{self, Collector, Document};
use sidewire_upstream::{Flushed, Gathered, Recall};

use crate::analyst::Tap;
use crate::sync::lock;

pub const MAX_BODY: u64 = document::MAX_BODY as u64;

/// A body that is not analysed, such as a file, is kept for sending again only up to this size.
const MAX_UNCHARGED: u64 = 1 << 20;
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

/// The analyst's copy of a request's body, which also serves if the request has to be sent again.
struct BodyCopy {
    /// `None` once the body has ended.
    collector: Option<Collector>,
    /// From then on, unless it is abridged.
    whole: Option<Bytes>,
}

impl BodyCopy {
    fn finish(&mut self) -> Option<Document> {
        let document = self.collector.take()?.finish();
        self.whole = document.excess.is_none().then(|| document.bytes.clone());
        Some(document)
    }

    fn so_far(&self) -> Option<Bytes> {
        self.whole.clone().or_else(|| self.collector.as_ref()?.whole().map(Bytes::copy_from_slice))
    }
}

/// The client's request body. If the upstream stops reading it, the rest is still read and analysed.
pub struct Upload {
    /// `None` once it has ended.
    inner: Option<AnyBody>,
    tap: Option<Arc<Tap>>,
    copy: Option<Arc<Mutex<BodyCopy>>>,
    size: u64,
    abandoned: bool,
}

impl Upload {
    pub fn new(inner: AnyBody, tap: Arc<Tap>, analysed: bool) -> Self {
        let size = inner.size_hint().lower() as usize;
        let copy = analysed.then(|| {
            let collector = Collector::new(tap.budget(), document::MAX_BODY).expecting(size);
            Arc::new(Mutex::new(BodyCopy { collector: Some(collector), whole: None }))
        });
        Self { inner: Some(inner), tap: Some(tap), copy, size: 0, abandoned: false }
    }

    pub fn recall(&self) -> Option<Recall> {
        match self.copy.clone() {
            Some(copy) => Some(Recall(Arc::new(move || lock(&copy).so_far()))),
            None => (self.size_hint().lower() > MAX_UNCHARGED).then(|| Recall(Arc::new(|| None))),
        }
    }

    fn finish(&mut self) {
        self.inner = None;
        if let Some(tap) = self.tap.take() {
            let document = self.copy.take().and_then(|copy| lock(&copy).finish());
            tap.request(document.unwrap_or_else(|| Bytes::new().into()), self.size);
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
            self.tap.iter().for_each(|tap| tap.uploading(self.size as usize));
            if let Some(copy) = &self.copy {
                lock(copy).collector.iter_mut().for_each(|collector| collector.push(data));
            }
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
        self.inner.as_ref().map_or(SizeHint::with_exact(0), AnyBody::size_hint)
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
    inner: Gathered<AnyBody>,
    tap: Arc<Tap>,
    analysed: bool,
    /// The analyst is behind, and no more is read until this resolves.
    room: Option<BoxFuture<'static, ()>>,
}

impl Download {
    pub async fn new(inner: AnyBody, tap: Arc<Tap>, analysed: bool) -> Flushed<Self> {
        if inner.is_end_stream() {
            tap.end(Ending::Complete);
        }
        Flushed::new(Self { inner: Gathered::new(inner).await, tap, analysed, room: None })
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(room) = &mut self.room {
            ready!(room.as_mut().poll(context));
        }
        self.room = None;
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(context)).transpose();
        let frame = frame.inspect_err(|_| _ = self.tap.end(Ending::UpstreamCut))?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref).filter(|_| self.analysed) {
            self.tap.chunk(data.clone());
            self.room = self.tap.room();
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
