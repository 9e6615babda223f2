//! OpenCode: base URLs added to `OPENCODE_CONFIG_CONTENT`, which beats its files.
//!
//! Naming a provider there switches it on, so only those that the user has a key or settings for are named. The
//! user's own content is edited in place, because the order of its permission rules matters.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::CstRootNode;
use serde_json::{Value, json};

use super::settings::{self, folder, load, merge, project_folders, text, user_home, variable};
use super::{ANTHROPIC, Attachment, CHATGPT, OPENAI, Plan};
use crate::output;

pub const MANAGEMENT: &[&str] = &[
    "-v",
    "auth",
    "completion",
    "db",
    "export",
    "import",
    "mcp",
    "models",
    "plugin",
    "providers",
    "session",
    "stats",
    "uninstall",
    "upgrade",
];

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];

/// Providers whose URL is known without settings: id, the variable with its key, and the URL.
const KNOWN: &[(&str, &str, &str)] = &[
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    ("openai", "OPENAI_API_KEY", OPENAI),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com"),
];

/// `opencode FOLDER` and `opencode run --dir FOLDER` work in that folder, with its settings.
pub fn directory(here: &Path, args: &[OsString]) -> PathBuf {
    let first = args.first().and_then(|first| first.to_str()).filter(|first| *first != "run");
    let chosen = super::arguments::values(args, &["--dir"]).pop().or(first);
    let folder = chosen.and_then(|chosen| here.join(chosen).canonicalize().ok());
    folder.filter(|folder| folder.is_dir()).unwrap_or_else(|| here.to_owned())
}

pub async fn plan(gateway: &Attachment, directory: &Path, args: &[OsString]) -> Result<Plan> {
    let content = variable(CONTENT).unwrap_or_else(|| "{}".to_owned());
    let mut config = json!({});
    for file in config_files(directory)? {
        merge(&mut config, load(&file, parse)?);
    }
    merge(&mut config, parse(&content).context(CONTENT)?);
    let logins = logins()?;

    let (mut routed, mut direct) = (Vec::new(), Vec::new());
    for id in providers_in_use(&config, &logins) {
        match upstream(id, &config["provider"][id], &logins[id]) {
            Some(url) if let Ok(base) = gateway.base_url(&url).await => routed.push((id, base)),
            _ => direct.push(id),
        }
    }
    ensure!(!routed.is_empty(), "none of its providers has a base URL that sidewire knows");
    let content = with_base_urls(&content, routed).context(CONTENT)?;
    if !direct.is_empty() {
        output::note(format_args!("sidewire: these providers are used without the gateway: {direct:?}"));
    }
    Ok(Plan { args: args.to_vec(), env: vec![(CONTENT, content.into())], settings: None })
}

/// From the weakest to the strongest.
fn config_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let global = folder("XDG_CONFIG_HOME", ".config")?.join("opencode");
    let disabled = variable("OPENCODE_DISABLE_PROJECT_CONFIG")
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    let project = if disabled { Vec::new() } else { project_folders(directory) };
    let both = |folder: &Path| FILES.map(|name| folder.join(name));

    let mut files = vec![global.join("config.json")];
    files.extend(both(&global));
    files.extend(variable("OPENCODE_CONFIG").map(PathBuf::from));
    files.extend(project.iter().rev().flat_map(|folder| both(folder)));
    files.extend(project.iter().flat_map(|folder| both(&folder.join(".opencode"))));
    files.extend(both(&user_home()?.join(".opencode")));
    files.extend(variable("OPENCODE_CONFIG_DIR").iter().flat_map(|folder| both(Path::new(folder))));
    Ok(files)
}

/// JSON with comments, after `{env:NAME}` is replaced as OpenCode replaces it.
fn parse(source: &str) -> Result<Value> {
    let mut pieces = source.split("{env:");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
        expanded.extend([&variable(name).unwrap_or_default(), rest]);
    }
    Ok(jsonc_parser::parse_to_serde_value(&expanded, &Default::default())?)
}

fn logins() -> Result<Value> {
    match variable("OPENCODE_AUTH_CONTENT") {
        Some(content) => settings::json(&content).context("OPENCODE_AUTH_CONTENT"),
        None => load(&folder("XDG_DATA_HOME", ".local/share")?.join("opencode/auth.json"), settings::json),
    }
}

fn providers_in_use<'a>(config: &'a Value, logins: &'a Value) -> std::collections::BTreeSet<&'a str> {
    let named =
        [&config["provider"], logins].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let with_key = KNOWN.iter().filter(|(_, key, _)| variable(key).is_some()).map(|(id, ..)| *id);
    named.map(String::as_str).chain(with_key).collect()
}

/// Where OpenCode would send a provider's requests, if that is one fixed URL and they are not signed for it.
fn upstream(id: &str, provider: &Value, login: &Value) -> Option<String> {
    let package = provider["npm"].as_str().unwrap_or(id);
    if ["bedrock", "vertex", "azure"].iter().any(|cloud| package.contains(cloud)) {
        return None;
    }
    let own = text(&provider["options"]["baseURL"]);
    // With a ChatGPT login, OpenCode sends whatever is addressed to `/v1/responses` to the ChatGPT backend.
    if id == "openai"
        && login["type"] == "oauth"
        && own.is_none_or(|url| url.trim_end_matches('/').ends_with("/v1"))
    {
        return Some(CHATGPT.to_owned());
    }
    let mut models = provider["models"].as_object().into_iter().flat_map(|models| models.values());
    if own.is_none() && models.any(|model| model["provider"]["api"].is_string()) {
        return None;
    }
    let from_sdk = || match id {
        "anthropic" => variable("ANTHROPIC_BASE_URL").filter(|url| url.trim_end_matches('/') != ANTHROPIC),
        "openai" => variable("OPENAI_BASE_URL"),
        _ => None,
    };
    let official = || KNOWN.iter().find(|(known, ..)| *known == id).map(|(.., url)| (*url).to_owned());
    let url = own.or(text(&provider["api"])).map(str::to_owned).or_else(from_sdk).or_else(official)?;
    // `{file:...}` and `${...}` are filled in later, by OpenCode.
    (!url.contains('{')).then_some(url)
}

fn with_base_urls(content: &str, routed: Vec<(&str, String)>) -> Result<String> {
    let root = CstRootNode::parse(content, &Default::default())?;
    let providers = root.object_value_or_set().object_value_or_set("provider");
    for (id, url) in routed {
        let options = providers.object_value_or_set(id).object_value_or_set("options");
        match options.get("baseURL") {
            Some(property) => property.set_value(url.into()),
            None => drop(options.append("baseURL", url.into())),
        }
    }
    Ok(root.to_string())
}
