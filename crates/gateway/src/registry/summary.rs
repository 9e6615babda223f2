//! The conversations as `status` lists them.

use sidewire_core::dialect::request::Section;

use super::conversation::{Conversation, Outcome, Turn};
use super::{Registry, Unsupported};
use sidewire_core::settings::Settings;

impl Registry {
    pub fn summaries(&self, settings: &Settings) -> Vec<sidewire_api::Conversation> {
        let mut summaries: Vec<_> = self
            .conversations
            .iter()
            .filter_map(|conversation| self.summary(conversation, settings))
            .collect();
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.updated));
        summaries
    }

    pub fn routes_off(&self) -> Vec<(String, Unsupported)> {
        self.support.off().map(|(route, why)| (format!("route {route}: {why}"), why)).collect()
    }

    pub(super) fn summary(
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
            (None, Outcome::Moved) => "moved",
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
            session: conversation.sender.session.clone(),
            continuation: conversation.continued.summary(),
            replay: conversation.replay.clone(),
            account: conversation.account(settings),
            manifest: latest.manifest().into_iter().map(section).collect(),
            updated: conversation.updated,
        })
    }
}

fn section(Section { name, count, bytes, digest }: Section) -> sidewire_api::Section {
    sidewire_api::Section {
        name: name.into(),
        count: count as u64,
        bytes: bytes as u64,
        digest: digest.hex(6),
    }
}
