//! An agent's fork runs what is accepted here in a real shell, so no text may pass that a shell could read otherwise.
//!
//! Agents read and search through a shell. A plain `cat`, `sed -n`, `ls`, `rg`, `grep` or `find` is interpreted here, and whatever would
//! need a real shell, or a flag whose effect we do not have, is refused.

use std::collections::VecDeque;

use super::{Action, Case, Filter, Refusal, Report, Request, Search, Window, posix};

pub(super) const USAGE: &str = "No shell runs here. These work, one command at a time, without pipes, redirection, \
    substitution or unquoted wildcards: `cat [-n] FILE...`, `sed -n 'A,Bp' FILE`, `ls [-a] [PATH...]`, \
    `rg [-n -i -S -F -w -U -l -c] [-A|-B|-C N] [-g 'GLOB'] [-t TYPE] [-e] PATTERN [PATH...]`, \
    `rg --files [-g 'GLOB'] [PATH...]`, `grep [-r -n -i -E -F -w -l -c] [-A|-B|-C N] [--include='GLOB'] PATTERN [PATH...]` \
    and `find [PATH...] [-maxdepth N] [-type f|d] [-name|-iname|-path 'GLOB']`.";

/// The parameters of a shell tool that do not change what runs.
const PLAIN_PARAMETERS: [&str; 16] = [
    "cmd",
    "command",
    "commands",
    "description",
    "is_background",
    "justification",
    "login",
    "max_output_tokens",
    "run_in_background",
    "timeout",
    "timeoutMs",
    "timeout_ms",
    "timeout_seconds",
    "tty",
    "workdir",
    "yield_time_ms",
];

/// Refuses a parameter such as another shell or its variables, and one that is given twice.
pub(super) fn check_parameters(names: impl Iterator<Item = String>) -> Result<(), Refusal> {
    let mut seen = Vec::new();
    for name in names {
        if !PLAIN_PARAMETERS.contains(&name.as_str()) || seen.contains(&name) {
            return Err(Refusal::Command(format!("The parameter `{name}`")));
        }
        seen.push(name);
    }
    Ok(())
}

pub(super) fn line(line: &str, workdir: &str) -> Result<Vec<Request>, Refusal> {
    // Models add it out of habit, and it changes no result.
    let line = line.trim().trim_end_matches(" 2>/dev/null");
    // No file has such a name, so a shell leaves its star alone.
    let is_filter = |word: &&str| {
        ["--include=*.", "--exclude=*."]
            .iter()
            .any(|start| word.strip_prefix(start).is_some_and(|it| it.chars().all(char::is_alphanumeric)))
    };
    if let Some(special) = special(&Vec::from_iter(line.split(' ').filter(|word| !is_filter(word))).join(" "))
    {
        return Err(Refusal::Command(format!("The shell's {special:?}")));
    }
    // Where a backslash is a part of a path, the agent may give the line to PowerShell.
    if let Some(special) = special_to_powershell(line).filter(|_| std::path::is_separator('\\')) {
        return Err(Refusal::Command(format!("The shell's {special:?}")));
    }
    words(&shlex::split(line).ok_or_else(|| Refusal::Command("An unclosed quote".into()))?, workdir)
}

pub(super) fn words(words: &[String], workdir: &str) -> Result<Vec<Request>, Refusal> {
    let (program, rest) = words.split_first().ok_or_else(|| Refusal::Command("An empty command".into()))?;
    let name = program.strip_prefix("/usr/bin/").or_else(|| program.strip_prefix("/bin/")).unwrap_or(program);
    let mut arguments = Arguments { words: rest.iter().cloned().collect(), ..Arguments::default() };
    let (action, window) = match (name, rest) {
        ("bash" | "sh" | "zsh", [flag, script]) if flag == "-lc" || flag == "-c" => {
            return line(script, workdir);
        }
        ("cat", _) => (cat(&mut arguments)?, Window::default()),
        ("sed", _) => (Action::Read { numbered: false }, sed(&mut arguments)?),
        ("ls", _) => (ls(&mut arguments)?, Window::default()),
        ("rg", _) => (rg(&mut arguments)?, Window::default()),
        ("grep", _) => (posix::grep(&mut arguments)?, Window::default()),
        ("find", _) => (posix::find(&mut arguments)?, Window::default()),
        _ => return Err(Refusal::Command(format!("`{program}`"))),
    };
    let mut paths = arguments.operands;
    if paths.is_empty() {
        if matches!(action, Action::Read { .. }) {
            return Err(Refusal::Command(format!("`{name}` without a file")));
        }
        paths.push_back(".".into());
    }
    let request = |path| Request { workdir: workdir.into(), path, action: action.clone(), window };
    Ok(paths.into_iter().map(request).collect())
}

/// The first character that a shell would act on. shlex removes quotes without saying what they protected.
fn special(line: &str) -> Option<char> {
    // A comment can hide a quote, and shells disagree about a backslash before one.
    if let Some(c) =
        line.chars().find(|&c| c.is_control() && c != '\t').or(line.contains("\\'").then_some('\\'))
    {
        return Some(c);
    }
    let (mut chars, mut quote) = (line.chars().peekable(), None);
    let expands = |next: &char| next.is_alphanumeric() || "_({[@*#?$!-".contains(*next);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => _ = chars.next(),
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if "|&;<>()$`*?[{#".contains(c) => return Some(c),
            (None, ' ' | '\t') if chars.peek() == Some(&'~') => return Some('~'),
            (Some(_), '`') => return Some(c),
            (Some(_), '$') if chars.peek().is_some_and(expands) => return Some(c),
            _ => {}
        }
    }
    None
}

/// The first character that PowerShell reads in another way than a POSIX shell, in a line that has no [`special`] one.
fn special_to_powershell(line: &str) -> Option<char> {
    let (mut chars, mut quote) = (line.chars().peekable(), None);
    while let Some(c) = chars.next() {
        match (quote, c) {
            // It takes typographic dashes and quotes for plain ones.
            (_, '\u{2013}'..='\u{201e}') => return Some(c),
            // To it, a quote ends a word that began with one, and two stand for one.
            (Some(open), _) if c == open && chars.peek().is_some_and(|next| *next != ' ') => return Some(c),
            (Some(open), _) if c == open => quote = None,
            // Version 5 passes it on unescaped, which splits the argument.
            (Some(_), '"') => return Some(c),
            (Some('"'), '\\') if chars.peek().is_some_and(|next| "\"$`\\".contains(*next)) => return Some(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\' | '@' | ',' | '%' | '}') => return Some(c),
            (None, _) if c.is_whitespace() && !c.is_ascii() => return Some(c),
            _ => {}
        }
    }
    None
}

fn cat(arguments: &mut Arguments) -> Result<Action, Refusal> {
    let mut numbered = false;
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "-n" | "--number" => numbered = true,
            _ => return Err(unknown(&flag)),
        }
    }
    Ok(Action::Read { numbered })
}

fn sed(arguments: &mut Arguments) -> Result<Window, Refusal> {
    let mut quiet = false;
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "-n" | "--quiet" => quiet = true,
            _ => return Err(unknown(&flag)),
        }
    }
    // sed counts lines across its files, so a range over several is not a range of each.
    let script = arguments.operands.pop_front().filter(|_| quiet && arguments.operands.len() <= 1);
    script.as_deref().and_then(range).ok_or_else(|| Refusal::Command("This form of `sed`".into()))
}

fn range(script: &str) -> Option<Window> {
    let range = script.strip_suffix('p')?;
    let (first, last) = range.split_once(',').unwrap_or((range, range));
    let skip = first.parse::<usize>().ok()?.checked_sub(1)?;
    let limit = match (last, last.strip_prefix('+')) {
        ("$", _) => None,
        (_, Some(more)) => Some(more.parse::<usize>().ok()?.saturating_add(1)),
        _ => Some(last.parse::<usize>().ok()?.saturating_sub(skip).max(1)),
    };
    Some(Window { skip, limit })
}

fn ls(arguments: &mut Arguments) -> Result<Action, Refusal> {
    let mut dotfiles = false;
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "-a" | "-A" | "--all" => dotfiles = true,
            "-l" | "-h" | "-1" | "-F" | "-p" => {}
            _ => return Err(unknown(&flag)),
        }
    }
    Ok(Action::List { dotfiles })
}

fn rg(arguments: &mut Arguments) -> Result<Action, Refusal> {
    let (mut search, mut filter, mut files) = (Search::default(), Filter::default(), false);
    while let Some(flag) = arguments.flag()? {
        match flag.as_str() {
            "--files" => files = true,
            "-g" | "--glob" => filter.globs.push(arguments.value(&flag)?),
            "-t" | "--type" => filter.types.push(arguments.value(&flag)?),
            "-S" | "--smart-case" => search.case = Case::Smart,
            "-s" | "--case-sensitive" => search.case = Case::Sensitive,
            "-U" | "--multiline" => search.multiline = true,
            // These ask for what every search here does.
            "--no-heading" | "--hidden" => {}
            "--color" => _ = arguments.value(&flag)?,
            _ => search_flag(&flag, &mut search, arguments)?,
        }
    }
    if files {
        return Ok(Action::Find(filter));
    }
    take_pattern("rg", &mut search, arguments)?;
    Ok(Action::Grep(search, filter))
}

/// Applies a flag that means the same to `rg` and to `grep`.
pub(super) fn search_flag(flag: &str, search: &mut Search, arguments: &mut Arguments) -> Result<(), Refusal> {
    match flag {
        "-e" | "--regexp" => search.patterns.push(arguments.value(flag)?),
        "-i" | "--ignore-case" => search.case = Case::Insensitive,
        "-F" | "--fixed-strings" => search.literal = true,
        "-w" | "--word-regexp" => search.word = true,
        "-l" | "--files-with-matches" => search.report = Report::Files,
        "-c" | "--count" => search.report = Report::Counts,
        "-A" | "--after-context" => search.after = arguments.count(flag)?,
        "-B" | "--before-context" => search.before = arguments.count(flag)?,
        "-C" | "--context" => {
            search.before = arguments.count(flag)?;
            search.after = search.before;
        }
        "-n" | "--line-number" | "-H" | "--with-filename" => {}
        _ => return Err(unknown(flag)),
    }
    Ok(())
}

/// Without `-e`, the first operand is the pattern.
pub(super) fn take_pattern(
    program: &str,
    search: &mut Search,
    arguments: &mut Arguments,
) -> Result<(), Refusal> {
    if search.patterns.is_empty() {
        let pattern = arguments.operands.pop_front();
        search
            .patterns
            .push(pattern.ok_or_else(|| Refusal::Command(format!("`{program}` without a pattern")))?);
    }
    Ok(())
}

pub(super) fn unknown(flag: &str) -> Refusal {
    Refusal::Command(format!("The flag `{flag}`"))
}

/// Hands out a command's flags one by one, and sets its operands aside.
#[derive(Default)]
pub(super) struct Arguments {
    pub words: VecDeque<String>,
    pub operands: VecDeque<String>,
    /// What follows the last flag in its word: more flags, or its value.
    pub attached: String,
}

impl Arguments {
    pub fn flag(&mut self) -> Result<Option<String>, Refusal> {
        while self.attached.is_empty() {
            let Some(word) = self.words.pop_front() else { return Ok(None) };
            if word == "--" {
                self.operands.append(&mut self.words);
            } else if word.starts_with("--") {
                let (flag, value) = word.split_at(word.find('=').unwrap_or(word.len()));
                self.attached = value.into();
                return Ok(Some(flag.into()));
            } else if word == "-" {
                return Err(Refusal::Command("Standard input".into()));
            } else if let Some(flags) = word.strip_prefix('-') {
                self.attached = flags.into();
            } else {
                self.operands.push_back(word);
            }
        }
        Ok(Some(format!("-{}", self.attached.remove(0))))
    }

    pub fn value(&mut self, flag: &str) -> Result<String, Refusal> {
        let attached = std::mem::take(&mut self.attached);
        if attached.is_empty() {
            return self
                .words
                .pop_front()
                .ok_or_else(|| Refusal::Command(format!("`{flag}` without a value")));
        }
        Ok(attached.strip_prefix('=').unwrap_or(&attached).into())
    }

    pub fn count(&mut self, flag: &str) -> Result<usize, Refusal> {
        self.value(flag)?.parse().map_err(|_| Refusal::Command(format!("`{flag}` without a number")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_powershell_would_split_otherwise_is_found() {
        for line in [
            r"cat a\;b",
            r#"cat "a\"; b; \"""#,
            "cat 'a\u{2019}; b; \u{2018}c'",
            r#"rg 'a" --pre=b "c'"#,
            "rg 'a'--pre=b",
            r"cat a\..\..\b",
            "cat a,b",
            "rg --% %A%",
        ] {
            assert_eq!((special(line), special_to_powershell(line).is_some()), (None, true), "{line}");
        }
        for line in [r#"rg -n "a\.b|c" src/d"#, r"cat 'C:\a b\c.txt'", "rg --glob='*.rs' 'a, b'"] {
            assert_eq!(special_to_powershell(line), None, "{line}");
        }
    }
}
