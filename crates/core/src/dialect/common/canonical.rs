//! An item's canonical form: two items have one digest when they reach the model as the same thing.
//!
//! The form ignores white space, the choice of escapes, cache markers, the key order of the protocol's own
//! wrapping, and whether text is a string or a single text block. It keeps number text, repeated keys, and key
//! order inside everything else, which covers schemas and tool inputs: a model reads those as written.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::{TEXT_TYPES, arguments, markers};
use crate::wire::digest::{Digest, Hasher};
use crate::wire::json::{Json, Object, Tape, Value};

/// The protocol nests no deeper than this; below it, values count as written.
const ENVELOPE_DEPTH: u8 = 8;

pub fn digest(item: &Json) -> Digest {
    digest_of(Tape::default().of(item))
}

pub fn digest_of(item: Value<'_>) -> Digest {
    let mut hash = Hasher::default();
    write_envelope(&mut hash, item, ENVELOPE_DEPTH);
    hash.finish()
}

fn write_envelope(hash: &mut Hasher, value: Value<'_>, depth: u8) {
    if depth > 0 && value.is_array() {
        hash.syntax(b"[");
        for element in value.elements() {
            write_envelope(hash, element, depth - 1);
            hash.syntax(b",");
        }
        hash.syntax(b"]");
    } else if depth > 0 && value.is_object() {
        let mut members: Vec<_> = unmarked(value).collect();
        members.sort_by(|a, b| a.0.cmp(&b.0));
        hash.syntax(b"{");
        for (key, value) in members {
            hash.text(&key);
            match sole_text(&key, value) {
                Some(text) => hash.json(text),
                None if nests(&key) => write_envelope(hash, value, depth - 1),
                None => hash.json(value),
            }
        }
        hash.syntax(b"}");
    } else {
        hash.json(value);
    }
}

fn unmarked(object: Value<'_>) -> impl Iterator<Item = (Cow<'_, [u8]>, Value<'_>)> {
    object.members().filter_map(|(key, value)| Some((key.text().filter(|key| !is_marker(key))?, value)))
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
fn sole_text<'a>(key: &[u8], value: Value<'a>) -> Option<Value<'a>> {
    let mut blocks = matches!(key, b"content" | b"output").then(|| value.elements())?;
    let block = blocks.next().filter(|_| blocks.next().is_none())?;
    let plain = block.get("type").is_some_and(|kind| TEXT_TYPES.iter().any(|text| kind.is(text)));
    block.get("text").filter(|text| plain && text.is_string() && unmarked(block).count() == 2)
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
