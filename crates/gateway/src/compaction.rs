//! Compacts a span for a host: picks the form, sends it, and adopts only a valid result.
//!
//! Nothing changes here on success or failure. The host stores the result, or falls back on its own summary.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use sidewire_api::{Compact, Compacted, CompactionMode, Row, random_id};
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::checkpoint::compaction::{self, Checkpoint, Span};
use sidewire_core::fork;
use tokio_util::sync::CancellationToken;

use crate::call::{Call, Outcome};
use crate::exchange::Head;
use crate::registry::{Basis, Lookup, Wanted};
use crate::state::State;

const RETRIES: u32 = 2;
const PAUSE: Duration = Duration::from_millis(500);
/// For all attempts together. Large compactions are silent for minutes.
const DEADLINE: Duration = Duration::from_mins(20);

pub async fn run(state: &State, wish: Compact) -> Compacted {
    let mut job = match Job::prepare(state, wish).await {
        Ok(job) => job,
        Err(error) => return Compacted { error: Some(error), ..Compacted::default() },
    };
    let late = || Err(format!("no result came within {} minutes", DEADLINE.as_secs() / 60));
    let result = tokio::time::timeout(DEADLINE, job.compact()).await.unwrap_or_else(|_| late());
    let billed = || job.rows.iter().filter(|row| row.usage.is_some());
    Compacted {
        usage: billed().filter_map(|row| row.usage).reduce(|a, b| a + b),
        cost_usd: billed().next().and(billed().map(|row| row.cost_usd).sum()),
        ..result.unwrap_or_else(|error| Compacted { error: Some(error), ..Compacted::default() })
    }
}

struct Job<'a> {
    state: &'a State,
    wish: Compact,
    /// The observation, or the loan where that cannot stand for the span.
    basis: Basis,
    head: Head,
    span: Span,
    is_native: bool,
    rows: Vec<Row>,
}

impl<'a> Job<'a> {
    async fn prepare(state: &'a State, mut wish: Compact) -> Result<Self, String> {
        let (loan, settings) = (state.loans.take(&wish.loan)?, state.settings());
        wish.instructions.take_if(|text| text.trim().is_empty());
        let mut lent = Span::lent(loan.request.clone()).ok_or("the span is empty")?;
        let wanted = Wanted::Session(wish.session.clone());
        let observed = match state.analyst.call(move |registry| registry.basis(&wanted)).await {
            Some(Ok(Lookup::Ready(basis))) => basis.with_loan(&loan).ok(),
            _ => None,
        };
        let wanted = Wanted::Session(wish.session.clone());
        let conversation =
            state.analyst.call(move |registry| registry.access(&wanted).ok()?.conversation).await.flatten();
        // A socket's requests are never rewritten, so a checkpoint would never be replayed.
        let is_native = settings.compaction.mode == CompactionMode::Native
            && !wish.summary_only
            && loan.request.api != Api::Chat
            && !observed.as_ref().is_some_and(|basis| basis.turn.head.is_socket());
        let within = observed.and_then(|basis| {
            let request =
                basis.whole_request().ok().filter(|request| request.model() == loan.request.model())?;
            Some((lent.within(&request, &basis.turn.reply)?, basis))
        });
        let (mut span, basis, head) = match within {
            Some((span, basis)) => (span, basis.clone(), basis.head()),
            None => {
                let basis = Basis::of_loan(loan, conversation);
                let mut head = basis.head();
                let held = wish.previous.take().and_then(|previous| state.checkpoints.hold(previous).ok());
                let allowed =
                    held.as_ref().and_then(|held| held.allowed(&head, &lent.request, &settings).ok());
                if let Some(context) = allowed.and_then(|checkpoint| checkpoint.replay(&lent.request)) {
                    compaction::announce_replay(context.api, &mut head.headers);
                    lent.request = context;
                }
                (lent, basis, head)
            }
        };
        if compaction::opens_with_marker(&span.request) {
            return Err("the earlier checkpoint can be neither replayed nor rebuilt here".into());
        }
        // The host's own summary would not read the cache either, so losing it needs no consent.
        span.request.disable_acting_tools();
        fork::harmless(&span.request).map_err(|why| why.to_string())?;
        Ok(Self { state, wish, basis, head, span, is_native, rows: Vec::new() })
    }

    async fn compact(&mut self) -> Result<Compacted, String> {
        if !self.is_native {
            return self.summarise().await;
        }
        let (span, focus) = (self.span.request.clone(), self.wish.instructions.clone());
        let mut head = self.head.clone();
        compaction::announce(span.api, &mut head.headers);
        let mut outcome = self.send(&head, compaction::native(&span, focus.as_deref())).await;
        if let Some(done) = self.adopt(&span, &outcome) {
            return Ok(done);
        }
        // A server that does not know the wish refuses it, or answers as if it were a turn.
        let refusal = outcome.reply.failure().zip(outcome.row.status);
        if refusal.map_or(outcome.reply.succeeded(), |(failure, status)| failure.is_about_form(status)) {
            if span.api == Api::Messages {
                return self.summarise().await;
            }
            head.url.set_path(&[head.url.path().trim_end_matches('/'), compaction::STANDALONE_PATH].concat());
            head.headers.insert(http::header::ACCEPT, http::HeaderValue::from_static("*/*"));
            let second = self.send(&head, compaction::standalone(&span, focus.as_deref())).await;
            if !matches!(second.row.status, Some(404 | 405)) {
                outcome = second;
            }
        }
        self.adopt(&span, &outcome).ok_or_else(|| why(&outcome, "the reply held no single, whole compaction"))
    }

    fn adopt(&self, span: &Request, outcome: &Outcome) -> Option<Compacted> {
        let id = random_id(8);
        let checkpoint = Checkpoint::adopt(&id, span, &outcome.reply, self.wish.window)?;
        let stored = sidewire_api::Checkpoint {
            version: sidewire_api::Checkpoint::VERSION,
            id,
            session: self.wish.session.clone(),
            route: self.head.route.clone(),
            url: self.head.endpoint(),
            model: span.model()?,
            entries: String::from_utf8(checkpoint.entries().bytes().to_vec()).ok()?,
        };
        Some(Compacted {
            summary: Some(checkpoint.marker()),
            checkpoint: Some(stored),
            ..Compacted::default()
        })
    }

    /// Extends the whole observation where it can, since that entry is sure to be warm. Else asks about the span.
    async fn summarise(&mut self) -> Result<Compacted, String> {
        let (head, focus) = (self.head.clone(), self.wish.instructions.clone());
        let observed = self.basis.whole_request().ok().filter(|_| self.span.is_observed);
        let whole = observed.and_then(|observed| {
            compaction::summary_after(
                &observed,
                &self.basis.turn.reply,
                &self.span,
                self.wish.window,
                focus.as_deref(),
            )
        });
        let mut outcome = None;
        if let Some(body) = whole {
            let sent = self.send(&head, body).await;
            outcome = (!sent.reply.failure().is_some_and(|failure| failure.is_overflow())).then_some(sent);
        }
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => self.send(&head, compaction::summary_of(&self.span.request, focus.as_deref())).await,
        };
        let summary = compaction::summary(&self.span.request, &outcome.reply)
            .ok_or_else(|| why(&outcome, "the summary was empty or cut short"))?;
        Ok(Compacted { summary: Some(summary), ..Compacted::default() })
    }

    async fn send(&mut self, head: &Head, body: Bytes) -> Outcome {
        let mut head = head.clone();
        let key = HeaderValue::try_from(random_id(16)).expect("an id is hexadecimal");
        head.headers.insert("idempotency-key", key);
        let (api, stop, mut retries) = (self.span.request.api, CancellationToken::new(), 0);
        loop {
            let entry = self.basis.entry(Purpose::Compaction, self.state.settings());
            let call = Call { state: self.state, head: &head, api, entry, stop: &stop };
            let outcome = call.send(body.clone(), |_| ()).await;
            self.rows.push(outcome.row.clone());
            let broke_off = outcome.reply.progress.end.is_none().then_some(PAUSE);
            match outcome.pause(retries).or(broke_off).filter(|_| retries < RETRIES) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return outcome,
            }
            retries += 1;
        }
    }
}

fn why(outcome: &Outcome, if_answered: &str) -> String {
    if outcome.reply.succeeded() { if_answered.to_owned() } else { outcome.explain("compaction") }
}
