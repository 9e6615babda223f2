//! Anthropic Messages.

mod claude;
mod compaction;
mod render;
mod reply;
mod thinking;
mod threads;
mod validate;

pub(crate) use claude::Claude;
pub(crate) use reply::reply;
pub(crate) use threads::Threads;

use crate::fault::Fault;
use crate::json::Json;
use crate::stage::{Reading, Request};

pub(crate) fn read(request: &Request) -> Result<Reading, Fault> {
    let messages = messages(request.body);
    compaction::validate(request, &messages)?;
    validate::content(request, &messages)?;
    validate::generation(request, &messages)?;
    render::render(request, &messages)
}

pub(crate) fn count(request: &Request) -> Result<u64, Fault> {
    let messages = messages(request.body);
    validate::content(request, &messages)?;
    Ok(render::render(request, &messages)?.plan.tokens)
}

/// An entry of `messages`, with string content turned into a text block.
struct Message<'a> {
    index: usize,
    role: &'a str,
    blocks: Vec<Json>,
    source: &'a Json,
}

impl Message<'_> {
    fn is_effort_only(&self) -> bool {
        self.role == "system" && self.blocks.is_empty()
    }
}

fn messages(body: &Json) -> Vec<Message<'_>> {
    let messages = body["messages"].items().iter().enumerate();
    messages
        .map(|(index, source)| Message {
            index,
            role: source.role(),
            blocks: source["content"].parts(),
            source,
        })
        .collect()
}

fn betas<'a>(request: &Request<'a>) -> Vec<&'a str> {
    let values = request.headers.get_all("anthropic-beta").iter().filter_map(|value| value.to_str().ok());
    let mut betas: Vec<_> = values.flat_map(|value| value.split(',')).map(str::trim).collect();
    betas.sort_unstable();
    betas
}

fn is_thinking(block: &Json) -> bool {
    matches!(block.kind(), "thinking" | "redacted_thinking")
}
