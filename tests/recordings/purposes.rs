//! Each recorded request is filed under the right purpose and conversation.

use std::collections::BTreeMap;

use crate::data::{Exchange, traces};
use crate::stage::Stage;

/// A letter a request for its purpose (main, subagent, auxiliary, compaction, warm), and a digit for its conversation.
const EXPECTED: [(&str, &str, &str); 13] = [
    ("claude-messages-errors", "mmmmmmmccm", "0000000000"),
    ("claude-messages-interactive", "ammma", "00000"),
    ("claude-messages-session", "mmmmmmmmcm", "0000000000"),
    ("codex-responses-builtin", "mmmmmmmcm", "000000000"),
    ("codex-responses-errors", "mmmmmmcmmm", "0000000000"),
    ("codex-responses-subagent", "mmmmmsm", "0000010"),
    ("opencode-messages-errors", "ammmmmmcm", "000000000"),
    ("opencode-messages-session", "ammmmssmmmcm", "000001100000"),
    ("pi-chat-session", "mmmmmmmmcm", "0000000000"),
    ("pi-messages-session", "mmmmmmmmcm", "0000000000"),
    ("pi-messages-threads", "mmmmm", "00000"),
    ("pi-messages-warm", "mmmmmw", "000000"),
    ("pi-responses-session", "mmmmmmmmcm", "0000000000"),
];

async fn filed(exchanges: &[Exchange]) -> (String, String) {
    let mut stage = Stage::new().await;
    for exchange in exchanges {
        stage.play(exchange).await;
    }
    let (mut purposes, mut conversations, mut numbers) = (String::new(), String::new(), BTreeMap::new());
    for row in stage.rows().await {
        assert_ne!(row["purpose"], "aside");
        purposes += &row["purpose"].as_str().unwrap()[..1];
        let next = numbers.len();
        let id = row["conversation"].as_str().unwrap().to_owned();
        conversations += &numbers.entry(id).or_insert(next).to_string();
    }
    (purposes, conversations)
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn every_request_gets_its_purpose_and_conversation() {
    let mut traces = traces();
    assert_eq!(traces.len(), EXPECTED.len());
    for (name, purposes, conversations) in EXPECTED {
        let exchanges = traces.get_mut(name).unwrap();
        // Pi was recorded without the extension that `sidewire run` gives it, which adds this label.
        for exchange in exchanges.iter_mut().filter(|_| name.starts_with("pi-")) {
            exchange.headers.insert("x-sidewire-session".into(), "one".into());
        }
        assert_eq!(filed(exchanges).await, (purposes.into(), conversations.into()), "{name}");
    }
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn pi_without_its_extension_keeps_its_purposes_and_one_conversation_until_it_compacts() {
    let traces = traces();
    for (name, purposes, conversations) in EXPECTED.iter().filter(|(name, ..)| name.starts_with("pi-")) {
        let found = filed(&traces[*name]).await;
        assert_eq!(found.0, *purposes, "{name}");
        // Its summary request has no session header and shares no history, so nothing ties it to the rest.
        let steady = purposes.find('c').unwrap_or(purposes.len());
        assert_eq!(found.1[..steady], conversations[..steady], "{name}");
    }
}
