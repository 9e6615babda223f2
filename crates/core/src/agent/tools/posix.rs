//! The plain forms of `grep` and `find`.

use super::shell::{Arguments, search_flag, take_pattern, unknown};
use super::{Action, Filter, Refusal, Search, Test};

/// In a basic regular expression these are plain characters, and operators after a backslash.
const SWAPPED: &str = "|+?(){}";

pub(super) fn grep(arguments: &mut Arguments) -> Result<Action, Refusal> {
    let (mut search, mut filter, mut is_basic, mut is_perl) =
        (Search::default(), Filter::default(), true, false);
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "-E" | "--extended-regexp" => is_basic = false,
            "-P" | "--perl-regexp" => is_perl = true,
            "--include" => filter.globs.push(arguments.value(&flag)?),
            "--exclude" | "--exclude-dir" => filter.globs.push(format!("!{}", arguments.value(&flag)?)),
            // It takes a value only after `=`.
            "--color" => arguments.attached.clear(),
            "-r" | "-R" | "--recursive" | "-I" | "-s" => {}
            _ => search_flag(&flag, &mut search, arguments)?,
        }
    }
    take_pattern("grep", &mut search, arguments)?;
    if !is_perl && !search.literal {
        search.patterns.iter_mut().for_each(|pattern| *pattern = translated(pattern, is_basic));
    }
    Ok(Action::Grep(search, filter))
}

/// What a POSIX regular expression matches, in the syntax of `rg`.
fn translated(posix: &str, is_basic: bool) -> String {
    let (mut rest, mut pattern, mut is_start) = (posix, String::new(), true);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let at_start = std::mem::take(&mut is_start);
        let is_literal = match c {
            '\\' => {
                let escaped = rest.chars().next().unwrap_or('\\');
                rest = rest.get(escaped.len_utf8()..).unwrap_or_default();
                let is_operator = is_basic && SWAPPED.contains(escaped);
                is_start = is_operator && "(|".contains(escaped);
                pattern.extend((!is_operator).then_some('\\').into_iter().chain([escaped]));
                continue;
            }
            '[' if let Some((set, after)) = bracket(rest) => {
                rest = after;
                pattern += &set;
                continue;
            }
            '{' if !is_basic => !rest.starts_with(|c: char| c.is_ascii_digit()),
            _ if !is_basic => false,
            '*' => at_start,
            '^' => !at_start,
            '$' => !(rest.is_empty() || rest.starts_with(r"\)") || rest.starts_with(r"\|")),
            _ => SWAPPED.contains(c),
        };
        pattern.extend(is_literal.then_some('\\').into_iter().chain([c]));
    }
    pattern
}

/// The set that opens `text`, whose `[` has been read, and what follows it. Inside one, POSIX has no escapes.
fn bracket(text: &str) -> Option<(String, &str)> {
    let (mut set, mut rest) =
        text.strip_prefix('^').map_or(("[".to_owned(), text), |rest| ("[^".to_owned(), rest));
    let opening = set.len();
    loop {
        let class = rest.starts_with("[:").then(|| rest.find(":]")).flatten();
        let (member, after) = rest.split_at(class.map_or(rest.chars().next()?.len_utf8(), |end| end + 2));
        if member == "]" && set.len() > opening {
            return Some((set + "]", after));
        }
        set.extend([if ["[", "]", "\\", "&", "~"].contains(&member) { "\\" } else { "" }, member]);
        rest = after;
    }
}

pub(super) fn find(arguments: &mut Arguments) -> Result<Action, Refusal> {
    while let Some(path) = arguments.words.pop_front_if(|word| !word.starts_with(['-', '!', '('])) {
        arguments.operands.push_back(path);
    }
    let (mut filter, mut is_negated, mut is_alternative) = (Filter::default(), false, false);
    while let Some(test) = arguments.words.pop_front() {
        match test.as_str() {
            "-name" | "-iname" | "-path" | "-ipath" => {
                let is_second = filter.tests.iter().any(|test| !test.is_negated);
                // A filter wants a file that fits any of its tests.
                if (!is_negated && is_second) != std::mem::take(&mut is_alternative) {
                    return Err(Refusal::Command("This combination of `find`'s tests".into()));
                }
                filter.tests.push(Test {
                    glob: arguments.value(&test)?,
                    is_of_path: test.ends_with("path"),
                    ignores_case: test.starts_with("-i"),
                    is_negated: std::mem::take(&mut is_negated),
                });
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
