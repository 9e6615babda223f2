//! What `sidewire run` adds to an agent's start.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::agent::{self, Agent};
use crate::peer::{Home, SIDEWIRE};
use crate::provider::Provider;
use crate::report::{Report, Table, figure, median, ms};
use crate::wire::KEY;

const ROUNDS: usize = 9;
const LIMIT_MS: f64 = 30.0;
/// For what the last start has left running to fall asleep.
const SETTLE: Duration = Duration::from_millis(100);

pub fn measure(provider: &Provider, report: &mut Report) {
    let home = Home::new(provider, SIDEWIRE);
    let models = json!({"providers": {"anthropic": {"baseUrl": provider.tls_url(), "apiKey": KEY}}});
    fs::create_dir_all(home.folder.join(".pi/agent")).unwrap();
    fs::write(home.folder.join(".pi/agent/models.json"), models.to_string()).unwrap();

    let until_it_runs = |command: &mut Command| {
        let (start, _agent) = (Instant::now(), Agent::start(command.stderr(Stdio::null())));
        start.elapsed()
    };
    let until_it_sends = |command: &mut Command| {
        command.args(["-p", "--model", "anthropic/claude-sonnet-4-6", "Hello"]);
        command.envs([("PI_OFFLINE", "1"), ("PI_TELEMETRY", "0")]).stdin(Stdio::null());
        provider.take_first_arrival();
        let (start, output) = (Instant::now(), command.output().unwrap());
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        provider.take_first_arrival().unwrap() - start
    };
    type Timer<'a> = &'a dyn Fn(&mut Command) -> Duration;
    let stand_in = |name| agent::named(&home.folder, name);
    let cases: [(_, _, &[&str], Timer); 5] = [
        ("Claude Code", stand_in("claude"), &["run"], &until_it_runs),
        ("Codex", stand_in("codex"), &["run"], &until_it_runs),
        ("`--via proxy`", stand_in("program"), &["run", "--via", "proxy"], &until_it_runs),
        ("Pi", stand_in("pi"), &["run"], &until_it_runs),
        ("Pi itself, until its first request", "pi".into(), &["run"], &until_it_sends),
    ];

    let mut table = Table::new("Start, ms", &["direct", "added, gateway running", "added, no gateway yet"]);
    let mut results = [Vec::new(), Vec::new()];
    for (label, program, run, timer) in cases {
        let time = |mut command: Command| {
            sleep(SETTLE);
            ms(timer(command.env("ANTHROPIC_BASE_URL", provider.tls_url())))
        };
        let through_run = || {
            let mut command = home.sidewire(run);
            command.arg(&program);
            time(command)
        };
        let mut times = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            times[0].push(time(home.command(&program)));
            times[2].push(through_run());
            home.output_of(&["start"]);
            times[1].push(through_run());
            home.output_of(&["stop"]);
        }
        let [direct, running, cold] = times.map(|times| median(&times).unwrap());
        table.row(label, [direct, running - direct, cold - direct].map(Some));
        for (results, added) in results.iter_mut().zip([running - direct, cold - direct]) {
            let name = label.split(',').next().unwrap();
            results.push((format!("{} ms for {name}", figure(added)), added <= LIMIT_MS));
        }
    }
    let [running, cold] = results;
    report.heading("Starting an agent");
    report.table(table);
    report.target(&format!("`run` adds at most {LIMIT_MS} ms to a start, with the gateway running"), running);
    report.target("The same with no gateway yet", cold);
}
