//! `search`: prints the answer and its sources to standard output, and the cost to standard error.

use std::io::{self, Write};

use anyhow::{Context, bail};
use sidewire_api::display::{inert, one_line, price};
use sidewire_api::{Caller, Egress, Home, Source};

use crate::args::Search;
use crate::daemon;
use crate::output;

pub async fn search(home: &Home, args: Search) -> anyhow::Result<()> {
    let client = daemon::ensure_gateway(home).await?;
    let variable = client.settings().await?.search.fallback_key_env;
    let caller = Caller {
        conversation: crate::sessions::conversation(home, args.conversation).await,
        directory: super::directory(),
        fallback_key: variable.and_then(|name| std::env::var(name).ok()),
        egress: Some(Egress::of_this_process()),
        ..Caller::default()
    };
    let wish = sidewire_api::Search {
        caller,
        query: args.query.join(" "),
        allowed_domains: args.allow,
        blocked_domains: args.block,
        country: args.country,
        region: args.region,
        city: args.city,
        timezone: args.timezone,
        context_size: args.context_size,
        images: args.images,
        timeout_s: args.timeout,
    };
    let found =
        client.search(&wish).await?.next().await?.context("the gateway ended before the search did")?;
    if let Some(error) = found.error {
        bail!(error);
    }
    let mut out = io::stdout().lock();
    if args.format.json {
        return Ok(output::json(&mut out, &found)?);
    }
    writeln!(out, "{}", inert(found.answer.trim_end()))?;
    let (cited, consulted) = found.sources.iter().partition(|source| source.cited);
    for (heading, list) in
        [("Sources", cited), ("Also consulted", consulted), ("Images", Vec::from_iter(&found.images))]
    {
        if !list.is_empty() {
            writeln!(out, "\n{heading}:")?;
        }
        for Source { url, title, .. } in list {
            writeln!(
                out,
                "  {}",
                one_line(format!("{url}  {}", title.as_deref().unwrap_or_default()).trim_end())
            )?;
        }
    }
    output::note(format_args!(
        "{}/{} · {}",
        output::cell(found.route),
        output::cell(found.model),
        price(found.cost_usd, found.subscription.is_some())
    ));
    Ok(())
}
