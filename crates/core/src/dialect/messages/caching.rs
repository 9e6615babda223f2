//! Anthropic's cache, which works block by block.

use super::Messages;
use crate::dialect::caching::{Caching, Field};
use crate::dialect::common::{self, blocks, canonical};
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::digest::Digest;

const KEYED_OPTIONS: [Field; 7] = [
    ("speed", r#""standard""#),
    ("tool_choice.type", r#""auto""#),
    ("tool_choice.name", ""),
    ("thinking.type", r#""disabled""#),
    ("thinking.budget_tokens", ""),
    ("output_config.effort", r#""high""#),
    ("output_config.format", ""),
];

impl Caching for Messages {
    fn keyed_options(&self) -> &'static [Field] {
        &KEYED_OPTIONS
    }

    fn are_copies(&self, a: &Item, b: &Item) -> bool {
        let bare = |item: &Item| -> Vec<Digest> {
            let blocks = blocks(&item.json.object()).into_iter();
            blocks
                .map(|block| canonical::digest(&block.object().without(&["caller", "citations"]).into()))
                .collect()
        };
        a.kind == Kind::Assistant && bare(a) == bare(b)
    }

    fn adds_blocks(&self, old: &Item, new: &Item) -> bool {
        common::adds_blocks(old, new)
    }

    fn drops_attribution(&self, request: &Request) -> bool {
        common::is_for_claude(request)
    }

    fn keys_on_images(&self) -> bool {
        true
    }
}
