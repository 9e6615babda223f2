//! Conversations that look like a coding agent's: tools, a system prompt, and tool results made of source code.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::wire::KEY;

/// Lines of made-up code with the length, quotes and escapes of the real thing. `#` stands for the line's number.
/// The text is fixed, so that figures from different versions can be compared.
const LINES: [&str; 12] = [
    "/// Returns the entry for key # after checking that its owner may still read it.",
    "pub fn entry_#(store: &Store, owner: &Owner) -> Result<Entry, Error> {",
    "    let key = format!(\"{}/entry-#\", owner.name);",
    "    let Some(entry) = store.get(&key) else {",
    "        return Err(Error::Missing(key));",
    "    };",
    "    if entry.expires < store.now() {",
    "        eprint!(\"entry # has expired\\n\");",
    "    }",
    "    Ok(entry.with_limit(#))",
    "}",
    "",
];
const RESULT_LINES: usize = 70;
/// About what a turn adds to a request.
pub const TURN: usize = 2800;
const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// With Claude Code's session header, and a cache marker that moves to the newest message.
    Messages,
    /// With Codex's session headers.
    Responses,
    /// Messages of a few words each.
    SmallItems,
}

pub struct Conversation {
    shape: Shape,
    id: u64,
    /// The body up to its last item.
    earlier: String,
    last: String,
    turns: usize,
}

fn code(start: usize, lines: usize) -> String {
    let line = |number: usize| LINES[number % LINES.len()].replace('#', &(number + 10_000).to_string());
    let lines: Vec<_> = (start..start + lines).map(line).collect();
    lines.join("\n").replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

impl Conversation {
    pub fn new(shape: Shape, size: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let system = format!(r"{}\nPrimary working directory: /project\n", code(0, 220));
        let schema = r#"{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}"#;
        let tool = |n: usize| match (shape, code(n * 22, 22)) {
            (Shape::Responses, text) => {
                format!(
                    r#"{{"type":"function","name":"tool_{n}","description":"{text}","parameters":{schema}}}"#
                )
            }
            (_, text) => format!(r#"{{"name":"tool_{n}","description":"{text}","input_schema":{schema}}}"#),
        };
        let tools = (0..16).map(tool).collect::<Vec<_>>().join(",");
        let earlier = if shape == Shape::Responses {
            format!(
                r#"{{"model":"gpt-5","instructions":"{system}","tools":[{tools}],"store":false,"input":["#
            )
        } else {
            format!(
                r#"{{"model":"claude-sonnet-4-6","max_tokens":8192,"system":[{{"type":"text","text":"{system}"{MARKER}}}],"tools":[{tools}],"messages":["#
            )
        };
        let last = format!(r#"{{"role":"user","content":"Task {id}: explain this code."}}"#);
        let mut conversation = Self { shape, id, earlier, last, turns: 0 };
        while conversation.earlier.len() + TURN < size {
            conversation.next_turn();
        }
        conversation
    }

    pub fn change_system_prompt(&mut self) {
        self.edit(0);
    }

    pub fn edit_middle(&mut self) {
        self.edit(self.earlier.len() / 2);
    }

    /// Changes the next line of code.
    fn edit(&mut self, from: usize) {
        self.earlier.insert(from + self.earlier[from..].find("entry for key").unwrap(), '_');
    }

    pub fn next_turn(&mut self) {
        self.turns += 1;
        let id = format!("call_{}_{}", self.id, self.turns);
        let call = if self.shape == Shape::Responses {
            format!(
                r#"{{"type":"function_call","call_id":"{id}","name":"tool_0","arguments":"{{\"path\":\"a.rs\"}}"}}"#
            )
        } else {
            format!(
                r#"{{"role":"assistant","content":[{{"type":"tool_use","id":"{id}","name":"tool_0","input":{{"path":"a.rs"}}}}]}}"#
            )
        };
        self.earlier += &format!("{},{call},", self.last.replace(MARKER, ""));
        self.last = self.result(&id);
    }

    fn result(&self, id: &str) -> String {
        let lines = if self.shape == Shape::SmallItems { 0 } else { RESULT_LINES };
        let content = format!("\"{}\"", code(self.turns * 37, lines));
        if self.shape == Shape::Responses {
            format!(r#"{{"type":"function_call_output","call_id":"{id}","output":{content}}}"#)
        } else {
            format!(
                r#"{{"role":"user","content":[{{"type":"tool_result","tool_use_id":"{id}","content":{content}{MARKER}}}]}}"#
            )
        }
    }

    pub fn path(&self) -> &'static str {
        if self.shape == Shape::Responses { "/v1/responses" } else { "/v1/messages" }
    }

    pub fn session(&self) -> String {
        format!("session-{}", self.id)
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        let (key, session) = (format!("Bearer {KEY}"), self.session());
        let own: &[_] = match self.shape {
            Shape::Responses => {
                &[("originator", "codex_cli_rs"), ("session-id", &session), ("thread-id", &session)]
            }
            _ => &[("anthropic-version", "2023-06-01"), ("x-claude-code-session-id", &session)],
        };
        let common = [("authorization", key.as_str()), ("content-type", "application/json")];
        common.iter().chain(own).map(|&(name, value)| (name.into(), value.into())).collect()
    }

    pub fn body(&self) -> [&[u8]; 3] {
        [&self.earlier, &self.last, r#"],"stream":true}"#].map(str::as_bytes)
    }
}
