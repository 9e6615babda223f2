//! What the clouds put around an API: paths, binary frames and errors.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::model::cacheable;
use sidewire_core::reader::ReplyReader;
use sidewire_core::usage::Tokens;

use crate::wire::request;

fn frame(headers: &[(&str, &str)], payload: &Value) -> Vec<u8> {
    let header = |(name, value): &(&str, &str)| {
        [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
    };
    let sealed = |bytes: Vec<u8>| {
        let mut checksum = flate2::Crc::new();
        checksum.update(&bytes);
        [bytes, checksum.sum().to_be_bytes().into()].concat()
    };
    let (headers, payload) =
        (Vec::from_iter(headers.iter().flat_map(header)), payload.to_string().into_bytes());
    let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|it| (it as u32).to_be_bytes());
    sealed([sealed(lengths.concat()), headers, payload].concat())
}

fn invoked(events: &[Value]) -> Vec<u8> {
    let chunk = |event: &Value| json!({"bytes": BASE64_STANDARD.encode(event.to_string()), "p": "abc"});
    events.iter().flat_map(|event| frame(&[(":event-type", "chunk")], &chunk(event))).collect()
}

/// A byte at a time.
pub fn read(api: Api, status: u16, body: &[u8]) -> Reply {
    let mut reader = ReplyReader::new(api, status, &HeaderMap::new());
    body.chunks(1).for_each(|byte| reader.push(Bytes::copy_from_slice(byte), drop));
    reader.finish();
    reader.reply
}

fn calling() -> [Value; 3] {
    let call = json!({"type": "tool_use", "id": "t", "name": "write", "input": {}});
    [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 3}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": call}),
        json!({"type": "message_stop"}),
    ]
}

#[test]
fn a_path_gives_its_api_and_model() {
    let profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a1";
    for (path, api, model) in [
        ("/model/us.anthropic.claude-x-v1%3A0/invoke", Api::Messages, Some("us.anthropic.claude-x-v1:0")),
        (&format!("/model/{}/invoke", profile.replace('/', "%2F")), Api::Messages, Some(profile)),
        (&format!("/relay/model/{profile}/converse-stream"), Api::Converse, Some(profile)),
        (
            "/v1/publishers/anthropic/models/claude-x%4020250101:rawPredict",
            Api::Messages,
            Some("claude-x@20250101"),
        ),
        ("/v1beta/models/gemini-x%3AgenerateContent", Api::Gemini, Some("gemini-x")),
        ("/v1internal:streamGenerateContent", Api::Gemini, None),
        ("/openai/deployments/my%20gpt/chat/completions", Api::Chat, Some("my gpt")),
    ] {
        assert_eq!(Api::of_path(path), Some(api), "{path}");
        let sent = request(api, json!({"messages": [], "contents": []})).sent_to(path);
        assert_eq!(sent.model().as_deref(), model);
    }
}

#[test]
fn counting_tokens_and_other_makers_bodies_are_no_turns() {
    for (path, counts) in [
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", true),
        ("/model/anthropic.claude-x/count-tokens", true),
        ("/v1beta/models/gemini-x:countTokens", true),
        ("/v1internal:countTokens", true),
        ("/v1internal:loadCodeAssist", false),
        ("/v1beta/models/gemini-x:embedContent", false),
        ("/model/amazon.titan-embed-text-v2%3A0/invoke", false),
        ("/v1/publishers/mistralai/models/codestral:rawPredict", false),
    ] {
        assert_eq!((Api::of_path(path), Api::counts_tokens(path)), (None, counts), "{path}");
    }
}

#[test]
fn a_refresh_in_a_cloud_keeps_the_form_of_the_body() {
    let mut body =
        json!({"anthropic_version": "vertex-2023-10-16", "stream": true, "max_tokens": 9, "messages": []});
    let refresh = request(Api::Messages, &body).refresh().unwrap();
    body["max_tokens"] = 1.into();
    assert_eq!(refresh, body.to_string());
}

#[test]
fn an_exception_after_some_events_fails_the_reply() {
    let exception = frame(&[(":exception-type", "throttlingException")], &json!({"message": "Wait."}));
    let reply = read(Api::Messages, 200, &[invoked(&calling()[..1]), exception].concat());
    let failure = reply.failure().unwrap();
    assert_eq!((failure.code.as_deref(), &*failure.message), (Some("throttlingException"), "Wait."));
    assert_eq!(reply.progress.usage.unwrap().total().input, 3);
}

#[test]
fn a_stream_with_any_byte_damaged_or_cut_off_never_counts_as_finished() {
    let stream = invoked(&calling());
    assert!(read(Api::Messages, 200, &stream).succeeded());
    for at in 0..stream.len() {
        let mut damaged = stream.clone();
        damaged[at] ^= 0x41;
        assert!(
            !read(Api::Messages, 200, &damaged).succeeded()
                && !read(Api::Messages, 200, &stream[..at]).succeeded()
        );
    }
}

#[test]
fn a_tool_is_renamed_inside_base64_and_the_frames_stay_valid() {
    let renamed = calling().map(|event| event.to_string().replace("write", "withheld").parse().unwrap());
    assert_eq!(Api::Messages.with_tool_renamed(&invoked(&calling()), "write", "withheld"), invoked(&renamed));
}

#[test]
fn googles_error_gives_its_status_its_delay_and_the_quota_that_lasts_longest() {
    let quotas = json!({"violations": [{"quotaId": "TokensPerMinute"}, {"quotaId": "RequestsPerDay"}]});
    let error = json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "No.", "details": [quotas, {"retryDelay": "1.5s"}]});
    for (api, body) in [(Api::Gemini, json!({"error": error})), (Api::Messages, json!([{"error": error}]))] {
        let failure = read(api, 429, body.to_string().as_bytes()).failure().unwrap().clone();
        assert_eq!(
            (failure.code.as_deref(), &*failure.message),
            (Some("RESOURCE_EXHAUSTED"), "No. (RequestsPerDay)")
        );
        assert_eq!(failure.retry_after, Some(Duration::from_millis(1500)));
    }
}

#[test]
fn each_clouds_spelling_has_its_familys_cache() {
    for (model, prompt, expected) in [
        ("gemini-2.5-flash", 2047, 0),
        ("gemini-2.5-flash", 4000, 2976),
        ("models/gemini-3.5-flash", 4000, 0),
        ("us.amazon.nova-pro-v1:0", 4000, 0),
        ("global.anthropic.claude-opus-4-6-v1", 4000, 0),
        ("claude-sonnet-4-5@20250929", 4000, 0),
        ("openai.gpt-5.5", 4000, 2048),
    ] {
        assert_eq!(cacheable(model, Tokens { input: prompt, ..Tokens::default() }), expected, "{model}");
    }
}
