//! Compaction on Responses: by a trigger that ends the input, or at an endpoint of its own.

use serde_json::{Value, json};

use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::options::Broken;
use crate::seal::Seal;
use crate::stage::Request;

const TRIGGER: &str = "compaction_trigger";

pub(super) fn is_triggered(request: &Request, items: &[Json]) -> Result<bool, Fault> {
    let Some(at) = items.iter().position(|item| item.kind() == TRIGGER) else { return Ok(false) };
    refuse_if(!request.options.compacts, format_args!("Invalid value: '{TRIGGER}' in 'input[{at}].type'."))?;
    refuse_if(at + 1 < items.len(), "A compaction trigger must be the last input item.")?;
    Ok(true)
}

/// What the model remembers through a compaction item.
pub(super) fn memory(request: &Request, item: &Json) -> Result<String, Fault> {
    let opened = Seal::new(request.account, request.model()).unwrap(item["encrypted_content"].str());
    let opened = match request.options.broken {
        Some(Broken::CompactionForgets) => opened.map(|_| String::new()),
        Some(Broken::ReplayRefused) => None,
        _ => opened,
    };
    opened.or_else(|| (!request.options.verify_compactions).then(String::new)).ok_or_else(|| {
        Fault::invalid(format!("The encrypted content for item {} could not be verified.", item["id"].str()))
            .code("invalid_encrypted_content")
    })
}

/// The triggered request that a request to `/responses/compact` stands for.
pub(crate) fn as_triggered(body: &Json) -> Result<Json, Fault> {
    for name in ["stream", "store", "include", "max_output_tokens"] {
        refuse_if(body[name].is_set(), format_args!("Unknown parameter: '{name}'."))?;
    }
    let items = [super::items(body), vec![Json::from(&json!({"type": TRIGGER}))]].concat();
    Ok(body.clone().with("input", Json::Array(items)))
}

/// That endpoint's reply, given the triggered request's.
pub(crate) fn as_standalone(body: &Json, response: &Value) -> Value {
    let said = body["input"].items().iter().filter(|item| item.role() == "user").map(Json::unordered);
    let output: Vec<Value> =
        said.chain(response["output"].as_array().into_iter().flatten().cloned()).collect();
    json!({"id": response["id"], "object": "response.compaction", "output": output, "usage": response["usage"]})
}
