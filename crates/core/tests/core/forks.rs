//! A fork only appends, and the check catches one that does anything else.

use serde_json::json;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::fork::{Mismatch, check};

use crate::wire::{appended, bytes, fork, request, sent, whole};

#[test]
fn awkward_json_survives_byte_for_byte() {
    let deep = "[".repeat(20_000) + &"]".repeat(20_000);
    let awkward = format!(
        r#"{{"z":"\ud83d\/", "\udc00":1e400,"a":1.10,"a":123456789012345678901234567890,"content":{deep}}}"#
    );
    for (api, key) in [(Api::Messages, "messages"), (Api::Responses, "input"), (Api::Chat, "messages")] {
        let head = format!(r#"{{"x":{awkward},"x":1.0,"tools":[ {awkward} ],"{key}":[{awkward}"#);
        let tail = format!(r#"],"\ud800":{awkward}}}"#);
        let body = fork(api, format!("{head}{tail}"), &Reply::new(api)).body().unwrap();
        assert!(body.starts_with(head.as_bytes()) && body.ends_with(tail.as_bytes()), "{api:?}");
    }
    let call = format!(r#"{{"type":"tool_use","id":"t","name":"n","input":{awkward}}}"#);
    let reply = whole(Api::Messages, format!(r#"{{"content":[{call}]}}"#));
    let body = fork(Api::Messages, r#"{"messages":[]}"#, &reply).body().unwrap();
    assert!(str::from_utf8(&body).unwrap().contains(&call));
}

#[test]
fn the_trailing_configuration_item_stays_and_is_repeated_last() {
    for (api, key, item) in [
        (
            Api::Messages,
            "messages",
            json!({"role": "system", "content": [], "output_config": {"effort": "low"}}),
        ),
        (Api::Responses, "input", json!({"type": "configuration_update", "reasoning": {"effort": "low"}})),
    ] {
        let body = sent(&fork(api, json!({key: [{"role": "user", "content": "a"}, item]}), &Reply::new(api)));
        let [_, kept, turn, question, repeated] = &body[key].as_array().unwrap()[..] else {
            panic!("{body}")
        };
        assert_eq!((kept, repeated), (&item, &item));
        assert_eq!([&turn["role"], &question["role"]], ["assistant", "user"]);
    }
}

#[test]
fn a_trailing_system_message_with_text_is_not_repeated() {
    let observed =
        json!({"messages": [{"role": "user", "content": "a"}, {"role": "system", "content": "b"}]});
    let body = sent(&fork(Api::Messages, observed, &Reply::new(Api::Messages)));
    let roles: Vec<_> = body["messages"].as_array().unwrap().iter().map(|entry| &entry["role"]).collect();
    assert_eq!(roles, ["user", "system", "assistant", "user"]);
}

#[test]
fn a_made_up_turn_says_whether_the_reply_was_unfinished_or_empty() {
    let text = |reply| appended(Api::Messages, json!({}), &reply)[0]["content"][0]["text"].take();
    assert_eq!(text(Reply::new(Api::Messages)), "(This reply is not finished yet.)");
    assert_eq!(text(whole(Api::Messages, json!({"content": []}))), "(This reply had no content.)");
}

#[test]
fn the_check_fails_for_each_defect() {
    let body = |history: &str| {
        format!(
            r#"{{"model":"m","tools":[{{"name":"t"}}],"system":"s","tool_choice":"auto","messages":[{history}]}}"#
        )
    };
    let observed = request(Api::Messages, body(r#""a","b""#));
    let verdict = |body: String| check(&observed, &bytes(body));
    let good = body(r#""a","b","c""#);
    assert_eq!(verdict(good.clone()), Ok(()));
    for (from, to) in [("\"m\"", "\"n\""), ("\"t\"", "\"u\""), ("\"s\"", "\"z\""), ("auto", "none")] {
        assert_eq!(verdict(good.replace(from, to)), Err(Mismatch::Fields), "{from}");
    }
    for (history, at) in [(r#""a","x","c""#, 1), (r#""b","a","c""#, 0), (r#""a""#, 1), (r#""a","b""#, 2)] {
        assert_eq!(verdict(body(history)), Err(Mismatch::History(at)), "{history}");
    }
    let marked = r#",{"content":[{"cache_control":{}}]}"#.repeat(5);
    assert_eq!(verdict(body(&format!(r#""a","b"{marked}"#))), Err(Mismatch::Markers(5)));
    assert!(matches!(verdict(good + "}"), Err(Mismatch::Unreadable(_))));
}
