//! What Claude Code's settings say at this moment. It applies an edit while it runs, and an organisation's settings
//! arrive after its start, so the listener asks again for each connection and request.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sidewire_api::Egress;
use sidewire_core::endpoint::{AZURE, BEDROCK, MANTLE, Provider, VERTEX};
use sidewire_os::IS_WINDOWS;
use sidewire_os::process::{self, Process, Variables};

use super::{CA, LAUNCHER, background, config_folder};
use crate::agents::arguments;
use crate::agents::settings::{Files, base_urls, files_in, folder, variable};
use crate::listener::profile::{Profile, Role, View, roots_in};

const OFFICIAL: &str = "https://api.anthropic.com";
const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const NO_PLUGINS: &str = "disableSideloadFlags";

/// The switch to each cloud, the variables that name a URL in it, and its hosts.
const CLOUDS: [(&str, &[&str], &[&str]); 4] = [
    (
        "CLAUDE_CODE_USE_BEDROCK",
        &["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        &[BEDROCK, MANTLE],
    ),
    ("CLAUDE_CODE_USE_MANTLE", &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"], &[MANTLE]),
    ("CLAUDE_CODE_USE_VERTEX", &["ANTHROPIC_VERTEX_BASE_URL"], &[VERTEX]),
    ("CLAUDE_CODE_USE_FOUNDRY", &["ANTHROPIC_FOUNDRY_BASE_URL"], &[AZURE]),
];

/// Switches to providers whose hosts sidewire does not know.
const OTHER_PROVIDERS: &[&str] =
    &["CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "CLAUDE_CODE_USE_GATEWAY"];

/// Ways to connect that the listener cannot take in Claude Code's place.
const OTHER_WAYS: &[&str] =
    &["CLAUDE_CODE_CLIENT_CERT", "ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Claude {
    directory: String,
    sources: String,
    /// With `-p`, a project's settings apply without the user's trust.
    is_printing: bool,
    /// The user's own `--settings`.
    flag: Value,
    /// Ours, by which the launch's processes are known.
    pub settings_file: String,
    #[serde(skip)]
    files: Arc<Files>,
    /// For each process, what its settings have set. Claude Code overwrites a variable, but never removes one.
    #[serde(skip)]
    applied: Arc<Mutex<HashMap<u32, Variables>>>,
    /// The organisation's settings as they last passed the listener, which is before Claude Code saves them.
    #[serde(skip)]
    remote: Arc<Mutex<Option<Result<Value, &'static str>>>>,
}

impl Claude {
    pub fn new(directory: &Path, sources: &str, is_printing: bool, flag: &Value) -> Self {
        Self {
            directory: directory.to_string_lossy().into_owned(),
            sources: sources.to_owned(),
            is_printing,
            flag: flag.clone(),
            settings_file: String::new(),
            files: Arc::default(),
            applied: Arc::default(),
            remote: Arc::default(),
        }
    }

    /// An error means a file that was never readable.
    pub fn read(&self, agent: Process) -> Result<View> {
        let (mut variables, directory) =
            (agent.variables, agent.directory.unwrap_or_else(|| self.directory.clone().into()));
        let ((unmanaged, doubt), managed) =
            (self.unmanaged_layers(&variables, &directory)?, self.managed_layers(&variables)?);
        let layers = || unmanaged.iter().chain(&managed);
        let mut providers = vec![OFFICIAL.to_owned()];
        let mut applied = self.applied.lock().unwrap_or_else(PoisonError::into_inner);
        let applied = applied.entry(agent.pid).or_default();
        applied.extend(layers().flat_map(env));
        variables.extend(applied.clone());
        providers.extend(variable(&variables, BASE_URL).map(str::to_owned));
        let mut known_providers = Vec::new();
        for (_, urls, hosts) in CLOUDS.iter().filter(|(switch, ..)| is_on(&variables, switch)) {
            providers.extend(urls.iter().filter_map(|name| variable(&variables, name)).map(str::to_owned));
            known_providers.extend(hosts.iter().copied().filter_map(Provider::named));
        }
        let profiles = match variable(&variables, "ANTHROPIC_CONFIG_DIR") {
            Some(folder) => PathBuf::from(folder),
            None if IS_WINDOWS => folder(&variables, "APPDATA", "AppData/Roaming").join("Anthropic"),
            None => folder(&variables, "XDG_CONFIG_HOME", ".config").join("anthropic"),
        };
        let profile = variable(&variables, "ANTHROPIC_PROFILE");
        for file in files_in(&profiles.join("configs"), &format!("{}.json", profile.unwrap_or_default())) {
            providers.extend(base_urls(&self.files.read(&file, |all| all).unwrap_or_default()));
        }
        let is_sandboxed = layers().any(|layer| layer["sandbox"]["enabled"] == true);
        let unread = self.remote().and_then(Result::err).map(str::to_owned);
        let obstacle = unread
            .or(doubt)
            .or_else(|| obstacle(&variables, &managed))
            .or_else(|| layers().filter(|_| is_sandboxed).find_map(address_rules));
        Ok(View { variables, providers, known_providers, obstacle, is_sandboxed })
    }

    /// Where its organisation forbids that, a launch which names a plug-in does not start.
    pub fn may_load_plugin(&self, variables: &Variables) -> bool {
        self.managed_layers(variables)
            .is_ok_and(|layers| layers.iter().all(|layer| layer[NO_PLUGINS] != true))
    }

    /// The user's and the project's settings, from the weakest to the strongest, and any doubt whether they apply.
    fn unmanaged_layers(
        &self,
        variables: &Variables,
        directory: &Path,
    ) -> Result<(Vec<Value>, Option<String>)> {
        let state =
            self.files.read(&folder(variables, "CLAUDE_CONFIG_DIR", "").join(".claude.json"), |state| {
                let projects = state["projects"].as_object().into_iter().flatten();
                let trusted = projects.filter(|(_, project)| project["hasTrustDialogAccepted"] == true);
                json!({ "env": state["env"], "trusted": Vec::from_iter(trusted.map(|(folder, _)| folder)) })
            })?;
        let read = |source: &str, file: PathBuf| {
            let is_wanted = self.sources.split(',').any(|listed| listed.trim() == source);
            if is_wanted { self.files.read(&file, relevant) } else { Ok(Value::Null) }
        };
        let user = read("user", config_folder(variables).join("settings.json"))?;
        let mut project = vec![read("project", directory.join(".claude/settings.json"))?];
        let work_tree = directory.ancestors().find(|folder| folder.join(".git").exists());
        for folder in [Some(directory), work_tree].into_iter().flatten() {
            project.push(read("local", folder.join(".claude/settings.local.json"))?);
        }
        // Claude Code has more ways to trust a folder than this record. One that it does not trust gets to name no root.
        let mut trusted = state["trusted"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_certain = self.is_printing || trusted.any(|folder| directory.starts_with(folder));
        let mut doubt = None;
        if !is_certain {
            doubt = network_variable(&project)
                .map(|name| format!("this folder's settings set {name}, and it is not recorded as trusted"));
            for env in project.iter_mut().filter_map(|layer| layer.get_mut("env")?.as_object_mut()) {
                env.retain(|name, _| !Egress::ROOTS.contains(&name.as_str()));
            }
        }
        Ok(([vec![state, user], project, vec![self.flag.clone()]].concat(), doubt))
    }

    /// The organisation's settings, which beat ours.
    fn managed_layers(&self, variables: &Variables) -> Result<Vec<Value>> {
        let managed = sidewire_os::file::policy_folder("claude-code", "ClaudeCode");
        let mut files = vec![managed.join("managed-settings.json")];
        files.extend(files_in(&managed.join("managed-settings.d"), ".json"));
        let remote = match self.remote() {
            Some(seen) => Ok(seen.unwrap_or_default()),
            None => self.files.read(&config_folder(variables).join("remote-settings.json"), relevant),
        };
        files.iter().map(|file| self.files.read(file, relevant)).chain([remote]).collect()
    }

    fn remote(&self) -> Option<Result<Value, &'static str>> {
        self.remote.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn relevant(settings: Value) -> Value {
    json!({ "env": settings["env"], "sandbox": settings["sandbox"], NO_PLUGINS: settings[NO_PLUGINS] })
}

/// A layer's `env`, where numbers and booleans count as their text.
fn env(layer: &Value) -> impl Iterator<Item = (String, String)> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let members = layer["env"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(move |(name, value)| (process::variable_name(name), text(value)))
}

fn is_on(variables: &Variables, name: &str) -> bool {
    variable(variables, name)
        .is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.trim().to_lowercase()))
}

fn obstacle(variables: &Variables, managed: &[Value]) -> Option<String> {
    if let Some(name) = OTHER_PROVIDERS.iter().find(|name| is_on(variables, name)) {
        return Some(format!("{name} is set, and that provider's traffic cannot be relayed"));
    }
    if let Some(name) = OTHER_WAYS.iter().find(|name| variable(variables, name).is_some()) {
        return Some(format!("{name} is set, and sidewire cannot connect that way"));
    }
    if variable(variables, "CLAUDE_CODE_CERT_STORE").is_some_and(|stores| !stores.contains("system")) {
        return Some(
            "CLAUDE_CODE_CERT_STORE leaves out the system's roots, which sidewire would trust".into(),
        );
    }
    network_variable(managed).map(|name| format!("your organisation's settings set {name}"))
}

/// The first of the variables that we set too.
fn network_variable(layers: &[Value]) -> Option<&'static str> {
    let mut ours = Egress::PROXIES.into_iter().chain(Egress::EXCEPTIONS).chain([CA]);
    ours.find(|name| layers.iter().any(|layer| !layer["env"][name].is_null()))
}

/// Behind a proxy, the sandbox leaves rules about a name's addresses to that proxy.
fn address_rules(layer: &Value) -> Option<String> {
    let network = &layer["sandbox"]["network"];
    let is_address = |entry: &str| {
        entry.starts_with('[')
            || entry.split([':', '/']).next().is_some_and(|host| host.parse::<std::net::IpAddr>().is_ok())
    };
    let mut denied = network["deniedDomains"].as_array().into_iter().flatten().filter_map(Value::as_str);
    (network["deniedResolvedAddresses"].as_array().is_some_and(|list| !list.is_empty())
        || denied.any(is_address))
    .then(|| "its sandbox denies addresses, which it cannot check behind a proxy".to_owned())
}

impl Profile for Claude {
    fn reader(&self, _: &http::HeaderMap) -> &'static str {
        LAUNCHER.program()
    }

    /// A background session has neither our argument nor `run` above it, and is known by its name alone.
    fn role(&self, process: &Process, was_launched: bool, headers: &http::HeaderMap) -> Role {
        if !was_launched && !self.was_told(process) && process.name() != LAUNCHER.program() {
            return Role::Child;
        }
        // The sandbox relays its commands' connections from the same process, without this header.
        if headers.contains_key("proxy-connection") { Role::Agent } else { Role::Relayed }
    }

    fn was_told(&self, process: &Process) -> bool {
        process.args.contains(&self.settings_file)
    }

    fn fault(&self, process: &Process) -> Option<&'static str> {
        let args: Vec<_> = process.args.iter().map(OsString::from).collect();
        (self.was_told(process) && arguments::values(&args, super::FLAG).len() > 1)
            .then_some("a wrapper passes --settings, which sidewire's has replaced; call `sidewire run` from inside that wrapper")
    }

    fn view(&self, agent: Process) -> View {
        let variables = agent.variables.clone();
        self.read(agent).unwrap_or_else(|error| View {
            variables,
            obstacle: Some(format!("{error:#}")),
            ..View::default()
        })
    }

    fn original_roots(&self, egress: &Egress) -> Vec<rustls::pki_types::CertificateDer<'static>> {
        roots_in(egress, CA)
    }

    fn learns_from(&self, path: &str) -> bool {
        path == "/api/claude_code/settings"
    }

    fn learn(&self, reply: Option<Value>) {
        let settings =
            reply.map(|mut reply| relevant(reply.get_mut("settings").map(Value::take).unwrap_or_default()));
        *self.remote.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(settings.ok_or("your organisation's settings could not be read"));
    }

    fn is_in_background(&self, processes: &[Process]) -> bool {
        background::has_session(processes, &process::variables(), &self.settings_file)
    }
}
