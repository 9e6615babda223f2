//! The gateway of one try at a scene. It knows the user's route and prices, and nothing of earlier failures.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use sidewire_api::{Conversation, Row};
use sidewire_core::agent::Purpose;
use sidewire_core::dialect::reply::Failure;
use sidewire_core::settings::{BaseUrl, Period, Route, RouteName, Settings};
use sidewire_gateway::Source;
use sidewire_gateway::catalogues::Table;

use super::agent::{Agent, BRIEF};
use super::check::{Finding, Setback, Verdict};
use super::key::Key;
use super::target::Target;
use crate::commands::scratch::Scratch;

pub const POLL: Duration = Duration::from_millis(25);
/// Room for a reasoning model to read a search's results and still answer.
pub const SEARCH_LIMIT: u64 = 4096;

#[derive(Clone)]
struct Adjustable(Arc<Mutex<Arc<Settings>>>);

impl Source for Adjustable {
    fn current(&self) -> Arc<Settings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

pub struct Stage<'a> {
    pub target: &'a Target,
    pub key: &'a Key,
    pub http: reqwest::Client,
    pub scratch: Scratch,
    /// The billable ones so far, which no row counts.
    pub searches: Cell<u64>,
    settings: Adjustable,
}

impl<'a> Stage<'a> {
    /// `features` is the configuration that switches them on.
    pub async fn start(target: &'a Target, key: &'a Key, features: &str) -> Result<Self> {
        let mut settings: Settings = toml::from_str(&format!("aside.save = false\n{features}"))?;
        let name = RouteName::try_from(target.route.clone()).map_err(|error| anyhow!(error))?;
        settings.routes.insert(name, Route { url: Some(BaseUrl(target.base.clone())), ..Route::default() });
        (settings.prices, settings.search.limit) = ((*target.prices).clone(), Some(SEARCH_LIMIT));
        let settings = Adjustable(Arc::new(Mutex::new(Arc::new(settings))));
        let http =
            reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        let scratch = Scratch::start("doctor", settings.clone()).await?;
        Table::OfAgents.write(&scratch.home, &target.prices.of_agents)?;
        Table::Updated.write(&scratch.home, &target.prices.updated)?;
        Ok(Self { target, key, http, scratch, searches: Cell::default(), settings })
    }

    pub fn set_cache_lifetime(&self, lifetime: Duration) {
        let mut settings = self.settings.0.lock().unwrap_or_else(PoisonError::into_inner);
        for route in Arc::make_mut(&mut settings).routes.values_mut() {
            route.cache_lifetime = Some(Period(Some(lifetime)));
        }
    }

    pub async fn conversation(&self, agent: &Agent<'_>) -> Result<Conversation> {
        let mut all = self.scratch.client.status().await?.conversations.into_iter();
        all.find(|it| it.session.as_ref() == Some(&agent.session)).context("the gateway saw no conversation")
    }

    pub async fn rows(&self, purpose: Purpose) -> Result<Vec<Row>> {
        Ok(self.scratch.rows().await?.into_iter().filter(|row| row.purpose == purpose.name()).collect())
    }

    /// Waits for it, since a row is written just after its reply has been passed on. The first is 1.
    pub async fn row(&self, purpose: Purpose, number: usize) -> Result<Row> {
        loop {
            if let Some(row) = self.rows(purpose).await?.into_iter().nth(number - 1) {
                return Ok(row);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// What went wrong with the request of `row`.
    pub fn trouble(&self, row: &Row) -> Option<Setback> {
        // That word stands in a row for an error without a code.
        let failure = Failure::new(row.error.clone().filter(|code| code != "error"), String::new());
        match row.status {
            None => Some(Setback::new("the provider did not answer")),
            Some(200..300) if !row.complete => Some(Setback::broke_off()),
            Some(200..300) if row.error.is_none() => None,
            Some(status) => Some(Setback::of(status, &failure, self.key)),
        }
    }

    /// Ends the check if any request so far has met an outage.
    pub async fn has_had_no_outage(&self) -> Result<(), Setback> {
        let rows = self.scratch.rows().await?;
        rows.iter().filter_map(|row| self.trouble(row)).find(|it| !it.is_refusal).map_or(Ok(()), Err)
    }

    /// `finding`, unless the provider or the account is to blame. Refusals have endless wordings, so one counts against a
    /// feature only if a plain turn is still answered.
    pub async fn fair(&self, finding: Finding) -> Result<Finding, Setback> {
        if matches!(finding.verdict, Verdict::Fails | Verdict::NotOffered) {
            self.has_had_no_outage().await.map_err(|it| Setback { said: finding.said.clone(), ..it })?;
            if self.scratch.rows().await?.iter().any(|row| self.trouble(row).is_some()) {
                Agent::new(self, 0).say(BRIEF).await?;
            }
        }
        Ok(finding)
    }
}
