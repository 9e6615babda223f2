//! Upstreams behind TLS, reached directly or through a proxy.

use std::sync::Arc;

use axum::http::Response;
use bytes::Bytes;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::server::TlsStream;

use crate::common::upstream::{EVENTS, PROMPT, Peer, Upstream};
use crate::common::{Gateway, route, within};

/// A self-signed certificate for `127.0.0.1` as PEM, and a server that presents it.
fn identity(protocols: &[&str]) -> (String, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config =
        builder.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into()).unwrap();
    config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
    (made.cert.pem(), Arc::new(config).into())
}

async fn trusting(root: &str, upstream: &Upstream, variables: &[(&str, &str)]) -> Gateway {
    let mut gateway = Gateway::unstarted(&route(&format!("https://127.0.0.1:{}", upstream.port)));
    let file = gateway.file("root.pem");
    std::fs::write(&file, root).unwrap();
    gateway.serve(&[&[("SSL_CERT_FILE", file.to_str().unwrap())], variables].concat()).await;
    gateway
}

async fn prompt(gateway: &Gateway) -> Peer {
    Peer::request(gateway, "POST /up/v1/messages", "", PROMPT).await
}

async fn assert_relayed(mut client: Peer, server: &mut Peer<TlsStream<TcpStream>>) {
    let request = server.message().await;
    assert_eq!((request.header("proxy-authorization"), &*request.body), (None, PROMPT.as_bytes()));
    server.respond("200 OK", "", EVENTS.concat()).await;
    assert_eq!(client.message().await.body, EVENTS.concat().as_bytes());
}

async fn prompted_over_http2()
-> (Upstream, Gateway, Peer, h2::server::Connection<TlsStream<TcpStream>, Bytes>) {
    let (upstream, (root, tls)) = (Upstream::start().await, identity(&["h2"]));
    let gateway = trusting(&root, &upstream, &[]).await;
    let client = prompt(&gateway).await;
    let stream = tls.accept(upstream.socket().await).await.unwrap();
    (upstream, gateway, client, within(h2::server::handshake(stream)).await.unwrap())
}

#[tokio::test]
async fn a_trusted_upstream_is_reached_over_one_pooled_connection() {
    let (upstream, (root, tls)) = (Upstream::start().await, identity(&["http/1.1"]));
    let gateway = trusting(&root, &upstream, &[]).await;
    let client = prompt(&gateway).await;
    let mut server = Peer::over(tls.accept(upstream.socket().await).await.unwrap());
    assert_relayed(client, &mut server).await;
    assert_eq!(gateway.rows(1).await[0]["usage"]["output"], 7);
    assert_relayed(prompt(&gateway).await, &mut server).await;
}

#[tokio::test]
async fn a_refusal_is_read_through_tls_after_the_upstream_has_hung_up_on_the_upload() {
    let (upstream, (root, tls)) = (Upstream::start().await, identity(&["http/1.1"]));
    let gateway = trusting(&root, &upstream, &[]).await;
    let body = vec![b' '; 4 << 20];
    for _ in 0..12 {
        let refuse = async {
            Peer::over(tls.accept(upstream.socket().await).await.unwrap()).refuse_and_hang_up().await
        };
        let (mut client, _) =
            tokio::join!(Peer::request(&gateway, "POST /up/v1/messages", "", &body), refuse);
        client.message().await.is_the_refusal();
    }
}

#[tokio::test]
async fn an_http2_stream_is_relayed_and_reset_when_the_client_leaves() {
    let (upstream, _gateway, mut client, mut connection) = prompted_over_http2().await;
    let (mut request, mut respond) = within(connection.accept()).await.unwrap().unwrap();
    tokio::spawn(async move { connection.accept().await.is_some() });
    assert_eq!(request.uri().to_string(), format!("https://127.0.0.1:{}/v1/messages", upstream.port));
    assert_eq!(within(request.body_mut().data()).await.unwrap().unwrap(), PROMPT);
    let mut body = respond.send_response(Response::new(()), false).unwrap();
    assert_eq!(client.head().await.line, "HTTP/1.1 200 OK");
    for event in &EVENTS[..3] {
        body.send_data((*event).into(), false).unwrap();
        assert_eq!(client.chunk().await.unwrap(), event.as_bytes());
    }
    drop(client);
    let reset = within(std::future::poll_fn(|context| body.poll_reset(context))).await;
    assert_eq!(reset.unwrap(), h2::Reason::CANCEL);
}

#[tokio::test]
async fn an_http2_stream_that_is_reset_is_cut_and_one_that_ends_is_whole() {
    let (_upstream, gateway, mut client, mut connection) = prompted_over_http2().await;
    let (requests, mut accepted) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(Ok(request)) = connection.accept().await {
            requests.send(request).unwrap();
        }
    });
    for reset in [Some(h2::Reason::NO_ERROR), Some(h2::Reason::CANCEL), None] {
        let (_request, mut respond) = within(accepted.recv()).await.unwrap();
        let mut body = respond.send_response(Response::new(()), false).unwrap();
        body.send_data(EVENTS[0].into(), false).unwrap();
        client.head().await;
        assert_eq!(client.chunk().await.unwrap(), EVENTS[0].as_bytes());
        match reset {
            Some(reason) => body.send_reset(reason),
            None => body.send_trailers(Default::default()).unwrap(),
        }
        assert_eq!(client.chunk().await, reset.is_none().then(Vec::new), "{reset:?}");
        client = prompt(&gateway).await;
    }
}

#[tokio::test]
async fn an_untrusted_certificate_is_refused() {
    let (upstream, (_, tls)) = (Upstream::start().await, identity(&["http/1.1"]));
    let gateway = trusting(&identity(&["http/1.1"]).0, &upstream, &[]).await;
    let mut client = prompt(&gateway).await;
    assert!(tls.accept(upstream.socket().await).await.is_err());
    client.message().await.refused_with(502, "certificate");
}

#[tokio::test]
async fn https_proxy_is_honoured_with_its_password() {
    let (upstream, proxy) = (Upstream::start().await, Upstream::start().await);
    let (root, tls) = identity(&["http/1.1"]);
    let gateway = trusting(&root, &upstream, &[("HTTPS_PROXY", &proxy.url.replace("//", "//me:pw@"))]).await;
    let client = prompt(&gateway).await;
    let mut tunnel = proxy.accept().await;
    let connect = tunnel.head().await;
    assert_eq!(connect.line, format!("CONNECT 127.0.0.1:{} HTTP/1.1", upstream.port));
    assert_eq!(connect.header("proxy-authorization"), Some("Basic bWU6cHc="));
    tunnel.send_head("200 OK", "").await;
    assert_relayed(client, &mut Peer::over(tls.accept(tunnel.stream.into_inner()).await.unwrap())).await;
}

#[tokio::test]
async fn a_proxy_behind_tls_tunnels_to_an_http2_upstream() {
    let (upstream, proxy) = (Upstream::start().await, Upstream::start().await);
    let ((root, tls), (proxy_root, proxy_tls)) = (identity(&["h2"]), identity(&["h2"]));
    let address = proxy.url.replace("http:", "https:");
    let gateway = trusting(&(root + &proxy_root), &upstream, &[("HTTPS_PROXY", &address)]).await;
    let _client = prompt(&gateway).await;
    let mut tunnel = Peer::over(proxy_tls.accept(proxy.socket().await).await.unwrap());
    assert_eq!(tunnel.stream.get_ref().get_ref().1.alpn_protocol(), None);
    assert_eq!(tunnel.head().await.line, format!("CONNECT 127.0.0.1:{} HTTP/1.1", upstream.port));
    tunnel.send_head("200 OK", "").await;
    let stream = tls.accept(tunnel.stream.into_inner()).await.unwrap();
    let mut connection = within(h2::server::handshake(stream)).await.unwrap();
    assert_eq!(within(connection.accept()).await.unwrap().unwrap().0.uri().path(), "/v1/messages");
}

#[tokio::test]
async fn http_proxy_gets_the_whole_url_and_its_password() {
    let proxy = Upstream::start().await;
    let mut gateway = Gateway::unstarted(&route("http://provider.invalid"));
    gateway.serve(&[("HTTP_PROXY", &proxy.url.replace("//", "//me:pw@"))]).await;
    let mut client = prompt(&gateway).await;
    let mut server = proxy.accept().await;
    let request = server.message().await;
    assert_eq!(request.line, "POST http://provider.invalid/v1/messages HTTP/1.1");
    assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6cHc="));
    server.respond("200 OK", "", "proxied").await;
    assert_eq!(client.message().await.body, b"proxied");
}

#[tokio::test]
async fn no_proxy_exempts_an_upstream() {
    let (upstream, proxy) = (Upstream::start().await, Upstream::start().await);
    let (root, tls) = identity(&["http/1.1"]);
    let gateway = trusting(&root, &upstream, &[("HTTPS_PROXY", &proxy.url), ("NO_PROXY", "127.0.0.1")]).await;
    let client = prompt(&gateway).await;
    assert_relayed(client, &mut Peer::over(tls.accept(upstream.socket().await).await.unwrap())).await;
}

#[tokio::test]
async fn a_websocket_handshake_is_not_offered_http2() {
    let (upstream, (root, tls)) = (Upstream::start().await, identity(&["h2", "http/1.1"]));
    let gateway = trusting(&root, &upstream, &[]).await;
    let upgrade = "connection: Upgrade\r\nupgrade: websocket\r\n";
    let mut client = Peer::begin(&gateway, "GET /up/v1/responses", upgrade).await;
    let mut server = Peer::over(tls.accept(upstream.socket().await).await.unwrap());
    assert_eq!(server.head().await.header("upgrade"), Some("websocket"));
    server.send_head("101 Switching Protocols", upgrade).await;
    assert_eq!(client.head().await.status(), 101);
    let ping = [0x89, 0];
    server.send(ping).await;
    assert_eq!(client.up_to(2).await, ping);
}

#[tokio::test]
async fn a_local_model_server_is_reached_without_the_proxy() {
    let (upstream, proxy) = (Upstream::start().await, Upstream::start().await);
    let mut gateway = Gateway::unstarted(&route(&upstream.url));
    gateway.serve(&[("HTTP_PROXY", &proxy.url)]).await;
    let (mut client, mut server) = upstream.prompted(&gateway).await;
    server.respond("200 OK", "", "direct").await;
    assert_eq!(client.message().await.body, b"direct");
}
