//! OpenCode: adds the embedded plug-in to `OPENCODE_CONFIG_CONTENT`. It starts the gateway, attaches and redirects.
//!
//! The user's own content is edited in place, because the order of its permission rules matters.

pub(super) mod session;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, include_dir};
use jsonc_parser::cst::CstRootNode;
use sidewire_api::Home;
use sidewire_core::agent::Agent;
use sidewire_core::wire::digest::Digest;
use sidewire_os::process;

use super::{Attachment, Launcher, arguments};
use crate::launch::{Plan, plugin};
use crate::output;

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::OpenCode,
    management: &[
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
    ],
    attachment: Attachment::Plugin { plan: |home, args| plan(Agent::OpenCode, "sidewire.ts", home, args) },
    forking: Some(session::FORKING),
    tested_version: "1.19.5",
    losses: "It goes direct with --pure, on its experimental WebSocket, and on unknown APIs.",
};

/// Under this prefix the plug-in finds the user's own values, which it gives the agent's commands back.
pub(super) const ORIGINAL: &str = "SIDEWIRE_";
/// With any plug-in, OpenCode does not start until npm has installed a package that ours does not need, or has given up.
/// That takes minutes where the registry is out of reach. The plug-in removes these again.
const NPM_LIMITS: [(&str, &str); 2] =
    [("npm_config_fetch_retries", "0"), ("npm_config_fetch_timeout", "8000")];
const LIMITED: &str = "SIDEWIRE_NPM_LIMITS";

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/opencode");

/// For OpenCode or an agent that is built on it, whose variables start with its name. It loads the plug-in from `entry`.
pub(super) fn plan(agent: Agent, entry: &str, home: &Home, args: &[OsString]) -> Result<Plan> {
    let program = agent.name();
    let [pure, config, terminal] =
        ["PURE", "CONFIG_CONTENT", "TUI_CONFIG"].map(|end| format!("{}_{end}", program.to_uppercase()));
    let is_pure = std::env::var(pure).is_ok_and(|it| it == "1" || it.eq_ignore_ascii_case("true"));
    ensure!(!is_pure && !arguments::has(args, &["--pure", "--pure=true"]), "with --pure it loads no plug-in");
    let attaches = args.first().is_some_and(|first| first == "attach")
        || !arguments::values(args, &["--attach"]).is_empty();
    ensure!(
        !attaches,
        "the server that it attaches to sends the requests; start that with `sidewire run {program} serve`"
    );

    let folder = plugin::unpack(home, "opencode", &FILES)?.join("opencode");
    let original = |name: &str| std::env::var(name).unwrap_or_default();
    let content = with_plugin(&original(&config), &url_of(&folder.join(entry))?).context(config.clone())?;
    let mut ours = vec![(config, content.into())];
    match terminal_config(home, &folder, &original(&terminal)) {
        Ok(file) => ours.push((terminal, file.into())),
        Err(error) => output::note(format_args!("sidewire: /aside is not available: {terminal}: {error:#}")),
    }
    let mut plan = plugin::plan(args.to_vec())?;
    for (name, value) in ours {
        plan.env.extend([(format!("{ORIGINAL}{name}"), original(&name).into()), (name, value)]);
    }
    let variables = process::variables();
    let is_set = |name| variables.keys().any(|it| it.eq_ignore_ascii_case(name));
    let limits = Vec::from_iter(NPM_LIMITS.into_iter().filter(|(name, _)| !is_set(name)));
    let names = Vec::from_iter(limits.iter().map(|(name, _)| *name)).join(" ");
    let limits = limits.into_iter().chain([(LIMITED, &*names)]);
    plan.env.extend(limits.map(|(name, value)| (name.into(), value.into())));
    Ok(plan)
}

fn url_of(file: &Path) -> Result<String> {
    Ok(url::Url::from_file_path(file).map_err(|()| anyhow!("{} has no URL", file.display()))?.into())
}

/// OpenCode takes one such file, so ours is a copy of the one that the user names, if any.
fn terminal_config(home: &Home, folder: &Path, users: &str) -> Result<PathBuf> {
    let content = match std::fs::read_to_string(users) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let has_paths = ["\"./", "\"../", "{file:"].iter().any(|start| content.contains(start));
    ensure!(!has_paths, "the paths in it would not hold in a copy");
    let url = url_of(&folder.join("terminal/sidewire.ts"))?;
    let content = with_plugin(content.trim_start_matches('\u{feff}'), &url)?;
    let name = format!("opencode/tui-{}.json", Digest::of_parts([&content]).hex(6));
    Ok(std::path::absolute(plugin::save(home, &name, content)?)?)
}

fn with_plugin(content: &str, url: &str) -> Result<String> {
    let root = CstRootNode::parse(content, &Default::default())?;
    let config = root.object_value_or_create().context("it is no JSON object")?;
    config.array_value_or_create("plugin").context("its `plugin` is no list")?.insert(0, url.into());
    Ok(root.to_string())
}
