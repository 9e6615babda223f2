//! A long session of a real agent, direct and then continued over a socket: what is uploaded, what the provider sees,
//! and how long the first byte takes.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Turn};

use crate::common::form;
use crate::common::upload::{Wire, source_code};
use crate::continuation::meaning;
use crate::pi_desk::{RESPONSES, assert_has};
use crate::proof::{CHATGPT_TOKEN, FAR_FUTURE, KEY, World};
use crate::user::{succeed, text};

/// The user speaks twice. Every other turn brings a file that the model has asked for.
const PROMPTS: [&str; 2] = ["Review the first half", "Review the second half"];
const TURNS: usize = 100;

struct Agent {
    name: &'static str,
    has_login: bool,
    words: String,
    /// The argument of its tool `read`.
    path: &'static str,
    /// A plug-in's file and source. It notes the milliseconds from each request to the head of its reply.
    timer: (&'static str, &'static str),
}

fn pi(has_login: bool) -> Agent {
    let timer = "export default (pi) => {
        let start;
        pi.on('before_provider_request', () => void (start = performance.now()));
        pi.on('after_provider_response', () => note(start));
    };";
    let words = format!("--model {} -p", if has_login { "openai-codex/gpt-6-sol" } else { RESPONSES });
    Agent { name: "pi", has_login, words, path: "path", timer: (".pi/agent/extensions/timer.js", timer) }
}

fn opencode(has_login: bool) -> Agent {
    let timer = "export const timer = async () => ({ config: async (config) => {
        config.provider.openai.options.fetch = async (url, init) => {
            const start = performance.now();
            const response = await fetch(url, init);
            note(start);
            return response;
        };
    } });";
    let words = "run -m openai/gpt-5.5 --title Review".into();
    Agent {
        name: "opencode",
        has_login,
        words,
        path: "filePath",
        timer: (".config/opencode/plugins/timer.js", timer),
    }
}

/// Direct, or continued over a socket that the provider lets be compressed or not.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Direct,
    Uncompressed,
    Compressed,
}

struct Run {
    uploaded: usize,
    /// Upgrades and probes too.
    exchanges: Vec<Exchange>,
    turns: Vec<Exchange>,
}

struct Session {
    world: World,
    wire: Wire,
    agent: Agent,
    turns: usize,
}

impl Session {
    async fn new(agent: Agent, turns: usize) -> Self {
        let world = World::new().await;
        let wire = Wire::to(&world.sim.url()).await;
        let origin = wire.url();
        world.reconfigure(&world.sim.url(), &origin);
        world.configure("[continuation]\nenabled = true\n");
        let (chatgpt, mut url) = (format!("{origin}/chatgpt/backend-api"), format!("{origin}/openai/v1"));
        let providers = json!({ "openai": { "baseUrl": url }, "openai-codex": { "baseUrl": chatgpt } });
        if agent.has_login {
            url = format!("{chatgpt}/codex");
            crate::opencode::log_in(&world);
            let login =
                json!({ "type": "oauth", "access": CHATGPT_TOKEN, "refresh": "fake", "expires": FAR_FUTURE });
            world.user.write(".pi/agent/auth.json", json!({ "openai-codex": login }));
            // Pi would otherwise open a socket of its own.
            world.user.write(".pi/agent/settings.json", json!({ "transport": "sse" }));
        }
        world.user.write(".pi/agent/models.json", json!({ "providers": providers }));
        let provider = json!({ "openai": { "options": { "baseURL": url } } });
        world.user.write(".config/opencode/opencode.json", json!({ "provider": provider }));
        for (file, code) in source_code(turns).into_iter().enumerate() {
            world.user.write(&format!("project/src/{file}.rs"), code);
        }
        world.sim.configure(|options| options.websockets = true);
        world.sim.script(move |prompt| {
            let Some(half) = PROMPTS.iter().position(|words| prompt.last_user_text.contains(words)) else {
                return Turn::unscripted(prompt);
            };
            let file = format!("src/{}.rs", half * turns / 2 + prompt.rounds);
            match prompt.rounds + 1 < turns / 2 {
                true => Turn::call("read", json!({ agent.path: file })).with_thinking("One more file."),
                false => Turn::text("It reads well.").with_thinking("That is enough."),
            }
        });
        Self { world, wire, agent, turns }
    }

    async fn run(&self, way: Way) -> Run {
        self.world.sim.configure(|options| options.deflate = way == Way::Compressed);
        let (Self { world, wire, agent, .. }, earlier) = (self, self.world.sim.exchanges().len());
        for (prompt, resume) in PROMPTS.into_iter().zip(["", "-c"]) {
            let words = format!("{} {resume}", agent.words);
            let mut command = match way {
                Way::Direct => world.direct(agent.name, &words),
                _ => world.run(&format!("{} {words}", agent.name)),
            };
            let output =
                command.envs((!agent.has_login).then_some(("OPENAI_API_KEY", KEY))).arg(prompt).output();
            let output = tokio::time::timeout(Duration::from_mins(5), output).await.unwrap().unwrap();
            assert_has(&text(&output.stdout), "It reads well.");
            assert!(output.status.success() && !text(&output.stderr).contains("sidewire:"), "{output:?}");
        }
        if way != Way::Direct {
            let status = world.user.json(&["status"]).await.remove(0);
            assert_eq!(status["conversations"][0]["continuation"]["via"], "socket");
            // The next run pays for its own probe.
            succeed(&mut world.user.sidewire(&["stop"])).await;
        }
        let exchanges = world.sim.exchanges().split_off(earlier);
        assert_eq!(exchanges.iter().find_map(|it| it.error.as_ref()), None);
        let is_turn =
            |it: &&Exchange| it.history.iter().take(4).any(|it| it.to_string().contains(PROMPTS[0]));
        let turns = Vec::from_iter(exchanges.iter().filter(is_turn).cloned());
        assert_eq!(turns.len(), self.turns);
        Run { uploaded: wire.take(), exchanges, turns }
    }

    /// Checks all that must hold at any length, and gives the share of the upload that was saved.
    async fn compare(&self, direct: &Run, way: Way) -> f64 {
        let continued = self.run(way).await;
        let saved = 1.0 - continued.uploaded as f64 / direct.uploaded as f64;
        println!(
            "{}, {way:?}: {} bytes for {}, {:.1}% fewer; the last turn stands for {} bytes",
            self.title(),
            continued.uploaded,
            direct.uploaded,
            saved * 100.0,
            direct.turns[self.turns - 1].body.len(),
        );
        for (turn, (direct, continued)) in views(direct).zip(views(&continued)).enumerate() {
            assert_eq!(direct.len(), continued.len(), "turn {turn}");
            direct.iter().zip(&continued).for_each(|(a, b)| assert_eq!(a, b, "turn {turn}"));
        }
        let sizes = |run: &Run| Vec::from_iter(run.turns.iter().map(|it| it.usage.unwrap().prompt()));
        assert_eq!(sizes(direct), sizes(&continued));
        assert!(continued.turns[1..].iter().all(|it| form(it) == "socket delta"));
        for exchange in continued.exchanges.iter().filter(|it| it.status != 101) {
            assert!(exchange.socket.is_some() && exchange.json()["store"] == false, "{}", exchange.text());
        }
        saved
    }

    fn title(&self) -> String {
        format!("{} with {}", self.agent.name, if self.agent.has_login { "a ChatGPT login" } else { "a key" })
    }
}

/// For each turn, its options and then each item of its whole history. What the provider or the agent names anew in
/// each run is numbered in the order of its first use, so a mix-up still shows.
fn views(run: &Run) -> impl Iterator<Item = Vec<Value>> {
    let mut numbers = HashMap::new();
    let mut numbered = move |mut value: Value| {
        for key in ["call_id", "encrypted_content", "prompt_cache_key"] {
            if let Some(name) = value.get_mut(key) {
                let next = numbers.len();
                *name = (*numbers.entry(name.to_string()).or_insert(next)).into();
            }
        }
        value
    };
    run.turns.iter().map(move |turn| {
        let mut options = turn.json();
        let is_transport = |key: &str| ["input", "previous_response_id", "stream", "type"].contains(&key);
        options.as_object_mut().unwrap().retain(|key, _| !is_transport(key));
        let mut view = vec![numbered(options)];
        view.extend(turn.history.iter().map(|item| meaning(&numbered(item.clone()))));
        view
    })
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_is_continued_over_a_socket_and_the_provider_sees_the_same() {
    let session = Session::new(pi(false), 10).await;
    session.compare(&session.run(Way::Direct).await, Way::Compressed).await;
}

/// A delta repeats the tools, so where the provider does not compress, the saving depends on their size.
async fn prove_a_twentieth(agents: [Agent; 2]) {
    for agent in agents {
        let session = Session::new(agent, TURNS).await;
        let direct = session.run(Way::Direct).await;
        session.compare(&direct, Way::Uncompressed).await;
        assert!(session.compare(&direct, Way::Compressed).await >= 0.95);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_pi_uploads_a_twentieth_and_the_provider_sees_the_same() {
    prove_a_twentieth([false, true].map(pi)).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_opencode_uploads_a_twentieth_and_the_provider_sees_the_same() {
    prove_a_twentieth([false, true].map(opencode)).await;
}

/// Prints the times, which depend on the machine. Only what goes to the provider's port is shaped.
#[tokio::test]
#[ignore = "needs the real agents: .ci/run matrix"]
async fn matrix_the_first_byte_is_timed_on_an_uplink_of_10_mbit() {
    for agent in [pi(false), opencode(false)] {
        let session = Session::new(agent, TURNS).await;
        let Session { world: World { user, .. }, wire, agent, .. } = &session;
        // The bucket holds two packets, which loopback would otherwise make 64 KB each.
        let shape = format!(
            "ip link set lo mtu 1500
            tc qdisc add dev lo root handle 1: htb
            tc class add dev lo parent 1: classid 1:1 htb rate 10gbit quantum 60000
            tc qdisc add dev lo parent 1:1 tbf rate 10mbit burst 3028 limit 8m
            tc filter add dev lo parent 1: protocol ip u32 match ip dport {} 0xffff flowid 1:1",
            wire.port
        );
        succeed(&mut user.command("sh", &["-ec", &shape])).await;
        let note = "import { appendFileSync } from 'node:fs';
            const note = (start) => appendFileSync(`${process.env.HOME}/times`, `${performance.now() - start}\\n`);";
        user.write(agent.timer.0, format!("{note}\n{}", agent.timer.1));
        for way in [Way::Direct, Way::Uncompressed, Way::Compressed] {
            let file = user.write("times", "");
            session.run(way).await;
            let times = std::fs::read_to_string(file).unwrap();
            let times = Vec::from_iter(times.lines().map(|line| line.parse::<f64>().unwrap()));
            assert_eq!(times.len(), TURNS);
            println!(
                "{}, {way:?}: first turn {:.0} ms, median {:.0}, p95 {:.0}, slowest {:.0}, median of the last ten {:.0}",
                agent.name,
                times[0],
                percentile(&times, 50),
                percentile(&times, 95),
                percentile(&times, 100),
                percentile(&times[TURNS - 10..], 50),
            );
        }
        succeed(&mut user.command("tc", &["qdisc", "del", "dev", "lo", "root"])).await;
    }
}

fn percentile(times: &[f64], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
