//! An agent that stays running and is driven by JSON lines.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::common::within;

pub struct Rpc {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    pub notices: Vec<String>,
    /// Notices of cache misses, which come whenever a test changes a prefix. Their event is called `miss`.
    pub misses: Vec<String>,
    /// How many compactions Pi has reported as cancelled.
    pub cancelled: usize,
}

impl Rpc {
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines, notices: Vec::new(), misses: Vec::new(), cancelled: 0 }
    }

    pub async fn write(&mut self, command: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{command}\n").as_bytes()).await.unwrap();
    }

    /// Gives the first event whose type (Pi) or method (Codex) is `until`.
    pub async fn send(&mut self, command: Value, until: &str) -> Value {
        self.write(command).await;
        self.until(until).await
    }

    /// The data of Pi's response to a command.
    pub async fn request(&mut self, command: Value) -> Value {
        self.write(command.clone()).await;
        loop {
            let mut response = self.until("response").await;
            if response["command"] == command["type"] {
                return response["data"].take();
            }
        }
    }

    pub async fn until(&mut self, until: &str) -> Value {
        loop {
            let line = within(self.lines.next_line()).await.unwrap().unwrap();
            let mut event: Value = serde_json::from_str(&line).unwrap();
            assert!(event["success"] != false && event["type"] != "extension_error", "{event}");
            assert!(event["error"].is_null(), "{event}");
            if let Some(miss) =
                event["message"].as_str().filter(|text| text.starts_with("sidewire: cache miss"))
            {
                self.misses.push(miss.to_owned());
                event["method"] = "miss".into();
            }
            self.cancelled += usize::from(event["type"] == "compaction_end" && event["aborted"] == true);
            if event["method"] == "notify" {
                self.notices.push(event["message"].as_str().unwrap().to_owned());
            }
            if event["type"] == until || event["method"] == until {
                return event;
            }
        }
    }

    /// Reads up to a response that says its command failed.
    pub async fn refusal(&mut self) {
        while !within(self.lines.next_line()).await.unwrap().unwrap().contains(r#""success":false"#) {}
    }

    /// Closes the input, and expects a clean exit.
    pub async fn quit(mut self) {
        drop(self.child.stdin.take());
        while within(self.lines.next_line()).await.unwrap().is_some() {}
        assert!(within(self.child.wait()).await.unwrap().success());
    }

    /// One turn of Pi.
    pub async fn prompt(&mut self, message: &str) {
        self.send(json!({ "type": "prompt", "message": message }), "agent_settled").await;
    }
}
