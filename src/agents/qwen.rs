//! Qwen Code.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use sidewire_core::agent::Agent;
use sidewire_os::file::system_settings_folder;
use sidewire_os::process::Process;

use super::proxied::{NODE_CA, Proxied, Settings, Start, check_layer, node_script};
use super::settings::{self, asks_for_sandbox, folder, load, urls, variable};
use super::{Attachment, Launcher, arguments};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Qwen,
    management: &["-v", "auth", "board", "extensions", "hooks", "mcp", "sandbox", "sessions", "update"],
    attachment: Attachment::Proxied(&Proxied {
        ca: NODE_CA,
        hosts: &[
            "dashscope.aliyuncs.com",
            "cn-hongkong.dashscope.aliyuncs.com",
            "coding.dashscope.aliyuncs.com",
            "coding-intl.dashscope.aliyuncs.com",
            "token-plan.ap-southeast-1.maas.aliyuncs.com",
            "token-plan.cn-beijing.maas.aliyuncs.com",
            "api-inference.modelscope.cn",
            "portal.qwen.ai",
        ],
        url_variables: &["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"],
        directory_options: &[],
        is_own,
        settings,
    }),
    forking: None,
    tested_version: "0.24.4",
    losses: "It goes direct in its sandbox, and with a proxy in its own settings.",
};

/// Its entry script starts `cli.js`, which starts itself again.
fn is_own(process: &Process) -> bool {
    node_script(process).is_some_and(|script| {
        ["qwen", "cli.js", "cli-entry.js"].iter().any(|name| script.ends_with(name))
            && script.to_string_lossy().contains("qwen")
    })
}

fn settings(Start { args, variables, directory, .. }: &Start) -> Result<Settings> {
    ensure!(!arguments::mentions(args, &["--proxy"]), "--proxy beats the listener; set HTTPS_PROXY instead");
    let (home, system) =
        (folder(variables, "QWEN_HOME", ".qwen"), system_settings_folder("qwen-code", "QwenCode"));
    let named = |name, default| variable(variables, name).map_or_else(|| system.join(default), PathBuf::from);
    let files = [
        named("QWEN_CODE_SYSTEM_DEFAULTS_PATH", "system-defaults.json"),
        home.join("settings.json"),
        directory.join(".qwen/settings.json"),
        named("QWEN_CODE_SYSTEM_SETTINGS_PATH", "settings.json"),
    ];
    let mut found = Settings::default();
    found.urls.extend(arguments::values(args, &["--openai-base-url"]).into_iter().map(str::to_owned));
    let mut sandbox = Value::Null;
    for file in files {
        let layer = load(&file, settings::jsonc)?;
        ensure!(
            layer["proxy"].as_str().is_none_or(str::is_empty),
            "the proxy in {} beats the listener; set HTTPS_PROXY instead",
            file.display()
        );
        check_layer(&file, layer["env"].as_object().into_iter().flat_map(|env| env.keys()), NODE_CA)?;
        found.urls.extend(urls(&layer));
        settings::merge(&mut sandbox, layer["tools"]["sandbox"].clone());
    }
    let is_asked = arguments::mentions(args, &["--sandbox"]) || arguments::has(args, &["-s"]);
    let is_sandboxed = variable(variables, "QWEN_SANDBOX").map_or(
        is_asked || sandbox == true || sandbox.as_str().is_some_and(asks_for_sandbox),
        asks_for_sandbox,
    );
    ensure!(!is_sandboxed, "its sandbox cannot reach the listener");

    // It takes the nearest, and then those in the user's home.
    let candidates = directory.ancestors().flat_map(|it| [it.join(".qwen/.env"), it.join(".env")]);
    let in_home = [home.join(".env"), folder(variables, "", "").join(".env")];
    found.dotenv_files = candidates.filter(|file| file.exists()).take(1).chain(in_home).collect();
    Ok(found)
}
