//! `top` in a real terminal.

use crate::common::dialogue::Dialogue;
use crate::tmux::set_up;

#[tokio::test]
#[ignore = "needs tmux: .ci/run terminal"]
async fn it_follows_traffic_explains_a_miss_opens_an_aside_and_shows_names_as_text() {
    let (sim, mut gateway, tmux) = set_up().await;
    tmux.prompt().await;
    tmux.enter("sidewire top");
    tmux.shows("~4m").await;

    let directory = "Working directory: /srv/\u{1b}]0;owned\u{7}漢字";
    let mut agent = Dialogue::with_system(&gateway, sidewire_sim::Api::Messages, directory)
        .header("x-opencode-session-id", "s");
    agent.say("one").await;
    agent.fields["model"] = "claude-\u{1b}[2J\nx".into();
    agent.say("two").await;
    agent.say("three").await;
    let screen = tmux.shows("█████").await;
    assert!(
        ["]0;owned漢字", "claude-[2J x", "model unpriced", "▒▒▒▒"].iter().all(|text| screen.contains(text)),
        "{screen}"
    );
    assert_ne!(tmux.variable("pane_title"), "owned");

    tmux.press("Enter");
    assert!(tmux.shows("the model changed").await.contains("Remedy"));
    for (width, height) in [(20, 3), (1, 1), (100, 24)] {
        tmux.resize(width, height);
    }
    tmux.press("a");
    tmux.shows("Esc leave").await;
    tmux.enter("why? [[say Because.]]");
    tmux.shows("exact").await;
    tmux.press("Escape");
    tmux.shows("s aside ").await;

    sim.configure(|options| options.subscription = Some(Default::default()));
    agent.fields["model"] = "claude-opus-5-6".into();
    agent.say("four").await;
    assert!(tmux.shows("AT API PRICES").await.contains("Claude quota  5h 0% (resets "));

    gateway.run(&["stop"]).await;
    tmux.shows("not running").await;
    gateway.serve(&[]).await;
    tmux.shows("No conversations yet").await;
    tmux.press("q");
    tmux.shows("ready> sidewire top").await;
}
