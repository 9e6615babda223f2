//! What the model is shown of a request, in the same form for every API.

use std::collections::{HashMap, HashSet};

use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
}

/// The argument of a script.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// `None` on Gemini. Converse and Claude in a cloud count as Messages.
    pub api: Option<Api>,
    pub model: String,
    /// Declared tool names, including those in `additional_tools` items and namespaces.
    pub tools: Vec<String>,
    /// The text of the newest user message that is not only tool results.
    pub last_user_text: String,
    /// The tool results that follow that message.
    pub tool_results: Vec<String>,
    /// The assistant turns that follow that message.
    pub rounds: usize,
    /// All text that the model sees.
    pub text: String,
    /// The request asks for a compaction. The turn's text is all that its result will remember.
    pub compacts: bool,
    pub(crate) thinking: bool,
    pub(crate) schema: Json,
    pub(crate) custom_tools: HashSet<String>,
    pub(crate) namespaces: HashMap<String, String>,
    in_assistant_turn: bool,
}

impl Prompt {
    pub(crate) fn new(api: impl Into<Option<Api>>, model: &str) -> Self {
        Self {
            api: api.into(),
            model: model.to_owned(),
            tools: Vec::new(),
            last_user_text: String::new(),
            tool_results: Vec::new(),
            rounds: 0,
            text: String::new(),
            compacts: false,
            thinking: false,
            schema: Json::Null,
            custom_tools: HashSet::new(),
            namespaces: HashMap::new(),
            in_assistant_turn: false,
        }
    }

    pub(crate) fn declare(&mut self, tool: &Json) {
        if tool.kind() == "namespace" {
            for member in tool["tools"].items() {
                self.declare(member);
                self.namespaces.insert(member["name"].str().into(), tool["name"].str().into());
            }
            return;
        }
        // Chat Completions nests the definition under its type; hosted tools have only a type.
        let definition = if tool[tool.kind()].is_set() { &tool[tool.kind()] } else { tool };
        let name = definition["name"].as_str().unwrap_or(tool.kind());
        if tool.kind() == "custom" && self.api != Some(Api::Messages) {
            self.custom_tools.insert(name.to_owned());
        }
        self.tools.push(name.to_owned());
        self.see(definition["description"].str());
    }

    pub(crate) fn see(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.push_str(text);
            self.text.push('\n');
        }
    }

    pub(crate) fn user(&mut self, text: String) {
        self.see(&text);
        self.last_user_text = text;
        self.tool_results.clear();
        self.rounds = 0;
        self.in_assistant_turn = false;
    }

    pub(crate) fn result(&mut self, text: String) {
        self.see(&text);
        self.tool_results.push(text);
        self.in_assistant_turn = false;
    }

    /// Adjacent assistant content counts as one turn.
    pub(crate) fn assistant(&mut self, text: &str) {
        self.see(text);
        self.rounds += usize::from(!self.in_assistant_turn);
        self.in_assistant_turn = true;
    }
}
