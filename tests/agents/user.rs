//! A user with an empty environment, a scratch home and a project, who types sidewire's commands.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::path::{MAIN_SEPARATOR_STR, PathBuf};
use std::process::{Output, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use sidewire_api::Home;
use sidewire_os::IS_WINDOWS;
use sidewire_os::file::real;
use sidewire_os::process::HOME;
use tempfile::TempDir;
use tokio::process::Command;

use crate::common::{system, within};

pub const KEY: &str = "sk-fake";
/// An unsigned token with a ChatGPT account id, `acct-fake`, that expires in 2100.
pub const CHATGPT_TOKEN: &str = "eyJhbGciOiJub25lIn0.eyJleHAiOjQxMDI0NDQ4MDAsImh0dHBzOi8vYXBpLm9wZW5haS5jb20vYXV0aCI6eyJjaGF0Z3B0X2FjY291bnRfaWQiOiJhY2N0LWZha2UiLCJjaGF0Z3B0X3BsYW5fdHlwZSI6InBsdXMifX0.fake";
pub const CLAUDE_TOKEN: &str = "sk-ant-oat01-fake";
/// Milliseconds from 1970 to 2100.
pub const FAR_FUTURE: u64 = 4_102_444_800_000;

/// Switches off every agent's telemetry, updates and downloads.
const QUIET: &[&str] = &[
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
    "DO_NOT_TRACK",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "PI_OFFLINE",
];

/// One in which it is not near midnight: agents put the date into their prompts, and tests compare those.
static ZONE: LazyLock<&str> = LazyLock::new(|| match jiff::Timestamp::now().as_second() / 3600 % 24 {
    6..18 => "UTC",
    _ => "Etc/GMT+12",
});

pub struct User {
    root: TempDir,
}

impl User {
    pub fn new() -> Self {
        let user = Self { root: TempDir::new().unwrap() };
        std::fs::create_dir(user.path("project")).unwrap();
        user
    }

    /// A path under the user's home.
    pub fn path(&self, name: &str) -> PathBuf {
        real(self.root.path()).unwrap().join(name.replace('/', MAIN_SEPARATOR_STR))
    }

    pub fn home(&self) -> Home {
        Home::at(self.path("sidewire"))
    }

    pub fn write(&self, name: &str, content: impl ToString) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content.to_string()).unwrap();
        path
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.path("project")).stdin(Stdio::null()).kill_on_drop(true);
        system::clear_variables(command.as_std_mut());
        let path = std::env::var_os("PATH").unwrap();
        let shells = IS_WINDOWS.then(|| system::small_shell().with_file_name(""));
        command.env(
            "PATH",
            std::env::join_paths(shells.into_iter().chain(std::env::split_paths(&path))).unwrap(),
        );
        command.env(HOME, self.path("")).env("SIDEWIRE_HOME", self.path("sidewire")).env("TZ", *ZONE);
        command
    }

    pub fn sidewire(&self, args: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_sidewire"), args)
    }

    /// What a command prints with `--json`, a document a line.
    pub async fn json(&self, args: &[&str]) -> Vec<Value> {
        let printed = succeed(self.sidewire(args).arg("--json")).await.stdout;
        serde_json::Deserializer::from_slice(&printed).into_iter().map(Result::unwrap).collect()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.sidewire(&["stop"]).into_std().output();
    }
}

pub async fn finish(command: &mut Command) -> Output {
    within(command.output()).await.unwrap()
}

pub async fn succeed(command: &mut Command) -> Output {
    let output = finish(command).await;
    let args: Vec<_> = command.as_std().get_args().collect();
    assert!(output.status.success(), "{args:?}\n{}\n{}", text(&output.stdout), text(&output.stderr));
    output
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Third-party programs are only started where they cannot reach a network.
pub fn require_isolation() {
    let devices = std::fs::read_to_string("/proc/net/dev").expect("these tests need Linux");
    let names: Vec<&str> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    assert_eq!(names, ["lo"], "run this test through .ci/isolated");
}

/// An agent's command, with these words added.
pub fn quiet(mut command: Command, words: &str) -> Command {
    command.args(words.split_whitespace()).envs(QUIET.iter().map(|name| (name, "1")));
    command.env("PI_TELEMETRY", "0").env("npm_config_offline", "true");
    command
}
