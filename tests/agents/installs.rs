//! The archive, the npm package and the wheel, installed from their files into a scratch home, with no compiler on
//! `PATH`. `.ci/run installs` makes them and runs this.

use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use sidewire_os::program::all_named;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::common::within;
use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};
use crate::rpc::Rpc;
use crate::user::{finish, succeed, text};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// All that is on `PATH`, besides what a test installs.
const PROGRAMS: &[&str] =
    &["bash", "dirname", "gzip", "node", "npm", "npx", "pi", "realpath", "sh", "tar", "uv", "uvx"];

struct Newcomer(Desk);

impl Newcomer {
    async fn new() -> Self {
        let newcomer = Self(Desk::new().await);
        std::fs::create_dir(newcomer.path("tools")).unwrap();
        for name in PROGRAMS {
            symlink(found(name), newcomer.path("tools").join(name)).unwrap();
        }
        let packages = std::env::var_os("SIDEWIRE_TEST_PACKAGES").expect("`.ci/run installs` sets this");
        symlink(packages, newcomer.path("project/dist")).unwrap();
        newcomer
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.world.user.path(name)
    }

    fn types(&self, line: &str) -> Command {
        let (program, words) = line.split_once(' ').unwrap();
        let mut command = self.0.world.direct(program, words);
        command.env("PATH", std::env::join_paths([self.path(".local/bin"), self.path("tools")]).unwrap());
        command.env("npm_config_prefix", self.path(".local"));
        command.env("UV_OFFLINE", "1").env("UV_FIND_LINKS", self.path("project/dist"));
        command.env("UV_PYTHON", found("uv").with_file_name("python3"));
        command
    }

    async fn reads(&self, line: &str) -> String {
        text(&succeed(&mut self.types(line)).await.stdout)
    }

    /// Gives the program that the gateway was started from.
    async fn asks_pi_an_aside(&self) -> PathBuf {
        let mut pi = Rpc::spawn(self.types(&format!("sidewire run pi --mode rpc --model {MESSAGES}")));
        pi.prompt(TASK).await;
        assert_has(&pi.aside(QUESTION).await, &format!("{ANSWER}\n\nexact"));
        assert!(self.0.last().usage.unwrap().cache_read > 0);
        let commands = pi.request(serde_json::json!({ "type": "get_commands" })).await.to_string();
        assert_has(&commands, self.path("sidewire/plugins").to_str().unwrap());
        self.gateway()
    }

    fn gateway(&self) -> PathBuf {
        std::fs::read_link(format!("/proc/{}/exe", self.0.world.user.home().running().unwrap().pid)).unwrap()
    }

    /// Whatever stands before the program must be as if it were not there.
    async fn signals_and_statuses_carry_over(&self, sidewire: &str) {
        let run = |script: &str| {
            let mut command = self.types(&format!("{sidewire} run sh -c"));
            command.arg(script);
            command
        };
        assert_eq!(finish(&mut run("exit 7")).await.status.code(), Some(7));
        for signal in [Signal::TERM, Signal::XFSZ] {
            let killed = finish(&mut run(&format!("kill -{} $$", signal.as_raw()))).await;
            assert_eq!(killed.status.signal(), Some(signal.as_raw()));
        }
        for signal in [Signal::HUP, Signal::INT, Signal::TERM] {
            let mut command = run("trap 'exit 9' HUP INT TERM; echo; read line");
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let _open = child.stdin.take();
            within(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await.unwrap();
            kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), signal).unwrap();
            assert_eq!(within(child.wait()).await.unwrap().code(), Some(9));
        }
    }
}

fn found(program: &str) -> PathBuf {
    all_named(program.as_ref()).first().unwrap_or_else(|| panic!("no {program}")).canonicalize().unwrap()
}

fn assert_holds(file: &Path, words: &str) {
    assert_has(&std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}")), words);
}

fn npm_packages() -> [String; 2] {
    ["sidewire", "sidewire-linux-x64"].map(|name| format!("./dist/{name}-{VERSION}.tgz"))
}

#[tokio::test]
#[ignore = "needs the packages and the real agent: .ci/run installs"]
async fn the_archive_runs_pi_with_its_embedded_plugin_and_has_its_manuals() {
    let user = Newcomer::new().await;
    let name = format!("sidewire-{VERSION}-x86_64-unknown-linux-gnu");
    user.reads(&format!("tar -xzf dist/{name}.tar.gz -C ..")).await;
    let folder = user.path(&name);
    for (name, words) in [
        ("LICENSE", "MIT"),
        ("LICENSE-crates", "Tokio Contributors"),
        ("LICENSE-litellm", "MIT"),
        ("LICENSE-pi", "MIT"),
        ("README.md", "sidewire demo"),
        ("docs/start/install.md", "completions"),
        ("completions/_sidewire", "--follow"),
        ("completions/sidewire.fish", "follow"),
        ("man/man1/sidewire.1", "SIDEWIRE_HOME"),
        ("man/man1/sidewire-ask.1", "follow"),
    ] {
        assert_holds(&folder.join(name), words);
    }
    let tab = r#"source "$0"; COMP_WORDS=(sidewire ask --fo) COMP_CWORD=2; _sidewire sidewire --fo ask; echo "$COMPREPLY""#;
    let completed =
        succeed(user.types("bash -c").arg(tab).arg(folder.join("completions/sidewire.bash"))).await;
    assert_eq!(text(&completed.stdout), "--follow\n");

    symlink(folder.join("sidewire"), user.path("tools/sidewire")).unwrap();
    assert_has(&user.reads("sidewire demo").await, "exact");
    assert_eq!(user.asks_pi_an_aside().await, folder.join("sidewire"));
}

#[tokio::test]
#[ignore = "needs the packages and the real agent: .ci/run installs"]
async fn the_npm_package_runs_pi_without_node_in_between_and_can_be_upgraded_under_a_gateway() {
    let user = Newcomer::new().await;
    let [launcher, binary] = npm_packages();
    assert_has(&user.reads(&format!("npx --yes -p {launcher} -p {binary} sidewire demo")).await, "exact");

    let install = format!("npm install -g {launcher} {binary}");
    user.reads(&install).await;
    let program = user.path(".local/lib/node_modules/sidewire-linux-x64/sidewire");
    assert_eq!(user.path(".local/bin/sidewire").canonicalize().unwrap(), program);
    assert_holds(&program.with_file_name("LICENSE-crates"), "Tokio Contributors");
    assert_eq!(user.asks_pi_an_aside().await, program);

    user.reads("npm uninstall -g sidewire sidewire-linux-x64").await;
    user.reads(&install).await;
    assert_ne!(user.gateway(), program);
    user.reads("sidewire restart").await;
    assert_eq!(user.gateway(), program);
}

#[tokio::test]
#[ignore = "needs the packages: .ci/run installs"]
async fn without_install_scripts_the_npm_launcher_passes_signals_on_and_names_a_missing_binary() {
    let user = Newcomer::new().await;
    let [launcher, binary] = npm_packages();
    user.reads(&format!("npm install -g --ignore-scripts {launcher}")).await;
    let failed = finish(&mut user.types("sidewire demo")).await;
    assert_eq!(failed.status.code(), Some(1));
    assert_has(&text(&failed.stderr), "the package sidewire-linux-x64 is missing");

    user.reads(&format!("npm install -g {binary}")).await;
    user.signals_and_statuses_carry_over("sidewire").await;
    user.0.world.user.write("project/old.cjs", "delete process.execve");
    user.signals_and_statuses_carry_over("node --require ./old.cjs ../.local/bin/sidewire").await;
}

#[tokio::test]
#[ignore = "needs the packages and the real agent: .ci/run installs"]
async fn the_wheel_runs_pi_without_python_in_between_and_uvx_leaves_the_agent_its_path() {
    let user = Newcomer::new().await;
    assert_has(&user.reads("uvx sidewire-cli demo").await, "exact");
    let path = succeed(user.types("uvx sidewire-cli run sh -c").arg("echo $PATH")).await;
    assert_eq!(text(&path.stdout), text(&succeed(user.types("sh -c").arg("echo $PATH")).await.stdout));

    user.reads("uv tool install sidewire-cli").await;
    user.reads("sidewire stop").await;
    let folder = user.path(".local/share/uv/tools/sidewire-cli");
    assert_holds(&folder.join("share/man/man1/sidewire-ask.1"), "follow");
    assert_eq!(user.path(".local/bin/sidewire").canonicalize().unwrap(), folder.join("bin/sidewire"));
    assert_eq!(user.asks_pi_an_aside().await, folder.join("bin/sidewire"));
    user.signals_and_statuses_carry_over("sidewire-cli").await;
}
