//! Reading a request.

use super::{CACHE, Gemini, RESULT, is_spelling, member, spells};
use crate::dialect::layout::{Layout, Nesting, Wrapper};
use crate::dialect::request::{Kind, Likeness, Request, Requests};
use crate::wire::json::{Json, Object, Value};

pub(super) const TOOLS: &str = "tools";
const HISTORY: &str = "contents";
const FUNCTIONS: &str = "functionDeclarations";
const WRAPPER: Wrapper = Wrapper { key: "request", model: "model", single_use: &["user_prompt_id"] };
/// The kinds of tools that the client runs, or that only look something up. One that is not known can act.
const HARMLESS: [&str; 8] = [
    FUNCTIONS,
    "computerUse",
    "googleSearch",
    "googleSearchRetrieval",
    "enterpriseWebSearch",
    "googleMaps",
    "fileSearch",
    "retrieval",
];

impl Requests for Gemini {
    fn layout(&self) -> Layout {
        Layout {
            tools_in: Nesting::Groups(FUNCTIONS),
            system_in: Nesting::Member("parts"),
            wrapper: Some(&WRAPPER),
            is_named: is_spelling,
            ..Layout::flat(HISTORY, TOOLS, Some("systemInstruction"))
        }
    }

    fn kind(&self, entry: Value<'_>) -> Kind {
        let is_result = |(key, value): (Value<'_>, Value<'_>)| {
            !value.is_null() && (spells(&key.bytes()[1..key.bytes().len() - 1], RESULT) || key.is(RESULT))
        };
        match entry.get("role").and_then(Value::text).as_deref() {
            Some(b"model" | b"assistant") => Kind::Assistant,
            _ if entry.elements_of("parts").flat_map(Value::members).any(is_result) => Kind::ToolResult,
            _ => Kind::User,
        }
    }

    fn likeness(&self, body: &Object) -> Option<Likeness> {
        body.get(HISTORY).or(body.object(WRAPPER.key).get(HISTORY)).map(|_| Likeness::Certain)
    }

    /// What an explicit cache declares does not show in the request.
    fn acting_tools(&self, request: &Request) -> Vec<String> {
        let unseen =
            member(&request.fields, CACHE).map(|_| "the tools that an explicit cache may hold".into());
        groups(&request.fields).iter().flat_map(acting).chain(unseen).collect()
    }

    fn resumes_work(&self, _request: &Request) -> bool {
        false
    }
}

/// Each has a member for each kind of tool in it.
pub(super) fn groups(fields: &Object) -> Vec<Object> {
    let lone = fields.get(TOOLS).filter(|tools| tools.is_object());
    fields.elements(TOOLS).iter().chain(lone).map(Json::object).collect()
}

/// The kinds in a group that can act.
pub(super) fn acting(group: &Object) -> Vec<String> {
    let acts = |(kind, tool): &(&Json, &Json)| {
        **tool != Json::NULL && !HARMLESS.iter().any(|it| is_spelling(kind, it))
    };
    group.members().filter(acts).filter_map(|(kind, _)| kind.text().map(Into::into)).collect()
}
