//! Encodes a turn as a response and as its stream.

use serde_json::{Value, json};

use crate::fault::Fault;
use crate::stage::{Answer, Event, Reply, deltas};
use crate::turn::Call;

#[derive(Default)]
struct Stream {
    events: Vec<Event>,
    output: Vec<Value>,
}

/// `base` with the fields of `changes` put in.
fn with(base: &Value, changes: Value) -> Value {
    let fields = [base, &changes].into_iter().filter_map(Value::as_object).flatten();
    Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}

impl Stream {
    fn emit(&mut self, kind: &str, fields: Value) {
        let event = Event::new(with(&fields, json!({"type": kind, "sequence_number": self.events.len()})));
        self.events.push(Event { is_text: kind == "response.output_text.delta", ..event });
    }

    /// Starts an item, and gives the fields that place an event inside it.
    fn open(&mut self, item: &Value, unfinished: Value) -> Value {
        let index = self.output.len();
        self.emit(
            "response.output_item.added",
            json!({"output_index": index, "item": with(item, unfinished)}),
        );
        json!({"output_index": index, "item_id": item["id"]})
    }

    fn close(&mut self, item: Value) {
        self.emit("response.output_item.done", json!({"output_index": self.output.len(), "item": item}));
        self.output.push(item);
    }

    fn text(&mut self, stem: &str, place: &Value, field: &str, text: &str) {
        for delta in deltas(text) {
            self.emit(&format!("response.{stem}.delta"), with(place, json!({"delta": delta})));
        }
        self.emit(&format!("response.{stem}.done"), with(place, json!({field: text})));
    }

    fn part(&mut self, part_stem: &str, text_stem: &str, place: &Value, part: &Value) {
        let empty = with(part, json!({"text": ""}));
        self.emit(&format!("response.{part_stem}.added"), with(place, json!({"part": empty})));
        self.text(text_stem, place, "text", part["text"].as_str().unwrap_or_default());
        self.emit(&format!("response.{part_stem}.done"), with(place, json!({"part": part})));
    }

    fn reasoning(&mut self, answer: &Answer, summary: &str) {
        let encrypted = answer.reading.seal.sign(answer.id, "");
        let part = json!({"type": "summary_text", "text": summary});
        let item = json!({"id": format!("rs_{}", answer.id), "type": "reasoning", "summary": [part], "encrypted_content": encrypted});
        // As at OpenAI, only the finished item's content can be replayed.
        let place = self.open(&item, json!({"summary": [], "encrypted_content": encrypted[..32]}));
        self.part(
            "reasoning_summary_part",
            "reasoning_summary_text",
            &with(&place, json!({"summary_index": 0})),
            &part,
        );
        self.close(item);
    }

    fn message(&mut self, answer: &Answer) {
        let cite = |url| json!({"type": "url_citation", "url": format!("{url}?utm_source=openai"), "title": "A simulated page"});
        let cited: Vec<_> =
            answer.turn.found.first().into_iter().flat_map(|url| [cite(url), cite(url)]).collect();
        let part =
            json!({"type": "output_text", "text": answer.turn.text, "annotations": cited, "logprobs": []});
        let item = json!({
            "id": format!("msg_{}", answer.id), "type": "message", "role": "assistant", "status": "completed",
            "phase": if answer.turn.calls.is_empty() { "final_answer" } else { "commentary" }, "content": [part],
        });
        let place = self.open(&item, json!({"status": "in_progress", "content": []}));
        self.part("content_part", "output_text", &with(&place, json!({"content_index": 0})), &part);
        self.close(item);
    }

    fn search(&mut self, answer: &Answer) {
        let includes = |name| answer.body["include"].items().iter().any(|item| item.str() == name);
        let pages = answer.turn.found.iter();
        let mut item = json!({"id": format!("ws_{}", answer.id), "type": "web_search_call", "status": "completed", "action": {"type": "search"}});
        if includes("web_search_call.action.sources") {
            item["action"]["sources"] = pages.clone().map(|url| json!({"type": "url", "url": url})).collect();
        }
        if includes("web_search_call.results") {
            item["results"] =
                pages.map(|url| json!({"type": "image_result", "image_url": format!("{url}.png")})).collect();
        }
        let place = self.open(&item, json!({"status": "in_progress"}));
        self.emit("response.web_search_call.completed", place);
        self.close(item);
    }

    fn compaction(&mut self, answer: &Answer) {
        let content = answer.reading.seal.wrap(answer.id, &answer.turn.text);
        let item =
            json!({"id": format!("cmp_{}", answer.id), "type": "compaction", "encrypted_content": content});
        let place = self.open(&item, json!({"encrypted_content": ""}));
        self.emit("response.compaction.compacting", place);
        self.close(item);
    }

    fn call(&mut self, answer: &Answer, index: usize, call: &Call) {
        let (kind, prefix, field) = if call.custom {
            ("custom_tool_call", "ctc", "input")
        } else {
            ("function_call", "fc", "arguments")
        };
        let mut item = json!({
            "id": format!("{prefix}_{}_{index}", answer.id), "type": kind, "status": "completed",
            "call_id": format!("call_{}_{index}", answer.id), "name": call.name, field: call.input,
        });
        // `functions` is the default namespace, which a call does not name.
        if let Some(namespace) =
            answer.reading.prompt.namespaces.get(&call.name).filter(|name| *name != "functions")
        {
            item["namespace"] = namespace.as_str().into();
        }
        let place = self.open(&item, json!({"status": "in_progress", field: ""}));
        self.text(&format!("{kind}_{field}"), &place, field, &call.input);
        self.close(item);
    }

    /// Gives the response as it stands before any output.
    fn begin(&mut self, id: &str, model: &str) -> Value {
        let response = json!({
            "id": format!("resp_{id}"), "object": "response", "created_at": 0, "status": "in_progress", "model": model,
            "output": [], "usage": null, "error": null, "incomplete_details": null, "service_tier": "default",
        });
        self.emit("response.created", json!({"response": response}));
        self.emit("response.in_progress", json!({"response": response}));
        response
    }
}

fn usage(answer: &Answer) -> Value {
    let usage = answer.bill.usage;
    let mut details = json!({"cached_tokens": usage.cache_read});
    if answer.reading.plan.bills_writes {
        let long = answer.bill.long_write;
        details["cache_write_tokens"] = usage.cache_write.into();
        details["cache_write_tokens_details"] =
            json!({"ttl_30m_tokens": usage.cache_write - long, "ttl_12h_tokens": long});
    }
    json!({
        "input_tokens": usage.prompt(), "input_tokens_details": details,
        "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": answer.turn.thinking_tokens()},
        "total_tokens": usage.prompt() + usage.output,
    })
}

pub(crate) fn reply(answer: &Answer) -> Reply {
    let Answer { turn, reading, .. } = answer;
    let mut stream = Stream::default();
    let started = stream.begin(answer.id, &reading.prompt.model);
    if let Some(summary) = &turn.thinking {
        stream.reasoning(answer, summary);
    }
    if !turn.found.is_empty() {
        stream.search(answer);
    }
    if !turn.text.is_empty() && reading.prompt.compacts {
        stream.compaction(answer);
    } else if !turn.text.is_empty() {
        stream.message(answer);
    }
    for (index, call) in turn.calls.iter().enumerate() {
        stream.call(answer, index, call);
    }
    let incomplete = turn.truncated && reading.max_output != Some(0);
    let status = if incomplete { "incomplete" } else { "completed" };
    let mut whole =
        with(&started, json!({"status": status, "output": stream.output, "usage": usage(answer)}));
    if !turn.found.is_empty() {
        whole["tool_usage"] = json!({"web_search": {"num_requests": 1}});
    }
    if incomplete {
        whole["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    if let Some(tier @ ("flex" | "priority")) = answer.body["service_tier"].as_str() {
        whole["service_tier"] = tier.into();
    }
    if !reading.transformations.is_empty() {
        whole["input_transformations"] = reading.transformations.clone().into();
    }
    stream.emit(&format!("response.{status}"), json!({"response": whole}));
    Reply { events: stream.events, whole }
}

/// The stream of a request that fails after its 200.
pub(crate) fn failure(fault: &Fault) -> Vec<Event> {
    let mut stream = Stream::default();
    let started = stream.begin("failed", "");
    stream.emit("error", fault.openai());
    let failed =
        with(&started, json!({"status": "failed", "error": {"code": fault.code, "message": fault.message}}));
    stream.emit("response.failed", json!({"response": failed}));
    stream.events
}
