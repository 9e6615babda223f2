//! A minimal agent for the three APIs. It keeps a history, and sends all of it with each prompt.

use serde_json::{Value, json};
use sidewire_sim::Api;

use super::{Gateway, http};

pub const APIS: [Api; 3] = [Api::Messages, Api::Responses, Api::Chat];

#[derive(Clone)]
pub struct Dialogue {
    pub api: Api,
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Every field but the history.
    pub fields: Value,
    pub history: Vec<Value>,
}

impl Dialogue {
    /// Through the route `up`, with a system prompt that is long enough to be cached.
    pub fn new(gateway: &Gateway, api: Api) -> Self {
        Self::with_system(gateway, api, "")
    }

    pub fn with_system(gateway: &Gateway, api: Api, more: &str) -> Self {
        let system = format!("{}\n{more}\n", "Work with care, and say what you did. ".repeat(200));
        let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
        let (path, mut fields, history) = match api {
            Api::Messages => (
                "messages",
                json!({"model": "claude-sonnet-5-5", "max_tokens": 4096, "thinking": {"type": "adaptive"},
                       "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
                       "tools": [{"name": "read", "input_schema": schema}, {"name": "bash", "input_schema": schema}]}),
                vec![],
            ),
            Api::Responses => (
                "responses",
                json!({"model": "gpt-6.2-sol", "store": false, "reasoning": {"effort": "high"}, "prompt_cache_key": "key-1",
                       "tools": [{"type": "function", "name": "read", "parameters": schema},
                                 {"type": "function", "name": "bash", "parameters": schema}]}),
                vec![json!({"role": "developer", "content": system})],
            ),
            Api::Chat => (
                "chat/completions",
                json!({"model": "deepseek-v4-pro", "stream_options": {"include_usage": true}, "thinking": {"type": "enabled"},
                       "tools": [{"type": "function", "function": {"name": "read", "parameters": schema}},
                                 {"type": "function", "function": {"name": "bash", "parameters": schema}}]}),
                vec![json!({"role": "system", "content": system})],
            ),
        };
        fields["stream"] = true.into();
        let dialogue =
            Self { api, url: format!("{}/up/v1/{path}", gateway.url), headers: vec![], fields, history };
        dialogue.header("authorization", "Bearer sk-first").header("anthropic-version", "2023-06-01")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(own, _)| own != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn list(&self) -> &'static str {
        if self.api == Api::Responses { "input" } else { "messages" }
    }

    pub fn push_user(&mut self, text: &str) -> &mut Self {
        let kind = if self.api == Api::Responses { "input_text" } else { "text" };
        self.history.push(json!({"role": "user", "content": [{"type": kind, "text": text}]}));
        self
    }

    pub fn body(&self) -> Value {
        let mut body = self.fields.clone();
        body[self.list()] = self.history.clone().into();
        if self.api == Api::Messages {
            let last = body["messages"].as_array_mut().unwrap().last_mut().unwrap();
            last["content"].as_array_mut().unwrap().last_mut().unwrap()["cache_control"] =
                json!({"type": "ephemeral"});
        }
        body
    }

    /// The request without a body.
    pub fn post(&self) -> reqwest::RequestBuilder {
        let request = http().post(&self.url).header("content-type", "application/json");
        self.headers.iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    pub async fn send(&self) -> reqwest::Response {
        self.post().body(self.body().to_string()).send().await.unwrap()
    }

    /// Sends a prompt in the background, for a reply that the test holds back.
    pub fn start(&mut self, text: &str) -> tokio::task::JoinHandle<reqwest::Result<String>> {
        let request = self.push_user(text).post().body(self.body().to_string());
        tokio::spawn(async { request.send().await?.text().await })
    }

    /// Sends a prompt, and adds the reply to the history. Returns the reply's body.
    pub async fn say(&mut self, text: &str) -> String {
        let response = self.push_user(text).send().await;
        let (status, body) = (response.status(), response.text().await.unwrap());
        assert_eq!(status, 200, "{body}");
        self.take_reply(&events(&body));
        body
    }

    /// Keeps a Responses reply whole, and of the others only the text.
    pub fn take_reply(&mut self, events: &[Value]) {
        let text =
            |pointer| events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect::<String>();
        match self.api {
            Api::Messages => self.history.push(json!({"role": "assistant", "content": text("/delta/text")})),
            Api::Chat => self.history.push(json!({"role": "assistant", "content": text("/choices/0/delta/content"),
                                                  "reasoning_content": text("/choices/0/delta/reasoning_content")})),
            Api::Responses => {
                let finished = events.iter().filter(|event| event["type"] == "response.output_item.done");
                self.history.extend(finished.map(|event| event["item"].clone()));
            }
        }
    }
}

pub fn events(stream: &str) -> Vec<Value> {
    stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
}
