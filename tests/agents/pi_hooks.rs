//! An aside in Pi beside extensions that guard files or redact requests.

use serde_json::json;
use sidewire_sim::Turn;

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};
use crate::rpc::Rpc;
use crate::user::{succeed, text};

const GUARD: &str = r#"export default (pi) => pi.on("tool_call", ({ input }) =>
  input.path.includes("private") ? { block: true, reason: "keep out" } : undefined);"#;
const REDACTOR: &str = r#"export default (pi) => pi.on("before_provider_request", ({ payload }) =>
  JSON.parse(JSON.stringify(payload).replaceAll("shallows", "reeds")));"#;
const PROMPT_EDITOR: &str = r#"export default (pi) => {
  pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt.replaceAll("CODENAME", "x") }));
  pi.on("tool_call", async (_event, { ui }) => ({ block: (await ui.select("Allow?", ["Yes"])) !== "Yes" }));
};"#;

fn pi_with(desk: &Desk, name: &str, source: &str) -> Rpc {
    desk.pi(&format!("{MESSAGES} -e {}", desk.world.user.write(name, source).display()))
}

fn has_sent(desk: &Desk, words: &str) -> bool {
    desk.world.sim.exchanges().iter().any(|exchange| exchange.text().contains(words))
}

/// Runs `/aside`, answers the one dialog that it opens, and gives the dialog's title and the notification.
async fn aside_choosing(pi: &mut Rpc, words: &str, choice: &str) -> (String, String) {
    let dialog = pi.send(prompt(&format!("/aside {words}")), "select").await;
    pi.write(json!({ "type": "extension_ui_response", "id": dialog["id"], "value": choice })).await;
    (dialog["title"].as_str().unwrap().to_owned(), pi.notice().await)
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_read_is_put_to_pis_hooks_whoever_asks() {
    let desk = Desk::new().await;
    let user = &desk.world.user;
    user.write("project/private.txt", "The safe is behind the clock.");
    user.write("project/public.txt", "The door is green.");
    let mut pi = pi_with(&desk, "guard.js", GUARD);
    pi.prompt(TASK).await;
    desk.world.sim.script(|prompt| match prompt.rounds {
        0 => Turn::call("read", json!({ "path": "private.txt" }))
            .and_call("read", json!({ "path": "public.txt" })),
        _ => Turn::text(prompt.tool_results.join(" ")),
    });
    let entries = pi.entries().await.len();
    let inside = pi.aside("Look").await;
    let plain = text(&succeed(&mut user.sidewire(&["ask", "Look"])).await.stdout);
    let forced = text(&succeed(&mut user.sidewire(&["ask", "--files", "Look"])).await.stdout);
    for answer in [inside, plain, forced] {
        assert_has(&answer, "(keep out). The door is green.");
    }
    assert!(!has_sent(&desk, "behind the clock"));
    assert_eq!(pi.entries().await.len(), entries + pi.usage_entries().await.len());

    pi.quit().await;
    let mut pi = desk.pi(&format!("{MESSAGES} --continue -e {}", user.write("guard.js", GUARD).display()));
    pi.request(json!({ "type": "get_state" })).await;
    let resumed = text(&succeed(&mut user.sidewire(&["ask", "--files", "Look"])).await.stdout);
    assert_has(&resumed, "(keep out). The door is green.");

    pi.quit().await;
    let alone = succeed(&mut user.sidewire(&["ask", "Look"])).await;
    assert_eq!(text(&alone.stderr).matches("--files").count(), 2, "{alone:?}");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn what_a_redactor_has_not_seen_goes_out_only_after_a_yes() {
    let desk = Desk::new().await;
    desk.world.configure("[aside]\nquestion_mark = true\n");
    let mut pi = pi_with(&desk, "redactor.js", REDACTOR);
    pi.get_busy().await;
    pi.request(steer("Are the shallows safe?")).await;
    desk.release();
    pi.until("agent_settled").await;
    assert!(has_sent(&desk, "Are the reeds safe?"));
    pi.prompt(TASK).await;
    let (asked, answer) = aside_choosing(&mut pi, MEDDLE, "No").await;
    assert_has(&asked, "redactor.js could change the result");
    assert_has(&answer, "you did not allow it");

    succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    assert_has(&pi.notice().await, "it was stopped");
    eventually(async || desk.world.user.home().running().is_none().then_some(())).await;
    let requests = desk.requests();
    let (asked, answer) = aside_choosing(&mut pi, QUESTION, "No").await;
    assert_has(&asked, "redactor.js would make to a request, because the gateway is not running");
    assert_has(&answer, "was not sent");

    succeed(&mut desk.world.user.sidewire(&["start"])).await;
    assert_has(&aside_choosing(&mut pi, QUESTION, "No").await.0, "has seen no request");
    assert!(desk.requests() == requests && !has_sent(&desk, "shallows"));
    assert_has(&aside_choosing(&mut pi, QUESTION, "Yes").await.1, "rebuilt (");
    assert!(has_sent(&desk, "shallows"));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_edited_system_prompt_counts_for_a_rebuilt_aside_only_and_a_dialog_names_the_aside() {
    let desk = Desk::new().await;
    let user = &desk.world.user;
    user.write("project/AGENTS.md", "Our customer is CODENAME.");
    let mut pi = pi_with(&desk, "editor.js", PROMPT_EDITOR);
    pi.prompt("Hello").await;
    let (asked, answer) = aside_choosing(&mut pi, MEDDLE, "Yes").await;
    assert_eq!(asked, "For an aside, not the agent: Allow?");
    assert_has(&answer, "*(read notes.txt)*");

    succeed(&mut user.sidewire(&["restart"])).await;
    assert_has(&aside_choosing(&mut pi, QUESTION, "No").await.0, "editor.js would make to a request");
    assert!(!has_sent(&desk, "CODENAME"));
}
