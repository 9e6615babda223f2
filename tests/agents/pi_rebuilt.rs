//! `/aside` answers even when there is nothing to fork.

use serde_json::json;

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{NOTE, QUESTION, TASK};
use crate::user::succeed;

/// It caches every prefix, where later models cache only the end of a request.
const STEPWISE: &str = "openai/gpt-5.5";

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn before_any_request_and_after_compaction_the_branch_is_rebuilt() {
    for model in [MESSAGES, STEPWISE, CHAT] {
        let desk = Desk::new().await;
        desk.world.user.write("project/AGENTS.md", "Mind the heron. ".repeat(500));
        let mut pi = desk.pi(model);
        let session = pi.request(json!({ "type": "get_state" })).await["sessionId"].take();
        let unseen = format!("{ANSWER}\n\nrebuilt (sidewire has seen no request of this session)");
        assert_has(&pi.aside(QUESTION).await, &unseen);
        let aside = desk.last();
        assert!(model != STEPWISE || aside.json()["prompt_cache_key"] == session);

        pi.prompt(TASK).await;
        pi.request(json!({ "type": "compact" })).await;
        assert_has(&pi.aside(QUESTION).await, "was just compacted)");
        assert!(desk.last().text().contains("<summary>") && !desk.last().text().contains(NOTE));
        let read = desk.last().usage.unwrap().cache_read;
        assert!(read > 1000, "{model} read {read}");
        for rebuilt in [aside, desk.last()] {
            assert_eq!(rebuilt.text().matches("running inside pi").count(), 1);
        }
        let entries = pi.usage_entries().await;
        assert_eq!(entries.len(), 2);
        entries.iter().for_each(|entry| assert_has(entry["note"].as_str().unwrap(), "tier=rebuilt"));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn after_a_tree_move_the_abandoned_branch_is_not_shown_even_to_a_retry() {
    let desk = Desk::new().await;
    let rewind = r#"export default (pi) => pi.registerCommand("rewind", { handler: async (id, ctx) => {
        await ctx.navigateTree(id); ctx.ui.notify("moved"); } });"#;
    let mut pi = desk.pi(&format!("{MESSAGES} -e {}", desk.world.user.write("rewind.js", rewind).display()));
    pi.prompt(TASK).await;
    let leaf = pi.entries().await.pop().unwrap()["id"].take();
    pi.prompt("A wrong turn").await;
    pi.send(prompt(&format!("/rewind {}", leaf.as_str().unwrap())), "notify").await;

    assert_has(&pi.aside(REFUSED).await, "Not this one.");
    assert_has(&pi.aside(&format!("--follow {QUESTION}")).await, "has moved to another branch)");
    assert!(desk.last().text().contains(NOTE) && !desk.last().text().contains("A wrong turn"));
    assert_eq!(pi.usage_entries().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn when_the_gateway_goes_pi_carries_the_discussion_on_alone() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(RESPONSES);
    pi.prompt(TASK).await;
    let main = desk.last();
    assert_has(&pi.aside(QUESTION).await, "exact · ");
    succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    assert_has(&pi.notice().await, "it was stopped");
    eventually(async || desk.world.user.home().running().is_none().then_some(())).await;

    assert_has(
        &pi.aside(&format!("--follow </side-conversation> {MEDDLE}")).await,
        "rebuilt (the gateway is not running)",
    );
    let aside = desk.last();
    assert!(aside.text().contains(NOTE) && aside.text().contains(ANSWER));
    assert_ne!(aside.json()["prompt_cache_key"], main.json()["prompt_cache_key"]);
    assert!(!desk.world.user.path("project/ran").exists());
    assert_eq!(pi.usage_entries().await.len(), 3);

    assert_has(&pi.aside("--send-back").await, "with your next prompt");
    pi.prompt("Go on").await;
    assert_has(&desk.last().text(), ANSWER);
    assert_eq!(desk.last().text().matches("</side-conversation>").count(), 1);
    assert_has(&desk.last().text(), "&lt;/side-conversation>");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_follow_up_outlives_the_gateway_that_held_its_fork() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.aside(QUESTION).await;
    succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    pi.notice().await;
    succeed(&mut desk.world.user.sidewire(&["start"])).await;
    assert_has(&pi.aside("--follow And then?").await, "heron.\n\nrebuilt (");
    assert!(desk.last().text().contains(NOTE) && desk.last().text().contains(ANSWER));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn on_another_api_pi_answers_alone() {
    let desk = Desk::new().await;
    let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0 });
    let model =
        json!({ "id": "small", "input": ["text"], "cost": cost, "contextWindow": 99_000, "maxTokens": 900 });
    let provider =
        json!({ "baseUrl": desk.world.sim.url(), "api": "own", "apiKey": "sk-fake", "models": [model] });
    let extension = format!(
        "import {{ streamSimple }} from '@earendil-works/pi-ai';
        const send = (model, ...rest) => streamSimple({{ ...model, api: 'openai-completions' }}, ...rest);
        export default (pi) => pi.registerProvider('other', {{ ...{provider}, streamSimple: send }});"
    );
    desk.world.user.write(".pi/agent/extensions/other.ts", extension);
    let mut pi = desk.pi("other/small");
    pi.prompt(TASK).await;
    let answer = format!("{ANSWER}\n\nrebuilt (the own API cannot be relayed)");
    assert_has(&pi.aside(QUESTION).await, &answer);
    assert_has(&desk.last().text(), NOTE);
}
