//! What `run` passes on that only Unix has: signals and numbered descriptors.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::common::eventually;
use crate::process::{run, waiting};
use crate::script::{RELAY, install, lines, user};
use crate::user::{User, finish};

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed()).unwrap()
}

#[tokio::test]
async fn death_by_signal_carries_over() {
    let user = User::new();
    for signal in [Signal::TERM.as_raw(), Signal::KILL.as_raw()] {
        let mut command = run(&user, "tool", &format!("kill -{signal} $$"), &[]).await;
        assert_eq!(finish(&mut command).await.status.signal(), Some(signal));
    }
}

#[tokio::test]
async fn a_signal_to_run_reaches_the_agent() {
    let user = User::new();
    for signal in [Signal::TERM, Signal::USR1] {
        let mut child = waiting(&user, &format!("trap 'exit 7' {}", signal.as_raw())).await;
        let _input = child.stdin.take();
        kill_process(pid(child.id().unwrap()), signal).unwrap();
        assert_eq!(child.wait().await.unwrap().code(), Some(7));
    }
}

#[tokio::test]
async fn run_is_suspended_and_resumed_with_its_agent() {
    let user = User::new();
    let mut child = run(&user, "tool", "kill -STOP $$; exit 5", &[]).await.spawn().unwrap();
    let parent = pid(child.id().unwrap());
    let changed = async || waitpid(Some(parent), WaitOptions::NOHANG | WaitOptions::UNTRACED).unwrap();
    assert!(eventually(changed).await.1.stopped());
    kill_process(parent, Signal::CONT).unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(5));
}

#[tokio::test]
async fn the_agent_inherits_the_callers_descriptors_and_the_background_processes_do_not() {
    let user = user();
    let agent = install(&user, "agent", "echo through >&7").await;
    let mut command =
        user.command("sh", &["-c", r#"exec "$0" run "$1" 7>&1 >/dev/null"#, env!("CARGO_BIN_EXE_sidewire")]);
    // The output ends only when no process has the pipe.
    assert_eq!(lines(command.arg(agent).env("OPENAI_BASE_URL", RELAY)).await, ["through"]);
    assert!(user.home().running().is_some());
}
