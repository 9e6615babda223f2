//! The scenario that every agent goes through: a tool loop, an aside, and one more turn.

use serde_json::Value;
use sidewire_sim::{Exchange, Sim, Turn};
use tokio::process::Command;

pub use crate::user::{CHATGPT_TOKEN, CLAUDE_TOKEN, FAR_FUTURE, KEY};
use crate::user::{User, quiet, require_isolation, succeed, text};

/// GPT-5.5 caches a prompt in whole steps of this many tokens.
const GPT_5_5_STEP: u64 = 2048;

pub const TASK: &str = "Summarise notes.txt";
pub const QUESTION: &str = "Why did you read that file?";
pub const FOLLOW_UP: &str = "Carry on please";
pub const NOTE: &str = "The heron stands in the shallows.";

/// A user whose routes each lead to the simulator, under a path that names the route, and allow asides on a login.
pub struct World {
    pub user: User,
    pub sim: Sim,
}

impl World {
    pub async fn new() -> Self {
        require_isolation();
        let (user, sim) = (User::new(), Sim::start().await);
        sim.configure(|options| options.openai_interval = GPT_5_5_STEP);
        let route = |name| format!("[routes.{name}]\nurl = \"{}/{name}\"\nreuse_login = true\n", sim.url());
        user.write(
            "sidewire/config.toml",
            ["anthropic", "openai", "chatgpt", "deepseek", "allowed"].map(route).concat(),
        );
        // Long enough to lift the smallest prompt over every provider's minimum for caching.
        user.write("project/notes.txt", format!("{NOTE}\n").repeat(250));
        succeed(&mut user.command("git", &["init", "--quiet"])).await;
        Self { user, sim }
    }

    /// The model makes the call `read` once, and answers everything else in words.
    pub fn script(&self, read: Turn) {
        self.sim.script(move |prompt| match prompt.rounds {
            _ if prompt.tools.is_empty() => Turn::text("A title"),
            _ if prompt.last_user_text.contains(QUESTION) => Turn::text("To summarise it."),
            0 if !prompt.text.contains(FOLLOW_UP) => read.clone().with_thinking("The file comes first."),
            _ => Turn::text("It is about a heron.").with_thinking("That is enough."),
        });
    }

    /// Adds to `config.toml`.
    pub fn configure(&self, more: &str) {
        let config = std::fs::read_to_string(self.user.path("sidewire/config.toml")).unwrap();
        self.user.write("sidewire/config.toml", config + more);
    }

    /// Replaces words in `config.toml`.
    pub fn reconfigure(&self, old: &str, new: &str) {
        let config = std::fs::read_to_string(self.user.path("sidewire/config.toml")).unwrap();
        assert!(config.contains(old));
        self.user.write("sidewire/config.toml", config.replace(old, new));
    }

    /// `sidewire run`, with these words after it.
    pub fn run(&self, words: &str) -> Command {
        quiet(self.user.sidewire(&["run"]), words)
    }

    /// At its official URL, Claude Code would first spend 20 s trying to fetch an organisation's settings.
    pub fn run_claude(&self, words: &str) -> Command {
        let mut command = self.run(&format!("claude {words}"));
        command.env("ANTHROPIC_BASE_URL", format!("{}/anthropic", self.sim.url()));
        command
    }

    /// The agent by itself, with these words after its name.
    pub fn direct(&self, agent: &str, words: &str) -> Command {
        quiet(self.user.command(agent, &[]), words)
    }
}

pub struct Case<'a> {
    /// Writes the agent's settings, and gives the command for one turn, which resumes if asked to.
    pub start: &'a dyn Fn(&World, bool) -> Command,
    /// The model's call that reads `notes.txt`.
    pub read: Turn,
    /// Where the model requests must arrive.
    pub path: &'a str,
    pub credential: &'a str,
}

impl Case<'_> {
    /// Proves that an aside reads all that the agent cached, and costs its next request nothing.
    /// Returns the agent's first request.
    pub async fn prove(&self) -> Exchange {
        let (control, _) = self.converse(false).await;
        let (next, first) = self.converse(true).await;
        assert!(control > 0, "the resumed agent reads its cache");
        assert!(next >= control, "read {next} after an aside and {control} without one");
        first
    }

    /// Returns the cache read of the second turn, and the first request of the first.
    async fn converse(&self, aside: bool) -> (u64, Exchange) {
        let world = World::new().await;
        world.script(self.read.clone());

        self.turn(&world, false, TASK).await;
        let looped = self.answered(&world, NOTE).pop().expect("the tool's result reaches the model");
        if aside {
            self.ask(&world, &looped).await;
        }
        self.turn(&world, true, FOLLOW_UP).await;

        let next = self.answered(&world, FOLLOW_UP).remove(0);
        assert!(next.text().contains(NOTE), "the agent resumes its conversation");
        assert!(!next.text().contains(QUESTION), "the agent never sees the aside");
        let first =
            self.answered(&world, TASK).into_iter().find(|it| it.json()["model"] == looped.json()["model"]);
        (next.usage.unwrap().cache_read, first.unwrap())
    }

    async fn turn(&self, world: &World, resume: bool, prompt: &str) {
        let output = succeed((self.start)(world, resume).arg(prompt)).await;
        assert!(text(&output.stdout).contains("about a heron"), "{output:?}");
        assert!(!text(&output.stderr).contains("sidewire:"), "{output:?}");
    }

    async fn ask(&self, world: &World, looped: &Exchange) {
        let answer: Value = world.user.json(&["ask", QUESTION]).await.remove(0);
        assert_eq!(answer["answer"], "To summarise it.");
        assert_eq!(answer["tier"], "exact");
        let billed = self.answered(world, QUESTION).remove(0).usage.unwrap();
        let main = looped.usage.unwrap();
        println!("main {main:?}, aside {billed:?}");
        assert_eq!(answer["usage"]["cache_read"], billed.cache_read);
        assert_eq!(answer["cacheable"], billed.cache_read, "the main request was billed {main:?}");
        let step = if looped.json()["model"] == "gpt-5.5" { GPT_5_5_STEP } else { 64 };
        assert!(billed.cache_read > 0);
        assert!(billed.cache_read + step > main.prompt(), "read {} of {main:?}", billed.cache_read);

        let status = world.user.json(&["status"]).await.remove(0);
        let directory = world.user.path("project");
        assert_eq!(status["conversations"][0]["directory"], directory.to_str().unwrap());
    }

    /// The answered requests that contain `words`, after checking every model request so far.
    fn answered(&self, world: &World, words: &str) -> Vec<Exchange> {
        let mut requests = world.sim.exchanges();
        requests.retain(|it| it.method == "POST");
        for request in &requests {
            assert_eq!(request.status, 200, "{}: {:?}", request.path, request.error);
            assert!(request.path.starts_with(self.path), "{}", request.path);
            let credential =
                request.headers.get("x-api-key").or(request.headers.get("authorization")).unwrap();
            assert_eq!(credential.to_str().unwrap().trim_start_matches("Bearer "), self.credential);
            assert!(!request.headers.keys().any(|name| name.as_str().starts_with("x-sidewire")));
        }
        requests.retain(|it| it.text().contains(words));
        requests
    }
}
