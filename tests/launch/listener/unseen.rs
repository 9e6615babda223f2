//! Model requests that have no figures are named when `run` ends, and by `doctor`.

use super::*;
use crate::user::finish;

async fn warnings(user: &User) -> Vec<String> {
    // The agents that happen to be installed are not to be run.
    let output = finish(user.sidewire(&["doctor", "--json"]).env("PATH", "")).await;
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ok"], true, "{report}");
    let unseen = report["checks"].as_array().unwrap().iter().filter(|check| check["name"] == "unseen");
    unseen.map(|check| check["detail"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_request_or_a_reply_that_cannot_be_read_is_named_and_nothing_else_is() {
    let (stream, events) = ("content-type: text/event-stream\r\n", EVENTS.concat());
    let mcp = "accept: application/json, text/event-stream\r\n";
    let unknown = "calls a model at 127.0.0.1 through an API that sidewire does not know";
    for (path, header, body, kind, reply, expected) in [
        ("/v1/messages", "", "SECRET", stream, &*events, "could not read a request to 127.0.0.1"),
        ("/v1/messages", "", PROMPT, stream, "data: SECRET\n\n", "could not read a reply from 127.0.0.1"),
        ("/v1beta/interactions?key=SECRET", "", "{}", "", "{}", unknown),
        ("/SECRET/talk", "", "{}", stream, &*events, unknown),
        ("/mcp", mcp, "{}", stream, &*events, ""),
        ("/events", "", "{}", "", "{}", ""),
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", "", PROMPT, "", "{}", ""),
    ] {
        let (user, upstream) = (user(), Upstream::start().await);
        let launch = Launch::start(&user, "proxy", &[]).await;
        eventually(async || user.json(&["status"]).await[0]["attached"][0].as_object().map(drop)).await;
        let mut client = launch.post_by_proxy(&format!("{}{path}", upstream.url), header, body).await;
        let mut server = upstream.accept().await;
        server.message().await;
        server.respond("200 OK", kind, reply).await;
        assert_eq!(client.message().await.body, reply.as_bytes());
        let (said, count) = (launch.end().await, usize::from(!expected.is_empty()));
        assert!(said.lines().count() == count && said.contains(expected), "{path}: {said}");
        let warnings = warnings(&user).await;
        assert!(warnings.len() == count && warnings.concat().contains(expected), "{warnings:?}");
        assert!(files_with(&user.path("sidewire"), "SECRET").is_empty());
    }
}

#[tokio::test]
async fn a_tunnel_that_carries_what_looks_like_a_prompt_is_named_beside_requests_that_were_seen() {
    let (user, known, unknown) = (user(), Upstream::start().await, Upstream::start().await);
    assert!(Launch::start(&user, "proxy", &[]).await.end().await.contains("no model request"));
    let launch = Launch::start(&user, "proxy", &[]).await;
    let mut client = launch.post_by_proxy(&format!("{}/v1/messages", known.url), "", PROMPT).await;
    let mut server = known.accept().await;
    server.message().await;
    server.respond("200 OK", "", EVENTS.concat()).await;
    client.message().await;

    let (mut client, mut server) = (launch.connect(unknown.port).await, unknown.accept().await);
    assert_eq!(client.head().await.status(), 200);
    client.send([0; 20_000]).await;
    server.up_to(20_000).await;
    server.send([0; 3000]).await;
    client.up_to(3000).await;
    let expected = "seems to call a model at 127.0.0.1";
    assert!(launch.end().await.contains(expected));
    let warnings = warnings(&user).await;
    assert!(warnings.len() == 1 && warnings[0].contains(expected), "{warnings:?}");
}

#[tokio::test]
async fn doctor_says_why_an_agent_ran_as_typed() {
    let user = user();
    succeed(&mut crate::script::run(&user, "codex", "true", &["--cloud"]).await).await;
    let warnings = warnings(&user).await;
    assert!(warnings.len() == 1 && warnings[0].starts_with("codex, ") && warnings[0].contains("--cloud"));
}
