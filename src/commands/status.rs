//! `status`, `top` and `metrics`: the gateway and its conversations.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use sidewire_api::display::{age, count, one_line, price};
use sidewire_api::failed_checks::FailedCheck;
use sidewire_api::{Client, ContextViews, Conversation, Home, Quota, Status};

use crate::args;
use crate::input::{self, Piped};
use crate::output::{self, cell};
use crate::sessions::{self, Place};

/// How long a status bar may take to write what it pipes in.
const SILENCE: Duration = Duration::from_millis(200);

pub async fn status(home: &Home, args: args::Status) -> anyhow::Result<()> {
    if args.line {
        return bar(home, args.conversation.as_deref()).await;
    }
    let mut status = Client::find(home)?.status().await?;
    if let Some(prefix) = &sessions::conversation(home, args.conversation.clone()).await {
        status
            .conversations
            .retain(|conversation| conversation.id.starts_with(&prefix.trim().to_lowercase()));
        let found = status.conversations.len();
        ensure!(
            found == 1,
            "{prefix:?} starts the ids of {found} conversations; `sidewire status` lists them"
        );
    }
    let mut out = io::stdout().lock();
    if args.format.json {
        output::json(&mut out, &status)?;
    } else if args.conversation.is_some() {
        let views = ContextViews::new(&status, status.conversations.first());
        let topics = [views.status, views.continuation, views.manifest, views.health];
        writeln!(out, "{}", topics.map(|lines| lines.join("\n")).join("\n\n"))?;
        let is_shown = |failed: &&FailedCheck| {
            let model = |it: &Conversation| it.model.clone().unwrap_or_default();
            status.conversations.iter().any(|it| failed.is_for(&it.route, &model(it)))
        };
        failed_checks(&mut out, status.failed_checks.iter().filter(is_shown))?;
    } else {
        overview(&mut out, status)?;
    }
    Ok(())
}

pub async fn top(home: &Home) -> anyhow::Result<()> {
    sidewire_tui::top(home, super::ask::AGENTS).await.or_else(super::after_view)
}

pub async fn metrics(home: &Home) -> anyhow::Result<()> {
    Ok(write!(io::stdout(), "{}", Client::find(home)?.metrics().await?)?)
}

/// A status bar has no use for an error, so without a gateway or a conversation the line is empty.
async fn bar(home: &Home, wanted: Option<&str>) -> anyhow::Result<()> {
    let piped = if wanted.is_none() { input::piped(SILENCE, SILENCE).await.ok() } else { None };
    let piped = match piped {
        Some(Piped::Text { text, .. }) => text.parse().unwrap_or_default(),
        _ => serde_json::Value::Null,
    };
    let known = async {
        let client = Client::find(home).ok()?;
        tokio::try_join!(client.status(), client.sessions()).ok()
    };
    let (conversations, all) =
        known.await.map(|(status, all)| (status.conversations, all)).unwrap_or_default();
    let fitting = match (wanted, piped["session_id"].as_str()) {
        (Some(text), _) => Place::here().named(&all, text),
        (None, Some(id)) => all.into_iter().filter(|it| it.id.as_deref() == Some(id)).take(1).collect(),
        (None, None) => Place::here().fitting(&all),
    };
    let shown = match &fitting[..] {
        [] => None,
        [only] => conversations.into_iter().find(|it| it.id == only.conversation),
        several => return Ok(writeln!(io::stdout(), "{} sessions; name one with -c", several.len())?),
    };
    let line = shown.map(|Conversation { account, context_tokens, .. }| {
        let read = account.usage.and_then(|usage| {
            Some(format!("read {}%", usage.cache_read.saturating_mul(100).checked_div(usage.prompt())?))
        });
        let miss = account.miss.as_ref().map(|miss| {
            format!("miss: {} {}", miss.finding.cause, price(miss.lost_usd, account.subscription.is_some()))
        });
        let size = context_tokens.map(|tokens| format!("{} tokens", count(tokens)));
        let (cache, quota) = (format!("cache {}", account.time_left()), account.quota().map(Quota::summary));
        let parts = [size, read, miss, Some(account.cost()), Some(cache), quota];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    });
    Ok(writeln!(io::stdout(), "{}", line.unwrap_or_default())?)
}

fn overview(out: &mut impl Write, status: Status) -> io::Result<()> {
    writeln!(
        out,
        "sidewire {} on {}, pid {}, {} attached",
        status.version,
        status.url,
        status.pid,
        status.attached.len()
    )?;
    if status.conversations.is_empty() {
        writeln!(out, "No conversations yet. Start an agent with `sidewire run AGENT`.")?;
    } else {
        let headings = ["ID", "AGENT", "PURPOSE", "MODEL", ">TOKENS", "STATE", ">AGE", "DIRECTORY"];
        output::table(out, headings, status.conversations.iter().cloned().map(line).collect())?;
    }
    for (at, quota) in status.quota.iter().enumerate() {
        let gap = if at == 0 { "\n" } else { "" };
        let (title, age) = (quota.title(&status.quota), age(quota.observed));
        writeln!(out, "{gap}{title} quota, {age} ago: {}", quota.summary())?;
    }
    if status.continuation.enabled {
        continuation(out, &status)?;
    }
    failed_checks(out, &status.failed_checks)?;
    if status.not_compared > 0 {
        writeln!(
            out,
            "\nRequests that were not checked for a cache miss: {}. They were relayed and recorded, but did not fit \
             `gateway.memory_mib` or a size limit; `sidewire metrics` counts them by reason.",
            count(status.not_compared)
        )?;
    }
    status.problems.iter().for_each(|problem| output::note(format_args!("Warning: {problem}")));
    Ok(())
}

fn failed_checks<'a>(out: &mut impl Write, all: impl IntoIterator<Item = &'a FailedCheck>) -> io::Result<()> {
    let lines = Vec::from_iter(all.into_iter().map(FailedCheck::summary));
    if lines.is_empty() { Ok(()) } else { writeln!(out, "\n{}", lines.join("\n")) }
}

fn line(conversation: Conversation) -> [String; 8] {
    let Conversation {
        id,
        agent,
        directory,
        model,
        purpose,
        state,
        context_tokens,
        context_window,
        updated,
        ..
    } = conversation;
    let size = context_tokens.map(|tokens| match context_window.filter(|&window| window > 0) {
        Some(window) => format!("{} ({}%)", count(tokens), tokens.saturating_mul(100) / window),
        None => count(tokens),
    });
    [id, cell(agent), purpose, cell(model), cell(size), state, age(updated), cell(directory)]
}

fn continuation(out: &mut impl Write, status: &Status) -> io::Result<()> {
    writeln!(out, "\nContinuation: {}", one_line(&status.continuation.summary()))?;
    status.continuation.off.iter().try_for_each(|off| writeln!(out, "Off on {off}"))?;
    let line = |conversation: &Conversation| {
        let counts = &conversation.continuation;
        let pair = |a, b| format!("{} / {}", count(a), count(b));
        Some([
            conversation.id.clone(),
            counts.profile.clone()?,
            cell(counts.via.as_ref()),
            pair(counts.full, counts.delta),
            pair(counts.items_sent, counts.items_omitted),
            pair(counts.bytes_sent, counts.bytes_omitted),
            cell(counts.state_age_ms.map(|age| format!("{}s", age / 1000))),
            cell(counts.retry_outcome.as_ref()),
            cell(counts.last_reason.as_ref()),
        ])
    };
    let lines: Vec<_> = status.conversations.iter().filter_map(line).collect();
    let headings = [
        "ID",
        "PROFILE",
        "WAY",
        ">FULL / DELTA",
        ">ITEMS SENT / OMITTED",
        ">BYTES SENT / OMITTED",
        ">AGE",
        "LAST RETRY",
        "LAST FULL BECAUSE",
    ];
    if lines.is_empty() { Ok(()) } else { output::table(out, headings, lines) }
}
