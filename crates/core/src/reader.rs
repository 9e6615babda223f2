//! Reads a reply from the chunks of an HTTP body, streamed or not, compressed or not.

use bytes::Bytes;
use http::HeaderMap;

use crate::budget::{Budget, Held};
use crate::dialect::Api;
use crate::dialect::reply::{Failure, Piece, Reply};
use crate::wire::decode::Decoder;
use crate::wire::document::{Collector, Document, MAX_EVENT};
use crate::wire::{array, event_stream, sse};

/// A compressed reply that decodes to more is not read to its end.
const MOST_DECODED: usize = 1 << 30;

/// Told apart by the first byte, because some backends stream without a content type.
enum Framing {
    Undecided,
    Events(sse::Parser),
    Array(array::Parser),
    Binary(event_stream::Parser),
    Whole(Option<Collector>),
    /// Damaged, or in an encoding that cannot be read.
    Unreadable,
}

impl Framing {
    fn of(start: &[u8], budget: &Budget) -> Self {
        match start.trim_ascii_start().first() {
            None => Self::Undecided,
            Some(b'{') => Self::whole(budget),
            Some(b'[') => Self::Array(array::Parser::within(budget)),
            _ if event_stream::starts(start) => Self::Binary(Default::default()),
            _ => Self::Events(sse::Parser::within(budget)),
        }
    }

    fn whole(budget: &Budget) -> Self {
        Self::Whole(Some(Collector::new(budget, MAX_EVENT)))
    }
}

pub struct ReplyReader {
    pub status: u16,
    pub reply: Reply,
    decoder: Option<Decoder>,
    /// How much more may be decoded.
    room: usize,
    framing: Framing,
    budget: Budget,
    /// For the reply's content.
    held: Held,
}

impl ReplyReader {
    pub fn new(api: Api, status: u16, headers: &HeaderMap) -> Self {
        Self::within(&Budget::default(), api, status, headers)
    }

    pub(crate) fn within(budget: &Budget, api: Api, status: u16, headers: &HeaderMap) -> Self {
        let framing = if (200..300).contains(&status) { Framing::Undecided } else { Framing::whole(budget) };
        let mut reply = Reply::new(api);
        reply.headers(headers);
        let (decoder, held) = (Decoder::of(headers).ok(), budget.hold());
        Self { status, reply, decoder, room: MOST_DECODED, framing, budget: budget.clone(), held }
    }

    /// Calls `text` with each piece of the reply that `chunk` completes.
    pub fn push(&mut self, chunk: Bytes, mut text: impl FnMut(Piece)) {
        let (mut decoder, mut room) = (self.decoder.take(), self.room);
        let fed = decoder.as_mut().map(|it| it.feed(&chunk, &mut room, |piece| self.read(piece, &mut text)));
        match fed {
            Some(Ok(())) if self.is_readable() => (self.decoder, self.room) = (decoder, room),
            _ => self.give_up(),
        }
    }

    /// Takes an event that came as a socket's message.
    pub(crate) fn event(&mut self, event: Document) {
        self.reply.take(event);
        self.charge();
    }

    fn read(&mut self, piece: &[u8], mut text: impl FnMut(Piece)) {
        if let Framing::Undecided = self.framing {
            self.framing = Framing::of(piece, &self.budget);
        }
        let event = |data| self.reply.take(data).into_iter().for_each(&mut text);
        match &mut self.framing {
            Framing::Events(parser) => parser.push(piece, event),
            Framing::Array(parser) => parser.push(piece, event),
            Framing::Binary(parser) => {
                if parser
                    .push(piece, |frame| self.reply.frame(&frame).into_iter().for_each(&mut text))
                    .is_err()
                {
                    self.give_up();
                }
            }
            Framing::Whole(Some(body)) => body.push(piece),
            Framing::Whole(None) | Framing::Undecided | Framing::Unreadable => {}
        }
        self.charge();
    }

    fn charge(&mut self) {
        if let Err(excess) = self.held.reserve(self.reply.weight()) {
            self.reply.abridge(excess);
        }
        self.held.set(self.reply.weight());
    }

    /// The body has ended as it should.
    pub fn finish(&mut self) {
        match &mut self.framing {
            Framing::Events(parser) => {
                parser.finish().and_then(|data| self.reply.take(data));
                self.reply.close();
            }
            Framing::Array(_) | Framing::Binary(_) => self.reply.close(),
            Framing::Whole(body) => {
                body.take().into_iter().for_each(|body| self.reply.take_whole(self.status, body.finish()));
            }
            Framing::Undecided | Framing::Unreadable => {}
        }
    }

    /// Whether the reply has shown nothing but its opening events so far.
    pub fn is_opening(&self) -> bool {
        !self.reply.progress.producing && self.reply.progress.end.is_none()
    }

    /// Whether it failed before any output, so that another request could take its place unseen.
    pub fn is_refusal(&self) -> bool {
        !self.reply.progress.producing && (self.reply.failure().is_some() || self.status >= 400)
    }

    /// Whether a refusal might not have come without a rewrite, even one whose body could not be read.
    pub(crate) fn may_be_about_rewrite(&self) -> bool {
        self.reply.failure().unwrap_or(&Failure::default()).may_be_about_rewrite(self.status)
    }

    /// Whether a refusal is a rate limit or an outage, after which agents repeat the request.
    pub(crate) fn is_for_now(&self) -> bool {
        self.status == 429 || self.reply.failure().unwrap_or(&Failure::default()).is_transient(self.status)
    }

    pub(crate) fn is_readable(&self) -> bool {
        !matches!(self.framing, Framing::Unreadable)
    }

    pub(crate) fn give_up(&mut self) {
        (self.decoder, self.framing) = (None, Framing::Unreadable);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_after_the_start_of_a_message_is_a_refusal_unless_its_prompt_was_counted() {
        for (tokens, is_refusal) in [(0, true), (9, false)] {
            let start =
                format!(r#"{{"type":"message_start","message":{{"usage":{{"input_tokens":{tokens}}}}}}}"#);
            let error = r#"{"type":"error","error":{"type":"invalid_request_error","message":"No."}}"#;
            let mut reader = ReplyReader::new(Api::Messages, 200, &HeaderMap::new());
            reader.push(format!("data: {start}\n\ndata: {error}\n\n").into(), drop);
            assert_eq!(reader.is_refusal(), is_refusal);
        }
    }
}
