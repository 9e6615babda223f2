//! Cache misses, what each conversation has cached, and keeping that warm.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::display::{AT_API_PRICES, count, money, one_line, price};
use crate::{Quota, Usage};

/// Where a prefix ends, and why. It holds no prompt text, but may name a tool or an instruction file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Such as `system_text`, `tools_added` or `expiry`. Later releases may add more.
    pub cause: String,
    /// `none`, `model`, `tools`, `system`, `options`, `routing` or `history`.
    pub section: String,
    /// The position in the list of tools, system blocks or history entries.
    pub index: Option<u64>,
    pub place: Option<String>,
    pub guess: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Miss {
    #[serde(flatten)]
    pub finding: Finding,
    /// The provider's own reason, where it gave one.
    pub diagnosis: Option<String>,
    pub lost_tokens: u64,
    /// What those tokens cost, less what reading them would have. Null if the model is unpriced.
    pub lost_usd: Option<f64>,
}

/// The changed text and its surroundings. It is never stored.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Excerpt {
    pub lead: String,
    pub removed: String,
    pub added: String,
    pub trail: String,
}

/// A miss, explained.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Why {
    /// With `conversation`, it identifies the request.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub conversation: Option<String>,
    #[serde(flatten)]
    pub miss: Miss,
    /// The cause in words.
    pub explanation: String,
    pub excerpt: Option<Excerpt>,
    pub remedy: String,
    /// Set if a subscription paid for the request.
    pub subscription: Option<String>,
}

/// A conversation's cache and spending since the gateway started.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Account {
    /// Of the billed requests that have a price.
    pub cost_usd: f64,
    /// How many billed requests that sum leaves out, or has only a part of.
    pub unpriced: u64,
    /// Set once a subscription has paid for a request.
    pub subscription: Option<Subscribed>,
    pub misses: u64,
    /// Of the newest turn.
    pub usage: Option<Usage>,
    /// The newest turn's, if it missed.
    pub miss: Option<Miss>,
    /// An estimate. Null where no lifetime is published.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires: Option<Timestamp>,
    /// An estimate of what the next request costs more after that.
    pub cold_usd: Option<f64>,
    /// What keep-warm is doing, or why it is not. Null when it is off.
    pub warm: Option<String>,
}

/// What a subscription has paid for in one conversation.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Subscribed {
    /// At API prices.
    pub cost_usd: f64,
    pub unpriced: u64,
    /// The newest that is known of its account.
    pub quota: Option<Quota>,
}

/// Switches keep-warm for one conversation. A cap that is left out is the configured or default one.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Warm {
    pub conversation: Option<String>,
    /// Without `conversation`, the newest main conversation in this directory is preferred.
    pub directory: Option<String>,
    pub off: bool,
    pub max_time_ms: Option<u64>,
    pub max_usd: Option<f64>,
}

impl Account {
    /// `$0.42`, with a plus if some of it is unpriced. A subscription's dollars stand apart.
    pub fn cost(&self) -> String {
        let billed = money(self.cost_usd, self.unpriced);
        let Some(Subscribed { cost_usd, unpriced, .. }) = self.subscription else { return billed };
        let label = if cost_usd > 0.0 || unpriced == 0 { AT_API_PRICES } else { "" };
        let subscribed = format!("{} {label}", money(cost_usd, unpriced)).trim_end().to_owned();
        match self.cost_usd > 0.0 || self.unpriced > 0 {
            true => format!("{billed} billed, {subscribed}"),
            false => subscribed,
        }
    }

    pub fn quota(&self) -> Option<&Quota> {
        self.subscription.as_ref()?.quota.as_ref()
    }

    /// `~4m12s`, `cold` or `unknown`.
    pub fn time_left(&self) -> String {
        match self.expires.map(|end| end.duration_since(Timestamp::now()).as_secs()) {
            None => "unknown".into(),
            Some(..=0) => "cold".into(),
            Some(seconds @ ..3600) => format!("~{}m{:02}s", seconds / 60, seconds % 60),
            Some(seconds) => format!("~{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        }
    }
}

/// How a piece of an explanation is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ink {
    Plain,
    Label,
    Removed,
    Added,
}

/// Pieces that are safe to print.
pub type Line = Vec<(Ink, String)>;

pub fn labelled(label: &str, text: &str) -> Line {
    vec![(Ink::Label, format!("{label:<10}")), (Ink::Plain, one_line(text))]
}

impl Finding {
    pub fn lines(&self, explanation: &str, excerpt: Option<&Excerpt>) -> Vec<Line> {
        let guess = if self.guess { " (a guess)" } else { "" };
        let mut lines = vec![labelled("Cause", &format!("{explanation}{guess}"))];
        lines.extend(self.place.as_deref().map(|place| labelled("Place", place)));
        if let Some(Excerpt { lead, removed, added, trail }) = excerpt {
            let shown = |text: &str| one_line(&text.replace('\n', "↵"));
            for (label, ink, changed) in [("Before", Ink::Removed, removed), ("After", Ink::Added, added)] {
                lines.push(
                    [labelled(label, &shown(lead)), vec![(ink, shown(changed)), (Ink::Plain, shown(trail))]]
                        .concat(),
                );
            }
        }
        lines
    }
}

pub fn remedy_line(remedy: &str) -> Line {
    labelled("Remedy", remedy)
}

impl Why {
    pub fn loss(&self) -> String {
        let lost = price(self.miss.lost_usd, self.subscription.is_some());
        format!("{} tokens, {lost}", count(self.miss.lost_tokens))
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines = self.miss.finding.lines(&self.explanation, self.excerpt.as_ref());
        lines.extend(self.miss.diagnosis.as_deref().map(|reason| labelled("Provider", reason)));
        lines.extend([labelled("Lost", &self.loss()), remedy_line(&self.remedy)]);
        lines
    }
}
