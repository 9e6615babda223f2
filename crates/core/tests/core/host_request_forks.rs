//! Forks that take from a request of the host's own, and forks at a lower effort.

use std::sync::Arc;

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::fork::Fork;

use crate::wire::{NOT_SEEN, fork, request, sent, whole};

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn assistant(content: &Value) -> Value {
    json!({"role": "assistant", "content": content})
}

fn result(id: &str) -> Value {
    json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "real"}]})
}

/// What stands between the reply with this content and the question, given the host's entries after the prompt.
fn gained(content: &Value, hosts: &[Value]) -> Vec<Value> {
    let observed = Arc::new(request(Api::Messages, json!({"messages": [user("a")]})));
    let history = [&[user("a")], hosts, &[user("placeholder")]].concat();
    let host_request = request(Api::Messages, json!({"messages": history}));
    let reply = whole(Api::Messages, json!({"content": content}));
    let body = sent(&Fork::with_gain(observed, &reply, &host_request, "Why?"));
    let [_, replayed, between @ .., question] = &body["messages"].as_array().unwrap()[..] else { panic!() };
    assert_eq!((replayed, &question["content"][0]["text"]), (&assistant(content), &json!("Why?")));
    between.to_vec()
}

#[test]
fn results_and_steers_are_taken_only_when_every_call_is_answered() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "read", "input": {}});
    let calls = json!([call("t1"), call("t2")]);
    let since = [result("t1"), result("t2"), user("a steer")];
    assert_eq!(gained(&calls, &[&[assistant(&calls)], &since[..]].concat()), since);

    let quoting = json!({"role": "user", "content": [{"type": "text", "text": "t2"}]});
    for hosts in
        [vec![], vec![assistant(&calls), result("t1")], vec![assistant(&calls), result("t1"), quoting]]
    {
        assert_eq!(gained(&calls, &hosts)[0]["content"][1]["content"], NOT_SEEN);
    }
}

#[test]
fn a_reply_in_words_is_found_by_its_text() {
    let said = json!([{"type": "text", "text": "done"}]);
    assert_eq!(gained(&said, &[assistant(&said), user("a steer")]), [user("a steer")]);
    for other in ["other words", ""] {
        assert!(gained(&said, &[assistant(&other.into()), user("a steer")]).is_empty());
    }
    assert!(gained(&said, &[user("done"), user("a steer")]).is_empty());
}

#[test]
fn steers_follow_an_unfinished_reply_if_the_observed_end_is_found() {
    let observed = Arc::new(request(Api::Messages, json!({"messages": [user("a")]})));
    for (end, steers) in [("a", vec![user("a steer")]), ("rewritten", vec![])] {
        let history = [user("earlier"), user(end), user("a steer"), user("placeholder")];
        let host_request = request(Api::Messages, json!({"messages": history}));
        let body =
            sent(&Fork::with_gain(observed.clone(), &Reply::new(Api::Messages), &host_request, "Why?"));
        let [_, unfinished, between @ .., _] = &body["messages"].as_array().unwrap()[..] else { panic!() };
        assert_eq!((&unfinished["role"], between), (&json!("assistant"), &steers[..]));
    }
}

#[test]
fn a_rebuilt_fork_replaces_the_last_user_message_and_keeps_its_marker_and_what_trails_it() {
    let marked = json!({"role": "user", "content": [{"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}]});
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "high"}});
    let host_request = json!({"thread": {"type": "create"}, "messages": [user("a"), marked, effort]});
    let body = sent(&Fork::rebuilt(request(Api::Messages, host_request), "Why?").unwrap());
    let mut question = marked;
    question["content"][0]["text"] = "Why?".into();
    assert_eq!(body, json!({"messages": [user("a"), question, effort]}));
    assert!(Fork::rebuilt(request(Api::Messages, json!({"messages": [result("t")]})), "Why?").is_none());
}

#[test]
fn effort_is_lowered_by_a_trailing_item_or_not_at_all() {
    let message = |effort| json!({"role": "system", "content": [], "output_config": {"effort": effort}});
    let update = json!({"type": "configuration_update", "reasoning": {"effort": "low"}});
    for (api, observed, last) in [
        (Api::Messages, json!({"messages": [user("a"), message("high")]}), Some(message("low"))),
        (Api::Messages, json!({"messages": [user("a"), message("low")]}), None),
        (Api::Messages, json!({"output_config": {"effort": "high"}, "messages": [user("a")]}), None),
        (Api::Responses, json!({"model": "gpt-6", "input": [user("a")]}), Some(update)),
        (
            Api::Responses,
            json!({"model": "gpt-6", "reasoning": {"effort": "none"}, "input": [user("a")]}),
            None,
        ),
        (Api::Responses, json!({"model": "gpt-5.6", "input": [user("a")]}), None),
    ] {
        let key = if api == Api::Responses { "input" } else { "messages" };
        let mut fork = fork(api, &observed, &Reply::new(api));
        let mut expected = sent(&fork)[key].as_array().unwrap().clone();
        fork.lower_effort();
        assert_eq!(fork.is_quick(), last.is_some(), "{observed}");
        if let Some(last) = last {
            expected.pop_if(|entry| entry["role"] == "system");
            expected.push(last);
        }
        assert_eq!(sent(&fork)[key], json!(expected));
    }
}

#[test]
fn a_fork_names_the_open_calls_and_moves_on_from_a_stopped_reply() {
    let mut fork = fork(Api::Messages, json!({"messages": [user("a")]}), &Reply::new(Api::Messages));
    let reply = whole(Api::Messages, json!({"content": [{"type": "tool_use", "id": "t", "name": "read"}]}));
    assert_eq!(fork.open_calls(&reply)[0].name, "read");
    fork.advance_stopped("half", "And?");
    assert_eq!(sent(&fork)["messages"][3]["content"][0]["text"], "half\n\n(The user stopped this reply.)");
    assert!(fork.footprint() > fork.body().unwrap().len());
}
