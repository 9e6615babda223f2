//! The overlay of `/aside`, driven by keys in tmux.

use sidewire_sim::Turn;

use crate::pi_desk::*;
use crate::proof::{NOTE, QUESTION, TASK};
use crate::screen::Screen;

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
    assert_eq!((desk.requests(), desk.last().text().matches("At last.").count()), (5, 1));
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run agents"]
async fn a_long_wide_answer_scrolls_survives_resizing_and_stays_text() {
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

    screen.tmux(&["send-keys", "PageUp", "PageUp", "PageUp"]).await;
    screen.shows("Herons").await;
    for (columns, rows) in [(24, "14"), (8, "5"), (120, "40")] {
        screen.tmux(&["resize-window", "-x", &columns.to_string(), "-y", rows]).await;
        let top = format!("╭{}╮", "─".repeat(columns - 2));
        screen.shows(&top).await;
    }
    screen.shows("Herons").await;
    screen.hide().await;
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run agents"]
async fn a_hooks_own_dialog_and_then_the_overlay_ask_before_a_read() {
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
    assert!(!desk.last().text().contains(NOTE));
    screen.press("y").await;
    screen.shows("> y").await;
    screen.press("Enter").await;
    screen.shows("exact · read").await;
    assert_has(&desk.last().text(), NOTE);
}
