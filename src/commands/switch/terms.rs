//! What each feature stores or spends, where it applies, and what it leaves behind.

use sidewire_core::dialect::continuation::Via;
use sidewire_core::settings::Settings;

use crate::args::{Feature, Mode};

pub fn of(feature: Feature, mode: Mode, settings: &Settings) -> Vec<String> {
    let (stores, spends) = match (feature, mode) {
        (Feature::Continuation, _) => {
            let profiles = Vec::from_iter(settings.continuation.profiles(Via::Stored).iter().map(ToString::to_string));
            let stores = format!(
                "nothing, over a socket. With provider storage allowed and no socket, your prompts and the replies on {} stay with the provider, at OpenAI for at least 30 days. sidewire cannot delete them.",
                profiles.join(", ")
            );
            (stores, "two tiny probes for each route, API key and model. It saves upload, not tokens.".into())
        }
        (Feature::Compaction, Mode::Native) => (
            "a checkpoint in the agent's session log, which only sidewire can replay. `sidewire eject --all` turns each into ordinary history.".into(),
            SUMMARY.into(),
        ),
        (Feature::Compaction, Mode::Summary) => {
            ("an ordinary summary in the agent's session log, which needs no sidewire.".into(), SUMMARY.into())
        }
        (Feature::Search, _) => (
            "nothing. The provider gets each query, and none of the conversation.".into(),
            "the provider's search fee and the tokens of one request, whenever the agent chooses to search.".into(),
        ),
        (Feature::KeepWarm, _) => {
            let cap = match settings.keep_warm.max_usd {
                Some(dollars) => format!("${dollars}"),
                None => "three quarters of what going cold would cost".into(),
            };
            let spends = format!(
                "a cache read for each refresh of each idle conversation, in money or quota; after each turn, at most {cap}."
            );
            ("nothing new. The provider keeps its cache entry for longer.".into(), spends)
        }
    };
    vec![format!("Stores: {stores}"), format!("Spends: {spends}")]
}

const SUMMARY: &str =
    "one request for each compaction, mostly at the cache-read price, in place of the agent's own summary.";

/// For a feature that is on.
pub fn reach(feature: Feature, settings: &Settings) -> Vec<String> {
    let lines: &[&str] = match feature {
        Feature::Continuation if settings.continuation.allow_provider_storage => {
            &[RESPONSES, "Storage is allowed. For other routes, add to `profiles` under [continuation]."]
        }
        Feature::Continuation => &[
            RESPONSES,
            "Nothing is stored, so a route with no socket gets whole requests. `sidewire enable continuation --yes` allows storage.",
        ],
        Feature::Compaction => &[
            "It applies from the next compaction. Claude Code and Codex keep their own.",
            "OpenCode gets a summary in either mode, and on a subscription login only with `reuse_login = true` under its [routes.NAME].",
        ],
        Feature::Search if settings.search.fallback.is_some() => &[TOOL],
        Feature::Search => &[
            TOOL,
            "A model that is not on the Responses API, such as Claude, still needs `fallback = \"openai/gpt-5.5\"` or the like under [search].",
        ],
        Feature::KeepWarm => &[
            "It applies from each conversation's next turn, but not to Pi, which warms its own cache, or to a ChatGPT login.",
            LOGIN,
        ],
    };
    lines.iter().map(ToString::to_string).collect()
}

const RESPONSES: &str = "It applies from the next request, to agents that use the Responses API over HTTP.";
const TOOL: &str = "Pi and DSH get it in the sessions that start from now on.";
const LOGIN: &str = "A subscription login also needs `reuse_login = true` under its [routes.NAME].";

/// For a feature that is off.
pub fn remainder(feature: Feature) -> &'static str {
    match feature {
        Feature::Continuation => {
            "If storage was allowed, what the provider has stored stays there until it expires."
        }
        Feature::Compaction => {
            "A session that holds a checkpoint goes on with that history as plain text. `sidewire eject --all` makes that need no sidewire."
        }
        Feature::Search => {
            "Open sessions may keep the tool until they end. `sidewire search` needs no switch."
        }
        Feature::KeepWarm => {
            "A conversation that `sidewire warm` switched on stays on until `sidewire warm --off`."
        }
    }
}
