//! A scene is one made-up conversation, which settles one check or a few.

use sidewire_core::dialect::Api;
use sidewire_core::dialect::continuation::Via;

use super::agent::{OUTPUT_LIMIT, filler};
use super::check::{Check, Finding, Setback};
use super::context;
use super::cost::Amount;
use super::stage::{SEARCH_LIMIT, Stage};
use super::target::Target;
use super::{cache, search};

/// A turn besides its filler and the replies before it: the tool with the provider's words about tools, the template,
/// and the messages.
const FRAME: u64 = 1500;
/// Of each of the gateway's probes.
const PROBE: Amount = Amount { prompt: FRAME, output: 512, searches: 0 };
/// What no request can limit: the pages that a search gives the model, and the reply of the endpoint that only compacts.
const MOST_UNLIMITED: u64 = 128_000;
/// A turn as it usually is: what stands around its filler, and a short reply with some reasoning.
const USUAL_TURN: Amount = Amount { prompt: 200, output: 50, searches: 0 };
/// As in recordings of OpenAI's.
const USUAL_SEARCH: Amount = Amount { prompt: 10_000, output: 600, searches: 1 };

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Scene {
    #[strum(to_string = "usage, price and the cache")]
    Cache,
    #[strum(to_string = "an idle aside")]
    IdleAside,
    #[strum(to_string = "an aside in mid-turn")]
    MidTurnAside,
    #[strum(to_string = "a deliberate miss")]
    Miss,
    #[strum(to_string = "keep-warm")]
    KeepWarm,
    #[strum(to_string = "continuation over a socket")]
    Socket,
    #[strum(to_string = "continuation with provider storage")]
    Stored,
    #[strum(to_string = "native compaction")]
    Compaction,
    #[strum(to_string = "hosted search")]
    Search,
}

impl Scene {
    pub const ALL: [Self; 9] = [
        Self::Cache,
        Self::IdleAside,
        Self::MidTurnAside,
        Self::Miss,
        Self::KeepWarm,
        Self::Socket,
        Self::Stored,
        Self::Compaction,
        Self::Search,
    ];

    pub fn checks(self) -> &'static [Check] {
        match self {
            Self::Cache => &[Check::Usage, Check::Price, Check::CacheWrite, Check::CacheRead],
            Self::IdleAside => &[Check::IdleAside],
            Self::MidTurnAside => &[Check::MidTurnAside],
            Self::Miss => &[Check::Miss],
            Self::KeepWarm => &[Check::KeepWarm],
            Self::Socket => &[Check::SocketContinuation],
            Self::Stored => &[Check::StoredContinuation],
            Self::Compaction => &[Check::Compaction, Check::Recall],
            Self::Search => &[Check::Search],
        }
    }

    /// Why sidewire has no such feature on the target's API.
    pub fn obstacle(self, target: &Target) -> Option<&'static str> {
        match (self, target.api) {
            (Self::Socket | Self::Stored | Self::Search, api) if api != Api::Responses => {
                Some("only on Responses")
            }
            (Self::Compaction, Api::Chat | Api::Gemini | Api::Converse) => {
                Some("only on Responses and Messages")
            }
            (Self::KeepWarm, Api::Gemini) => Some("not on Gemini"),
            _ => None,
        }
    }

    /// The check without which its own would prove nothing.
    pub fn needs(self) -> Option<Check> {
        match self {
            Self::IdleAside | Self::MidTurnAside | Self::Miss | Self::KeepWarm => Some(Check::CacheRead),
            Self::Socket | Self::Stored => Some(Check::Usage),
            Self::Cache | Self::Compaction | Self::Search => None,
        }
    }

    /// The configuration that it needs.
    pub fn features(self, target: &Target) -> String {
        match self {
            Self::Socket => "continuation.enabled = true".into(),
            Self::Stored => format!(
                "continuation = {{ enabled = true, sockets = false, allow_provider_storage = true, profiles = ['{}/*'] }}",
                target.route
            ),
            Self::Compaction => "compaction.mode = 'native'".into(),
            _ => String::new(),
        }
    }

    /// The most that one try can use of what its requests limit. A request that the provider refuses is free.
    pub fn most(self, words: u64) -> Amount {
        // No tokenizer needs more than a token for two bytes of the filler.
        let turns = |count: u64, words, limit: u64| Amount {
            prompt: count * (filler(words).len() as u64 / 2 + FRAME) + limit * count * (count - 1) / 2,
            output: count * limit,
            searches: 0,
        };
        let plain_turn = turns(1, 0, OUTPUT_LIMIT);
        match self {
            Self::Cache => turns(2, words, OUTPUT_LIMIT),
            // An aside that calls a tool is stopped, perhaps with its second request under way.
            Self::IdleAside | Self::MidTurnAside => turns(3, words, OUTPUT_LIMIT) + plain_turn,
            Self::Miss | Self::KeepWarm => turns(3, words, OUTPUT_LIMIT),
            // A turn or a probe that breaks off is sent once more.
            Self::Socket | Self::Stored => {
                (turns(2, context::WORDS, OUTPUT_LIMIT) + PROBE * 2) * 2 + plain_turn
            }
            // A turn, two forms of compaction, the replay, the same as portable history, and the uncompacted question.
            Self::Compaction => {
                let (first, later) = (turns(1, context::WORDS, context::LIMIT), context::LIMIT * 2);
                (first + Amount { prompt: later, ..Amount::default() }) * 6 + plain_turn
            }
            // The model reads its prompt before the search and after it.
            Self::Search => Amount { searches: 1, ..turns(2, 0, SEARCH_LIMIT) } + plain_turn,
        }
    }

    /// What a try that holds usually pays for at the full rate. Cache reads add little to that.
    pub fn usual(self, words: u64) -> Amount {
        let (turns, uncached) = match self {
            Self::Cache | Self::IdleAside | Self::MidTurnAside | Self::KeepWarm => (2, words),
            Self::Miss => (3, words * 2),
            Self::Socket | Self::Stored | Self::Compaction => (4, context::WORDS * 2),
            Self::Search => return USUAL_SEARCH,
        };
        USUAL_TURN * turns + Amount { prompt: uncached, ..Amount::default() }
    }

    /// What a try can use besides its most.
    pub fn unlimited(self, target: &Target) -> Amount {
        match (self, target.api) {
            (Self::Search, _) => Amount { prompt: MOST_UNLIMITED, ..Amount::default() },
            (Self::Compaction, Api::Responses) => Amount { output: MOST_UNLIMITED, ..Amount::default() },
            _ => Amount::default(),
        }
    }

    /// Adds a finding for each of its checks in turn, as far as it gets.
    pub async fn play(
        self,
        stage: &Stage<'_>,
        take: Take,
        findings: &mut Vec<Finding>,
    ) -> Result<(), Setback> {
        let finding = match self {
            Self::Cache => cache::basics(stage, take, findings).await,
            Self::IdleAside => cache::idle_aside(stage, take).await,
            Self::MidTurnAside => cache::mid_turn_aside(stage, take).await,
            Self::Miss => cache::miss(stage, take).await,
            Self::KeepWarm => cache::keep_warm(stage, take).await,
            Self::Socket => context::continuation(stage, Via::Socket).await,
            Self::Stored => context::continuation(stage, Via::Stored).await,
            Self::Compaction => context::compaction(stage, findings).await,
            Self::Search => search::search(stage).await,
        };
        findings.push(finding?);
        Ok(())
    }
}

/// How one try differs from another.
#[derive(Clone, Copy)]
pub struct Take {
    /// Of a prompt that is meant to be cached.
    pub words: u64,
    /// It gives the provider time to build its cache entry, where agents would too.
    pub is_patient: bool,
}
