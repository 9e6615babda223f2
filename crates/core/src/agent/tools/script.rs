//! Codex's `exec` tool, whose input is JavaScript. Nothing is evaluated: a script is understood only if all that it
//! does is to pass literals to `exec_command` and print the results.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Refusal, Request, shell};

pub(super) const USAGE: &str = r#"Write one line of this form for each command: text((await tools.exec_command({cmd: "cat FILE"})).output)"#;
const CALL: &str = "tools.exec_command(";
/// Stands for a call in the outline of a script. It is not valid JavaScript there.
const MARK: char = '@';
const MAX_BYTES: usize = 8 * 1024;

#[derive(Deserialize)]
struct Arguments {
    cmd: String,
    workdir: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub(super) fn requests(script: &str) -> Result<Vec<Request>, Refusal> {
    let calls = calls(script).filter(|calls| !calls.is_empty()).ok_or(Refusal::Script)?;
    let mut requests = Vec::new();
    for Arguments { cmd, workdir, others } in calls {
        shell::check_parameters(others.into_keys())?;
        requests.extend(shell::line(&cmd, &workdir.unwrap_or_default())?);
    }
    Ok(requests)
}

fn calls(script: &str) -> Option<Vec<Arguments>> {
    // Each of these ends a comment in JavaScript.
    if script.len() > MAX_BYTES || script.replace("\r\n", "\n").contains(['\r', '\u{2028}', '\u{2029}']) {
        return None;
    }
    let (mut rest, mut outline, mut calls) = (script, String::new(), Vec::new());
    while let Some(next) = rest.chars().next() {
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n');
        } else if let Some(inside) = rest.strip_prefix(CALL) {
            // A bracket inside a string leaves an unfinished literal before it, which does not parse.
            let (arguments, end) = inside.match_indices(')').find_map(|(end, _)| {
                let literal = jsonc_parser::parse_to_serde_value(&inside[..end], &Default::default());
                Some((literal.ok()?, end))
            })?;
            calls.push(arguments);
            outline.push(MARK);
            rest = &inside[end + 1..];
        } else if next == MARK {
            return None;
        } else {
            outline.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    outline.split([';', '\n']).all(only_prints).then_some(calls)
}

fn only_prints(statement: &str) -> bool {
    let statement: String = statement.split_whitespace().collect();
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if let Some(printed) = statement.strip_prefix("text(").and_then(|rest| rest.strip_suffix(')')) {
        let value = printed.strip_suffix(".output").unwrap_or(printed);
        return matches!(value, "await@" | "(await@)") || is_name(value);
    }
    let bound = statement.strip_prefix("const").or_else(|| statement.strip_prefix("let"));
    statement.is_empty() || bound.and_then(|rest| rest.strip_suffix("=await@")).is_some_and(is_name)
}
