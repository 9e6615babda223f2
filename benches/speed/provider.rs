//! A provider that answers at once, with and without TLS.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, io, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::wire::{Buffered, Connection, DELTAS};

const MESSAGES: &str = include_str!("messages.jsonl");
const RESPONSES: &str = include_str!("responses.jsonl");

pub struct Provider {
    pub plain_port: u16,
    pub tls_port: u16,
    /// Has `ca.pem`, and `localhost.pem` and `localhost.key`, which it has signed.
    pub folder: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cached_share: f64,
    first_arrival: Option<Instant>,
}

impl Provider {
    pub fn start() -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed");
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let (plain_port, tls_port) = (serve(None, state.clone()), serve(Some(tls(&folder)), state.clone()));
        Self { plain_port, tls_port, folder, state }
    }

    pub fn tls_url(&self) -> String {
        format!("https://localhost:{}", self.tls_port)
    }

    pub fn ca(&self) -> PathBuf {
        self.folder.join("ca.pem")
    }

    /// The share of each prompt that replies say was read from the cache.
    pub fn report_cached(&self, share: f64) {
        self.state.lock().unwrap().cached_share = share;
    }

    /// When the first request since the last call came.
    pub fn take_first_arrival(&self) -> Option<Instant> {
        self.state.lock().unwrap().first_arrival.take()
    }
}

fn tls(folder: &Path) -> Arc<ServerConfig> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "benchmark");
    (ca.is_ca, ca.key_usages) =
        (IsCa::Ca(BasicConstraints::Unconstrained), vec![KeyUsagePurpose::KeyCertSign]);
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &ca).unwrap();
    for (name, pem) in
        [("ca.pem", ca.pem()), ("localhost.pem", leaf.pem()), ("localhost.key", key.serialize_pem())]
    {
        fs::write(folder.join(name), pem).unwrap();
    }
    ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![leaf.into()], key.into())
        .unwrap()
        .into()
}

/// Returns its port.
fn serve(tls: Option<Arc<ServerConfig>>, state: Arc<Mutex<State>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            stream.set_nodelay(true).unwrap();
            let connection = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                Some(tls) => Connection::new(StreamOwned::new(tls, Buffered::new(stream))),
                None => Connection::new(stream),
            };
            let state = state.clone();
            thread::spawn(move || answer(connection, &state));
        }
    });
    port
}

fn answer(mut connection: Connection, state: &Mutex<State>) -> io::Result<()> {
    loop {
        let (head, mut size) = (connection.head()?, 0);
        state.lock().unwrap().first_arrival.get_or_insert_with(Instant::now);
        connection.body(&head, |piece| size += piece.len())?;
        let tokens = size / 4;
        let read = (tokens as f64 * state.lock().unwrap().cached_share) as usize;
        let script = if head.first_line.contains("/responses") { RESPONSES } else { MESSAGES };
        let script = [("READ", read), ("WRITTEN", tokens - read), ("ALL", tokens + 4)]
            .iter()
            .fold(script.to_owned(), |script, (name, count)| script.replace(name, &count.to_string()));
        let mut reply =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
                .to_owned();
        for data in script.lines() {
            let event = format!("event: {}\ndata: {data}\n\n", data.split('"').nth(3).unwrap());
            reply += &format!("{:x}\r\n{event}\r\n", event.len()).repeat(if data.contains('@') {
                DELTAS
            } else {
                1
            });
        }
        connection.write(&[reply.as_bytes(), b"0\r\n\r\n"])?;
    }
}
