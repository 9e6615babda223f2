//! The tools that a request declares: in its list, inside a namespace, or later in its history.

use crate::dialect::reply::ToolCall;
use crate::dialect::request::{Kind, Request};
use crate::wire::json::{Json, Object};

/// One declaration, without the wrapping that Chat Completions puts around it.
pub struct Tool {
    /// Empty for a plain function on Messages.
    pub kind: String,
    pub name: Option<String>,
    pub definition: Object,
    /// It stands inside a namespace, so its name alone does not name it.
    pub is_nested: bool,
    /// The history withdraws it.
    is_removed: bool,
}

impl Tool {
    pub fn new(json: &Json) -> Self {
        let outer = json.object();
        let kind = outer.string("type").unwrap_or_default();
        let inner = outer.get("function").or(outer.get("custom")).map(Json::object);
        let definition = inner.unwrap_or(outer);
        Self { kind, name: definition.string("name"), definition, is_nested: false, is_removed: false }
    }

    fn unfold(self) -> Vec<Self> {
        if self.kind != "namespace" {
            return vec![self];
        }
        let members = self.definition.elements("tools");
        members.iter().map(|json| Self { is_nested: true, ..Self::new(json) }).collect()
    }
}

pub fn tools(request: &Request) -> Vec<Tool> {
    let mut tools: Vec<Tool> = request.tools.iter().flat_map(|item| Tool::new(&item.json).unfold()).collect();
    let may_declare =
        |kind| matches!(kind, Kind::Tools | Kind::System | Kind::Configuration | Kind::ToolResult);
    for item in request.history.iter().filter(|item| may_declare(item.kind) && item.mentions("\"tool")) {
        let entry = item.json.object();
        tools.extend(entry.elements("tools").iter().flat_map(|json| Tool::new(json).unfold()));
        for block in entry.elements("content").iter().map(Json::object) {
            let (removes, changed) = (block.is("type", "tool_removal"), block.object("tool"));
            if !removes && !block.is("type", "tool_addition") {
                continue;
            }
            tools.extend(changed.get("definition").map(Tool::new));
            let name = changed.string("name");
            let named = tools.iter_mut().filter(|tool| name.is_some() && tool.name == name);
            named.for_each(|tool| tool.is_removed = removes);
        }
    }
    tools
}

/// `call` with only the parameters that its tool declares.
pub fn call(request: &Request, call: &ToolCall) -> Option<ToolCall> {
    let tool = tools(request)
        .into_iter()
        .rfind(|tool| !tool.is_removed && tool.name.as_ref() == Some(&call.name))?;
    Some(within(tool.definition.get("input_schema").or(tool.definition.get("parameters")), call))
}

/// `call` with only the parameters that `schema` has.
pub fn within(schema: Option<&Json>, call: &ToolCall) -> ToolCall {
    let known = schema.and_then(|schema| schema.object().get("properties").map(Json::object));
    let Some(known) = known.filter(|_| call.input.is_object()) else { return call.clone() };
    let mut input = Object::default();
    for (key, value) in call.input.object().members() {
        let name = key.text().unwrap_or_default();
        if known.get(&name).is_some() {
            input.set(&name, value.clone());
        }
    }
    ToolCall { input: input.into(), ..call.clone() }
}
