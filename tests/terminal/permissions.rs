//! The user is asked before a read, by `ask` and by the panel.

use serde_json::json;
use sidewire_sim::{Api, Sim, Turn};

use crate::common::Gateway;
use crate::common::dialogue::Dialogue;
use crate::launched::{NOTE, Project};
use crate::tmux::Tmux;

/// `ask` waits at its prompt.
async fn asking() -> (Sim, Gateway, Project, Tmux) {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let mut agent = Dialogue::new(&gateway, Api::Messages);
    let project = Project::launch(&gateway, &mut agent).await;
    agent.say("hello").await;
    let read = Turn::call("read", json!({"path": "notes.txt"}));
    sim.script(move |prompt| prompt.tool_results.first().map_or_else(|| read.clone(), Turn::text));
    let tmux = Tmux::start(&gateway);

    tmux.prompt().await;
    tmux.enter(&format!("cd {}; sidewire ask what", project.path().display()));
    tmux.shows("n: no]").await;
    (sim, gateway, project, tmux)
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn only_a_choice_followed_by_enter_allows_a_read() {
    let (sim, _gateway, _project, tmux) = asking().await;
    tmux.press("Enter");
    tmux.shows("cacheable").await;
    assert!(tmux.screen().contains("you did not allow it"));

    tmux.open("sidewire ask").await;
    tmux.enter("what?");
    tmux.shows("waiting for your permission").await;
    tmux.enter("and why?");
    tmux.shows("Type one letter").await;
    assert!(!sim.exchanges().iter().any(|exchange| exchange.text().contains(NOTE)));
    tmux.press("C-u");
    tmux.enter("y");
    tmux.shows(NOTE).await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn a_prompt_ends_when_the_aside_stops_waiting_for_it() {
    let (_sim, gateway, _project, tmux) = asking().await;
    gateway.run(&["stop"]).await;
    tmux.shows("cacheable").await;
    tmux.prompt().await;
    tmux.enter("echo back $((6 * 7))");
    tmux.shows("back 42").await;
}
