//! The hidden commands that sidewire's own processes, scripts and plug-ins call.

use std::io::{self, Write};
use std::process::ExitCode;

use sidewire_api::mailbox::Mailbox;
use sidewire_api::{Home, unseen};
use sidewire_core::settings::redirects;
use sidewire_core::wire::digest::Digest;
use sidewire_gateway::Source;

use crate::agents::claude::shell_prefix;
use crate::args::Internal;
use crate::config::Watched;
use crate::{agents, background, daemon, fork, listener, output};

pub async fn internal(home: Home, command: Internal) -> anyhow::Result<ExitCode> {
    match command {
        // Claude Code takes any other failure of a hook for a yes.
        Internal::Guard => return Ok(fork::guard().map_err(output::note).map_or(2, |()| 0).into()),
        Internal::Fork { ticket } => fork::run(&home, ticket).await,
        Internal::Collect { session, .. } => {
            Ok(output::json(&mut io::stdout(), &Mailbox::of(&home, &session).collect(usize::MAX))?)
        }
        Internal::Detach { args } => Err(background::detach(&args)),
        Internal::Apart { command } => {
            Err(sidewire_os::daemon::detach(std::process::Command::new(&command[0]).args(&command[1..]))
                .into())
        }
        Internal::Unseen { agent, reason } => {
            unseen::note(&home, &agent, &reason);
            Ok(())
        }
        Internal::Listen => listener::listen(home, agents::restore_profile).await,
        Internal::Environment => shell_prefix::print_restoration().await,
        Internal::Opened { launch } => super::hook::opened(&home, launch).await,
        Internal::Pane => super::pane::pane(&home).await,
        Internal::Roots => save_roots(&home),
        Internal::Revive(format) => super::lifecycle::announce(&daemon::revive_gateway(&home).await?, format),
        Internal::Redirects(_) => {
            Ok(output::json(&mut io::stdout(), &redirects(&Watched::open(&home, true)?.current()))?)
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

/// Named for its content, so that all hosts with the same roots share one file.
fn save_roots(home: &Home) -> anyhow::Result<()> {
    let roots = io::read_to_string(io::stdin())?;
    let name = format!("plugins/roots/{}.pem", Digest::of_parts([&roots]).hex(16));
    if !home.state_file(&name).exists() {
        home.write_private(&name, roots.as_bytes())?;
    }
    Ok(write!(io::stdout(), "{}", home.state_file(&name).display())?)
}
