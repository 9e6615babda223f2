//! The read-only tools of an aside. They block, start no process, and see only what `tree` lets through.

mod output;
mod rules;
mod search;
#[cfg(test)]
mod tests;
mod tree;

use std::path::Path;
use std::time::{Duration, Instant};

use sidewire_api::display::one_line;
use sidewire_core::agent::tools::{Action, Request, requests};
use sidewire_core::dialect::reply::ToolCall;
use sidewire_core::wire::json::Json;

use output::Output;
use tree::{Fault, Place, Tree};

const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_SUBJECT_CHARS: usize = 80;
const MAX_REQUESTS: usize = 32;

/// What a call asks for. Every error here is worded for the model.
pub fn understand(name: &str, input: &Json) -> Result<Vec<Request>, String> {
    let requests = requests(name, input).map_err(|refusal| brief(&refusal.to_string()))?;
    if requests.len() > MAX_REQUESTS {
        return Err(format!("One call can name at most {MAX_REQUESTS} paths in an aside."));
    }
    Ok(requests)
}

/// The call's first path or pattern, short and on one line. Empty if the call is not understood.
pub fn subject_of(directory: Option<&Path>, call: &ToolCall) -> String {
    let requests = requests(&call.name, &call.input).unwrap_or_default();
    requests.first().map(|first| subject(directory, first)).unwrap_or_default()
}

/// All that `requests` would read, in words for the user who has to allow it. Paths are whole, and links are
/// resolved, so that one file cannot pass for another. It fails if every path is out of bounds.
pub fn reach(directory: &Path, requests: &[Request]) -> Result<String, String> {
    let (tree, mut refused) = (open(directory)?, Vec::new());
    let mut parts = Vec::new();
    for request in requests {
        let path = Path::new(&request.workdir).join(&request.path);
        let real = match tree.find(&path) {
            Ok(place) => tree.root.join(place.path),
            Err(fault) => {
                let is_barred = matches!(fault, Fault::Outside | Fault::Secret | Fault::Ignored);
                refused.extend(is_barred.then(|| remark(&path, &fault)));
                tree.root.join(&path)
            }
        };
        let real = one_line(&real.to_string_lossy());
        parts.push(match &request.action {
            Action::Read { .. } => format!("read {real}"),
            Action::Grep(search, _) => format!("search {real} for {:?}", label(&search.patterns.join("|"))),
            Action::Find(_) | Action::List { .. } => format!("list {real}"),
        });
    }
    if refused.len() == requests.len() { Err(brief(&refused.join("\n"))) } else { Ok(parts.join(", ")) }
}

/// As [`reach`], for requests that the agent runs. It would not leave any out, so it fails if one is out of bounds.
pub fn reach_of_all(directory: &Path, requests: &[Request]) -> Result<String, String> {
    let parts = requests.chunks(1).map(|request| reach(directory, request));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join(", "))
}

/// What the model is told. Never empty.
pub fn run(directory: &Path, requests: &[Request]) -> Result<String, String> {
    perform_all(directory, requests, Instant::now() + TIME_LIMIT)
}

fn brief(error: &str) -> String {
    output::shorten(error, output::MAX_LINE_CHARS)
}

fn open(directory: &Path) -> Result<Tree, String> {
    Tree::open(directory).map_err(|fault| format!("The conversation's directory: {fault}"))
}

fn remark(path: &Path, fault: &Fault) -> String {
    format!("{}: {fault}", label(&path.to_string_lossy()))
}

fn subject(directory: Option<&Path>, request: &Request) -> String {
    let text = match &request.action {
        Action::Grep(search, _) => search.patterns.join("|"),
        Action::Find(filter) if !filter.globs.is_empty() => filter.globs.join(" "),
        Action::Find(filter) if let Some(test) = filter.tests.first() => test.glob.clone(),
        _ => {
            let path = Path::new(&request.workdir).join(&request.path);
            let short = directory.and_then(|directory| path.strip_prefix(directory).ok()).unwrap_or(&path);
            if short.as_os_str().is_empty() { ".".into() } else { short.display().to_string() }
        }
    };
    label(&text)
}

/// A path or pattern as our own remarks quote it, which must leave room for what they say.
fn label(text: &str) -> String {
    output::shorten(&text.replace(char::is_control, " "), MAX_SUBJECT_CHARS)
}

/// Like a shell command, several requests go on after one has failed. The call fails if all of them do.
fn perform_all(directory: &Path, requests: &[Request], deadline: Instant) -> Result<String, String> {
    let tree = open(directory)?;
    let (mut output, mut succeeded) = (Output::new(deadline), false);
    for request in requests {
        let path = Path::new(&request.workdir).join(&request.path);
        let title = (requests.len() > 1).then(|| subject(Some(directory), request));
        if !output.begin(title.map(|title| heading(request, &title)), request.window) {
            succeeded = true;
            break;
        }
        match tree.find(&path).and_then(|place| perform(&tree, &place, request, &mut output)) {
            Ok(()) => succeeded = true,
            Err(fault) => output.note(&remark(&path, &fault)),
        }
    }
    if succeeded { Ok(output.finish()) } else { Err(brief(&output.finish())) }
}

fn heading(request: &Request, subject: &str) -> String {
    match request.action {
        Action::Grep(..) => format!("==> {subject} in {} <==", label(&request.path)),
        _ => format!("==> {subject} <=="),
    }
}

fn perform(tree: &Tree, place: &Place, request: &Request, output: &mut Output) -> Result<(), Fault> {
    let workdir = || tree.find(Path::new(&request.workdir));
    match &request.action {
        // OpenCode lists a directory with its `read`.
        Action::Read { .. } if place.is_dir => list(tree, place, true, output),
        Action::Read { numbered } => read(&tree.text(place)?, *numbered, request, output),
        Action::List { dotfiles } => list(tree, place, *dotfiles, output),
        Action::Find(filter) => search::find(&search::Scope::new(tree, place, workdir()?, filter)?, output),
        Action::Grep(search, filter) => {
            search::grep(&search::Scope::new(tree, place, workdir()?, filter)?, search, output)
        }
    }
}

fn read(text: &str, numbered: bool, request: &Request, output: &mut Output) -> Result<(), Fault> {
    let total = text.lines().count();
    let mut shown = request.window.skip;
    output.skip_nothing();
    for (number, line) in (1..).zip(text.lines()).skip(shown) {
        let line = if numbered { format!("{number}\t{line}") } else { line.into() };
        if output.line(&line).is_break() {
            output.note(&format!("[The file has {total} lines. Continue from line {number}.]"));
            return Ok(());
        }
        shown = number;
    }
    if total == 0 {
        output.note("[The file is empty.]");
    } else if shown == request.window.skip {
        output.note(&format!("[The file ends at line {total}.]"));
    }
    Ok(())
}

fn list(tree: &Tree, place: &Place, dotfiles: bool, output: &mut Output) -> Result<(), Fault> {
    let entries = if place.is_dir { tree.children(place)? } else { vec![place.clone()] };
    let flow = entries.iter().try_for_each(|entry| {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') && place.is_dir && !dotfiles {
            return std::ops::ControlFlow::Continue(());
        }
        output.line(&format!("{name}{}", if entry.is_dir { "/" } else { "" }))
    });
    output.conclude(flow, "[No entries. Ignored and secret files are left out.]");
    Ok(())
}
