//! Sends the calls of the stateful search protocol. Those of one session run one at a time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use sidewire_api::{Browse, random_id};
use sidewire_core::feature::search::browse::{Browser, Fault, ProbeResults};
use sidewire_core::id::SessionId;
use tokio::time::{Duration, timeout};

use super::Searches;
use crate::provider::ProviderClient;
use crate::sync::lock;

/// An agent's start waits for it.
const PROBE_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Browsing {
    turns: Mutex<HashMap<SessionId, Weak<tokio::sync::Mutex<()>>>>,
    probed: Mutex<ProbeResults>,
}

impl Browsing {
    fn turn(&self, session: &SessionId) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = lock(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(session).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(session.clone(), Arc::downgrade(&turn));
        turn
    }

    async fn verdict(&self, provider: &ProviderClient, browser: &Browser) -> Result<(), String> {
        if let Some(known) = lock(&self.probed).get(browser) {
            return known;
        }
        let result = timeout(PROBE_DEADLINE, probe(provider, browser)).await;
        let result =
            result.map_err(|_| format!("route {} did not answer the probe in time", browser.route()))?;
        lock(&self.probed).learn(browser, result)
    }
}

pub async fn run(searches: &Searches, Browse { caller, commands }: Browse) -> Result<String, String> {
    let Searches { provider, browsing, .. } = searches;
    let session = caller.session.clone().map(SessionId).ok_or("browsing needs a session")?;
    let browser = Browser::new(searches.target(caller).await?);
    let turn = browsing.turn(&session);
    let _turn = turn.lock().await;
    browsing.verdict(provider, &browser).await?;
    let Some(commands) = commands else { return Ok(String::new()) };
    let (call, deadline) = (browser.call(&session, commands)?, provider.config.current().search.timeout.0);
    let outcome = timeout(deadline, provider.send(&call)).await;
    let outcome = outcome.map_err(|_| format!("the call took more than {} s", deadline.as_secs()))?;
    browser.output(&outcome).map_err(|fault| fault.to_string())
}

async fn probe(provider: &ProviderClient, browser: &Browser) -> Result<(), Fault> {
    let (session, mut outputs) = (random_id(8), Vec::new());
    while let Some(call) = browser.probe(&session, &outputs)? {
        outputs.push(browser.output(&provider.send(&call).await)?);
    }
    Ok(())
}
