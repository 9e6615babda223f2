//! Verifies replayed thinking blocks.
//!
//! A signature is bound to the account, the model, everything but thinking that precedes it, and the
//! thinking block before it. So thinking can be removed from the front or the end, not the middle.

use serde_json::{Value, json};

use super::Claude;
use crate::fault::Fault;
use crate::json::Json;
use crate::seal::{Seal, digest};
use crate::stage::Request;

pub(super) struct Verifier<'a> {
    request: &'a Request<'a>,
    /// What a thinking block at the current place would be bound to.
    pub seal: Seal,
    pub transformations: Vec<Value>,
}

impl<'a> Verifier<'a> {
    /// The order of `tools` does not count.
    pub fn new(request: &'a Request<'a>, tools: &[Json]) -> Self {
        let mut tools: Vec<_> = tools.iter().map(|tool| tool.unordered().to_string()).collect();
        tools.sort_unstable();
        let seal = Seal { prefix: digest(tools.concat()), ..Seal::new(request.account, request.model()) };
        Self { request, seal, transformations: Vec::new() }
    }

    pub fn extend(&mut self, role: &str, block: &Json) {
        self.seal.prefix = digest(format!("{}{role}{}", self.seal.prefix, block.unordered()));
    }

    /// Whether the model sees the block.
    pub fn admit(&mut self, block: &Json, path: &str) -> Result<bool, Fault> {
        if !self.request.options.verify_signatures {
            return Ok(true);
        }
        let invalid =
            |detail| Fault::invalid(format!("{path}: Invalid `signature` in `thinking` block{detail}"));
        let signature = block["signature"].as_str().unwrap_or(block["data"].str());
        let seal = Seal::open(signature, block["thinking"].str()).ok_or_else(|| invalid(""))?;
        let behaviour = self.request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"].as_str();
        let drops = behaviour == Some("drop_block");
        let reason = if seal.account != self.seal.account {
            if !drops {
                return Err(invalid(". The block is bound to a different organization."));
            }
            Some("organization_binding_mismatch")
        } else if seal.model != self.seal.model {
            Some("model_binding_mismatch")
        } else if self.prefix_holds(&seal) {
            None
        } else if drops {
            Some("prefix_binding_mismatch")
        } else if behaviour.is_some() || self.request.options.enforce_prefix_binding {
            return Err(invalid(". The block is bound to a different conversation."));
        } else {
            self.report("thinking_mismatch_allowed", path, "prefix_binding_mismatch");
            None
        };
        match reason {
            Some(reason) => self.report("thinking_dropped", path, reason),
            None => self.seal.previous = digest(signature),
        }
        Ok(reason.is_none())
    }

    fn prefix_holds(&self, seal: &Seal) -> bool {
        let chained = seal.previous == self.seal.previous || self.seal.previous == digest("");
        !Claude::named(self.request.model()).binds_thinking_to_prefix()
            || (seal.prefix == self.seal.prefix && chained)
    }

    fn report(&mut self, kind: &str, path: &str, reason: &str) {
        self.transformations.push(json!({"type": kind, "path": path, "reason": reason}));
    }
}
