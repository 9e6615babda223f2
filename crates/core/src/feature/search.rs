//! Hosted search: one request that sidewire starts on the caller's route and model.

pub mod browse;
mod query;
mod target;

use std::time::Duration;

use sidewire_api::{Search, Searched, Source};

pub use self::target::{Environment, Target};
use crate::agent::Purpose;
use crate::call::{Call, Outcome};
use crate::dialect::reply::End;
use crate::dialect::responses::search::{self, Query};
use crate::settings::{Deadline, Period, Settings};

/// A search that has been checked.
pub struct SearchJob {
    wish: Search,
    /// After this long its call is to be stopped.
    pub deadline: Duration,
    limit: Option<u64>,
}

impl SearchJob {
    pub fn new(wish: Search, settings: &Settings) -> Result<Self, String> {
        let wish = query::checked(wish)?;
        let Deadline(deadline) = match wish.timeout_s {
            Some(seconds) => Period(Some(Duration::from_secs(seconds))).try_into()?,
            None => settings.search.timeout,
        };
        Ok(Self { wish, deadline, limit: settings.search.limit })
    }

    pub fn call(&self, target: &Target) -> Call {
        let Self { wish, .. } = self;
        let query = Query {
            text: &wish.query,
            allowed_domains: &wish.allowed_domains,
            blocked_domains: &wish.blocked_domains,
            location: [&wish.country, &wish.region, &wish.city, &wish.timezone].map(Option::as_deref),
            context_size: wish.context_size.as_deref(),
            images: wish.images,
            limit: self.limit,
        };
        target.call(Purpose::Search, search::request(&target.head.route, &target.model, &query))
    }

    /// What arrived is kept, even beside an error.
    pub fn result(&self, outcome: &Outcome, is_late: bool) -> Searched {
        let Outcome { reply, record, .. } = outcome;
        let error = match &reply.progress.end {
            None if is_late => Some(format!("the search took more than {} s", self.deadline.as_secs())),
            None | Some(End::Failed(_)) => Some(outcome.explain()),
            _ if !search::has_searched(reply) => {
                Some(format!("route {} answered without searching; it may lack hosted search", record.route))
            }
            _ if reply.text().trim().is_empty() => Some("the search gave no answer".into()),
            _ => None,
        };
        let shown = |found: Vec<search::Source>| {
            found
                .into_iter()
                .map(|search::Source { url, title, cited }| Source { url, title, cited })
                .collect()
        };
        Searched {
            answer: reply.text(),
            sources: shown(search::sources(reply)),
            images: shown(search::images(reply)),
            route: Some(record.route.clone()),
            model: record.model.clone(),
            usage: record.usage,
            cost_usd: record.cost_usd,
            subscription: record.subscription.clone(),
            error,
        }
    }
}
