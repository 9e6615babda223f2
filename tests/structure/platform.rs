//! Only `crates/os` names a platform, so that a port changes that crate alone.

use crate::assert_none;
use crate::source::Crate;

/// How the paths start that exist on some systems only.
const PATHS: [&str; 17] = [
    "close_fds::",
    "dunce::",
    "junction::",
    "libc::",
    "listeners::",
    "nix::",
    "rustix::",
    "signal_hook::",
    "std::os::",
    "sysinfo::",
    "tokio::net::Unix",
    "tokio::net::unix::",
    "tokio::net::windows::",
    "tokio::signal",
    "winapi_util::",
    "windows_registry::",
    "windows_sys::",
];
const CONDITIONS: [&str; 5] = ["target_family", "target_os", "target_vendor", "unix", "windows"];

fn platform_code(source: &Crate) -> Vec<String> {
    let mut found = Vec::new();
    for module in &source.modules {
        let paths = module.mentions.iter().map(|path| path.join("::"));
        let paths = paths.filter(|path| PATHS.iter().any(|start| path.starts_with(start)));
        let conditions = module.conditions.iter().filter(|word| CONDITIONS.contains(&word.as_str()));
        let place = [&["crate".to_owned()], &module.path[..]].concat().join("::");
        found.extend(paths.chain(conditions.cloned()).map(|name| format!("{place} names {name}")));
    }
    found
}

#[test]
fn only_the_os_crate_names_a_platform() {
    assert_none(&["os"], platform_code);
}

#[test]
fn planted_platform_code_is_found() {
    for text in [
        "use std::{fs, os::unix::fs::MetadataExt};",
        "fn f() { tokio::net::UnixStream::pair(); }",
        "const MOST: u64 = if cfg!(target_os = \"macos\") { 1 } else { 2 };",
        "#[cfg(not(unix))] mod other {}",
    ] {
        assert_eq!(platform_code(&Crate::planted(&[("lib.rs", text)])).len(), 1, "{text}");
    }
}
