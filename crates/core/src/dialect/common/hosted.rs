//! Tools that the provider runs itself, and which of them can act.

use super::declared::{self, Tool};
use crate::dialect::request::Request;
use crate::wire::json::Json;

pub const CHOICE: &str = "tool_choice";
pub const SERVERS: &str = "mcp_servers";

/// Types of tools that the client runs, or starts of such types.
const CLIENT_RUN: [&str; 9] = [
    "function",
    "custom",
    "local_shell",
    "apply_patch",
    "computer",
    "bash_",
    "text_editor_",
    "memory_",
    "browser_toolset_",
];
/// Parts of the names of hosted tools that only look something up or make something for the reply.
const PASSIVE: [&str; 7] =
    ["web_search", "tool_search", "file_search", "x_search", "browser_search", "advisor", "image_generation"];

pub fn is_passive(name: &str) -> bool {
    PASSIVE.iter().any(|part| name.contains(part))
}

impl Tool {
    /// A type that is not known counts as one that can.
    pub fn can_act(&self) -> bool {
        match self.kind.as_str() {
            "" | "namespace" => false,
            "shell" => self.definition.object("environment").text("type").is_some_and(|kind| kind != "local"),
            "builtin_function" => !self.name.as_deref().is_some_and(is_passive),
            kind => !is_passive(kind) && !CLIENT_RUN.iter().any(|start| kind.starts_with(start)),
        }
    }

    pub fn label(&self) -> String {
        let server = self.definition.string("server_label").or(self.definition.string("mcp_server_name"));
        server.map(|name| server_label(&name)).or(self.name.clone()).unwrap_or_else(|| self.kind.clone())
    }
}

fn server_label(name: &str) -> String {
    format!("MCP server {name}")
}

/// The names of all that `request` offers and that can act.
pub fn acting_tools(request: &Request) -> Vec<String> {
    let declared = declared::tools(request).into_iter().filter(Tool::can_act).map(|tool| tool.label());
    let servers = request.fields.elements(SERVERS).into_iter();
    let mut names: Vec<String> = declared
        .chain(servers.map(|server| server_label(&server.object().string("name").unwrap_or_default())))
        .chain(request.fields.object("prompt").get("id").map(|_| "the tools of a stored prompt".into()))
        .collect();
    names.sort();
    names.dedup();
    names
}

/// The ids of the hosted work that a history has begun and not finished.
#[derive(Default)]
pub struct Unfinished(Vec<Json>);

impl Unfinished {
    pub fn begin(&mut self, id: Option<&Json>) {
        self.0.extend(id.cloned());
    }

    pub fn finish(&mut self, id: Option<&Json>) {
        self.0.retain(|begun| id.is_none_or(|finished| finished.text() != begun.text()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
