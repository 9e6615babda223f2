//! A reply is charged for what it keeps alive.

use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;

fn footprint(api: Api, opening: &str, delta: &'static str, closing: &str) -> usize {
    let mut reply = Reply::new(api);
    reply.event(&opening.to_owned().into());
    (0..10_000).for_each(|_| drop(reply.event(&delta.into())));
    reply.event(&closing.to_owned().into());
    reply.footprint()
}

#[test]
fn ten_thousand_one_character_deltas_are_charged_about_ten_kilobytes() {
    let block = r#"{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}"#;
    let text = r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"x"}}"#;
    let item =
        format!(r#"{{"type":"response.output_item.done","item":{{"text":"{}"}}}}"#, "x".repeat(10_000));
    let call =
        r#"{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"x"}}]}}]}"#;
    for size in [
        footprint(Api::Messages, block, text, ""),
        footprint(Api::Responses, "", r#"{"type":"response.output_text.delta","delta":"x"}"#, &item),
        footprint(Api::Chat, "", r#"{"choices":[{"delta":{"content":"x"}}]}"#, ""),
        footprint(Api::Chat, "", call, ""),
    ] {
        assert!((10_000..10_500).contains(&size), "{size}");
    }
}

#[test]
fn a_small_slice_is_charged_the_whole_event_that_it_pins() {
    let echo = "x".repeat(50_000);
    let end =
        format!(r#"{{"type":"response.completed","response":{{"instructions":"{echo}","output":[{{}}]}}}}"#);
    assert_eq!(footprint(Api::Responses, "", "", &end), end.len());
    let item = r#"{"type":"response.output_item.done","item":{}}"#;
    assert_eq!(footprint(Api::Responses, item, "", &end), item.len());
}
