//! Tells an agent from another program of its name, without running it.

use std::io::Read;
use std::path::{MAIN_SEPARATOR, Path};

use sidewire_os::program::{is_batch_file, original};

/// For each agent with a common name, texts of which one is in the path or the content of any copy of it.
const MARKS: &[(&str, &[&str])] = &[
    ("cline", &["node_modules/cline/", "@cline/", "CLINE_SESSION_BACKEND_MODE"]),
    ("copilot", &["@github/copilot", "copilot-cli/copilot", "COPILOT_HOME"]),
    ("gemini", &["gemini-cli"]),
    ("kilo", &["@kilocode/", "KILO_CONFIG_CONTENT"]),
    ("kimi", &["@moonshot-ai/kimi-code", ".kimi-code/", "KIMI_CODE_HOME"]),
    ("qwen", &["qwen-code", "QWEN_CODE_"]),
    ("vibe", &["mistral-vibe", "from vibe.cli.", "VIBE_APP_SERVER_BIN"]),
];
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "fish"];
const CHUNK: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Identity {
    Agent,
    Namesake,
    /// A shell script or a version manager, which may start either.
    Wrapper,
}

impl Identity {
    pub fn of(agent: &str, file: &Path) -> Self {
        let Some((_, marks)) = MARKS.iter().find(|(name, _)| *name == agent) else { return Self::Agent };
        let is_marked = |text: &str| marks.iter().any(|mark| text.contains(mark));
        let real = original(file).unwrap_or_else(|_| file.into());
        if is_marked(&real.to_string_lossy().replace(MAIN_SEPARATOR, "/")) {
            return Self::Agent;
        }
        let Ok(mut content) = std::fs::File::open(&real) else { return Self::Wrapper };
        let (mut bytes, mut interpreter) = (Vec::new(), None);
        while content.by_ref().take(CHUNK).read_to_end(&mut bytes).is_ok_and(|count| count > 0) {
            if marks.iter().any(|mark| memchr::memmem::find(&bytes, mark.as_bytes()).is_some()) {
                return Self::Agent;
            }
            interpreter.get_or_insert_with(|| shebang(&bytes));
            // A mark may lie across two chunks.
            bytes.drain(..bytes.len().saturating_sub(64));
        }
        let is_wrapper = match interpreter.flatten() {
            Some(line) => line.split(['/', ' ']).any(|word| SHELLS.contains(&word.trim())),
            // Scoop, Volta and their like put small programs of the agent's name on PATH.
            None if is_batch_file(&real) || (sidewire_os::IS_WINDOWS && is_small(&real)) => true,
            None => real.file_stem().is_some_and(|name| !name.to_string_lossy().starts_with(agent)),
        };
        if is_wrapper { Self::Wrapper } else { Self::Namesake }
    }
}

/// An agent that is one program has a runtime inside it.
fn is_small(file: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.len() < 16 << 20)
}

fn shebang(start: &[u8]) -> Option<String> {
    let line = start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    Some(String::from_utf8_lossy(line).into_owned())
}

/// Words in the agent's `--help`, for a wrapper whose file shows nothing.
pub fn words_in_help(agent: &str) -> Option<&'static str> {
    Some(match agent {
        "cline" => "Cline CLI",
        "copilot" => "GitHub Copilot",
        "gemini" => "Gemini CLI",
        "kilo" => "kilo run",
        "kimi" => "kimi-code",
        "qwen" => "Qwen Code",
        "vibe" => "Mistral Vibe",
        _ => return None,
    })
}
