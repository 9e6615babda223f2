//! The tokens and the cost that a reply reports, however its host spells them.

use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::{Cut, End, Piece, Reply};
use sidewire_core::reader::ReplyReader;
use sidewire_core::usage::Tokens;

use crate::wire::{appended, bytes, streamed, whole};

fn tokens(reply: &Reply) -> [u64; 4] {
    let Tokens { input, cache_read, cache_write, output, .. } =
        reply.progress.usage.as_ref().unwrap().total();
    [input, cache_read, cache_write, output]
}

#[test]
fn what_a_host_counts_apart_is_added_once_on_both_of_openais_apis() {
    for (more, expected) in [
        (json!({"total_tokens": 120, "OUT_details": {"reasoning_tokens": 15}}), [100, 0, 0, 20]),
        (json!({"total_tokens": 135, "OUT_details": {"reasoning_tokens": 15}}), [100, 0, 0, 35]),
        (json!({"total_tokens": 170}), [100, 0, 0, 70]),
        (json!({"total_tokens": 120, "OUT_details": {"reasoning_tokens": 95}}), [100, 0, 0, 115]),
        (json!({"total_tokens": 420, "IN_details": {"audio_tokens": 300}}), [400, 0, 0, 20]),
        (json!({"total_tokens": 120, "IN_details": {"audio_tokens": 30}}), [100, 0, 0, 20]),
        (json!({"total_tokens": 120, "IN_details": {"cached_tokens": 161}}), [100, 161, 0, 20]),
        (json!({"total_tokens": 180, "IN_details": {"cached_tokens": 60}}), [100, 60, 0, 20]),
        (json!({"cache_creation_input_tokens": 30, "IN_details": {"cached_tokens": 60}}), [10, 60, 30, 20]),
        (json!({"cache_read_input_tokens": 60, "IN_details": {"cached_tokens": 0}}), [40, 60, 0, 20]),
        (json!({"prompt_tokens_details": {"cache_creation_input_tokens": 30}}), [70, 0, 30, 20]),
        (json!({"num_cached_tokens": 99}), [1, 99, 0, 20]),
    ] {
        for (api, [prompt, output]) in [
            (Api::Chat, ["prompt_tokens", "completion_tokens"]),
            (Api::Responses, ["input_tokens", "output_tokens"]),
        ] {
            let mut usage: Value =
                more.to_string().replace("IN", prompt).replace("OUT", output).parse().unwrap();
            (usage[prompt], usage[output]) = (100.into(), 20.into());
            assert_eq!(
                tokens(&whole(api, json!({"choices": [], "output": [], "usage": usage}))),
                expected,
                "{usage}"
            );
        }
    }
}

fn messages(start: Value, blocks: usize, delta: Value, usage: Value) -> Reply {
    let block =
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "a"}});
    let mut events = vec![json!({"type": "message_start", "message": {"usage": start}})];
    events.extend(vec![block; blocks]);
    events.extend([
        json!({"type": "message_delta", "delta": delta, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    streamed(Api::Messages, &events)
}

#[test]
fn zeros_in_a_later_event_do_not_replace_real_counts_but_one_zero_can_be_true() {
    let counts = |[input, read, write, output]: [u64; 4]| json!({"input_tokens": input, "cache_read_input_tokens": read, "cache_creation_input_tokens": write, "output_tokens": output});
    for (start, delta, expected) in [
        ([5, 900, 70, 1], [0, 0, 0, 9], [5, 900, 70, 9]),
        ([0, 0, 0, 0], [5, 900, 70, 9], [5, 900, 70, 9]),
        ([905, 0, 0, 1], [0, 905, 0, 9], [0, 905, 0, 9]),
        ([5, 0, 0, 3], [0, 0, 0, 0], [5, 0, 0, 3]),
    ] {
        assert_eq!(tokens(&messages(counts(start), 1, json!({}), counts(delta))), expected);
    }
    let split = |long| json!({"cache_creation_input_tokens": 70, "input_tokens": 5, "cache_creation": {"ephemeral_1h_input_tokens": long}});
    let usage = messages(split(70), 1, json!({}), split(0)).progress.usage.unwrap();
    assert_eq!((usage.total().cache_write_long, usage.lacks_output), (70, true));
    let chunk =
        |prompt| json!({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": prompt}});
    assert_eq!(tokens(&streamed(Api::Chat, &[chunk(0), chunk(7), chunk(0)])), [7, 0, 0, 7]);
}

#[test]
fn only_a_refusal_before_any_output_and_outside_the_billed_categories_is_waived() {
    for (blocks, category, is_waived) in [(0, "cyber", true), (1, "cyber", false), (0, "bio", false)] {
        let delta = json!({"stop_reason": "refusal", "stop_details": {"category": category}});
        let reply = messages(json!({"input_tokens": 18}), blocks, delta, json!({"output_tokens": 5}));
        assert_eq!(reply.progress.usage.unwrap().is_waived, is_waived);
    }
}

#[test]
fn a_stated_cost_is_found_on_every_api_and_a_fee_alone_is_none() {
    for (inside, beside, expected) in [
        (json!({"cost": 0.5, "cost_details": {"upstream_inference_cost": 0.5}}), json!({}), Some(0.5)),
        (
            json!({"cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 2}}),
            json!({}),
            Some(2.25),
        ),
        (json!({"cost": 0, "is_byok": true}), json!({}), None),
        (json!({"cost": 0}), json!({}), Some(0.0)),
        (json!({"cost": {"total_cost": 3}}), json!({}), Some(3.0)),
        (json!({"cost_in_usd_ticks": 5_000_000_000u64}), json!({}), Some(0.5)),
        (json!({"cost_in_usd_ticks": 0}), json!({}), None),
        (json!({}), json!({"cost": {"usd": 0.5}}), Some(0.5)),
        (json!({}), json!({"copilot_usage": {"total_nano_aiu": 50_000_000_000u64}}), Some(0.5)),
    ] {
        let mut body = beside;
        (body["usage"], body["choices"], body["output"], body["content"]) =
            (inside, json!([]), json!([]), json!([]));
        (body["usage"]["prompt_tokens"], body["usage"]["input_tokens"]) = (9.into(), 9.into());
        for api in [Api::Chat, Api::Responses, Api::Messages] {
            assert_eq!(whole(api, &body).progress.usage.unwrap().reported_cost, expected, "{api:?} {body}");
        }
    }
}

#[test]
fn a_chat_stream_without_a_reason_is_finished_by_its_last_event_and_not_by_breaking_off() {
    let text = json!({"choices": [{"delta": {"content": "a"}, "finish_reason": ""}]}).to_string();
    let empty = json!({"choices": [{"delta": {"content": ""}, "finish_reason": ""}]}).to_string();
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 5}}).to_string();
    let cut = json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{"}}]}}]}).to_string();
    for (events, expected) in [
        (&[&*text, "[DONE]"][..], Some(End::Finished)),
        (&[&text, &empty], Some(End::Finished)),
        (&[&text, &usage], Some(End::Finished)),
        (&[&cut, "[DONE]"], Some(End::Truncated(Cut::Other(String::new())))),
        (&[&empty, &text], None),
        (&[&empty], None),
        (&["[DONE]"], None),
    ] {
        let mut reader = ReplyReader::new(Api::Chat, 200, &Default::default());
        events.iter().for_each(|event| reader.push(bytes(format!("data: {event}\n\n")), drop));
        reader.finish();
        assert_eq!(reader.reply.progress.end, expected, "{events:?}");
    }
}

#[test]
fn content_in_parts_is_the_answer_and_its_thinking_is_sent_back_in_parts() {
    let text = |text| json!({"type": "text", "text": text});
    let thinking = |thought| json!({"type": "thinking", "thinking": [text(thought)]});
    let chunk = |content| json!({"choices": [{"delta": {"content": content}}]}).to_string();
    let mut reply =
        streamed(Api::Chat, &[chunk(json!([thinking("h")])), chunk(json!([thinking("m"), text("2+")]))]);
    assert_eq!(reply.event(&bytes(chunk(json!([text("2")])))), Some(Piece::Text("2".into())));
    [chunk(json!("=4")), "[DONE]".into()].iter().for_each(|event| drop(reply.event(&bytes(event))));
    assert_eq!(reply.text(), "2+2=4");
    assert_eq!(appended(Api::Chat, json!({}), &reply)[0]["content"], json!([thinking("hm"), text("2+2=4")]));
}
