//! The checkpoints that hosts have shown lately. A host shows its checkpoint before each request, so nothing is lost
//! with this memory: a request whose checkpoint is missing keeps its portable history.

use std::sync::{Arc, Mutex};

use sidewire_api::CompactionMode;
use sidewire_core::agent::Sender;
use sidewire_core::agent::credential::Credential;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::checkpoint::compaction::Checkpoint;
use sidewire_core::wire::digest::Digest;

use crate::exchange::Head;
use crate::state::lock;
use sidewire_core::settings::Settings;

const KEPT: usize = 32;

pub struct Held {
    stored: sidewire_api::Checkpoint,
    checkpoint: Checkpoint,
    /// The account on which the provider has refused it.
    refused: Mutex<Option<Digest>>,
}

/// Least recently shown first.
#[derive(Default)]
pub struct Checkpoints(Mutex<Vec<Arc<Held>>>);

impl Checkpoints {
    pub fn hold(&self, stored: sidewire_api::Checkpoint) -> Result<Arc<Held>, String> {
        let held = match self.get(&stored.id).filter(|held| held.stored == stored) {
            Some(held) => held,
            None => Arc::new(Held::read(stored)?),
        };
        let mut all = lock(&self.0);
        all.retain(|other| other.stored.id != held.stored.id);
        if all.len() == KEPT {
            all.remove(0);
        }
        all.push(held.clone());
        Ok(held)
    }

    pub fn get(&self, id: &str) -> Option<Arc<Held>> {
        lock(&self.0).iter().find(|held| held.stored.id == id).cloned()
    }
}

impl Held {
    fn read(stored: sidewire_api::Checkpoint) -> Result<Self, String> {
        if stored.version != sidewire_api::Checkpoint::VERSION {
            return Err(format!(
                "the checkpoint has format {}, which needs a newer sidewire",
                stored.version
            ));
        }
        let api =
            Api::of_path(&stored.url).ok_or("the checkpoint is damaged: its url is no model endpoint")?;
        let checkpoint = Checkpoint::restore(&stored.id, api, stored.entries.clone().into())
            .map_err(|damage| format!("the checkpoint is damaged: {damage}"))?;
        Ok(Self { stored, checkpoint, refused: Mutex::new(None) })
    }

    /// The checkpoint, or why this request may not carry it.
    pub fn allowed(
        &self,
        head: &Head,
        request: &Request,
        settings: &Settings,
    ) -> Result<&Checkpoint, &'static str> {
        let own = &self.stored;
        if settings.compaction.mode != CompactionMode::Native {
            Err("native compaction is switched off")
        } else if Sender::of(&head.headers, None).session.as_ref() != Some(&own.session) {
            Err("it belongs to another session")
        } else if head.route != own.route || head.endpoint() != own.url {
            Err("it was made on another route")
        } else if request.model().as_ref() != Some(&own.model) {
            Err("it was made by another model")
        } else if *lock(&self.refused) == Some(Credential::of(&head.headers).account()) {
            Err("the provider refused it")
        } else {
            Ok(&self.checkpoint)
        }
    }

    pub fn refuse(&self, head: &Head) {
        *lock(&self.refused) = Some(Credential::of(&head.headers).account());
    }
}
