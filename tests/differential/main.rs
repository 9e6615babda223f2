//! Each real agent runs once direct and once through `sidewire run`, against mocks under the providers' own names. The
//! same host must get the same credential by the same proxy, and the turn must be in the ledger unless sidewire has
//! said that it went direct. `.ci/run differential` runs these.

#![cfg(unix)]

/// Declares tests that each run in namespaces of their own, where they can have port 443 and their own `/etc`.
macro_rules! situations {
    ($($(#[$about:meta])* async fn $name:ident() $body:block)*) => {$(
        $(#[$about])*
        #[tokio::test]
        #[ignore = "needs the real agents: .ci/run differential"]
        async fn $name() {
            if crate::network::enter_namespaces(module_path!(), stringify!($name)) $body
        }
    )*};
}

mod claude;
mod claude_commands;
mod clouds;
mod codex;
#[path = "../common/mod.rs"]
mod common;
mod every_agent;
mod kilo;
mod more_agents;
mod network;
mod plugin_routes;
mod plugins;
mod programs;
mod proxies;
mod scene;
mod sdks;
#[path = "../agents/user.rs"]
mod user;
mod wire;
