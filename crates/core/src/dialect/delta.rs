//! An agent's own deltas: requests that name an earlier reply and carry only what is new.

use bytes::Bytes;

use super::{Api, markers};
use crate::dialect::reply::Reply;
use crate::dialect::request::{Item, Request};
use crate::wire::json::Json;

impl Request {
    /// Whether the provider keeps its reply for a later request to continue, given that it goes over HTTP.
    pub fn is_stored(&self) -> bool {
        match self.api {
            Api::Messages => self.fields.get("thread").is_some(),
            Api::Responses => self.fields.get("store") != Some(&Json::FALSE),
            Api::Chat => false,
        }
    }

    /// The whole request that this delta stands for, given the whole request before it and the reply to that.
    pub fn expand(&self, parent: &Request, reply: &Reply) -> Request {
        let mut whole = self.clone();
        whole.detach();
        if self.api == Api::Messages {
            // A thread keeps these two. On Responses nothing but the history is inherited.
            for key in ["system", "tools"] {
                if let (None, Some(inherited)) = (self.fields.get(key), parent.fields.get(key)) {
                    whole.fields.set(key, inherited.clone());
                }
            }
            for (own, inherited) in [(&mut whole.system, &parent.system), (&mut whole.tools, &parent.tools)] {
                if own.is_empty() {
                    own.clone_from(inherited);
                }
            }
        }
        // Each delta brings a marker of its own, and together they would pass the limit.
        let remarked = self.history.iter().any(|item| item.markers > 0);
        let earlier = parent
            .history
            .iter()
            .map(|item| if remarked { markers::unmarked(self.api, item) } else { item.clone() });
        let output = reply.replay(parent).map_or_else(|| reply.output(), |replay| replay.items);
        let output = output.into_iter().map(|json| Item::new(self.api, json));
        whole.history = earlier.chain(output).chain(self.history.iter().map(copied)).collect();
        whole
    }
}

/// A slice would keep the delta's whole body alive, tools included, for as long as the conversation lasts.
fn copied(item: &Item) -> Item {
    let json = Json::parse(Bytes::copy_from_slice(item.json.bytes())).unwrap_or_else(|_| item.json.clone());
    Item { json, ..item.clone() }
}
