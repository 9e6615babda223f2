//! One situation, played twice by a fresh user.

use std::cell::RefCell;
use std::process::{Output, Stdio};
use std::time::Duration;

use serde_json::json;
use sidewire_sim::{Exchange, Gate, Hold, Turn};
use tokio::process::Command;

use crate::common::{eventually, within};
use crate::network::{ANTHROPIC, COMPANY_ROOT, Network, OPENAI, PUBLIC_ROOT};
use crate::proxies;
use crate::user::{KEY, User, quiet, succeed, text};

pub const PROMPT: &str = "Count the herons";
pub const ANSWER: &str = "There are seven.";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Agent {
    Claude,
    Codex,
    OpenCode,
    Pi,
    Dsh,
}

impl Agent {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::OpenCode, Self::Pi, Self::Dsh];

    pub fn official(self) -> &'static str {
        match self {
            Self::Codex => OPENAI,
            Self::Dsh => "api.deepseek.com",
            _ => ANTHROPIC,
        }
    }
}

/// What must become of the turn when it runs through sidewire.
#[derive(Clone, Copy)]
pub enum Fate {
    /// Each model request has its row, and sidewire says nothing.
    Recorded,
    /// sidewire says that it went direct, in these words.
    Direct(&'static str),
    /// One or the other, where a race inside the agent decides.
    Either(&'static str),
}

pub struct Scene<'a> {
    pub user: User,
    pub network: &'a Network,
    pub is_attached: bool,
    said: RefCell<String>,
    /// How many requests the simulator had seen before.
    earlier: usize,
}

/// Plays `situation` both ways. `expected` is each model request's `HOST CREDENTIAL WAY`, without repeats.
pub async fn compare(network: &Network, expected: &[&str], fate: Fate, situation: impl AsyncFn(&Scene)) {
    for is_attached in [false, true] {
        let scene = Scene::new(network, is_attached).await;
        situation(&scene).await;
        let arrivals = std::mem::take(&mut *network.log()).arrivals;
        let labels = arrivals
            .iter()
            .flat_map(|it| it.headers.keys())
            .filter(|it| it.as_str().starts_with("x-sidewire"));
        assert_eq!(labels.count(), 0);
        // A signature differs from one request to the next.
        let line = |it: &crate::network::Arrival| {
            format!("{} {} {}", it.host, it.credential().split('/').next().unwrap(), it.way)
        };
        let mut seen: Vec<_> = arrivals.iter().filter(|it| it.calls_model()).map(line).collect();
        seen.dedup();
        assert_eq!(seen, expected, "attached: {is_attached}\n{}", scene.said.borrow());
        if is_attached {
            scene.assert_fate(fate).await;
        }
    }
}

impl<'a> Scene<'a> {
    /// The gateway comes from an earlier shell, whose proxy and roots must not count.
    pub async fn new(network: &'a Network, is_attached: bool) -> Self {
        let user = User::new();
        succeed(&mut user.command("git", &["init", "--quiet"])).await;
        if is_attached {
            let earlier = ["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, proxies::EARLIER));
            succeed(user.sidewire(&["start"]).envs(earlier).env("SSL_CERT_FILE", COMPANY_ROOT)).await;
        }
        network.sim.script(|_| Turn::text(ANSWER));
        Self { user, network, is_attached, said: RefCell::default(), earlier: network.sim.exchanges().len() }
    }

    /// A program, by itself or through `sidewire run`. Node and Bun know the public root from the variable alone.
    pub fn program(&self, program: &str, words: &str) -> Command {
        let command = if self.is_attached {
            self.user.sidewire(&["run", program])
        } else {
            self.user.command(program, &[])
        };
        let mut command = quiet(command, words);
        command.env("DSH_TELEMETRY_MODE", "DISABLED").env("NODE_EXTRA_CA_CERTS", PUBLIC_ROOT);
        command
    }

    /// One turn with a key, at the official URL or else at `origin`, which is set in the agent's usual place.
    pub fn agent(&self, agent: Agent, origin: Option<&str>) -> Command {
        let set = |file, settings: &dyn Fn(&str) -> serde_json::Value| {
            origin.map(|url| self.user.write(file, settings(url)))
        };
        let mut command = match agent {
            Agent::Claude => {
                set(".claude/settings.json", &|url| json!({ "env": { "ANTHROPIC_BASE_URL": url } }));
                self.program("claude", "--allowedTools=Bash -p")
            }
            Agent::Codex => {
                self.user.write(".codex/auth.json", json!({ "auth_mode": "apikey", "OPENAI_API_KEY": KEY }));
                self.codex(&origin.map(|url| format!("openai_base_url = '{url}/v1'")).unwrap_or_default())
            }
            Agent::OpenCode => {
                let provider =
                    |url: &str| json!({ "anthropic": { "options": { "baseURL": format!("{url}/v1") } } });
                set("project/opencode.json", &|url| json!({ "provider": provider(url) }));
                self.program("opencode", "run -m anthropic/claude-sonnet-5-5")
            }
            Agent::Pi => {
                set(
                    ".pi/agent/models.json",
                    &|url| json!({ "providers": { "anthropic": { "baseUrl": url } } }),
                );
                self.program("pi", "--model anthropic/claude-sonnet-5-5 -p")
            }
            Agent::Dsh => {
                let patch =
                    set("patch.yml", &|url| json!([{ "id": "llm-deepseek", "config": { "baseURL": url } }]));
                self.program(
                    "dsh",
                    if patch.is_some() {
                        "--profile headless --patch ../patch.yml"
                    } else {
                        "--profile headless"
                    },
                )
            }
        };
        command.envs([("ANTHROPIC_API_KEY", KEY), ("DEEPSEEK_API_KEY", KEY)]);
        command
    }

    pub fn codex(&self, config: &str) -> Command {
        let quiet = "sandbox_mode = 'danger-full-access'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
                     features.plugins = false\nfeatures.apps = false\n";
        self.user.write(".codex/config.toml", format!("{quiet}{config}"));
        self.program("codex", "exec -m gpt-5.5")
    }

    pub async fn script(&self, name: &str, content: &str) -> String {
        let file = self.user.write(name, format!("#!/bin/sh\n{content}\n"));
        succeed(self.user.command("chmod", &["+x"]).arg(&file)).await;
        file.to_str().unwrap().to_owned()
    }

    /// Runs a command to its end, however it ends.
    pub async fn attempt(&self, command: &mut Command) -> Output {
        let output = within(command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()).await.unwrap();
        self.said.borrow_mut().push_str(&text(&output.stderr));
        output
    }

    pub async fn turn(&self, command: &mut Command) {
        let output = self.attempt(command.arg(PROMPT)).await;
        assert!(text(&output.stdout).contains(ANSWER), "attached: {}\n{output:?}", self.is_attached);
    }

    /// A turn in which the model makes `call`. Gives the call's result.
    pub async fn turn_with(&self, command: &mut Command, call: Turn) -> String {
        let result = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
        let kept = result.clone();
        self.network.sim.script(move |prompt| {
            if prompt.rounds == 0 && !prompt.tools.is_empty() && prompt.text.contains(PROMPT) {
                return call.clone();
            }
            kept.lock().unwrap().extend(prompt.tool_results.first().cloned());
            Turn::text(ANSWER)
        });
        self.turn(command).await;
        result.lock().unwrap().clone()
    }

    /// A turn of two requests, with `change` made while the first is being answered.
    pub async fn turn_around(&self, command: &mut Command, change: impl Future<Output = ()>) {
        let gate = Gate::new();
        let call = Turn::call("read", json!({ "path": "nothing" }))
            .with_thinking("A look first.")
            .held(Hold::AfterFirstText, &gate);
        let meanwhile = async {
            within(gate.reached()).await;
            change.await;
            gate.open();
        };
        tokio::join!(self.turn_with(command, call.with_text("Let me look.")), meanwhile);
    }

    /// This user's answered model requests.
    pub fn requests(&self) -> Vec<Exchange> {
        self.network.sim.exchanges().into_iter().skip(self.earlier).filter(|it| it.usage.is_some()).collect()
    }

    async fn assert_fate(&self, fate: Fate) {
        let said = self.said.borrow().clone();
        let notices: Vec<_> = said.lines().filter(|line| line.contains("sidewire: ")).collect();
        match fate {
            Fate::Recorded | Fate::Either(_) if notices.is_empty() => self.assert_recorded().await,
            Fate::Recorded => panic!("{said}"),
            Fate::Direct(words) | Fate::Either(words) => {
                assert!(notices.iter().any(|line| line.contains(words)), "{said}")
            }
        }
    }

    async fn assert_recorded(&self) {
        let answered = self.requests().len();
        // An agent that ends does not wait for the replies to its side requests.
        let counts = |row: &&serde_json::Value| {
            row["api"].is_string() && (row["status"] == 200 || row["error"] == "client_left")
        };
        let rows = async || self.user.json(&["log"]).await;
        let is_whole = async || (rows().await.iter().filter(counts).count() >= answered).then_some(());
        if tokio::time::timeout(Duration::from_secs(10), eventually(is_whole)).await.is_err() {
            panic!("{answered} requests were answered, and the rows are {:?}", rows().await);
        }
    }
}
