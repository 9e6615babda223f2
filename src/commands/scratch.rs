//! A gateway inside this process, with a temporary home. Nothing of the user's is read or written.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use sidewire_api::{Client, Home, Row};
use sidewire_gateway::sink::ledger::{self, Filter};
use sidewire_gateway::{Options, Server, Source};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub struct Scratch {
    pub home: Home,
    pub client: Client,
    folder: TempDir,
    cutter: CancellationToken,
    running: JoinHandle<()>,
}

impl Scratch {
    /// `name` is for its folder.
    pub async fn start(name: &str, settings: impl Source) -> Result<Self> {
        let folder =
            TempDir::with_prefix(format!("sidewire-{name}-")).context("cannot make a temporary home")?;
        let (home, listen) = (Home::at(folder.path()), "127.0.0.1:0".parse().ok());
        let options = Options { home: home.clone(), listen, on_demand: false, settings: Box::new(settings) };
        let server = Server::bind(options).await?;
        let (client, cutter) = (Client::find(&home)?, server.cutter());
        Ok(Self { home, client, folder, cutter, running: tokio::spawn(server.run(std::future::pending())) })
    }

    /// Of the requests that have ended, oldest first.
    pub async fn rows(&self) -> Result<Vec<Row>> {
        // This has the gateway write out its queue.
        self.client.status().await?;
        rows(&self.home)
    }

    /// Cuts what is under way and removes the home. Gives the rows of all requests.
    pub async fn close(self) -> Result<Vec<Row>> {
        self.cutter.cancel();
        self.running.await?;
        let rows = rows(&self.home);
        self.folder.close().context("cannot remove the temporary home")?;
        rows
    }
}

fn rows(home: &Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    ledger::read(home, &Filter::default(), |row| {
        rows.push(row);
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}
