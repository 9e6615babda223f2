//! `why`: a miss from the ledger, with its excerpt if a running gateway still has that.

use std::io::{self, Write};
use std::ops::ControlFlow;

use anyhow::Context;
use jiff::tz::TimeZone;
use serde_json::json;
use sidewire_api::display::{count, one_line};
use sidewire_api::{Client, Home, Row};
use sidewire_gateway::sink::ledger::{self, Filter};

use crate::args::Why;
use crate::output::{self, cell};

pub async fn why(home: &Home, args: Why) -> anyhow::Result<()> {
    crate::ledger::bring_up_to_date(home).await;
    let filter = Filter {
        conversation_prefix: crate::sessions::conversation(home, args.conversation).await,
        id: args.request,
        only_misses: args.request.is_none(),
        last: Some(1),
        since: None,
    };
    let mut found = None;
    ledger::read(home, &filter, |row| {
        found = Some(row);
        ControlFlow::Break(())
    })?;
    let row = found.with_context(|| match args.request {
        Some(id) => format!("the ledger has no request {id}; `sidewire log` lists them"),
        None => "the ledger has no such cache miss".into(),
    })?;
    let remembered = async { Client::find(home).ok()?.misses().await.ok() }.await.unwrap_or_default();
    let explained =
        remembered.into_iter().find(|why| why.time == row.time && why.conversation == row.conversation);
    let why = sidewire_core::feature::miss::explain(&row, explained.and_then(|why| why.excerpt));
    let mut out = io::stdout();
    if args.format.json {
        let no_miss = json!({"section": "none", "index": null, "cause": null, "lost_tokens": 0, "lost_usd": 0.0, "remedy": null});
        let mut shown = why.map_or(no_miss, |why| json!(why));
        shown["request"] = row.id.into();
        return Ok(output::json(&mut out, &shown)?);
    }
    writeln!(out, "{}", heading(&row))?;
    match why {
        Some(why) => output::inked(&why.lines())?,
        None if row.usage.is_none() => {
            writeln!(out, "The provider reported no usage, so nothing can be said.")?
        }
        None => {
            writeln!(out, "No miss: it read what earlier requests had left for it, or was a cold start.")?
        }
    }
    Ok(())
}

fn heading(row: &Row) -> String {
    let time = row.time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string();
    let read =
        row.usage.map(|usage| format!(" · read {} of {}", count(usage.cache_read), count(usage.prompt())));
    let (agent, model) = (row.agent.as_deref().unwrap_or("unknown client"), cell(row.model.as_ref()));
    one_line(&format!("Request {} · {time} · {agent} · {model}{}", row.id, read.unwrap_or_default()))
}
