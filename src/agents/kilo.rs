//! Kilo, which is built on OpenCode and takes the same plug-in.

use sidewire_core::agent::Agent;

use super::{Attachment, DocsRow, Launcher};

pub static LAUNCHER: Launcher = Launcher {
    agent: Agent::Kilo,
    management: &["-v", "auth"],
    attachment: Attachment::Plugin { plan: |_, _| anyhow::bail!("sidewire has no plug-in for it") },
    forking: None,
    tested_version: "7.7.7",
    losses: "It goes direct.",
    docs: DocsRow { link: "#kilo", attached_by: "A plug-in, added to `KILO_CONFIG_CONTENT`" },
};
