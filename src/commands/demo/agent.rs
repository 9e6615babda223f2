//! The two scripted parts of the tour: an agent that reads files, and the model that tells it to.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sidewire_core::agent::{CHECKPOINT_LABEL, HOST_REQUEST_LABEL, SESSION_LABEL};
use sidewire_sim::{Prompt, Turn};

pub const TASK: &str = "Find out why the nightly import is slow.";
pub const QUESTION: &str = "Which file looks most suspicious?";
const FILES: [&str; 5] = ["main.rs", "config.rs", "import.rs", "batch.rs", "store.rs"];

pub fn model(prompt: &Prompt) -> Turn {
    let unread = FILES.get(prompt.rounds).filter(|_| prompt.last_user_text == TASK);
    match unread {
        _ if prompt.compacts => Turn::text("The import is slow because store.rs commits after every row."),
        _ if prompt.last_user_text.contains(QUESTION) => Turn::text("store.rs: it commits after every row."),
        Some(file) => Turn::call("read", json!({ "path": file })),
        None => Turn::text("One transaction for each batch would mend it."),
    }
}

#[derive(Clone, Copy)]
pub enum Api {
    Messages,
    Responses,
}

/// Like a real agent, it sends its whole history with every request.
#[derive(Clone)]
pub struct Agent {
    http: reqwest::Client,
    base: String,
    api: Api,
    pub today: &'static str,
    history: Vec<Value>,
    /// A header for the gateway, as a plug-in would add it.
    label: Option<(&'static str, String)>,
}

impl Agent {
    pub fn new(base: String, api: Api) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().build()?;
        let mut agent = Self { http, base, api, today: "Monday", history: Vec::new(), label: None };
        agent.hear(TASK);
        Ok(agent)
    }

    pub fn session(&self) -> &'static str {
        match self.api {
            Api::Messages => "demo-messages",
            Api::Responses => "demo-responses",
        }
    }

    pub fn model(&self) -> &'static str {
        match self.api {
            Api::Messages => "claude-sonnet-5-5",
            Api::Responses => "gpt-6-sol",
        }
    }

    pub fn hear(&mut self, text: &str) {
        self.history.push(json!({ "role": "user", "content": text }));
    }

    /// Goes on from a checkpoint's marker, in place of all the history so far.
    pub fn resume(&mut self, checkpoint: &str, marker: &str) {
        self.history.clear();
        self.hear(marker);
        self.label = Some((CHECKPOINT_LABEL, checkpoint.to_owned()));
    }

    pub fn body(&self) -> String {
        let rules = "You are a careful coding agent. Read before you edit.\n".repeat(100);
        let system = format!("{rules}Today is {}.", self.today);
        let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
        let body = match self.api {
            Api::Messages => json!({
                "model": self.model(), "max_tokens": 4096, "cache_control": { "type": "ephemeral" },
                "tools": [{ "name": "read", "input_schema": schema }],
                "system": [{ "type": "text", "text": system }], "messages": self.history,
            }),
            Api::Responses => json!({
                "model": self.model(), "stream": true, "store": false, "prompt_cache_key": self.session(),
                "tools": [{ "type": "function", "name": "read", "parameters": schema }],
                "instructions": system, "input": self.history,
            }),
        };
        body.to_string()
    }

    /// Sends one request and runs the tool that the model calls. False once the model has answered instead.
    pub async fn step(&mut self) -> Result<bool> {
        let response = self.send().await?;
        ensure!(response.status().is_success(), "the agent's request failed: {}", response.text().await?);
        let result = match self.api {
            Api::Messages => {
                let reply: Value = response.json().await?;
                self.history.push(json!({ "role": "assistant", "content": reply["content"] }));
                let call = &reply["content"][0];
                call["id"].as_str().map(|id| {
                    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": self.file() });
                    json!({ "role": "user", "content": [result] })
                })
            }
            Api::Responses => {
                let events = response.text().await?;
                let last = events.lines().rev().find_map(|line| line.strip_prefix("data: "));
                let reply = serde_json::from_str::<Value>(last.unwrap_or_default())?["response"].take();
                self.history
                    .extend_from_slice(reply["output"].as_array().context("the reply has no output")?);
                let call = reply["output"][0]["call_id"].as_str();
                call.map(|id| json!({ "type": "function_call_output", "call_id": id, "output": self.file() }))
            }
        };
        Ok(result.map(|result| self.history.push(result)).is_some())
    }

    /// Hands the history to the gateway under this ticket, as a plug-in does before a compaction.
    pub async fn hand_over(&self, ticket: &str) -> Result<()> {
        let mut host = Self { label: Some((HOST_REQUEST_LABEL, ticket.to_owned())), ..self.clone() };
        host.hear("The span ends here.");
        host.send().await.map(drop)
    }

    async fn send(&self) -> Result<reqwest::Response> {
        let path = match self.api {
            Api::Messages => "messages",
            Api::Responses => "responses",
        };
        let request = (self.http.post(format!("{}/v1/{path}", self.base)))
            .bearer_auth("no-key")
            .header("anthropic-version", "2023-06-01")
            .header("content-type", "application/json")
            .header(SESSION_LABEL, self.session());
        let request = self.label.iter().fold(request, |request, (name, value)| request.header(*name, value));
        Ok(request.body(self.body()).send().await?)
    }

    fn file(&self) -> String {
        let place = self.history.len();
        (0..1000)
            .map(|line| format!("fn step_{place}_{line}(row: Row) {{ store(row).commit() }}\n"))
            .collect()
    }
}
