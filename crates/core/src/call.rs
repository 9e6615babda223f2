//! A request that sidewire starts: an aside, compaction, search, probe or refresh. It is recorded like any other,
//! and never becomes a conversation's observation.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use http::header::RETRY_AFTER;

use crate::agent::Purpose;
use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::head::Head;
use crate::pricing::Prices;
use crate::reader::ReplyReader;
use crate::record::{Ending, Owner, Record};
use crate::time::Time;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A provider that asks for a longer pause is not tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LARGEST_PLAIN_BODY: usize = 8 << 20;

#[derive(Clone)]
pub struct Call {
    pub head: Head,
    pub body: Bytes,
    /// Its provider's, even where `head` names an endpoint that is no model's.
    pub(crate) api: Api,
    pub(crate) purpose: Purpose,
    pub(crate) model: Option<String>,
    pub(crate) owner: Owner,
}

impl Call {
    pub fn start(&self, now: Time) -> OpenCall {
        let record = Record {
            owner: self.owner.clone(),
            model: self.model.clone(),
            sent_bytes: self.body.len() as u64,
            ..Record::open(now, &self.head, self.purpose)
        };
        let (api, headers) = (self.api, self.head.headers.clone());
        OpenCall { record, api, headers, reader: None, plain_body: Vec::new(), retry_after: None }
    }
}

/// A call whose reply is arriving.
pub struct OpenCall {
    record: Record,
    api: Api,
    /// The request's.
    headers: HeaderMap,
    reader: Option<ReplyReader>,
    plain_body: Vec<u8>,
    retry_after: Option<Duration>,
}

impl OpenCall {
    pub fn response(&mut self, now: Time, status: u16, headers: &HeaderMap) {
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        self.retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.record.respond(now, &self.headers, status, headers);
        self.reader = self.record.api.map(|api| ReplyReader::new(api, status, headers));
    }

    /// Calls `text` with each piece of the answer that `chunk` completes. False if the body has grown too large.
    pub fn chunk(&mut self, chunk: Bytes, mut text: impl FnMut(&str)) -> bool {
        match &mut self.reader {
            Some(reader) => reader.push(chunk, |piece| {
                piece.text().filter(|piece| !piece.is_empty()).into_iter().for_each(|piece| text(&piece));
            }),
            None => self.plain_body.extend_from_slice(&chunk),
        }
        self.plain_body.len() <= LARGEST_PLAIN_BODY
    }

    /// An error says why the upstream was not reached.
    pub fn close(mut self, now: Time, ending: Result<Ending, String>, prices: &Prices) -> Outcome {
        if let (Some(reader), Ok(Ending::Complete)) = (&mut self.reader, &ending) {
            reader.finish();
        }
        let (mut record, reply) = (self.record, self.reader.map(|reader| reader.reply));
        record.close(now, *ending.as_ref().unwrap_or(&Ending::Unreachable), reply.as_ref(), prices);
        let reply = reply.unwrap_or_else(|| Reply::new(self.api));
        if let (Purpose::Aside | Purpose::Compaction, Some(usage)) = (record.purpose, &record.billing) {
            record.saved_usd = record.tariff(prices).saving(usage);
        }
        let (plain_body, retry_after) = (self.plain_body.into(), self.retry_after);
        Outcome { record, reply, plain_body, retry_after, unreachable: ending.err() }
    }
}

/// What came back, however little.
pub struct Outcome {
    pub record: Record,
    pub reply: Reply,
    /// From an endpoint that is no model's.
    pub(crate) plain_body: Bytes,
    retry_after: Option<Duration>,
    /// Why there is no status.
    pub(crate) unreachable: Option<String>,
}

impl Outcome {
    /// How long to wait before trying again, after `retries` earlier retries. `None` if that would not help.
    pub fn pause(&self, retries: u32) -> Option<Duration> {
        let transient = self.reply.failure()?.is_transient(self.record.status?);
        let pause = self.retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(retries));
        (transient && pause <= LONGEST_PAUSE).then_some(pause)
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
            401 | 403 => format!("route {route} refused the conversation's credential {said}"),
            200 | 408 | 429 | 500.. => format!("route {route} could not answer {said}"),
            _ => format!("route {route} refused the {} {said}", self.record.purpose.name()),
        }
    }
}
