//! As much of `sh` as the launcher's tests use, for Windows. It takes a script's file or `-c` and its text.

use std::env;
use std::io::stdin;
use std::iter::Peekable;
use std::path::Path;
use std::process::{Command, exit};
use std::str::Chars;
use std::time::Duration;

use sidewire_os::signal::{Signal, Signals};

fn main() {
    let args = Vec::from_iter(env::args().skip(1));
    let (script, args) = match &*args[0] {
        "-c" => (args[1].clone(), &args[1..]),
        file => (std::fs::read_to_string(file).unwrap(), &args[..]),
    };
    for line in script.lines().filter(|line| !line.starts_with('#')).flat_map(|line| line.split("; ")) {
        print!("{}", run(&words(line, args)));
    }
}

/// What a command prints.
fn run(words: &[String]) -> String {
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] | ["true"] | ["export", ..] | ["trap", "", ..] => String::new(),
        ["trap", action, "INT"] => {
            on_interrupt(self::words(action, &[]));
            String::new()
        }
        ["sleep", seconds] => {
            std::thread::sleep(Duration::from_secs(seconds.parse().unwrap()));
            String::new()
        }
        ["cat", file] => std::fs::read_to_string(file).unwrap(),
        ["dirname", file] => Path::new(file).parent().unwrap().display().to_string(),
        ["echo", ref rest @ ..] => rest.join(" ") + "\n",
        ["env"] => env::vars().map(|(name, value)| format!("{name}={value}\n")).collect(),
        ["exit", code] => exit(code.parse().unwrap()),
        ["printf", format, ref rest @ ..] => {
            rest.iter().map(|word| format.replace(r"\n", "\n").replace("%s", word)).collect()
        }
        ["read", ..] => stdin().read_line(&mut String::new()).map(|_| String::new()).unwrap(),
        [ref command @ .., ">/dev/null"] => run(&words[..command.len()])[..0].into(),
        [program, ref args @ ..] => {
            let output = Command::new(program).args(args).stderr(std::io::stderr()).output().unwrap();
            String::from_utf8(output.stdout).unwrap()
        }
    }
}

/// It takes its time, as an agent that saves its session would.
fn on_interrupt(action: Vec<String>) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut signals = runtime.block_on(async { Signals::catch(&[Signal::Interrupt]).unwrap() });
    std::thread::spawn(move || {
        runtime.block_on(signals.next());
        std::thread::sleep(Duration::from_millis(300));
        run(&action)
    });
}

/// What a variable expands to is never split.
fn words(line: &str, args: &[String]) -> Vec<String> {
    let (mut all, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, ' ') => all.extend(word.take()),
            (None, '"' | '\'') => quote = Some(c),
            (Some('\''), '\'') => (quote, word) = (None, word.or(Some(String::new()))),
            (Some('"'), '"') => quote = None,
            (None | Some('"'), '$') if chars.next_if_eq(&'@').is_some() => all.extend_from_slice(&args[1..]),
            (None | Some('"'), '$') => word.get_or_insert_default().push_str(&expansion(&mut chars, args)),
            _ => word.get_or_insert_default().push(c),
        }
    }
    all.into_iter().chain(word).collect()
}

/// Of what follows a `$`.
fn expansion(chars: &mut Peekable<Chars>, args: &[String]) -> String {
    let text: String = match chars.next_if(|c| "({".contains(*c)) {
        Some('(') => return run(&words(&String::from_iter(chars.take_while(|c| *c != ')')), args)),
        Some(_) => chars.take_while(|c| *c != '}').collect(),
        None => std::iter::from_fn(|| chars.next_if(|c| c.is_alphanumeric() || *c == '_')).collect(),
    };
    let (name, default) = text.split_once('-').unwrap_or((&text, ""));
    match name.parse::<usize>() {
        Ok(index) => args[index].clone(),
        Err(_) => env::var(name.trim_end_matches(':')).unwrap_or_else(|_| default.into()),
    }
}
