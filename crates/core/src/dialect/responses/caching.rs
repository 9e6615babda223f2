//! OpenAI's cache, which takes an agent's copy of an output item for the item itself.

use super::Responses;
use crate::dialect::caching::{Caching, Field};
use crate::dialect::continuation::Continuation;
use crate::dialect::openai;
use crate::dialect::request::{Item, Request};

impl Caching for Responses {
    fn keyed_options(&self) -> &'static [Field] {
        &openai::KEYED_OPTIONS
    }

    fn forgets_reasoning(&self, request: &Request) -> bool {
        request.fields.object("reasoning").is("context", "current_turn")
    }

    fn are_copies(&self, a: &Item, b: &Item) -> bool {
        a.kind.is_dialogue() && self.projection(&a.json) == self.projection(&b.json)
    }
}
