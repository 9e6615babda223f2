//! What Bedrock puts around a model's API: its paths, its frames and its errors.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::HeaderMap;

use super::common::decoded;
use super::reply::Failure;
use crate::wire::event_stream::{Frame, Parser};
use crate::wire::json::{Json, Object};

pub const INVOKE: [&str; 2] = ["invoke", "invoke-with-response-stream"];
pub const CONVERSE: [&str; 2] = ["converse", "converse-stream"];
pub const COUNT: [&str; 1] = ["count-tokens"];
/// Holds an event of the model's own API, in a frame of InvokeModel.
const INNER: &str = "bytes";

/// The model in `path`, if that ends in one of these verbs.
pub fn model(path: &str, verbs: &[&str]) -> Option<String> {
    let (rest, verb) = path.trim_end_matches('/').rsplit_once('/')?;
    Some(decoded(verbs.contains(&verb).then(|| rest.rsplit_once("/model/"))??.1))
}

pub fn error_code(headers: &HeaderMap) -> Option<String> {
    headers.get("x-amzn-errortype")?.to_str().ok()?.split(':').next().map(Into::into)
}

pub fn error_message(body: &Object) -> Option<String> {
    body.string("message").or_else(|| body.string("Message"))
}

fn inner(payload: &Object) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(&*payload.text(INNER)?).ok()
}

/// The event in a frame: the model's own, or else the payload as the one member of an object, under the frame's name.
pub fn event(frame: &Frame) -> Result<Option<Bytes>, Failure> {
    let payload = Object::parse(&frame.payload).unwrap_or_default();
    if let Some(code) = frame.header(":exception-type").or(frame.header(":error-code")) {
        let message = error_message(&payload).or(frame.header(":error-message").map(Into::into));
        return Err(Failure::new(Some(code.into()), message.unwrap_or_default()));
    }
    Ok(frame.header(":event-type").and_then(|name| match name {
        "chunk" => inner(&payload).map(Bytes::from),
        _ => Some(Json::from(Object::default().with(name, payload)).bytes().clone()),
    }))
}

/// `stream` with each event edited. It ends before a frame that cannot be read.
pub fn edited(stream: &[u8], edit: impl Fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut frames = Vec::new();
    let _ = Parser::default().push(stream, |frame| {
        let outer = Object::parse(&frame.payload).unwrap_or_default();
        frames.extend(match inner(&outer).map(|event| BASE64_STANDARD.encode(edit(&event))) {
            Some(event) => frame.with_payload(Json::from(outer.with(INNER, event.as_str())).bytes()),
            None => frame.with_payload(&edit(&frame.payload)),
        });
    });
    frames
}
