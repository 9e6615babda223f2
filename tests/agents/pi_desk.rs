//! Pi with its providers at the simulator, a model that acts on keywords, and the steps that tests of `/aside` share.

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Gate, Hold, Prompt, Turn};

use crate::proof::{KEY, QUESTION, TASK, World};
use crate::rpc::Rpc;

pub const MESSAGES: &str = "anthropic/claude-sonnet-5-5";
pub const RESPONSES: &str = "openai/gpt-6-sol";
pub const CHAT: &str = "deepseek/deepseek-v4-pro";

pub const ANSWER: &str = "To summarise it.";
/// The model reads the notes and, beside that, runs a command that lasts until [`Desk::release`].
pub const LONG_TASK: &str = "Take your time";
/// The model's reply stops after its first words, until [`Desk::release`].
pub const SLOW: &str = "Speak slowly";
/// The model's reply has a head but no body, until [`Desk::release`].
pub const WITHHELD: &str = "Think first";
/// The model reads a file and tries to change two.
pub const MEDDLE: &str = "Look and change";
pub const REFUSED: &str = "Refuse this";

pub struct Desk {
    pub world: World,
    pub gate: Gate,
}

impl Desk {
    /// The models' URLs are the simulator's, so that Pi also gets an answer when it goes direct.
    pub async fn new() -> Self {
        let desk = Self { world: World::new().await, gate: Gate::new() };
        let at = |path| json!({ "baseUrl": desk.world.sim.url() + path });
        let providers =
            json!({ "anthropic": at("/anthropic"), "openai": at("/openai/v1"), "deepseek": at("/deepseek") });
        desk.world.user.write(".pi/agent/models.json", json!({ "providers": providers }));
        desk.world.user.write(".pi/agent/settings.json", json!({ "compaction": { "keepRecentTokens": 1 } }));
        desk.log_in(KEY);
        let gate = desk.gate.clone();
        desk.world.sim.script(move |prompt| model(prompt, &gate));
        desk
    }

    pub fn log_in(&self, key: &str) {
        let key = json!({ "type": "api_key", "key": key });
        self.world
            .user
            .write(".pi/agent/auth.json", json!({ "anthropic": key, "openai": key, "deepseek": key }));
    }

    /// Pi in RPC mode, on the model that `words` starts with.
    pub fn pi(&self, words: &str) -> Rpc {
        Rpc::spawn(self.world.run(&format!("pi --mode rpc --model {words}")))
    }

    pub fn release(&self) {
        self.gate.open();
        self.world.user.write("project/go", "");
    }

    /// The newest request, which the provider must have accepted, and which must carry no label.
    pub fn last(&self) -> Exchange {
        let last = self.world.sim.exchanges().pop().unwrap();
        assert_eq!(last.status, 200, "{:?}", last.error);
        assert!(!last.headers.keys().any(|name| name.as_str().starts_with("x-sidewire")));
        last
    }

    pub fn requests(&self) -> usize {
        self.world.sim.exchanges().len()
    }
}

fn model(prompt: &Prompt, gate: &Gate) -> Turn {
    let asks = |words| prompt.rounds == 0 && prompt.last_user_text.ends_with(words);
    let read = Turn::call("read", json!({ "path": "notes.txt" })).with_thinking("The file comes first.");
    match () {
        _ if asks(TASK) => read,
        _ if asks(LONG_TASK) => {
            read.and_call("bash", json!({ "command": "until [ -e go ]; do sleep 0.05; done" }))
        }
        _ if asks(MEDDLE) => read
            .and_call("bash", json!({ "command": "touch ran" }))
            .and_call("write", json!({ "path": "written", "content": "x" })),
        _ if asks(SLOW) => Turn::text("Slowly, and then the rest of it.").held(Hold::AfterFirstText, gate),
        _ if asks(WITHHELD) => Turn::text("At last.").held(Hold::BeforeFirstEvent, gate),
        _ if asks(REFUSED) => Turn::error(400, "invalid_request_error", "Not this one."),
        _ if asks(QUESTION) => Turn::text(ANSWER),
        _ => Turn::text("It is about a heron.").with_thinking("That is enough."),
    }
}

pub fn prompt(message: &str) -> Value {
    json!({ "type": "prompt", "message": message })
}

pub fn steer(message: &str) -> Value {
    json!({ "type": "prompt", "message": message, "streamingBehavior": "steer" })
}

impl Rpc {
    /// Runs `/aside` with these words, and gives its notification.
    pub async fn aside(&mut self, words: &str) -> String {
        self.write(prompt(&format!("/aside {words}"))).await;
        self.notice().await
    }

    pub async fn notice(&mut self) -> String {
        self.until("notify").await["message"].as_str().unwrap().to_owned()
    }

    /// Returns while the command of [`LONG_TASK`] runs, and its read has ended.
    pub async fn get_busy(&mut self) {
        self.send(prompt(LONG_TASK), "tool_execution_end").await;
    }

    pub async fn entries(&mut self) -> Vec<Value> {
        self.request(json!({ "type": "get_entries" })).await["entries"].as_array().unwrap().clone()
    }

    pub async fn usage_entries(&mut self) -> Vec<Value> {
        self.entries().await.into_iter().filter(|entry| entry["kind"] == "aside").collect()
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in {text:?}");
}
