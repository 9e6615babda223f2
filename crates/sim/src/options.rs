//! Settings, and switches for the provider behaviour that is not known for certain.

use std::collections::HashMap;

use crate::quota::Subscription;

/// What becomes of `previous_response_id`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Handles {
    #[default]
    Honoured,
    /// A 200, with the history lost.
    Ignored,
    /// `previous_response_not_found`, whatever the id.
    NotFound,
    /// `unsupported_parameter`, for an organisation whose data may not be kept.
    ZeroDataRetention,
    /// The ChatGPT backend's refusal, whose body has only `detail`.
    UnsupportedParameter,
    /// A relay's refusal, with no code or parameter.
    WebSocketOnly,
    /// llama.cpp's refusal, whose code is a number.
    LlamaCpp,
    /// Only a message that calls the parameter invalid.
    InvalidParameter,
    /// This status and message, with no code or parameter.
    Refused(u16, &'static str),
}

/// How much there is of the stateful search protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alpha {
    Whole,
    /// A relay's imitation, which refuses other commands in prose.
    SearchOnly,
    Missing,
}

/// A rule that sidewire assumes, and that the provider does not keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Broken {
    /// Replies have no token counts.
    NoUsage,
    /// Replies count ten times as many cached tokens as the prompt has.
    ImpossibleUsage,
    /// Nothing is written to the cache, or billed as a write.
    NoWrite,
    /// Writes are billed, and never read.
    NoRead,
    /// An entry becomes readable only with the last event of its reply.
    LateWrite,
    /// Only a prompt that equals an earlier one reads the cache.
    WholePromptOnly,
    /// Once the account has an entry for the model, any prompt is reported as a hit.
    StaleHit,
    /// A request with the least output limit that its API takes gets a 400.
    RefreshRefused,
    /// Such a request reads nothing.
    RefreshMisses,
    /// The model sees nothing of a compaction that is sent back.
    CompactionForgets,
    /// A compaction that is sent back gets a 400, as another account's does.
    ReplayRefused,
    /// A hosted search is answered with no search and no citation.
    NoSearch,
}

/// Changed through [`Sim::configure`](crate::Sim::configure); applies from the next request.
#[derive(Clone, Debug)]
pub struct Options {
    /// The largest prompt, in tokens.
    pub context_window: u64,
    /// The account of each key. A key that is not listed is an account of its own.
    pub accounts: HashMap<String, String>,
    /// The model behind an Azure deployment or a Bedrock profile. One that is not listed is named after its model.
    pub deployments: HashMap<String, String>,
    /// Replies are Copilot's, as they are anyway at its hosts and with its `Copilot-Integration-Id` header.
    pub copilot: bool,
    /// Every account has this quota, which replies report.
    pub subscription: Option<Subscription>,
    /// Cache writes are made, and reported as plain input, as by the ChatGPT backend.
    pub hide_writes: bool,
    /// Real time passes, on top of [`Sim::advance`](crate::Sim::advance).
    pub wall_clock: bool,
    /// Thinking signatures and encrypted reasoning are verified on replay.
    pub verify_signatures: bool,
    /// Responses: compaction items are verified on replay.
    pub verify_compactions: bool,
    /// Responses: upgrades to WebSocket are accepted instead of answered with 426.
    pub websockets: bool,
    /// Responses: upgrades are answered with this status, whatever `websockets` says.
    pub refuse_upgrade: Option<u16>,
    /// Responses: an upgrade's offer of permessage-deflate is accepted.
    pub deflate: bool,
    /// Over HTTP.
    pub handles: Handles,
    pub socket_handles: Handles,
    /// Responses: a streamed request hears that its handle is refused after `response.created`.
    pub handle_errors_in_stream: bool,
    /// Responses: a request without `store: false` is refused, as by the ChatGPT backend.
    pub refuse_store: bool,
    /// Messages: threads are kept instead of refused with `thread_unsupported_request`.
    pub threads: bool,
    /// A compaction trigger, or `compaction` on Messages, is honoured instead of refused.
    pub compacts: bool,
    /// `/responses/compact` exists.
    pub compact_endpoint: bool,
    pub alpha: Alpha,
    pub broken: Option<Broken>,
    /// A cache hit also renews the shorter entries that the request could have read.
    pub renew_shorter_entries: bool,
    /// Messages: editing what precedes a thinking block is refused on models that bind it.
    pub enforce_prefix_binding: bool,
    /// Messages: a system message without content may stand anywhere.
    pub exempt_effort_messages: bool,
    /// Messages: tool results must come first in their turn.
    pub results_before_text: bool,
    /// Messages: tool call ids must be unique.
    pub unique_tool_ids: bool,
    /// Messages: empty text blocks and empty messages are refused.
    pub reject_empty_text: bool,
    /// Messages: models from 4.7 on refuse sampling parameters and thinking budgets.
    pub reject_legacy_options: bool,
    /// Messages: Haiku 5.5 and later strip earlier thinking, as Haiku 4.5 does.
    pub haiku_strips_thinking: bool,
    /// Messages: a change of thinking or effort loses tools and system too.
    pub thinking_invalidates_all: bool,
    /// Messages: a change of betas or `context_management` loses the whole cache.
    pub betas_invalidate: bool,
    /// OpenAI before GPT-5.5, which has 2,048: tokens between cache entries.
    pub openai_interval: u64,
    /// Responses: under `reasoning.context: "current_turn"`, a user turn drops earlier reasoning.
    pub drop_earlier_reasoning: bool,
    /// Responses: another account's reasoning is removed and reported instead of refused.
    pub withhold_foreign_reasoning: bool,
    /// Responses: a call without an output is refused.
    pub reject_unanswered_calls: bool,
    /// Converse: two messages of one role in a row are refused.
    pub alternate_roles: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            context_window: 1_000_000,
            accounts: HashMap::new(),
            deployments: HashMap::new(),
            copilot: false,
            subscription: None,
            hide_writes: false,
            wall_clock: false,
            verify_signatures: true,
            verify_compactions: true,
            websockets: false,
            refuse_upgrade: None,
            deflate: false,
            handles: Handles::Honoured,
            socket_handles: Handles::Honoured,
            handle_errors_in_stream: false,
            refuse_store: false,
            threads: true,
            compacts: true,
            compact_endpoint: true,
            alpha: Alpha::Whole,
            broken: None,
            renew_shorter_entries: false,
            enforce_prefix_binding: true,
            exempt_effort_messages: true,
            results_before_text: true,
            unique_tool_ids: true,
            reject_empty_text: true,
            reject_legacy_options: false,
            haiku_strips_thinking: false,
            thinking_invalidates_all: false,
            betas_invalidate: false,
            openai_interval: 128,
            drop_earlier_reasoning: false,
            withhold_foreign_reasoning: false,
            reject_unanswered_calls: true,
            alternate_roles: true,
        }
    }
}
