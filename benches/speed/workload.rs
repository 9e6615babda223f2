//! Conversations that look like a coding agent's: tools, a system prompt, and tool results made of source code.

use std::sync::atomic::{AtomicU64, Ordering};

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
const IMAGE: usize = 900_000;
const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// With Claude Code's session header, and a cache marker that moves to the newest message.
    Messages,
    /// With Codex's session headers.
    Responses,
    /// Messages, most of whose size is screenshots.
    Images,
    /// Messages from a client that names no session, and replaces its last message each time.
    Unlabelled,
}

#[derive(Clone)]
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

fn base64(seed: usize, length: usize) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let states =
        std::iter::successors(Some(seed as u64), |x| Some(x.wrapping_mul(0x5851_f42d_4c95_7f2d) ^ 1));
    states.skip(2).take(length).map(|x| DIGITS[(x >> 58) as usize] as char).collect()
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
            let is_image = shape == Shape::Images && conversation.earlier.len() + IMAGE < size;
            conversation.grow(is_image && conversation.turns % 20 == 1);
        }
        conversation
    }

    pub fn next_turn(&mut self) {
        if self.shape == Shape::Unlabelled {
            self.turns += 1;
            self.last = self.result("call_last", false);
        } else {
            self.grow(false);
        }
    }

    fn grow(&mut self, is_image: bool) {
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
        self.last = self.result(&id, is_image);
    }

    fn result(&self, id: &str, is_image: bool) -> String {
        let content = if is_image {
            let data = base64(self.turns, IMAGE);
            format!(
                r#"[{{"type":"image","source":{{"type":"base64","media_type":"image/png","data":"{data}"}}}}]"#
            )
        } else {
            format!("\"{}\"", code(self.turns * 37, RESULT_LINES))
        };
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

    pub fn headers(&self) -> String {
        let id = self.id;
        match self.shape {
            Shape::Responses => {
                format!("originator: codex_cli_rs\r\nsession-id: {id}\r\nthread-id: {id}\r\n")
            }
            Shape::Unlabelled => "anthropic-version: 2023-06-01\r\n".into(),
            _ => format!("anthropic-version: 2023-06-01\r\nx-claude-code-session-id: {id}\r\n"),
        }
    }

    pub fn body(&self) -> [&str; 3] {
        [&self.earlier, &self.last, r#"],"stream":true}"#]
    }
}
