//! How Windows finds, starts and interrupts a program, and `install` there.

use std::io::{Read, Write};
use std::path::PathBuf;

use sidewire_os::stored_path;
use tokio::process::Command;

use crate::common::{system, within};
use crate::script::{ARGUMENTS, RELAY, assert_direct, install, lines, user, waiting};
use crate::user::{User, finish, succeed, text};

const AWKWARD: [&str; 8] = ["", "a  b", r#"say "hi" \"#, "%PATH%", "a&b|c>d^", "!x!", "é𝄞", r"C:\a b\"];
/// Says whether it has a way back to sidewire.
const PI: &str = "echo ${SIDEWIRE_BIN-direct}; printf '<%s>' \"$@\"; echo; exit 7";

fn with_path(mut command: Command, user: &User, folders: &[&str]) -> Command {
    command.env("PATH", std::env::join_paths(folders.iter().map(|it| user.path(it))).unwrap());
    command.env("OPENAI_BASE_URL", RELAY);
    command
}

#[tokio::test]
async fn an_agent_from_npm_gets_arguments_that_cmd_would_change() {
    let user = user();
    install(&user, "npm folder/tool", r#"printf '<%s>' "$@""#).await;
    let long = "x".repeat(10_000);
    let args = [&AWKWARD[..], &["two\nlines", &long]].concat();
    for name in ["tool", "TOOL", "tool.cmd"] {
        let mut command = with_path(user.sidewire(&["run", name]), &user, &["npm folder"]);
        assert_eq!(text(&succeed(command.args(&args)).await.stdout), format!("<{}>", args.join("><")));
    }
}

#[tokio::test]
async fn an_agent_is_known_under_any_spelling_of_its_file() {
    let user = user();
    let script = install(&user, "npm/claude", ARGUMENTS).await.display().to_string();
    for name in ["Claude".into(), "CLAUDE.CMD".into(), format!("{script}.ps1"), script.replace('\\', "/")] {
        let seen = lines(&mut with_path(user.sidewire(&["run", &name, "hi"]), &user, &["npm"])).await;
        assert_eq!([&seen[0], &seen[2]], ["--settings", "hi"], "{name}");
    }
}

#[tokio::test]
async fn pathext_gives_the_order_and_the_working_directory_is_never_searched() {
    let user = user();
    for file in ["bin/tool.bat", "bin/tool.cmd", "project/tool.bat", "project/only.bat"] {
        user.write(file, format!("@echo {file}"));
    }
    for (order, expected) in [(".EXE;.BAT;.CMD", "bin/tool.bat"), (".CMD;.BAT", "bin/tool.cmd")] {
        let mut command = with_path(user.sidewire(&["run", "tool"]), &user, &["bin"]);
        assert_eq!(lines(command.env("PATHEXT", order)).await, [expected]);
    }
    let mut command = with_path(user.sidewire(&["run", "only"]), &user, &["bin"]);
    assert_eq!(finish(&mut command).await.status.code(), Some(127));
}

#[tokio::test]
async fn an_exit_code_keeps_all_its_bits() {
    let user = user();
    for name in ["tool", "pi"] {
        for code in [256, -1_073_741_510] {
            install(&user, &format!("npm/{name}"), &format!("exit {code}")).await;
            let mut command = with_path(user.sidewire(&["run", name]), &user, &["npm"]);
            assert_eq!(finish(&mut command).await.status.code(), Some(code));
        }
    }
}

#[tokio::test]
async fn a_batch_file_that_calls_sidewire_is_passed_over_and_one_that_sets_a_proxy_runs_direct() {
    let user = user();
    install(&user, "npm/claude", ARGUMENTS).await;
    user.write("own/claude.cmd", format!("@\"{}\" run claude %*", env!("CARGO_BIN_EXE_sidewire")));
    let seen = lines(&mut with_path(user.sidewire(&["run", "claude", "hi"]), &user, &["own", "npm"])).await;
    assert_eq!((&*seen[0], &seen[2..]), ("--settings", &["hi".to_owned()][..]));

    user.write("own/codex.cmd", "@set HTTPS_PROXY=http://corp\r\n@echo %1");
    let mut command = with_path(user.sidewire(&["run", "codex", "hi"]), &user, &["own"]);
    assert_direct(&mut command, "hi", "may choose a proxy").await;
}

#[tokio::test]
async fn both_spellings_of_a_proxy_variable_lead_to_the_listener() {
    let user = user();
    install(&user, "npm/kimi", "echo $https_proxy; echo $HTTPS_PROXY; echo $NO_PROXY").await;
    let mut command = with_path(user.sidewire(&["run", "kimi"]), &user, &["npm"]);
    let seen = lines(command.envs([("https_proxy", "http://corp"), ("No_Proxy", ".ai,.corp")])).await;
    assert!(seen[0].starts_with("http://sidewire:") && seen[1..] == [&seen[0], ".corp"], "{seen:?}");
}

/// A process has one console, so the test runs again in a process of its own.
#[tokio::test]
async fn ctrl_c_goes_to_the_agent_and_run_ends_as_that_does() {
    const INSIDE: &str = "SIDEWIRE_TEST_INSIDE";
    if std::env::var_os(INSIDE).is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = succeed(again.arg("windows::ctrl_c_goes").env(INSIDE, "1")).await;
        // The rest of its report may go to the new console.
        return assert!(text(&output.stdout).contains("running 1 test"), "{output:?}");
    }
    let user = user();
    let mut own = sidewire_os::signal::Signals::catch(&[sidewire_os::signal::Signal::Interrupt]).unwrap();
    install(&user, "npm/tool", "trap 'exit 9' INT; echo ready; sleep 60").await;
    let mut command = with_path(user.sidewire(&["run", "tool"]), &user, &["npm"]);
    let mut terminal = sidewire_os::terminal::attach(command.as_std_mut()).unwrap();
    let (mut child, mut shown) = (command.spawn().unwrap(), Vec::new());
    while !text(&shown).contains("ready") {
        let mut buffer = [0; 4096];
        let count = terminal.screen.read(&mut buffer).unwrap();
        shown.extend(&buffer[..count]);
    }
    std::thread::spawn(move || std::io::copy(&mut terminal.screen, &mut std::io::sink()));
    terminal.keyboard.write_all(b"\x03").unwrap();
    within(own.next()).await;
    assert_eq!(within(child.wait()).await.unwrap().code(), Some(9));
    assert!(user.home().running().is_some(), "the gateway is on no console");
}

/// What a new `cmd` would run, with the `PATH` that is stored now.
fn typed(user: &User, name: &str, args: &[&str]) -> Command {
    let path = stored_path::whole().unwrap();
    let file = sidewire_os::program::all_among(path.as_ref(), name.as_ref()).remove(0);
    let mut command = Command::from(sidewire_os::child::command(file.as_ref(), name.as_ref()));
    let model = user.command(name, args);
    system::clear_variables(command.as_std_mut());
    command.args(args).envs(model.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("PATH", path).kill_on_drop(true);
    command
}

/// Whether Pi went through sidewire. It must get its arguments and give its code either way.
async fn pi_is_attached(user: &User) -> bool {
    let output = finish(&mut typed(user, "pi", &AWKWARD)).await;
    let printed = text(&output.stdout);
    assert!(printed.ends_with(&format!("<{}>\n", AWKWARD.join("><"))), "{output:?}");
    assert_eq!(output.status.code(), Some(7));
    !printed.starts_with("direct")
}

/// Puts the user's stored `PATH` back.
struct Stored(Option<String>);

impl Drop for Stored {
    fn drop(&mut self) {
        stored_path::set_users(self.0.as_deref()).unwrap();
    }
}

#[tokio::test]
#[ignore = "changes the user's stored PATH: .ci/run wine"]
async fn install_puts_shims_on_the_stored_path_which_outlast_sidewire_and_uninstall_takes_them_off() {
    let (user, _stored) = (user(), Stored(stored_path::users().unwrap()));
    install(&user, "npm folder/pi", &format!("{PI}\n")).await;
    let own: PathBuf = user.write("bin/sidewire.exe", "");
    std::fs::copy(env!("CARGO_BIN_EXE_sidewire"), &own).unwrap();
    let before =
        format!("%SystemRoot%;;{};{};", user.path("npm folder").display(), user.path("bin").display());
    stored_path::set_users(Some(&before)).unwrap();
    let sidewire = async |args: &[&str]| text(&succeed(&mut typed(&user, "sidewire", args)).await.stdout);

    assert!(text(&finish(&mut typed(&user, "sidewire", &["install", "pi"])).await.stderr).contains("--yes"));
    assert!(!pi_is_attached(&user).await);
    assert!(sidewire(&["install", "--yes", "pi"]).await.contains("Installed for pi"));
    assert!(sidewire(&["install", "pi"]).await.starts_with("Nothing to change"));
    assert!(pi_is_attached(&user).await);
    let in_cmd = finish(&mut typed(&user, "cmd", &["/c", "pi", "hi"])).await;
    assert!(text(&in_cmd.stdout).starts_with(own.to_str().unwrap()), "{in_cmd:?}");

    let away = user.path("away.exe");
    std::fs::rename(&own, &away).unwrap();
    assert!(!pi_is_attached(&user).await);
    std::fs::rename(&away, &own).unwrap();

    install(&user, "npm folder/pi", "echo ready; read -r _").await;
    let (mut running, _) = waiting(&mut typed(&user, "pi", &[])).await;
    sidewire(&["uninstall"]).await;
    assert_eq!(stored_path::users().unwrap(), Some(before));
    assert!(!user.path("sidewire/shell").exists());
    assert!(within(running.wait()).await.unwrap().success());
}
