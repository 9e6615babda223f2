//! OpenAI's output items become valid input again.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;

use crate::wire::{NOT_SEEN, appended, streamed};

fn reply(items: &[Value], end: &str) -> Reply {
    let mut events = Vec::new();
    for (index, item) in items.iter().enumerate().rev() {
        let partial = json!({"type": item["type"], "encrypted_content": "partial"});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": partial}));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": end, "response": {"output": []}}));
    streamed(Api::Responses, &events)
}

#[test]
fn finished_items_are_kept_in_order_and_each_call_gets_its_own_kind_of_output() {
    let mut items = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}),
        json!({"type": "novel", "k": [1]}),
        json!({"type": "function_call", "call_id": "1", "name": "read", "arguments": "{ \"p\": 1 }"}),
        json!({"type": "custom_tool_call", "call_id": "2", "name": "exec", "input": "ls"}),
    ];
    let reply = reply(&items, "response.completed");
    items.push(json!({"type": "function_call_output", "call_id": "1", "output": NOT_SEEN}));
    items.push(json!({"type": "custom_tool_call_output", "call_id": "2", "output": NOT_SEEN}));
    assert_eq!(appended(Api::Responses, json!({"store": false}), &reply), json!(items));
}

#[test]
fn a_truncated_call_is_left_out_with_the_reasoning_that_led_to_it() {
    let items = [
        json!({"type": "message", "role": "assistant", "content": []}),
        json!({"type": "reasoning", "encrypted_content": "sealed"}),
        json!({"type": "function_call", "call_id": "1", "arguments": "{", "status": "incomplete"}),
    ];
    assert_eq!(appended(Api::Responses, json!({}), &reply(&items, "response.incomplete")), json!([items[0]]));
}

#[test]
fn unstored_reasoning_without_content_goes_with_the_ids_that_refer_to_it() {
    let search = json!({"type": "web_search_call", "id": "ws_1"});
    let items = [
        json!({"type": "reasoning", "id": "rs_1"}),
        search.clone(),
        json!({"type": "message", "id": "msg_1"}),
    ];
    let reply = reply(&items, "response.completed");
    assert_eq!(appended(Api::Responses, json!({}), &reply), json!(items));
    assert_eq!(appended(Api::Responses, json!({"store": false}), &reply), json!([{"type": "message"}]));
}

#[test]
fn flat_and_nested_errors_fail_the_reply() {
    let error = json!({"code": "context_length_exceeded"});
    for event in [
        json!({"type": "error", "code": error["code"]}),
        json!({"type": "error", "error": error}),
        json!({"type": "response.failed", "response": {"error": error}}),
    ] {
        assert_eq!(
            streamed(Api::Responses, &[event]).failure().unwrap().code.as_deref(),
            error["code"].as_str()
        );
    }
}
