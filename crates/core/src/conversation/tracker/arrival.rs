//! What happens when a request's body is there: it is split, expanded, classed and given to a conversation.

use std::sync::Arc;

use super::{Event, Tracker, skipping};
use crate::agent::{Agent, Purpose, Sender};
use crate::conversation::matching::{self, Identity, Origin};
use crate::conversation::{Baseline, Context, Conversation, Transcript, Understood};
use crate::dialect::Api;
use crate::dialect::allowance::Allowance;
use crate::dialect::request::{self, Item, ParseError, Request};
use crate::id::ExchangeId;
use crate::record::Owner;
use crate::time::Time;
use crate::wire::document::Document;

/// `body` is decoded.
pub(super) fn receive(tracker: &mut Tracker, now: Time, id: ExchangeId, body: Document) -> Option<()> {
    let head = tracker.exchanges.get(&id)?.head.clone();
    let launched = head.launch.as_ref().and_then(|launch| Agent::named(&launch.agent));
    let (api, sender) = (head.api?, Sender::of(&head.headers, launched));
    let mut allowance =
        Allowance::new(&tracker.budget, tracker.store.room_for_entries(entries_under_way(tracker)));
    let parsed = body.excess.map_or(Ok(()), |excess| Err(excess.into())).and_then(|()| {
        let predecessor =
            matching::predecessor(&tracker.store, &head.route, &Identity::from(&sender), &body.bytes);
        let sent = request::parse_within(api, &body.bytes, predecessor, &mut allowance)?;
        let parent =
            sent.parent().and_then(|handle| matching::by_handle(&tracker.store, &head.route, &handle));
        allowance
            .admits(sent.entries() + parent.map_or(0, |(_, turn)| turn.context.request.history.len()))?;
        Ok((sent.sent_to(head.url.path()), parent.unzip()))
    });
    let (sent, (parent, parent_turn)) = match parsed {
        Ok(parsed) => parsed,
        Err(ParseError::Excess(excess)) => {
            return skipping::request(tracker, now, id, sender, &body.abridged(excess));
        }
        Err(error) => {
            tracker.last_unread = Some(error.to_string());
            return None;
        }
    };
    #[cfg(debug_assertions)]
    assert!(!head.headers.contains_key("x-sidewire-panic"), "a test asked for a panic in analysis");

    let transcript =
        Transcript::new(id, head.clone(), sent, [body.bytes.len(), allowance.copied], parent_turn);
    let request = &*transcript.request;
    let sender = sender.with_body(&head.headers, request);
    let reported = sender.session.as_ref().and_then(|session| tracker.directories.of(session));
    let origin = Origin::new(&head, &sender, request, reported);
    let mut purpose = match Api::compacts(head.url.path()) {
        true => Purpose::Compaction,
        false => sender.purpose(&head.headers, request),
    };
    let found = matching::find(&tracker.store, &origin, purpose, request, parent).map(|found| found.id);
    let conversation = found.unwrap_or_else(|| tracker.store.create(now.wall, &origin));
    let baseline = baseline(tracker, tracker.store.get(conversation)?, request);

    let joined = tracker.store.touch(conversation)?;
    if purpose.is_turn() && joined.is_refreshed_by(request) {
        purpose = Purpose::Warm;
        tracker.events.push_back(Event::Refreshing(conversation));
    }
    if purpose.is_turn() {
        joined.begin(now.wall, id, purpose, &origin, transcript.clone());
    }
    let exchange = tracker.exchanges.get_mut(&id)?;
    exchange.record.owner = Owner { agent: origin.agent_name(), ..joined.owner() };
    (exchange.record.purpose, exchange.record.model) = (purpose, request.model());
    let context = Context::from(&transcript);
    let mut index = tracker.budget.hold();
    index.set(request.entries() * size_of::<Item>());
    exchange.request =
        Some(Understood { conversation, purpose, transcript, context, baseline, _index: index });
    tracker.events.push_back(Event::Understood(id));
    tracker.settle(now, id, false);
    Some(())
}

/// Those of the requests that no conversation counts.
fn entries_under_way(tracker: &Tracker) -> usize {
    let requests = tracker.exchanges.values().filter_map(|exchange| exchange.request.as_ref());
    let is_counted = |it: &Understood| {
        let latest = tracker.store.get(it.conversation).and_then(|conversation| conversation.latest.as_ref());
        latest.is_some_and(|latest| Arc::ptr_eq(&latest.request, &it.transcript.request))
    };
    requests.filter(|it| !is_counted(it)).map(|it| it.transcript.request.entries()).sum()
}

/// A session may come from another route, and a fork from another session.
fn baseline(tracker: &Tracker, conversation: &Conversation, request: &Request) -> Baseline {
    let readable = tracker.store.iter().filter_map(|other| {
        other.cache_entry.as_ref().filter(|entry| {
            other.id == conversation.id
                || (conversation.identity.is_trusted && other.identity == conversation.identity)
                || (conversation.cache_entry.is_none()
                    && other.route == conversation.route
                    && entry.is_forked_by(request))
        })
    });
    let mut open = conversation.open_turns().filter_map(|id| tracker.exchanges.get(&id));
    let writer = open.find(|exchange| !exchange.stage().has_begun);
    Baseline {
        entry: readable.max_by_key(|entry| entry.exchange).cloned(),
        writer: writer.and_then(|exchange| Some(exchange.request.as_ref()?.context.clone())),
    }
}
