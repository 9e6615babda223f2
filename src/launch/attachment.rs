//! Keeps one launch attached to the gateway for as long as its agent runs.
//!
//! A gateway that dies is started again at once. One that the user stopped never is.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sidewire_api::{Client, Events, Home, Launch, LaunchEvent};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::ensure_gateway;

/// The least time between two attempts to attach.
const PAUSE: Duration = Duration::from_millis(200);
/// The wait after a gateway failed to start, which takes a person to mend.
const BACK_OFF: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Attachment {
    home: Home,
    launch: Launch,
    client: Client,
    events: Events<LaunchEvent>,
}

impl Attachment {
    pub async fn open(home: &Home, launch: Launch) -> Result<Self> {
        let client = ensure_gateway(home).await?;
        let events = attach(&client, &launch).await?;
        Ok(Self { home: home.clone(), launch, client, events })
    }

    pub fn id(&self) -> &str {
        &self.launch.id
    }

    pub fn host(&self) -> String {
        self.client.endpoint().address.ip().to_string()
    }

    /// The URL that stands for `upstream` in this launch.
    pub async fn base_url(&self, upstream: &str) -> Result<String> {
        let route = self.client.route(upstream).await?;
        Ok(format!("{}/@{}{}", self.client.endpoint().url(), self.launch.id, route.path))
    }

    /// Runs until it is dropped. It prints nothing, because the terminal is the agent's.
    pub async fn keep(mut self) {
        let mut earliest = Instant::now();
        loop {
            let stopped = self.ended_on_purpose().await;
            (self.client, self.events) = loop {
                sleep_until(earliest).await;
                earliest = Instant::now() + PAUSE;
                let found = if stopped { self.successor() } else { ensure_gateway(&self.home).await.ok() };
                match found {
                    Some(client) => {
                        if let Ok(events) = attach(&client, &self.launch).await {
                            break (client, events);
                        }
                    }
                    None if stopped => {}
                    None => sleep(BACK_OFF).await,
                }
            };
        }
    }

    async fn ended_on_purpose(&mut self) -> bool {
        while let Ok(Some(event)) = self.events.next().await {
            if matches!(event, LaunchEvent::Stopping) {
                return true;
            }
        }
        false
    }

    /// A gateway other than the stopped one, which may still be finishing its streams.
    fn successor(&self) -> Option<Client> {
        Client::find(&self.home).ok().filter(|next| next.endpoint().pid != self.client.endpoint().pid)
    }
}

async fn attach(client: &Client, launch: &Launch) -> Result<Events<LaunchEvent>> {
    let attached = async {
        let mut events = client.attach(launch).await?;
        match events.next().await? {
            Some(LaunchEvent::Attached) => Ok(events),
            _ => bail!("the gateway is stopping"),
        }
    };
    timeout(PATIENCE, attached).await.context("the gateway does not answer")?
}
