//! `quota`: what has used each of a subscription's current windows. It needs only the ledger.

pub mod usage;

use std::io::{self, BufWriter, Write};

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::json;
use sidewire_api::display::{age, count};
use sidewire_api::{Home, percent};

use self::usage::{Group, WindowUsage};
use crate::args;
use crate::output::{self, cell};

/// Of each split, unless only that was asked for.
const LINES: usize = 8;
pub const OTHERS: &str = "other clients of this account";
pub const CAVEAT: &str = "Shares are estimates: the provider reports only the total, and does not publish how it \
    weighs tokens. Use by other clients that is small, or steady beside yours, is counted as yours.";

pub async fn quota(home: &Home, args: args::Quota) -> anyhow::Result<()> {
    crate::ledger::bring_up_to_date(home).await;
    let mut windows = usage::current(home)?;
    if let Some(name) = args.window.as_deref().map(str::trim).filter(|_| !windows.is_empty()) {
        let known = Vec::from_iter(windows.iter().map(|it| it.window.name.clone())).join(", ");
        windows.retain(|it| it.window.name.eq_ignore_ascii_case(name));
        ensure!(!windows.is_empty(), "no current window is named {name:?}; there are {known}");
    }
    let mut out = BufWriter::new(io::stdout().lock());
    if args.format.json {
        output::json(&mut out, &json!({"estimated": true, "windows": windows}))?;
    } else if windows.is_empty() {
        writeln!(
            out,
            "No current quota is known. It comes with the replies to a Claude or ChatGPT subscription,"
        )?;
        writeln!(out, "so start the agent with `sidewire run AGENT`, and send it a prompt.")?;
    } else {
        windows.iter().try_for_each(|window| print(&mut out, window, args.by.as_deref()))?;
        writeln!(out, "{CAVEAT}")?;
    }
    Ok(out.flush()?)
}

/// `~12.5%`
pub fn estimate(share: f64) -> String {
    match share {
        ..=0.0 => "-".into(),
        ..0.0005 => "<0.1%".into(),
        _ => format!("~{:.1}%", share * 100.0),
    }
}

/// `Claude, 5h window: 42% used, resets 14:00`
pub fn headline(WindowUsage { title, window, .. }: &WindowUsage) -> String {
    let resets =
        window.reset_time(Timestamp::now()).map(|time| format!(", resets {time}")).unwrap_or_default();
    format!("{title}, {} window: {} used{resets}", window.name, percent(window.used))
}

fn print(out: &mut impl Write, usage: &WindowUsage, only: Option<&str>) -> io::Result<()> {
    writeln!(out, "{} (as of {} ago)", headline(usage), age(usage.observed))?;
    if usage.misses > 0.0 {
        writeln!(
            out,
            "Cache misses took {} of the window; `sidewire why` explains them.",
            estimate(usage.misses)
        )?;
    }
    let mut lines = Vec::new();
    for (by, groups) in
        usage.splits().into_iter().filter(|(by, _)| only.is_none_or(|it| it.eq_ignore_ascii_case(by)))
    {
        let (shown, rest) =
            groups.split_at(if only.is_some() { groups.len() } else { groups.len().min(LINES) });
        let rest = (!rest.is_empty()).then(|| Group::rest(rest));
        let line = |(at, group): (usize, &Group)| {
            let about = group.agent.iter().chain(&group.directory).cloned().collect::<Vec<_>>().join("  ");
            let by = if at == 0 { by.into() } else { String::new() };
            [
                by,
                estimate(group.used),
                estimate(group.misses),
                count(group.requests),
                group.key.clone(),
                about,
            ]
        };
        lines.extend(shown.iter().chain(&rest).enumerate().map(line));
    }
    let none = || cell(None::<u8>);
    lines.push(["elsewhere".into(), estimate(usage.others), none(), none(), OTHERS.into(), String::new()]);
    output::table(out, ["BY", ">OF WINDOW", ">MISSES", ">REQUESTS", "", ""], lines)?;
    writeln!(out)
}
