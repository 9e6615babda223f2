//! Tools that the provider runs itself. No client stands between the model and such a tool, so a request of
//! sidewire's must not offer one that can act, nor carry work of the agent's that the provider would resume.

use super::Api;
use super::declared::{self, Tool};
use crate::dialect::request::{Kind, Request};
use crate::model::gpt_version;
use crate::wire::json::{Json, Object};

const CHOICE: &str = "tool_choice";
const SERVERS: &str = "mcp_servers";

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

fn is_passive(name: &str) -> bool {
    PASSIVE.iter().any(|part| name.contains(part))
}

impl Tool {
    /// A type that is not known counts as one that can.
    fn can_act(&self) -> bool {
        match self.kind.as_str() {
            "" | "namespace" => false,
            "shell" => self.definition.object("environment").text("type").is_some_and(|kind| kind != "local"),
            "builtin_function" => !self.name.as_deref().is_some_and(is_passive),
            kind => !is_passive(kind) && !CLIENT_RUN.iter().any(|start| kind.starts_with(start)),
        }
    }

    fn label(&self) -> String {
        let server = self.definition.string("server_label").or(self.definition.string("mcp_server_name"));
        server.map(|name| server_label(&name)).or(self.name.clone()).unwrap_or_else(|| self.kind.clone())
    }

    /// How a list of allowed tools names it.
    fn reference(&self) -> Json {
        let name =
            self.definition.get("name").filter(|_| matches!(self.kind.as_str(), "function" | "custom"));
        name.into_iter().fold(Object::typed(&self.kind), |own, name| own.with("name", name.clone())).into()
    }
}

fn server_label(name: &str) -> String {
    format!("MCP server {name}")
}

impl Request {
    pub fn forbids_tools(&self) -> bool {
        self.fields.is(CHOICE, "none") || self.fields.object(CHOICE).is("type", "none")
    }

    /// The names of the provider-run tools that can act and that the model may call.
    pub fn acting_tools(&self) -> Vec<String> {
        if self.forbids_tools() {
            return Vec::new();
        }
        let acting = |tools: Vec<Tool>| tools.into_iter().filter(Tool::can_act).map(|tool| tool.label());
        if let Some(allowed) = self.allowed_tools() {
            return acting(allowed.iter().map(Tool::new).collect()).collect();
        }
        let servers = self.fields.elements(SERVERS).into_iter();
        let mut names: Vec<String> = acting(declared::tools(self))
            .chain(servers.map(|server| server_label(&server.object().string("name").unwrap_or_default())))
            .chain(self.fields.object("prompt").get("id").map(|_| "the tools of a stored prompt".into()))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    /// Makes the [acting tools](Self::acting_tools) uncallable. Returns their names if that loses the cache.
    pub fn disable_acting_tools(&mut self) -> Option<String> {
        let names = Some(self.acting_tools()).filter(|names| !names.is_empty())?;
        match self.api {
            // OpenAI leaves the choice out of the cache key. Other hosts of this API promise nothing.
            Api::Responses if gpt_version(&self.model().unwrap_or_default()).is_some() => {
                self.allow_only_harmless_tools();
                return None;
            }
            // Thinking is bound to the set of tools, so they stay declared.
            Api::Messages => self.fields.set(CHOICE, Object::typed("none")),
            // Some of these hosts ignore the choice, so it is only the last resort.
            Api::Responses | Api::Chat => {
                self.tools.retain(|tool| !Tool::new(&tool.json).can_act());
                self.fields.set(self.api.tools_key(), Json::array(self.tools.iter().map(|tool| &tool.json)));
                [CHOICE, SERVERS].iter().for_each(|key| self.fields.remove(key));
                if self.tools.is_empty() {
                    [self.api.tools_key(), "parallel_tool_calls"]
                        .iter()
                        .for_each(|key| self.fields.remove(key));
                }
                if !self.acting_tools().is_empty() {
                    self.fields.set(CHOICE, "none");
                }
            }
        }
        Some(names.join(", "))
    }

    fn allowed_tools(&self) -> Option<Vec<Json>> {
        let choice = self.fields.object(CHOICE);
        (self.api == Api::Responses && choice.is("type", "allowed_tools")).then(|| choice.elements("tools"))
    }

    fn allow_only_harmless_tools(&mut self) {
        let allowed: Vec<Json> = match self.allowed_tools() {
            Some(own) => own.into_iter().filter(|json| !Tool::new(json).can_act()).collect(),
            None => {
                let tools = declared::tools(self).into_iter();
                // A bare `shell` or a nested name would not say which tool is meant.
                let named = tools.filter(|tool| !tool.can_act() && !tool.is_nested && tool.kind != "shell");
                named.map(|tool| tool.reference()).collect()
            }
        };
        let choice = Object::typed("allowed_tools").with("mode", "auto").with("tools", Json::array(&allowed));
        self.fields.set(CHOICE, if allowed.is_empty() { Json::from("none") } else { choice.into() });
    }

    /// Whether the provider would go on with work of the agent's on receiving this history: code that waits for
    /// a result, or a hosted call that has been made or approved and has not run.
    pub fn resumes_work(&self) -> bool {
        let mut open: Vec<Json> = Vec::new();
        let mut step = |opens: Option<&Json>, closes: Option<&Json>| {
            open.retain(|id| closes.is_none_or(|closed| closed.text() != id.text()));
            open.extend(opens.cloned());
        };
        for item in &self.history {
            match self.api {
                Api::Messages if item.kind == Kind::Assistant && item.mentions("_tool_") => {
                    for block in item.json.object().elements("content").iter().map(Json::object) {
                        let acts = block.is("type", "mcp_tool_use")
                            || (block.is("type", "server_tool_use")
                                && !block.text("name").is_some_and(|name| is_passive(&name)));
                        step(block.get("id").filter(|_| acts), block.get("tool_use_id"));
                    }
                }
                Api::Responses if item.mentions("\"program") || item.mentions("\"mcp_") => {
                    let entry = item.json.object();
                    match entry.text("type").as_deref() {
                        Some("program") => step(entry.get("call_id"), None),
                        Some("program_output") => step(None, entry.get("call_id")),
                        Some("mcp_approval_response") if entry.get("approve") == Some(&Json::TRUE) => {
                            step(entry.get("approval_request_id"), None)
                        }
                        Some("mcp_call") => step(None, entry.get("approval_request_id")),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        !open.is_empty()
    }

    /// Removes the name of the agent's container. Its skills stay, since they are part of the prompt.
    pub(crate) fn leave_container(&mut self) {
        match self.fields.object("container").without(&["id"]) {
            rest if rest.members().count() > 0 => self.fields.set("container", rest),
            _ => self.fields.remove("container"),
        }
    }
}
