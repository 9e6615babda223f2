//! How long `report` takes on a ledger of a million rows, spread over 400 days, 5 agents, 12 models and 50 projects.

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::Instant;

use common::Gateway;
use sidewire_api::{Home, Row};
use sidewire_gateway::sink::ledger::Ledger;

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

#[tokio::main]
async fn main() {
    let gateway = Gateway::unstarted("");
    let home = Home::at(gateway.home());
    Ledger::open(&home).record(Row::default());
    rusqlite::Connection::open(home.ledger_file()).unwrap().execute_batch(ROWS).unwrap();
    for args in [&["report"][..], &["report", "--by", "project", "--csv"], &["report", "--html"]] {
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            assert_eq!(gateway.run(args).await.code, Some(0));
            times.push(start.elapsed());
        }
        times.sort();
        println!("{}: {:.2?}", args.join(" "), times[2]);
    }
}
