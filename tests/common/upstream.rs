//! Both ends of a raw HTTP/1.1 connection. A test plays client and upstream in turn, so each step gates the next.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{Gateway, within};

pub const CHUNKED: &str = "transfer-encoding: chunked\r\n";
pub const PROMPT: &str =
    r#"{"model":"claude-sonnet-5-5","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}"#;
/// A streamed Messages reply with 11 input and 7 output tokens, and a ping of each kind.
pub const EVENTS: [&str; 8] = [
    "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"role\":\"assistant\",\"content\":[],\"usage\":{\"input_tokens\":11,\"output_tokens\":1}}}\n\n",
    "event: ping\ndata: {\"type\": \"ping\"}\n\n",
    ": still here\r\n\r\n",
    "data: {\"type\":\"content_block_start\",\"index\":0,\"content_block\":{\"type\":\"text\",\"text\":\"\"}}\n\n",
    "data: {\"type\":\"content_block_delta\",\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\"héllo\"}}\n\n",
    "data: {\"type\":\"content_block_stop\",\"index\":0}\n\n",
    "data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"},\"usage\":{\"output_tokens\":7}}\n\n",
    "data: {\"type\":\"message_stop\"}\n\n",
];

const REFUSAL: [&str; 4] = ["this ", "key ", "is ", "wrong"];

pub struct Upstream {
    pub url: String,
    pub port: u16,
    listener: TcpListener,
}

impl Upstream {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        Self { url: format!("http://127.0.0.1:{port}"), port, listener }
    }

    /// With a gateway whose route `up` leads here.
    pub async fn behind_gateway() -> (Self, Gateway) {
        let upstream = Self::start().await;
        let gateway = Gateway::to(&upstream.url).await;
        (upstream, gateway)
    }

    pub async fn socket(&self) -> TcpStream {
        let (socket, _) = within(self.listener.accept()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        socket
    }

    pub async fn accept(&self) -> Peer {
        Peer::over(self.socket().await)
    }

    /// Posts [`PROMPT`]. Returns the client, and the upstream's end with the request read.
    pub async fn prompted(&self, gateway: &Gateway) -> (Peer, Peer) {
        let client = Peer::request(gateway, "POST /up/v1/messages", "", PROMPT).await;
        let mut server = self.accept().await;
        assert_eq!(server.message().await.body, PROMPT.as_bytes());
        (client, server)
    }
}

/// A request or a response. Header names are in lower case.
pub struct Message {
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn status(&self) -> u16 {
        self.line.split(' ').nth(1).unwrap().parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Asserts that this is all of what [`Peer::refuse_and_hang_up`] says.
    #[track_caller]
    pub fn is_the_refusal(&self) {
        assert_eq!((self.status(), &*String::from_utf8_lossy(&self.body)), (401, &*REFUSAL.concat()));
    }

    /// Asserts that this is an error of the gateway's own, and that its message has these words.
    #[track_caller]
    pub fn refused_with(&self, status: u16, words: &str) {
        let body = self.json();
        assert_eq!(self.status(), status, "{body}");
        assert!(body["error"]["message"].as_str().unwrap().contains(words), "{words:?} is not in {body}");
    }
}

pub struct Peer<S = TcpStream> {
    pub stream: BufReader<S>,
}

impl Peer {
    pub async fn connect(gateway: &Gateway) -> Self {
        let socket = TcpStream::connect(authority(gateway)).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self::over(socket)
    }

    /// Sends only a request's head. `start` is its method and path, and each of `headers` ends in CRLF.
    pub async fn begin(gateway: &Gateway, start: &str, headers: &str) -> Self {
        let mut client = Self::connect(gateway).await;
        client.send(format!("{start} HTTP/1.1\r\nhost: {}\r\n{headers}\r\n", authority(gateway))).await;
        client
    }

    /// Sends a request whose body fits the sockets' buffers.
    pub async fn request(gateway: &Gateway, start: &str, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let mut client = Self::begin(gateway, start, &(length(body.as_ref().len()) + headers)).await;
        client.send(body).await;
        client
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub fn over(stream: S) -> Self {
        Self { stream: BufReader::new(stream) }
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        within(self.stream.write_all(bytes.as_ref())).await.unwrap();
        self.stream.flush().await.unwrap();
    }

    /// An empty chunk ends the body.
    pub async fn send_chunk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.send([format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()).await;
    }

    pub async fn send_head(&mut self, status: &str, headers: &str) {
        self.send(format!("HTTP/1.1 {status}\r\n{headers}\r\n")).await;
    }

    pub async fn respond(&mut self, status: &str, headers: &str, body: impl AsRef<[u8]>) {
        self.send_head(status, &(length(body.as_ref().len()) + headers)).await;
        self.send(body).await;
    }

    /// Answers a request's head with a 401 in several chunks. The body stays unread, which resets the connection.
    pub async fn refuse_and_hang_up(mut self) -> Message {
        let head = self.head().await;
        self.send_head("401 Unauthorized", &format!("{CHUNKED}connection: close\r\n")).await;
        for chunk in REFUSAL.into_iter().chain([""]) {
            self.send_chunk(chunk).await;
        }
        head
    }

    async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        within(self.stream.read_line(&mut line)).await.ok()?;
        line.strip_suffix("\r\n").map(str::to_owned)
    }

    pub async fn head(&mut self) -> Message {
        let line = self.line().await.expect("the connection closed before a message");
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line().await.unwrap().split_once(':') {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
        Message { line, headers, body: Vec::new() }
    }

    pub async fn up_to(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(count);
        // A reset and a close both show as a short result.
        let _ = within((&mut self.stream).take(count as u64).read_to_end(&mut bytes)).await;
        bytes
    }

    /// The next chunk, which is empty at the proper end of a body. `None` if the connection was cut.
    pub async fn chunk(&mut self) -> Option<Vec<u8>> {
        let size = usize::from_str_radix(&self.line().await?, 16).unwrap();
        let bytes = self.up_to(size).await;
        self.line().await.map(|_| bytes)
    }

    pub async fn message(&mut self) -> Message {
        let mut message = self.head().await;
        if message.header("transfer-encoding").is_some() {
            while let chunk @ [_, ..] = &*self.chunk().await.expect("the body was cut") {
                message.body.extend_from_slice(chunk);
            }
        } else if let Some(size) = message.header("content-length").map(|size| size.parse().unwrap()) {
            message.body = self.up_to(size).await;
            assert_eq!(message.body.len(), size, "the body was cut");
        }
        message
    }

    /// Everything that arrives until the other end closes.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let _ = within(self.stream.read_to_end(&mut bytes)).await;
        bytes
    }
}

pub fn length(size: usize) -> String {
    format!("content-length: {size}\r\n")
}

pub fn authority(gateway: &Gateway) -> &str {
    gateway.url.trim_start_matches("http://")
}

/// A self-signed certificate for `127.0.0.1` as PEM, and a server that presents it.
pub fn identity(protocols: &[&str]) -> (String, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config =
        builder.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into()).unwrap();
    config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
    (made.cert.pem(), Arc::new(config).into())
}
