//! Gemini's replies, signatures and wrapper, and the copies that agents make of its turns.

use std::sync::Arc;

use serde_json::{Value, json};
use sidewire_core::cause::Cause;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::miss::difference::compare;
use sidewire_core::fork::{Fork, Mismatch, check};

use crate::clouds::read;
use crate::wire::{NOT_SEEN, bytes, fork, request, sent, streamed, whole};

fn turn(role: &str, parts: Value) -> Value {
    json!({"role": role, "parts": parts})
}

fn event(parts: Value, reason: Option<&str>) -> Value {
    json!({"candidates": [{"content": turn("model", parts), "finishReason": reason}], "usageMetadata": {"promptTokenCount": 5}})
}

fn wrapped(prompt_id: &str, contents: Value) -> String {
    let tools = json!([{"functionDeclarations": [{"name": "a"}, {"name": "b"}]}]);
    let request =
        json!({"contents": contents, "tools": tools, "systemInstruction": {"parts": [{"text": "s"}]}});
    format!(r#"{{"project":"p","user_prompt_id":"{prompt_id}","request":{request},"model":"gemini-3-pro"}}"#)
}

#[test]
fn each_signature_stays_on_its_own_part_and_each_call_is_answered() {
    let signed = json!({"text": "c", "thoughtSignature": "one"});
    let first = json!({"functionCall": {"name": "ls", "args": {}}, "thoughtSignature": "two"});
    let second = json!({"functionCall": {"name": "ls", "id": "x"}});
    let last = json!({"text": "", "thoughtSignature": "three"});
    let events = [
        event(json!([{"text": "hm", "thought": true}, {"text": "a"}]), None),
        event(json!([{"text": "b"}, signed, {"text": "d"}]), None),
        event(json!([first, second, {"text": ""}]), None),
        event(json!([last]), Some("STOP")),
    ];
    let reply = streamed(Api::Gemini, &events);
    assert_eq!(reply.text(), "abcd");
    let response = json!({"output": NOT_SEEN});
    let results = json!([{"functionResponse": {"name": "ls", "response": response}},
        {"functionResponse": {"name": "ls", "id": "x", "response": response}}]);
    assert_eq!(
        sent(&fork(Api::Gemini, json!({"contents": []}), &reply))["contents"],
        json!([
            turn("model", json!([{"text": "ab"}, signed, {"text": "d"}, first, second, last])),
            turn("user", results),
            turn("user", json!([{"text": "Why?"}]))
        ])
    );
}

#[test]
fn events_an_array_and_a_wrapper_give_the_same_reply() {
    let events = [event(json!([{"text": "}\"{\\"}]), None), event(json!([{"text": "é]"}]), Some("STOP"))];
    let lines =
        |wrap: fn(&Value) -> Value| events.iter().map(|it| format!("data: {}\r\n\r\n", wrap(it))).collect();
    for body in [lines(Value::clone), lines(|it| json!({"response": it})), format!(" {:#}", json!(events))] {
        let reply = read(Api::Gemini, 200, body.as_bytes());
        assert_eq!((reply.succeeded(), &*reply.text()), (true, "}\"{\\é]"), "{body}");
    }
    assert!(!read(Api::Gemini, 200, format!("[{},", events[0]).as_bytes()).succeeded());
}

#[test]
fn a_reason_after_a_hosted_tools_pass_is_not_the_end() {
    let pass = event(json!([{"executableCode": {"code": "1"}}]), Some("STOP"));
    assert!(!streamed(Api::Gemini, &[&pass]).succeeded());
    assert!(!streamed(Api::Gemini, &[pass, event(json!([{"text": "It is"}]), None)]).succeeded());
}

#[test]
fn a_blocked_prompt_is_a_failure_with_its_reason() {
    let reply = whole(Api::Gemini, json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}));
    assert_eq!(reply.failure().unwrap().code.as_deref(), Some("PROHIBITED_CONTENT"));
}

#[test]
fn usage_has_its_tier_and_keeps_what_hosted_tools_added_out_of_the_prompt() {
    for (key, given, tier) in [
        ("serviceTier", "flex", "flex"),
        ("trafficType", "ON_DEMAND", "standard"),
        ("trafficType", "ON_DEMAND_PRIORITY", "priority"),
    ] {
        let counts = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "toolUsePromptTokenCount": 7,
            "candidatesTokenCount": 2, "thoughtsTokenCount": 3, key: given});
        let usage = whole(Api::Gemini, json!({"usageMetadata": counts})).progress.usage.unwrap();
        assert_eq!((usage.total().input, usage.total().output, usage.last().prompt()), (47, 5, 100));
        assert_eq!(usage.service_tier.as_deref(), Some(tier));
    }
}

#[test]
fn what_a_search_retrieved_is_not_billed_as_input() {
    for (queries, expected) in [(json!(["a", "b"]), (151, 2)), (json!([]), (18_480, 0))] {
        let mut reply = event(json!([{"text": "a"}]), Some("STOP"));
        reply["candidates"][0]["groundingMetadata"] = json!({"webSearchQueries": queries});
        reply["usageMetadata"] = json!({"promptTokenCount": 151, "toolUsePromptTokenCount": 18_329});
        let usage = streamed(Api::Gemini, &[reply]).progress.usage.unwrap();
        assert_eq!((usage.total().input, usage.searches), expected);
    }
}

#[test]
fn a_stream_that_is_cut_before_it_counts_cached_tokens_does_not_count_as_having_read_none() {
    let read =
        |events: &[&Value]| streamed(Api::Gemini, events).progress.usage.map(|it| it.last().cache_read);
    let early = event(json!([{"text": "a"}]), None);
    let mut counted = early.clone();
    counted["usageMetadata"]["cachedContentTokenCount"] = 4.into();
    let end = json!({"candidates": [{"finishReason": "STOP"}]});
    assert_eq!([read(&[&early]), read(&[&early, &counted]), read(&[&early, &end])], [None, Some(4), Some(0)]);
}

#[test]
fn the_wrapper_survives_a_fork_and_a_predecessor_changes_nothing() {
    let [a, b] = ["a", "b"].map(|text| turn("user", json!([{"text": text}])));
    let (before, body) =
        (request(Api::Gemini, wrapped("1", json!([a]))), bytes(wrapped("22", json!([a, b]))));
    let mut after = Request::parse(Api::Gemini, &body, Some(&before)).unwrap();
    assert_eq!(after, Request::parse(Api::Gemini, &body, None).unwrap());
    assert_eq!((after.to_bytes(), after.model().unwrap()), (body, "gemini-3-pro".into()));
    assert_eq!((after.tools.len(), after.system.len()), (2, 1));
    assert_eq!(
        check(&before, &bytes(wrapped("1", json!([a, b])).replace("-pro", ""))),
        Err(Mismatch::Fields)
    );

    after.detach();
    let mut body = sent(&Fork::new(Arc::new(after), &Reply::new(Api::Gemini), "Why?"));
    assert_eq!(body["request"].take()["contents"].as_array().unwrap().len(), 4);
    assert_eq!(body, json!({"project": "p", "model": "gemini-3-pro", "request": null}));
}

#[test]
fn inside_the_wrapper_a_repeated_item_is_not_hashed_again() {
    let body = bytes(wrapped("1", json!([turn("user", json!([{"text": "a"}]))])));
    let mut known = Request::parse(Api::Gemini, &body, None).unwrap();
    let planted = known.tools[0].digest;
    [&mut known.tools[1], &mut known.system[0], &mut known.history[0]]
        .into_iter()
        .for_each(|it| it.digest = planted);
    assert!(Request::parse(Api::Gemini, &body, Some(&known)).unwrap().items().all(|it| it.digest == planted));
}

#[test]
fn an_agents_copy_of_a_turn_is_no_change_and_other_words_or_arguments_are() {
    let with = |parts: Value| {
        request(
            Api::Gemini,
            json!({"contents": [turn("model", parts), turn("user", json!([{"text": "u"}]))]}),
        )
    };
    let original = with(json!([{"text": "hm", "thought": true}, {"text": "a"}, {"text": "b"},
        {"functionCall": {"name": "ls", "args": {"x": 1}}}, {"text": "", "thoughtSignature": "s"}]));
    let cause = |text: &str, x: u64| {
        let call = json!({"function_call": {"id": "ls_1", "name": "ls", "args": {"x": x}}, "thoughtSignature": "skip_thought_signature_validator"});
        compare(&original, &with(json!([{"text": text, "thought": false}, call])))
            .map(|finding| finding.cause)
    };
    assert_eq!(
        [cause("ab", 1), cause("ac", 1), cause("ab", 2)],
        [None, Some(Cause::Replay), Some(Cause::Replay)]
    );
}

#[test]
fn snake_case_is_read_and_another_explicit_cache_is_a_change() {
    let body = json!({"contents": [], "cachedContent": "one", "system_instruction": {"parts": {"text": "Monday"}},
        "tools": [{"function_declarations": [{"name": "a"}, {"name": "b"}]}]});
    for (old, new, cause) in [
        ("Monday", "Friday", Cause::SystemText),
        (r#",{"name":"b"}"#, "", Cause::ToolsRemoved),
        ("one", "two", Cause::Options),
    ] {
        let after = request(Api::Gemini, body.to_string().replace(old, new));
        assert_eq!(compare(&request(Api::Gemini, &body), &after).unwrap().cause, cause);
    }
}

#[test]
fn no_fork_offers_a_hosted_tool_that_can_act_or_that_it_cannot_see() {
    let none = json!({"functionCallingConfig": {"mode": "NONE"}});
    for (key, value) in [
        ("tools", json!([{"codeExecution": {}}])),
        ("tools", json!([{"googleSearch": {}, "url_context": {}}])),
        ("tools", json!({"mcpServers": [{"name": "m"}]})),
        ("cachedContent", json!("cachedContents/a")),
    ] {
        let body = json!({"contents": [], "toolConfig": none, key: value});
        let refusal = fork(Api::Gemini, &body, &Reply::new(Api::Gemini)).body();
        assert!(matches!(refusal, Err(Mismatch::Acts(_))), "{body}");
    }
    let harmless = json!({"contents": [], "tools": [{"codeExecution": null, "google_search": {}}]});
    assert!(fork(Api::Gemini, harmless, &Reply::new(Api::Gemini)).body().is_ok());
}

#[test]
fn an_earlier_call_of_the_same_name_is_not_taken_for_the_reply() {
    let call = turn("model", json!([{"functionCall": {"name": "ls", "args": {}}}]));
    let result = |text: &str| {
        turn("user", json!([{"functionResponse": {"name": "ls", "response": {"output": text}}}]))
    };
    let reply = whole(Api::Gemini, event(call["parts"].clone(), Some("STOP")));
    let (observed, question) =
        (vec![call.clone(), result("old")], vec![turn("user", json!([{"text": "?"}]))]);
    for (gained, seen) in [(vec![], NOT_SEEN), (vec![call.clone(), result("new")], "new")] {
        let [observed, host] = [observed.clone(), [&observed[..], &gained, &question].concat()]
            .map(|contents| request(Api::Gemini, json!({"contents": contents})));
        assert_eq!(
            sent(&Fork::with_gain(Arc::new(observed), &reply, &host, "Why?"))["contents"][3],
            result(seen)
        );
    }
}
