//! Upstreams behind TLS, reached directly or through a proxy.

use tokio::io::{AsyncRead, AsyncWrite};

use crate::common::upstream::{EVENTS, PROMPT, Peer, Upstream, identity};
use crate::common::{Gateway, route};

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

async fn assert_relayed(mut client: Peer, server: &mut Peer<impl AsyncRead + AsyncWrite + Unpin>) {
    let request = server.message().await;
    assert_eq!((request.header("proxy-authorization"), &*request.body), (None, PROMPT.as_bytes()));
    server.respond("200 OK", "", EVENTS.concat()).await;
    assert_eq!(client.message().await.body, EVENTS.concat().as_bytes());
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
async fn a_proxy_behind_tls_tunnels_to_an_upstream() {
    let (upstream, proxy) = (Upstream::start().await, Upstream::start().await);
    let ((root, tls), (proxy_root, proxy_tls)) = (identity(&["h2", "http/1.1"]), identity(&["h2"]));
    let address = proxy.url.replace("http:", "https:");
    let gateway = trusting(&(root + &proxy_root), &upstream, &[("HTTPS_PROXY", &address)]).await;
    let client = prompt(&gateway).await;
    let mut tunnel = Peer::over(proxy_tls.accept(proxy.socket().await).await.unwrap());
    assert_eq!(tunnel.stream.get_ref().get_ref().1.alpn_protocol(), None);
    assert_eq!(tunnel.head().await.line, format!("CONNECT 127.0.0.1:{} HTTP/1.1", upstream.port));
    tunnel.send_head("200 OK", "").await;
    let stream = tls.accept(tunnel.stream.into_inner()).await.unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), None, "HTTP/2 is not offered");
    assert_relayed(client, &mut Peer::over(stream)).await;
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
async fn a_websocket_passes_through_tls() {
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

#[tokio::test]
async fn a_socks_proxy_gets_the_name_and_its_password() {
    let proxy = Upstream::start().await;
    let mut gateway = Gateway::unstarted(&route("http://provider.invalid"));
    gateway.serve(&[("ALL_PROXY", &proxy.url.replace("http://", "socks5h://me:p%40w@"))]).await;
    let client = prompt(&gateway).await;
    let mut server = proxy.accept().await;
    let steps: [(&[u8], &[u8]); 3] = [
        (b"\x05\x01\x02", b"\x05\x02"),
        (b"\x01\x02me\x03p@w", b"\x01\x00"),
        (b"\x05\x01\x00\x03\x10provider.invalid\x00\x50", b"\x05\x00\x00\x01\0\0\0\0\0\0"),
    ];
    for (expected, answer) in steps {
        assert_eq!(server.up_to(expected.len()).await, expected);
        server.send(answer).await;
    }
    assert_relayed(client, &mut server).await;
}

#[tokio::test]
async fn roots_that_could_not_be_read_at_first_are_read_again() {
    let (upstream, (root, tls)) = (Upstream::start().await, identity(&["http/1.1"]));
    let gateway = trusting("", &upstream, &[]).await;
    let mut client = prompt(&gateway).await;
    assert!(tls.accept(upstream.socket().await).await.is_err());
    client.message().await.refused_with(502, "certificate");
    std::fs::write(gateway.file("root.pem"), root).unwrap();
    let client = prompt(&gateway).await;
    assert_relayed(client, &mut Peer::over(tls.accept(upstream.socket().await).await.unwrap())).await;
}
