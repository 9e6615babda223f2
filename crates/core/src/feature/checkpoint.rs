//! Checkpoints: turns a request's transcript into its context by replaying the one that its host has shown.
//!
//! A host shows its checkpoint before each request, so nothing is lost with this memory: a request whose checkpoint
//! is missing keeps its portable history.

pub mod compaction;
mod job;

use std::collections::{HashMap, HashSet};

use hashlink::LruCache;
use sidewire_api::failed_checks::Feature;
use sidewire_api::{CompactionMode, Replay};

use self::compaction::Checkpoint;
pub use self::job::{CompactionJob, Step};
use crate::agent::Purpose;
use crate::conversation::{Context, Exchange, Transcript, Understood};
use crate::dialect::Api;
use crate::dialect::reply::Reply;
use crate::dialect::request::Request;
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId, SessionId};
use crate::settings::Settings;
use crate::wire::digest::Digest;

const KEPT: usize = 32;
const REFUSED: &str = "the provider refused it";

pub(crate) struct Checkpoints {
    /// By id.
    shown: LruCache<String, Shown>,
    /// How each conversation's newest turn carried its checkpoint.
    replays: HashMap<ConversationId, Replay>,
    /// The exchanges that are being retried without their checkpoint.
    suspected: HashSet<ExchangeId>,
}

struct Shown {
    stored: sidewire_api::Checkpoint,
    checkpoint: Checkpoint,
    /// The account on which the provider has refused it.
    refused: Option<Digest>,
}

pub(crate) fn may_apply(head: &Head) -> bool {
    head.api.is_some() && head.checkpoint().is_some()
}

impl Default for Checkpoints {
    fn default() -> Self {
        Self { shown: LruCache::new(KEPT), replays: HashMap::new(), suspected: HashSet::new() }
    }
}

impl Checkpoints {
    pub fn show(&mut self, stored: sidewire_api::Checkpoint) -> Result<(), String> {
        if self.shown.get(&stored.id).is_none_or(|shown| shown.stored != stored) {
            let checkpoint = restore(&stored)?;
            self.shown.insert(stored.id.clone(), Shown { stored, checkpoint, refused: None });
        }
        Ok(())
    }

    pub fn understood(&mut self, request: &Understood) {
        if !request.purpose.is_turn() {
            return;
        }
        if let Some(id) = request.transcript.head.checkpoint() {
            // Any other request is planned, which says more.
            let portable_because = Some("requests on a socket are not rewritten".into());
            self.replays.insert(request.conversation, Replay { checkpoint: id.into(), portable_because });
        } else {
            self.replays.remove(&request.conversation);
        }
    }

    /// `None` if the request goes with its portable history, or has none.
    pub fn replay(&mut self, request: &Understood, settings: &Settings) -> Option<Context> {
        let id = request.transcript.head.checkpoint();
        let id = id.filter(|_| request.purpose.is_turn() || request.purpose == Purpose::Warm)?;
        let context = self.swap(id, &request.transcript, settings);
        self.note(request, context.as_ref().err().copied());
        context.ok()
    }

    /// The agent's portable history, if a checkpoint was replayed in its place and `is_suspect`. Otherwise this setback
    /// clears a checkpoint that was suspected of the one before.
    pub fn retry(&mut self, id: ExchangeId, request: &Understood, is_suspect: bool) -> Option<Context> {
        self.suspected.remove(&id);
        (is_suspect && request.context.is_replayed).then(|| {
            self.suspected.insert(id);
            self.note(request, Some(REFUSED));
            Context::from(&request.transcript)
        })
    }

    /// A checkpoint counts as refused once the same request has succeeded without it.
    pub fn replied(&mut self, exchange: &Exchange) {
        if self.suspected.remove(&exchange.id)
            && exchange.reply().is_some_and(Reply::succeeded)
            && let Some(shown) = exchange.head.checkpoint().and_then(|id| self.shown.peek_mut(id))
        {
            shown.refused = Some(exchange.head.credential().account());
        }
    }

    pub fn forget(&mut self, conversation: ConversationId) {
        self.replays.remove(&conversation);
    }

    pub fn summary(&self, conversation: ConversationId) -> Option<Replay> {
        self.replays.get(&conversation).cloned()
    }

    fn swap(&self, id: &str, transcript: &Transcript, settings: &Settings) -> Result<Context, &'static str> {
        let Transcript { head, request, is_delta, .. } = transcript;
        let (checkpoint, mut context) =
            (self.allowed(id, head, request, settings)?, Context::from(transcript));
        if !is_delta {
            context =
                context.with_request(checkpoint.replay(request).ok_or("the request does not open with it")?);
        } else if request.parent().is_none() && !checkpoint.is_in(request) {
            // A thread from before a restart cannot be read, and is taken to have begun with it.
            return Err("the agent's thread began without it");
        }
        let mut head = Head::clone(head);
        compaction::announce_replay(request.api, &mut head.headers);
        Ok(context.replayed(head))
    }

    /// The checkpoint, or why this request may not carry it.
    fn allowed(
        &self,
        id: &str,
        head: &Head,
        request: &Request,
        settings: &Settings,
    ) -> Result<&Checkpoint, &'static str> {
        let Shown { stored, checkpoint, refused } =
            self.shown.peek(id).ok_or("the gateway could not read it")?;
        if settings.compaction.mode != CompactionMode::Native {
            Err("native compaction is switched off")
        } else if head.session().is_none_or(|SessionId(session)| session != stored.session) {
            Err("it belongs to another session")
        } else if head.route != stored.route || head.endpoint() != stored.url {
            Err("it was made on another route")
        } else if request.model().as_ref() != Some(&stored.model) {
            Err("it was made by another model")
        } else if settings.failed_checks.find(Feature::NativeCompaction, &head.route, &stored.model).is_some()
        {
            Err("native compaction has failed the live checks here")
        } else if *refused == Some(head.credential().account()) {
            Err(REFUSED)
        } else {
            Ok(checkpoint)
        }
    }

    fn note(&mut self, request: &Understood, obstacle: Option<&str>) {
        if let Some(replay) =
            self.replays.get_mut(&request.conversation).filter(|_| request.purpose.is_turn())
        {
            replay.portable_because = obstacle.map(Into::into);
        }
    }
}

fn restore(stored: &sidewire_api::Checkpoint) -> Result<Checkpoint, String> {
    if stored.version != sidewire_api::Checkpoint::VERSION {
        return Err(format!("the checkpoint has format {}, which needs a newer sidewire", stored.version));
    }
    let api = Api::of_path(&stored.url).ok_or("the checkpoint is damaged: its url is no model endpoint")?;
    Checkpoint::restore(&stored.id, api, stored.entries.clone().into())
        .map_err(|damage| format!("the checkpoint is damaged: {damage}"))
}
