//! Reads that fall short of the last prompt and are no miss. The upstream's counts are scripted.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sidewire_sim::Api;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, serve};
use crate::misses::{causes, change_the_day};

/// The causes found in a conversation that gets these replies. `between` runs before each turn but the first.
async fn found(api: Api, model: &str, replies: Vec<Value>, between: fn(&mut Dialogue)) -> String {
    let (turns, replies) = (replies.len(), Arc::new(Mutex::new(replies.into_iter())));
    let answer = async move || axum::Json(replies.lock().unwrap().next().unwrap());
    let gateway = Gateway::to(&serve(answer).await).await;
    let mut agent = Dialogue::with_system(&gateway, api, "Monday").header("x-opencode-session-id", "s");
    agent.fields["model"] = model.into();
    for _ in 0..turns {
        agent.say("more").await;
        between(&mut agent);
    }
    causes(&gateway, turns).await
}

fn response(item: &str, prompt: u64, read: u64) -> Value {
    json!({"output": [{"type": item}], "usage": {"input_tokens": prompt, "input_tokens_details": {"cached_tokens": read}}})
}

fn message(block: &str, written: u64, read: u64) -> Value {
    json!({"content": [{"type": block}],
           "usage": {"input_tokens": 3, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}})
}

#[tokio::test]
async fn what_hosted_tools_add_to_a_turn_is_not_expected_of_the_next_but_the_prefix_is() {
    for (read, expected) in [(8192, "- - -"), (0, "- - provider")] {
        let replies = vec![
            response("message", 8000, 0),
            response("web_search_call", 31_000, 7936),
            response("message", 12_000, read),
        ];
        assert_eq!(found(Api::Responses, "gpt-5", replies, |_| ()).await, expected);
        let replies = vec![
            message("text", 8000, 0),
            message("server_tool_use", 4000, 16_000),
            message("text", 5000, read),
        ];
        assert_eq!(found(Api::Messages, "claude-sonnet-5-5", replies, |_| ()).await, expected);
    }
}

#[tokio::test]
async fn a_compaction_that_the_provider_starts_is_a_cold_start() {
    let replies = vec![
        response("message", 50_000, 0),
        response("compaction", 51_000, 49_920),
        response("message", 6000, 0),
    ];
    assert_eq!(found(Api::Responses, "gpt-5", replies, |_| ()).await, "- - -");
    let replies = vec![message("text", 50_000, 0), message("compaction", 2000, 0), message("text", 3000, 0)];
    assert_eq!(found(Api::Messages, "claude-sonnet-5-5", replies, |_| ()).await, "- - -");
}

#[tokio::test]
async fn a_server_that_counts_no_cached_tokens_has_no_miss_whatever_its_model_is_called() {
    let reply = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 9000}});
    assert_eq!(found(Api::Chat, "deepseek-r1:8b", vec![reply; 2], change_the_day).await, "- -");
}

#[tokio::test]
async fn an_unknown_model_may_round_its_read_and_is_told_of_system_text_that_prevents_any() {
    let replies = |read| vec![response("message", 5100, 0), response("message", 6000, read)];
    assert_eq!(found(Api::Responses, "local", replies(4864), |_| ()).await, "- -");
    assert_eq!(found(Api::Responses, "local", replies(2048), |_| ()).await, "- provider");
    assert_eq!(found(Api::Responses, "local", replies(0), |_| ()).await, "- -");
    assert_eq!(found(Api::Responses, "local", replies(0), change_the_day).await, "- system_text");
}
