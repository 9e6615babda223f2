//! An agent's own deltas pass untouched, and an aside on one carries the whole history.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use sidewire_sim::{Api, Sim};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::aside::set_up;
use crate::common::dialogue::{Dialogue, events};
use crate::common::{Gateway, within};

/// Asks, and checks that the aside stood on its own and began with everything the provider had.
async fn assert_whole_aside(sim: &Sim, gateway: &Gateway, reply: &str) {
    let main = sim.exchanges().pop().unwrap();
    let answer = gateway.ask("why?").await;
    let aside = sim.exchanges().pop().unwrap();
    assert!(answer["cacheable"].as_u64().unwrap() > 1500);
    assert_eq!(answer["usage"]["cache_read"], answer["cacheable"]);
    assert!(
        aside.socket.is_none() && aside.history.len() > main.history.len() && aside.text().contains(reply)
    );
    for field in ["previous_response_id", "thread", "type", "stream_id", "generate"] {
        assert!(aside.json().get(field).is_none(), "{field}");
    }
}

async fn send_delta(sim: &Sim, agent: &mut Dialogue, text: &str) -> Vec<Value> {
    let response = agent.push_user(text).send().await;
    assert_eq!(response.status(), 200);
    let events = events(&response.text().await.unwrap());
    assert_eq!(sim.exchanges().pop().unwrap().raw, agent.body().to_string());
    agent.history.clear();
    events
}

#[tokio::test]
async fn a_chain_of_handles_over_http_is_expanded() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    agent.fields["store"] = true.into();
    for turn in 0..4 {
        let events = send_delta(&sim, &mut agent, &format!("[[say reply {turn}]]")).await;
        agent.fields["previous_response_id"] = events[0]["response"]["id"].clone();
        assert_whole_aside(&sim, &gateway, &format!("\"reply {turn}")).await;
    }
    assert_eq!(gateway.conversations().await.len(), 1);
}

#[tokio::test]
async fn a_message_thread_is_expanded_and_never_continued() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    let mut agent = agent.header("anthropic-beta", "message-threads-2026-08-12");
    agent.fields["thread"] = json!({"type": "create"});
    for turn in 0..6 {
        let events = send_delta(&sim, &mut agent, &format!("[[say reply {turn}]]")).await;
        agent.fields["thread"] =
            json!({"type": "continue", "previous_message_id": events[0]["message"]["id"]});
        agent.fields.as_object_mut().unwrap().retain(|key, _| key != "system" && key != "tools");
        assert_whole_aside(&sim, &gateway, &format!("\"reply {turn}")).await;
    }
}

#[tokio::test]
async fn a_delta_whose_parent_was_never_seen_passes_and_cannot_be_forked() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    agent.fields["store"] = true.into();
    let through = std::mem::replace(&mut agent.url, format!("{}/v1/responses", sim.url()));
    for _ in 0..3 {
        let events = send_delta(&sim, &mut agent, "hello").await;
        (agent.fields["previous_response_id"], agent.url) =
            (events[0]["response"]["id"].clone(), through.clone());
    }
    gateway.run(&["ask", "why?"]).await.failed_with("a history that the gateway has not seen");
    assert_eq!(gateway.conversations().await.len(), 1);
}

struct Socket(WebSocketStream<TcpStream>);

impl Socket {
    async fn open(sim: &Sim, gateway: &Gateway, agent: &Dialogue) -> Self {
        sim.configure(|options| options.websockets = true);
        let mut request = agent.url.replace("http", "ws").into_client_request().unwrap();
        request.headers_mut().insert("authorization", "Bearer sk-first".parse().unwrap());
        let stream = TcpStream::connect(gateway.url.trim_start_matches("http://")).await.unwrap();
        Self(client_async(request, stream).await.unwrap().0)
    }

    async fn create(&mut self, agent: &mut Dialogue) {
        let mut body = agent.body();
        body["type"] = "response.create".into();
        body.as_object_mut().unwrap().remove("stream");
        agent.history.clear();
        self.0.send(body.to_string().into()).await.unwrap();
    }

    async fn last_event(&mut self) -> Value {
        loop {
            let event: Value =
                serde_json::from_slice(&within(self.0.next()).await.unwrap().unwrap().into_data()).unwrap();
            if event["type"] == "response.completed" || event["type"] == "error" {
                return event;
            }
        }
    }
}

#[tokio::test]
async fn a_socket_that_starts_with_a_warm_up_is_expanded_and_stays_as_it_was() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    let mut socket = Socket::open(&sim, &gateway, &agent).await;
    agent.fields["generate"] = false.into();
    for turn in 0..3 {
        socket.create(&mut agent).await;
        agent.fields["previous_response_id"] = socket.last_event().await["response"]["id"].clone();
        if agent.fields.as_object_mut().unwrap().remove("generate").is_none() {
            assert_whole_aside(&sim, &gateway, &format!("\"reply {turn}")).await;
        }
        agent.push_user(&format!("[[say reply {}]]", turn + 1));
    }
    agent.fields["previous_response_id"] = "resp_stale".into();
    socket.create(&mut agent).await;
    assert_eq!(socket.last_event().await["error"]["code"], "previous_response_not_found");
    let rows = gateway.rows(6).await;
    let summary: Vec<_> =
        rows.iter().map(|row| format!("{} {}", row["purpose"].as_str().unwrap(), row["status"])).collect();
    assert_eq!(summary, ["warm 200", "main 200", "aside 200", "main 200", "aside 200", "main 400"]);
}

#[tokio::test]
async fn each_lane_is_a_chain_of_its_own() {
    let (sim, gateway, agent) = set_up(Api::Responses).await;
    let mut socket = Socket::open(&sim, &gateway, &agent).await;
    let mut lanes = [("left", agent.clone()), ("right", agent)];
    for turn in 0..2 {
        for (name, agent) in &mut lanes {
            agent.fields["stream_id"] = (*name).into();
            socket.create(agent.push_user(&format!("[[say {name} {turn}]]"))).await;
        }
        for _ in 0..2 {
            let event = socket.last_event().await;
            let (_, agent) = lanes.iter_mut().find(|(name, _)| event["stream_id"] == *name).unwrap();
            agent.fields["previous_response_id"] = event["response"]["id"].clone();
        }
    }
    let mut seen = Vec::new();
    for conversation in gateway.conversations().await {
        gateway.run(&["ask", "--json", "-c", conversation["id"].as_str().unwrap(), "why?"]).await.json();
        let aside = sim.exchanges().pop().unwrap().text();
        seen.push(["\"left 0", "\"left 1", "\"right 0", "\"right 1"].map(|reply| aside.contains(reply)));
    }
    seen.sort();
    assert_eq!(seen, [[false, false, true, true], [true, true, false, false]]);
}
