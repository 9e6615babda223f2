//! Codex: a `-c` override of the base URL of the provider that it would use anyway.
//!
//! The provider keeps its id and name, because Codex files threads under the one and chooses features by the other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::settings::{self, folder, load, merge, text, variable};
use super::{Attachment, CHATGPT, OPENAI, Plan, arguments};

pub const MANAGEMENT: &[&str] = &[
    "-V",
    "archive",
    "completion",
    "delete",
    "doctor",
    "features",
    "help",
    "login",
    "logout",
    "mcp",
    "plugin",
    "sandbox",
    "unarchive",
    "update",
];

const OVERRIDE: &[&str] = &["-c", "--config"];

pub fn directory(here: &Path, args: &[OsString]) -> PathBuf {
    let chosen = arguments::values(args, &["-C", "--cd"]).pop();
    chosen.and_then(|chosen| here.join(chosen).canonicalize().ok()).unwrap_or_else(|| here.to_owned())
}

pub async fn plan(gateway: &Attachment, program: &OsString, args: &[OsString]) -> Result<Plan> {
    let elsewhere =
        arguments::has(args, &["--oss", "--cloud"]) || !arguments::values(args, &["--remote"]).is_empty();
    ensure!(!elsewhere, "with --oss, --cloud or --remote it takes no base URL");

    let config = config(args)?;
    let (key, configured) = match text(&config["model_provider"]).unwrap_or("openai") {
        "openai" => ("openai_base_url".to_owned(), text(&config["openai_base_url"])),
        id => {
            let provider = &config["model_providers"][id];
            ensure!(
                provider.is_object() && provider["aws"].is_null(),
                "provider {id:?} cannot be redirected"
            );
            ensure!(!id.contains('.'), "-c cannot name provider {id:?}, because of its dot");
            (format!("model_providers.{id}.base_url"), text(&provider["base_url"]))
        }
    };
    let upstream = match configured {
        Some(url) => url,
        None => official_url(program, args).await?,
    };
    let url = gateway.base_url(upstream).await.context(key.clone())?;

    // The last override wins, so ours follows the user's. Codex takes `-c` after a subcommand too.
    let mut args = arguments::without(args, OVERRIDE, |value| key_of(value) == key);
    let position = arguments::after_last(&args, OVERRIDE);
    args.splice(position..position, ["-c".into(), format!("{key}={}", Value::from(url)).into()]);
    Ok(Plan { args, ..Plan::default() })
}

/// The layers that can name a provider. A project's own `.codex/config.toml` cannot.
fn config(args: &[OsString]) -> Result<Value> {
    let home = folder("CODEX_HOME", ".codex")?;
    let mut files = vec![PathBuf::from("/etc/codex/config.toml")];
    if !arguments::has(args, &["--ignore-user-config"]) {
        files.push(home.join("config.toml"));
        let profile = arguments::values(args, &["-p", "--profile"]).pop();
        files.extend(profile.map(|name| home.join(format!("{name}.config.toml"))));
    }
    let mut config = json!({});
    for file in files {
        merge(&mut config, load(&file, settings::toml)?);
    }
    for flag in arguments::values(args, OVERRIDE) {
        merge(&mut config, overridden(flag));
    }
    Ok(config)
}

fn key_of(flag: &str) -> &str {
    flag.split('=').next().unwrap_or(flag).trim()
}

/// `a.b=VALUE` as a table. As in Codex, a value that is not TOML is a string.
fn overridden(flag: &str) -> Value {
    let Some((_, raw)) = flag.split_once('=') else { return Value::Null };
    let value = match settings::toml(&format!("value = {raw}")) {
        Ok(table) => table["value"].clone(),
        Err(_) => raw.trim().trim_matches(['"', '\'']).into(),
    };
    key_of(flag).rsplit('.').fold(value, |inner, name| json!({ name: inner }))
}

/// Where Codex goes by itself, which depends on the login. Codex is asked, as the login may be in a keyring.
async fn official_url(program: &OsString, args: &[OsString]) -> Result<&'static str> {
    if variable("CODEX_API_KEY").is_some() && arguments::has(args, &["exec", "e", "review"]) {
        return Ok(OPENAI);
    }
    let mut status = tokio::process::Command::new(program);
    status.args(["login", "status"]).stdin(Stdio::null());
    let output = status.output().await.context("cannot ask for its login")?;
    let output = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let says = |openings: &[&str]| output.lines().any(|line| openings.iter().any(|it| line.starts_with(it)));
    if says(&["Logged in using ChatGPT"]) {
        return Ok(CHATGPT);
    }
    ensure!(
        says(&["API key configured", "Logged in using an API key"]),
        "`codex login status` shows neither an API key nor a ChatGPT login; log in, then start it again"
    );
    Ok(OPENAI)
}
