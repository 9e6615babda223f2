//! Codex on a provider of the user's own, and DSH, continued over a socket.

use serde_json::json;
use sidewire_sim::Turn;
use tokio::process::Command;

use crate::common::{form, turns};
use crate::dsh_desk::{Desk, RESPONSES};
use crate::pi_desk::assert_has;
use crate::proof::{TASK, World};
use crate::user::{succeed, text};

async fn prove(world: &World, mut command: Command, read: Turn) {
    world.configure("[continuation]\nenabled = true\n");
    world.sim.configure(|options| (options.websockets, options.deflate) = (true, true));
    world.script(read);
    assert_has(&text(&succeed(command.arg(TASK)).await.stdout), "about a heron");
    let with_tools = turns(&world.sim).into_iter().filter(|it| it.text().contains(r#""tools":[{"#));
    assert_eq!(Vec::from_iter(with_tools.map(|it| form(&it))), ["socket full", "socket delta"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_codex_over_http_is_continued_on_a_socket() {
    let world = World::new().await;
    let read = Turn::call("exec_command", json!({ "cmd": "cat notes.txt", "login": false }));
    prove(&world, crate::codex::with_provider(&world, false), read).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn matrix_dsh_is_continued_on_a_socket() {
    let desk = Desk::new("host").await;
    let command = desk.dsh(true, "--profile headless", RESPONSES, &[]);
    prove(&desk.world, command, Turn::call("read", json!({ "file_path": "notes.txt" }))).await;
}
