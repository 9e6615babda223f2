//! Reads and removes an agent's own options. Whatever follows `--` is never an option.

use std::ffi::OsString;

/// One occurrence of an option with a value.
struct Occurrence<'a> {
    position: usize,
    /// One for `--name=value` and `-nvalue`, two for `--name value`.
    words: usize,
    value: &'a str,
}

fn options(args: &[OsString]) -> &[OsString] {
    &args[..args.iter().position(|arg| arg == "--").unwrap_or(args.len())]
}

fn occurrences<'a>(args: &'a [OsString], names: &[&str]) -> Vec<Occurrence<'a>> {
    let args = options(args);
    let at = |position: usize, name: &str| match args[position].to_str()?.strip_prefix(name)? {
        "" => Some(Occurrence { position, words: 2, value: args.get(position + 1)?.to_str()? }),
        rest => {
            let joined = (!name.starts_with("--")).then_some(rest);
            Some(Occurrence { position, words: 1, value: rest.strip_prefix('=').or(joined)? })
        }
    };
    (0..args.len()).filter_map(|position| names.iter().find_map(|name| at(position, name))).collect()
}

/// Whether any of the words is among the options.
pub fn has(args: &[OsString], words: &[&str]) -> bool {
    options(args).iter().any(|arg| words.iter().any(|word| arg == word))
}

/// Whether any of the options is there, with a value or without.
pub fn mentions(args: &[OsString], names: &[&str]) -> bool {
    has(args, names) || !values(args, names).is_empty()
}

/// The values of an option, in order.
pub fn values<'a>(args: &'a [OsString], names: &[&str]) -> Vec<&'a str> {
    occurrences(args, names).into_iter().map(|found| found.value).collect()
}

/// The arguments without an option.
pub fn without(args: &[OsString], names: &[&str]) -> Vec<OsString> {
    let found = occurrences(args, names);
    let dropped: Vec<usize> =
        found.iter().flat_map(|found| found.position..found.position + found.words).collect();
    args.iter()
        .enumerate()
        .filter(|(index, _)| !dropped.contains(index))
        .map(|(_, arg)| arg.clone())
        .collect()
}

/// The position behind an option's last occurrence, or the very start.
pub fn after_last(args: &[OsString], names: &[&str]) -> usize {
    occurrences(args, names).last().map_or(0, |last| last.position + last.words)
}

/// The options that are among `flags`, `single` or `lists`, with their no, one or several values.
pub fn picked(args: &[String], [flags, single, lists]: [&[&str]; 3]) -> Vec<String> {
    let (mut words, mut picked) = (args.iter().take_while(|word| *word != "--").peekable(), Vec::new());
    while let Some(word) = words.next() {
        let (name, is_joined) = word.split_once('=').map_or((word.as_str(), false), |(name, _)| (name, true));
        if ![flags, single, lists].concat().contains(&name) {
            continue;
        }
        picked.push(word.clone());
        if single.contains(&name) && !is_joined {
            picked.extend(words.next().cloned());
        }
        while let Some(value) =
            words.next_if(|next| lists.contains(&name) && !is_joined && !next.starts_with('-'))
        {
            picked.push(value.clone());
        }
    }
    picked
}
