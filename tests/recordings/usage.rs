//! The ledger shows the usage that real providers reported.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::data::{Exchange, streams};
use crate::stage::Stage;

fn tokens([input, cache_read, cache_write, output]: [u64; 4]) -> Value {
    json!({"input": input, "cache_read": cache_read, "cache_write": cache_write, "output": output})
}

fn reported(exchange: &Exchange) -> Value {
    let mut usage = Value::Null;
    for event in exchange.events() {
        let places = [&event["message"]["usage"], &event["response"]["usage"], &event["usage"]];
        for (key, value) in places.into_iter().filter_map(Value::as_object).flatten() {
            if !value.is_null() {
                usage[key] = value.clone();
            }
        }
    }
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    if usage.is_null() {
        return usage;
    }
    if exchange.path.ends_with("/messages") {
        let calls = usage["iterations"].as_array().cloned().unwrap_or(vec![usage]);
        let keys =
            ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"];
        return tokens(keys.map(|key| calls.iter().map(|call| count(&call[key])).sum()));
    }
    let (prompt, output) = if exchange.path.ends_with("/completions") {
        ("prompt_tokens", "completion_tokens")
    } else {
        ("input_tokens", "output_tokens")
    };
    let details = &usage[format!("{prompt}_details")];
    let (read, written) = (count(&details["cached_tokens"]), count(&details["cache_write_tokens"]));
    tokens([count(&usage[prompt]) - read - written, read, written, count(&usage[output])])
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn usage_is_right_on_every_recording() {
    let (mut stage, streams) = (Stage::new().await, streams());
    let all = || streams.iter().flat_map(|(name, exchanges)| exchanges.iter().map(move |one| (name, one)));
    for (name, exchange) in all() {
        assert!(stage.play(exchange).await.response == exchange.response, "{name}");
    }
    let rows = stage.rows().await;
    assert_eq!((streams.len(), rows.len()), (42, 66));
    let mut last = BTreeMap::new();
    for ((name, exchange), row) in all().zip(&rows) {
        assert_eq!(row["usage"], reported(exchange), "{name}");
        last.insert(name.as_str(), &row["usage"]);
    }
    for (name, read_by_eye) in [
        ("anthropic-compaction", tokens([60_385 + 612, 0, 0, 522 + 2819])),
        ("anthropic-web-search-tool", tokens([15_665, 0, 0, 795])),
        ("anthropic_compaction_usage_with_cache_streaming", tokens([100 + 181, 55_096, 0, 83 + 8])),
        ("deepseek-reasoning", tokens([18, 0, 0, 219])),
        ("openai-text", tokens([16, 0, 0, 300])),
        ("openai_responses_prompt_cache_e2e", tokens([8, 4012, 0, 5])),
        ("openai-error", Value::Null),
    ] {
        assert_eq!(*last[name], read_by_eye, "{name}");
    }
}
