//! Whether Claude Code's daemon has, or is about to start, a session with a launch's settings.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use sidewire_os::process::{Process, Variables};

use super::{LAUNCHER, config_folder};
use crate::agents::settings::{self, files_in, load};

/// How long a job counts without a worker. One whose handover was interrupted stays open for ever.
const HANDOVER: Duration = Duration::from_mins(2);

pub fn has_session(processes: &[Process], at_launch: &Variables, settings_file: &str) -> bool {
    // A wrapper may have given the daemon another folder than `run` would use.
    let daemons: Vec<_> = processes.iter().filter(|it| is_daemon(it)).map(|it| &it.variables).collect();
    let folders: BTreeSet<_> = daemons.iter().copied().chain([at_launch]).map(config_folder).collect();
    // In the order in which a session passes through them, so that it cannot slip between the two looks.
    folders.iter().any(|folder| {
        has_new_job(folder, settings_file) || (!daemons.is_empty() && has_worker(folder, settings_file))
    })
}

/// A native installation names the program for its version, in a folder named for the agent.
fn is_daemon(process: &Process) -> bool {
    let [program, first, ..] = &process.args[..] else { return false };
    first.starts_with("--bg-") || (first == "daemon" && program.contains(LAUNCHER.program()))
}

/// The process that hands a session over saves its job first, and may end before the daemon has listed the worker.
fn has_new_job(folder: &Path, settings_file: &str) -> bool {
    let files = files_in(&folder.join("jobs"), "").into_iter().map(|job| job.join("state.json"));
    files.filter(|file| is_recent(file)).filter_map(|file| load(&file, settings::json).ok()).any(|job| {
        job["firstTerminalAt"].is_null()
            && job["respawnFlags"].as_array().is_some_and(|flags| flags.iter().any(|it| it == settings_file))
    })
}

/// A file server's clock may be ahead of ours.
fn is_recent(file: &Path) -> bool {
    let saved = file.metadata().and_then(|about| about.modified());
    saved.is_ok_and(|saved| saved.elapsed().unwrap_or_else(|ahead| ahead.duration()) < HANDOVER)
}

/// The roster has the arguments of the sessions that are kept alive, also after their job is done.
fn has_worker(folder: &Path, settings_file: &str) -> bool {
    let roster = std::fs::read_to_string(folder.join("daemon/roster.json"));
    roster.is_ok_and(|roster| roster.contains(&json!(settings_file).to_string()))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::SystemTime;

    use serde_json::Value;
    use tempfile::TempDir;

    use super::*;

    const OURS: &str = r#"/a "b"\launches/1/settings.json"#;
    const DAEMON: &str = "/home/me/.local/share/claude/versions/2.1.358 daemon run";
    const JOB: &str = "jobs/ours/state.json";

    struct Home(TempDir);

    impl Home {
        fn new() -> Self {
            Self(TempDir::new().unwrap())
        }

        fn write(&self, name: &str, content: Value) -> File {
            let file = self.0.path().join(".claude").join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(&file, content.to_string()).unwrap();
            File::options().write(true).open(file).unwrap()
        }

        fn list_worker(&self) {
            self.write("daemon/roster.json", json!({ "workers": { "ours": { "dispatch": job(None) } } }));
        }

        fn has_session_beside(&self, command: &str) -> bool {
            let process = Process {
                args: command.split(' ').map(str::to_owned).collect(),
                variables: [(sidewire_os::process::HOME.into(), self.0.path().to_str().unwrap().into())]
                    .into(),
                ..Process::default()
            };
            has_session(std::slice::from_ref(&process), &process.variables, OURS)
        }
    }

    fn job(ended: Option<&str>) -> Value {
        json!({ "respawnFlags": ["--settings", OURS], "firstTerminalAt": ended })
    }

    #[test]
    fn a_session_counts_from_its_handover_until_its_worker_has_gone() {
        let home = Home::new();
        home.write("daemon/roster.json", json!({ "workers": {} }));
        home.write("jobs/pins.json", json!([]));
        home.write("jobs/other/state.json", json!({ "respawnFlags": ["--settings", "/other.json"] }));
        assert!(!home.has_session_beside(DAEMON));

        home.write(JOB, job(None));
        assert!(home.has_session_beside("sh"), "before the daemon runs");
        assert!(home.has_session_beside(DAEMON), "before the roster lists it");

        home.list_worker();
        home.write(JOB, job(Some("2026-01-01T00:00:00.000Z")));
        assert!(home.has_session_beside(DAEMON), "it waits for another prompt");

        home.write("daemon/roster.json", json!({ "workers": {} }));
        assert!(!home.has_session_beside(DAEMON));
    }

    #[test]
    fn what_killed_processes_have_left_keeps_no_launch() {
        let home = Home::new();
        home.write(JOB, job(None)).set_modified(SystemTime::now() - HANDOVER * 2).unwrap();
        assert!(!home.has_session_beside(DAEMON));

        home.list_worker();
        assert!(!home.has_session_beside("git daemon"));
    }
}
