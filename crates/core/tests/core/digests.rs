//! What does and does not count as the same item.

use sidewire_core::dialect::Api;
use sidewire_core::wire::digest::Digest;

use crate::wire::request;

fn digest(item: &str) -> Digest {
    request(Api::Messages, format!(r#"{{"messages":[{item}]}}"#)).history[0].digest
}

#[test]
fn spelling_markers_and_the_order_of_protocol_keys_do_not_count() {
    for (a, b) in [
        (r#"{"role":"user","content":"é/"}"#, r#"{ "content" : "\u00e9\/", "r\u006fle":"user" }"#),
        (r#"{"content":"a"}"#, r#"{"content":[{"text":"a","type":"text","cache_control":{}}]}"#),
        (
            r#"{"content":"a"}"#,
            r#"{"content":[{"type":"input_text","text":"a","prompt_cache_breakpoint":{}}]}"#,
        ),
        (
            r#"{"content":[{"id":"1","input":{"a":[1]}}]}"#,
            r#"{"content":[{"input":{ "a": [ 1 ] },"id":"1"}]}"#,
        ),
        (r#"{"content":"😀"}"#, r#"{"content":"\ud83d\ude00"}"#),
    ] {
        assert_eq!(digest(a), digest(b), "{a} and {b}");
    }
}

#[test]
fn whatever_the_model_reads_counts() {
    for (a, b) in [
        (r#"{"content":"a b"}"#, r#"{"content":"ab"}"#),
        (r#"{"content":"\ud83d"}"#, r#"{"content":"\ud83e"}"#),
        (r#"{"content":"\ud83d"}"#, r#"{"content":"\ufffd"}"#),
        (r#"{"content":"a"}"#, r#"{"content":[{"type":"text","text":"a","citations":[1]}]}"#),
        (r#"{"content":[1,2]}"#, r#"{"content":[12]}"#),
        (r#"{"a":"bc"}"#, r#"{"ab":"c"}"#),
        (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
        (r#"{"input":{"a":1,"b":2}}"#, r#"{"input":{"b":2,"a":1}}"#),
        (r#"{"input":{"a":1.10}}"#, r#"{"input":{"a":1.1}}"#),
        (r#"{"input":{"cache_control":1}}"#, r#"{"input":{}}"#),
        (r#"{"function":{"parameters":{"a":1,"b":2}}}"#, r#"{"function":{"parameters":{"b":2,"a":1}}}"#),
    ] {
        assert_ne!(digest(a), digest(b), "{a} and {b}");
    }
}
