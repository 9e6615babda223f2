//! The providers that have prices of their own, and which routes count as theirs.

use jiff::Timestamp;
use url::Url;

use super::hosts::{self, AWS_REGIONS, GOOGLE_REGIONS};
use super::off_peak;
use crate::wire::digest::Digest;

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    /// What catalogues, and the names of models at relays, call it besides.
    aliases: &'static [&'static str],
    hosts: &'static [&'static str],
    regions: &'static str,
    /// It charges what a model's maker lists. At the others, a model without an entry of theirs has no price.
    pub(crate) has_list_prices: bool,
    /// The share of its prices that it charges at a given time.
    pub(crate) discount: Option<fn(Timestamp) -> f64>,
}

const fn host(
    name: &'static str,
    aliases: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Provider {
    Provider { name, aliases, hosts, regions: "", has_list_prices: false, discount: None }
}

const fn at_list_prices(
    name: &'static str,
    aliases: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Provider {
    Provider { has_list_prices: true, ..host(name, aliases, hosts) }
}

pub const BEDROCK: &str = "bedrock";
pub const MANTLE: &str = "bedrock-mantle";
pub const VERTEX: &str = "vertex";
pub const AZURE: &str = "azure";
pub(super) const COPILOT: &str = "copilot";
pub(super) const CODE_ASSIST: &str = "code-assist";
pub(super) const KIMI_CODE: &str = "kimi-coding";

static PROVIDERS: &[Provider] = &[
    at_list_prices("anthropic", &[], &["api.anthropic.com"]),
    at_list_prices("openai", &[], &["api.openai.com"]),
    at_list_prices("chatgpt", &["openai-codex"], &["chatgpt.com"]),
    at_list_prices("openrouter", &[], &["openrouter.ai"]),
    at_list_prices(
        AZURE,
        &["azure_ai"],
        &["*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"],
    ),
    at_list_prices(COPILOT, &["github-copilot", "github_copilot"], &["*.githubcopilot.com"]),
    at_list_prices(CODE_ASSIST, &[], &["cloudcode-pa.googleapis.com"]),
    Provider {
        regions: AWS_REGIONS,
        ..at_list_prices(
            BEDROCK,
            &["amazon-bedrock"],
            &["bedrock-runtime.*.amazonaws.com", "bedrock-runtime-fips.*.amazonaws.com"],
        )
    },
    Provider {
        regions: AWS_REGIONS,
        ..at_list_prices(MANTLE, &["bedrock_mantle"], &["bedrock-mantle.*.api.aws"])
    },
    Provider {
        regions: GOOGLE_REGIONS,
        ..at_list_prices(
            VERTEX,
            &["google-vertex", "vertex_ai"],
            &["aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"],
        )
    },
    Provider { discount: Some(off_peak::deepseek), ..host("deepseek", &[], &["api.deepseek.com"]) },
    host("alibaba", &["dashscope"], &["dashscope-intl.aliyuncs.com", "dashscope-us.aliyuncs.com"]),
    host("alibaba-cn", &[], &["dashscope.aliyuncs.com"]),
    host("cerebras", &[], &["api.cerebras.ai"]),
    host("deepinfra", &[], &["api.deepinfra.com"]),
    host("fireworks", &["fireworks_ai", "fireworks-ai"], &["api.fireworks.ai"]),
    host("gemini", &["google"], &["generativelanguage.googleapis.com"]),
    host("groq", &[], &["api.groq.com"]),
    host(KIMI_CODE, &[], &["api.kimi.com", "api.kimi.ai"]),
    host("minimax", &[], &["api.minimax.io"]),
    host("mistral", &["mistralai"], &["api.mistral.ai"]),
    host("moonshot", &["moonshotai"], &["api.moonshot.ai"]),
    host("together", &["together_ai", "togetherai"], &["api.together.xyz", "api.together.ai"]),
    host("xai", &["x-ai"], &["api.x.ai"]),
    host("zai", &["z-ai"], &["api.z.ai"]),
];

impl Provider {
    pub fn all() -> &'static [Self] {
        PROVIDERS
    }

    pub fn is_at(&self, host: &str) -> bool {
        self.hosts.iter().any(|pattern| *pattern == host || hosts::wildcard(pattern, host).is_some())
    }

    /// Those that hold its hosts, in the regions that are known.
    pub fn domains(&self) -> impl Iterator<Item = String> {
        self.hosts.iter().flat_map(|pattern| hosts::domains(pattern, self.regions))
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name);
        PROVIDERS.iter().find(|provider| is_it(&provider.name) || provider.aliases.iter().any(is_it))
    }

    /// The one that a route is named for, by the user or after the host that it was registered for. Where the route
    /// leads now does not matter.
    pub fn of_route(route: &str) -> Option<&'static Self> {
        let is_registered_for = |host: &&str| {
            let is_alike = route.starts_with(host.split('.').next().unwrap_or_default());
            is_alike && route.len() == host.len() + 9 && route == route_name(host, &format!("https://{host}"))
        };
        let is_there = |it: &&Self| it.hosts.iter().any(is_registered_for) || it.wildcard(route).is_some();
        Self::named(route).or_else(|| PROVIDERS.iter().find(is_there))
    }

    /// That of one of its hosts, if it is among the known ones.
    pub(crate) fn region_at(&self, host: &str) -> Option<&'static str> {
        self.known_region(self.hosts.iter().find_map(|pattern| hosts::wildcard(pattern, host))?)
    }

    /// That of the host that `route` was registered for.
    pub(crate) fn region_of_route(&self, route: &str) -> Option<&'static str> {
        self.known_region(self.wildcard(route)?)
    }

    fn known_region(&self, name: &str) -> Option<&'static str> {
        self.regions.split(' ').find(|region| *region == name)
    }

    /// The last pattern wins: as a route's name, one of Bedrock's FIPS hosts fits the ordinary pattern too.
    fn wildcard<'a>(&self, route: &'a str) -> Option<&'a str> {
        let (host, _) = route.rsplit_once('-')?;
        let mut patterns = self.hosts.iter().rev().filter(|pattern| pattern.contains('*'));
        patterns.find_map(|pattern| hosts::wildcard(&pattern.replace('.', "-"), host))
    }

    /// Whose prices apply on a route that leads to `url`.
    pub fn of(route: &str, url: &Url) -> Option<&'static Self> {
        let is_there = |provider: &&Self| url.host_str().is_some_and(|host| provider.is_at(host));
        Self::of_route(route).or_else(|| PROVIDERS.iter().find(is_there))
    }

    pub(crate) fn makes(&self, model: &str) -> bool {
        model.starts_with(if matches!(self.name, "openai" | "chatgpt") { "gpt-" } else { self.name })
    }

    pub fn has_off_peak_hours(&self) -> bool {
        self.discount.is_some()
    }

    /// Whether catalogues list its models without its name.
    pub(crate) fn has_bare_names(&self) -> bool {
        matches!(self.name, "anthropic" | "openai")
    }
}

/// The name of the route that is registered for an origin on `host`.
pub fn route_name(host: &str, origin: &str) -> String {
    let host = host.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{}-{}", host.trim_matches('-'), Digest::of_parts([origin]).hex(4))
}
