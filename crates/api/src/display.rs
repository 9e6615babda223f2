//! How every client shows the API's values to a person.

use crate::{Answer, Decision, Permission, RoundState, SentBack, Step, Tier, Verdict};

/// Whether a terminal would act on `c`, or reorder what it shows for it.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without [active](is_active) characters. Lines and tabs stay.
pub fn inert(text: &str) -> String {
    text.chars().filter(|&c| !is_active(c) || c == '\n' || c == '\t').collect()
}

/// As [`inert`], for a name that must not break its line.
pub fn one_line(text: &str) -> String {
    inert(text).replace(['\n', '\t'], " ")
}

/// `151,040`
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// A price with enough digits that a small one does not look free.
pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "unpriced".into(),
        Some(cost) if cost >= 0.01 || cost == 0.0 => format!("${cost:.2}"),
        Some(cost) if cost >= 0.0001 => format!("${cost:.4}"),
        Some(_) => "<$0.0001".into(),
    }
}

/// What follows a subscription's dollars, which nobody is billed.
pub const AT_API_PRICES: &str = "at API prices";

/// As [`dollars`], for what a subscription may have paid for.
pub fn price(cost: Option<f64>, is_subscription: bool) -> String {
    match cost {
        Some(_) if is_subscription => format!("{} {AT_API_PRICES}", dollars(cost)),
        _ => dollars(cost),
    }
}

/// A sum that leaves something out has a plus, and one that leaves everything out is no sum.
pub fn money(known: f64, unpriced: u64) -> String {
    match known {
        _ if unpriced == 0 => dollars(Some(known)),
        0.0 => dollars(None),
        _ => dollars(Some(known)) + "+",
    }
}

/// An agent's name as people write it.
pub fn agent_title(agent: &str) -> &str {
    let titles = [
        ("claude", "Claude Code"),
        ("cline", "Cline"),
        ("codex", "Codex"),
        ("copilot", "Copilot CLI"),
        ("dsh", "DSH"),
        ("gemini", "Gemini CLI"),
        ("kilo", "Kilo"),
        ("kimi", "Kimi Code"),
        ("opencode", "OpenCode"),
        ("pi", "Pi"),
        ("qwen", "Qwen Code"),
        ("vibe", "Vibe"),
    ];
    titles.into_iter().find(|(name, _)| *name == agent).map_or(agent, |(_, title)| title)
}

impl Answer {
    /// Why it ends early, if it does.
    pub fn ending(&self) -> Option<String> {
        let cut = self.cut.as_ref().map(|why| format!("cut short: {}", one_line(why)));
        cut.or_else(|| self.stopped.then(|| "stopped".into()))
    }

    /// `exact · read 151,040 of 151,040 cacheable · $0.04`
    pub fn summary(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or("no reason given");
        let mut parts = vec![match self.tier {
            Tier::Exact => "exact".to_owned(),
            Tier::Rebuilt => format!("rebuilt ({reason})"),
            Tier::Agent => format!("through the agent's own process ({reason})"),
        }];
        parts.extend(self.quick.then(|| "quick".to_owned()));
        parts.extend(self.ending());
        let Some(usage) = self.usage else { return format!("{} · usage not reported", parts.join(" · ")) };
        let of = self.cacheable.map(|cacheable| format!(" of {} cacheable", count(cacheable)));
        parts.push(format!("read {}{}", count(usage.cache_read), of.unwrap_or_default()));
        parts.extend((usage.cache_write > 0).then(|| format!("wrote {}", count(usage.cache_write))));
        parts.push(price(self.cost_usd, self.subscription.is_some()));
        parts.join(" · ")
    }
}

impl RoundState {
    /// What the question waits for, or its summary line.
    pub fn summary(&self) -> String {
        match self {
            Self::Waiting => "waiting for the agent's reply…",
            Self::Retrying => "the provider is busy; trying again…",
            Self::Consulting => "waiting for the agent's permission hooks…",
            Self::Asking(_) => "waiting for your permission",
            Self::Replying => "replying…",
            Self::Failed(_) => "failed",
            Self::Done(answer) => return answer.summary(),
        }
        .into()
    }
}

impl SentBack {
    /// For one that was delivered.
    pub fn summary(&self) -> &'static str {
        match self.waits {
            true => {
                "Sent back. That session is not running, and gets it when you resume it with `sidewire run`."
            }
            false => {
                "Sent back. The agent gets it with your next prompt or its next step, and it starts no turn."
            }
        }
    }
}

impl Step {
    /// `read src/main.rs`, or `bash: not available in an aside`
    pub fn summary(&self) -> String {
        let call = format!("{} {}", self.name, self.subject);
        let error = self.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        one_line(&format!("{}{error}", call.trim_end()))
    }
}

impl Permission {
    /// What the user may type.
    pub fn choices(&self) -> &'static str {
        if self.repeats { "y: once, a: all reads of this aside, n: no" } else { "y: yes, n: no" }
    }

    /// The decision that `typed` stands for, if it is one of the choices.
    pub fn decision(&self, typed: &str) -> Option<Decision> {
        let verdict = match typed.trim().to_lowercase().as_str() {
            "y" | "yes" => Verdict::Allow,
            "a" | "all" if self.repeats => Verdict::Always,
            "n" | "no" => Verdict::Deny,
            _ => return None,
        };
        Some(Decision { id: self.id.clone(), verdict, reason: None })
    }
}

/// `12s`, `5m`, `3h` or `2d` since `time`.
pub fn age(time: jiff::Timestamp) -> String {
    match jiff::Timestamp::now().duration_since(time).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
