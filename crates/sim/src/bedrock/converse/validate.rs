//! What Converse refuses before the model sees the request.

use super::member;
use crate::fault::{Fault, refuse_if};
use crate::json::Json;
use crate::options::Options;

const BLOCKS: &str = "audio cachePoint citationsContent document guardContent image reasoningContent searchResult \
    text toolResult toolUse video";

pub(super) fn validate(body: &Json, options: &Options) -> Result<(), Fault> {
    let messages = body["messages"].items();
    refuse_if(
        messages.first().is_none_or(|first| first.role() != "user"),
        "A conversation must start with a user message.",
    )?;
    refuse_if(
        options.alternate_roles && messages.windows(2).any(|pair| pair[0].role() == pair[1].role()),
        "A conversation must alternate between user and assistant roles.",
    )?;
    refuse_if(
        body["toolConfig"].is_set() && body["toolConfig"]["tools"].items().is_empty(),
        "Value at 'toolConfig.tools' failed to satisfy constraint: Member must have length greater than or equal to 1",
    )?;
    blocks(&body["system"], "system")?;
    let mut open = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let (content, path) = (&message["content"], format!("messages.{index}.content"));
        refuse_if(content.items().is_empty(), format_args!("The content field at {path} is empty."))?;
        blocks(content, &path)?;
        let ids = |kind| content.items().iter().filter_map(move |block| block[kind]["toolUseId"].as_str());
        refuse_if(
            !body["toolConfig"].is_set() && ids("toolUse").chain(ids("toolResult")).next().is_some(),
            "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
        )?;
        open.retain(|call| !ids("toolResult").any(|result| result == *call));
        refuse_if(
            !open.is_empty(),
            format_args!("Expected toolResult blocks at {path} for the following Ids: {}", open.join(", ")),
        )?;
        open.extend(ids("toolUse"));
    }
    Ok(())
}

fn blocks(list: &Json, path: &str) -> Result<(), Fault> {
    for (index, block) in list.items().iter().enumerate() {
        let known = block
            .fields()
            .iter()
            .filter(|(name, value)| value.is_set() && BLOCKS.split(' ').any(|kind| kind == name));
        refuse_if(
            known.count() != 1,
            format_args!(
                "ContentBlock object at {path}.{index} must set one of the following keys: {BLOCKS}."
            ),
        )?;
        let (kind, value) = member(block);
        refuse_if(
            kind == "text" && value.str().trim().is_empty(),
            format_args!("The text field in the ContentBlock object at {path}.{index} is blank."),
        )?;
    }
    Ok(())
}
