//! A chunk size and a stream: chunking changes no event, and a reply replays as valid JSON.

#![no_main]

use bytes::Bytes;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::wire::json::Json;
use sidewire_core::wire::sse::Parser;

fn events(stream: &[u8], size: usize) -> Vec<Bytes> {
    let (mut parser, mut events) = (Parser::default(), Vec::new());
    for chunk in stream.chunks(size) {
        parser.push(chunk, |data| events.push(data.bytes));
    }
    events.extend(parser.finish().map(|data| data.bytes));
    events
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&size, stream)) = data.split_first() else { return };
    let whole = events(stream, usize::MAX);
    assert_eq!(events(stream, usize::from(size) + 1), whole);
    for api in [Api::Messages, Api::Responses, Api::Chat] {
        let mut reply = Reply::new(api);
        whole.iter().for_each(|data| drop(reply.event(data)));
        reply.text();
        let body = Bytes::from_static(br#"{"store":false,"messages":[],"input":[]}"#);
        let request = Request::parse(api, &body, None).expect("it has a history");
        for item in reply.replay(&request).unwrap_or_default().items {
            assert!(Json::parse(item.bytes().clone()).is_ok(), "{item:?}");
        }
    }
});
