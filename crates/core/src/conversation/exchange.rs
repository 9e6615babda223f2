//! One relayed request and its reply. The reply may begin before the request has been read to the end, so either
//! half may be missing.

use std::sync::Arc;

use super::{Baseline, Context, Transcript};
use crate::agent::Purpose;
use crate::dialect::reply::Reply;
use crate::head::Head;
use crate::id::{ConversationId, ExchangeId};
use crate::reader::ReplyReader;
use crate::record::Record;

pub(crate) struct Exchange {
    pub id: ExchangeId,
    pub(super) head: Arc<Head>,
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

    pub(super) fn stage(&self) -> Stage {
        let progress = self.reply().map(|reply| &reply.progress);
        Stage {
            has_begun: progress.is_some_and(|progress| progress.begun),
            has_ended: progress.is_some_and(|progress| progress.end.is_some()),
        }
    }
}
