//! Requests that a provider refuses.

mod common;

use common::*;
use serde_json::json;
use sidewire_sim::Sim;

#[tokio::test]
async fn messages_refuses_malformed_conversations() {
    let sim = Sim::start().await;
    let system = json!({"role": "system", "content": "note"});
    let thinking =
        json!({"type": "thinking", "thinking": "", "signature": "x", "cache_control": {"type": "ephemeral"}});
    let call = assistant([tool_use("t")]);
    let cases = [
        (json!([user("a"), call, user("b")]), "without `tool_result` blocks"),
        (json!([user("a"), call, user([text("b"), tool_result("t")])]), "without `tool_result` blocks"),
        (json!([user([tool_result("t")])]), "unexpected tool_use_id"),
        (json!([user("a"), call, user([tool_result("t")]), call]), "must be unique"),
        (json!([user(vec![marked("a", "5m"); 5])]), "A maximum of 4 blocks"),
        (json!([user([marked("a", "5m"), marked("b", "1h")])]), "must not come after"),
        (json!([user("")]), "must be non-empty"),
        (json!([user("a"), assistant([thinking]), user("b")]), "cache_control: Extra inputs"),
        (json!([user("a"), assistant("b")]), "prefill"),
        (json!([system, user("a")]), "must follow a user turn"),
        (json!([user("a"), system, user("b")]), "followed by an assistant turn"),
    ];
    for (messages, fragment) in cases {
        refused(&sim, MESSAGES, claude(messages), fragment).await;
    }
    let trailing = claude([user("a"), system]);
    accepted(&sim, MESSAGES, &trailing).await;
    refused(&sim, MESSAGES, with(&trailing, "model", "claude-sonnet-5"), "Unexpected role").await;
    refused(&sim, MESSAGES, with(&trailing, "context_management", json!({})), "Extra inputs").await;
    refused(&sim, MESSAGES, trailing.to_string().replace("note", r"\ud83d"), "not valid JSON").await;
}

#[tokio::test]
async fn the_top_level_marker_takes_a_slot_unless_its_block_is_marked() {
    let sim = Sim::start().await;
    let automatic = |blocks, ttl| {
        with(&claude([user(blocks)]), "cache_control", json!({"type": "ephemeral", "ttl": ttl}))
    };
    let four = vec![marked("a", "5m"); 4];
    accepted(&sim, MESSAGES, automatic(four.clone(), "5m")).await;
    refused(&sim, MESSAGES, automatic(four.clone(), "1h"), "different ttl").await;
    refused(&sim, MESSAGES, automatic([four, vec![text("b")]].concat(), "5m"), "Found 5").await;
}

#[tokio::test]
async fn effort_messages_are_exempt_from_placement_until_switched() {
    let sim = Sim::start().await;
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "low"}});
    let body = claude([user("a"), effort, user("b")]);
    accepted(&sim, MESSAGES, &body).await;
    sim.configure(|options| options.exempt_effort_messages = false);
    refused(&sim, MESSAGES, &body, "followed by an assistant turn").await;
}

#[tokio::test]
async fn responses_refuses_malformed_items() {
    let sim = Sim::start().await;
    let call = json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"});
    let cases = [
        (with(&call, "id", "msg_1"), "begins with 'fc_'"),
        (with(&call, "id", format!("fc_{}", "0".repeat(62))), "maximum length 64"),
        (call, "No tool output found for function call c"),
        (
            json!({"type": "function_call_output", "call_id": "c", "output": ""}),
            "No tool call found for function call output",
        ),
        (json!({"type": "reasoning", "id": "rs_1"}), "Item with id 'rs_1' not found"),
        (json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}), "required following item"),
        (assistant([json!({"type": "input_text", "text": "a"})]), "Invalid value: 'input_text'"),
    ];
    for (item, fragment) in cases {
        refused(&sim, RESPONSES, json!({"model": "gpt-5.5", "input": [item, user("a")]}), fragment).await;
    }
    let body = json!({"model": "gpt-5.5", "input": "a"});
    refused(&sim, RESPONSES, with(&body, "max_output_tokens", 15), ">= 16").await;
    refused(&sim, RESPONSES, with(&body, "previous_response_id", "resp_1"), "previous_response_not_found")
        .await;
}

#[tokio::test]
async fn chat_refuses_unpaired_calls_and_missing_deepseek_reasoning() {
    let sim = Sim::start().await;
    let chat = |messages| json!({"model": "deepseek-v4-pro", "messages": messages});
    let call = json!({"role": "assistant", "tool_calls": [{"id": "c"}]});
    let result = json!({"role": "tool", "tool_call_id": "c", "content": "done"});
    refused(&sim, CHAT, chat(json!([user("a"), call, user("b")])), "must be followed by tool messages").await;
    refused(&sim, CHAT, chat(json!([user("a"), result])), "must be a response").await;

    let mut body = chat(json!([user("a"), call, result]));
    accepted(&sim, CHAT, &body).await;
    body["tools"] = json!([{"type": "function", "function": {"name": "read"}}]);
    refused(&sim, CHAT, &body, "must be passed back to the API").await;
    body["messages"][1]["reasoning_content"] = "".into();
    accepted(&sim, CHAT, &body).await;
}

#[tokio::test]
async fn overflow_is_a_400_except_in_a_responses_stream() {
    let sim = Sim::start().await;
    sim.configure(|options| options.context_window = 100);
    let body = claude([user(filler(100))]);
    refused(&sim, MESSAGES, &body, "prompt is too long: 107 tokens > 100 maximum").await;
    refused(&sim, CHAT, &body, "context_length_exceeded").await;
    let body = json!({"model": "gpt-5.5", "input": filler(100)});
    refused(&sim, RESPONSES, &body, "context_length_exceeded").await;
    let last = events(&accepted(&sim, RESPONSES, with(&body, "stream", true)).await).pop().unwrap();
    assert_eq!(last["type"], "response.failed");
    assert_eq!(last["response"]["error"]["code"], "context_length_exceeded");
}
