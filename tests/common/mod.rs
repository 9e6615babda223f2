//! The built binary with a scratch home, and a small agent that talks through it.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod dialogue;
pub mod system;
pub mod upload;
pub mod upstream;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use sidewire_api::{Client, Home};
use sidewire_sim::{Exchange, Sim};
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub async fn of(child: Child) -> Self {
        let output = within(child.wait_with_output()).await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Asserts that the command failed, and that its message has these words.
    #[track_caller]
    pub fn failed_with(&self, words: &str) {
        assert_ne!(self.code, Some(0), "it succeeded: {}", self.stdout);
        assert!(self.stderr.contains(words), "{words:?} is not in {:?}", self.stderr);
    }
}

pub struct Gateway {
    pub url: String,
    pub process: Option<Child>,
    /// Where commands run.
    pub directory: std::sync::Mutex<PathBuf>,
    home: TempDir,
}

impl Gateway {
    /// A home with this configuration, and no process yet.
    pub fn unstarted(config: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let gateway =
            Self { url: String::new(), process: None, directory: home.path().to_owned().into(), home };
        gateway.configure(config);
        gateway
    }

    pub async fn start(config: &str) -> Self {
        let mut gateway = Self::unstarted(config);
        gateway.serve(&[]).await;
        gateway
    }

    /// With one route, `up`, to this URL.
    pub async fn to(upstream: &str) -> Self {
        Self::start(&route(upstream)).await
    }

    /// Runs `sidewire serve` with these variables. Its standard error goes to `serve.log` in the home.
    pub async fn serve(&mut self, variables: &[(&str, &str)]) {
        let log = Home::at(self.home()).open_private("serve.log").unwrap();
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let process = command.envs(variables.iter().copied()).stderr(log).spawn().unwrap();
        let own =
            async || Home::at(self.home()).running().filter(|endpoint| Some(endpoint.pid) == process.id());
        self.url = eventually(own).await.url();
        self.process = Some(process);
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.home().join(name)
    }

    pub fn configure(&self, config: &str) {
        Home::at(self.home()).write_private("config.toml", config.as_bytes()).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sidewire"));
        system::clear_variables(command.as_std_mut());
        command.args(args).env("SIDEWIRE_HOME", self.home()).current_dir(&*self.directory.lock().unwrap());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub async fn run(&self, args: &[&str]) -> Output {
        Output::of(self.command(args).spawn().unwrap()).await
    }

    pub fn client(&self) -> Client {
        Client::find(&Home::at(self.home())).unwrap()
    }

    /// Posts to the control API, and gives its answer or refusal.
    pub async fn control(&self, path: &str, body: Value) -> Value {
        let request = http().post(format!("{}{}{path}", self.url, sidewire_api::PREFIX)).json(&body);
        let response = request.bearer_auth(&self.client().endpoint().token).send().await.unwrap();
        within(response.json()).await.unwrap()
    }

    pub async fn ask(&self, question: &str) -> Value {
        self.run(&["ask", "--json", question]).await.json()
    }

    pub async fn status(&self) -> Value {
        self.run(&["status", "--json"]).await.json()
    }

    pub async fn conversations(&self) -> Vec<Value> {
        self.status().await["conversations"].as_array().unwrap().clone()
    }

    /// The ledger, once it has at least `count` rows. A row is written just after its exchange ends.
    pub async fn rows(&self, count: usize) -> Vec<Value> {
        eventually(async || {
            let log = self.run(&["log", "--json"]).await;
            assert_eq!(log.code, Some(0), "{}", log.stderr);
            let rows: Vec<Value> =
                log.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            (rows.len() >= count).then_some(rows)
        })
        .await
    }
}

pub fn route(upstream: &str) -> String {
    format!("[routes.up]\nurl = \"{upstream}\"\n")
}

/// Continuation with provider storage alone.
pub const CONSENT: &str = "[continuation]\nenabled = true\nallow_provider_storage = true\nsockets = false\n";

/// The model requests so far, without the gateway's probes.
pub fn turns(sim: &Sim) -> Vec<Exchange> {
    let is_turn = |exchange: &Exchange| {
        (exchange.method == "POST" || exchange.socket.is_some())
            && !exchange.text().contains("Reply with OK.")
    };
    sim.exchanges().into_iter().filter(is_turn).collect()
}

pub fn forms(sim: &Sim) -> Vec<String> {
    turns(sim).iter().map(form).collect()
}

/// How a request went on the wire: `plain`, `full`, `delta`, `socket full` or `socket delta`, after `refused` if it was.
pub fn form(exchange: &Exchange) -> String {
    let body = exchange.json();
    let form = match (body["previous_response_id"].is_string(), body["store"] == true) {
        (true, _) if exchange.socket.is_some() => "socket delta",
        (false, _) if exchange.socket.is_some() => "socket full",
        (true, _) => "delta",
        (false, true) => "full",
        (false, false) => "plain",
    };
    format!("{}{form}", if exchange.error.is_some() { "refused " } else { "" })
}

/// Answers every request with `handler`, and gives its URL.
pub async fn serve<T: 'static>(handler: impl axum::handler::Handler<T, ()>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    url
}

/// A client that neither uses a proxy nor follows a redirect.
pub fn http() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy();
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

/// Turns a hang into a failure. The limit is no measure of speed.
pub async fn within<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

pub async fn eventually<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    within(async {
        loop {
            match probe().await {
                Some(value) => return value,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

/// What `read` gives once that has stayed the same for a second, as files do when an agent has finished saving.
pub async fn settled<T: PartialEq>(read: impl Fn() -> T) -> T {
    eventually(async || {
        let before = read();
        tokio::time::sleep(Duration::from_secs(1)).await;
        (read() == before).then_some(before)
    })
    .await
}
