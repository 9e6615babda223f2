//! Codex: the listener as its proxy, and the launch's CA, in its environment.

mod hooks;
mod session;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sidewire_api::{Egress, Home};
use sidewire_core::agent::Agent;
use sidewire_core::endpoint::{BEDROCK, MANTLE, Provider};
use sidewire_os::IS_WINDOWS;
use sidewire_os::file::etc_folder;
use sidewire_os::process::{self, Process, Variables, variable_name};

use super::settings::{self, base_urls, folder, load, merge, variable};
use super::{Attachment, Launcher, arguments};
use crate::launch::listener::Reserved;
use crate::launch::{Plan, path};
use crate::listener::profile::{Profile, Role, SavedProfile, View, restore, roots_in};
use crate::tmux;

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Codex,
    management: &[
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
    ],
    attachment: Attachment::Listener {
        plan: |home, file, args| Box::pin(plan(home, file, args)),
        restore: restore::<Codex>,
    },
    forking: Some(session::FORKING),
    tested_version: "0.177.3",
    losses: "It runs without its shared background server. It goes direct with --cloud or --remote, and with a proxy in its .env.",
};

const OVERRIDE: &[&str] = &["-c", "--config"];
const CA: &str = "CODEX_CA_CERTIFICATE";
const OFFICIAL: [&str; 2] = ["https://api.openai.com", "https://chatgpt.com"];

#[derive(Clone, Serialize, Deserialize)]
struct Codex {
    bundle: String,
    /// Every base URL in its settings, whichever of them it will use.
    providers: Vec<String>,
    is_on_bedrock: bool,
    /// What its `.env` sets of the CA variables.
    dotenv: Variables,
    /// The backend of a ChatGPT workspace, which Codex learns after it has started.
    #[serde(skip)]
    backends: Arc<Mutex<Vec<String>>>,
}

async fn plan(home: &Home, file: &Path, args: &[OsString]) -> Result<Plan> {
    let elsewhere = arguments::has(args, &["--cloud"]) || !arguments::values(args, &["--remote"]).is_empty();
    ensure!(!elsewhere, "with --cloud or --remote, another machine sends its requests");
    let original = process::variables();
    let here = std::env::current_dir().context("cannot read the working directory")?;
    let chosen = arguments::values(args, &["-C", "--cd"]).pop();
    let directory =
        chosen.and_then(|chosen| sidewire_os::file::real(&here.join(chosen)).ok()).unwrap_or(here);
    let codex_home = folder(&original, "CODEX_HOME", ".codex");
    let (config, dotenv) = (config(&codex_home, &directory, args)?, dotenv(&codex_home)?);
    check_attachable(file, &config)?;

    let mut reserved = Reserved::new(home, LAUNCHER.program(), &directory, args)?;
    reserved.launch.restricted = arguments::mentions(args, &["-p", "--profile"])
        || arguments::values(args, OVERRIDE)
            .iter()
            .any(|flag| flag.contains("permissions") || flag.contains("hooks"));
    let ours = variables(&reserved, &original);
    let mut providers = [OFFICIAL.map(str::to_owned).into(), base_urls(&config)].concat();
    providers.extend(local_servers(&original));
    let is_on_bedrock =
        config["model_provider"].as_str().is_some_and(|name| name.starts_with("amazon-bedrock"));
    let profile =
        Codex { bundle: reserved.bundle(), providers, is_on_bedrock, dotenv, backends: Arc::default() };
    let is_fork = reserved.launch.fork;
    let listener =
        reserved.start(SavedProfile::new(Some(LAUNCHER.program()), profile)?, ours.clone()).await?;

    // Codex takes `-c` after a subcommand too, and then drops those before it.
    let (mut args, position) = (args.to_vec(), arguments::after_last(args, OVERRIDE));
    let mut flags = restorations(&config["shell_environment_policy"], &ours, &original);
    let is_interactive = std::io::stdout().is_terminal() && !arguments::has(&args, &["exec", "e", "review"]);
    // Without any `-c`, it would also use its shared background server, which has another shell's environment.
    if !is_fork {
        flags.push(hooks::flag(&args, is_interactive)?);
    }
    if is_interactive {
        tmux::offer_key();
    }
    args.splice(position..position, flags.into_iter().flat_map(|flag| ["-c".into(), flag.into()]));
    Ok(Plan::behind(listener, args, ours))
}

/// The listener applies the user's exceptions, so whatever names a proxy must name the listener.
fn variables(reserved: &Reserved, original: &Variables) -> Variables {
    // A spelling that the user lacks would be empty for commands, and hide the other one.
    let is_missing = |name: &str| {
        ["HTTPS_PROXY", "HTTP_PROXY"].contains(&name) && !original.contains_key(&name.to_lowercase())
    };
    let is_needed = |name: &&str| original.contains_key(*name) || is_missing(name);
    let proxies = Egress::PROXIES.into_iter().filter(is_needed).map(|name| (name, reserved.proxy_url()));
    let exceptions = Egress::EXCEPTIONS.into_iter().filter(is_needed).map(|name| (name, String::new()));
    let all = proxies.chain(exceptions).chain([(CA, reserved.bundle())]);
    all.map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The `-c` values that give commands the user's own variables back. One that was unset can only become empty.
fn restorations(policy: &Value, ours: &Variables, original: &Variables) -> Vec<String> {
    let glob =
        |pattern: &Value| globset::GlobBuilder::new(pattern.as_str()?).case_insensitive(true).build().ok();
    let excluded: Vec<_> = policy["exclude"].as_array().into_iter().flatten().filter_map(glob).collect();
    let own = || policy["set"].as_object().into_iter().flat_map(|set| set.keys());
    let is_set = |name: &str| own().any(|it| variable_name(it) == variable_name(name));
    let reaches_commands = |name: &&String| {
        policy["inherit"].as_str().is_none_or(|inherit| inherit == "all")
            && !is_set(name)
            && !excluded.iter().any(|glob| glob.compile_matcher().is_match(name))
    };
    let values =
        ours.keys().filter(reaches_commands).map(|name| (name, variable(original, name).unwrap_or_default()));
    // Other users can read a command line. With a password in the user's proxy, commands keep the listener.
    let public =
        values.filter(|(name, value)| !(Egress::PROXIES.contains(&name.as_str()) && value.contains('@')));
    public
        .map(|(name, value)| format!("shell_environment_policy.set.{name}={}", Value::from(value)))
        .collect()
}

fn check_attachable(file: &Path, config: &Value) -> Result<()> {
    let names_proxy = path::script(file).to_lowercase().contains("_proxy");
    ensure!(
        !names_proxy,
        "{} is a script that may choose a proxy; call `sidewire run` from inside it",
        file.display()
    );
    ensure!(
        sidewire_upstream::system_proxy().is_none(),
        "it uses the system's proxy settings; set HTTPS_PROXY to attach"
    );
    let relays = &config["features"]["network_proxy"];
    ensure!(
        *relays != true && relays["enabled"] != true,
        "its network proxy relays commands' connections, which the listener cannot tell from its own"
    );
    Ok(())
}

/// `.env` beats the environment, so a proxy in it would take Codex round the listener, or half of the way.
fn dotenv(codex_home: &Path) -> Result<Variables> {
    let file = codex_home.join(".env");
    let text = std::fs::read(&file).unwrap_or_default();
    let mut roots = Variables::new();
    for (name, value) in
        dotenvy::from_read_iter(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text)).flatten()
    {
        if Egress::PROXIES.contains(&&*name) || Egress::EXCEPTIONS.contains(&&*name) {
            bail!("{} sets {name}; set it in your shell instead", file.display());
        }
        if name.starts_with("SSL_CERT_") {
            roots.insert(name, value);
        }
    }
    Ok(roots)
}

/// Where `--oss` looks for Ollama and LM Studio.
fn local_servers(original: &Variables) -> Vec<String> {
    let ports = ["11434", "1234"].into_iter().chain(variable(original, "CODEX_OSS_PORT"));
    let urls = ports.map(|port| format!("http://localhost:{port}"));
    urls.chain(variable(original, "CODEX_OSS_BASE_URL").map(str::to_owned)).collect()
}

fn config(codex_home: &Path, directory: &Path, args: &[OsString]) -> Result<Value> {
    let system = etc_folder("codex", r"OpenAI\Codex");
    let mut files = vec![system.join("config.toml")];
    if !arguments::has(args, &["--ignore-user-config"]) {
        files.push(codex_home.join("config.toml"));
        let profile = arguments::values(args, &["-p", "--profile"]).pop();
        files.extend(profile.map(|name| codex_home.join(format!("{name}.config.toml"))));
    }
    let mut config = json!({});
    for file in files {
        merge(&mut config, load(&file, settings::toml)?);
    }
    // A project cannot name a provider, but it can say what its commands get and may read.
    for project in
        directory.ancestors().map(|folder| folder.join(".codex")).filter(|folder| folder != codex_home)
    {
        let layer = load(&project.join("config.toml"), settings::toml).unwrap_or_default();
        let picked = ["shell_environment_policy", "features", "default_permissions", "permissions"]
            .map(|key| (key.to_owned(), layer[key].clone()));
        merge(&mut config, Value::Object(picked.into_iter().collect()));
    }
    for flag in arguments::values(args, OVERRIDE) {
        merge(&mut config, overridden(flag));
    }
    let managed = if IS_WINDOWS { codex_home } else { &system };
    merge(&mut config, load(&managed.join("managed_config.toml"), settings::toml)?);
    Ok(config)
}

/// `a.b=VALUE` as a table. As in Codex, a value that is not TOML is a string.
fn overridden(flag: &str) -> Value {
    let Some((key, raw)) = flag.split_once('=') else { return Value::Null };
    let value = match settings::toml(&format!("value = {raw}")) {
        Ok(table) => table["value"].clone(),
        Err(_) => raw.trim().trim_matches(['"', '\'']).into(),
    };
    key.trim().rsplit('.').fold(value, |inner, name| json!({ name: inner }))
}

impl Profile for Codex {
    fn reader(&self, headers: &http::HeaderMap) -> &'static str {
        // Of its two clients, only that for WebSockets has this header in its `CONNECT`.
        let is_socket =
            headers.contains_key("proxy-connection") || headers.contains_key(http::header::UPGRADE);
        if is_socket { "codex-websocket" } else { LAUNCHER.program() }
    }

    /// From npm it is the child of a Node script. Another Codex, which one of its commands starts, lacks the CA.
    fn role(&self, process: &Process, was_launched: bool, _: &http::HeaderMap) -> Role {
        let name = process.name();
        let is_codex =
            name == LAUNCHER.program() || name.starts_with(&format!("codex-{}", std::env::consts::ARCH));
        let has_ca = process.variables.get(CA) == Some(&self.bundle);
        if (was_launched || is_codex) && has_ca { Role::Agent } else { Role::Child }
    }

    fn view(&self, Process { mut variables, .. }: Process) -> View {
        variables.extend(self.dotenv.clone());
        let providers =
            [&self.providers[..], &self.backends.lock().unwrap_or_else(PoisonError::into_inner)].concat();
        let clouds = [BEDROCK, MANTLE].into_iter().filter(|_| self.is_on_bedrock);
        View {
            variables,
            providers,
            known_providers: clouds.filter_map(Provider::named).collect(),
            ..View::default()
        }
    }

    fn original_roots(&self, egress: &Egress) -> Vec<rustls::pki_types::CertificateDer<'static>> {
        roots_in(egress, CA)
    }

    fn learns_from(&self, path: &str) -> bool {
        path.ends_with("/wham/accounts/check")
    }

    fn learn(&self, reply: Option<Value>) {
        let accounts = reply.as_ref().and_then(|reply| reply["accounts"].as_array()).into_iter().flatten();
        let origins = accounts.filter_map(|account| account["workspace_backend_origin"].as_str());
        *self.backends.lock().unwrap_or_else(PoisonError::into_inner) = origins.map(str::to_owned).collect();
    }

    fn waits_out_outages(&self) -> bool {
        true
    }
}
