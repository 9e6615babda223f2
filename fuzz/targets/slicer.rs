//! A request body and, after a NUL, its predecessor: the slicer agrees with `serde_json` on what is JSON, a
//! predecessor changes nothing, and whatever was understood can be forked.

#![no_main]

use bytes::Bytes;
use serde::de::IgnoredAny;
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::fork::{Fork, Mismatch};
use sidewire_core::wire::json::Json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut halves = data.splitn(2, |&byte| byte == 0).map(Bytes::copy_from_slice);
    let body = halves.next().unwrap_or_default();
    let before = halves.next().unwrap_or_else(|| body.clone());
    assert_eq!(Json::parse(body.clone()).is_ok(), serde_json::from_slice::<IgnoredAny>(&body).is_ok());
    for api in [Api::Messages, Api::Responses, Api::Chat] {
        let plain = Request::parse(api, &body, None).ok();
        let predecessor = Request::parse(api, &before, None).ok();
        assert_eq!(Request::parse(api, &body, predecessor.as_ref()).ok(), plain);
        let Some(request) = plain.filter(|request| !request.history.is_empty()) else { continue };
        sidewire_core::agent::location::directory(&request);
        let fork = Fork::new(request.into(), &Reply::new(api), "why?").body();
        assert!(matches!(fork, Ok(_) | Err(Mismatch::Markers(_))), "{fork:?}");
    }
});
