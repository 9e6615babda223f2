//! A request that the gateway starts itself. It goes straight upstream and the registry sees only its row, so it
//! cannot become an observation. Its row is written however it ends, also when the future is dropped.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::header::RETRY_AFTER;
use sidewire_api::Row;
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use tokio_util::sync::CancellationToken;

use crate::exchange::{Ending, Entry, Head};
use crate::reading::Reading;
use crate::state::State;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A provider that asks for a longer pause is not tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Call<'a> {
    pub state: &'a State,
    pub head: &'a Head,
    pub api: Api,
    pub entry: Entry,
    pub stop: &'a CancellationToken,
}

/// What came back, however little.
pub struct Outcome {
    pub row: Row,
    pub reply: Reply,
    retry_after: Option<Duration>,
    /// Why there is no status.
    unreachable: Option<String>,
}

/// An exchange whose row is written once, at the latest when this is dropped.
pub struct Open<'a> {
    state: &'a State,
    entry: Option<Entry>,
    reading: Option<Reading>,
}

impl<'a> Open<'a> {
    pub fn new(state: &'a State, entry: Entry) -> Self {
        Self { state, entry: Some(entry), reading: None }
    }

    pub fn set_status(&mut self, status: u16) {
        self.entry.iter_mut().for_each(|entry| entry.row.status = Some(status));
    }

    pub fn close(&mut self, ending: Ending) -> Option<Row> {
        let (entry, reply) = (self.entry.take()?, self.reading.as_ref().map(|reading| &reading.reply));
        let settings = entry.settings.clone();
        let mut row = entry.close(ending, reply);
        if [Purpose::Aside, Purpose::Compaction].iter().any(|purpose| row.purpose == purpose.name()) {
            let billed = reply.and_then(|reply| reply.progress.usage.as_ref()).zip(row.model.as_ref());
            row.saved_usd =
                billed.and_then(|(usage, model)| settings.prices.saving(&row.route, model, usage));
        }
        let own = row.clone();
        self.state.analyst.post(move |registry| registry.record(own, None, &settings));
        Some(row)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.close(Ending::ClientLeft);
    }
}

impl Call<'_> {
    /// Calls `say` with each piece of the answer's text, streamed or not.
    pub async fn send(self, body: Bytes, mut say: impl FnMut(&str)) -> Outcome {
        let Self { state, head, api, mut entry, stop } = self;
        entry.row.sent_bytes = body.len() as u64;
        let mut open = Open::new(state, entry);
        let (mut retry_after, mut streamed) = (None, false);
        let exchange = async {
            let response = state.upstreams.post(head, body).await?;
            let seconds =
                response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            retry_after = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            open.set_status(response.status().as_u16());
            let reading =
                open.reading.insert(Reading::new(api, response.status().as_u16(), response.headers()));
            let mut chunks = response.into_body().into_data_stream();
            while let Some(chunk) = chunks.next().await {
                let Ok(chunk) = chunk else { return Ok(Ending::UpstreamCut) };
                reading.push(chunk, |piece| {
                    if let Some(piece) = piece.text().filter(|piece| !piece.is_empty()) {
                        streamed = true;
                        say(&piece);
                    }
                });
            }
            reading.finish();
            Ok::<_, String>(Ending::Complete)
        };
        let ending = stop.run_until_cancelled(exchange).await.unwrap_or(Ok(Ending::ClientLeft));
        let row = open.close(*ending.as_ref().unwrap_or(&Ending::Unreachable)).unwrap_or_default();
        let reply = open.reading.take().map_or_else(|| Reply::new(api), |reading| reading.reply);
        if !streamed && !reply.text().is_empty() {
            say(&reply.text());
        }
        Outcome { row, reply, retry_after, unreachable: ending.err() }
    }
}

impl Outcome {
    /// How long to wait before trying again, after `retries` earlier retries. `None` if that would not help.
    pub fn pause(&self, retries: u32) -> Option<Duration> {
        let transient = self.reply.failure()?.is_transient(self.row.status?);
        let pause = self.retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(retries));
        (transient && pause <= LONGEST_PAUSE).then_some(pause)
    }

    /// What went wrong, for the user. `what` names the request.
    pub fn explain(&self, what: &str) -> String {
        let route = &self.row.route;
        let Some(status) = self.row.status else {
            return format!(
                "route {route} cannot be reached: {}",
                self.unreachable.as_deref().unwrap_or("no answer")
            );
        };
        let Some(failure) = self.reply.failure() else {
            return format!("the reply from route {route} broke off (status {status})");
        };
        let code = failure.code.as_ref().map(|code| format!(", {code}")).unwrap_or_default();
        let said = format!("(status {status}{code}): {}", failure.message);
        match status {
            401 | 403 => format!("route {route} refused the conversation's credential {said}"),
            200 | 408 | 429 | 500.. => format!("route {route} could not answer {said}"),
            _ => format!("route {route} refused the {what} {said}"),
        }
    }
}
