//! Variables in an agent's files.

use std::path::Path;

use sidewire_os::process::Variables;

/// A password manager serves such a file as a pipe, which only the agent may read.
pub fn read(file: &Path) -> Variables {
    let text = if file.is_file() { std::fs::read(file).unwrap_or_default() } else { Vec::new() };
    let text = String::from_utf8_lossy(&text);
    // Line by line: a value that only the agent's parser takes must not hide its own name, or the lines after it.
    let assignment = |line: &str| {
        let line = line.trim_start_matches('\u{feff}').trim();
        let parsed = dotenvy::from_read_iter(line.as_bytes()).next()?;
        parsed.ok().or_else(|| {
            let (name, value) = line.trim_start_matches("export ").split_once(['=', ':'])?;
            Some((name.trim().to_owned(), value.trim().to_owned()))
        })
    };
    text.lines().filter_map(assignment).collect()
}

/// With the values in place of `$NAME` and `${NAME}`.
pub fn expanded(text: &str, variables: &Variables) -> String {
    // In this order, a name comes before those that are its start.
    variables.iter().rev().fold(text.to_owned(), |text, (name, value)| {
        text.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
    })
}
