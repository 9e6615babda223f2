//! The hidden commands that sidewire's own processes, scripts and plug-ins call.

use std::io;

use sidewire_api::Home;
use sidewire_gateway::settings::{Source, redirects};

use crate::args::Internal;
use crate::config::Watched;
use crate::launch::claude::shell_prefix;
use crate::{listener, os, output};

pub async fn internal(home: Home, command: Internal) -> anyhow::Result<()> {
    match command {
        Internal::Detach { args } => Err(os::detach(&args)),
        Internal::Listen => listener::listen(home).await,
        Internal::Environment => shell_prefix::print_restoration().await,
        Internal::Redirects(_) => {
            Ok(output::json(&mut io::stdout(), &redirects(&Watched::open(&home, true)?.current()))?)
        }
    }
}
