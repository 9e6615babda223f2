//! Asides from inside Claude Code, OpenCode and Codex, in tmux and on a subscription login, while the agent replies.

use std::time::Duration;

use serde_json::json;
use sidewire_sim::{Exchange, Gate, Hold, Turn};

use crate::common::{eventually, within};
use crate::opencode;
use crate::own_process::{set_up_claude, set_up_codex};
use crate::proof::{CLAUDE_TOKEN, World};
use crate::screen::Screen;
use crate::user::succeed;

const SLOW: &str = "Speak slowly";
const QUESTION: &str = "Why herons?";
const NEXT: &str = "Carry on";

struct Scene {
    world: World,
    /// They hold the agent's reply and the aside's after their first words.
    turn: Gate,
    aside: Gate,
}

impl Scene {
    async fn new() -> Self {
        let (world, turn, aside) = (World::new().await, Gate::new(), Gate::new());
        world.reconfigure("reuse_login = true", "");
        let slow = Turn::text("Slowly, and then the rest.").held(Hold::AfterFirstText, &turn);
        let first = Turn::text("Because they wade.\u{1b}[2J").held(Hold::AfterFirstText, &aside);
        world.sim.script(move |prompt| {
            let said = [NEXT, "And egrets?", QUESTION, SLOW].map(|words| prompt.text.contains(words));
            match said {
                _ if !prompt.text.to_lowercase().contains("bash") => Turn::text("A title"),
                [true, ..] => Turn::text("Carried on."),
                [_, true, ..] => Turn::text("They fish."),
                [_, _, true, _] => first.clone(),
                [.., true] => slow.clone(),
                _ => Turn::text("Greetings."),
            }
        });
        Self { world, turn, aside }
    }

    /// Leaves the agent in the middle of its second reply.
    async fn begin(&self, screen: &Screen<'_>, ready: &str) {
        screen.tmux(&["resize-window", "-x", "170", "-y", "45"]).await;
        screen.shows(ready).await;
        screen.enter("Hello").await;
        screen.shows("Greetings.").await;
        screen.enter(SLOW).await;
        within(self.turn.reached()).await;
    }

    /// For a question that has just been asked.
    async fn streams(&self, screen: &Screen<'_>) {
        screen.until("has begun", |it| it.contains("Beca") && !it.contains("wade")).await;
        self.aside.open();
        screen.shows("they wade").await;
        screen.until("has its summary line", |it| it.contains("subscription") && it.contains("login)")).await;
        let rows = self.world.user.json(&["log"]).await;
        let aside = self.sent(QUESTION).pop().unwrap().usage.unwrap();
        assert!(aside.cache_read > 4000 && rows.iter().any(|row| row["purpose"] == "aside"), "{aside:?}");
    }

    fn sent(&self, words: &str) -> Vec<Exchange> {
        self.world.sim.exchanges().into_iter().filter(|it| it.text().contains(words)).collect()
    }

    /// For an aside that has just been sent back.
    async fn arrives_only_with_the_next_prompt(&self, screen: &Screen<'_>) {
        self.turn.open();
        screen.shows("then the rest").await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert!(self.sent(QUESTION).iter().all(|it| it.text().contains("stepped out")), "no turn has it yet");
        screen.enter(NEXT).await;
        screen.shows("Carried on.").await;
        let next = self.sent(NEXT).pop().unwrap().text();
        assert_eq!(["<side-conversation>", QUESTION].map(|words| next.matches(words).count()), [1, 1]);
    }

    /// The provider forgets its cache.
    async fn shows_a_miss(&self, screen: &Screen<'_>) {
        self.world.sim.advance(Duration::from_hours(48));
        screen.enter("Once more").await;
        screen.shows("sidewire: cache miss").await;
        screen
            .until("has its price and remedy", |it| it.contains("prices.") && it.contains("Keep the"))
            .await;
        screen.enter("And again").await;
        let later = eventually(async || self.sent("And again").pop()).await;
        assert!(!later.text().contains("cache miss:"), "the model never sees the notice");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn claude_code() {
    let scene = Scene::new().await;
    set_up_claude(&scene.world, json!({}));
    // It keeps such a login from a plug-in's processes, and the fork still needs it.
    std::fs::remove_file(scene.world.user.path(".claude/.credentials.json")).unwrap();
    let start = format!("CLAUDE_CODE_OAUTH_TOKEN={CLAUDE_TOKEN} exec sidewire run claude");
    let screen = shell(&scene.world, &start).await;
    scene.begin(&screen, "auto mode on").await;
    screen.enter(&format!("/aside {QUESTION}")).await;
    scene.streams(&screen).await;
    screen.enter("And egrets?").await;
    screen.until("has followed up", |it| it.contains("They fish.") && it.contains("Send back")).await;
    for shown in ["Sent back", "run claude --resume"] {
        screen.press("Tab").await;
        screen.press("Enter").await;
        screen.shows(shown).await;
    }
    screen.press("Escape").await;
    screen.until("has closed the pane", |it| !it.contains("Send back")).await;
    scene.arrives_only_with_the_next_prompt(&screen).await;
    scene.shows_a_miss(&screen).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_claude_code_without_the_plug_in_says_so_once_and_can_still_be_asked() {
    let scene = Scene::new().await;
    set_up_claude(&scene.world, json!({"enabledPlugins": {"sidewire@inline": false}}));
    let screen = Screen::run(&scene.world, &["claude"]).await;
    scene.begin(&screen, "auto mode on").await;
    screen.until("says so once", |it| it.matches("/aside is not available").count() == 1).await;
    scene.aside.open();
    succeed(&mut crate::user::quiet(scene.world.user.sidewire(&["ask", QUESTION]), "")).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn opencode() {
    let scene = Scene::new().await;
    opencode::log_in(&scene.world);
    let screen = Screen::run(&scene.world, &["opencode", "-m", "openai/gpt-5.5"]).await;
    let choose = async |title: &str| {
        screen.enter("/aside").await;
        screen.shows("Read it all").await;
        screen.enter(title).await;
    };
    scene.begin(&screen, "Ask anything").await;
    screen.enter(&format!("/aside {QUESTION}")).await;
    scene.streams(&screen).await;
    screen.enter("/aside --follow And egrets?").await;
    screen.until("has followed up", |it| it.contains("They fish.") && !it.contains("replying")).await;
    choose("Send back").await;
    screen.shows("Sent back").await;
    scene.arrives_only_with_the_next_prompt(&screen).await;
    scene.shows_a_miss(&screen).await;

    screen.tmux(&["resize-window", "-x", "100", "-y", "45"]).await;
    screen.until("has it below the session", |it| it.contains("They fish.") && !it.contains("LSP")).await;
    let before = scene.world.sim.exchanges().len();
    choose("Make it").await;
    screen.shows(&format!("Aside: {QUESTION}")).await;
    assert_eq!(scene.world.sim.exchanges().len(), before, "promoting calls no model");
    screen.enter("In the new one").await;
    let sent = eventually(async || scene.sent("In the new one").pop()).await;
    assert_eq!(sent.text().matches("<side-conversation>").count(), 2);
    assert_ne!(sent.headers["x-opencode-session-id"], scene.sent(SLOW)[0].headers["x-opencode-session-id"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn codex() {
    let scene = Scene::new().await;
    set_up_codex(&scene.world, "").await;
    // Only the agent's own shell knows where its login is.
    std::fs::rename(scene.world.user.path(".codex"), scene.world.user.path("moved")).unwrap();
    let screen = shell(&scene.world, "CODEX_HOME=~/moved exec sidewire run codex -m gpt-6-sol").await;
    scene.begin(&screen, "Ask Codex").await;
    screen.shows("C-b and then a opens a side question").await;
    // Only a client can press a bound key, so one runs in another tmux.
    let client = "TMUX= tmux -S ../tmux attach -t 0";
    let outer = |words: &'static str| {
        let mut command = scene.world.direct("tmux", "-S ../outer");
        command.args(words.split(' '));
        command
    };
    succeed(outer("new-session -d -x 170 -y 45").arg(client)).await;
    eventually(async || Some(screen.tmux(&["list-clients"]).await).filter(|it| !it.is_empty())).await;
    succeed(&mut outer("send-keys C-b a")).await;
    screen.shows("new aside").await;
    screen.enter(QUESTION).await;
    scene.streams(&screen).await;
    screen.press("C-s").await;
    screen.shows("Sent back").await;
    screen.press("Escape").await;
    screen.shows("Ask Codex").await;
    scene.arrives_only_with_the_next_prompt(&screen).await;
    scene.shows_a_miss(&screen).await;
    let config = std::fs::read_to_string(scene.world.user.path("moved/config.toml")).unwrap();
    assert!(!config.contains("hooks") && !scene.world.user.path("moved/hooks.json").exists());
}

/// A shell in tmux that has been given this line.
async fn shell<'a>(world: &'a World, line: &str) -> Screen<'a> {
    let (screen, line) = (Screen(world), line.replace("sidewire", env!("CARGO_BIN_EXE_sidewire")));
    screen.tmux(&["new-session", "-d", "bash", "-c", &line]).await;
    screen
}
