//! Exchanges that are recorded but not compared, because their request or their reply could not be kept whole.
//!
//! The provider has seen such a request and the gateway has not, so what the conversation holds is out of date: nothing
//! may extend it, and no miss may be judged against it. The next whole turn starts afresh.

use super::{Event, Tracker};
use crate::agent::{Purpose, Sender};
use crate::budget::Excess;
use crate::conversation::TurnKind;
use crate::conversation::matching::{self, Origin};
use crate::dialect::Api;
use crate::dialect::request::{self, Request};
use crate::id::{ConversationId, ExchangeId};
use crate::record::Owner;
use crate::time::Time;
use crate::wire::document::Document;

/// `body` is abridged. Its names and its opening say whom to charge.
pub(super) fn request(
    tracker: &mut Tracker,
    now: Time,
    id: ExchangeId,
    sender: Sender,
    body: &Document,
) -> Option<()> {
    let (head, excess) = (tracker.exchanges.get(&id)?.head.clone(), body.excess?);
    let (api, size) = (head.api?, tracker.exchanges.get(&id)?.record.sent_bytes as usize);
    tracker.last_unread = Some(excess.to_string());
    let read = Request::parse(api, &body.bytes, None).ok();
    let is_read = read.is_some();
    let request = read.unwrap_or_else(|| request::empty(api)).sent_to(head.url.path());
    let sender = sender.with_body(&head.headers, &request);
    let purpose = match Api::compacts(head.url.path()) {
        true => Purpose::Compaction,
        false if is_read => sender.purpose(&head.headers, &request),
        false => Purpose::Main,
    };
    let reported = sender.session.as_ref().and_then(|session| tracker.directories.of(session));
    let origin = Origin::new(&head, &sender, &request, reported);
    let own = origin.identity.is_trusted.then(|| {
        let found = matching::find(&tracker.store, &origin, purpose, &request, None).map(|found| found.id);
        found.unwrap_or_else(|| tracker.store.create(now.wall, &origin))
    });
    let record = &mut tracker.exchanges.get_mut(&id)?.record;
    (record.purpose, record.model, record.not_compared) = (purpose, request.model(), Some(excess));
    record.owner.agent = origin.agent_name();
    if let Some(own) = own.and_then(|own| tracker.store.touch(own)) {
        if purpose.is_turn() {
            own.count(now.wall, TurnKind { purpose, api, model: request.model() }, &origin);
        }
        record.owner = Owner { agent: origin.agent_name(), ..own.owner() };
    } else {
        tracker.events.push_back(Event::Skipped(None, record.started.wall));
    }
    if excess == Excess::Memory {
        tracker.store.make_room_for(size.max(body.size));
    }
    // The purpose was told from too little to trust that this was no turn.
    let affected = Vec::from_iter(matching::possible(&tracker.store, &origin));
    affected.into_iter().for_each(|conversation| _ = skip(tracker, now, id, conversation, excess));
    Some(())
}

/// Sees whether the reply to a request that was understood has outgrown its room, or cannot be read.
pub(super) fn reply(tracker: &mut Tracker, now: Time, id: ExchangeId, is_closed: bool) -> Option<()> {
    let exchange = tracker.exchanges.get_mut(&id).filter(|it| it.record.not_compared.is_none())?;
    let reader = exchange.reader.as_ref().filter(|reader| reader.status < 300)?;
    let excess = reader.reply.excess().or((is_closed && !reader.is_readable()).then_some(Excess::Encoding))?;
    let request = exchange.request.as_ref()?;
    exchange.record.not_compared = Some(excess);
    let conversation = (request.purpose.is_turn() || request.purpose == Purpose::Compaction)
        .then_some(request.conversation)?;
    skip(tracker, now, id, conversation, excess)
}

fn skip(
    tracker: &mut Tracker,
    now: Time,
    id: ExchangeId,
    conversation: ConversationId,
    excess: Excess,
) -> Option<()> {
    tracker.store.get_mut(conversation)?.skip(now.wall, id, excess);
    tracker
        .events
        .push_back(Event::Skipped(Some(conversation), tracker.exchanges.get(&id)?.record.started.wall));
    Some(())
}
