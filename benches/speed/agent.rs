//! A stand-in for an agent: this program under an agent's name, or `plugins/bench/agent.ts` in Node.
//!
//! It prints its process id once it could send. Then it reads an [`Order`] on one line and the request's body, waits,
//! sends the request, and prints the milliseconds to the reply's first byte.

use std::cell::LazyCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ClientConfig, RootCertStore};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::report::ms;
use crate::wire::Client;
use crate::workload::Conversation;

/// Agents never send back to back. After this pause a gateway is asleep.
const PAUSE_MS: u64 = 70;
const NAMES: [&str; 4] = ["claude", "codex", "pi", "program"];

#[derive(Serialize, Deserialize)]
struct Order {
    path: String,
    headers: Vec<(String, String)>,
    session: String,
    length: usize,
    pause_ms: u64,
    /// The time to connect then counts too.
    reconnects: bool,
}

pub struct Agent {
    /// The stand-in itself, or the `sidewire run` above it.
    pub started: Child,
    pub pid: u32,
    answers: BufReader<ChildStdout>,
}

impl Agent {
    pub fn start(command: &mut Command) -> Self {
        let mut started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut agent = Self { answers: BufReader::new(started.stdout.take().unwrap()), started, pid: 0 };
        agent.pid = agent.answer() as u32;
        agent
    }

    pub fn send(&mut self, conversation: &Conversation, reconnects: bool) -> f64 {
        let body = conversation.body();
        let order = Order {
            path: conversation.path().into(),
            headers: conversation.headers(),
            session: conversation.session(),
            length: body.iter().map(|part| part.len()).sum(),
            pause_ms: PAUSE_MS,
            reconnects,
        };
        let orders = self.started.stdin.as_mut().unwrap();
        orders.write_all((serde_json::to_string(&order).unwrap() + "\n").as_bytes()).unwrap();
        body.iter().for_each(|part| orders.write_all(part).unwrap());
        self.answer()
    }

    fn answer(&mut self) -> f64 {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.trim().parse().expect("the agent has failed")
    }
}

impl Drop for Agent {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        self.started.wait().unwrap();
    }
}

/// Gives this program an agent's name in `folder`.
pub fn named(folder: &Path, name: &str) -> PathBuf {
    let file = folder.join(name);
    if !file.exists() {
        fs::hard_link(env::current_exe().unwrap(), &file).unwrap();
    }
    file
}

pub fn is_this_process() -> bool {
    env::args().next().is_some_and(|program| NAMES.iter().any(|name| Path::new(&program).ends_with(name)))
}

/// As in Claude Code, the file of `--settings` beats the environment.
fn variable(name: &str) -> Option<String> {
    let file = env::args().skip_while(|word| word != "--settings").nth(1);
    let settings = file.map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap());
    settings.and_then(|it| Some(it["env"][name].as_str()?.to_owned())).or_else(|| env::var(name).ok())
}

fn trusting(file: &str) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(sidewire_upstream::roots::read(file.as_ref()));
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth()
        .into()
}

pub fn play() {
    println!("{}", std::process::id());
    let [base, proxy] = ["ANTHROPIC_BASE_URL", "HTTPS_PROXY"].map(|name| Url::parse(&variable(name)?).ok());
    let base = base.unwrap();
    // mitmproxy writes its CA after it has begun to listen.
    let tls = LazyCell::new(|| {
        (base.scheme() == "https").then(|| trusting(&variable("NODE_EXTRA_CA_CERTS").unwrap()))
    });
    let (mut orders, mut client, mut body) = (io::stdin().lock(), None, Vec::new());
    while let Some(line) = orders.by_ref().lines().next() {
        let order: Order = serde_json::from_str(&line.unwrap()).unwrap();
        body.resize(order.length, 0);
        orders.read_exact(&mut body).unwrap();
        client.take_if(|_| order.reconnects);
        std::thread::sleep(Duration::from_millis(order.pause_ms));
        let start = Instant::now();
        let client = client.get_or_insert_with(|| Client::connect(&base, proxy.as_ref(), tls.clone()));
        let connecting = start.elapsed();
        println!("{}", ms(connecting + client.send(&order.path, &order.headers, &[&body])));
    }
}
