//! An aside in DSH beside a plug-in that guards files.

use serde_json::{Value, json};
use sidewire_sim::Turn;

use crate::common::eventually;
use crate::dsh_desk::*;
use crate::pi_desk::assert_has;
use crate::proof::TASK;
use crate::user::{User, succeed, text};

/// Its command adds a listener that could rewrite results.
const GUARD: &str = r#"
export const inject = ["commands", "tools"];
export function apply(ctx) {
  const named = (call, name) => call.arguments.file_path === name;
  ctx.on("tools/pre-execute", async (call, next) =>
    named(call, "denied") ? { kind: "deny", reason: "by a hook" } : named(call, "asked") ? { kind: "ask" } : next());
  ctx.tools.guard((call) => (named(call, "guarded") ? "by a guard" : undefined));
  ctx.commands.register({ name: "filter", description: "Filter", handler: async () => {
    ctx.on("tools/post-execute", (_call, _result, next) => next());
    return { kind: "success" };
  } });
}"#;

/// The row that loads it.
pub fn warden(user: &User) -> Value {
    json!({ "insert": [{ "id": "warden", "name": user.write("warden.mjs", GUARD) }] })
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_read_is_put_to_dshs_hooks_and_guards_and_leaves_no_trace_in_the_session() {
    let desk = Desk::new("host").await;
    let user = &desk.world.user;
    let files = ["denied", "guarded", "asked", "free"];
    files.iter().for_each(|name| drop(user.write(&format!("project/{name}"), format!("text of {name}"))));
    let open = async |session: &str| {
        Driver::start(desk.driven_with(true, RESPONSES, &[warden(user)]), RESPONSES, session).await
    };
    let mut dsh = open("new").await;
    dsh.prompt(TASK).await;
    desk.world.sim.script(move |prompt| match prompt.rounds {
        0 => files
            .iter()
            .fold(Turn::text("Looking."), |turn, name| turn.and_call("read", json!({ "file_path": name }))),
        _ => Turn::text(prompt.tool_results.join(" ")),
    });

    let state = dsh.order(json!({ "command": "/aside Look", "choices": [{ "selected": ["Once"] }] })).await;
    let [permission, answer] = &state["shown"].as_array().unwrap()[..] else { panic!("{}", state["shown"]) };
    assert_has(permission["question"].as_str().unwrap(), "/asked?");
    for words in ["by a hook", "by a guard", "text of asked", "text of free"] {
        assert_has(answer["detail"].as_str().unwrap(), words);
    }
    assert!(!state["log"].to_string().contains("guarded") && dsh.events("approval/asked").is_empty());

    let outside = text(&succeed(&mut user.sidewire(&["ask", "Look"])).await.stdout);
    assert!(outside.contains("text of free") && !outside.contains("text of asked"), "{outside}");
    dsh.command("/filter").await;
    let filtered = succeed(&mut user.sidewire(&["ask", "Look"])).await;
    assert_has(&text(&filtered.stderr), "warden could change the result");
    assert!(!text(&filtered.stdout).contains("text of"));
    succeed(&mut user.sidewire(&["ask", "--files", "Look"])).await;

    // A resumed session is consulted before its first request. Its attachment is not waited for.
    let _resumed = open(&dsh.quit().await).await;
    let ask = async || text(&succeed(&mut user.sidewire(&["ask", "Look"])).await.stdout);
    eventually(async || ask().await.contains("by a guard").then_some(())).await;
    let sent: String = desk.requests().iter().map(|request| request.text().to_string()).collect();
    assert!(!sent.contains("text of denied") && !sent.contains("text of guarded"));
}
