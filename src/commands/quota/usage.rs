//! The current windows, with their estimated shares summed up.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use sidewire_api::{Home, Quota, Row, Window};
use sidewire_core::feature::quota::{Quotas, Share, shares};
use sidewire_gateway::sink::ledger::{self, Filter};

/// A window may begin with a reply to a request that was sent before it.
const MARGIN: SignedDuration = SignedDuration::from_hours(1);
const UNKNOWN: &str = "unknown";

/// Shares are fractions of the whole window, so those of a split add up to `used` less `others`.
#[derive(Serialize)]
pub struct WindowUsage {
    #[serde(skip)]
    pub title: String,
    pub subscription: String,
    pub account: Option<String>,
    pub observed: Timestamp,
    #[serde(flatten)]
    pub window: Window,
    pub others: f64,
    pub misses: f64,
    pub sessions: Vec<Group>,
    pub projects: Vec<Group>,
    pub models: Vec<Group>,
    pub purposes: Vec<Group>,
}

#[derive(Default, Serialize)]
pub struct Group {
    pub key: String,
    pub requests: u64,
    pub used: f64,
    /// The part of `used` that went to misses.
    pub misses: f64,
    /// Only of a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
}

pub fn current(home: &Home) -> anyhow::Result<Vec<WindowUsage>> {
    let (now, mut quotas) = (Timestamp::now(), Quotas::default());
    ledger::last_quotas(home)?.into_iter().for_each(|quota| quotas.add(quota));
    let lengths =
        quotas.current(now).into_iter().flat_map(|quota| quota.windows).map(|window| window.minutes);
    let Some(longest) = lengths.max() else { return Ok(Vec::new()) };
    let since = now.checked_sub(SignedDuration::from_mins(longest as i64) + MARGIN).ok();
    let mut rows = Vec::new();
    ledger::read(home, &Filter { since, ..Filter::default() }, |row| {
        row.quota.iter().for_each(|quota| quotas.add(quota.clone()));
        rows.extend(
            row.subscription.is_some().then_some(row).filter(|row| row.api.is_some() || row.quota.is_some()),
        );
        ControlFlow::Continue(())
    })?;
    let all = quotas.current(now);
    let windows = all.iter().flat_map(|quota| quota.windows.iter().map(move |window| (quota, window)));
    let open = windows.filter(|(quota, window)| !quota.has_reset(window, now));
    Ok(open.map(|(quota, window)| WindowUsage::of(quota.title(&all), quota, window, &rows)).collect())
}

impl WindowUsage {
    fn of(title: String, quota: &Quota, window: &Window, rows: &[Row]) -> Self {
        let found = shares(quota, window, rows);
        let counted: Vec<(&Row, Share)> =
            rows.iter().zip(found.rows).filter(|(_, share)| share.is_counted).collect();
        let by = |key: fn(&Row) -> Option<&String>| groups(&counted, key, false);
        Self {
            title,
            subscription: quota.subscription.clone(),
            account: quota.account.clone(),
            observed: quota.observed,
            window: window.clone(),
            others: found.others,
            misses: counted.iter().fold(0.0, |sum, (_, share)| sum + share.missed),
            sessions: groups(&counted, |row| row.session.as_ref().or(row.conversation.as_ref()), true),
            projects: by(|row| row.directory.as_ref()),
            models: by(|row| row.model.as_ref()),
            purposes: by(|row| Some(&row.purpose)),
        }
    }

    pub fn splits(&self) -> [(&'static str, &[Group]); 4] {
        [
            ("session", &self.sessions),
            ("project", &self.projects),
            ("model", &self.models),
            ("purpose", &self.purposes),
        ]
    }
}

impl Group {
    /// One line for all of `groups`.
    pub fn rest(groups: &[Self]) -> Self {
        Self {
            key: format!("{} more", groups.len()),
            requests: groups.iter().map(|group| group.requests).sum(),
            used: groups.iter().map(|group| group.used).sum(),
            misses: groups.iter().map(|group| group.misses).sum(),
            ..Self::default()
        }
    }
}

/// The largest first.
fn groups(rows: &[(&Row, Share)], key: fn(&Row) -> Option<&String>, is_described: bool) -> Vec<Group> {
    let mut all = BTreeMap::<&str, Group>::new();
    for (row, share) in rows {
        let new = |key: &&str| Group { key: (*key).into(), ..Group::default() };
        let group = all.entry(key(row).map_or(UNKNOWN, String::as_str)).or_insert_with_key(new);
        group.requests += 1;
        group.used += share.used;
        group.misses += share.missed;
        if is_described {
            group.agent = group.agent.take().or_else(|| row.agent.clone());
            group.directory = group.directory.take().or_else(|| row.directory.clone());
        }
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_by(|a, b| b.used.total_cmp(&a.used));
    all
}
