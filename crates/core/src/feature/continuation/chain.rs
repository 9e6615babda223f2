//! Sending only what is new, on an API that continues by handle.
//!
//! A [`Chain`] is what the provider holds after a reply, as digests. It yields a [`Delta`] only for a request that is
//! that history plus at least one entry, under the same options.

use bytes::Bytes;

use crate::dialect::continuation::{Continuation, Via};
use crate::dialect::reply::{End, Reply};
use crate::dialect::request::{Item, Kind, Request};
use crate::wire::digest::Digest;

/// Why a request is sent in full.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Break {
    #[error("the model changed")]
    Model,
    #[error("the options, tools or instructions changed")]
    Options,
    #[error("the earlier history changed")]
    Prefix,
    #[error("the last reply did not come back as it was given")]
    Output,
    #[error("the request adds nothing")]
    NothingNew,
    #[error("the last reply had no id")]
    NoHandle,
    #[error("the last reply failed, was cut or was empty")]
    Unfinished,
    #[error("a relay might drop the last reply's reasoning")]
    Translated,
}

/// It holds a handle, so it has no `Debug`.
pub struct Chain {
    pub via: Via,
    handle: String,
    model: Option<String>,
    options: Digest,
    input: Vec<Digest>,
    /// Projections.
    output: Vec<Digest>,
    /// The prompt tokens that the next request must exceed.
    floor: u64,
}

pub struct Delta {
    pub body: Bytes,
    /// How many leading entries it leaves out.
    pub omitted: usize,
    /// The digest of the handle that it continues.
    pub(super) parent: Digest,
    floor: u64,
}

impl Chain {
    /// `request` is the whole one that `reply` answers, whichever form of it was sent.
    pub fn after(via: Via, request: &Request, reply: &Reply) -> Result<Self, Break> {
        let dialect = request.api.dialect().continuation().ok_or(Break::NoHandle)?;
        let output = reply.output();
        if reply.progress.end != Some(End::Finished) || output.is_empty() {
            return Err(Break::Unfinished);
        }
        // LiteLLM keeps such a reply without its reasoning, and the token counts need not show that.
        if via == Via::Socket && output.iter().any(|item| dialect.is_translated(item)) {
            return Err(Break::Translated);
        }
        let usage = reply.progress.usage.as_ref().filter(|_| dialect.only_grows(request, &output));
        Ok(Self {
            via,
            handle: reply.progress.handle.clone().filter(|id| !id.is_empty()).ok_or(Break::NoHandle)?,
            model: request.model(),
            options: options(request),
            input: request.history.iter().map(|item| item.digest).collect(),
            output: output.iter().map(|item| dialect.projection(item)).collect(),
            floor: usage.map_or(0, |usage| usage.last().prompt()),
        })
    }

    pub fn delta(&self, request: &Request) -> Result<Delta, Break> {
        let dialect = request.api.dialect().continuation().ok_or(Break::Model)?;
        if request.model() != self.model {
            return Err(Break::Model);
        }
        if options(request) != self.options {
            return Err(Break::Options);
        }
        let (input, rest) = request.history.split_at_checked(self.input.len()).ok_or(Break::Prefix)?;
        if !input.iter().map(|item| &item.digest).eq(&self.input) {
            return Err(Break::Prefix);
        }
        let (output, new) = rest.split_at_checked(self.output.len()).ok_or(Break::Output)?;
        if !output.iter().map(|item| dialect.projection(&item.json)).eq(self.output.iter().copied()) {
            return Err(Break::Output);
        }
        if new.is_empty() {
            return Err(Break::NothingNew);
        }
        Ok(Delta {
            body: dialect.body(self.via, request, new, Some(&self.handle)),
            parent: Digest::of_parts([&self.handle]),
            omitted: input.len() + output.len(),
            floor: self.floor.saturating_sub(droppable(dialect, input, new)),
        })
    }
}

impl Delta {
    /// Whether the provider counted so few tokens that it cannot have had the history.
    pub fn fell_short(&self, reply: &Reply) -> bool {
        let prompt = reply.progress.usage.as_ref().map(|usage| usage.last().prompt());
        prompt.is_some_and(|prompt| (1..=self.floor).contains(&prompt))
    }
}

fn options(request: &Request) -> Digest {
    let prompt = request.tools.iter().chain(&request.system).map(|item| item.digest);
    Digest::of_parts(prompt.chain([request.options_digest()]))
}

/// At most this many tokens leave the prompt, on models that forget a turn's reasoning when the user speaks.
fn droppable(dialect: &dyn Continuation, earlier: &[Item], new: &[Item]) -> u64 {
    if !new.iter().any(|item| item.kind == Kind::User) {
        return 0;
    }
    let turn = earlier.iter().rev().take_while(|item| item.kind != Kind::User);
    turn.filter(|item| item.kind == Kind::Assistant)
        .map(|item| dialect.reasoning_tokens(item))
        .fold(0, u64::saturating_add)
}

fn continuation_of(request: &Request) -> &'static dyn Continuation {
    request.api.dialect().continuation().expect("only eligible requests are continued or probed for")
}

/// The whole of `request`, so that it starts a chain.
pub(crate) fn in_full(via: Via, request: &Request) -> Bytes {
    continuation_of(request).body(via, request, &request.history, None)
}

/// What the model sees when `request` goes as a delta on `reply`: the provider's own items stand where the agent has
/// its copies of them. `before` is what it saw for that reply.
pub fn context(request: &Request, before: &Request, reply: &Reply) -> Request {
    let output: Vec<Item> = reply.output().into_iter().map(|json| Item::new(request.api, json)).collect();
    let mut context = request.clone();
    for (copy, held) in context.history.iter_mut().zip(before.history.iter().chain(&output)) {
        // The agent's bytes are kept where they do, so that no earlier body stays alive for one slice.
        if copy.digest != held.digest {
            copy.clone_from(held);
        }
    }
    context
}

/// The two requests that show whether a route honours handles. The second is far shorter than the first, so it is
/// counted as longer only if it inherits the first.
pub fn probe(via: Via, like: &Request, first: Option<&str>) -> Bytes {
    let filler =
        "This line only gives the request a measurable length. ".repeat(if first.is_some() { 0 } else { 8 });
    continuation_of(like).probe(via, like, &format!("{filler}Reply with OK."), first)
}
