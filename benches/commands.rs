//! The time and the peak memory of commands on large inputs, as GNU time measures them.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;
use sidewire_api::{Home, Row};
use sidewire_gateway::sink::ledger::Ledger;

/// A million, spread over 400 days, 5 agents, 12 models and 50 projects.
const ROWS: &str = "
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO requests (time_ns, conversation, purpose, agent, directory, route, api, transport, model, status, complete,
    input, cache_read, cache_write, output, cost_usd, sent_bytes, duration_ms, miss_cause, miss_section, miss_guess,
    lost_tokens, lost_usd)
SELECT (unixepoch() - 34560000) * 1000000000 + i * 34560000000, hex(i / 100), 'main', 'agent-' || (i % 5),
    '/home/user/projects/project-' || (i * 7 % 50), 'anthropic', 'messages', 'http', 'claude-model-' || (i % 12), 200, 1,
    40, 90000 + i % 999, 2000, 500, 0.031, 600000, 4000, iif(i % 20, NULL, 'expiry'), iif(i % 20, NULL, 'none'),
    iif(i % 20, NULL, 0), iif(i % 20, NULL, 90000), iif(i % 20, NULL, 0.2)
FROM n";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path());
    Ledger::open(&home).record(Row::default());
    rusqlite::Connection::open(home.ledger_file()).unwrap().execute_batch(ROWS).unwrap();
    println!("| Command | Seconds | MiB |\n|---|--:|--:|");
    for line in ["log", "log --json", "report", "report --by session", "report --html"] {
        measure(folder.path(), line, 0);
    }
    for count in [100_000, 1_000_000] {
        // No message is in both, so the search for where the history goes on finds nothing.
        for side in ["a", "b"] {
            let message = |at: usize| json!({"role": (["user", "assistant"][at % 2]), "content": format!("{side} {at}")});
            let messages = Vec::from_iter((0..count).map(message));
            let body = json!({"model": "claude-sonnet-5-5", "max_tokens": 1, "messages": messages});
            std::fs::write(folder.path().join(format!("{side}{count}.json")), body.to_string()).unwrap();
        }
        measure(folder.path(), &format!("diff a{count}.json b{count}.json"), 1);
    }
}

/// Prints the run with the median time of five.
fn measure(folder: &Path, line: &str, exit_code: i32) {
    let run = |_| {
        let mut time = Command::new("/usr/bin/time");
        time.args(["--format", "%e %M", env!("CARGO_BIN_EXE_sidewire")]).args(line.split(' '));
        time.env_clear().env("SIDEWIRE_HOME", folder).current_dir(folder).stdout(Stdio::null());
        let output = time.output().expect("GNU time");
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(exit_code), "{errors}");
        let (seconds, kib) = errors.lines().last().and_then(|line| line.split_once(' ')).unwrap();
        (seconds.parse::<f64>().unwrap(), kib.parse::<u64>().unwrap())
    };
    let mut runs = Vec::from_iter((0..5).map(run));
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, kib) = runs[2];
    println!("| `{line}` | {seconds:.1} | {} |", kib.div_ceil(1024));
}
