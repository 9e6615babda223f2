//! DSH with its providers at the simulator: headless as shipped, or kept open by `plugins/test/dsh-driver.ts`.

use std::process::Stdio;

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Gate, Hold, Prompt, Turn};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::common::within;
use crate::proof::{KEY, QUESTION, TASK, World};

pub const RESPONSES: &str = "openai/gpt-6-sol";
pub const OTHER_GPT: &str = "openai/gpt-6-luna";
pub const MESSAGES: &str = "anthropic/claude-sonnet-5-5";
pub const CHAT: &str = "deepseek-official/deepseek-v4-flash";
pub const WINDOW: u64 = 200_000;

/// Only the assistant ever states it.
pub const FACT: &str = "The heron is called Quill.";
pub const ANSWER: &str = "To summarise it.";
pub const SLOW: &str = "Speak slowly";
pub const SEARCH: &str = "Look it up";
const PEEK: &str = "Peek inside";
const DRAW: &str = "Draw it";
/// Opens the last message of DSH's own summary request.
pub const OWN_SUMMARY: &str = "acting as a compaction engine";

pub struct Desk {
    pub world: World,
    pub gate: Gate,
}

impl Desk {
    pub async fn new(mode: &str) -> Self {
        let desk = Self { world: World::new().await, gate: Gate::new() };
        desk.world.configure(&format!("[compaction]\nmode = \"{mode}\"\n"));
        let gate = desk.gate.clone();
        desk.world.sim.script(move |prompt| model(prompt, &gate));
        desk
    }

    /// The models' URLs are the simulator's, so that DSH also gets an answer when it goes direct.
    pub fn dsh(&self, launched: bool, profile: &str, model: &str, more: &[Value]) -> Command {
        let url = self.world.sim.url();
        let provider = |api, path, ids: &[&str]| {
            let model = |id| json!({ "id": id, "contextWindow": WINDOW, "maxTokens": 8000 });
            let models: Vec<_> = ids.iter().map(model).collect();
            json!({ "api": api, "baseURL": format!("{url}{path}"), "apiKeyEnv": "DEEPSEEK_API_KEY", "models": models })
        };
        let providers = json!({
            "openai": provider("openai-responses", "/openai/v1", &["gpt-6-sol", "gpt-6-luna"]),
            "anthropic": provider("anthropic-messages", "/anthropic", &["claude-sonnet-5-5"]),
        });
        let (provider, model) = model.split_once('/').unwrap();
        let rows = [
            json!({ "id": "llm-pi-ai", "config": { "providers": providers } }),
            json!({ "id": "llm-deepseek", "config": { "baseURL": format!("{url}/deepseek") } }),
            json!({ "id": "web-search-deepseek", "config": { "baseURL": format!("{url}/own-search") } }),
            json!({ "id": "agent-default-model", "config": { "provider": provider, "model": model } }),
        ];
        self.world.user.write("patch.yml", json!([&rows, more].concat()));
        let words = format!("{profile} --patch ../patch.yml");
        let mut command = match launched {
            true => self.world.run(&format!("dsh {words}")),
            false => self.world.direct("dsh", &words),
        };
        command.env("DEEPSEEK_API_KEY", KEY).env("DSH_TELEMETRY_MODE", "DISABLED");
        if !launched {
            command.env("SIDEWIRE_BIN", env!("CARGO_BIN_EXE_sidewire"));
        }
        command
    }

    pub fn headless(&self, model: &str, task: &str) -> Command {
        let mut command = self.dsh(true, "--profile headless", model, &[]);
        command.arg(task);
        command
    }

    /// Opens `session`: `new`, or an id.
    pub async fn open(&self, model: &str, session: &str) -> Driver {
        Driver::start(self.driven(true, model), model, session).await
    }

    pub fn driven(&self, launched: bool, model: &str) -> Command {
        self.driven_with(launched, model, &[])
    }

    pub fn driven_with(&self, launched: bool, model: &str, more: &[Value]) -> Command {
        let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/test/dsh-driver.ts");
        let rows = [
            json!({ "id": "headless-runner", "disabled": true }),
            json!({ "id": "headless-startup", "disabled": true }),
            json!({ "insert": [{ "id": "driver", "name": driver }] }),
        ];
        self.dsh(launched, "--profile headless", model, &[&rows, more].concat())
    }

    /// The requests so far without those for titles. None may carry a label.
    pub fn requests(&self) -> Vec<Exchange> {
        let mut all = self.world.sim.exchanges();
        assert!(
            !all.iter().flat_map(|it| it.headers.keys()).any(|name| name.as_str().starts_with("x-sidewire"))
        );
        all.retain(|it| it.json()["tools"].is_array());
        all
    }

    pub fn last(&self) -> Exchange {
        let last = self.requests().pop().unwrap();
        assert_eq!((last.status, &last.error), (200, &None));
        last
    }

    /// The ledger's purposes, without titles.
    pub async fn purposes(&self) -> Vec<String> {
        let rows = self.world.user.json(&["log"]).await;
        let purposes = rows.iter().map(|row| row["purpose"].as_str().unwrap().to_owned());
        purposes.filter(|purpose| purpose != "auxiliary").collect()
    }
}

pub fn model(prompt: &Prompt, gate: &Gate) -> Turn {
    // DSH follows a prompt with context of its own, so the newest of these words decides.
    let known =
        [TASK, QUESTION, SLOW, SEARCH, PEEK, DRAW, OWN_SUMMARY, "Go on", "Reply with the summary alone"];
    let asked = known.into_iter().max_by_key(|words| prompt.text.rfind(words)).unwrap();
    let turn = match asked {
        _ if prompt.compacts => Turn::text(if prompt.text.contains(FACT) { FACT } else { "Nothing." }),
        _ if prompt.tools.is_empty() => Turn::text("A title"),
        _ if prompt.tools == ["web_search"] => {
            Turn::text("They wade.").with_search(&["https://example.com/herons"])
        }
        TASK if prompt.rounds == 0 => Turn::call("read", json!({ "file_path": "notes.txt" })),
        TASK => Turn::text(FACT),
        QUESTION => Turn::text(ANSWER),
        SLOW => Turn::text("Slowly, and then the rest of it.").held(Hold::AfterFirstText, gate),
        SEARCH if prompt.rounds == 0 => Turn::call("web_search", json!({ "queries": ["grey herons"] })),
        SEARCH => Turn::text("Done."),
        PEEK if prompt.rounds == 0 => Turn::call("read", json!({ "file_path": "asked" })),
        PEEK => Turn::text(prompt.tool_results.join(" ")),
        DRAW => Turn::text("```\n```\n![A heron](http://127.0.0.1:9/heron.png)"),
        "Go on" => Turn::text("Going on."),
        _ if prompt.text.contains(FACT) => Turn::text(format!("In short: {FACT}")),
        _ => Turn::text("In short: nothing."),
    };
    if prompt.compacts { turn } else { turn.with_thinking("One step at a time.") }
}

pub struct Driver {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The answer to the last order.
    pub state: Value,
}

impl Driver {
    pub async fn start(mut command: Command, model: &str, session: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut driver = Self { child, lines, state: Value::Null };
        driver.order(json!({ "model": model, "open": session })).await;
        driver
    }

    pub async fn order(&mut self, order: Value) -> &Value {
        self.child.stdin.as_mut().unwrap().write_all(format!("{order}\n").as_bytes()).await.unwrap();
        let line = within(self.lines.next_line()).await.unwrap().expect("DSH has ended");
        self.state = serde_json::from_str(&line).unwrap();
        &self.state
    }

    pub async fn prompt(&mut self, text: &str) {
        self.order(json!({ "prompt": text })).await;
        let end = self.events("turn/end").pop().unwrap();
        assert_eq!(end["reason"], json!({ "kind": "completed" }));
    }

    /// Runs a command that must succeed, and gives its text.
    pub async fn command(&mut self, line: &str) -> String {
        let result = &self.order(json!({ "command": line })).await["result"];
        assert_eq!(result["kind"], "success", "{line}: {result}");
        result["text"].as_str().unwrap_or_default().to_owned()
    }

    /// The data of the session log's events of this type.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.state["log"].as_array().unwrap();
        log.iter().filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
    }

    /// Gives the session's id.
    pub async fn quit(mut self) -> String {
        drop(self.child.stdin.take());
        assert!(within(self.child.wait()).await.unwrap().success());
        self.state["session"].as_str().unwrap().to_owned()
    }
}
