//! The user's `config.toml`, read again whenever it changes. No project folder is ever consulted.
//!
//! A bad edit never takes effect, and neither does the moment in which an editor has removed or emptied the file. The
//! last good settings stay, in memory and in a copy for a gateway that has to come back under a running agent.

mod edit;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use sidewire_api::Home;
use sidewire_core::settings::Settings;
use sidewire_gateway::Source;
use sidewire_os::file::Stamp;

pub use self::edit::{Change, edit};

const LAST_GOOD: &str = "config.last-good.toml";
/// A file that stays missing or empty for this long is meant to be.
const SAVING: Duration = Duration::from_secs(5);

/// The file's text and what it means. A missing file means the defaults.
pub fn read(path: &Path) -> anyhow::Result<(String, Settings)> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
        text => text.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?,
    };
    let settings = parse(path, &text)?;
    Ok((text, settings))
}

fn parse(path: &Path, text: &str) -> anyhow::Result<Settings> {
    toml::from_str(text).map_err(|error| anyhow!("{}, {}", path.display(), describe(&error, text)))
}

/// Line, key and cause. This reaches the log, and what was pasted in the wrong place may be a secret, so only a key
/// or a table's header is quoted.
fn describe(error: &toml::de::Error, text: &str) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = text[before.rfind('\n').map_or(0, |newline| newline + 1)..].lines().next().unwrap_or_default();
    let line = line.trim_start_matches('\u{feff}').trim();
    let key = match line.split_once('=') {
        _ if line.starts_with('[') => line.split_inclusive(']').next(),
        Some((key, value)) if !value.trim_matches('=').is_empty() && !key.contains([':', '#']) => {
            Some(key.trim())
        }
        _ => None,
    };
    let place = key.map(|key| format!(", at `{key}`")).unwrap_or_default();
    let cause = match error.message().rsplit_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid type: string") => {
            format!("expected {expected}, not text")
        }
        _ if line.starts_with("```") => "a Markdown fence is not TOML; remove it".to_owned(),
        _ if line.contains('\u{a0}') => format!("{}; the line has a no-break space", error.message()),
        _ => error.message().to_owned(),
    };
    let cause =
        cause.replace("expected f64", "expected a number").replace("expected u32", "expected a whole number");
    format!("line {}{place}: {cause}", before.matches('\n').count() + 1)
}

#[derive(Default)]
struct Loaded {
    stamp: Stamp,
    settings: Arc<Settings>,
    problem: Option<String>,
    is_absent: bool,
    /// When the file was first found missing or empty, while the settings are still those from before.
    absent_since: Option<Instant>,
}

pub struct Watched {
    home: Home,
    loaded: Mutex<Loaded>,
}

impl Watched {
    /// With `fall_back`, a bad file is only an error if there is no copy of a good one.
    pub fn open(home: &Home, fall_back: bool) -> anyhow::Result<Self> {
        let copy = read(&home.state_file(LAST_GOOD)).ok().filter(|(text, _)| !text.is_empty());
        let has_copy = copy.is_some();
        let settings = Arc::new(copy.map(|(_, settings)| settings).unwrap_or_default());
        let mut loaded = Loaded { stamp: Stamp::of(&home.config_file()), settings, ..Loaded::default() };
        match loaded.reload(home) {
            Err(error) if !(fall_back && has_copy) => Err(error),
            _ => Ok(Self { home: home.clone(), loaded: Mutex::new(loaded) }),
        }
    }

    fn fresh(&self) -> MutexGuard<'_, Loaded> {
        let now = Stamp::of(&self.home.config_file());
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if (std::mem::replace(&mut loaded.stamp, now) != now || loaded.absent_since.is_some())
            && let Err(error) = loaded.reload(&self.home)
        {
            tracing::warn!("{error:#}");
        }
        loaded
    }
}

impl Loaded {
    fn reload(&mut self, home: &Home) -> anyhow::Result<()> {
        let (read, absent_since) = (read(&home.config_file()), self.absent_since.take());
        self.problem =
            read.as_ref().err().map(|error| format!("{error:#}; the last good configuration stays in use"));
        let (text, settings) = read?;
        self.is_absent = text.is_empty();
        let since = absent_since.unwrap_or_else(Instant::now);
        if text.is_empty() && since.elapsed() < SAVING && changed_just_now(&home.config_file()) {
            self.absent_since = Some(since);
            return Ok(());
        }
        if let Err(error) = keep_copy(home, &text) {
            tracing::warn!("{error}");
        }
        self.settings = Arc::new(settings);
        Ok(())
    }
}

/// A file's removal shows in its folder.
fn changed_just_now(path: &Path) -> bool {
    let modified = path.ancestors().take(2).find_map(|path| path.metadata().ok()?.modified().ok());
    modified.is_some_and(|time| time.elapsed().unwrap_or_default() < SAVING)
}

/// A comment may hold anything and a URL's path a token, so the copy has neither. Such a route leads nowhere until the
/// file is mended, which is better than to the provider that the user has redirected.
fn keep_copy(home: &Home, text: &str) -> anyhow::Result<()> {
    let is_plain = |url: url::Url| ["", "/v1", "/api", "/api/v1"].contains(&url.path().trim_end_matches('/'));
    let mut table: toml::Table = text.parse()?;
    // Its headers may hold a key, and without them the collector would refuse the spans.
    table.remove("opentelemetry");
    let routes = table.get_mut("routes").and_then(toml::Value::as_table_mut).into_iter().flatten();
    for url in routes.filter_map(|(_, route)| route.get_mut("url")) {
        if !url.as_str().and_then(|url| url.parse().ok()).is_some_and(is_plain) {
            *url = "https://mend-config-toml.invalid".into();
        }
    }
    let copy = table.to_string();
    if std::fs::read_to_string(home.state_file(LAST_GOOD)).unwrap_or_default() != copy {
        home.write_private(LAST_GOOD, copy.as_bytes())?;
    }
    Ok(())
}

impl Source for Watched {
    fn current(&self) -> Arc<Settings> {
        self.fresh().settings.clone()
    }

    fn is_absent(&self) -> bool {
        self.fresh().is_absent
    }

    fn problem(&self) -> Option<String> {
        self.fresh().problem.clone()
    }
}
