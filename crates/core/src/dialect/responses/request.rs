//! Reading a request, which may continue an earlier response.

use super::Responses;
use crate::dialect::common::declared::Tool;
use crate::dialect::common::hosted::{self, CHOICE, Unfinished};
use crate::dialect::common::role_kind;
use crate::dialect::delta::Deltas;
use crate::dialect::layout::Layout;
use crate::dialect::openai;
use crate::dialect::request::{Kind, Likeness, Request, Requests};
use crate::wire::json::{Json, Object, Value};

impl Requests for Responses {
    fn layout(&self) -> Layout {
        Layout::flat("input", openai::TOOLS, Some("instructions"))
    }

    fn kind(&self, entry: Value<'_>) -> Kind {
        match entry.get("type").and_then(Value::text).as_deref() {
            None | Some(b"message") => role_kind(entry),
            Some(b"additional_tools") => Kind::Tools,
            Some(b"configuration_update") => Kind::Configuration,
            Some(b"compaction" | b"context_compaction") => Kind::Compaction,
            Some(b"compaction_trigger") => Kind::CompactionTrigger,
            Some(kind) if kind.ends_with(b"_output") => Kind::ToolResult,
            Some(kind) if kind == b"reasoning" || kind.ends_with(b"_call") => Kind::Assistant,
            Some(_) => Kind::Other,
        }
    }

    fn likeness(&self, body: &Object) -> Option<Likeness> {
        body.get("input").map(|_| Likeness::Certain)
    }

    fn acting_tools(&self, request: &Request) -> Vec<String> {
        match allowed_tools(request) {
            Some(allowed) => {
                allowed.iter().map(Tool::new).filter(Tool::can_act).map(|tool| tool.label()).collect()
            }
            None => hosted::acting_tools(request),
        }
    }

    fn resumes_work(&self, request: &Request) -> bool {
        let mut work = Unfinished::default();
        for item in
            request.history.iter().filter(|item| item.mentions("\"program") || item.mentions("\"mcp_"))
        {
            let entry = item.json.object();
            match entry.text("type").as_deref() {
                Some("program") => work.begin(entry.get("call_id")),
                Some("program_output") => work.finish(entry.get("call_id")),
                Some("mcp_approval_response") if entry.get("approve") == Some(&Json::TRUE) => {
                    work.begin(entry.get("approval_request_id"))
                }
                Some("mcp_call") => work.finish(entry.get("approval_request_id")),
                _ => {}
            }
        }
        !work.is_empty()
    }
}

/// The tools to which `request` limits the model, if it does.
pub(super) fn allowed_tools(request: &Request) -> Option<Vec<Json>> {
    let choice = request.fields.object(CHOICE);
    choice.is("type", "allowed_tools").then(|| choice.elements("tools"))
}

/// Nothing but the history is inherited.
impl Deltas for Responses {
    fn parent(&self, fields: &Object) -> Option<String> {
        fields.string("previous_response_id")
    }

    fn is_stored(&self, fields: &Object) -> bool {
        fields.get("store") != Some(&Json::FALSE)
    }

    fn detach(&self, fields: &mut Object) {
        if fields.is("type", "response.create") {
            fields.remove("type");
            fields.set("stream", Json::TRUE);
        }
        ["previous_response_id", "stream_id", "generate", "background"]
            .iter()
            .for_each(|key| fields.remove(key));
    }

    fn uses_provider_conversation(&self, fields: &Object) -> bool {
        fields.get("conversation").is_some()
    }
}
