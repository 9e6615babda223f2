//! A stream means the same wherever the network cuts it.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::wire::sse::Parser;

use crate::wire::seeded;

const MESSAGES: &str = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":3}}}

: comment
event: content_block_start
data:{"type":"content_block_start","index":0,
data: "content_block":{"type":"text","text":"é"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\ud83d"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\ude00"}}

data: {"type":"message_stop"}"#;
const RESPONSES: &str = r#"data: {"type":"response.output_item.done","item":{"content":[{"type":"output_text","text":"é😀"}]}}

data: {"type":"response.completed","response":{"usage":{"input_tokens":3}}}
"#;
const CHAT: &str = r#"data: {"choices":[{"delta":{"content":"é\ud83d"}}]}

data: {"choices":[{"delta":{"content":"\ude00"},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":3}}

data: [DONE]

"#;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_chunking_and_line_ending_give_the_same_reply(
        (api, stream) in select(&[(Api::Messages, MESSAGES), (Api::Responses, RESPONSES), (Api::Chat, CHAT)][..]),
        ending in select(&["\n", "\r\n", "\r"][..]),
        mark in select(&["", "\u{feff}"][..]),
        sizes in vec(0..12usize, 0..120),
    ) {
        let stream = mark.to_owned() + &stream.replace('\n', ending);
        let (mut rest, mut parser, mut reply) = (stream.as_bytes(), Parser::default(), Reply::new(api));
        for size in sizes.into_iter().chain([usize::MAX]) {
            let chunk = rest.split_off(..size.min(rest.len())).unwrap();
            parser.push(chunk, |data| drop(reply.event(&data.bytes)));
        }
        parser.finish().and_then(|data| reply.event(&data.bytes));
        prop_assert!(reply.succeeded());
        prop_assert_eq!(reply.text(), "é😀");
        prop_assert_eq!(reply.progress.usage.unwrap().total().input, 3);
    }
}
