//! Which parts of an item are the protocol's own wrapping, as opposed to content that a model reads as written.

use crate::wire::json::Json;

/// A key that only steers caching.
pub fn is_marker(key: &[u8]) -> bool {
    matches!(key, b"cache_control" | b"prompt_cache_breakpoint")
}

/// A key whose value is more wrapping. Schemas and tool inputs are deliberately not among them.
pub fn nests(key: &[u8]) -> bool {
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
    )
}

/// The text of a content list that holds one plain text block, which equals that text as a string.
pub fn sole_text(key: &[u8], value: &Json) -> Option<Json> {
    if !matches!(key, b"content" | b"output") || !value.is_array() {
        return None;
    }
    let [block] = &value.elements()[..] else { return None };
    let block = block.object().without(&["cache_control", "prompt_cache_breakpoint"]);
    let plain = ["text", "input_text", "output_text"].iter().any(|kind| block.is("type", kind));
    block.get("text").filter(|text| plain && text.is_string() && block.members().count() == 2).cloned()
}
