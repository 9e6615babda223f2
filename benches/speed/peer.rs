//! Starts each gateway, and an agent that uses it, with an empty environment and a scratch home.

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;
use std::{env, fs};

use sidewire_api::Row;

use crate::agent::{self, Agent};
use crate::process::{Cpu, children};
use crate::provider::Provider;

pub const DIRECT: &str = "direct";
pub const SIDEWIRE: &str = "sidewire";
/// Another build of sidewire, which this variable names.
pub const BASELINE: &str = "BASELINE";
pub const NGINX: &str = "nginx";
pub const OTHER_GATEWAYS: [&str; 2] = ["mitmproxy", "claude-tap"];

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Way {
    /// TLS in, after a `CONNECT` where the peer takes one, and TLS out.
    Listener,
    /// Node's `fetch`, plain HTTP in, and TLS out.
    Plugin,
    /// Plain HTTP in and out.
    Route,
}

pub struct Home {
    pub folder: PathBuf,
    /// That of the server that is to run here.
    pub port: u16,
    binary: PathBuf,
    ca: PathBuf,
}

impl Home {
    pub fn new(provider: &Provider, name: &str) -> Self {
        let folder = tempfile::tempdir_in(&provider.folder).unwrap().keep();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "gateway.listen = '127.0.0.1:{port}'\nroutes.up.url = 'http://127.0.0.1:{}'",
            provider.plain_port
        );
        fs::write(folder.join("config.toml"), config).unwrap();
        let baseline = env::var_os(BASELINE).filter(|_| name == BASELINE);
        let binary = baseline.unwrap_or(env!("CARGO_BIN_EXE_sidewire").into()).into();
        Self { folder, port, binary, ca: provider.ca() }
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(&self.folder).env("PATH", env::var_os("PATH").unwrap());
        command.envs(["HOME", "SIDEWIRE_HOME"].map(|name| (name, &self.folder)));
        command.env("NODE_EXTRA_CA_CERTS", &self.ca).env("DO_NOT_TRACK", "1");
        command
    }

    pub fn sidewire(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(arguments);
        command
    }

    pub fn output_of(&self, arguments: &[&str]) -> String {
        let output = self.sidewire(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn rows(&self) -> Vec<Row> {
        self.output_of(&["log", "--json"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Claude Code's launcher, with a stand-in as the agent.
    pub fn launch(&self, provider: &Provider) -> Agent {
        let mut run = self.sidewire(&["run"]);
        Agent::start(
            run.arg(agent::named(&self.folder, "claude")).env("ANTHROPIC_BASE_URL", provider.tls_url()),
        )
    }
}

pub struct Server(pub Child);

impl Server {
    pub fn start(home: &Home, mut command: Command) -> Self {
        command.stdout(Stdio::null()).stderr(fs::File::create(home.folder.join("errors")).unwrap());
        let mut server = Self(command.spawn().unwrap());
        while TcpStream::connect(("127.0.0.1", home.port)).is_err() {
            assert!(server.0.try_wait().unwrap().is_none(), "it has ended; see {}", home.folder.display());
            sleep(Duration::from_millis(10));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub struct Peer {
    pub name: &'static str,
    pub agent: Agent,
    /// Of every process between the agent and the provider.
    pub cpu: Cpu,
    pub home: Home,
    _server: Option<Server>,
}

impl Peer {
    pub fn start(provider: &Provider, way: Way, name: &'static str) -> Self {
        let home = Home::new(provider, name);
        let upstream = match way {
            Way::Route => format!("http://127.0.0.1:{}", provider.plain_port),
            _ => provider.tls_url(),
        };
        let server = (name != DIRECT).then(|| Server::start(&home, server(&home, way, name, &upstream)));
        let agent = match (way, name) {
            (Way::Listener, SIDEWIRE | BASELINE) => home.launch(provider),
            _ => Agent::start(&mut client(&home, way, name, &upstream)),
        };
        let (mut pids, started) = (Vec::from_iter(server.iter().map(|it| it.0.id())), agent.started.id());
        if started != agent.pid {
            pids.extend(children(started).into_iter().chain([started]).filter(|&pid| pid != agent.pid));
        }
        Self { name, agent, cpu: Cpu::of(pids), home, _server: server }
    }
}

fn client(home: &Home, way: Way, name: &str, upstream: &str) -> Command {
    let mut command = match way {
        Way::Plugin => home.command("node"),
        _ => home.command(agent::named(&home.folder, "program")),
    };
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/bench/agent.ts"));
    let local = format!("http://127.0.0.1:{}", home.port);
    let url = match (way, name) {
        (_, DIRECT) => upstream.into(),
        (Way::Plugin, SIDEWIRE | BASELINE) => {
            command.env("SIDEWIRE_BIN", &home.binary);
            upstream.into()
        }
        (Way::Route, SIDEWIRE | BASELINE) => local + "/up",
        // It takes no `CONNECT`, which costs only once for each connection.
        (Way::Listener, NGINX) => format!("https://localhost:{}", home.port),
        (Way::Listener, _) => {
            let ca =
                if name == "mitmproxy" { ".mitmproxy/mitmproxy-ca-cert.pem" } else { ".claude-tap/ca.pem" };
            command.env("HTTPS_PROXY", local).env("NODE_EXTRA_CA_CERTS", home.folder.join(ca));
            upstream.into()
        }
        _ => local,
    };
    command.env("ANTHROPIC_BASE_URL", url);
    command
}

fn server(home: &Home, way: Way, name: &str, upstream: &str) -> Command {
    if [SIDEWIRE, BASELINE].contains(&name) {
        return home.sidewire(&["serve"]);
    }
    let (port, (scheme, address)) = (home.port, upstream.split_once("://").unwrap());
    let (program, arguments) = match name {
        NGINX => {
            let config = include_str!("nginx.conf")
                .replace("PORT", &port.to_string())
                .replace("SCHEME", scheme)
                .replace("UPSTREAM", &address.replace("localhost", "127.0.0.1"))
                .replace("TLS_IN", if way == Way::Listener { "ssl" } else { "" });
            fs::write(home.folder.join("nginx.conf"), config).unwrap();
            ("usr/sbin/nginx", "-e stderr -p . -c nginx.conf".into())
        }
        "mitmproxy" => {
            let mode = if way == Way::Listener { "regular".into() } else { format!("reverse:{upstream}") };
            // By default it holds each body back until it has all of it.
            let settings = "--set stream_large_bodies=1 --set ssl_verify_upstream_trusted_ca=../ca.pem";
            ("bin/mitmdump", format!("--quiet --listen-host 127.0.0.1 -p {port} --mode {mode} {settings}"))
        }
        _ => {
            let mode = if way == Way::Listener { "forward" } else { "reverse" };
            let quiet = "--tap-no-launch --tap-no-live --tap-no-open --tap-host 127.0.0.1";
            (
                "bin/claude-tap",
                format!("{quiet} --tap-port {port} --tap-proxy-mode {mode} --tap-target {upstream}"),
            )
        }
    };
    let peers = PathBuf::from(env::var_os("SIDEWIRE_PEERS").expect("start it with benches/speed/run"));
    let mut command = home.command(peers.join(name).join(program));
    command.args(arguments.split(' ')).env("SSL_CERT_FILE", &home.ca);
    command
}
