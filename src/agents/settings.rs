//! Reads an agent's variables and settings files. A missing file is empty; a broken one is an error.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use sidewire_os::file::Stamp;
use sidewire_os::process::{HOME, Variables};

/// A variable, unless it is empty.
pub fn variable<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else `default` in the user's home.
pub fn folder(variables: &Variables, name: &str, default: &str) -> PathBuf {
    let home =
        || variable(variables, HOME).map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
    variable(variables, name).map_or_else(|| home().join(default), PathBuf::from)
}

/// JSON files that are consulted for each request, and parsed only when they have changed.
#[derive(Default)]
pub struct Files(Mutex<HashMap<PathBuf, (Stamp, Value)>>);

impl Files {
    /// What `pick` takes from the file. As in the agent, a bad edit leaves the last good content in force.
    pub fn read(&self, path: &Path, pick: impl FnOnce(Value) -> Value) -> Result<Value> {
        let (now, mut known) = (Stamp::of(path), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let last = known.get(path).cloned();
        if let Some((then, value)) = &last
            && *then == now
        {
            return Ok(value.clone());
        }
        let value = load(path, json).map(pick).or_else(|error| last.map(|(_, value)| value).ok_or(error))?;
        known.insert(path.to_owned(), (now, value.clone()));
        Ok(value)
    }
}

/// The files in a folder whose names end so, in the order of their names.
pub fn files_in(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = all.filter(|file| file.to_string_lossy().ends_with(ending)).collect();
    files.sort();
    files
}

/// The values, at any depth, of the keys that end in `base_url`.
pub fn base_urls(settings: &Value) -> Vec<String> {
    let members = settings.as_object().into_iter().flatten();
    members
        .flat_map(|(key, value)| match value.as_str() {
            Some(url) if key.ends_with("base_url") => vec![url.to_owned()],
            _ => base_urls(value),
        })
        .collect()
}

/// The values, at any depth and also in lists, of the keys that name a base URL in any spelling.
pub fn urls(settings: &Value) -> Vec<String> {
    let names_url = |key: &str| {
        let key = key.to_lowercase().replace('_', "");
        key.ends_with("baseurl") || key == "apibase"
    };
    let members = settings.as_object().into_iter().flatten().flat_map(|(key, value)| match value.as_str() {
        Some(url) if names_url(key) => vec![url.to_owned()],
        _ => urls(value),
    });
    members.chain(settings.as_array().into_iter().flatten().flat_map(urls)).collect()
}

/// Parses a file, without its byte order mark. A missing or blank file gives `Null`.
pub fn load(path: &Path, parse: impl FnOnce(&str) -> Result<Value>) -> Result<Value> {
    let parsed = match std::fs::read_to_string(path) {
        Ok(text) => match text.trim_start_matches('\u{feff}') {
            blank if blank.trim().is_empty() => Ok(Value::Null),
            text => parse(text),
        },
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Value::Null)
        }
        Err(error) => Err(error.into()),
    };
    parsed.with_context(|| format!("cannot read {}", path.display()))
}

pub fn json(text: &str) -> Result<Value> {
    Ok(serde_json::from_str(text)?)
}

/// As Gemini CLI and Qwen Code read that setting, which may also name the sandbox's program.
pub fn asks_for_sandbox(value: &str) -> bool {
    !["", "0", "false"].contains(&value.trim().to_lowercase().as_str())
}

/// JSON with comments.
pub fn jsonc(text: &str) -> Result<Value> {
    Ok(jsonc_parser::parse_to_serde_value(text, &Default::default())?)
}

pub fn toml(text: &str) -> Result<Value> {
    // The error's own rendering quotes the offending line, which may hold a key.
    toml::from_str(text).map_err(|error| anyhow!("{}", error.message()))
}

/// Lays `over` on `base`, table by table.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (base, over) => *base = over,
    }
}
