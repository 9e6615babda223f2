//! Reads the environment and an agent's settings files. A missing file is empty; a broken one is an error.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

/// An environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else `default` in the user's home.
pub fn folder(name: &str, default: &str) -> Result<PathBuf> {
    match variable(name) {
        Some(folder) => Ok(folder.into()),
        None => Ok(user_home()?.join(default)),
    }
}

pub fn user_home() -> Result<PathBuf> {
    std::env::home_dir().context("cannot find your home folder")
}

/// `directory` and its parents up to the root of its Git work tree, or of the file system; nearest first.
pub fn project_folders(directory: &Path) -> Vec<&Path> {
    let inside = directory.ancestors().position(|folder| folder.join(".git").exists());
    directory.ancestors().take(inside.map_or(usize::MAX, |last| last + 1)).collect()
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

/// A string value, unless it is empty.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
