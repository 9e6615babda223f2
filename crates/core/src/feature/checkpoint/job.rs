//! Compacts a span for a host: picks the form, says what to send, and adopts only a valid result.
//!
//! Nothing changes here on success or failure. The host stores the result, or falls back on its own summary.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http::header::ACCEPT;
use sidewire_api::failed_checks::Feature;
use sidewire_api::{Compact, Compacted, CompactionMode};

use super::Checkpoints;
use super::compaction::{self, Checkpoint, Span};
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::conversation::{HostRequest, Lookup, Selector, Snapshot, View};
use crate::dialect::compacting;
use crate::fork;
use crate::head::Head;
use crate::id::SessionId;
use crate::record::Record;
use crate::wire::digest::Digest;

const RETRIES: u32 = 2;
const PAUSE: Duration = Duration::from_millis(500);

/// Send what [`call`](Self::call) gives, and bring each outcome to [`next`](Self::next) until it is done.
pub struct CompactionJob {
    wish: Compact,
    /// Differs for each job. It names the checkpoint, and the idempotency keys follow from it.
    id: String,
    /// The observation, or the host's request where that cannot stand for the span.
    snapshot: Snapshot,
    head: Head,
    span: Span,
    /// Of the newest call.
    form: Form,
    retries: u32,
    records: Vec<Record>,
}

pub enum Step {
    /// Send the same call again after this pause.
    Repeat(Duration),
    Send(Box<Call>),
    Done(Box<Compacted>),
}

enum Form {
    /// The provider's compaction, asked for in a turn.
    Native,
    /// The same at an endpoint that only compacts, with what went wrong with the first form.
    Standalone {
        path: String,
        first_error: String,
    },
    /// A summary after the whole observation, whose entry is sure to be warm.
    SummaryAfter(Bytes),
    SummaryOfSpan,
}

impl Checkpoints {
    /// `rendered` holds the span, and `id` is random.
    pub fn prepare(
        &mut self,
        view: View<'_>,
        mut wish: Compact,
        rendered: Option<HostRequest>,
        id: String,
    ) -> Result<CompactionJob, String> {
        wish.instructions.take_if(|text| text.trim().is_empty());
        let Some(rendered) = rendered else { return CompactionJob::after_last_turn(view, wish, id) };
        let (request, session) =
            (rendered.0.request.clone(), Selector::Session(SessionId(wish.session.clone())));
        let mut span = Span::of_host_request((*request).clone()).ok_or("the span is empty")?;
        let observed = match view.snapshot(&session) {
            Ok(Lookup::Ready(snapshot)) => snapshot.with_credential_of(&rendered).ok(),
            _ => None,
        };
        // A socket's requests are never rewritten, so a checkpoint would never be replayed.
        let is_native = view.settings.compaction.mode == CompactionMode::Native
            && !wish.summary_only
            && compacting::is_offered(&request)
            && !observed.as_ref().is_some_and(|snapshot| snapshot.observed_head().is_socket());
        let within = observed.and_then(|snapshot| {
            let whole = snapshot.whole_request().ok().filter(|whole| whole.model() == request.model())?;
            Some((span.within(&whole, &snapshot.turn.reply)?, snapshot.head(), snapshot))
        });
        let (mut span, head, snapshot) = within.unwrap_or_else(|| {
            let snapshot =
                Snapshot::of_host_request(rendered, view.select(&session).ok().map(|found| found.id));
            let mut head = snapshot.head();
            let replayed = wish.previous.take().and_then(|previous| {
                let id = previous.id.clone();
                self.show(previous).ok()?;
                self.allowed(&id, &head, &span.request, view.settings).ok()?.replay(&span.request)
            });
            if let Some(replayed) = replayed {
                compaction::announce_replay(replayed.api, &mut head.headers);
                span.request = replayed;
            }
            (span, head, snapshot)
        });
        if compaction::opens_with_marker(&span.request) {
            return Err("the earlier checkpoint can be neither replayed nor rebuilt here".into());
        }
        // The host's summary would not read the cache either, so losing it needs no consent.
        span.request.disable_acting_tools();
        fork::harmless(&span.request).map_err(|why| why.to_string())?;
        let job = CompactionJob {
            wish,
            id,
            snapshot,
            head,
            span,
            form: Form::Native,
            retries: 0,
            records: Vec::new(),
        };
        let model = job.span.request.model().unwrap_or_default();
        let failed = view.settings.failed_checks.find(Feature::NativeCompaction, &job.head.route, &model);
        Ok(if is_native && failed.is_none() {
            job
        } else {
            CompactionJob { form: job.summary_form(), ..job }
        })
    }
}

impl CompactionJob {
    /// For a host that cannot render a span. Its own summary is the better one unless this reads the cache.
    fn after_last_turn(view: View<'_>, wish: Compact, id: String) -> Result<Self, String> {
        const UNSEEN: &str = "the gateway has not seen the session's last turn";
        let session = Selector::Session(SessionId(wish.session.clone()));
        let Ok(Lookup::Ready(snapshot)) = view.snapshot(&session) else { return Err(UNSEEN.into()) };
        let usage = snapshot.turn.reply.progress.usage.as_ref();
        if usage.is_none_or(|usage| Some(usage.last().prompt()) != wish.last_prompt) {
            return Err(UNSEEN.into());
        }
        let expires =
            view.select(&session).ok().and_then(|it| it.cache_entry.as_ref()?.expires(view.settings));
        if expires.is_some_and(|time| time < view.now.wall) {
            return Err("the cache has expired".into());
        }
        snapshot.may_reuse_credential(view.settings)?;
        let mut request = snapshot.whole_request().map_err(|why| why.reason)?;
        request.disable_acting_tools();
        fork::harmless(&request).map_err(|why| why.to_string())?;
        let (head, span, form) = (snapshot.head(), Span { request, is_observed: true }, Form::SummaryOfSpan);
        let job = Self { wish, id, snapshot: *snapshot, head, span, form, retries: 0, records: Vec::new() };
        match job.summary_form() {
            form @ Form::SummaryAfter(_) => Ok(Self { form, ..job }),
            _ => Err("the window has no room for a summary".into()),
        }
    }

    pub fn call(&self) -> Call {
        let (span, focus, mut head) =
            (&self.span.request, self.wish.instructions.as_deref(), self.head.clone());
        if let Form::Native | Form::Standalone { .. } = self.form {
            compaction::announce(span.api, &mut head.headers);
        }
        let body = match &self.form {
            Form::Native => compaction::native(span, focus),
            Form::Standalone { path, .. } => {
                head.url.set_path(path);
                head.headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
                compaction::standalone(span, focus)
            }
            Form::SummaryAfter(body) => body.clone(),
            Form::SummaryOfSpan => compaction::summary_of(span, focus),
        };
        let key = Digest::of_parts([&self.id, &self.records.len().to_string()]).hex(16);
        head.headers.insert("idempotency-key", HeaderValue::try_from(key).expect("a digest is hexadecimal"));
        Call { head, ..self.snapshot.call(Purpose::Compaction, body) }
    }

    pub fn next(&mut self, outcome: &Outcome) -> Step {
        self.records.push(outcome.record.clone());
        let broke_off = outcome.reply.progress.end.is_none().then_some(PAUSE);
        if let Some(pause) = outcome.pause(self.retries).or(broke_off).filter(|_| self.retries < RETRIES) {
            self.retries += 1;
            return Step::Repeat(pause);
        }
        let result = self.result(outcome);
        match result.as_ref().err().and_then(|error| self.form_after(outcome, error)) {
            Some(form) => {
                (self.form, self.retries) = (form, 0);
                Step::Send(Box::new(self.call()))
            }
            None => Step::Done(Box::new(self.finish(result))),
        }
    }

    /// With what all of its calls have cost.
    pub fn finish(&self, result: Result<Compacted, String>) -> Compacted {
        let billed = || self.records.iter().filter(|record| record.usage.is_some());
        Compacted {
            usage: billed().filter_map(|record| record.usage).reduce(|a, b| a + b),
            cost_usd: billed().next().and(billed().map(|record| record.cost_usd).sum()),
            ..result.unwrap_or_else(|error| Compacted { error: Some(error), ..Compacted::default() })
        }
    }

    fn result(&self, outcome: &Outcome) -> Result<Compacted, String> {
        let why = |if_answered: &str| {
            if outcome.reply.succeeded() { if_answered.into() } else { outcome.explain() }
        };
        match &self.form {
            Form::Standalone { first_error, .. } if matches!(outcome.record.status, Some(404 | 405)) => {
                Err(first_error.clone())
            }
            Form::Native | Form::Standalone { .. } => {
                self.adopt(outcome).ok_or_else(|| why("the reply held no single, whole compaction"))
            }
            Form::SummaryAfter(_) | Form::SummaryOfSpan => {
                compaction::summary(&self.span.request, &outcome.reply)
                    .map(|summary| Compacted { summary: Some(summary), ..Compacted::default() })
                    .ok_or_else(|| why("the summary was empty or cut short"))
            }
        }
    }

    /// The form that may succeed where the present one has failed with `error`.
    fn form_after(&self, Outcome { reply, record, .. }: &Outcome, error: &str) -> Option<Form> {
        // A server that does not know the wish refuses it, or answers as if it were a turn.
        let refusal = reply.failure().zip(record.status);
        let is_unknown = refusal.map_or(reply.succeeded(), |(failure, status)| failure.is_about_form(status));
        match self.form {
            Form::Native if is_unknown => {
                let path = compaction::standalone_path(self.span.request.api, self.head.url.path());
                let standalone = path.map(|path| Form::Standalone { path, first_error: error.into() });
                standalone.or_else(|| Some(self.summary_form()))
            }
            Form::SummaryAfter(_) if reply.failure()?.is_overflow() && self.wish.loan.is_some() => {
                Some(Form::SummaryOfSpan)
            }
            _ => None,
        }
    }

    fn summary_form(&self) -> Form {
        let Self { wish, snapshot, span, .. } = self;
        let observed = snapshot.whole_request().ok().filter(|_| span.is_observed);
        let body = observed.and_then(|observed| {
            compaction::summary_after(
                &observed,
                &snapshot.turn.reply,
                span,
                wish.window,
                wish.instructions.as_deref(),
            )
        });
        body.map_or(Form::SummaryOfSpan, Form::SummaryAfter)
    }

    fn adopt(&self, outcome: &Outcome) -> Option<Compacted> {
        let checkpoint = Checkpoint::adopt(&self.id, &self.span.request, &outcome.reply, self.wish.window)?;
        let stored = sidewire_api::Checkpoint {
            version: sidewire_api::Checkpoint::VERSION,
            id: self.id.clone(),
            session: self.wish.session.clone(),
            route: self.head.route.clone(),
            url: self.head.endpoint(),
            model: self.span.request.model()?,
            entries: String::from_utf8(checkpoint.entries().bytes().to_vec()).ok()?,
        };
        Some(Compacted {
            summary: Some(checkpoint.marker()),
            checkpoint: Some(stored),
            ..Compacted::default()
        })
    }
}
