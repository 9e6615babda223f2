//! The conversations as the control API shows them, with what each feature has to say.

use std::cmp::Reverse;

use sidewire_api::{Account, Activity, Consent, Quota, Why};

use super::Engine;
use crate::conversation::{Conversation, Outcome, Turn, View};
use crate::dialect::request::{Request, Section};
use crate::pricing::Service;
use crate::time::Time;

#[derive(Default)]
pub struct Status {
    /// Newest first.
    pub conversations: Vec<sidewire_api::Conversation>,
    pub continuation: Consent,
    pub problems: Vec<String>,
    pub quota: Vec<Quota>,
    pub not_compared: u64,
}

impl Engine {
    pub fn status(&self, now: Time) -> Status {
        Status {
            conversations: self.summaries(now).map(|(_, summary)| summary).collect(),
            continuation: self.continuation.consent(self.view(now)),
            problems: self.continuation.problems(self.view(now)).collect(),
            quota: self.quota(now),
            not_compared: self.not_compared,
        }
    }

    pub fn quota(&self, now: Time) -> Vec<Quota> {
        self.quotas.current(now.wall)
    }

    /// Newest first.
    pub fn activity(&self, now: Time) -> Vec<Activity> {
        let activity = |(conversation, summary): (&Conversation, _)| Activity {
            conversation: summary,
            requests: conversation.spending.recent.iter().cloned().collect(),
        };
        self.summaries(now).map(activity).collect()
    }

    /// Oldest first.
    pub fn misses(&self) -> Vec<Why> {
        self.misses.recent()
    }

    fn summaries(&self, now: Time) -> impl Iterator<Item = (&Conversation, sidewire_api::Conversation)> {
        let mut listed: Vec<_> = self.view(now).listed().collect();
        listed.sort_by_key(|conversation| Reverse(conversation.updated));
        listed.into_iter().filter_map(move |it| Some((it, self.summary(self.view(now), it)?)))
    }

    pub(super) fn summary(
        &self,
        view: View<'_>,
        conversation: &Conversation,
    ) -> Option<sidewire_api::Conversation> {
        let Conversation { id, route, .. } = conversation;
        let (newest, owner, now) = (conversation.newest.as_ref()?, conversation.owner(), view.now.wall);
        let tariff = |model| view.settings.prices.of(Service::on(route, model, now));
        let mut account = conversation.spending.account.clone();
        if let Some(quota) = account.subscription.as_mut().and_then(|it| it.quota.as_mut()) {
            self.quotas.renew(quota);
        }
        let usage = conversation.observation.as_ref().and_then(|turn| turn.reply.progress.usage.as_ref());
        let entry = conversation.cache_entry.as_ref().filter(|entry| !entry.is_replaced);
        Some(sidewire_api::Conversation {
            id: id.to_string(),
            agent: owner.agent,
            directory: owner.directory,
            route: route.clone(),
            api: newest.api.name().into(),
            model: newest.model.clone(),
            purpose: newest.purpose.name().into(),
            state: state(view, conversation).into(),
            context_tokens: usage.map(|usage| usage.last().prompt().saturating_add(usage.last().output)),
            context_window: match entry.filter(|entry| Some(&entry.state.requested) == newest.model.as_ref())
            {
                Some(entry) => entry.tariff(view.settings, now).context_window(),
                None => newest.model.as_deref().and_then(|model| tariff(model).context_window()),
            },
            requests: conversation.requests,
            session: conversation.identity.session.clone().map(|session| session.0),
            continuation: self.continuation.summary(view, *id),
            replay: self.checkpoints.summary(*id),
            account: Account {
                expires: entry.and_then(|entry| entry.expires(view.settings)),
                cold_usd: entry.and_then(|entry| entry.cold_usd(view.settings, now)),
                warm: self.warm.summary(*id),
                ..account
            },
            manifest: sent(conversation).into_iter().flat_map(Request::manifest).map(section).collect(),
            updated: conversation.updated,
        })
    }
}

/// The newest request as the model got it, with a checkpoint in the place of portable history.
fn sent(conversation: &Conversation) -> Option<&Request> {
    let answered =
        conversation.observation.as_ref().filter(|_| matches!(conversation.outcome, Outcome::Answered));
    match answered.filter(|turn| turn.context.is_replayed) {
        Some(turn) => Some(&turn.context.request),
        None => conversation.latest.as_ref().map(|latest| &*latest.request),
    }
}

fn state(view: View<'_>, conversation: &Conversation) -> &'static str {
    let calls_tools =
        |turn: &Turn| turn.reply.replay(&turn.context.request).is_some_and(|it| !it.calls.is_empty());
    match (view.is_replying(conversation), conversation.outcome) {
        (Some(true), _) => "replying",
        (Some(false), _) => "waiting",
        (None, Outcome::Failed) => "failed",
        (None, Outcome::Compacted) => "compacted",
        (None, Outcome::Moved) => "moved",
        (None, Outcome::Skipped(_)) => "skipped",
        (None, Outcome::Answered) if conversation.observation.as_ref().is_some_and(calls_tools) => "tools",
        (None, Outcome::Answered) => "idle",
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
