//! How to run each agent, and what it does by itself.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::network::{self, PUBLIC_ROOT};
use crate::scene::Scene;
use crate::user::KEY;

pub struct Row {
    pub program: &'static str,
    pub official: &'static str,
    /// The variable that adds to its roots.
    pub ca: &'static str,
    /// One turn with a key, at the official URL or else at this origin.
    pub command: fn(&Scene, Option<&str>) -> Command,
    /// What stands before the prompt.
    pub print: &'static [&'static str],
    /// Its calls that read the file at an absolute path, search for a pattern, and run a command.
    pub read: fn(&str) -> Turn,
    pub search: fn(&str) -> Turn,
    pub shell: fn(&str) -> Turn,
    /// Those of the ledger's rows after a tool loop, without repeats.
    pub purposes: &'static [&'static str],
    /// The way that it takes in each of `situations::VARIABLES`, or `-` where it fails by itself.
    /// `unseen` is direct, and with a notice past sidewire too.
    pub ways: &'static str,
    /// What differs on the wire.
    pub differences: &'static [&'static str],
}

impl Row {
    pub fn at(&self, scene: &Scene, origin: Option<&str>) -> Command {
        let mut command = (self.command)(scene, origin);
        command.args(self.print);
        command
    }
}

const KEEP_ALIVE: &[&str] = &["-connection: keep-alive"];

pub const QWEN: Row = Row {
    program: "qwen",
    official: network::DASHSCOPE,
    ca: "NODE_EXTRA_CA_CERTS",
    command: |scene, origin| {
        let quiet = json!({ "privacy": { "usageStatisticsEnabled": false }, "general": { "enableAutoUpdate": false } });
        scene.user.write(".qwen/settings.json", quiet);
        origin.map(|url| scene.user.write("project/.env", format!("OPENAI_BASE_URL={url}/v1\n")));
        let mut command = scene.program("qwen", "--auth-type openai --yolo");
        command.envs([("OPENAI_API_KEY", KEY), ("OPENAI_MODEL", "qwen3-coder-plus")]);
        command
    },
    print: &["-p"],
    read: |path| Turn::call("read_file", json!({ "file_path": path })),
    search: |pattern| Turn::call("grep_search", json!({ "pattern": pattern })),
    shell: |command| Turn::call("run_shell_command", json!({ "command": command, "is_background": false })),
    purposes: &["main"],
    ways: "office home direct direct secure direct direct office direct office office direct",
    differences: KEEP_ALIVE,
};

pub const KIMI: Row = Row {
    program: "kimi",
    official: network::MOONSHOT,
    ca: "NODE_EXTRA_CA_CERTS",
    command: |scene, origin| {
        let mut command = scene.program("kimi", "");
        command.envs([("KIMI_DISABLE_TELEMETRY", "1"), ("KIMI_CODE_NO_AUTO_UPDATE", "1")]);
        command.envs([("KIMI_MODEL_API_KEY", KEY), ("KIMI_MODEL_NAME", "kimi-k2.5")]);
        command.envs(origin.map(|url| ("KIMI_MODEL_BASE_URL", format!("{url}/v1"))));
        command
    },
    print: &["-p"],
    read: |path| Turn::call("Read", json!({ "path": path })),
    search: |pattern| Turn::call("Grep", json!({ "pattern": pattern, "output_mode": "content" })),
    shell: |command| Turn::call("Bash", json!({ "command": command })),
    purposes: &["main"],
    ways: "home home office socks secure direct direct direct direct office direct direct",
    differences: KEEP_ALIVE,
};

pub const VIBE: Row = Row {
    program: "vibe",
    official: network::MISTRAL,
    ca: "SSL_CERT_FILE",
    command: |scene, origin| {
        let quiet = "enable_telemetry = false\nenable_auto_update = false\nenable_update_checks = false\n";
        let provider = origin.map(|url| {
            format!("[[providers]]\nname = 'mistral'\nbackend = 'mistral'\napi_base = '{url}/v1'\napi_key_env_var = 'MISTRAL_API_KEY'")
        });
        scene.user.write(".vibe/config.toml", format!("{quiet}{}", provider.unwrap_or_default()));
        let mut command = scene.program("vibe", "--trust --auto-approve");
        command.envs([("MISTRAL_API_KEY", KEY), ("SSL_CERT_FILE", PUBLIC_ROOT)]);
        command
    },
    print: &["-p"],
    read: |path| Turn::call("read_file", json!({ "path": path })),
    search: |pattern| Turn::call("bash", json!({ "command": format!("rg {pattern}"), "timeout_seconds": 9 })),
    shell: |command| Turn::call("bash", json!({ "command": command })),
    purposes: &["main"],
    ways: "home direct office - secure office office office direct office home direct",
    differences: KEEP_ALIVE,
};

pub const CLINE: Row = Row {
    program: "cline",
    official: network::CLINE,
    ca: "NODE_EXTRA_CA_CERTS",
    command: |scene, origin| {
        let provider = if origin.is_some() { "openai-compatible" } else { "cline" };
        let mut settings = json!({ "provider": provider, "apiKey": KEY, "model": "moonshotai/kimi-k2.5" });
        origin.into_iter().for_each(|url| settings["baseUrl"] = format!("{url}/v1").into());
        let entry =
            json!({ "settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual" });
        let providers =
            json!({ "version": 1, "lastUsedProvider": provider, "providers": { provider: entry } });
        scene.user.write(".cline/data/settings/providers.json", providers);
        let mut command = scene.program("cline", "--auto-approve true --act");
        command.envs([("CLINE_TELEMETRY_DISABLED", "1"), ("CLINE_NO_AUTO_UPDATE", "1")]);
        let is_direct = !scene.is_attached || origin.is_some_and(|url| url.contains(network::LOCAL));
        // Direct, a hub would outlive the scene and hold its port against the next.
        command.envs(is_direct.then_some(("CLINE_SESSION_BACKEND_MODE", "local")));
        command
    },
    print: &[],
    read: |path| Turn::call("read_files", json!({ "files": [{ "path": path }] })),
    search: |pattern| Turn::call("search_codebase", json!({ "queries": [pattern] })),
    shell: |command| Turn::call("run_commands", json!({ "commands": [command] })),
    purposes: &["main"],
    ways: "home direct direct direct secure office direct direct office office unseen unseen",
    differences: KEEP_ALIVE,
};
