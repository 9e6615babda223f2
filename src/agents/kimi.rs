//! Kimi Code.

use anyhow::{Result, ensure};
use sidewire_core::agent::Agent;
use sidewire_os::process::Process;

use super::proxied::{NODE_CA, Proxied, Settings, Start, is_loopback, node_script};
use super::settings::{self, folder, load, urls, variable};
use super::{Attachment, Launcher, arguments};
use crate::listener::profile::target;

const MODEL_URL: &str = "KIMI_MODEL_BASE_URL";

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Kimi,
    management: &[
        "-V",
        "doctor",
        "export",
        "fork",
        "install-desktop",
        "login",
        "migrate",
        "provider",
        "session",
        "update",
        "upgrade",
        "vis",
    ],
    attachment: Attachment::Proxied(&Proxied {
        ca: NODE_CA,
        hosts: &["api.kimi.com", "api.kimi.ai", "api.moonshot.ai", "api.moonshot.cn"],
        url_variables: &[MODEL_URL, "KIMI_BASE_URL", "KIMI_CODE_BASE_URL"],
        directory_options: &[],
        is_own,
        settings,
    }),
    forking: None,
    tested_version: "2.1.0",
    losses: "A server on this machine goes direct, unless KIMI_MODEL_BASE_URL names it.",
};

/// It gives itself this title, which is cut to the length of its command line. On Windows a title changes nothing.
fn is_own(process: &Process) -> bool {
    (process.name().starts_with("kimi") && "kimi-code".starts_with(process.name()))
        || node_script(process).is_some_and(|script| script.ends_with("kimi-code/dist/main.mjs"))
}

fn settings(Start { args, variables, .. }: &Start) -> Result<Settings> {
    let config =
        load(&folder(variables, "KIMI_CODE_HOME", ".kimi-code").join("config.toml"), settings::toml)?;
    let chosen = arguments::values(args, &["-m", "--model"]).pop();
    let is_from_variables = chosen.is_none() && variable(variables, "KIMI_MODEL_NAME").is_some();
    let url = if is_from_variables {
        variable(variables, MODEL_URL)
    } else {
        let model = &config["models"][chosen.or(config["default_model"].as_str()).unwrap_or_default()];
        config["providers"][model["provider"].as_str().unwrap_or_default()]["base_url"].as_str()
    };
    let local = url.and_then(target).filter(is_loopback);
    ensure!(
        local.as_ref().is_none_or(|server| is_from_variables && !server.secure),
        "it uses no proxy for a server on this machine; to attach, name a plain HTTP one in {MODEL_URL}"
    );
    Ok(Settings { urls: urls(&config), redirected: local.map(|_| MODEL_URL), ..Settings::default() })
}
