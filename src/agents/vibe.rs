//! Mistral Vibe.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sidewire_core::agent::Agent;
use sidewire_os::process::Process;
use sidewire_os::program::is_named;

use super::proxied::{OPENSSL_CA, Proxied, Settings, Start};
use super::settings::{self, files_in, folder, load, urls, variable};
use super::{Attachment, Launcher};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Vibe,
    management: &["-v", "--check-upgrade", "--setup", "help", "mcp", "update"],
    attachment: Attachment::Proxied(&Proxied {
        ca: OPENSSL_CA,
        hosts: &["api.mistral.ai", "codestral.mistral.ai"],
        url_variables: &[],
        directory_options: &["--workdir"],
        is_own,
        settings,
    }),
    forking: None,
    tested_version: "3.0.2",
    losses: "It also trusts the system's roots. It goes direct with a proxy in its .env.",
};

/// Its built-in provider for llama.cpp, and the model that uses it.
const LOCAL: (&str, &str) = ("http://127.0.0.1:8080/v1", "local");

/// `vibe` only draws. Its server is a Python script, which takes its own name as its title.
fn is_own(process: &Process) -> bool {
    process.args.iter().take(2).any(|arg| is_named(arg.trim_end().as_ref(), "vibe-app-server"))
}

fn settings(Start { file, variables, directory, .. }: &Start) -> Result<Settings> {
    let home = folder(variables, "VIBE_HOME", ".vibe");
    let mut found =
        Settings { dotenv_files: vec![home.join(".env")], roots: certifi(file), ..Settings::default() };
    let mut is_local = variable(variables, "VIBE_ACTIVE_MODEL") == Some(LOCAL.1);
    for folder in directory.ancestors().map(|it| it.join(".vibe")).chain([home]) {
        for file in files_in(&folder.join("agents"), ".toml").into_iter().chain([folder.join("config.toml")])
        {
            // These files only say which hosts to open, and Vibe reports a broken one itself.
            let layer = load(&file, settings::toml).unwrap_or_default();
            is_local |= layer["active_model"] == LOCAL.1;
            found.urls.extend(urls(&layer));
        }
    }
    found.urls.extend(is_local.then(|| LOCAL.0.to_owned()));
    Ok(found)
}

/// Python's usual roots, from Vibe's own installation.
fn certifi(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_default();
    let Some(lib) = real.ancestors().nth(2).map(|prefix| prefix.join("lib")) else { return Vec::new() };
    // On Windows it has no folder for each version.
    let versions = [files_in(&lib, ""), vec![lib]].concat();
    versions.iter().map(|it| it.join("site-packages/certifi/cacert.pem")).filter(|it| it.is_file()).collect()
}
