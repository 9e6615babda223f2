//! A hosted search: one request of the gateway's own, on the caller's route and model.

pub mod browse;
mod target;

use std::time::Duration;

use sidewire_api::{Search, Searched, Source};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::End;
use sidewire_core::dialect::search::{self, Query};
use tokio_util::sync::CancellationToken;

use self::target::Target;
use crate::call::Call;
use crate::state::State;
use sidewire_core::settings::{Deadline, Period};

const LONGEST_QUERY: usize = 16_000;
const MOST_DOMAINS: usize = 100;

pub async fn run(state: &State, wish: Search) -> Searched {
    attempt(state, wish).await.unwrap_or_else(|error| Searched { error: Some(error), ..Searched::default() })
}

async fn attempt(state: &State, wish: Search) -> Result<Searched, String> {
    let wish = checked(wish)?;
    let Deadline(deadline) = match wish.timeout_s {
        Some(seconds) => Period(Some(Duration::from_secs(seconds))).try_into()?,
        None => state.settings().search.timeout,
    };
    let target = Target::find(state, &wish.caller).await?;
    let query = Query {
        text: &wish.query,
        allowed_domains: &wish.allowed_domains,
        blocked_domains: &wish.blocked_domains,
        location: [&wish.country, &wish.region, &wish.city, &wish.timezone].map(Option::as_deref),
        context_size: wish.context_size.as_deref(),
        images: wish.images,
    };
    let body = search::request(&target.head.route, &target.model, &query);
    let stop = CancellationToken::new();
    let call =
        Call { state, head: &target.head, api: Api::Responses, entry: target.entry(state), stop: &stop };
    let mut sending = std::pin::pin!(call.send(body, |_| ()));
    let outcome = match tokio::time::timeout(deadline, &mut sending).await {
        Ok(outcome) => outcome,
        Err(_) => {
            stop.cancel();
            sending.await
        }
    };
    let (reply, route) = (&outcome.reply, &target.head.route);
    let error = match &reply.progress.end {
        None if stop.is_cancelled() => Some(format!("the search took more than {} s", deadline.as_secs())),
        None | Some(End::Failed(_)) => Some(outcome.explain("search")),
        _ if !search::has_searched(reply) => {
            Some(format!("route {route} answered without searching; it may lack hosted search"))
        }
        _ if reply.text().trim().is_empty() => Some("the search gave no answer".into()),
        _ => None,
    };
    let shown = |found: Vec<search::Source>| {
        found.into_iter().map(|search::Source { url, title, cited }| Source { url, title, cited }).collect()
    };
    Ok(Searched {
        answer: reply.text(),
        sources: shown(search::sources(reply)),
        images: shown(search::images(reply)),
        route: Some(route.clone()),
        model: Some(target.model.clone()),
        usage: outcome.row.usage,
        cost_usd: outcome.row.cost_usd,
        error,
    })
}

/// Brings what people and models write into the provider's form, or says what is wrong with it.
fn checked(mut wish: Search) -> Result<Search, String> {
    if wish.query.trim().is_empty() || wish.query.len() > LONGEST_QUERY {
        return Err(format!("a query has from 1 to {LONGEST_QUERY} bytes"));
    }
    for list in [&mut wish.allowed_domains, &mut wish.blocked_domains] {
        if list.len() > MOST_DOMAINS {
            return Err(format!("a list of domains has at most {MOST_DOMAINS}"));
        }
        for domain in list {
            let bare = domain
                .split_once("://")
                .map_or(domain.as_str(), |(_, rest)| rest)
                .trim()
                .trim_end_matches('/');
            let url = url::Url::parse(&format!("https://{bare}")).ok().filter(|url| url.path() == "/");
            let host = url.as_ref().and_then(|url| url.domain()).filter(|host| !host.contains('*'));
            *domain = host
                .ok_or_else(|| format!("{domain:?} is no domain; write it like \"example.com\""))?
                .to_owned();
        }
    }
    for part in
        [&mut wish.country, &mut wish.region, &mut wish.city, &mut wish.timezone, &mut wish.context_size]
    {
        *part = part.take().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    }
    wish.country.iter_mut().for_each(|country| country.make_ascii_uppercase());
    wish.context_size.iter_mut().for_each(|size| size.make_ascii_lowercase());
    if wish
        .country
        .as_ref()
        .is_some_and(|code| code.len() != 2 || !code.bytes().all(|byte| byte.is_ascii_uppercase()))
    {
        return Err("a country is two letters, such as GB".into());
    }
    if !matches!(wish.context_size.as_deref(), None | Some("low" | "medium" | "high")) {
        return Err("the context size is low, medium or high".into());
    }
    Ok(wish)
}
