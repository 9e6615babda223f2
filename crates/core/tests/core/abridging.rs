//! A reply of any size or shape has its usage read.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderMap;
use proptest::prelude::*;
use proptest::sample::select;
use serde::de::IgnoredAny;
use sidewire_core::budget::Budget;
use sidewire_core::dialect::Api;
use sidewire_core::reader::ReplyReader;
use sidewire_core::wire::document::Collector;

use crate::wire::{request, seeded};

/// With `@` for more members of the reply's content, and `#` for more events before the last.
const REPLIES: [(Api, &str, &str); 5] = [
    (
        Api::Messages,
        r#"{"content":[{@"type":"text","text":"a"}],"usage":{"input_tokens":3,"output_tokens":7}}"#,
        "",
    ),
    (
        Api::Messages,
        r#"data: {"type":"message_start","message":{@"usage":{"input_tokens":3}}}#data: {"type":"message_delta","usage":{"output_tokens":7}}"#,
        r#"{"type":"content_block_start","index":N,"content_block":{"type":"text","text":"a"}}"#,
    ),
    (
        Api::Responses,
        r#"#data: {"type":"response.completed","response":{"output":[{@"id":"a"}],"usage":{"input_tokens":3,"output_tokens":7}}}"#,
        r#"{"type":"response.output_item.done","output_index":N,"item":{}}"#,
    ),
    (
        Api::Chat,
        r#"#data: {"choices":[{"delta":{@"content":"a"},"finish_reason":"stop"}],"usage":{"prompt_tokens":3,"completion_tokens":7}}"#,
        r#"{"choices":[{"delta":{"reasoning_details":[{"data":N}]}}]}"#,
    ),
    (
        Api::Gemini,
        r#"#data: {"candidates":[{"content":{@"parts":[{"text":"a"}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":7}}"#,
        r#"{"candidates":[{"content":{"parts":[{"inlineData":N}]}}]}"#,
    ),
];

fn assert_only_usage_is_kept(api: Api, headers: &HeaderMap, body: &[u8]) {
    let mut reader = ReplyReader::new(api, 200, headers);
    body.chunks(10_000).for_each(|chunk| reader.push(chunk.to_vec().into(), drop));
    reader.finish();
    let tokens = reader.reply.progress.usage.as_ref().expect("it has its usage").total();
    assert_eq!((tokens.input, tokens.output), (3, 7), "{api:?}");
    assert!(reader.reply.replay(&request(api, r#"{"messages":[],"input":[],"contents":[]}"#)).is_none());
    assert!(reader.reply.footprint() < 1 << 20);
}

#[test]
fn a_reply_with_too_many_values_or_parts_keeps_its_usage_and_no_content() {
    let many = format!(r#""many":[{}0],"#, "0,".repeat(110_000));
    for (api, reply, event) in REPLIES {
        assert_only_usage_is_kept(
            api,
            &HeaderMap::new(),
            reply.replace('#', "\n\n").replace('@', &many).as_bytes(),
        );
        if !event.is_empty() {
            let events =
                (0..12_000).map(|at| format!("\n\ndata: {}\n\n", event.replace('N', &at.to_string())));
            let reply = reply.replace('@', "").replace('#', &events.collect::<String>());
            assert_only_usage_is_kept(api, &HeaderMap::new(), reply.as_bytes());
        }
    }
}

#[test]
fn a_compressed_reply_past_the_size_limit_keeps_its_usage() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let (start, end) = REPLIES[0].1.split_once('@').unwrap();
    let body =
        [gzip(&format!("{start}\"")), gzip(&"x".repeat(1 << 20)).repeat(33), gzip(&format!("\":0,{end}"))];
    let headers = HeaderMap::from_iter([(http::header::CONTENT_ENCODING, "gzip".parse().unwrap())]);
    assert_only_usage_is_kept(Api::Messages, &headers, &body.concat());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_abridged_document_is_well_formed_and_has_its_last_member_however_it_was_cut(
        text in select(&["x", r"\n", r"\ud83d\ude00", r"\\", "\\\"]},", "é"][..]),
        length in 0..1500usize,
        wrappings in prop::collection::vec(select(&["[@]", r#"{"a":@}"#, "[1 , @]"][..]), 0..24),
        (open, member, close) in select(&[("[", "@,", "0]"), ("{", r#""k":@,"#, r#""k":0}"#)][..]),
        members in 0..12usize,
        piece in 1..3000usize,
    ) {
        let value = wrappings.iter().fold(format!("\"{}\"", text.repeat(length)), |it, around| around.replace('@', &it));
        let document = format!(r#"{{"a":{open}{}{close},"model":"m"}}"#, member.replace('@', &value).repeat(members));
        let abridged = |piece| {
            let mut collector = Collector::new(&Budget::default(), 0);
            document.as_bytes().chunks(piece).for_each(|piece| collector.push(piece));
            collector.finish().bytes
        };
        let bytes = abridged(piece);
        prop_assert!(serde_json::from_slice::<IgnoredAny>(&bytes).is_ok() && bytes.ends_with(br#","model":"m"}"#), "{:?}", bytes);
        prop_assert_eq!(bytes, abridged(usize::MAX));
    }
}
