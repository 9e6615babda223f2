//! An agent's own deltas: requests that name an earlier reply and carry only what is new.

use bytes::Bytes;

use super::markers;
use super::reply::Reply;
use super::request::{Item, Request};
use crate::wire::json::{Json, Object};

/// Those without a comment are explained at the [`Request`] method of the same name.
pub(crate) trait Deltas {
    fn parent(&self, fields: &Object) -> Option<String>;

    fn is_stored(&self, fields: &Object) -> bool;

    fn detach(&self, fields: &mut Object);

    /// Whether a delta inherits the system prompt and tools as well as the history.
    fn inherits_prompt(&self) -> bool {
        false
    }

    fn uses_provider_conversation(&self, _fields: &Object) -> bool {
        false
    }
}

impl Request {
    /// The handle of the reply that it continues, if it carries only what is new.
    pub fn parent(&self) -> Option<String> {
        self.api.dialect().deltas()?.parent(&self.fields)
    }

    /// Whether the provider keeps its reply for a later request to continue, given that it goes over HTTP.
    pub(crate) fn is_stored(&self) -> bool {
        self.api.dialect().deltas().is_some_and(|deltas| deltas.is_stored(&self.fields))
    }

    /// Whether its history lives in a conversation object at the provider, which any request would add to.
    pub fn uses_provider_conversation(&self) -> bool {
        self.api.dialect().deltas().is_some_and(|deltas| deltas.uses_provider_conversation(&self.fields))
    }

    /// Removes what ties it to a thread, handle, socket or prompt id, and leaves the prompt and options.
    pub fn detach(&mut self) {
        if let Some(deltas) = self.api.dialect().deltas() {
            deltas.detach(&mut self.fields);
        }
        if let Some((members, wrapper)) = self.wrapper.as_mut().zip(self.api.dialect().layout().wrapper) {
            wrapper.single_use.iter().for_each(|key| members.remove(key));
        }
    }

    /// The whole request that this delta stands for, given the whole request before it and the reply to that.
    pub fn expand(&self, parent: &Request, reply: &Reply) -> Request {
        let mut whole = self.clone();
        whole.detach();
        if self.api.dialect().deltas().is_some_and(|deltas| deltas.inherits_prompt()) {
            inherit_prompt(&mut whole, parent);
        }
        // Each delta brings a marker of its own, and together they would pass the limit.
        let remarked = self.history.iter().any(|item| item.markers > 0);
        let earlier =
            parent.history.iter().map(|item| if remarked { markers::unmarked(item) } else { item.clone() });
        let output = reply.replay(parent).map_or_else(|| reply.output(), |replay| replay.items);
        let output = output.into_iter().map(|json| Item::new(self.api, json));
        whole.history = earlier.chain(output).chain(self.history.iter().map(copied)).collect();
        whole
    }
}

fn inherit_prompt(request: &mut Request, parent: &Request) {
    let layout = request.api.dialect().layout();
    for key in layout.system.into_iter().chain([layout.tools]) {
        if let (None, Some(inherited)) = (request.fields.get(key), parent.fields.get(key)) {
            request.fields.set(key, inherited.clone());
        }
    }
    for (items, inherited) in [(&mut request.system, &parent.system), (&mut request.tools, &parent.tools)] {
        if items.is_empty() {
            items.clone_from(inherited);
        }
    }
}

/// A slice would keep the delta's whole body alive, tools included, for as long as the conversation lasts.
fn copied(item: &Item) -> Item {
    let json = Json::parse(Bytes::copy_from_slice(item.json.bytes())).unwrap_or_else(|_| item.json.clone());
    Item { json, ..item.clone() }
}
