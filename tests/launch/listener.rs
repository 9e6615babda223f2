//! The listener, with the test as both the program behind it and the provider.

mod signed;
mod unseen;

use std::sync::Arc;

use base64::prelude::*;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use sidewire_os::signal::Signal;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Child;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::common::system::suspend;
use crate::common::upstream::{CHUNKED, EVENTS, Message, PROMPT, Peer, Upstream, identity, length};
use crate::common::{eventually, within};
use crate::script::{files_with, listener_of, user, waiting};
use crate::user::{User, succeed, text};

struct Launch {
    run: Child,
    /// The listener's, as a proxy or as a base URL.
    url: url::Url,
    bundle: String,
}

impl Launch {
    async fn start(user: &User, via: &str, variables: &[(&str, &str)]) -> Self {
        let name = if via == "proxy" { "HTTPS_PROXY" } else { "ANTHROPIC_BASE_URL" };
        let script = format!("echo ${name} ${{SSL_CERT_FILE:--}}; read -r _; exit 0");
        let mut command = user.sidewire(&["run", "--via", via, "sh", "-c", &script]);
        let (run, words) = waiting(command.envs(variables.iter().copied())).await;
        Self { run, url: words[0].parse().unwrap(), bundle: words[1].clone() }
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.url.port().unwrap())
    }

    async fn send(&self, text: String) -> Peer {
        let mut client = Peer::over(TcpStream::connect(self.address()).await.unwrap());
        client.send(text).await;
        client
    }

    async fn prompt(&self) -> Peer {
        self.send(post(&format!("{}/v1/messages", self.url.path()), &self.address())).await
    }

    fn login(&self) -> String {
        let login = format!("{}:{}", self.url.username(), self.url.password().unwrap());
        format!("proxy-authorization: Basic {}\r\n", BASE64_STANDARD.encode(login))
    }

    async fn connect(&self, port: u16) -> Peer {
        self.send(format!("CONNECT 127.0.0.1:{port} HTTP/1.1\r\n{}\r\n", self.login())).await
    }

    async fn post_by_proxy(&self, url: &str, headers: &str, body: &str) -> Peer {
        self.send(format!("POST {url} HTTP/1.1\r\n{}{headers}{}\r\n{body}", self.login(), length(body.len())))
            .await
    }

    /// TLS with the launch's roots.
    async fn secure(&self, mut tunnel: Peer) -> std::io::Result<Peer<TlsStream<TcpStream>>> {
        assert_eq!(tunnel.head().await.status(), 200);
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_file_iter(&self.bundle).unwrap().map(Result::unwrap),
        );
        let builder = rustls::ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
        let name = ServerName::try_from("127.0.0.1").unwrap();
        within(connector.connect(name, tunnel.stream.into_inner())).await.map(Peer::over)
    }

    /// What `run` says at its end.
    async fn end(mut self) -> String {
        drop(self.run.stdin.take());
        text(&within(self.run.wait_with_output()).await.unwrap().stderr)
    }
}

fn post(path: &str, host: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: {host}\r\nx-api-key: sk-SECRET\r\n{}\r\n{PROMPT}",
        length(PROMPT.len())
    )
}

/// Answers one prompt, and gives its request line.
async fn answer(launch: &Launch, upstream: &Upstream) -> String {
    let (mut client, mut server) = (launch.prompt().await, upstream.accept().await);
    let request = server.message().await;
    assert_eq!((request.header("x-api-key"), &*request.body), (Some("sk-SECRET"), PROMPT.as_bytes()));
    server.respond("200 OK", "connection: close\r\n", EVENTS.concat()).await;
    assert_eq!(client.message().await.body, EVENTS.concat().as_bytes());
    request.line
}

async fn rows(user: &User, count: usize) -> Vec<serde_json::Value> {
    eventually(async || Some(user.json(&["log"]).await).filter(|rows| rows.len() >= count)).await
}

#[tokio::test]
async fn a_stopped_gateways_port_gets_nothing_and_the_program_carries_on_direct() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch =
        Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", &format!("{}/SECRET", upstream.url))]).await;
    assert_eq!(answer(&launch, &upstream).await, "POST /SECRET/v1/messages HTTP/1.1");
    assert_eq!(rows(&user, 1).await[0]["agent"], "sh");
    assert!(files_with(&user.path("sidewire"), "SECRET").is_empty());

    let address = user.home().running().unwrap().address;
    succeed(&mut user.sidewire(&["stop"])).await;
    answer(&launch, &upstream).await;

    // As when a new gateway has its lock, and has not yet said that it is on another port.
    let stranger = TcpListener::bind(address).await.unwrap();
    // The listener holds it for an instant whenever it looks for a gateway.
    let _lock = eventually(async || user.home().claim().unwrap()).await;
    let token = user.home().running().unwrap().token;
    let heard = async {
        loop {
            let mut peer = Peer::over(stranger.accept().await.unwrap().0);
            let request = peer.head().await;
            assert_eq!(request.line, "GET /_sidewire/v1/proof HTTP/1.1");
            assert!(!format!("{:?}", request.headers).contains(&token));
            peer.send_head("204 No Content", "x-sidewire-proof: 00\r\n").await;
            assert_eq!(peer.rest().await, b"");
        }
    };
    tokio::select! { () = heard => {}, _ = answer(&launch, &upstream) => {} }
    let notices = launch.end().await;
    assert!(notices.contains("was not running") && notices.contains("does not prove"), "{notices}");
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no signal suspends a process")]
async fn a_gateway_that_has_said_that_it_stops_is_not_dialled_again() {
    let user = user();
    let launch = Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", crate::script::RELAY)]).await;
    let attached = async || user.json(&["status"]).await[0]["attached"][0].as_object().map(drop);
    eventually(attached).await;
    let (listener, gateway) = (listener_of(&launch.run).unwrap(), user.home().running().unwrap());
    suspend(listener);
    succeed(&mut user.sidewire(&["stop"])).await;

    // As when it has let go of its port, and not yet of its lock.
    let (stranger, lock) =
        (TcpListener::bind(gateway.address).await.unwrap(), user.home().claim().unwrap().unwrap());
    Signal::Resume.send_to(listener);
    let dialled = tokio::time::timeout(std::time::Duration::from_millis(500), stranger.accept()).await;
    assert!(dialled.is_err());

    drop((stranger, lock));
    succeed(&mut user.sidewire(&["start"])).await;
    eventually(attached).await;
}

#[tokio::test]
async fn a_redirected_provider_stays_redirected_without_a_gateway() {
    let (user, upstream) = (User::new(), Upstream::start().await);
    user.write("sidewire/config.toml", format!("routes.anthropic.url = '{}/SECRET'", upstream.url));
    let launch = Launch::start(&user, "url", &[]).await;
    assert_eq!(answer(&launch, &upstream).await, "POST /SECRET/v1/messages HTTP/1.1");
    succeed(&mut user.sidewire(&["stop"])).await;
    assert_eq!(answer(&launch, &upstream).await, "POST /SECRET/v1/messages HTTP/1.1");
    assert_eq!(files_with(&user.path("sidewire"), "SECRET"), [user.home().config_file()]);

    user.write("sidewire/config.toml", "[routes");
    assert_eq!(answer(&launch, &upstream).await, "POST /SECRET/v1/messages HTTP/1.1");
    let nowhere = serde_json::json!([{ "from": "https://api.anthropic.com", "to": "https://mend-config-toml.invalid" }]);
    assert_eq!(user.json(&["internal", "redirects"]).await, [nowhere]);
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no signal suspends a process")]
async fn a_request_that_a_killed_or_stuck_gateway_has_not_answered_goes_direct() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", &upstream.url)]).await;
    let gateway = user.home().running().unwrap().pid;
    let (mut client, mut first) = (launch.prompt().await, upstream.accept().await);
    first.message().await;
    suspend(gateway);
    answer(&launch, &upstream).await;
    Signal::Kill.send_to(gateway);
    let mut second = upstream.accept().await;
    assert_eq!(second.message().await.body, PROMPT.as_bytes());
    second.respond("200 OK", "", "direct").await;
    assert_eq!(client.message().await.body, b"direct");
    // It is started again, also if it died before the listener had attached.
    eventually(async || user.home().running().filter(|it| it.pid != gateway)).await;
}

#[tokio::test]
async fn an_outage_or_a_cut_closes_the_connection_and_makes_up_no_reply() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", &upstream.url)]).await;
    let (mut client, mut server) = (launch.prompt().await, upstream.accept().await);
    server.message().await;
    drop(server);
    assert_eq!(client.rest().await, b"");

    let (mut client, mut server) = (launch.prompt().await, upstream.accept().await);
    server.message().await;
    server.send_head("200 OK", CHUNKED).await;
    server.send_chunk(EVENTS[0]).await;
    drop(server);
    assert_eq!(client.head().await.status(), 200);
    assert_eq!((client.chunk().await.unwrap(), client.chunk().await), (EVENTS[0].into(), None));

    let port = upstream.port;
    drop(upstream);
    assert_eq!(launch.prompt().await.rest().await, b"");
    assert_eq!(launch.end().await, "", "an outage is not sidewire's to report");
    assert_eq!(Launch::start(&user, "proxy", &[]).await.connect(port).await.rest().await, b"");
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_request() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", &upstream.url)]).await;
    let (client, mut server) = (launch.prompt().await, upstream.accept().await);
    server.message().await;
    drop(client);
    assert_eq!(server.rest().await, b"");
    assert_eq!(rows(&user, 1).await[0]["error"], "client_left");
}

#[tokio::test]
async fn each_launch_has_its_own_proxy_and_an_aside_takes_its_conversations() {
    let (user, proxies) = (user(), [Upstream::start().await, Upstream::start().await]);
    let mut launches = Vec::new();
    for proxy in &proxies {
        let variables = [("ANTHROPIC_BASE_URL", "http://provider.invalid"), ("HTTP_PROXY", &proxy.url)];
        launches.push(Launch::start(&user, "url", &variables).await);
    }
    assert_eq!(answer(&launches[1], &proxies[1]).await, "POST http://provider.invalid/v1/messages HTTP/1.1");
    rows(&user, 1).await;
    let _ask = user.sidewire(&["ask", "Why so?"]).spawn().unwrap();
    assert!(text(&proxies[1].accept().await.message().await.body).contains("Why so?"));
}

#[tokio::test]
async fn a_providers_host_is_opened_and_only_its_model_requests_are_recorded() {
    let (user, upstream, (root, tls)) = (user(), Upstream::start().await, identity(&[]));
    let (url, root) = (upstream.url.replace("http:", "https:"), user.write("root.pem", root));
    let variables = [("ANTHROPIC_BASE_URL", &*url), ("SSL_CERT_FILE", root.to_str().unwrap())];
    let launch = Launch::start(&user, "proxy", &variables).await;
    let accept = async || Peer::over(tls.accept(upstream.socket().await).await.unwrap());
    let (tunnel, mut listeners) = (launch.connect(upstream.port).await, accept().await);
    let mut client = launch.secure(tunnel).await.unwrap();

    let account = "GET /account?name=O'Neil HTTP/1.1\r\nhost: h\r\nX-Mixed: a\r\n\r\n";
    client.send(account).await;
    assert_eq!(text(&listeners.up_to(account.len()).await), account);
    listeners.respond("200 OK", "", "mine").await;
    assert_eq!(client.message().await.body, b"mine");

    client.send(post("/v1/messages", "h")).await;
    let mut gateways = accept().await;
    assert_eq!(gateways.message().await.body, PROMPT.as_bytes());
    gateways.respond("200 OK", "", EVENTS.concat()).await;
    assert_eq!(client.message().await.body, EVENTS.concat().as_bytes());
    assert_eq!(rows(&user, 1).await.len(), 1);
    assert!(files_with(&user.path("sidewire"), "PRIVATE KEY").is_empty());
    assert_eq!(launch.end().await, "");
}

#[tokio::test]
async fn a_certificate_that_the_program_would_refuse_reaches_it() {
    let (user, upstream, (_, tls)) = (user(), Upstream::start().await, identity(&[]));
    let launch =
        Launch::start(&user, "proxy", &[("ANTHROPIC_BASE_URL", &upstream.url.replace("http:", "https:"))])
            .await;
    let tunnel = launch.connect(upstream.port).await;
    let provider = async {
        for _ in ["the listener", "the program"] {
            assert!(tls.accept(upstream.socket().await).await.is_err());
        }
    };
    let (refusal, ()) = tokio::join!(launch.secure(tunnel), provider);
    assert!(refusal.err().unwrap().to_string().contains("invalid peer certificate"));
}

#[tokio::test]
async fn any_other_host_is_tunnelled_and_only_for_those_who_were_told() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "proxy", &[]).await;
    let (mut client, mut server) = (launch.connect(upstream.port).await, upstream.accept().await);
    server.send("SSH-2.0").await;
    assert_eq!((client.head().await.status(), client.up_to(7).await), (200, b"SSH-2.0".to_vec()));

    let stranger = format!("CONNECT 127.0.0.1:{} HTTP/1.1\r\n\r\n", upstream.port);
    assert_eq!(launch.send(stranger).await.head().await.status(), 407);
    let guess = format!("GET /_sidewire/environment/{} HTTP/1.1\r\n\r\n", "0".repeat(32));
    assert_eq!(launch.send(guess).await.head().await.status(), 404);
}

#[tokio::test]
async fn the_users_proxy_refuses_in_its_own_words() {
    let (user, proxy) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "proxy", &[("HTTPS_PROXY", &proxy.url)]).await;
    let (mut client, mut server) = (launch.connect(9).await, proxy.accept().await);
    assert_eq!(server.head().await.header("proxy-authorization"), None);
    server.respond("403 Forbidden", "", "not on the list").await;
    let refusal = client.message().await;
    assert_eq!((refusal.status(), &*refusal.body), (403, &b"not on the list"[..]));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it starts a job of sh")]
async fn it_lasts_as_long_as_a_process_that_has_its_address() {
    let (user, upstream) = (user(), Upstream::start().await);
    let script = "sleep 120 </dev/null >/dev/null 2>&1 & echo $ANTHROPIC_BASE_URL $!";
    let (mut run, words) =
        waiting(user.sidewire(&["run", "sh", "-c", script]).env("ANTHROPIC_BASE_URL", &upstream.url)).await;
    run.wait().await.unwrap();
    let launch = Launch { run, url: words[0].parse().unwrap(), bundle: String::new() };
    // Longer than a listener stays when nobody has its address.
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    answer(&launch, &upstream).await;
    Signal::Kill.send_to(words[1].parse().unwrap());
    eventually(async || (user.path("sidewire/launches").read_dir().unwrap().count() == 0).then_some(()))
        .await;
    eventually(async || TcpListener::bind(launch.address()).await.ok()).await;
}

#[tokio::test]
async fn a_killed_listener_is_replaced_on_its_address() {
    let (user, upstream) = (user(), Upstream::start().await);
    let launch = Launch::start(&user, "url", &[("ANTHROPIC_BASE_URL", &upstream.url)]).await;
    let first = listener_of(&launch.run).unwrap();
    Signal::Kill.send_to(first);
    eventually(async || (listener_of(&launch.run) != Some(first)).then_some(())).await;
    answer(&launch, &upstream).await;
    assert_eq!(rows(&user, 1).await[0]["usage"]["output"], 7);
}
