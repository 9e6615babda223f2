//! Where the checks go: the route, its API and the model.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use sidewire_api::Home;
use sidewire_core::dialect::Api;
use sidewire_core::endpoint::{AZURE, BEDROCK, BUILT_IN, Provider, VERTEX, is_built_in};
use sidewire_core::expectation::Expectation;
use sidewire_core::pricing::{Prices, Service, Tariff};
use sidewire_core::settings::{BaseUrl, Settings, configured};
use sidewire_gateway::routes::{self, Destination};
use url::{Host, Url};

use crate::args::Live;

/// What agents know of a provider that takes a key.
struct Usual {
    provider: &'static str,
    /// Empty where the host differs by customer or region.
    origin: &'static str,
    /// What stands between the origin and an endpoint's name.
    prefix: &'static str,
    api: Api,
    variable: &'static str,
}

const fn usual(
    provider: &'static str,
    origin: &'static str,
    prefix: &'static str,
    api: Api,
    variable: &'static str,
) -> Usual {
    Usual { provider, origin, prefix, api, variable }
}

static USUAL: &[Usual] = &[
    usual("anthropic", "https://api.anthropic.com", "/v1", Api::Messages, "ANTHROPIC_API_KEY"),
    usual("openai", "https://api.openai.com", "/v1", Api::Responses, "OPENAI_API_KEY"),
    usual("openrouter", "https://openrouter.ai", "/api/v1", Api::Chat, "OPENROUTER_API_KEY"),
    usual("deepseek", "https://api.deepseek.com", "", Api::Chat, "DEEPSEEK_API_KEY"),
    usual("gemini", "https://generativelanguage.googleapis.com", "/v1beta", Api::Gemini, "GEMINI_API_KEY"),
    usual("cerebras", "https://api.cerebras.ai", "/v1", Api::Chat, "CEREBRAS_API_KEY"),
    usual("fireworks", "https://api.fireworks.ai", "/inference/v1", Api::Chat, "FIREWORKS_API_KEY"),
    usual("groq", "https://api.groq.com", "/openai/v1", Api::Chat, "GROQ_API_KEY"),
    usual("mistral", "https://api.mistral.ai", "/v1", Api::Chat, "MISTRAL_API_KEY"),
    usual("moonshot", "https://api.moonshot.ai", "/v1", Api::Chat, "MOONSHOT_API_KEY"),
    usual("xai", "https://api.x.ai", "/v1", Api::Responses, "XAI_API_KEY"),
    usual(AZURE, "", "/openai/v1", Api::Responses, "AZURE_OPENAI_API_KEY"),
    usual(BEDROCK, "", "", Api::Converse, "AWS_BEARER_TOKEN_BEDROCK"),
];

/// They take no key.
const SUBSCRIPTIONS: [&str; 3] = ["chatgpt", "copilot", "code-assist"];

impl Usual {
    fn of(provider: Option<&Provider>) -> Option<&'static Self> {
        USUAL.iter().find(|usual| provider.is_some_and(|provider| provider.name == usual.provider))
    }
}

#[derive(Clone)]
pub struct Target {
    pub route: String,
    /// The name that an agent's requests to `url` get, if the route that was named is another with the same URL.
    pub twin: Option<String>,
    /// The route's own URL.
    pub base: String,
    /// What follows that in `url`.
    pub rest: String,
    pub url: Url,
    pub api: Api,
    pub model: String,
    pub provider: Option<&'static Provider>,
    pub prices: Arc<Prices>,
}

impl Target {
    pub fn of(home: &Home, args: &Live) -> Result<Self> {
        let settings = crate::ledger::settings(home)?;
        let given =
            |value: &Option<String>| value.clone().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let named = given(&args.route).with_context(|| {
            format!("--live needs --route ROUTE and --model MODEL; {}", choices(home, &settings))
        })?;
        let (named, base) = find(home, &settings, named)?;
        let model = given(&args.model)
            .context("--live needs --model MODEL, the model's name as your agent sends it")?;
        let provider = Provider::of(&named, &Url::parse(&base)?);
        let api = args.api.map_or_else(|| usual_api(provider, &base, &model), Api::from);
        let prefix = prefix(&base, Usual::of(provider), is_built_in(&named), api);
        let endpoint = format!("{base}{prefix}{}", super::body::endpoint(api, &model));
        let found = routes::destination(home, &settings, &Url::parse(&endpoint)?);
        let own = routes::named(home, &settings, &named, &endpoint[base.len()..]);
        let (Destination { route, base, rest }, twin) = match own.filter(|own| own.route != found.route) {
            Some(own) => (own, Some(found.route)),
            None => (found, None),
        };
        let url = Url::parse(&format!("{base}{rest}"))?;
        let provider = Provider::of(&route, &url);
        match provider.map(|provider| provider.name) {
            Some(name) if SUBSCRIPTIONS.contains(&name) => {
                bail!("route {route} takes a subscription login, and the live checks use only an API key")
            }
            Some(VERTEX) => {
                bail!("the live checks cannot sign in to Vertex; for Gemini, use `--route gemini`")
            }
            _ => {}
        }
        let is_gateway =
            home.running().is_some_and(|it| is_loopback(&url) && url.port() == Some(it.address.port()));
        ensure!(!is_gateway, "that URL is your own gateway's; name the route that it leads to");
        Ok(Self { route, twin, base, rest, url, api, model, provider, prices: Arc::new(settings.prices) })
    }

    /// Of the model that has answered.
    pub fn tariff_of<'a>(&'a self, model: &'a str) -> Tariff<'a> {
        let service = Service::on(&self.route, model, Timestamp::now());
        self.prices.of(Service { provider: self.provider, requested: Some(&self.model), ..service })
    }

    pub fn tariff(&self) -> Tariff<'_> {
        self.tariff_of(&self.model)
    }

    pub fn expectation(&self) -> Expectation {
        Expectation::of(&self.model, &self.tariff())
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The provider whose own host it is. A route's name proves nothing of that.
    pub fn host_provider(&self) -> Option<&'static Provider> {
        let host = self.url.host_str().filter(|_| self.url.scheme() == "https")?;
        Provider::all().iter().find(|provider| provider.is_at(host))
    }

    pub fn key_variable(&self) -> Option<&'static str> {
        Usual::of(self.host_provider()).map(|usual| usual.variable)
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.url) || matches!(self.url.host(), Some(Host::Ipv4(address)) if address.is_private())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Each name with its URL, the one that counts first.
fn known(home: &Home, settings: &Settings) -> Vec<(String, String)> {
    let providers =
        USUAL.iter().map(|usual| (usual.provider, usual.origin)).filter(|(_, url)| !url.is_empty());
    let named =
        configured(settings).chain(BUILT_IN).chain(providers).map(|(name, url)| (name.into(), url.into()));
    named.chain(routes::registered(home).into_iter().map(|(name, url)| (name, url.0))).collect()
}

fn choices(home: &Home, settings: &Settings) -> String {
    let names = known(home, settings).into_iter().map(|(name, _)| name);
    let names = BTreeSet::from_iter(names.filter(|name| !SUBSCRIPTIONS.contains(&name.as_str())));
    format!("the route is the base URL that your agent uses, or one of: {}", Vec::from_iter(names).join(", "))
}

/// The name as it is known, which is empty for a URL, and the URL. What was typed is not repeated, since it may hold a
/// token.
fn find(home: &Home, settings: &Settings, named: String) -> Result<(String, String)> {
    if named.contains("://") {
        return Ok((String::new(), BaseUrl::try_from(named).map_err(|error| anyhow!(error))?.0));
    }
    let known = known(home, settings);
    let exact = known.iter().find(|(name, _)| *name == named);
    let found = exact.or_else(|| known.iter().find(|(name, _)| name.eq_ignore_ascii_case(&named)));
    // `status` may give the name of a provider's route that no agent has used yet.
    let usual = Usual::of(Provider::of_route(&named)).filter(|usual| !usual.origin.is_empty());
    let found = found.cloned().or(usual.map(|usual| (String::new(), usual.origin.into())));
    found.with_context(|| format!("there is no such route; {}", choices(home, settings)))
}

fn usual_api(provider: Option<&Provider>, base: &str, model: &str) -> Api {
    let model = model.to_lowercase();
    match Usual::of(provider) {
        // The doors that hosts keep for another maker's clients.
        _ if base.trim_end_matches("/v1").ends_with("/anthropic") => Api::Messages,
        Some(Usual { api: Api::Gemini, .. }) if base.ends_with("/openai") => Api::Chat,
        Some(usual) => usual.api,
        None if model.starts_with("claude") => Api::Messages,
        None if model.starts_with("gpt-") && !model.starts_with("gpt-oss") => Api::Responses,
        None => Api::Chat,
    }
}

/// Nothing, if `base` names the API's version itself.
fn prefix(base: &str, usual: Option<&Usual>, is_built_in: bool, api: Api) -> &'static str {
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|it| it.starts_with(char::is_numeric));
    let path = Vec::from_iter(base.split('/').skip(3));
    match (usual.filter(|_| path.is_empty() || is_built_in), api) {
        _ if api == Api::Converse || path.iter().copied().any(is_version) => "",
        (_, Api::Gemini) => "/v1beta",
        (Some(Usual { provider: "gemini", .. }), _) => "/v1beta/openai",
        (Some(Usual { provider: "deepseek" | AZURE, .. }), Api::Messages) => "/anthropic/v1",
        (Some(Usual { provider: BEDROCK, .. }), _) => "/openai/v1",
        (Some(usual), _) => usual.prefix,
        (None, _) => "/v1",
    }
}
