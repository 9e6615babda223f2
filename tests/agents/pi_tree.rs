//! Compaction in Pi's terminal: stopping one, and moving back across one.

use sidewire_sim::{Hold, Turn};

use crate::common::{CONSENT, turns};
use crate::pi_checkpoint::{FACT, INVENT, MARKER, RECALL, carrier, desk, model};
use crate::pi_desk::*;
use crate::proof::TASK;
use crate::screen::Screen;

async fn session(desk: &Desk) -> Screen<'_> {
    desk.world.configure(CONSENT);
    let screen = Screen::on(desk, RESPONSES).await;
    for (words, answer) in [(INVENT, FACT), (TASK, "I remember.")] {
        screen.enter(words).await;
        screen.shows(answer).await;
    }
    screen
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run matrix"]
async fn matrix_escape_stops_a_compaction_and_the_next_one_can_be_ejected() {
    let desk = desk("native").await;
    let screen = session(&desk).await;
    let gate = desk.gate.clone();
    desk.world.sim.script(move |prompt| model(prompt).held(Hold::BeforeHead, &gate));
    screen.enter("/compact ").await;
    desk.gate.reached().await;
    screen.press("Escape").await;
    screen.shows("cancelled").await;
    desk.world.sim.script(model);
    screen.enter("/compact ").await;
    screen.shows("Compacted from").await;
    let rows = desk.world.user.json(&["log"]).await;
    assert_eq!(rows.iter().filter(|row| row["purpose"] == "compaction").count(), 2);

    for (topic, words) in [("status", "Checkpoint:"), ("eject", "now an ordinary summary")] {
        screen.enter(&format!("/context {topic} ")).await;
        screen.shows(words).await;
    }
}

#[tokio::test]
#[ignore = "needs the real agent and tmux: .ci/run agents"]
async fn the_summary_of_a_branch_that_is_left_never_reads_a_marker() {
    let desk = desk("native").await;
    let screen = session(&desk).await;
    screen.enter("/compact ").await;
    screen.shows("Compacted from").await;
    screen.enter("/tree ").await;
    screen.shows("Session Tree").await;
    screen.enter("Summarise notes").await;
    screen.shows("No summary").await;
    screen.press("Down").await;
    screen.press("Enter").await;
    screen.shows("Navigated").await;
    assert_has(&desk.last().text(), TASK);

    screen.press("C-u").await;
    desk.world.sim.script(|_| Turn::text("Back again."));
    screen.enter(RECALL).await;
    screen.shows("Back again.").await;
    let last = turns(&desk.world.sim).pop().unwrap();
    assert!(carrier(&last) == "summary" && last.text().contains(FACT));
    assert!(desk.world.sim.exchanges().iter().all(|it| !it.text().contains(MARKER)));
}
