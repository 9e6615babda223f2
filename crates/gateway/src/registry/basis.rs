//! The registry as others see it: a list of conversations, and what an aside on one would be built from.

use std::path::Path;

use http::HeaderMap;
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::{Purpose, side};
use sidewire_core::cache::cacheable;
use tokio::sync::watch;

use super::conversation::{Conversation, Outcome, Turn};
use super::{ExchangeId, Registry};
use crate::settings::Settings;

/// Everything that an aside takes from its conversation.
pub struct Basis {
    pub conversation: String,
    pub agent: Option<String>,
    pub directory: Option<String>,
    /// Its reply may be unfinished.
    pub turn: Turn,
    pub credential: Credential,
}

impl Basis {
    /// The observed headers with the newest credential.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = self.turn.head.headers.clone();
        self.credential.apply(&mut headers);
        side::headers(headers, &self.turn.request)
    }
}

pub enum Lookup {
    Ready(Box<Basis>),
    /// The conversation's newest request has no reply yet. Look again when `changed` fires.
    Waiting {
        conversation: String,
        changed: watch::Receiver<()>,
    },
}

impl Registry {
    /// Finds the conversation with this id prefix, or else the newest main one, preferring `directory`'s.
    pub fn basis(&self, prefix: Option<&str>, directory: Option<&str>) -> Result<Lookup, String> {
        let conversation = match prefix {
            Some(prefix) => self.by_prefix(prefix)?,
            None => self.newest(directory).ok_or_else(|| self.nothing_observed())?,
        };
        let id = conversation.id.clone();
        let turn = match conversation.pending.and_then(|pending| self.turn_in_flight(pending)) {
            Some(Some(turn)) => turn,
            Some(None) => return Ok(Lookup::Waiting { conversation: id, changed: self.changes.subscribe() }),
            None => conversation.observation.clone().ok_or_else(|| match conversation.outcome {
                Outcome::Compacted => format!("conversation {id} was just compacted, and its new history has not been sent yet; ask again after the agent's next request"),
                _ => format!("no request of conversation {id} has succeeded yet; `sidewire log` shows what became of them"),
            })?,
        };
        // The route may have been pointed elsewhere since; a credential goes only where it came for.
        let newest =
            conversation.access.as_ref().filter(|access| access.head.url.origin() == turn.head.url.origin());
        let credential =
            newest.map_or_else(|| Credential::of(&turn.head.headers), |access| access.credential.clone());
        let directory = conversation.directory().map(str::to_owned);
        Ok(Lookup::Ready(
            Basis { conversation: id, agent: conversation.agent.clone(), directory, turn, credential }.into(),
        ))
    }

    /// The cacheable prefix of a turn, if its usage is known by now.
    pub fn cacheable(&self, id: ExchangeId) -> Option<u64> {
        let mut observations =
            self.conversations.iter().filter_map(|conversation| conversation.observation.as_ref());
        observations.find(|turn| turn.id == id)?.cacheable()
    }

    pub fn summaries(&self, settings: &Settings) -> Vec<sidewire_api::Conversation> {
        let mut summaries: Vec<_> = self
            .conversations
            .iter()
            .filter_map(|conversation| self.summary(conversation, settings))
            .collect();
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.updated));
        summaries
    }

    fn summary(
        &self,
        conversation: &Conversation,
        settings: &Settings,
    ) -> Option<sidewire_api::Conversation> {
        let latest = conversation.latest.as_ref()?;
        let observed = conversation.observation.as_ref();
        let calls_tools =
            |turn: &Turn| turn.reply.replay(&turn.request).is_some_and(|replay| !replay.calls.is_empty());
        let state = match (conversation.pending.and_then(|id| self.exchanges.get(&id)), conversation.outcome)
        {
            (Some(exchange), _) if exchange.stage().0 => "replying",
            (Some(_), _) => "waiting",
            (None, Outcome::Failed) => "failed",
            (None, Outcome::Compacted) => "compacted",
            (None, Outcome::Answered) if observed.is_some_and(calls_tools) => "tools",
            (None, Outcome::Answered) => "idle",
        };
        let tokens = observed.and_then(|turn| turn.reply.progress.usage.as_ref()).map(|usage| usage.last());
        let model = latest.model();
        Some(sidewire_api::Conversation {
            id: conversation.id.clone(),
            agent: conversation.agent.clone(),
            directory: conversation.directory().map(str::to_owned),
            route: conversation.route.clone(),
            api: latest.api.name().into(),
            purpose: conversation.purpose?.name().into(),
            state: state.into(),
            context_tokens: tokens.map(|tokens| tokens.prompt().saturating_add(tokens.output)),
            context_window: model
                .as_ref()
                .and_then(|model| settings.prices.context_window(&conversation.route, model)),
            model,
            requests: conversation.requests,
            updated: conversation.updated,
        })
    }

    /// `Some(None)` while the exchange is open but its reply has not begun.
    fn turn_in_flight(&self, id: ExchangeId) -> Option<Option<Turn>> {
        let exchange = self.exchanges.get(&id)?;
        let request = &exchange.asked.as_ref()?.request;
        let reply = exchange.reply().filter(|reply| reply.progress.begun);
        Some(reply.map(|reply| Turn {
            id,
            head: exchange.head.clone(),
            request: request.clone(),
            reply: reply.clone(),
        }))
    }

    fn by_prefix(&self, prefix: &str) -> Result<&Conversation, String> {
        let wanted = prefix.trim().to_lowercase();
        let listed = self.conversations.iter().filter(|conversation| conversation.purpose.is_some());
        match listed.filter(|conversation| conversation.id.starts_with(&wanted)).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(format!(
                "no conversation in memory has an id that starts with {prefix:?}; `sidewire status` lists them"
            )),
            ref several => {
                let ids: Vec<&str> =
                    several.iter().take(8).map(|conversation| conversation.id.as_str()).collect();
                Err(format!(
                    "{prefix:?} is ambiguous: it starts the ids of {} conversations ({})",
                    several.len(),
                    ids.join(", ")
                ))
            }
        }
    }

    fn newest(&self, directory: Option<&str>) -> Option<&Conversation> {
        let main =
            self.conversations.iter().filter(|conversation| conversation.purpose == Some(Purpose::Main));
        main.max_by_key(|conversation| {
            let own = [&conversation.stated_directory, &conversation.launch_directory].into_iter().flatten();
            let around =
                own.filter(|own| directory.is_some_and(|directory| Path::new(directory).starts_with(own)));
            let only_failed = conversation.pending.is_none()
                && conversation.observation.is_none()
                && conversation.outcome == Outcome::Failed;
            (around.map(String::len).max(), !only_failed, conversation.updated)
        })
    }

    fn nothing_observed(&self) -> String {
        match &self.last_unread {
            Some(cause) => format!("no conversation has been observed: the last request was relayed but not understood, because {cause}"),
            None => "no conversation has been observed since the gateway started; start an agent with `sidewire run AGENT`, send it a prompt, and ask again".into(),
        }
    }
}

impl Turn {
    pub fn cacheable(&self) -> Option<u64> {
        let usage = self.reply.progress.usage.as_ref()?;
        Some(cacheable(&self.request.model().unwrap_or_default(), usage.last()))
    }
}
