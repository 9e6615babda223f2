//! What happens when a request's body is there: it is split, expanded, classed and given to a conversation.

use bytes::Bytes;

use super::{Event, Tracker};
use crate::agent::{Agent, Purpose, Sender};
use crate::conversation::matching::{self, Identity, Origin};
use crate::conversation::{Baseline, Context, Conversation, Transcript, Understood};
use crate::dialect::Api;
use crate::dialect::request::Request;
use crate::id::ExchangeId;
use crate::record::Owner;
use crate::time::Time;

/// `body` is decoded, or says why it could not be.
pub(super) fn receive(
    tracker: &mut Tracker,
    now: Time,
    id: ExchangeId,
    body: Result<Bytes, String>,
) -> Option<()> {
    let head = tracker.exchanges.get(&id)?.head.clone();
    let launched = head.launch.as_ref().and_then(|launch| Agent::named(&launch.agent));
    let (api, sender) = (head.api?, Sender::of(&head.headers, launched));
    let (identity, size) = (Identity::from(&sender), body.as_ref().map_or(0, Bytes::len));
    let parsed = body.and_then(|body| {
        let predecessor = matching::predecessor(&tracker.store, &head.route, &identity, &body);
        Request::parse(api, &body, predecessor).map_err(|error| error.to_string())
    });
    let sent = parsed.map_err(|cause| tracker.last_unread = Some(cause)).ok()?.sent_to(head.url.path());
    #[cfg(debug_assertions)]
    assert!(!head.headers.contains_key("x-sidewire-panic"), "a test asked for a panic in analysis");

    let (parent, parent_turn) =
        sent.parent().and_then(|handle| matching::by_handle(&tracker.store, &head.route, &handle)).unzip();
    let transcript = Transcript::new(id, head.clone(), sent, size, parent_turn);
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
    exchange.request = Some(Understood { conversation, purpose, transcript, context, baseline });
    tracker.events.push_back(Event::Understood(id));
    tracker.settle(now, id, false);
    Some(())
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
