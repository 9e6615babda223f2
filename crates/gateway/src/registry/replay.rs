//! Turns a request's transcript into its context by replaying its checkpoint, and back if the provider refuses that.

use std::sync::Arc;

use sidewire_core::agent::Purpose;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::checkpoint::compaction;

use super::attempt::Open;
use crate::checkpoints::Held;
use crate::exchange::Head;
use crate::reading::Reading;

/// What an exchange was before its checkpoint was replayed.
pub struct Replayed {
    held: Arc<Held>,
    head: Arc<Head>,
    transcript: Arc<Request>,
}

impl Open<'_> {
    pub fn replay(&mut self, held: Option<&Arc<Held>>) {
        let purpose = self.asked.purpose;
        if self.asked.replayed.is_none() && (purpose.is_turn() || purpose == Purpose::Warm) {
            let obstacle = held.ok_or("the gateway could not read it").and_then(|held| self.swap(held)).err();
            self.note(obstacle);
        }
    }

    fn swap(&mut self, held: &Arc<Held>) -> Result<(), &'static str> {
        let transcript = self.asked.request.clone();
        let checkpoint = held.allowed(self.head, &transcript, &self.entry.settings)?;
        if !self.asked.is_delta {
            self.asked.request =
                Arc::new(checkpoint.replay(&transcript).ok_or("the request does not open with it")?);
        } else if transcript.parent().is_none() && !checkpoint.is_in(&transcript) {
            // A thread from before a restart cannot be read, and is taken to have begun with it.
            return Err("the agent's thread began without it");
        }
        let mut head = Head::clone(self.head);
        compaction::announce_replay(transcript.api, &mut head.headers);
        let head = std::mem::replace(self.head, Arc::new(head));
        self.asked.replayed = Some(Replayed { held: held.clone(), head, transcript });
        Ok(())
    }

    /// Goes back to the agent's portable history, if `reading` is a refusal of the checkpoint.
    pub fn unreplay(&mut self, reading: &Reading) -> bool {
        let refused =
            reading.reply.failure().is_some_and(|failure| failure.refuses_checkpoint(reading.status));
        let Some(Replayed { held, head, transcript }) = self.asked.replayed.take_if(|_| refused) else {
            return false;
        };
        held.refuse(&head);
        (*self.head, self.asked.request, self.asked.rewrite) = (head, transcript, None);
        self.note(Some("the provider refused it"));
        true
    }

    fn note(&mut self, obstacle: Option<&str>) {
        if let Some(replay) = self.conversation.replay.as_mut().filter(|_| self.asked.purpose.is_turn()) {
            replay.portable_because = obstacle.map(Into::into);
        }
    }
}
