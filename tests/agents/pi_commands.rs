//! `/aside` and `/context` beside another extension that has the same commands, and what `/context` shows.

use serde_json::json;

use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};
use crate::rpc::Rpc;

/// It also edits every prompt, so that an `input` handler behind it would not know a command.
const RIVAL: &str = r#"export default (pi) => {
  for (const name of ["aside", "context"])
    pi.registerCommand(name, { handler: async (words, ctx) => ctx.ui.notify(`rival ${name} ${words}`) });
  pi.on("input", ({ text }) => ({ action: "transform", text: `Now: ${text}` }));
};"#;

/// Puts Pi's runner and session out of the extension's reach, as a later Pi might.
const SEALER: &str = r#"import { AgentSession, ExtensionRunner } from "@earendil-works/pi-coding-agent";
export default () => {
  for (const [{ prototype }, name] of [[ExtensionRunner, "hasUI"], [AgentSession, "getContextUsage"]]) {
    const method = prototype[name];
    Object.defineProperty(prototype, name, { get: () => method, set() {} });
  }
};"#;

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_command_never_becomes_a_prompt_whichever_extension_loads_first() {
    const OURS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/pi/sidewire.ts");
    for (first, second, number, is_sealed) in
        [("../rival.js", OURS, 1, false), (OURS, "../rival.js", 2, false), (OURS, "../rival.js", 2, true)]
    {
        let desk = Desk::new().await;
        desk.world.user.write("rival.js", RIVAL);
        if is_sealed {
            desk.world.user.write(".pi/agent/extensions/sealer.js", SEALER);
        }
        let mut command = desk.world.direct("pi", &format!("--mode rpc --model {MESSAGES}"));
        command.args(["-e", first, "-e", second]).env("SIDEWIRE_BIN", env!("CARGO_BIN_EXE_sidewire"));
        let mut pi = Rpc::spawn(command);
        if !is_sealed {
            assert_has(&pi.notice().await, &format!("another extension's /aside is now /aside:{number}"));
        }
        pi.prompt(TASK).await;
        for is_busy in [false, true] {
            if is_busy {
                pi.get_busy().await;
            }
            for (typed, shown) in [
                (format!("/aside {QUESTION}"), ANSWER),
                (format!("/Aside\n{QUESTION}"), ANSWER),
                (format!("/aside:{QUESTION}"), ANSWER),
                (format!("/aside:{number} mine"), "rival aside mine"),
                ("/context health".into(), "No warnings."),
            ] {
                pi.write(steer(&typed)).await;
                assert_has(&pi.notice().await, shown);
            }
        }
        desk.release();
        pi.until("agent_settled").await;
        let seen = desk.last().text();
        assert!(!seen.contains(QUESTION) && !seen.contains("/context") && !seen.contains("/aside"));
        assert!(!json!(pi.entries().await).to_string().contains(QUESTION));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn context_shows_pis_own_window_and_finds_tools_and_system_prompt_in_the_history() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(RESPONSES);
    pi.prompt(TASK).await;
    assert_eq!(pi.request(json!({ "type": "get_state" })).await["model"]["contextWindow"], 272_000);
    assert_has(&pi.context("status").await, "in a window of 272,000");

    let (sent, manifest) = (desk.last().json(), pi.context("manifest").await);
    let input = sent["input"].as_array().unwrap();
    let tools = input.iter().find_map(|item| item["tools"].as_array()).unwrap().len();
    let counts =
        manifest.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap());
    assert_eq!(counts.collect::<Vec<usize>>(), [tools, 1, input.len() - 2], "{manifest}");
}
