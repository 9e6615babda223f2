//! The three forms of a request. Each is made from the one before, and none is changed afterwards.
//!
//! ```text
//! Transcript   what the agent meant, with its own deltas expanded
//!    │ replay a checkpoint
//! Context      what the model sees: asides and miss explanations read this
//!    │ plan continuation
//! Attempt      what goes on the wire
//! ```

use std::sync::Arc;

use bytes::Bytes;

use super::Turn;
use super::memory::Footprint;
use crate::dialect::request::Request;
use crate::head::Head;
use crate::id::ExchangeId;
use crate::reader::ReplyReader;
use crate::socket::{self, OnSocket};

#[derive(Clone)]
pub(crate) struct Transcript {
    pub head: Arc<Head>,
    /// Whole, unless it continues a history that was never seen.
    pub request: Arc<Request>,
    /// Of the agent's body, decoded.
    pub body_size: usize,
    /// The agent sent only what was new.
    pub is_delta: bool,
    /// The agent may continue the reply by its handle.
    pub(super) is_continuable: bool,
    footprint: Footprint,
}

impl Transcript {
    /// `parent` is the turn whose reply `sent` continues, if that was seen. `copied` is the size of the items that are
    /// no slices of the body.
    pub(super) fn new(
        id: ExchangeId,
        head: Arc<Head>,
        sent: Request,
        [body_size, copied]: [usize; 2],
        parent: Option<&Turn>,
    ) -> Self {
        let (is_delta, is_continuable) = (sent.parent().is_some(), sent.is_stored() || head.is_socket());
        let (footprint, request) = match parent.filter(|turn| turn.context.request.parent().is_none()) {
            Some(turn) => {
                let whole = sent.expand(&turn.context.request, &turn.reply);
                (turn.context.footprint.extended(&turn.context.request, &whole, body_size), whole)
            }
            None => (Footprint::of_body(id, body_size, copied), sent),
        };
        Self { head, request: Arc::new(request), body_size, is_delta, is_continuable, footprint }
    }
}

#[derive(Clone)]
pub(crate) struct Context {
    pub head: Arc<Head>,
    pub request: Arc<Request>,
    /// A checkpoint stands where the agent sent portable history.
    pub is_replayed: bool,
    pub(super) footprint: Footprint,
}

impl From<&Transcript> for Context {
    fn from(Transcript { head, request, footprint, .. }: &Transcript) -> Self {
        Self { head: head.clone(), request: request.clone(), is_replayed: false, footprint: *footprint }
    }
}

impl Context {
    /// With other entries in some places of its history.
    pub fn with_request(&self, request: Request) -> Self {
        let footprint = self.footprint.rewritten(&self.request, &request);
        Self { request: Arc::new(request), footprint, ..self.clone() }
    }

    pub fn replayed(self, head: Head) -> Self {
        Self { head: Arc::new(head), is_replayed: true, ..self }
    }
}

/// The default sends the agent's request as it came.
#[derive(Default)]
pub struct Attempt {
    /// Each is `None` for the agent's.
    pub head: Option<Arc<Head>>,
    pub body: Option<Bytes>,
    /// A refusal might be retried, so the reply's opening is held back.
    pub retriable: bool,
    /// Its body is a message for this socket.
    pub socket: Option<OnSocket>,
}

/// Why an attempt gave no output. The agent has seen nothing of it.
pub enum Setback {
    Refused(Box<ReplyReader>),
    Socket(socket::Failure),
}

impl Setback {
    pub(crate) fn may_be_about_rewrite(&self) -> bool {
        matches!(self, Self::Refused(reader) if reader.may_be_about_rewrite())
    }

    /// Whether the request reached the provider.
    pub(crate) fn was_sent(&self) -> bool {
        !matches!(self, Self::Socket(socket::Failure::Upgrade(_) | socket::Failure::Gone))
    }
}

impl Attempt {
    /// Where `context` is not what the agent sent, makes an attempt that has no body of its own send that.
    pub(crate) fn carrying(self, transcript: &Transcript, context: &Context) -> Self {
        if !context.is_replayed {
            return self;
        }
        let body = self.body.clone().or_else(|| (!transcript.is_delta).then(|| context.request.to_bytes()));
        Self { head: Some(context.head.clone()), retriable: body.is_some(), body, ..self }
    }
}
