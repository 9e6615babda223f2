//! What a user does in the panel.

use sidewire_api::{Client, Home, SessionEvent, SessionEventKind};
use sidewire_sim::{Api, Gate, Hold, Sim, Turn};

use crate::common::Gateway;
use crate::common::dialogue::Dialogue;
use crate::tmux::{Tmux, set_up};

/// The next replies stop after their first word until the gate opens.
fn hold(sim: &Sim) -> Gate {
    let gate = Gate::new();
    let own = gate.clone();
    sim.script(move |_| {
        Turn::text("Begun and, a good while later, finished.").held(Hold::AfterFirstText, &own)
    });
    gate
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn enter_asks_and_follows_up_and_ctrl_n_forks_afresh() {
    let (sim, _gateway, tmux) = set_up().await;
    tmux.open("sidewire ask").await;
    tmux.enter("first? [[call bash {}]] [[say It is **so**.]]");
    let screen = tmux.shows("cacheable").await;
    let cached = sidewire_api::display::count(sim.exchanges()[0].usage.unwrap().cache_write);
    assert!(screen.contains(&format!("exact · read {cached} of {cached} cacheable · wrote ")), "{screen}");
    assert!(screen.contains("\nIt is so.\n") && screen.contains("✗ bash"), "{screen}");

    tmux.enter("second? [[say Two.]]");
    tmux.shows("\nTwo.\n").await;
    assert!(sim.exchanges().last().unwrap().text().contains("first?"));

    tmux.press("C-n");
    tmux.enter("third? [[say Three.]]");
    assert!(!tmux.shows("\nThree.\n").await.contains("Two."));
    assert!(!sim.exchanges().last().unwrap().text().contains("first?"));
    tmux.press("Tab");
    assert!(tmux.shows("\nTwo.\n").await.contains("(2/2)"));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_reply_goes_on_after_esc_and_can_be_reopened_while_it_runs() {
    let (sim, _gateway, tmux) = set_up().await;
    let gate = hold(&sim);
    tmux.open("sidewire ask").await;
    tmux.enter("why?");
    tmux.press("Escape");
    let screen = tmux.shows("The reply goes on").await;
    let command = screen.split('`').nth(1).unwrap();
    gate.reached().await;

    tmux.open(command).await;
    assert!(tmux.shows("Begun").await.contains("replying…"));
    gate.open();
    assert!(!tmux.shows("cacheable").await.contains("stopped"));
    tmux.press("Escape");
    tmux.open("sidewire ask --follow").await;
    tmux.shows("later, finished.").await;
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_c_stops_the_reply_and_keeps_what_has_arrived() {
    let (sim, _gateway, tmux) = set_up().await;
    let _gate = hold(&sim);
    tmux.open("sidewire ask").await;
    tmux.enter("why?");
    tmux.shows("Begun").await;
    tmux.press("C-c");
    let screen = tmux.shows("stopped").await;
    assert!(screen.contains("Begun") && !screen.contains("finished"), "{screen}");
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_y_copies_and_so_does_ctrl_s_where_the_agent_cannot_take_it() {
    let (_sim, gateway, tmux) = set_up().await;
    gateway.ask("why? [[say Because 漢字.]]").await;
    tmux.open("sidewire ask -f").await;
    tmux.shows("cacheable").await;
    tmux.press("C-y");
    assert!(tmux.copied("## Question").await.ends_with("## Answer\n\nBecause 漢字.\n"));
    tmux.press("C-s");
    tmux.shows("cannot take it, so it was copied").await;
    assert!(tmux.copied("<side-conversation>").await.contains("Because 漢字."));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn ctrl_s_reaches_an_agent_with_a_prompt_hook() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let client = Client::find(&Home::at(gateway.home())).unwrap();
    let prompt =
        SessionEvent { session: "s1".into(), kind: SessionEventKind::Prompt, directory: None, launch: None };
    client.session_event(&prompt).await.unwrap();
    Dialogue::new(&gateway, Api::Messages).header("x-claude-code-session-id", "s1").say("hello").await;
    gateway.ask("why? [[say Because.]]").await;
    let tmux = Tmux::start(&gateway);
    tmux.open("sidewire ask -f").await;
    tmux.press("C-s");
    tmux.shows("Sent back").await;
    assert!(client.session_event(&prompt).await.unwrap().sent_back[0].contains("Because."));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_follow_up_by_another_client_appears_with_the_next_answer() {
    let (_sim, gateway, tmux) = set_up().await;
    gateway.ask("first?").await;
    tmux.open("sidewire ask -f").await;
    tmux.shows("cacheable").await;
    gateway.run(&["ask", "--json", "-f", "from elsewhere?"]).await.json();
    tmux.enter("third?");
    tmux.shows("› from elsewhere?").await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn wide_text_survives_resizing_and_control_sequences_do_nothing() {
    let (sim, _gateway, tmux) = set_up().await;
    sim.script(|_| {
        Turn::text("一二三四五六七八九十百千万\n\n\u{1b}]2;taken\u{7}&#27;]52;c;eA==&#7;\u{1b}[2J end")
    });
    tmux.open("sidewire ask").await;
    tmux.enter("why?");
    tmux.shows("cacheable").await;
    tmux.resize(1, 1);
    tmux.resize(21, 24);
    tmux.shows("› why?\n\n一二三四五六七八九十\n百千万\n").await;
    tmux.resize(100, 24);
    tmux.shows("\n一二三四五六七八九十百千万\n\n]2;taken]52;c;eA==[2J end\n").await;
    assert_ne!(tmux.variable("pane_title"), "taken");
    assert_eq!(tmux.run(&["list-buffers"]), "");
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_paste_of_several_lines_is_one_question() {
    let (sim, _gateway, tmux) = set_up().await;
    tmux.open("sidewire ask").await;
    let pasted = "a pasted line\n".repeat(300) + "the last";
    tmux.run(&["set-buffer", &pasted]);
    tmux.run(&["paste-buffer", "-p"]);
    tmux.shows("the last").await;
    tmux.press("Enter");
    tmux.shows("cacheable").await;
    assert!(sim.exchanges()[1].text().contains(&pasted.replace('\n', "\\n")));
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn no_color_leaves_bold_text_and_no_colour() {
    for (variable, coloured) in [("NO_COLOR=", true), ("NO_COLOR=1", false)] {
        let (_sim, gateway, tmux) = set_up().await;
        gateway.ask("why? [[say `code`]]").await;
        tmux.open(&format!("{variable} sidewire ask -f")).await;
        tmux.shows("cacheable").await;
        let styled = tmux.run(&["capture-pane", "-p", "-e"]);
        assert_eq!(styled.contains("38;5;"), coloured, "{styled:?}");
        assert!(styled.lines().any(|line| line.contains("1m") && line.contains("› why?")), "{styled:?}");
    }
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_panel_outlives_its_gateway_and_gives_the_question_back() {
    let (sim, mut gateway, tmux) = set_up().await;
    let _gate = hold(&sim);
    tmux.open("sidewire ask").await;
    tmux.enter("why?");
    tmux.shows("Begun").await;
    gateway.process.take().unwrap().kill().await.unwrap();
    assert_eq!(tmux.shows("✗ lost contact with the gateway").await.matches("› why?").count(), 2);
    tmux.press("C-y");
    tmux.copied("Begun").await;
}
