//! Reads a reply from the chunks of an HTTP body, streamed or not, compressed or not.

use bytes::Bytes;
use http::HeaderMap;

use crate::dialect::Api;
use crate::dialect::reply::{Failure, Piece, Reply};
use crate::wire::decode::Decoder;
use crate::wire::sse::{self, MAX_EVENT};
use crate::wire::{array, event_stream};

/// Told apart by the first byte, because some backends stream without a content type.
enum Framing {
    Undecided,
    Events(sse::Parser),
    Array(array::Parser),
    Binary(event_stream::Parser),
    Whole(Vec<u8>),
    /// Too large, damaged, or in an encoding that cannot be read.
    Unreadable,
}

impl Framing {
    fn of(start: &[u8]) -> Self {
        match start.trim_ascii_start().first() {
            None => Self::Undecided,
            Some(b'{') => Self::Whole(Vec::new()),
            Some(b'[') => Self::Array(Default::default()),
            _ if event_stream::starts(start) => Self::Binary(Default::default()),
            _ => Self::Events(Default::default()),
        }
    }
}

pub struct ReplyReader {
    pub status: u16,
    pub reply: Reply,
    decoder: Option<Decoder>,
    framing: Framing,
}

impl ReplyReader {
    pub fn new(api: Api, status: u16, headers: &HeaderMap) -> Self {
        let framing =
            if (200..300).contains(&status) { Framing::Undecided } else { Framing::Whole(Vec::new()) };
        let mut reply = Reply::new(api);
        reply.headers(headers);
        Self { status, reply, decoder: Decoder::of(headers).ok(), framing }
    }

    /// Calls `text` with each piece of the reply that `chunk` completes.
    pub fn push(&mut self, chunk: Bytes, mut text: impl FnMut(Piece)) {
        let Some(Ok(chunk)) = self.decoder.as_mut().map(|decoder| decoder.push(chunk)) else {
            return self.give_up();
        };
        if let Framing::Undecided = self.framing {
            self.framing = Framing::of(&chunk);
        }
        let mut event = |data| self.reply.event(&data).into_iter().for_each(&mut text);
        let fits = match &mut self.framing {
            Framing::Events(parser) => parser.push(&chunk, &mut event).is_ok(),
            Framing::Array(parser) => parser.push(&chunk, &mut event).is_ok(),
            Framing::Binary(parser) => {
                parser.push(&chunk, |frame| self.reply.frame(&frame).into_iter().for_each(&mut text)).is_ok()
            }
            Framing::Whole(body) => {
                body.extend_from_slice(&chunk);
                body.len() <= MAX_EVENT
            }
            Framing::Undecided | Framing::Unreadable => true,
        };
        if !fits {
            self.give_up();
        }
    }

    /// The body has ended as it should.
    pub fn finish(&mut self) {
        match &mut self.framing {
            Framing::Events(parser) => {
                parser.finish().and_then(|data| self.reply.event(&data));
                self.reply.close();
            }
            Framing::Array(_) | Framing::Binary(_) => self.reply.close(),
            Framing::Whole(body) => self.reply.whole(self.status, &std::mem::take(body).into()),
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

    fn give_up(&mut self) {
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
