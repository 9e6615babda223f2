//! Message threads: histories that the provider keeps, each reply of which is continued at most once.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use serde_json::Value;

use super::betas;
use crate::fault::Fault;
use crate::json::Json;
use crate::stage::Request;
use crate::turn::Turn;

/// With the betas, what must stay the same throughout a thread.
const FIXED: [&str; 5] = ["model", "thinking", "output_config", "tool_choice", "fallbacks"];
const INHERITED: [&str; 2] = ["system", "tools"];

/// A thread as it stands after one reply.
struct Tip {
    account: String,
    fingerprint: String,
    /// The whole request, with the reply as its last message.
    body: Json,
    /// The continuation, which is alive while it is being delivered.
    successor: Option<Weak<()>>,
}

#[derive(Default)]
pub(crate) struct Threads(HashMap<String, Tip>);

fn fingerprint(request: &Request) -> String {
    format!("{:?} {:?}", FIXED.map(|name| request.body[name].unordered()), betas(request))
}

fn refusal(code: &str, message: &str) -> Result<Json, Fault> {
    Err(Fault::new(if code == "thread_not_found" { 404 } else { 400 }, message).code(code))
}

/// A cache marker belongs to the request that set it. Inherited ones would soon exceed the limit.
fn unmarked(message: &Json) -> Json {
    let Json::Array(blocks) = &message["content"] else { return message.clone() };
    let blocks = blocks.iter().map(|block| block.clone().without("cache_control"));
    message.clone().with("content", Json::Array(blocks.collect()))
}

impl Threads {
    /// The request's body with the system prompt, tools and messages of its thread.
    pub fn expand(&self, request: &Request) -> Result<Json, Fault> {
        let (body, thread) = (request.body, &request.body["thread"]);
        match thread.kind() {
            _ if !thread.is_set() => return Ok(body.clone()),
            _ if !request.options.threads => {
                return refusal("thread_unsupported_request", "Resend the request without `thread`.");
            }
            "create" => return Ok(body.clone()),
            "continue" => {}
            _ => return Err(Fault::invalid("thread.type: Input should be 'create' or 'continue'")),
        }
        let tip = self.0.get(thread["previous_message_id"].str());
        let Some(tip) = tip.filter(|tip| tip.account == request.account) else {
            return refusal("thread_not_found", "No thread has this message, or it has expired.");
        };
        match tip.successor.as_ref().map(Weak::strong_count) {
            Some(0) => return refusal("thread_already_continued", "This message was already continued."),
            Some(_) => return refusal("thread_continue_in_flight", "This message is being continued."),
            None => {}
        }
        let replaced = |name: &&str| body[name].is_set() && body[name] != tip.body[name];
        if tip.fingerprint != fingerprint(request) || INHERITED.iter().any(replaced) {
            return refusal(
                "thread_fingerprint_mismatch",
                "The request's settings differ from its thread's.",
            );
        }
        let messages = [tip.body["messages"].items(), body["messages"].items()].concat();
        let whole = body.clone().with("messages", Json::Array(messages));
        Ok(INHERITED.iter().fold(whole, |whole, name| whole.with(name, tip.body[name].clone())))
    }

    /// Keeps the reply to an expanded request, and uses up the reply that it continued.
    pub fn keep(&mut self, request: &Request, turn: &Turn, reply: &Value, delivery: &Arc<()>) {
        let thread = &request.body["thread"];
        if !thread.is_set() {
            return;
        }
        if let Some(parent) = self.0.get_mut(thread["previous_message_id"].str()) {
            parent.successor = Some(Arc::downgrade(delivery));
        }
        let reply = Json::from(reply);
        let mut content = reply["content"].items().to_vec();
        // Tool inputs keep the key order in which they were streamed.
        let uses = content.iter_mut().filter(|block| block.kind() == "tool_use");
        for (block, call) in uses.zip(&turn.calls).filter(|(_, call)| !call.custom) {
            if let Ok(input) = serde_json::from_str(&call.input) {
                *block = block.clone().with("input", input);
            }
        }
        let mut messages: Vec<_> = request.body["messages"].items().iter().map(unmarked).collect();
        messages.push(Json::Object(vec![
            ("role".into(), Json::string("assistant")),
            ("content".into(), Json::Array(content)),
        ]));
        let tip = Tip {
            account: request.account.to_owned(),
            fingerprint: fingerprint(request),
            body: request.body.clone().with("messages", Json::Array(messages)),
            successor: None,
        };
        self.0.insert(reply["id"].str().to_owned(), tip);
    }
}
