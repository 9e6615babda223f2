//! What a host's history has gained since the observed reply: tool results and steers, which reach the wire only
//! with the next request. They are cut from a request that the host rendered, so they are in the host's own form.

use crate::dialect::markers;
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::json::Json;

/// The place of the user message that ends `host_request`, not counting instructions and options after it.
pub fn question(host_request: &Request) -> Option<usize> {
    host_request
        .history
        .iter()
        .rposition(|item| item.kind.is_dialogue())
        .filter(|&at| host_request.history[at].kind == Kind::User)
}

/// The reply, then what stands between it and the question in `host_request`. `None` if the reply is not found there, or
/// one of its calls has no result.
pub fn reply_and_since(observed: &Request, reply: &Reply, host_request: &Request) -> Option<Vec<Json>> {
    let (replay, text) = (reply.replay(observed)?, reply.text());
    let history =
        &host_request.history[..question(host_request).filter(|_| host_request.api == observed.api)?];
    let names = |item: &Item, id: &Json| memchr::memmem::find(item.json.bytes(), id.bytes()).is_some();
    let is_reply = |item: &Item| match replay.calls.last() {
        Some(call) => names(item, &call.id),
        None => Some(item.text()).is_some_and(|said| !said.is_empty() && text.ends_with(&said)),
    };
    let at = history.iter().rposition(|item| item.kind == Kind::Assistant && is_reply(item))?;
    // A call without an id goes by its name, as earlier calls do.
    let replies =
        |history: &[Item]| history.iter().filter(|it| it.kind == Kind::Assistant && is_reply(it)).count();
    if replay.calls.last().is_some_and(|it| it.id.is(&it.name))
        && replies(history) <= replies(&observed.history)
    {
        return None;
    }
    let since: Vec<&Item> = history[at..].iter().skip_while(|item| item.kind == Kind::Assistant).collect();
    let answered = |id| since.iter().any(|item| item.kind == Kind::ToolResult && names(item, id));
    let unmarked = since.iter().map(|item| markers::unmarked(item).json);
    replay
        .calls
        .iter()
        .all(|call| answered(&call.id))
        .then(|| replay.items.iter().cloned().chain(unmarked).collect())
}

/// The steers that wait for an unfinished reply: the user messages between the observed request's end and the
/// question in `host_request`. Empty if that end is not found there.
pub fn steers(observed: &Request, host_request: &Request) -> Vec<Json> {
    let history = &host_request.history
        [..question(host_request).filter(|_| host_request.api == observed.api).unwrap_or(0)];
    let end = observed.history.iter().rfind(|item| item.kind.is_dialogue());
    let at = history.iter().rposition(|item| end.is_some_and(|end| end.digest == item.digest));
    let since = at.map_or(&[][..], |at| &history[at + 1..]).iter();
    since.filter(|item| item.kind == Kind::User).map(|item| markers::unmarked(item).json).collect()
}
