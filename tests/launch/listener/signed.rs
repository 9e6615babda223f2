//! Credentials that are no plain header: AWS's signatures, and a key in the URL.

use super::*;
use crate::common::CONSENT;
use crate::user::finish;

const SIGNATURE: &str = "AWS4-HMAC-SHA256 Credential=AKIASECRET/1, SignedHeaders=host, Signature=SECRET";

/// Sends `body` through the launch's proxy, answers it, and gives what arrived.
async fn exchange(launch: &Launch, upstream: &Upstream, path: &str, header: &str, body: &str) -> Message {
    let mut client = launch.post_by_proxy(&format!("{}{path}", upstream.url), header, body).await;
    let mut server = upstream.accept().await;
    let request = server.message().await;
    server.respond("200 OK", "connection: close\r\n", EVENTS.concat()).await;
    client.message().await;
    request
}

#[tokio::test]
async fn a_signed_request_is_recorded_and_neither_rewritten_nor_reused() {
    let (user, upstream) = (user(), Upstream::start().await);
    let routes = format!("gateway.listen = '127.0.0.1:0'\nroutes.up.url = '{}'\n", upstream.url);
    user.write("sidewire/config.toml", format!("{routes}{CONSENT}profiles = ['up/*']\n"));
    let launch = Launch::start(&user, "proxy", &[]).await;
    let signed = format!("authorization: {SIGNATURE}\r\naccept-encoding: gzip\r\n");
    let responses = r#"{"model":"gpt-5.5", "store":false,"input":[{"role":"user","content":"hi"}]}"#;
    for (path, body) in [("/a%3Ab/v1/responses?b=%2F&a", responses), ("/v1/messages", PROMPT)] {
        let request = exchange(&launch, &upstream, path, &signed, body).await;
        assert_eq!((&*request.line, &*request.body), (&*format!("POST {path} HTTP/1.1"), body.as_bytes()));
        assert_eq!(request.header("authorization"), Some(SIGNATURE));
        assert_eq!(request.header("accept-encoding"), Some("gzip"));
        assert_eq!(request.header("host"), upstream.url.strip_prefix("http://"));
    }
    assert!(rows(&user, 2).await.iter().any(|row| row["usage"]["output"] == 7));

    let refused = finish(&mut user.sidewire(&["ask", "Why?"])).await;
    assert!(text(&refused.stderr).contains("signed for AWS"), "{refused:?}");
    assert!(files_with(&user.path("sidewire"), "SECRET").is_empty());
}

#[tokio::test]
async fn a_key_in_the_query_goes_with_an_aside_and_nowhere_else() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "proxy", &[]).await;
    exchange(&launch, &upstream, "/v1/messages?key=SECRET", "", PROMPT).await;
    rows(&user, 1).await;
    let refuse = async {
        let mut server = upstream.accept().await;
        assert_eq!(server.message().await.line, "POST /v1/messages?key=SECRET HTTP/1.1");
        server.respond("403 Forbidden", "", "no").await;
    };
    let mut ask = user.sidewire(&["ask", "Why?"]);
    let (asked, ()) = tokio::join!(finish(&mut ask), refuse);
    let shown = format!("{asked:?} {:?} {:?}", user.json(&["status"]).await, rows(&user, 2).await);
    assert!(shown.contains("refused the conversation's credential") && !shown.contains("SECRET"), "{shown}");
    assert!(files_with(&user.path("sidewire"), "SECRET").is_empty());
}
