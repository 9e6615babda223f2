//! The launcher of the agents that obey the proxy and CA variables in their environment.
//!
//! None of them can give its commands other variables than its own, so as few are changed as will bring its model
//! requests to the listener. A command that follows them is tunnelled by the way that it would have taken.

pub mod dotenv;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sidewire_api::{Egress, Home};
use sidewire_core::endpoint::Provider;
use sidewire_os::process::{self, Process, Variables};
use sidewire_upstream::{Target, roots};

use super::namesake::Identity;
use super::settings::variable;
use super::{arguments, other};
use crate::launch::listener::Reserved;
use crate::launch::{Plan, path};
use crate::listener::profile::{Profile, Role, SavedProfile, View, roots_in};

/// Adds to Node's roots, and means nothing to most other programs.
pub const NODE_CA: &str = "NODE_EXTRA_CA_CERTS";
/// Takes the place of the system's roots in most programs, so its file must hold those too.
pub const OPENSSL_CA: &str = "SSL_CERT_FILE";

/// What is particular to one such agent. How it reads the proxy variables is its row in `upstream`'s rules.
pub struct Proxied {
    /// The variable from which it takes the launch's CA.
    pub ca: &'static str,
    /// Its maker's hosts, each of which it reaches with TLS.
    pub hosts: &'static [&'static str],
    /// The variables that can name a provider's URL.
    pub url_variables: &'static [&'static str],
    /// Its options that change the working directory.
    pub directory_options: &'static [&'static str],
    /// Whether this is a process that sends its model requests. No other is known to trust the CA.
    pub is_own: fn(&Process) -> bool,
    /// An error is the reason why it runs as typed.
    pub settings: fn(&Start) -> Result<Settings>,
}

/// How the user has started it.
pub struct Start<'a> {
    pub file: &'a Path,
    pub args: &'a [OsString],
    pub variables: Variables,
    pub directory: PathBuf,
}

/// What its files and options say.
#[derive(Default)]
pub struct Settings {
    /// Every base URL, whichever of them it will use.
    pub urls: Vec<String>,
    /// The `.env` files that it may load.
    pub dotenv_files: Vec<PathBuf>,
    /// Variables that it gets besides the proxy and the CA.
    pub variables: Variables,
    /// Files of roots that its commands may have trusted in place of the system's.
    pub roots: Vec<PathBuf>,
    /// A variable whose URL it would reach past any proxy. It gets the listener's own URL there, and no proxy.
    pub redirected: Option<&'static str>,
    /// It needs only `HTTPS_PROXY` and `NO_PROXY`, so the lower-case spellings keep the user's values for its commands.
    pub spares_lower_case: bool,
    /// Nobody types into it.
    pub is_batch: bool,
    /// It has options that may limit what it reads.
    pub is_restricted: bool,
}

#[derive(Serialize, Deserialize)]
struct Attached {
    bundle: String,
    providers: Vec<String>,
    roots: Vec<PathBuf>,
}

struct Restored {
    program: &'static str,
    agent: &'static Proxied,
    attached: Attached,
}

impl Proxied {
    pub(super) async fn plan(
        &'static self,
        program: &'static str,
        home: &Home,
        file: &Path,
        args: &[OsString],
    ) -> Result<Plan> {
        check_program(program, file)?;
        let here = std::env::current_dir().context("cannot read the working directory")?;
        let chosen = arguments::values(args, self.directory_options).pop();
        let directory =
            chosen.and_then(|chosen| sidewire_os::file::real(&here.join(chosen)).ok()).unwrap_or(here);
        let start = Start { file, args, variables: process::variables(), directory };
        let settings = (self.settings)(&start)?;
        let providers = self.providers(&start, &settings)?;

        let mut reserved = Reserved::new(home, program, &start.directory, args)?;
        reserved.launch.batch = settings.is_batch;
        reserved.launch.restricted = settings.is_restricted;
        if let Some(name) = settings.redirected {
            let url = variable(&start.variables, name).unwrap_or_default();
            return other::attach(reserved, vec![(name, url.trim().trim_end_matches('/').into())], args)
                .await;
        }
        let mut ours = variables::proxy(program, &reserved.proxy_url(), &providers, &start.variables);
        if settings.spares_lower_case {
            ours = variables::in_upper_case(&ours, &start.variables);
        }
        ours.extend(settings.variables.into_iter().chain([(self.ca.into(), reserved.bundle())]));
        let attached = Attached { bundle: reserved.bundle(), providers, roots: settings.roots };
        let profile = SavedProfile { launcher: Some(program.into()), state: serde_json::to_value(attached)? };
        Ok(Plan::behind(reserved.start(profile, ours.clone()).await?, args.to_vec(), ours))
    }

    fn providers(&self, start: &Start, settings: &Settings) -> Result<Vec<String>> {
        let mut layers = vec![start.variables.clone()];
        for file in &settings.dotenv_files {
            let layer = dotenv::read(file);
            check_layer(file, layer.keys(), self.ca)?;
            layers.push(layer);
        }
        let named =
            layers.iter().flat_map(|it| self.url_variables.iter().filter_map(|name| variable(it, name)));
        let written = settings.urls.iter().flat_map(|url| layers.iter().map(|it| dotenv::expanded(url, it)));
        let official = self.hosts.iter().map(|host| format!("https://{host}"));
        let mut all: Vec<_> = named.map(str::to_owned).chain(written).chain(official).collect();
        all.sort();
        all.dedup();
        Ok(all)
    }

    pub(super) fn restore(&'static self, program: &'static str, state: Value) -> Result<Box<dyn Profile>> {
        Ok(Box::new(Restored { program, agent: self, attached: serde_json::from_value(state)? }))
    }
}

fn check_program(program: &str, file: &Path) -> Result<()> {
    let identity = Identity::of(program, file);
    ensure!(identity != Identity::Namesake, "{} does not seem to be the coding agent", file.display());
    ensure!(
        identity == Identity::Agent || !path::script(file).to_lowercase().contains("_proxy"),
        "{} is a script that may choose a proxy; call `sidewire run` from inside it",
        file.display()
    );
    ensure!(
        sidewire_upstream::system_proxy().is_none(),
        "the system's proxy settings would no longer count for it and its commands; set HTTPS_PROXY to attach"
    );
    Ok(())
}

/// Ours would hide such a variable of the file's, and only the agent knows whether it trusts that file.
pub fn check_layer<'a>(file: &Path, mut names: impl Iterator<Item = &'a String>, ca: &str) -> Result<()> {
    let is_ours = |name: &&String| {
        Egress::PROXIES.into_iter().chain(Egress::EXCEPTIONS).chain([ca]).any(|ours| ours == *name)
    };
    names
        .find(is_ours)
        .map_or(Ok(()), |name| anyhow::bail!("{} sets {name}; set it in your shell instead", file.display()))
}

/// Whether it is one of the names that some agents add to `NO_PROXY` by themselves.
pub fn is_loopback(target: &Target) -> bool {
    ["localhost", "127.0.0.1", "::1"].contains(&&*target.host)
}

/// The script that a process of Node or Bun runs.
pub fn node_script(process: &Process) -> Option<&Path> {
    let script = process.args.iter().skip(1).find(|arg| !arg.starts_with('-'))?;
    ["node", "nodejs", "bun"].contains(&process.name()).then(|| Path::new(script))
}

impl Profile for Restored {
    fn reader(&self, _: &http::HeaderMap) -> &'static str {
        self.program
    }

    fn role(&self, process: &Process, _: bool, _: &http::HeaderMap) -> Role {
        let has_ca = match process.variables.get(self.agent.ca) {
            Some(file) => *file == self.attached.bundle,
            // One that has given itself a title may have written it over the record of its variables.
            None => !process.variables.keys().any(|name| name.eq_ignore_ascii_case("HTTPS_PROXY")),
        };
        if has_ca && (self.agent.is_own)(process) { Role::Agent } else { Role::Child }
    }

    fn view(&self, Process { variables, .. }: Process) -> View {
        let (providers, known_providers) =
            (self.attached.providers.clone(), Provider::all().iter().collect());
        View { variables, providers, known_providers, ..View::default() }
    }

    fn original_roots(&self, egress: &Egress) -> Vec<CertificateDer<'static>> {
        if self.agent.ca != OPENSSL_CA || egress.variables.contains_key(OPENSSL_CA) {
            return roots_in(egress, self.agent.ca);
        }
        roots::system_and(&self.attached.roots)
    }
}
