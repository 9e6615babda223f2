//! What a checkpoint holds, which replies make one, and how a host's span is found on the wire.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::checkpoint::compaction::{self, Checkpoint, Span};

use crate::wire::{request, whole};

fn said(role: &str, text: impl ToString) -> Value {
    json!({"role": role, "content": text.to_string()})
}

fn input(items: &[Value]) -> Request {
    request(Api::Responses, json!({"model": "m", "input": items}))
}

fn opaque() -> Value {
    json!({"type": "compaction", "encrypted_content": "x"})
}

fn reply(status: &str, output: &[Value]) -> Reply {
    whole(Api::Responses, json!({"status": status, "output": output}))
}

fn entries(span: &[Value], window: u64) -> Vec<Value> {
    let checkpoint = Checkpoint::adopt("1a", &input(span), &reply("completed", &[opaque()]), window).unwrap();
    serde_json::from_slice(checkpoint.entries().bytes()).unwrap()
}

fn text(entry: &Value) -> &str {
    entry["content"][0]["text"].as_str().unwrap_or_default()
}

#[test]
fn only_a_completed_reply_with_one_whole_compaction_is_adopted() {
    let adopted = |reply: Reply| Checkpoint::adopt("1a", &input(&[]), &reply, 1000).is_some();
    assert!(adopted(reply("completed", &[said("assistant", "hm"), opaque()])));
    assert!(!adopted(reply("incomplete", &[opaque()])));
    assert!(!adopted(reply("completed", &[opaque(), opaque()])));
    assert!(!adopted(reply("completed", &[said("assistant", "hm")])));
    assert!(!adopted(reply("completed", &[json!({"type": "compaction", "encrypted_content": ""})])));
}

#[test]
fn words_are_retained_in_order_without_ids_reasoning_tools_or_instructions() {
    let span = [
        said("developer", "old rules"),
        said("user", "[sidewire checkpoint 0f] portable history"),
        said("user", "first"),
        json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "secret", "summary": [{"text": "hm"}]}),
        json!({"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"}),
        json!({"type": "function_call_output", "call_id": "c", "output": "x".repeat(4000)}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer",
               "content": [{"type": "output_text", "text": "answer", "annotations": []}]}),
        said("user", "second"),
    ];
    let kept = entries(&span, 200_000);
    assert_eq!(kept.iter().map(text).collect::<Vec<_>>(), ["first", "answer", "second", ""]);
    let answer = json!([{"type": "output_text", "text": "answer"}]);
    assert_eq!(
        kept[1],
        json!({"type": "message", "role": "assistant", "phase": "final_answer", "content": answer})
    );
    assert_eq!(kept[3], opaque());
}

#[test]
fn the_newest_are_retained_within_budgets_that_shrink_with_the_window_and_the_span() {
    let turn = |n| ["user", "assistant"].map(|role| said(role, format!("{n} {}", "é".repeat(10_000))));
    for (turns, window, budget) in [(40, 1_000_000, 64_000), (40, 32_000, 8000), (2, 1_000_000, 10_020)] {
        let kept = entries(&(0..turns).flat_map(turn).collect::<Vec<_>>(), window);
        let tokens = |role| kept.iter().filter(move |it| it["role"] == role).map(|it| text(it).len() / 4);
        let (users, answers) = (tokens("user").sum::<usize>(), tokens("assistant").sum::<usize>());
        assert!((budget * 9 / 10..=budget).contains(&(users + answers)), "{users} {answers}");
        assert!(answers <= budget * 3 / 8 && tokens("assistant").all(|each| each <= 3000));
        assert!(text(&kept[kept.len() - 2]).starts_with(&format!("{} ", turns - 1)));
    }
}

#[test]
fn replay_swaps_only_the_opening_message_with_its_own_tag() {
    let checkpoint = Checkpoint::restore("1a", Api::Responses, json!([opaque()]).to_string().into()).unwrap();
    let (tagged, rules) = (said("user", "[sidewire checkpoint 1a] history"), said("developer", "rules"));
    let context = checkpoint.replay(&input(&[rules.clone(), tagged.clone(), tagged.clone()])).unwrap();
    assert_eq!(context.to_bytes(), input(&[rules, opaque(), tagged.clone()]).to_bytes());
    assert!(checkpoint.replay(&input(&[said("user", "[sidewire checkpoint 1ab]")])).is_none());
    assert!(checkpoint.replay(&input(&[said("user", "hi"), said("assistant", "yes"), tagged])).is_none());
}

#[test]
fn a_span_ends_at_the_same_entry_whatever_hooks_did_and_however_often_it_repeats() {
    let history = |words: &str| -> Vec<Value> {
        let role = |word: &str| if word.starts_with('a') { "assistant" } else { "user" };
        words.split(' ').map(|word| said(role(word), word)).collect()
    };
    for (observed, host_request, found) in [
        ("u a u a u a u", "u a u a", Some(("u a u a", true))),
        ("u-added u1 a1 u2", "u1 a1", Some(("u-added u1 a1", true))),
        ("u-x a-x u2", "u1 a1", Some(("u-x a-x", true))),
        ("u-x a1 u2", "u1 a1 u2 a2 u3", Some(("u-x a1 u2 a2 u3", false))),
        ("u-added u1 a-x u2", "u1 a1", None),
    ] {
        let span = Span::of_host_request(input(&history(&format!("{host_request} u-filler")))).unwrap();
        let within = span.within(&input(&history(observed)), &Reply::new(Api::Responses));
        assert_eq!(
            within.map(|span| (span.request.to_bytes(), span.is_observed)),
            found.map(|(words, covered)| (input(&history(words)).to_bytes(), covered))
        );
    }
}

#[test]
fn a_summary_that_quotes_a_tag_does_not_pass_for_a_checkpoint() {
    let content = json!([{"type": "output_text", "text": "[sidewire checkpoint 1a]\nSo far"}]);
    let quoting = reply("completed", &[json!({"type": "message", "role": "assistant", "content": content})]);
    assert_eq!(compaction::summary(&input(&[]), &quoting).unwrap(), "[checkpoint 1a]\nSo far");
}
