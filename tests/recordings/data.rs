//! Loads the recordings as HTTP exchanges. A missing folder is a failure.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Default, Deserialize)]
pub struct Exchange {
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub status: u16,
    pub response_headers: BTreeMap<String, String>,
    pub response: String,
    /// A reply that is no text.
    #[serde(skip)]
    pub frames: Vec<u8>,
}

impl Exchange {
    pub fn request(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn reply(&self) -> Vec<u8> {
        [self.response.as_bytes(), &self.frames].concat()
    }

    /// The reply's events, or its whole body as the only one.
    pub fn events(&self) -> Vec<Value> {
        if let Ok(whole) = serde_json::from_str(&self.response) {
            return vec![whole];
        }
        let data = self.response.lines().filter_map(|line| line.strip_prefix("data:"));
        data.filter(|data| data.trim() != "[DONE]").map(|data| serde_json::from_str(data).unwrap()).collect()
    }

    fn post(path: &str, request: &Value, status: u16, content_type: &str, response: String) -> Self {
        let typed = |value: &str| BTreeMap::from([("content-type".into(), value.into())]);
        Self {
            method: "POST".into(),
            path: path.into(),
            headers: typed("application/json"),
            body: request.to_string(),
            status,
            response_headers: typed(content_type),
            response,
            frames: Vec::new(),
        }
    }
}

pub type Recordings = BTreeMap<String, Vec<Exchange>>;

fn load<T>(folder: &str, parse: impl Fn(&str, &str) -> T) -> BTreeMap<String, T> {
    let root = std::env::var_os("SIDEWIRE_RECORDINGS").expect("SIDEWIRE_RECORDINGS names the data folder");
    let folder = PathBuf::from(root).join(folder);
    let files = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let read = |path: PathBuf| {
        let name = path.file_prefix().unwrap().to_str().unwrap().to_owned();
        let exchanges = parse(&name, &fs::read_to_string(&path).unwrap());
        (name, exchanges)
    };
    files.map(|file| read(file.unwrap().path())).collect()
}

/// The agents' traces, without WebSocket upgrades and messages.
pub fn traces() -> Recordings {
    let mut traces: Recordings = load("traces", |_, text| {
        let all = text.lines().map(|line| serde_json::from_str::<Exchange>(line).unwrap());
        all.filter(|exchange| exchange.method != "WS" && !exchange.headers.contains_key("upgrade")).collect()
    });
    traces.retain(|_, exchanges| !exchanges.is_empty());
    traces
}

/// The providers' replies, as pydantic-ai and the Vercel AI SDK recorded them.
pub fn streams() -> Recordings {
    let mut streams = load("streams/pydantic-ai", cassette);
    streams.extend(load("streams/vercel-ai", bare_events));
    streams
}

/// The exchanges of further providers, each with its expected usage. Gemini's Interactions API is not read.
pub fn providers() -> BTreeMap<String, Vec<(Exchange, Value)>> {
    let exchange = |entry: &Value| {
        let url = reqwest::Url::parse(entry["url"].as_str().unwrap()).unwrap();
        let (path, text) = (url.path(), |key: &str| entry[key].as_str().unwrap_or_default());
        let history = if path.ends_with("/responses") { "input" } else { "messages" };
        let made_up = json!({"model": "recorded", history: [{"role": "user", "content": "?"}]});
        let status = entry["status"].as_u64().unwrap().try_into().unwrap();
        let mut exchange = Exchange::post(path, &made_up, status, "", text("response").into());
        exchange.method = text("method").into();
        exchange.path.extend(url.query().into_iter().flat_map(|query| ["?", query]));
        exchange.frames = BASE64_STANDARD.decode(text("response_base64")).unwrap();
        entry["request"].as_str().into_iter().for_each(|body| exchange.body = body.into());
        exchange.response_headers = serde_json::from_value(entry["headers"].clone()).unwrap_or_default();
        exchange
            .response_headers
            .extend(entry["content_type"].as_str().map(|it| ("content-type".into(), it.into())));
        (!path.ends_with("/interactions")).then(|| (exchange, entry["expected"].clone()))
    };
    let parse = |_: &str, text: &str| -> Vec<_> {
        text.parse::<Value>().unwrap()["exchanges"].as_array().unwrap().iter().filter_map(exchange).collect()
    };
    let sources = ["fantasy", "opencode", "pydantic-ai", "rig", "ruby-llm", "vercel-ai"];
    let all = sources.into_iter().flat_map(|source| load(&format!("recordings/{source}"), parse));
    all.filter(|(_, exchanges)| !exchanges.is_empty()).collect()
}

fn cassette(_: &str, text: &str) -> Vec<Exchange> {
    let exchange = |entry: &Value| {
        let url = reqwest::Url::parse(entry["url"].as_str().unwrap()).unwrap();
        let response = entry["sse"].as_str().map_or_else(|| entry["response"].to_string(), str::to_owned);
        let status = entry["status"].as_u64().unwrap().try_into().unwrap();
        let content_type = entry["content_type"].as_str().unwrap();
        Exchange::post(url.path(), &entry["request"], status, content_type, response)
    };
    serde_json::from_str::<Vec<Value>>(text).unwrap().iter().map(exchange).collect()
}

/// One event a line, without framing or a request. A file may hold several replies.
fn bare_events(name: &str, text: &str) -> Vec<Exchange> {
    let (path, history, ending) = if name.starts_with("anthropic") {
        ("/v1/messages", "messages", "")
    } else if text.contains("chat.completion.chunk") {
        ("/v1/chat/completions", "messages", "data: [DONE]\n\n")
    } else {
        ("/v1/responses", "input", "")
    };
    let mut replies = Vec::<String>::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        let event: Value = serde_json::from_str(line).unwrap();
        if replies.is_empty() || event["type"] == "response.created" {
            replies.push(String::new());
        }
        let label = event["type"].as_str().map(|kind| format!("event: {kind}\n")).unwrap_or_default();
        *replies.last_mut().unwrap() += &format!("{label}data: {line}\n\n");
    }
    let request = json!({"model": "recorded", "stream": true, history: [{"role": "user", "content": name}]});
    let exchange = |reply| Exchange::post(path, &request, 200, "text/event-stream", reply + ending);
    replies.into_iter().map(exchange).collect()
}
