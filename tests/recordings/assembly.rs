//! Replies of real providers are assembled into what their clients sent back.

use serde_json::Value;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::wire::sse::Parser;

use crate::data::{Exchange, streams};
use crate::meaning::{history, last_turn};

fn assembled(exchange: &Exchange) -> Vec<Value> {
    let api = Api::of_path(&exchange.path).unwrap();
    let mut reply = Reply::new(api);
    if exchange.response.starts_with('{') {
        reply.whole(exchange.status, &exchange.response.clone().into());
    } else {
        Parser::default().push(exchange.response.as_bytes(), |data| drop(reply.event(&data.bytes)));
    }
    let request = Request::parse(api, &exchange.body.clone().into(), None).unwrap();
    let items = reply.replay(&request).unwrap().items;
    items.iter().map(|item| serde_json::from_slice(item.bytes()).unwrap()).collect()
}

/// Where a recorded request departs from the reply before it: one has its quotation marks straightened, and one
/// client sent an item's id as its call id.
const CORRECTIONS: [(&str, &str); 2] = [
    (
        r#"I'll check the capital lookup tool for \"PotatoLand.\""#,
        "I’ll check the capital lookup tool for “PotatoLand.”",
    ),
    ("fc_67e554a1de488191af0831d35cbe082e0794405d35281ae2", "call_kL0PCQV7M2WMoVX8V8OtYSAL"),
];

fn corrected(exchange: &Exchange) -> Value {
    let body = CORRECTIONS.iter().fold(exchange.body.clone(), |body, (from, to)| body.replace(from, to));
    serde_json::from_str(&body).unwrap()
}

#[test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
fn assembled_items_equal_those_in_the_next_recorded_request() {
    let (mut compared, mut different) = (0, Vec::new());
    for (name, exchanges) in streams() {
        for pair in exchanges.windows(2).filter(|pair| pair.iter().all(|exchange| exchange.status == 200)) {
            let (request, next) = (pair[0].request(), corrected(&pair[1]));
            let theirs = last_turn(history(&next).get(history(&request).len()..).unwrap_or_default());
            if theirs.is_empty() {
                continue;
            }
            let ours = last_turn(&assembled(&pair[0]));
            if ours != theirs {
                different.push(format!("{name}:\n{ours:?}\n{theirs:?}"));
            }
            compared += 1;
        }
    }
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert_eq!(compared, 10);
}
