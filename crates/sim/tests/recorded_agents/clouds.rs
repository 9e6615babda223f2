//! Real requests to Gemini, Bedrock, Vertex, Azure and Copilot are accepted, and the replies have the real fields.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sidewire_sim::{Sim, Turn};

use crate::common;

/// A word of the URL, and words of the fields that are compared.
const ROUTES: [(&str, &[&str]); 9] = [
    ("generativelanguage.googleapis.com/v1beta/models/", ALL),
    ("/publishers/google/", ALL),
    ("/publishers/anthropic/", ALL),
    ("/invoke", ALL),
    ("/converse", ALL),
    ("services.ai.azure.com/anthropic", ALL),
    (".openai.azure.com", ADDED),
    ("services.ai.azure.com/models", ADDED),
    ("githubcopilot.com/", ADDED),
];
const ALL: &[&str] = &[""];
/// What these services add to OpenAI's replies, of which the simulator has only a part.
const ADDED: &[&str] = &["copilot_usage", "prompt_index"];
/// The simulator's Claude has these everywhere, and the older recordings do not.
const NEWER: &[&str] = &[".caller.", ".service_tier", ".cache_creation."];
/// Gemini's hosted tools, and two labels of Claude's usage.
const NOT_MODELLED: &[&str] =
    &["codeExecutionResult", "executableCode", "toolUsePrompt", ".inference_geo", ".speed"];

/// Each leaf as its path and type. A tool's input is the client's own.
fn leaves(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(_) if path.ends_with(".args") || path.ends_with(".input") => "object",
        Value::Object(fields) => {
            return fields.iter().for_each(|(name, it)| leaves(it, &format!("{path}.{name}"), found));
        }
        Value::Array(items) => return items.iter().for_each(|item| leaves(item, path, found)),
        Value::Null => return,
        Value::Bool(_) => "bool",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    found.insert(format!("{path}:{kind}"));
}

fn shape(content_type: &str, body: &[u8]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    if content_type.contains("amazon") {
        common::frames(body).iter().for_each(|(name, payload)| leaves(payload, name, &mut found));
    } else if content_type.contains("event-stream") {
        common::events(str::from_utf8(body).unwrap()).iter().for_each(|event| leaves(event, "", &mut found));
    } else {
        leaves(&serde_json::from_slice(body).unwrap(), "", &mut found);
    }
    found
}

fn recorded() -> Vec<Value> {
    let shared = std::env::var("SIDEWIRE_RECORDINGS").expect("SIDEWIRE_RECORDINGS is set");
    let folders = fs::read_dir(format!("{shared}/recordings")).unwrap().map(|entry| entry.unwrap().path());
    let files = folders.filter(|it| it.is_dir()).flat_map(|folder| fs::read_dir(folder).unwrap());
    let files = files
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|it| it == "json"));
    let exchanges =
        |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["exchanges"].take();
    let all = files.flat_map(|file| exchanges(file).as_array().unwrap().clone());
    all.filter(|exchange| exchange["expected"].is_object() && exchange["request"].is_string()).collect()
}

/// Sends the request, and has the model call a tool or think if the real one did. Gives both replies' shapes.
async fn replay(sim: &Sim, exchange: &Value) -> [BTreeSet<String>; 2] {
    let field = |name| exchange[name].as_str().unwrap_or_default();
    let body = [BASE64_STANDARD.decode(field("response_base64")).unwrap(), field("response").into()].concat();
    let real = shape(field("content_type"), &body);
    let has = |words: &str| real.iter().any(|leaf| words.split(' ').any(|word| leaf.contains(word)));
    let mut turn = Turn::text("Yes.");
    if has("functionCall toolUse. .input: tool_calls .arguments") {
        turn = turn.and_call("read", "{}");
    }
    if has("thoughtsTokenCount reasoningContent") {
        turn = turn.with_thinking("Hm.");
    }
    sim.script(move |_| turn.clone());
    let (host, path) = field("url").trim_start_matches("https://").split_once('/').unwrap();
    let request = common::request(sim, "key", &format!("/{path}"), field("request")).header("host", host);
    let response = request.send().await.unwrap();
    assert_eq!(sim.exchanges().pop().unwrap().error, None, "{}", field("url"));
    let content_type = response.headers()["content-type"].to_str().unwrap().to_owned();
    assert!(field("content_type").starts_with(&content_type), "{}", field("url"));
    [real, shape(&content_type, &response.bytes().await.unwrap())]
}

#[tokio::test]
#[ignore = "needs recorded traffic in $SIDEWIRE_RECORDINGS/recordings"]
async fn recorded_requests_are_accepted_and_answered_in_the_recorded_shape() {
    let (exchanges, mut wrong) = (recorded(), BTreeMap::new());
    for (route, compared) in ROUTES {
        let sim = Sim::start().await;
        sim.configure(|options| options.verify_signatures = false);
        let (mut real, mut simulated) = (BTreeSet::new(), BTreeSet::new());
        for exchange in exchanges.iter().filter(|it| it["url"].as_str().unwrap().contains(route)) {
            let [theirs, ours] = replay(&sim, exchange).await;
            real.extend(theirs);
            simulated.extend(ours);
        }
        assert!(!real.is_empty(), "no recording of {route}");
        let differences =
            [("invented", &simulated - &real, NEWER), ("missing", &real - &simulated, NOT_MODELLED)];
        for (kind, mut leaves, known) in differences {
            let has = |leaf: &str, words: &[&str]| words.iter().any(|word| leaf.contains(word));
            leaves.retain(|leaf| has(leaf, compared) && !has(leaf, known));
            wrong.extend((!leaves.is_empty()).then_some(((route, kind), leaves)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
