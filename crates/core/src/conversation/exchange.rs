//! One relayed request and its reply. The reply may begin before the request has been read to the end, so either
//! half may be missing.

use std::sync::Arc;

use super::{Baseline, Context, Transcript};
use crate::agent::Purpose;
use crate::budget::{Excess, Held};
use crate::dialect::reply::Reply;
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId};
use crate::reader::ReplyReader;
use crate::record::{Ending, Record};

pub(crate) struct Exchange {
    pub id: ExchangeId,
    pub head: Arc<Head>,
    pub record: Record,
    pub request: Option<Understood>,
    pub reader: Option<ReplyReader>,
}

/// A request that has been parsed and given to a conversation.
pub(crate) struct Understood {
    pub conversation: ConversationId,
    pub purpose: Purpose,
    pub transcript: Transcript,
    /// That of its newest attempt.
    pub context: Context,
    pub baseline: Baseline,
    /// For its index, which it keeps whatever becomes of the conversation.
    pub(super) _index: Held,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stage {
    pub has_begun: bool,
    pub has_ended: bool,
}

impl Exchange {
    pub fn reply(&self) -> Option<&Reply> {
        self.reader.as_ref().map(|reader| &reader.reply)
    }

    /// Why a model request that the provider has answered has no figures, or none that can be compared.
    pub fn why_unread(&self, ending: Ending) -> Option<String> {
        let is_answered = self.record.status.is_some_and(|status| (200..300).contains(&status));
        let is_counted = self.record.not_compared.is_some_and(|excess| excess != Excess::Encoding);
        if self.head.api.is_none() || !is_answered || (is_counted && self.record.usage.is_some()) {
            return None;
        }
        let is_read = |reply: &Reply| reply.progress.begun || reply.progress.end.is_some();
        let what = match ending {
            _ if self.request.is_none() => "a request to",
            Ending::Complete | Ending::NotAnalysed if !self.reply().is_some_and(is_read) => "a reply from",
            _ => return None,
        };
        Some(format!("sidewire could not read {what} {}", self.head.url.host_str()?))
    }

    pub(super) fn stage(&self) -> Stage {
        let progress = self.reply().map(|reply| &reply.progress);
        Stage {
            has_begun: progress.is_some_and(|progress| progress.begun),
            has_ended: progress.is_some_and(|progress| progress.end.is_some()),
        }
    }
}
