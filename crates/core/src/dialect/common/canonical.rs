//! An item's canonical form: two items have one digest when they reach the model as the same thing.
//!
//! The form ignores white space, the choice of escapes, cache markers, the key order of the protocol's own
//! wrapping, and whether text is a string or a single text block. It keeps number text, repeated keys, and key
//! order inside everything else, which covers schemas and tool inputs: a model reads those as written.

use super::{TEXT_TYPES, arguments, markers};
use crate::wire::digest::{Digest, Hasher};
use crate::wire::json::{Json, Object, unescape};

/// The protocol nests no deeper than this; below it, values count as written.
const ENVELOPE_DEPTH: u8 = 8;

pub fn digest(item: &Json) -> Digest {
    let mut hash = Hasher::default();
    write_envelope(&mut hash, item, ENVELOPE_DEPTH);
    hash.finish()
}

fn write_envelope(hash: &mut Hasher, value: &Json, depth: u8) {
    if depth > 0 && value.is_array() {
        hash.syntax(b"[");
        for element in value.elements() {
            write_envelope(hash, &element, depth - 1);
            hash.syntax(b",");
        }
        hash.syntax(b"]");
    } else if depth > 0 && value.is_object() {
        let object = value.object();
        let mut members: Vec<_> =
            object.members().map(|(key, value)| (unescape(key.bytes()), value)).collect();
        members.retain(|(key, _)| !is_marker(key));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        hash.syntax(b"{");
        for (key, value) in members {
            hash.text(&key);
            match sole_text(&key, value) {
                Some(text) => hash.json(&text),
                None if nests(&key) => write_envelope(hash, value, depth - 1),
                None => hash.json(value),
            }
        }
        hash.syntax(b"}");
    } else {
        hash.json(value);
    }
}

/// A key that only steers caching.
fn is_marker(key: &[u8]) -> bool {
    matches!(key, b"cache_control" | b"prompt_cache_breakpoint")
}

/// A key whose value is more wrapping. Schemas and tool inputs are deliberately not among them.
fn nests(key: &[u8]) -> bool {
    matches!(
        key,
        b"content"
            | b"output"
            | b"summary"
            | b"tool_calls"
            | b"function"
            | b"tools"
            | b"source"
            | b"image_url"
            | b"toolSpec"
            | b"toolUse"
            | b"toolResult"
            | b"reasoningContent"
            | b"reasoningText"
            | b"image"
            | b"document"
            | b"parts"
            | b"functionCall"
            | b"functionResponse"
            | b"inlineData"
    )
}

/// The text of a content list that holds one plain text block, which equals that text as a string.
fn sole_text(key: &[u8], value: &Json) -> Option<Json> {
    if !matches!(key, b"content" | b"output") || !value.is_array() {
        return None;
    }
    let [block] = &value.elements()[..] else { return None };
    let block = block.object().without(&["cache_control", "prompt_cache_breakpoint"]);
    let plain = TEXT_TYPES.iter().any(|kind| block.is("type", kind));
    block.get("text").filter(|text| plain && text.is_string() && block.members().count() == 2).cloned()
}

/// `value` with every object's keys sorted, also in arguments that travel as text, and without markers.
pub fn in_key_order(value: &Json, depth: u8) -> Json {
    let Some(depth) = depth.checked_sub(1) else { return value.clone() };
    if value.is_array() {
        return Json::array(
            &value.elements().iter().map(|element| in_key_order(element, depth)).collect::<Vec<_>>(),
        );
    }
    if !value.is_object() {
        return value.clone();
    }
    let object = value.object().without(&[markers::KEY]);
    let mut members: Vec<_> = object.members().collect();
    members.sort_by_key(|(key, _)| key.bytes());
    let mut sorted = Object::default();
    for (key, value) in members {
        let value = if key.is("arguments") { arguments(Some(value)) } else { value.clone() };
        sorted.push(key.clone(), in_key_order(&value, depth));
    }
    sorted.into()
}
