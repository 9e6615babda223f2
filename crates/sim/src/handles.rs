//! Responses that a later request can name in `previous_response_id`.
//!
//! A response is kept in storage, for its account, or as the latest of its lane, for its socket.
//! Only items are inherited: instructions, tools and options come from each request.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::fault::{Fault, Shape};
use crate::json::Json;
use crate::options::Handles;
use crate::responses;
use crate::stage::Request;

const PARAMETER: &str = "previous_response_id";

/// A sequence of requests on one socket. The default lane has no name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lane {
    pub socket: u64,
    pub name: Option<String>,
}

struct Kept {
    id: String,
    account: String,
    items: Vec<Json>,
}

#[derive(Default)]
pub(crate) struct Responses {
    stored: HashMap<String, Arc<Kept>>,
    latest: HashMap<Lane, Arc<Kept>>,
}

impl Responses {
    /// The request's body with its whole history in `input`.
    pub fn expand(&self, request: &Request, lane: Option<&Lane>) -> Result<Json, Fault> {
        if request.options.refuse_store && !request.body["store"].is_false() {
            return Err(Fault::invalid("Store must be set to false").shape(Shape::Detail));
        }
        let mut items = self
            .inherited(request, lane)
            .map_err(|fault| Fault { in_stream: request.options.handle_errors_in_stream, ..fault })?
            .to_vec();
        items.extend(responses::items(request.body));
        Ok(request.body.clone().with("input", Json::Array(items)))
    }

    fn inherited(&self, request: &Request, lane: Option<&Lane>) -> Result<&[Json], Fault> {
        let Some(id) = request.body[PARAMETER].as_str() else { return Ok(&[]) };
        let not_found = || {
            Fault::invalid(format!("Previous response with id '{id}' not found."))
                .code("previous_response_not_found")
                .param(PARAMETER)
        };
        Err(match if lane.is_some() { request.options.socket_handles } else { request.options.handles } {
            Handles::Honoured => return self.find(id, request.account, lane).ok_or_else(not_found),
            Handles::Ignored => return Ok(&[]),
            Handles::NotFound => not_found(),
            Handles::ZeroDataRetention => Fault::invalid(
                "Previous response cannot be used for this organization due to Zero Data Retention.",
            )
            .code("unsupported_parameter")
            .param(PARAMETER),
            Handles::UnsupportedParameter => {
                Fault::invalid("Unsupported parameter: previous_response_id").shape(Shape::Detail)
            }
            Handles::WebSocketOnly => {
                Fault::invalid("previous_response_id is only supported on Responses WebSocket v2")
            }
            Handles::LlamaCpp => Fault::invalid("llama.cpp does not support 'previous_response_id'.")
                .shape(Shape::StatusAsCode),
            Handles::InvalidParameter => Fault::invalid("Invalid `previous_response_id`."),
            Handles::Refused(status, message) => Fault::new(status, message),
        })
    }

    fn find(&self, id: &str, account: &str, lane: Option<&Lane>) -> Option<&[Json]> {
        let socket = lane.map(|lane| lane.socket);
        let in_memory = self.latest.iter().filter(|(lane, _)| Some(lane.socket) == socket);
        let mut candidates = in_memory.map(|(_, kept)| kept).chain(self.stored.get(id));
        candidates.find(|kept| kept.id == id && kept.account == account).map(|kept| &kept.items[..])
    }

    /// Keeps the response to an expanded request.
    pub fn keep(&mut self, request: &Request, lane: Option<&Lane>, response: &Value) {
        let stores = !request.body["store"].is_false();
        if !stores && lane.is_none() {
            return;
        }
        let response = Json::from(response);
        let kept = Arc::new(Kept {
            id: response["id"].str().to_owned(),
            account: request.account.to_owned(),
            items: [request.body["input"].items(), response["output"].items()].concat(),
        });
        if stores {
            self.stored.insert(kept.id.clone(), kept.clone());
        }
        if let Some(lane) = lane {
            self.latest.insert(lane.clone(), kept);
        }
    }

    pub fn forget_lanes(&mut self) {
        self.latest.clear();
    }

    /// A continuation that failed takes its parent out of its own lane, and out of no other.
    pub fn evict(&mut self, lane: &Lane, body: &Json) {
        self.latest.retain(|place, kept| place != lane || kept.id != body[PARAMETER].str());
    }
}
