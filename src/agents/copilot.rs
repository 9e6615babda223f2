//! GitHub Copilot CLI.

pub(super) mod session;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use sidewire_core::agent::Agent;
use sidewire_os::file::policy_folder;
use sidewire_os::process::{Process, Variables};
use sidewire_os::program::is_named;

use super::proxied::{NODE_CA, Proxied, Settings, Start};
use super::settings::{self, folder, load, urls, variable};
use super::{Attachment, Launcher, arguments};
use crate::launch::fork_ticket;

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Copilot,
    management: &[
        "-v",
        "app",
        "completion",
        "config",
        "help",
        "instruction",
        "login",
        "lsp",
        "mcp",
        "memories",
        "plugin",
        "sandbox",
        "sessions",
        "skill",
        "update",
        "version",
    ],
    attachment: Attachment::Proxied(&Proxied {
        ca: NODE_CA,
        // GitHub's service is a provider that sidewire knows.
        hosts: &[],
        url_variables: &["COPILOT_PROVIDER_BASE_URL", "COPILOT_API_URL"],
        directory_options: &["-C"],
        is_own,
        settings,
    }),
    forking: Some(session::FORKING),
    tested_version: "1.0.102",
    losses: "It goes direct with proxyUrl in its settings and no proxy variable.",
};

/// Any of these takes the place of the setting.
const PROXIES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];
const RESTRICTING: &[&str] =
    &["--agent", "--available-tools", "--deny-tool", "--excluded-tools", "--plugin-dir", "--sandbox"];
const KERBEROS: &str = "sidewire cannot sign in to a proxy with Kerberos";

/// From npm it is the child of a Node script. The package that it unpacks runs inside it.
fn is_own(process: &Process) -> bool {
    process.args.first().is_some_and(|file| is_named(file.as_ref(), "copilot"))
}

/// The folder of its settings and sessions.
fn home(args: &[OsString], variables: &Variables) -> PathBuf {
    let chosen = arguments::values(args, &[session::CONFIG_DIR]).pop();
    chosen.map_or_else(|| folder(variables, "COPILOT_HOME", ".copilot"), PathBuf::from)
}

fn settings(Start { args, variables, .. }: &Start) -> Result<Settings> {
    let home = home(args, variables);
    let has_proxy = PROXIES.iter().any(|name| variable(variables, name).is_some());
    ensure!(!has_proxy || variable(variables, "COPILOT_PROXY_KERBEROS_SPN").is_none(), KERBEROS);
    let fork = variable(variables, "SIDEWIRE_FORK_FOLDER").filter(|_| fork_ticket().is_some());
    let mut found = Settings {
        is_batch: arguments::mentions(args, &["-p", "--prompt"]),
        is_restricted: arguments::mentions(args, RESTRICTING),
        ..Settings::default()
    };
    found
        .variables
        .extend(fork.into_iter().flat_map(|folder| session::variables(folder.as_ref(), variables)));
    let managed = policy_folder("github-copilot", "GitHubCopilot").join("managed-settings.json");
    // It moves what it finds in `config.json` to `settings.json`.
    for file in [home.join("settings.json"), home.join("config.json"), managed] {
        let layer = load(&file, settings::jsonc)?;
        ensure!(
            has_proxy || layer["proxyUrl"].as_str().is_none_or(|url| url.trim().is_empty()),
            "proxyUrl in {} would no longer count; set HTTPS_PROXY to it to attach",
            file.display()
        );
        ensure!(!has_proxy || !layer["proxyKerberosServicePrincipal"].is_string(), KERBEROS);
        found.urls.extend(layer["copilotUrl"].as_str().map(str::to_owned));
    }
    let providers = variable(variables, "COPILOT_PROVIDERS_CONFIG")
        .map_or_else(|| home.join("providers.json"), PathBuf::from);
    // It only says which hosts to open.
    found.urls.extend(urls(&load(&providers, settings::jsonc).unwrap_or_default()));
    // With data residency, each enterprise has a host of its own.
    let enterprise = ["COPILOT_GH_HOST", "GH_HOST"].iter().find_map(|name| variable(variables, name));
    let config = load(&home.join("config.json"), settings::jsonc)?;
    let logins =
        config["loggedInUsers"].as_array().into_iter().flatten().filter_map(|user| user["host"].as_str());
    let hosts =
        logins.chain(enterprise).map(|host| host.trim_start_matches("https://").trim_end_matches('/'));
    found.urls.extend(
        hosts.filter(|host| host.ends_with(".ghe.com")).map(|host| format!("https://copilot-api.{host}")),
    );
    Ok(found)
}
