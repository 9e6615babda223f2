//! OpenCode: adds the embedded plug-in to `OPENCODE_CONFIG_CONTENT`. It starts the gateway, attaches and redirects.
//!
//! The user's own content is edited in place, because the order of its permission rules matters.

mod session;

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, include_dir};
use jsonc_parser::cst::CstRootNode;
use sidewire_api::Home;
use sidewire_core::agent::Agent;

use super::{Attachment, DocsRow, Launcher, arguments};
use crate::launch::{Plan, plugin};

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
    attachment: Attachment::Plugin { plan },
    forking: Some(session::FORKING),
    tested_version: "1.19.5",
    losses: "No loss is known: the plug-in leaves its URLs as they are. With --pure, and on its experimental WebSocket, it goes direct.",
    docs: DocsRow { link: "#opencode", attached_by: "A plug-in, added to `OPENCODE_CONFIG_CONTENT`" },
};

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
/// From it, the plug-in gives the agent's commands the user's own content back.
const ORIGINAL_CONTENT: &str = "SIDEWIRE_OPENCODE_CONFIG_CONTENT";

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/plugins/opencode");

fn plan(home: &Home, args: &[OsString]) -> Result<Plan> {
    let is_pure = std::env::var("OPENCODE_PURE").is_ok_and(|it| it == "1" || it.eq_ignore_ascii_case("true"));
    ensure!(!is_pure && !arguments::has(args, &["--pure", "--pure=true"]), "with --pure it loads no plug-in");
    let attaches = args.first().is_some_and(|first| first == "attach")
        || !arguments::values(args, &["--attach"]).is_empty();
    ensure!(
        !attaches,
        "the server that it attaches to sends the requests; start that with `sidewire run opencode serve`"
    );

    let file = plugin::unpack(home, "opencode", &FILES)?.join("opencode/sidewire.ts");
    let url = url::Url::from_file_path(&file).map_err(|()| anyhow!("{} has no URL", file.display()))?;
    let original = std::env::var(CONTENT).unwrap_or_default();
    let mut plan = plugin::plan(args.to_vec())?;
    plan.env.push((CONTENT.into(), with_plugin(&original, url.as_str()).context(CONTENT)?.into()));
    plan.env.push((ORIGINAL_CONTENT.into(), original.into()));
    Ok(plan)
}

fn with_plugin(content: &str, url: &str) -> Result<String> {
    let root = CstRootNode::parse(content, &Default::default())?;
    let config = root.object_value_or_create().context("it is no JSON object")?;
    config.array_value_or_create("plugin").context("its `plugin` is no list")?.insert(0, url.into());
    Ok(root.to_string())
}
