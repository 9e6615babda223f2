//! Sockets of relays that speak the protocol loosely.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use sidewire_sim::Api;
use tokio_tungstenite::tungstenite::Message;

use crate::common::dialogue::{Dialogue, events};
use crate::common::upstream::Upstream;
use crate::common::{Gateway, route, within};

/// Each request gets the next of `replies`, whichever socket it comes on. A ChatGPT login is not probed.
async fn relay(replies: Vec<Vec<Value>>) -> (Gateway, Dialogue) {
    let (upstream, mut replies) = (Upstream::start().await, replies.into_iter());
    let gateway = Gateway::start(&format!("{}[continuation]\nenabled = true", route(&upstream.url))).await;
    tokio::spawn(async move {
        while replies.len() > 0 {
            let mut socket = tokio_tungstenite::accept_async(upstream.socket().await).await.unwrap();
            while let Some(Ok(message)) = socket.next().await {
                for event in replies.by_ref().take(message.is_text().into()).flatten() {
                    socket.send(Message::text(event.to_string())).await.unwrap();
                }
            }
        }
    });
    let agent = Dialogue::new(&gateway, Api::Responses).header("x-opencode-session-id", "s1");
    (gateway, agent.header("chatgpt-account-id", "a"))
}

fn event(kind: &str) -> Value {
    json!({"type": format!("response.{kind}"), "response": {"id": "resp_always"}})
}

fn reply() -> Vec<Value> {
    let item = json!({"type": "message", "role": "assistant", "content": "fine"});
    vec![event("created"), json!({"type": "response.output_item.done", "item": item}), event("completed")]
}

#[tokio::test]
async fn a_reply_ends_though_its_id_is_the_last_ones_or_that_one_ended_twice() {
    let (_gateway, mut agent) = relay(vec![[reply(), vec![event("done")]].concat(), reply()]).await;
    for _ in 0..2 {
        assert_eq!(events(&within(agent.say("go")).await), reply());
    }
}

#[tokio::test]
async fn an_error_in_any_form_is_retried_unseen() {
    for error in [
        json!({"error": {"message": "No."}}),
        json!({"detail": "No."}),
        json!({"type": "response.error", "error": {"message": "No."}}),
    ] {
        let (_gateway, mut agent) = relay(vec![reply(), vec![error], reply()]).await;
        agent.say("one").await;
        assert_eq!(events(&within(agent.say("two")).await), reply());
    }
}

#[tokio::test]
async fn a_reply_that_the_provider_cancels_ends() {
    let cancelled = vec![event("created"), event("cancelled")];
    let (_gateway, mut agent) = relay(vec![cancelled.clone()]).await;
    assert_eq!(events(&within(agent.say("one")).await), cancelled);
}

#[tokio::test]
async fn a_quota_that_follows_a_reply_goes_with_the_next_unless_that_comes_after_a_pause() {
    let used_after = async |pause| {
        let quota = json!({"type": "codex.rate_limits", "rate_limits": {"primary": {"used_percent": 7}}});
        let (_gateway, mut agent) = relay(vec![[reply(), vec![quota]].concat(), reply()]).await;
        agent.say("one").await;
        tokio::time::sleep(Duration::from_secs(pause)).await;
        agent.push_user("two").send().await.headers().get("x-codex-primary-used-percent").cloned()
    };
    assert_eq!(tokio::join!(used_after(0), used_after(5)), (Some(7.into()), None));
}
