//! Starts each gateway with an empty environment and a scratch home, and reads what its process has used.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::wire::{Client, KEY};

pub const DIRECT: &str = "direct";
pub const SIDEWIRE: &str = "sidewire";
pub const OTHERS: [&str; 3] = ["nginx", "claude-tap", "litellm"];

pub struct Peer {
    pub name: &'static str,
    /// From its start until its port accepted.
    pub start_up: Duration,
    port: u16,
    home: PathBuf,
    process: Option<Child>,
}

fn sidewire(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sidewire"));
    command.env_clear().env("SIDEWIRE_HOME", home);
    command
}

fn command(name: &str, home: &Path, port: u16, upstream: u16) -> Command {
    let write = |file: &str, text: &str| {
        let text =
            text.replace("PORT", &port.to_string()).replace("UPSTREAM", &format!("127.0.0.1:{upstream}"));
        fs::write(home.join(file), text.replace("KEY", KEY)).unwrap();
    };
    if name == SIDEWIRE {
        write("config.toml", "gateway.listen = '127.0.0.1:PORT'\nroutes.up.url = 'http://UPSTREAM'");
        let mut command = sidewire(home);
        command.arg("serve");
        return command;
    }
    let peers = PathBuf::from(std::env::var_os("SIDEWIRE_PEERS").expect("start it with benches/speed/run"));
    let folder = if name == "nginx" { "usr/sbin" } else { "bin" };
    let mut command = Command::new(peers.join(name).join(folder).join(name));
    command.env_clear().env("HOME", home).current_dir(home);
    command.envs([("DO_NOT_TRACK", "1"), ("HF_HUB_OFFLINE", "1"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    let arguments = match name {
        "nginx" => {
            write("nginx.conf", include_str!("nginx.conf"));
            "-e stderr -p . -c nginx.conf".into()
        }
        "litellm" => {
            write("litellm.yaml", include_str!("litellm.yaml"));
            for list in [
                "MODEL_COST_MAP",
                "ANTHROPIC_BETA_HEADERS",
                "AUTOROUTER_PRESETS",
                "BLOG_POSTS",
                "POLICY_TEMPLATES",
            ] {
                command.env(format!("LITELLM_LOCAL_{list}"), "True");
            }
            format!("--config litellm.yaml --host 127.0.0.1 --port {port}")
        }
        _ => format!(
            "--tap-no-launch --tap-no-live --tap-no-open --tap-host 127.0.0.1 --tap-port {port} --tap-target http://127.0.0.1:{upstream}"
        ),
    };
    command.args(arguments.split(' '));
    command
}

impl Peer {
    pub fn start(name: &'static str, upstream: u16) -> Self {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speed").join(name);
        let _ = fs::remove_dir_all(&home);
        fs::create_dir_all(&home).unwrap();
        if name == DIRECT {
            return Self { name, start_up: Duration::ZERO, port: upstream, home, process: None };
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = command(name, &home, port, upstream);
        command.stdout(Stdio::null()).stderr(fs::File::create(home.join("errors")).unwrap());
        let (start, mut process) = (Instant::now(), command.spawn().unwrap());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(process.try_wait().unwrap().is_none(), "{name} has ended; see {}", home.display());
            sleep(Duration::from_micros(200));
        }
        Self { name, start_up: start.elapsed(), port, home, process: Some(process) }
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port, if self.name == SIDEWIRE { "/up" } else { "" })
    }

    fn proc(&self, file: &str) -> Option<PathBuf> {
        Some(format!("/proc/{}/{file}", self.process.as_ref()?.id()).into())
    }

    /// Of all its threads. Only the kernel's coarse count, in steps of 10 ms, includes those that have ended.
    pub fn cpu(&self) -> Duration {
        if OTHERS[1..].contains(&self.name) {
            let stat = fs::read_to_string(self.proc("stat").unwrap()).unwrap();
            let ticks = stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
            return Duration::from_millis(10 * ticks.sum::<u64>());
        }
        let threads =
            self.proc("task").into_iter().flat_map(|folder| fs::read_dir(folder).unwrap().flatten());
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        Duration::from_nanos(stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
    }

    pub fn resident_mb(&self) -> Option<f64> {
        let status = fs::read_to_string(self.proc("status")?).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        Some(kib.unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6)
    }

    /// Runs one of sidewire's commands against it, and returns the output.
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = sidewire(&self.home).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}
