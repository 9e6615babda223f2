//! The plain forms of `grep` and `find`.

use super::shell::{Arguments, search_flag, take_pattern, unknown};
use super::{Action, Filter, Refusal, Search};

/// In a basic regular expression these are plain characters, and operators after a backslash.
const SWAPPED: &str = "|+?(){}";

pub(super) fn grep(arguments: &mut Arguments) -> Result<Action, Refusal> {
    let (mut search, mut filter, mut is_basic) = (Search::default(), Filter::default(), true);
    // Its `--color` takes a value only after `=`.
    arguments.words.retain(|word| word != "--color" && !word.starts_with("--color="));
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "-E" | "--extended-regexp" | "-P" | "--perl-regexp" => is_basic = false,
            "--include" => filter.globs.push(arguments.value(&flag)?),
            "--exclude" | "--exclude-dir" => filter.globs.push(format!("!{}", arguments.value(&flag)?)),
            "-r" | "-R" | "--recursive" | "-I" | "-s" => {}
            _ => search_flag(&flag, &mut search, arguments)?,
        }
    }
    take_pattern("grep", &mut search, arguments)?;
    if is_basic && !search.literal {
        search.patterns.iter_mut().for_each(|pattern| *pattern = extended(pattern));
    }
    Ok(Action::Grep(search, filter))
}

/// The extended regular expression that matches what a basic one does.
fn extended(basic: &str) -> String {
    let (mut chars, mut pattern) = (basic.chars(), String::new());
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some(operator) if SWAPPED.contains(operator) => pattern.push(operator),
                escaped => pattern.extend(['\\', escaped.unwrap_or('\\')]),
            },
            '*' if pattern.is_empty() => pattern += r"\*",
            _ if SWAPPED.contains(c) => pattern.extend(['\\', c]),
            _ => pattern.push(c),
        }
    }
    pattern
}

pub(super) fn find(arguments: &mut Arguments) -> Result<Action, Refusal> {
    while let Some(path) = arguments.words.pop_front_if(|word| !word.starts_with(['-', '!', '('])) {
        arguments.operands.push_back(path);
    }
    let (mut filter, mut is_negated, mut is_alternative) = (Filter::default(), false, false);
    while let Some(test) = arguments.words.pop_front() {
        match test.as_str() {
            "-name" | "-iname" | "-path" | "-ipath" => {
                let is_second = filter.globs.iter().any(|glob| !glob.starts_with('!'));
                // A filter wants a file that fits any of its globs.
                if (!is_negated && is_second) != std::mem::take(&mut is_alternative) {
                    return Err(Refusal::Command("This combination of `find`'s tests".into()));
                }
                let glob = arguments.value(&test)?;
                let glob = if test.ends_with("path") { across_folders(&glob) } else { glob };
                filter.globs.push(if std::mem::take(&mut is_negated) { format!("!{glob}") } else { glob });
                filter.ignores_case |= test.starts_with("-i");
            }
            _ if is_negated || is_alternative => return Err(unknown(&test)),
            "-type" => match arguments.value(&test)?.as_str() {
                kind @ ("f" | "d") => filter.folders = kind == "d",
                kind => return Err(unknown(&format!("-type {kind}"))),
            },
            "-maxdepth" => filter.depth = Some(arguments.count(&test)?),
            "-not" | "!" => is_negated = true,
            "-o" => is_alternative = true,
            "(" | ")" | "-print" => {}
            _ => return Err(unknown(&test)),
        }
    }
    Ok(Action::Find(filter))
}

/// To `-path`, a star matches slashes too.
fn across_folders(glob: &str) -> String {
    let parts = glob.split('/').map(|part| match part {
        "*" => "**".into(),
        _ if part.len() > 2 && part.starts_with('*') && part.ends_with('*') => {
            format!("**/{{{part},{part}/**/*}}")
        }
        _ if part.starts_with('*') => format!("**/{part}"),
        _ => part.to_owned(),
    });
    Vec::from_iter(parts).join("/")
}
