//! On-demand compaction: the request for a signed block, and the rules for sending that block back.

use super::{Message, betas};
use crate::fault::{Fault, refuse_if};
use crate::options::Broken;
use crate::seal::Seal;
use crate::stage::Request;

const BETA: &str = "compact-2026-09-04";

fn refuse(broken: bool, code: &str, message: &str) -> Result<(), Fault> {
    refuse_if(broken, message).map_err(|fault| fault.code(format!("compaction_{code}")))
}

pub(super) fn validate(request: &Request, messages: &[Message]) -> Result<(), Fault> {
    let (body, announced) = (request.body, betas(request).contains(&BETA));
    if body["compaction"].is_set() {
        refuse_if(!announced, "compaction: Extra inputs are not permitted")?;
        refuse_if(!request.options.compacts, "compaction: this model does not support it")?;
        let forced = matches!(body["tool_choice"].kind(), "any" | "tool");
        let clashes =
            [&body["context_management"], &body["stop_sequences"], &body["output_config"]["format"]];
        refuse_if(
            forced || clashes.iter().any(|field| field.is_set()),
            "compaction: another field rules it out",
        )?;
        let calls =
            messages.last().is_some_and(|last| last.blocks.iter().any(|block| block.kind() == "tool_use"));
        refuse(calls, "incomplete_turn", "A tool call is unanswered.")?;
    }
    for message in messages {
        for block in message.blocks.iter().filter(|block| block.kind() == "compaction") {
            refuse_if(!announced, "Input tag 'compaction' does not match any of the expected tags")?;
            let alone = message.index == 0 && message.role == "assistant" && message.blocks.len() == 1;
            refuse(!alone, "block_misplaced", "The block must be the first message, on its own.")?;
            let seal = Seal::open(block["signature"].str(), block["content"].str());
            refuse(seal.is_none(), "content_mismatch", "The block was changed.")?;
            let expected = Seal::new(request.account, request.model());
            refuse(
                !seal.is_some_and(|seal| expected.is_peer(&seal))
                    || request.options.broken == Some(Broken::ReplayRefused),
                "signature_invalid",
                "The signature is invalid.",
            )?;
        }
    }
    Ok(())
}
