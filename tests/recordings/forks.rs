//! An aside's fork holds the reply as the agent itself goes on to replay it.

use serde_json::Value;

use crate::data::{Exchange, traces};
use crate::meaning::{history, last_turn};
use crate::stage::Stage;

fn ended(exchange: &Exchange) -> bool {
    ["message_stop", "response.completed", "[DONE]"].iter().any(|end| exchange.response.contains(end))
}

/// The agent's next request in the same thread, if it extends this one for the same model.
fn successor(exchanges: &[Exchange], index: usize) -> Option<Value> {
    let thread = |exchange: &Exchange| {
        ["thread-id", "x-opencode-session-id"].map(|name| exchange.headers.get(name).cloned())
    };
    let own = &exchanges[index];
    let next = exchanges[index + 1..].iter().find(|next| thread(next) == thread(own))?.request();
    let request = own.request();
    (next["model"] == request["model"] && history(&next).len() > history(&request).len()).then_some(next)
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn the_reply_inside_a_fork_means_the_same_as_the_agents_replay() {
    let (mut compared, mut different) = (0, Vec::new());
    for (name, exchanges) in traces() {
        let mut stage = Stage::new().await;
        for (index, exchange) in exchanges.iter().enumerate() {
            stage.play(exchange).await;
            let row = stage.rows().await.pop().unwrap();
            let is_turn = row["purpose"] == "main" || row["purpose"] == "subagent";
            let Some(next) = successor(&exchanges, index).filter(|_| is_turn && ended(exchange)) else {
                continue;
            };
            let at = format!("{name} {index}");
            let fork = stage.aside(row["conversation"].as_str().unwrap()).await.expect(&at).request();
            let known = history(&exchange.request()).len();
            let (ours, theirs) = (last_turn(&history(&fork)[known..]), last_turn(&history(&next)[known..]));
            assert!(!theirs.is_empty(), "{at}: the agent replayed nothing");
            if ours != theirs {
                different.push(format!("{at}:\n{ours:?}\n{theirs:?}"));
            }
            compared += 1;
        }
    }
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert_eq!(compared, 58);
}
