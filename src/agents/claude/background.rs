//! Whether Claude Code's daemon has, or is about to start, a session with a launch's settings.

use std::path::Path;

use serde_json::json;
use sidewire_os::process::Process;

use super::config_folder;
use crate::agents::settings::{self, files_in, load};

pub fn has_session(processes: &[Process], settings_file: &str) -> bool {
    // A wrapper may have given it another folder than `run` would use.
    let mut folders: Vec<_> =
        processes.iter().filter(|it| is_daemon(it)).map(|it| config_folder(&it.variables)).collect();
    folders.sort();
    folders.dedup();
    // In the order in which a session passes through them, so that it cannot slip between the two looks.
    folders.iter().any(|folder| has_open_job(folder, settings_file) || has_worker(folder, settings_file))
}

fn is_daemon(process: &Process) -> bool {
    process.args.get(1).is_some_and(|first| first == "daemon" || first.starts_with("--bg-"))
}

/// The process that hands a session over saves its job first, and may end before the daemon has listed the worker.
fn has_open_job(folder: &Path, settings_file: &str) -> bool {
    let jobs = files_in(&folder.join("jobs"), "").into_iter();
    jobs.filter_map(|job| load(&job.join("state.json"), settings::json).ok()).any(|job| {
        job["firstTerminalAt"].is_null()
            && job["respawnFlags"].as_array().is_some_and(|flags| flags.iter().any(|it| it == settings_file))
    })
}

/// The roster has the arguments of the sessions that are kept alive, also after their job is done.
fn has_worker(folder: &Path, settings_file: &str) -> bool {
    let roster = std::fs::read_to_string(folder.join("daemon/roster.json"));
    roster.is_ok_and(|roster| roster.contains(&json!(settings_file).to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use tempfile::TempDir;

    use super::*;

    const OURS: &str = r#"/a "b"\launches/1/settings.json"#;

    fn write(home: &TempDir, name: &str, content: Value) {
        let file = home.path().join(".claude").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content.to_string()).unwrap();
    }

    #[test]
    fn a_session_counts_from_its_handover_until_its_worker_has_gone() {
        let home = TempDir::new().unwrap();
        let daemon = [Process {
            args: ["claude", "daemon", "run"].map(str::to_owned).into(),
            variables: [("HOME".into(), home.path().to_str().unwrap().into())].into(),
            ..Process::default()
        }];
        let flags = json!(["--settings", OURS]);
        let job = |ended: Value| json!({ "respawnFlags": flags, "firstTerminalAt": ended });
        write(&home, "daemon/roster.json", json!({ "workers": {} }));
        write(&home, "jobs/pins.json", json!([]));
        write(&home, "jobs/other/state.json", json!({ "respawnFlags": ["--settings", "/other.json"] }));
        assert!(!has_session(&daemon, OURS));

        write(&home, "jobs/ours/state.json", job(Value::Null));
        assert!(has_session(&daemon, OURS), "before the roster lists it");
        assert!(!has_session(&[], OURS), "a daemon that was killed leaves its files");

        let workers = json!({ "ours": { "dispatch": { "respawnFlags": flags } } });
        write(&home, "daemon/roster.json", json!({ "workers": workers }));
        write(&home, "jobs/ours/state.json", job(json!("2026-01-01T00:00:00.000Z")));
        assert!(has_session(&daemon, OURS), "it waits for another prompt");

        write(&home, "daemon/roster.json", json!({ "workers": {} }));
        assert!(!has_session(&daemon, OURS));
    }
}
