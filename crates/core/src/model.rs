//! What each family of models does differently. These rules shift by model and month, so they are one table.

pub(crate) mod name;

use self::name::Claude;
use crate::usage::Tokens;

/// Trailing items and chat templates cost a few tokens that are never read. Nor is less than 1% worth a word.
const NOISE: u64 = 128;
/// What a host that reports no writes is taken to round its entries down to.
const USUAL_STEP: u64 = 128;
/// Gemini's clean hits read up to 900 tokens less than the prompt, in no fixed block.
const UNREAD_TAIL: u64 = 1024;

/// The first row that a model's name fits is its family.
const FAMILIES: &[(Name, Family)] = &[
    (Name::GptSince(6, 0), Family { takes_configuration: true, ..GPT_WITH_BREAKPOINTS }),
    (Name::GptSince(5, 6), GPT_WITH_BREAKPOINTS),
    (Name::GptSince(5, 5), Family { regime: Regime::Steps { step: 2048, minimum: 1024 }, ..GPT }),
    (Name::GptSince(0, 0), GPT),
    (Name::Has(&["claude", "haiku"]), FORGETFUL_CLAUDE),
    (Name::ClaudeBefore("opus", (4, 5)), FORGETFUL_CLAUDE),
    (Name::ClaudeBefore("sonnet", (4, 6)), FORGETFUL_CLAUDE),
    (Name::Has(&["claude"]), CLAUDE),
    (Name::Starts("gemini-2"), Family { regime: Regime::Implicit { minimum: 2048 }, ..GEMINI }),
    (Name::Starts("gemini"), GEMINI),
    (Name::Has(&["amazon.nova"]), NOVA),
    // Bedrock takes no text beside a result for it.
    (Name::Has(&["meta.llama"]), Family { interjection: Interjection::Refused, ..UNKNOWN }),
    (
        Name::StartsWithoutVendor("deepseek"),
        Family { needs_reasoning: true, interjection: Interjection::Free, ..DEEPSEEK },
    ),
    (Name::Starts("deepseek"), DEEPSEEK),
    // A relay's aliases, such as `claude/sonnet`. Its usage may not show the writes.
    (Name::Anywhere(&["claude", "haiku"]), Family { regime: Regime::Unknown, ..FORGETFUL_CLAUDE }),
    (Name::Anywhere(&["claude"]), Family { regime: Regime::Unknown, ..CLAUDE }),
    (Name::Has(&["qwen3"]), Family { interjection: Interjection::RewritesTurn, ..UNKNOWN }),
    (Name::Has(&["glm"]), Family { interjection: Interjection::RewritesTurn, ..UNKNOWN }),
    // Mistral, Devstral, Codestral and the rest.
    (Name::Has(&["stral"]), Family { interjection: Interjection::Refused, ..UNKNOWN }),
];

const UNKNOWN: Family = Family {
    regime: Regime::Unknown,
    lifetime: None,
    has_other_hosts: true,
    is_claude: false,
    // The templates of most open models do.
    forgets_reasoning: true,
    interjection: Interjection::DropsReasoning,
    needs_reasoning: false,
    takes_configuration: false,
    refuses_old_limit: false,
    caches_across_tool_choice: false,
};
const GPT: Family = Family {
    regime: Regime::Steps { step: 128, minimum: 1024 },
    lifetime: Some(Lifetime::ByRetention { usual: 30, short: 5 }),
    has_other_hosts: false,
    interjection: Interjection::Free,
    refuses_old_limit: true,
    caches_across_tool_choice: true,
    ..UNKNOWN
};
const GPT_WITH_BREAKPOINTS: Family = Family {
    regime: Regime::Reported,
    lifetime: Some(Lifetime::ByOption { usual: 30, long: 720 }),
    forgets_reasoning: false,
    ..GPT
};
const CLAUDE: Family = Family {
    regime: Regime::Reported,
    lifetime: Some(Lifetime::ByMarker { usual: 5, long: 60 }),
    has_other_hosts: false,
    is_claude: true,
    forgets_reasoning: false,
    interjection: Interjection::Free,
    ..UNKNOWN
};
const FORGETFUL_CLAUDE: Family =
    Family { forgets_reasoning: true, interjection: Interjection::DropsReasoning, ..CLAUDE };
const GEMINI: Family = Family {
    regime: Regime::Implicit { minimum: 4096 },
    forgets_reasoning: false,
    interjection: Interjection::Free,
    ..UNKNOWN
};
const NOVA: Family =
    Family { lifetime: Some(Lifetime::ByMarker { usual: 5, long: 5 }), is_claude: false, ..CLAUDE };
const DEEPSEEK: Family = Family { regime: Regime::Steps { step: 64, minimum: 0 }, ..UNKNOWN };

pub(crate) struct Family {
    regime: Regime,
    /// `None` where the provider publishes none.
    pub lifetime: Option<Lifetime>,
    /// Anyone may serve it, with a cache that works otherwise than its maker's.
    pub has_other_hosts: bool,
    /// It caches only at Anthropic's markers.
    pub is_claude: bool,
    /// A user's message may make it forget the reasoning of the turn before.
    pub forgets_reasoning: bool,
    pub interjection: Interjection,
    /// It refuses an assistant turn without reasoning once tools are in use.
    pub needs_reasoning: bool,
    /// It takes a change of options as a history entry, even from an agent that sends none.
    pub takes_configuration: bool,
    /// It refuses the older of the fields for the output limit, as OpenAI's reasoning models do.
    pub refuses_old_limit: bool,
    /// OpenAI leaves the choice of tools out of the cache key. Other hosts of its APIs promise nothing.
    pub caches_across_tool_choice: bool,
}

/// What a user's message in the middle of a tool loop is known to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interjection {
    Free,
    /// The prompt changes from the turn's first reasoning on.
    DropsReasoning,
    /// It changes from the turn's first reply on, which loses even an empty block of reasoning.
    RewritesTurn,
    /// None may follow a tool's result.
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Regime {
    /// Writes are billed and reported, so usage says exactly what is cached.
    Reported,
    /// Writes are free and unreported. Prompts of at least `minimum` tokens are cached in whole steps.
    Steps {
        step: u64,
        minimum: u64,
    },
    /// Writes are free and unreported, and no hit is promised. One leaves the end of the prompt unread.
    Implicit {
        minimum: u64,
    },
    Unknown,
}

/// How a request chooses the lifetime of its cache entry, and the choices in minutes.
#[derive(Clone, Copy)]
#[expect(clippy::enum_variant_names)]
pub(crate) enum Lifetime {
    ByMarker { usual: u64, long: u64 },
    ByOption { usual: u64, long: u64 },
    ByRetention { usual: u64, short: u64 },
}

/// A test of a model's name. A vendor's prefix, as in `openai/gpt-5`, is no part of the name.
enum Name {
    GptSince(u32, u32),
    ClaudeBefore(&'static str, (u32, u32)),
    Has(&'static [&'static str]),
    Starts(&'static str),
    /// As at its maker's own API.
    StartsWithoutVendor(&'static str),
    /// In the name or in the prefix.
    Anywhere(&'static [&'static str]),
}

impl Name {
    fn fits(&self, model: &str) -> bool {
        let name = model.rsplit('/').next().unwrap_or(model);
        match *self {
            Self::GptSince(major, minor) => {
                gpt_version(name).is_some_and(|version| version >= (major, minor))
            }
            Self::ClaudeBefore(line, version) => {
                Claude::of(name).is_some_and(|claude| claude.line == line && claude.version < version)
            }
            Self::Has(parts) => parts.iter().all(|part| name.contains(part)),
            Self::Starts(start) => name.starts_with(start),
            Self::StartsWithoutVendor(start) => name == model && name.starts_with(start),
            Self::Anywhere(parts) => parts.iter().all(|part| model.contains(part)),
        }
    }
}

fn gpt_version(name: &str) -> Option<(u32, u32)> {
    // Bedrock's names start with a region and the maker.
    let rest = name.rsplit("openai.").next()?.strip_prefix("gpt-")?;
    let mut parts = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.split('.');
    Some((parts.next()?.parse().ok()?, parts.next().and_then(|minor| minor.parse().ok()).unwrap_or(0)))
}

impl Family {
    pub fn of(model: &str) -> &'static Self {
        let model = model.to_ascii_lowercase();
        FAMILIES.iter().find(|(name, _)| name.fits(&model)).map_or(&UNKNOWN, |(_, family)| family)
    }

    /// Whether entries are written only where the request says, or at the ends of messages.
    pub fn has_breakpoints(&self) -> bool {
        self.regime == Regime::Reported
    }

    /// Whether a request that keeps the prefix may read none of it, with nobody at fault.
    pub fn may_miss_freely(&self) -> bool {
        matches!(self.regime, Regime::Implicit { .. })
    }

    /// How many tokens short a hit may be.
    pub fn slack(&self) -> u64 {
        if self.may_miss_freely() { UNREAD_TAIL } else { 0 }
    }
}

/// Relays and clouds put a prefix before Anthropic's names.
pub(crate) fn is_named_as_at_anthropic(model: &str) -> bool {
    model.starts_with("claude")
}

/// Whether anything is known of how the model caches.
pub(crate) fn is_known(model: &str) -> bool {
    Family::of(model).regime != Regime::Unknown
}

/// The part of a prefix of `tokens` that can have an entry.
pub(crate) fn whole_steps(model: &str, tokens: u64) -> u64 {
    match Family::of(model).regime {
        Regime::Steps { step, .. } => tokens / step * step,
        Regime::Implicit { .. } => tokens.saturating_sub(UNREAD_TAIL),
        Regime::Reported | Regime::Unknown => tokens,
    }
}

/// Whether a host whose reads are all multiples of `block` may round them otherwise than the model's maker does.
pub(crate) fn may_round_otherwise(model: &str, block: u64, is_at_maker: bool, hides_writes: bool) -> bool {
    match Family::of(model) {
        Family { regime: Regime::Unknown | Regime::Implicit { .. }, .. } => true,
        Family { has_other_hosts: true, .. } if !is_at_maker => true,
        Family { regime: Regime::Steps { step, .. }, .. } => !block.is_multiple_of(USUAL_STEP.min(*step)),
        Family { regime: Regime::Reported, .. } => hides_writes && !block.is_multiple_of(USUAL_STEP),
    }
}

/// The shortest prefix that is cached, for a model that the catalogue has no figure for.
pub(crate) fn minimum(model: &str) -> u64 {
    match Family::of(model).regime {
        Regime::Steps { minimum, .. } | Regime::Implicit { minimum } => minimum,
        Regime::Reported => 1024,
        Regime::Unknown => 0,
    }
}

/// The tokens that a request left in the cache for its successor to read.
///
/// Exact where the provider reports writes. Elsewhere it is the prompt, rounded down to the model's cache step.
pub fn cacheable(model: &str, tokens: Tokens) -> u64 {
    let prompt = tokens.prompt();
    match Family::of(model).regime {
        _ if tokens.cache_write > 0 => tokens.cached(),
        Regime::Reported => tokens.cached(),
        Regime::Steps { minimum, .. } if prompt < minimum => 0,
        Regime::Implicit { minimum } if prompt < minimum => tokens.cache_read,
        Regime::Steps { .. } | Regime::Implicit { .. } => whole_steps(model, prompt).max(tokens.cache_read),
        Regime::Unknown => prompt,
    }
}

/// As [`cacheable`], for a host that reports its writes as 0 although the model has them, as the ChatGPT backend does.
/// `None` unless the counts look like that: nothing written of a prompt with much to write.
pub(crate) fn cacheable_if_writes_are_hidden(model: &str, tokens: Tokens) -> Option<u64> {
    let is_alike = Family::of(model).has_breakpoints()
        && tokens.cache_write == 0
        && tokens.input > NOISE
        && tokens.prompt() >= minimum(model);
    is_alike.then(|| (tokens.prompt() / USUAL_STEP * USUAL_STEP).max(tokens.cache_read))
}

/// How much less than `expected` was read, if that is more than noise.
pub(crate) fn shortfall(expected: u64, read: u64) -> Option<u64> {
    expected.checked_sub(read).filter(|&lost| lost > NOISE.max(expected / 100))
}
