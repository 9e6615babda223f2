//! A program without a launcher. Nothing is known of how it chooses a URL, so only what it is certain to use is
//! redirected, unless the user asks for more.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sidewire_api::{Egress, Home};
use sidewire_core::endpoint::Provider;
use sidewire_core::settings::BaseUrl;
use sidewire_os::process::{self, Process, Variables};
use sidewire_upstream::{Dialer, Target};

use super::settings::variable;
use crate::launch::Plan;
use crate::launch::listener::Reserved;
use crate::listener::profile::{Profile, Role, SavedProfile, View};
use crate::listener::{BASE_URLS, is_listener_url};

/// What Anthropic's and OpenAI's SDKs read, and where they go without it.
const SDKS: [(&str, &str); 2] =
    [("ANTHROPIC_BASE_URL", "https://api.anthropic.com"), ("OPENAI_BASE_URL", "https://api.openai.com/v1")];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Via {
    /// Set HTTPS_PROXY and the CA variables; the program keeps its URLs
    Proxy,
    /// Set ANTHROPIC_BASE_URL and OPENAI_BASE_URL, to the official APIs where they are unset
    Url,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Program {
    /// What the listener's URLs stand for. None with `--via proxy`.
    base_urls: Vec<String>,
}

pub async fn plan(home: &Home, via: Option<Via>, name: &str, args: &[OsString]) -> Result<Plan> {
    let original = process::variables();
    let mut redirected = Vec::new();
    for (name, official) in SDKS.into_iter().filter(|_| via != Some(Via::Proxy)) {
        if let Some(url) = variable(&original, name).or((via == Some(Via::Url)).then_some(official)) {
            BaseUrl::try_from(url.to_owned()).map_err(|cause| anyhow!("{name}: {cause}"))?;
            redirected.push((name, url.trim().trim_end_matches('/').to_owned()));
        }
    }
    ensure!(
        via.is_some() || !redirected.is_empty(),
        "no base URL variable is set; try `sidewire run --via proxy {name}` or `sidewire run --via url {name}`"
    );
    // An outer `run` has done the work.
    redirected.retain(|(_, url)| !is_listener_url(url));
    if redirected.is_empty() && via != Some(Via::Proxy) {
        return Ok(Plan::as_typed(args));
    }
    let is_proxied = |(_, url): &(_, String)| {
        let target = url.parse().ok().as_ref().and_then(Target::of);
        target.is_some_and(|target| {
            Dialer::of(&Egress::of_this_process(), &target).is_ok_and(|it| it.has_proxy())
        })
    };
    ensure!(
        via.is_some() || !redirected.iter().any(is_proxied),
        "a proxy is set, which some programs use and some ignore; if this one uses it, run `sidewire run --via proxy {name}`"
    );
    let directory = std::env::current_dir().context("cannot read the working directory")?;
    attach(Reserved::new(home, name, &directory, &[])?, redirected, args).await
}

/// Puts the listener's URLs in place of those of these variables. Without any, it is the program's proxy.
pub(super) async fn attach(
    reserved: Reserved,
    redirected: Vec<(&str, String)>,
    args: &[OsString],
) -> Result<Plan> {
    let ours = if redirected.is_empty() {
        as_proxy(&reserved)
    } else {
        as_base_urls(&reserved, &redirected, &process::variables())
    };
    let profile = Program { base_urls: redirected.into_iter().map(|(_, url)| url).collect() };
    let listener = reserved.start(SavedProfile::new(None, profile)?, ours.clone()).await?;
    Ok(Plan::behind(listener, args.to_vec(), ours))
}

fn as_proxy(reserved: &Reserved) -> Variables {
    let proxies =
        ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map(|name| (name, reserved.proxy_url()));
    let roots =
        ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"];
    let all = (proxies.into_iter().chain(roots.map(|name| (name, reserved.bundle()))))
        .chain(Egress::EXCEPTIONS.map(|name| (name, String::new())));
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}

fn as_base_urls(reserved: &Reserved, redirected: &[(&str, String)], original: &Variables) -> Variables {
    let Reserved { address, password, .. } = reserved;
    let url = |index| format!("http://{address}{BASE_URLS}{password}/{index}");
    let mut ours: Variables =
        redirected.iter().enumerate().map(|(index, (name, _))| ((*name).to_owned(), url(index))).collect();
    if Egress::PROXIES.iter().any(|name| variable(original, name).is_some()) {
        // Programs disagree on which spelling wins, so each keeps its own list, or inherits the other's.
        for (name, other) in [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")] {
            let list = variable(original, name).or_else(|| variable(original, other)).unwrap_or_default();
            ours.insert(name.into(), with_host(list, &address.ip().to_string()));
        }
    }
    ours
}

/// A `NO_PROXY` list that covers `host`. A lone `*` is left alone: within a list, not every program takes it.
fn with_host(list: &str, host: &str) -> String {
    match list.trim() {
        "" => host.to_owned(),
        list if list == "*" || list.split(',').any(|entry| entry.trim() == host) => list.to_owned(),
        list => format!("{list},{host}"),
    }
}

impl Profile for Program {
    fn reader(&self, _: &http::HeaderMap) -> &'static str {
        if self.base_urls.is_empty() { "child" } else { "sdk" }
    }

    /// Whatever has the proxy's address has the CA variables too.
    fn role(&self, _: &Process, _: bool, _: &http::HeaderMap) -> Role {
        Role::Agent
    }

    fn view(&self, Process { variables, .. }: Process) -> View {
        let set = SDKS.iter().filter_map(|(name, _)| variable(&variables, name)).map(str::to_owned);
        let providers =
            set.chain(sidewire_core::settings::urls(&Default::default()).map(str::to_owned)).collect();
        View { variables, providers, known_providers: Provider::all().iter().collect(), ..View::default() }
    }

    fn original_roots(&self, egress: &Egress) -> Vec<rustls::pki_types::CertificateDer<'static>> {
        // Most of the variables replace a program's roots instead of adding to them.
        if self.base_urls.is_empty() {
            sidewire_upstream::roots::Roots::of(egress).certificates()
        } else {
            Vec::new()
        }
    }

    fn base_urls(&self) -> &[String] {
        &self.base_urls
    }
}
