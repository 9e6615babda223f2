//! What `sidewire run claude` leaves on the terminal, with a script in the agent's place.

use crate::tmux::set_up;

#[tokio::test]
#[ignore = "needs tmux: .ci/run terminal"]
async fn after_an_interactive_claude_code_run_says_how_to_resume() {
    let (_sim, _gateway, tmux) = set_up().await;
    tmux.prompt().await;
    tmux.enter(r#"export HOME=$PWD; echo '#!/bin/sh' >claude; chmod +x claude; echo '{"model":"m"}' >own"#);
    tmux.enter("clear; for flag in -p '' --settings=own; do sidewire run ./claude $flag; done; echo end$?");
    let screen = tmux.shows("end0").await;
    let notices: Vec<_> = screen.lines().filter_map(|line| Some(line.split_once(", use ")?.1)).collect();
    assert_eq!(
        notices,
        ["`sidewire run claude --resume`", "`sidewire run claude --resume` and your own --settings"]
    );
}
