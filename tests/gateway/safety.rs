//! Web pages and other users get nothing from the gateway, and nothing private reaches its files.

use sidewire_api::{Home, PREFIX};

use crate::common::Gateway;
use crate::common::system::assert_private;
use crate::common::upstream::{PROMPT, Peer, Upstream, authority};

fn bearer(gateway: &Gateway) -> String {
    format!("authorization: Bearer {}\r\n", Home::at(gateway.home()).running().unwrap().token)
}

#[tokio::test]
async fn only_the_gateways_own_host_and_origin_are_admitted() {
    let (_upstream, gateway) = Upstream::behind_gateway().await;
    let (own, token) = (authority(&gateway), bearer(&gateway));
    let named = own.replace("127.0.0.1", "LocalHost");
    let cases = [
        (format!("host: {own}\r\nsec-fetch-mode: cors\r\n"), true),
        (format!("host: {named}\r\norigin: http://{named}\r\n"), true),
        (String::new(), false),
        ("host: 127.0.0.1\r\n".into(), false),
        (format!("host: {}\r\n", own.replace("127.0.0.1", "localhost.example")), false),
        (format!("host: {own}\r\nhost: page.example\r\n"), false),
        (format!("host: {own}\r\norigin: https://page.example\r\n"), false),
        (format!("host: {own}\r\norigin: http://localhost:1\r\n"), false),
        (format!("host: {own}\r\norigin: null\r\nupgrade: websocket\r\n"), false),
        (format!("host: {own}\r\nsec-fetch-site: cross-site\r\n"), false),
    ];
    for (headers, admitted) in cases {
        let relayed = ["GET /up/v1/models".to_owned(), "OPTIONS /up/v1/messages".to_owned()];
        for start in relayed.into_iter().filter(|_| !admitted).chain([format!("GET {PREFIX}/status")]) {
            let mut client = Peer::connect(&gateway).await;
            client.send(format!("{start} HTTP/1.1\r\n{headers}{token}\r\n")).await;
            let response = client.message().await;
            assert_eq!(response.status(), if admitted { 200 } else { 403 }, "{start} with {headers}");
            assert_eq!(response.header("access-control-allow-origin"), None);
        }
    }
}

#[tokio::test]
async fn a_redirect_is_passed_on_and_cors_grants_are_not() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let mut client = Peer::begin(&gateway, "GET /up/old", "").await;
    let mut server = upstream.accept().await;
    server.head().await;
    let location = format!("{}/new", upstream.url);
    server
        .respond("307 Moved", &format!("location: {location}\r\nAccess-Control-Allow-Origin: *\r\n"), "")
        .await;
    let response = client.message().await;
    assert_eq!((response.status(), response.header("location")), (307, Some(&*location)));
    assert_eq!(response.header("access-control-allow-origin"), None);
}

#[tokio::test]
async fn sidewires_own_labels_never_go_upstream() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let labels = "X-Sidewire-Session: s\r\nx-sidewire-future: f\r\n";
    let _client = Peer::request(&gateway, "POST /@launch/up/v1/messages", labels, PROMPT).await;
    let request = upstream.accept().await.message().await;
    assert_eq!(request.line, "POST /v1/messages HTTP/1.1");
    assert!(!request.headers.iter().any(|(name, _)| name.contains("sidewire")), "{:?}", request.headers);
}

#[tokio::test]
async fn the_control_api_needs_the_token() {
    let gateway = Gateway::start("").await;
    let longer = bearer(&gateway).replace("\r\n", "0\r\n");
    for token in ["", "authorization: Bearer \r\n", &longer] {
        for call in ["GET /status", "POST /routes", "POST /launches", "POST /asides", "POST /stop"] {
            let start = call.replace(' ', &format!(" {PREFIX}"));
            assert_eq!(Peer::begin(&gateway, &start, token).await.message().await.status(), 401, "{call}");
        }
    }
    assert_eq!(gateway.conversations().await.len(), 0);
}

#[tokio::test]
async fn listening_beyond_loopback_is_refused() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        Gateway::unstarted("").run(&["serve", "--listen", address]).await.failed_with("loopback");
        let configured = Gateway::unstarted(&format!("[gateway]\nlisten = \"{address}\"\n"));
        configured.run(&["serve"]).await.failed_with("loopback");
    }
}

#[tokio::test]
async fn state_files_are_private_and_hold_no_prompt_credential_or_handle() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let asked = r#"{"model":"gpt-5.5","instructions":"SECRET","input":[{"role":"user","content":"SECRET"}]}"#;
    let answered = r#"{"id":"resp_SECRET","object":"response","status":"completed","usage":{"input_tokens":5,"output_tokens":2},
        "output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"SECRET"}]}]}"#;
    let refused = r#"{"error":{"message":"SECRET","code":"cannot read SECRET"}}"#;
    let headers = "authorization: Bearer sk-SECRET\r\nx-api-key: SECRET\r\ncookie: a=SECRET\r\n";
    for (path, status, reply) in [
        ("?key=SECRET", "200 OK", answered),
        ("", "400 Bad", refused),
        ("/resp_SECRET/cancel", "200 OK", answered),
    ] {
        let mut client =
            Peer::request(&gateway, &format!("POST /up/v1/responses{path}"), headers, asked).await;
        let mut server = upstream.accept().await;
        server.message().await;
        server.respond(status, "connection: close\r\nset-cookie: SECRET\r\n", reply).await;
        client.message().await;
    }
    assert_eq!(gateway.rows(3).await[0]["usage"]["output"], 2);
    let files: Vec<_> =
        std::fs::read_dir(gateway.home()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.contains(&gateway.file("ledger.sqlite")) && files.contains(&gateway.file("gateway.json")));
    for file in files {
        assert_private(&file);
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("SECRET"), "{file:?}");
    }
}
