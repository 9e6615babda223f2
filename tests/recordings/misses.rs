//! Recorded conversations have no miss but those that their requests explain.

use sidewire_sim::Sim;

use crate::common::{Gateway, http};
use crate::data::{streams, traces};
use crate::stage::{Stage, end_to_end};

/// The sessions attach a first image, change effort, switch model, and flatten their summaries.
const EXPECTED: [&str; 15] = [
    "claude-messages-session 6 options",
    "claude-messages-session 7 model",
    "codex-responses-builtin 5 options",
    "codex-responses-builtin 6 model",
    "codex-responses-builtin 7 model",
    "opencode-messages-errors 7 uncached_summary",
    "opencode-messages-session 5 options",
    "opencode-messages-session 9 model",
    "opencode-messages-session 11 uncached_summary",
    "pi-chat-session 7 model",
    "pi-chat-session 9 uncached_summary",
    "pi-messages-session 6 options",
    "pi-messages-session 7 model",
    "pi-messages-session 9 uncached_summary",
    "pi-responses-session 7 model",
];

/// Each miss, after its recording's name and its place there.
fn misses(name: &str, rows: &[serde_json::Value]) -> Vec<String> {
    let miss =
        |row: &serde_json::Value| Some(format!("{name} {} {}", row["id"], row["miss"]["cause"].as_str()?));
    rows.iter().filter_map(miss).collect()
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn the_usage_of_real_providers_shows_no_miss() {
    let (mut found, mut compared) = (Vec::new(), 0);
    for (name, exchanges) in streams().into_iter().filter(|(_, exchanges)| exchanges.len() > 1) {
        let mut stage = Stage::new().await;
        for exchange in &exchanges {
            stage.play(exchange).await;
        }
        found.extend(misses(&name, &stage.rows().await));
        compared += 1;
    }
    assert!(compared > 10);
    assert_eq!(found, [""; 0]);
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn real_agents_miss_the_simulators_cache_only_where_they_changed_the_prefix() {
    let mut found = Vec::new();
    for (name, exchanges) in traces() {
        let sim = Sim::start().await;
        sim.configure(|options| {
            (options.verify_signatures, options.verify_compactions) = (false, false);
            options.openai_interval = 2048;
        });
        let gateway = Gateway::to(&sim.url()).await;
        let posts: Vec<_> = exchanges.iter().filter(|it| it.method == "POST" && it.status == 200).collect();
        for exchange in &posts {
            let mut request = http().post(format!("{}/up{}", gateway.url, exchange.path));
            for (name, value) in end_to_end(&exchange.headers) {
                request = request.header(name, value);
            }
            request.body(exchange.body.clone()).send().await.unwrap().bytes().await.unwrap();
        }
        let rows = gateway.rows(posts.len()).await;
        found.extend(misses(&name, &rows));
    }
    assert_eq!(found, EXPECTED);
}
