//! A request that sidewire starts: an aside, compaction, search, probe or refresh. It is recorded like any other,
//! and never becomes a conversation's observation.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::RETRY_AFTER;

use crate::agent::Purpose;
use crate::dialect::Api;
use crate::dialect::reply::{Piece, Reply};
use crate::head::Head;
use crate::pricing::Prices;
use crate::reader::ReplyReader;
use crate::record::{Ending, Owner, Record, Transport};
use crate::socket::OnSocket;
use crate::time::Time;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A provider that asks for a longer pause is not tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LARGEST_BODY: usize = 16 << 20;

#[derive(Clone)]
pub struct Call {
    pub head: Head,
    pub body: Bytes,
    /// Its body is a message for this socket.
    pub socket: Option<OnSocket>,
    /// Its provider's, even where `head` names an endpoint that is no model's.
    pub(crate) api: Api,
    pub(crate) purpose: Purpose,
    pub(crate) model: Option<String>,
    pub(crate) owner: Owner,
    /// Its reply is wanted as bytes too.
    pub(crate) keeps_body: bool,
}

impl Call {
    pub fn start(&self, now: Time) -> OpenCall {
        let record = Record {
            owner: self.owner.clone(),
            model: self.model.clone(),
            sent_bytes: self.body.len() as u64,
            transport: Transport::of(self.socket),
            ..Record::open(now, &self.head, self.purpose)
        };
        let (api, headers) = (self.api, self.head.headers.clone());
        let (reader, reply_headers, body) = Default::default();
        OpenCall { record, api, headers, keeps_body: self.keeps_body, reader, reply_headers, body }
    }
}

/// A call whose reply is arriving.
pub struct OpenCall {
    record: Record,
    api: Api,
    /// The request's.
    headers: HeaderMap,
    reader: Option<ReplyReader>,
    reply_headers: HeaderMap,
    keeps_body: bool,
    body: Vec<u8>,
}

impl OpenCall {
    pub fn response(&mut self, now: Time, status: u16, headers: &HeaderMap) {
        self.reply_headers = headers.clone();
        self.record.respond(now, &self.headers, status, headers);
        self.reader = self.record.api.map(|api| ReplyReader::new(api, status, headers));
    }

    /// Calls `say` with each piece of the reply that `chunk` completes. False if the body has grown too large.
    pub fn chunk(&mut self, chunk: Bytes, mut say: impl FnMut(Piece<&str>)) -> bool {
        if self.keeps_body || self.reader.is_none() {
            self.body.extend_from_slice(&chunk);
        }
        if let Some(reader) = &mut self.reader {
            reader.push(chunk, |piece| {
                let (Piece::Text(json) | Piece::Thinking(json)) = &piece;
                match (json.text().filter(|text| !text.is_empty()), &piece) {
                    (Some(text), Piece::Text(_)) => say(Piece::Text(&text)),
                    (Some(text), Piece::Thinking(_)) => say(Piece::Thinking(&text)),
                    (None, _) => {}
                }
            });
        }
        self.body.len() <= LARGEST_BODY && self.reader.as_ref().is_none_or(|it| it.reply.excess().is_none())
    }

    /// An error says why the upstream was not reached.
    pub fn close(mut self, now: Time, ending: Result<Ending, String>, prices: &Prices) -> Outcome {
        if let (Some(reader), Ok(Ending::Complete)) = (&mut self.reader, &ending) {
            reader.finish();
        }
        let (mut record, reply) = (self.record, self.reader.map(|reader| reader.reply));
        record.close(now, *ending.as_ref().unwrap_or(&Ending::Unreachable), reply.as_ref(), prices);
        // What is left of one that was too large must not pass for all of it.
        let reply = reply.filter(|reply| reply.excess().is_none()).unwrap_or_else(|| Reply::new(self.api));
        if let (Purpose::Aside | Purpose::Compaction, Some(usage)) = (record.purpose, &record.billing) {
            record.saved_usd = record.tariff(prices).saving(usage);
        }
        Outcome {
            record,
            reply,
            headers: self.reply_headers,
            body: self.body.into(),
            unreachable: ending.err(),
        }
    }
}

/// What came back, however little.
pub struct Outcome {
    pub record: Record,
    pub reply: Reply,
    pub(crate) headers: HeaderMap,
    /// From an endpoint that is no model's, or for a call that keeps it.
    pub(crate) body: Bytes,
    /// Why there is no status.
    pub(crate) unreachable: Option<String>,
}

impl Outcome {
    fn retry_after(&self) -> Option<Duration> {
        let seconds = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        seconds
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
            .or(self.reply.failure().and_then(|it| it.retry_after))
    }

    /// How long to wait before trying again, after `retries` earlier retries. `None` if that would not help.
    pub fn pause(&self, retries: u32) -> Option<Duration> {
        let transient = self.reply.failure()?.is_transient(self.record.status?) && !self.is_exhausted();
        let pause = self.retry_after().unwrap_or(FIRST_PAUSE * 2u32.pow(retries));
        (transient && pause <= LONGEST_PAUSE).then_some(pause)
    }

    /// Whether the account has nothing left for now. Hosts word that in endless ways and throttling in few, so a 429
    /// counts unless it is seen to be throttling.
    pub(crate) fn is_exhausted(&self) -> bool {
        let Some(failure) = self.reply.failure() else { return false };
        let is_used_up =
            || self.record.quota.iter().flat_map(|quota| &quota.windows).any(|it| it.used >= 1.0);
        let is_brief =
            self.retry_after().map_or_else(|| failure.is_throttling(), |pause| pause <= LONGEST_PAUSE);
        match self.record.status {
            Some(402) => true,
            Some(429) if !is_brief || is_used_up() => true,
            _ => failure.is_exhaustion(),
        }
    }

    /// What went wrong, for the user.
    pub(crate) fn explain(&self) -> String {
        let route = &self.record.route;
        let Some(status) = self.record.status else {
            let cause = self.unreachable.as_deref().unwrap_or("no answer");
            return format!("route {route} cannot be reached: {cause}");
        };
        let Some(failure) = self.reply.failure() else {
            return format!("the reply from route {route} broke off (status {status})");
        };
        let code = failure.code.as_ref().map(|code| format!(", {code}")).unwrap_or_default();
        let said = format!("(status {status}{code}): {}", failure.message);
        match status {
            401 | 403 if !self.is_exhausted() => {
                format!("route {route} refused the conversation's credential {said}")
            }
            200 | 408 | 429 | 500.. => format!("route {route} could not answer {said}"),
            _ => format!("route {route} refused the {} {said}", self.record.purpose.name()),
        }
    }
}
