//! sidewire's size when idle, and in and after a burst.

use std::thread::{scope, sleep};
use std::time::Duration;

use sidewire_core::settings::Settings;

use crate::peer::{Home, SIDEWIRE, Server};
use crate::process::{children, peak, size};
use crate::provider::Provider;
use crate::report::{Report, Table, figure};
use crate::wire::Client;
use crate::workload::{Conversation, Shape};

const MB: f64 = 1e6;
const MIB: f64 = (1 << 20) as f64;
const SETTLE: Duration = Duration::from_secs(1);
/// The time that memory has to come back.
const RECOVERY: Duration = Duration::from_secs(10);
const SLACK_MIB: f64 = 64.0;

pub fn idle(provider: &Provider, report: &mut Report) {
    const MEASURES: [&str; 3] = ["Rss", "Pss", "Anonymous"];
    let home = Home::new(provider, SIDEWIRE);
    let server = Server::start(&home, home.sidewire(&["serve"]));
    let gateway = server.0.id();
    let sizes = |pids: &[u32]| MEASURES.map(|measure| size(pids, measure) / MB);
    sleep(SETTLE);
    let fresh = sizes(&[gateway]);

    let mut agent = home.launch(provider);
    let run = agent.started.id();
    let all: Vec<_> =
        children(run).into_iter().filter(|&pid| pid != agent.pid).chain([run, gateway]).collect();
    sleep(SETTLE);
    let with_fresh_launch = sizes(&all);
    agent.send(&Conversation::new(Shape::Messages, 60_000), true);
    sleep(SETTLE);
    let with_used_launch = sizes(&all);
    drop(agent);
    while std::fs::read(format!("/proc/{}/cmdline", all[0])).is_ok_and(|arguments| !arguments.is_empty()) {
        sleep(SETTLE / 10);
    }
    let used = sizes(&[gateway]);

    let mut table = Table::new("Idle, MB", &["RSS", "PSS", "of it anonymous"]);
    let (mut gateways, mut launches) = (Vec::new(), Vec::new());
    for (when, alone, together) in
        [("at its start", fresh, with_fresh_launch), ("after a turn", used, with_used_launch)]
    {
        let added = [0, 1, 2].map(|at| together[at] - alone[at]);
        table.row(&format!("The gateway {when}"), alone.map(Some));
        table.row(&format!("What a launch adds {when}"), added.map(Some));
        gateways.push((format!("{} MB {when}", figure(alone[0])), alone[0] <= 15.0));
        launches.push((format!("{} MB {when}", figure(added[1])), added[1] <= 8.0));
    }
    report.heading("Idle memory");
    report.table(table);
    report.target("The gateway idles in 15 MB (RSS)", gateways);
    report.target("A launch idles in 8 MB (PSS)", launches);
}

/// Each connection sends its conversations' turns back to back.
struct Burst {
    label: &'static str,
    shape: Shape,
    size: usize,
    connections: usize,
    conversations: usize,
    turns: usize,
}

#[rustfmt::skip]
const BURSTS: [Burst; 4] = [
    Burst { label: "200 conversations of 600 KB", shape: Shape::Messages, size: 600_000, connections: 200, conversations: 1, turns: 10 },
    Burst { label: "8 of 6 MB", shape: Shape::Messages, size: 6_000_000, connections: 8, conversations: 1, turns: 40 },
    Burst { label: "8 of 6 MB in small items", shape: Shape::SmallItems, size: 6_000_000, connections: 8, conversations: 1, turns: 40 },
    Burst { label: "800 of 600 KB in small items", shape: Shape::SmallItems, size: 600_000, connections: 8, conversations: 100, turns: 2 },
];

impl Burst {
    /// Returns the bytes in the last requests of all conversations.
    fn send(&self, home: &Home) -> usize {
        let url = format!("http://127.0.0.1:{}/up", home.port).parse().unwrap();
        let converse = |client: &mut Client| {
            let mut conversation = Conversation::new(self.shape, self.size);
            for _ in 0..self.turns {
                conversation.next_turn();
                client.send(conversation.path(), &conversation.headers(), &conversation.body());
            }
            conversation.body().iter().map(|part| part.len()).sum::<usize>()
        };
        let connection = || {
            let mut client = Client::connect(&url, None, None);
            (0..self.conversations).map(|_| converse(&mut client)).sum::<usize>()
        };
        scope(|threads| {
            let running: Vec<_> = (0..self.connections).map(|_| threads.spawn(connection)).collect();
            running.into_iter().map(|thread| thread.join().unwrap()).sum()
        })
    }
}

pub fn bursts(provider: &Provider, report: &mut Report) {
    provider.report_cached(1.0);
    let budget = f64::from(Settings::default().gateway.memory_mib);
    let columns = ["Requests", "with usage", "Peak, MiB", "10 s later", "Last requests"];
    let (mut table, mut results) = (Table::new("Burst", &columns), [Vec::new(), Vec::new(), Vec::new()]);
    for burst in BURSTS {
        let home = Home::new(provider, SIDEWIRE);
        let server = Server::start(&home, home.sidewire(&["serve"]));
        let last_requests = burst.send(&home) as f64 / MIB;
        sleep(RECOVERY);
        let (later, peak) = (size(&[server.0.id()], "Rss") / MIB, peak(server.0.id()) / MIB);
        let sent = burst.connections * burst.conversations * burst.turns;
        let recorded = home.rows().iter().filter(|row| row.usage.is_some()).count();
        let counts = [sent, recorded].map(|count| count.to_string());
        table.text_row(burst.label, counts.into_iter().chain([peak, later, last_requests].map(figure)));
        let above = later - last_requests.min(budget);
        results[0].push((format!("{peak:.0} MiB"), peak <= budget + SLACK_MIB));
        results[1].push((format!("{above:+.0} MiB"), above <= SLACK_MIB));
        results[2].push((format!("{recorded} of {sent}"), recorded == sent));
    }
    let [peaks, later, recorded] = results;
    report.heading("Bursts");
    report.table(table);
    report.target(
        &format!("In each burst, the peak is at most `gateway.memory_mib` ({budget}) + {SLACK_MIB} MiB"),
        peaks,
    );
    report.target(&format!("10 s later, memory is at most {SLACK_MIB} MiB above the last requests"), later);
    report.target("Every request has its usage in the ledger", recorded);
}
