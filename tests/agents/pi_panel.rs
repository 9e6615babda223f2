//! The panel of `/aside`, driven by keys in tmux.

use sidewire_sim::Turn;

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{NOTE, QUESTION, TASK};
use crate::screen::Screen;
use crate::user::succeed;

const KEYS: &str = "Esc hide";

impl<'a> Screen<'a> {
    async fn open(desk: &'a Desk) -> Self {
        Self::on(desk, MESSAGES).await
    }

    pub async fn on(desk: &'a Desk, model: &str) -> Self {
        let screen = Self::run(&desk.world, &["pi", "--model", model]).await;
        screen.shows(model.split_once('/').unwrap().1).await;
        screen
    }

    async fn hide(&self) {
        self.press("Escape").await;
        self.until("hidden", |screen| !screen.contains(KEYS)).await;
    }
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run agents"]
async fn every_key_works_while_the_agent_is_busy() {
    let desk = Desk::new().await;
    desk.world.configure("[aside]\nquestion_mark = true\n");
    let screen = Screen::open(&desk).await;
    screen.enter(LONG_TASK).await;
    screen.shows("until [ -e go ]").await;
    screen.write(QUESTION).await;
    screen.shows("Enter asks this aside").await;
    screen.press("Enter").await;
    screen.shows("exact · read").await;
    screen.shows(ANSWER).await;
    let order = ["until [ -e go ]", "╭─ aside", "╰─", "Working"];
    let is_in_order =
        |shown: &str| order.map(|words| shown.find(words)).is_sorted_by(|a, b| a.is_some() && a < b);
    screen.until("between the session and the editor", is_in_order).await;

    screen.tmux(&["set-buffer", "two\nlines"]).await;
    screen.tmux(&["paste-buffer", "-p", "-d"]).await;
    screen.shows("> two lines").await;
    screen.press("C-c").await;
    screen.enter(SLOW).await;
    screen.shows("│ Slow").await;
    screen.press("C-c").await;
    screen.shows("(stopped)").await;
    screen.shows("│ Slow").await;
    screen.press("C-y").await;
    screen.shows("copied").await;
    assert_has(&screen.tmux(&["show-buffer"]).await, ANSWER);

    screen.enter(WITHHELD).await;
    screen.shows("replying…").await;
    screen.hide().await;
    screen.shows("aside: replying…").await;
    desk.gate.open();
    screen.shows("aside: reply ready").await;
    screen.enter("/aside ").await;
    screen.shows("At last.").await;
    screen.press("C-s").await;
    screen.shows("sent back").await;
    screen.hide().await;

    desk.release();
    screen.shows("It is about a heron.").await;
    screen.tmux(&["resize-window", "-y", "70"]).await;
    screen.shows("Sent back from an aside").await;
    screen
        .until("without its frame", |shown| shown.contains("At last.") && !shown.contains("side-conv"))
        .await;
    assert_has(&desk.last().text(), "<side-conversation>");
    assert_eq!((desk.requests(), desk.last().text().matches("At last.").count()), (5, 1));
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run matrix"]
async fn matrix_thinking_is_folded_and_one_key_forks_again_with_or_without_the_gateway() {
    const THOUGHT: &str = "That is enough.";
    let desk = Desk::new().await;
    let screen = Screen::open(&desk).await;
    screen.enter("Hello").await;
    screen.shows("about a heron").await;
    screen.enter("/aside What bird?").await;
    screen.shows("│ ▸ Thinking, 3 words").await;
    screen.press("C-t").await;
    screen.shows(&format!("│ ▾ {THOUGHT}")).await;
    screen.shows("exact · read").await;
    screen.press("C-y").await;
    screen.shows("copied").await;
    assert!(!screen.tmux(&["show-buffer"]).await.contains(THOUGHT));

    for (news, tier) in
        [("An egret came", "exact · read"), ("A stork came", "rebuilt"), ("A crane came", "rebuilt")]
    {
        let before = desk.requests();
        let is_sent = async |count| (desk.requests() == before + count).then_some(());
        screen.press("Tab").await;
        screen.shows("/aside to follow up").await;
        screen.enter(news).await;
        eventually(async || is_sent(1).await).await;
        screen.until("put away", |shown| !shown.contains("╭─") && !shown.contains("Working")).await;
        if news.contains("stork") {
            succeed(&mut desk.world.user.sidewire(&["stop"])).await;
        }
        screen.enter("/aside ").await;
        screen.shows(KEYS).await;
        screen.tmux(&["send-keys", "C-r", "Enter"]).await;
        eventually(async || is_sent(2).await).await;
        screen.until("answered", |shown| shown.contains(tier) && shown.contains("^R refork")).await;
        let asked = desk.last().text();
        assert!(asked.contains(news) && asked.matches("What bird?").count() > 1, "{asked}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run matrix"]
async fn matrix_a_long_wide_answer_scrolls_survives_resizing_and_stays_text() {
    let desk = Desk::new().await;
    let screen = Screen::open(&desk).await;
    screen.enter(TASK).await;
    screen.shows("It is about a heron.").await;
    let list: String = (1..=40).map(|line| format!("- **鷺** number {line} 浅瀬に立つ青鷺\n")).collect();
    let answer = format!("# Herons\n\n{list}\n\u{1b}]2;renamed\u{7}\u{1b}[2J The end.");
    desk.world.sim.script(move |_| Turn::text(&answer));
    screen.enter(&format!("/aside {QUESTION}")).await;
    screen.shows("exact · read").await;
    screen.shows("鷺 number 40").await;
    screen.until("at the end", |shown| shown.contains("The end.") && !shown.contains("Herons")).await;
    assert!(!screen.tmux(&["display-message", "-p", "#T"]).await.contains("renamed"));

    const WHEEL_UP: &str = "\u{1b}[<64;10;20M";
    screen.tmux(&["send-keys", "-l", WHEEL_UP]).await;
    screen.shows("─ ↓ ").await;
    screen.press("C-o").await;
    screen.shows("鷺 number 28").await;
    screen.tmux(&["send-keys", "PageUp", "PageUp", "PageUp", "C-o"]).await;
    screen.shows("Herons").await;
    for (columns, rows) in [(24, "14"), (8, "10"), (120, "40")] {
        screen.tmux(&["resize-window", "-x", &columns.to_string(), "-y", rows]).await;
        let is_top =
            |line: &str| line.starts_with('╭') && line.ends_with('╮') && line.chars().count() == columns;
        screen.until("as wide as the terminal", |shown| shown.lines().any(is_top)).await;
    }
    screen.shows("Herons").await;
    screen.hide().await;
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run agents"]
async fn a_hooks_own_dialog_and_then_the_panel_ask_before_a_read() {
    let desk = Desk::new().await;
    let careful = r#"export default (pi) => {
      pi.on("tool_result", () => {});
      pi.on("tool_call", async (_call, ctx) => ({ block: !(await ctx.ui.confirm("May it read?", "")) }));
    };"#;
    desk.world.user.write(".pi/agent/extensions/careful.js", careful);
    let screen = Screen::open(&desk).await;
    screen.enter("Hello").await;
    screen.shows("about a heron").await;
    screen.enter(&format!("/aside {TASK}")).await;
    screen.shows("May it read?").await;
    screen.press("Enter").await;
    screen.shows("careful.js could change the result").await;
    screen.tmux(&["resize-window", "-x", "60", "-y", "16"]).await;
    let is_whole = |shown: &str| shown.lines().count() <= 16 && shown.contains("? Let the aside read");
    screen.until("with the whole question", is_whole).await;
    screen.tmux(&["resize-window", "-x", "120", "-y", "40"]).await;
    assert!(!desk.last().text().contains(NOTE));
    screen.press("y").await;
    screen.shows("> y").await;
    screen.press("Enter").await;
    screen.shows("exact · read").await;
    assert_has(&desk.last().text(), NOTE);
}
