//! A launch's listener: the agent's proxy, or the base URL of another program.
//!
//! It hands the agent's model requests to the gateway, and carries all else to where it would have gone without us.
//! It needs no gateway, and lasts as long as any process that was told its address, so that no other program can take
//! the port and be sent a key.

mod attachment;
mod authority;
pub mod folder;
mod handoff;
mod lifetime;
pub mod profile;
pub mod protocol;
mod proxy;
mod requests;
mod sandbox;
mod session;
mod socket;
mod unseen;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sidewire_api::Home;
use sidewire_os::signal::{Signal, Signals};
use tokio::net::TcpListener;

use self::profile::{Profile, SavedProfile};
use self::protocol::{Channel, FromListener, Spec};
use self::session::Session;
use crate::background;

/// Starts the path of a base URL that stands for another. The password and the other's number follow.
pub const BASE_URLS: &str = "/_sidewire/base/";
/// With the password, the path that answers with a [`Restoration`] for each variable of ours.
pub const ENVIRONMENT: &str = "/_sidewire/environment/";

#[derive(Serialize, Deserialize)]
pub struct Restoration {
    pub name: String,
    pub ours: String,
    /// `None` if it would be unset.
    // A listener may be older than the program that asks it, so the key stays.
    #[serde(rename = "own")]
    pub original: Option<String>,
}

pub fn is_listener_url(url: &str) -> bool {
    url.starts_with("http://127.0.0.1:") && url.contains(BASE_URLS)
}

pub async fn listen(home: Home, restore: fn(SavedProfile) -> Result<Box<dyn Profile>>) -> Result<()> {
    sidewire_os::daemon::raise_descriptor_limit();
    // Now, while the file is sure to be there.
    background::executable()?;
    let mut terminate = Signals::catch(&[Signal::Terminate])?;
    let (mut channel, socket) = Channel::to_run()?;
    socket.set_nonblocking(true)?;
    let spec: Spec = channel.receive().await.context("only `sidewire run` can start a listener")?;
    let address = socket.local_addr()?;
    let session =
        match restore(spec.profile.clone()).and_then(|profile| Session::new(home, spec, profile, address)) {
            Ok(session) => Arc::new(session),
            Err(error) => return channel.send(&FromListener::Failed(format!("{error:#}"))).await,
        };
    tokio::spawn(accept(TcpListener::from_std(socket)?, session.clone()));
    channel.send(&FromListener::Ready).await?;
    tokio::select! {
        () = lifetime::last(&session, channel) => session.folder.retire(),
        _ = terminate.next() => {}
    }
    session.folder.release();
    Ok(())
}

async fn accept(socket: TcpListener, session: Arc<Session>) {
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                drop(session.connections.spawn(proxy::serve(session.clone(), stream, peer)))
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
