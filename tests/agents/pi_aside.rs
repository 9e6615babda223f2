//! An exact `/aside` in Pi. The oracle is Pi's own next request, with the aside's question as its prompt.

use serde_json::{Value, json};
use sidewire_sim::Exchange;

use crate::common::eventually;
use crate::pi_desk::*;
use crate::proof::{CHATGPT_TOKEN, CLAUDE_TOKEN, FAR_FUTURE, NOTE, QUESTION, TASK};
use crate::rpc::Rpc;

const STEER: &str = "Mind the egrets too";

/// Loaded after ours. It replaces the payload, and notes each hook that runs.
const REWRITER: &str = r#"
import { appendFileSync } from "node:fs";
export default (pi) => {
  const hooks = ["input", "before_agent_start", "context", "context_with_system", "before_provider_headers",
    "before_provider_request", "after_provider_response", "message_end", "tool_call", "tool_result"];
  for (const hook of hooks) pi.on(hook, () => appendFileSync("../hooks", hook + "\n"));
  pi.on("before_provider_headers", ({ headers }) => { headers["x-affinity"] = "shard-7"; });
  pi.on("before_provider_request", ({ payload }) => ({
    ...JSON.parse(JSON.stringify(payload).replaceAll("shallows", "reeds")),
    metadata: { user_id: "sticky-7" },
  }));
};"#;

/// What the model is shown: no cache markers, text always in blocks, and no defaults that Pi leaves out.
fn content(value: &Value) -> Value {
    let member = |(name, value): (&String, &Value)| match (name.as_str(), value) {
        ("cache_control" | "prompt_cache_breakpoint", _) => None,
        ("logprobs", Value::Array(none)) if none.is_empty() => None,
        ("type", kind) if kind == "message" => None,
        ("content", Value::String(text)) => Some((name.clone(), json!([{ "type": "text", "text": text }]))),
        _ => Some((name.clone(), content(value))),
    };
    match value {
        Value::Array(items) => items.iter().map(content).collect(),
        Value::Object(members) => Value::Object(members.iter().filter_map(member).collect()),
        other => other.clone(),
    }
}

/// The question as the model got it, notice included.
fn framed(aside: &Exchange) -> String {
    let question = content(aside.history.iter().rfind(|item| item["role"] == "user").unwrap());
    question["content"][0]["text"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_same_request(aside: &Exchange, oracle: &Exchange) {
    for (at, (ours, pis)) in aside.history.iter().zip(&oracle.history).enumerate() {
        assert_eq!(content(ours), content(pis), "entry {at}");
    }
    assert_eq!(content(&aside.json()), content(&oracle.json()));
    assert!(aside.text().matches("\"cache_control\"").count() <= 4);
    let [ours, pis] = [aside, oracle].map(|request| {
        let mut headers = request.headers.clone();
        headers.remove("content-length");
        // The gateway reads the reply itself.
        headers.remove("accept-encoding");
        (request.path.clone(), headers)
    });
    assert_eq!(ours, pis);
}

/// Asks, checks the answer and what it read, and gives the request.
async fn ask_exactly(desk: &Desk, pi: &mut Rpc) -> Exchange {
    let main = desk.last().usage.unwrap();
    assert_has(&pi.aside(QUESTION).await, &format!("{ANSWER}\n\nexact · read "));
    let aside = desk.last();
    let read = aside.usage.unwrap().cache_read;
    assert!(read > 0 && read + 64 > main.prompt(), "read {read} after {main:?}");
    aside
}

async fn prove(model: &str) {
    let desk = Desk::new().await;
    let rewriter = desk.world.user.write("rewriter.js", REWRITER);
    let hooks = || std::fs::read_to_string(desk.world.user.path("hooks")).unwrap();
    let mut pi = desk.pi(&format!("{model} -e {}", rewriter.display()));
    pi.prompt(TASK).await;

    let (entries, ran) = (pi.entries().await, hooks());
    let aside = ask_exactly(&desk, &mut pi).await;
    assert_eq!(aside.json()["metadata"]["user_id"], "sticky-7");
    assert_eq!(aside.headers["x-affinity"], "shard-7");
    assert!(aside.text().contains("reeds") && !aside.text().contains("shallows"));
    assert_eq!(hooks(), ran);
    let after = pi.entries().await;
    let (usage, others) = after.split_last().unwrap();
    assert_eq!((&usage["kind"], others), (&json!("aside"), &entries[..]));

    pi.prompt(&framed(&aside)).await;
    assert_same_request(&aside, &desk.last());

    pi.get_busy().await;
    pi.request(steer(STEER)).await;
    let aside = ask_exactly(&desk, &mut pi).await;
    // The read's result and the steer have not passed the rewriter yet.
    let gain = aside.text().split(LONG_TASK).last().unwrap().to_owned();
    assert_eq!(gain.matches("not seen yet").count(), 2, "{gain}");
    assert!(!gain.contains("heron stands") && !gain.contains(STEER));
    desk.release();
    pi.until("agent_settled").await;
    assert_eq!(desk.last().text().matches(QUESTION).count(), 1, "only the oracle's prompt is in the history");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_is_pis_own_next_request_on_messages() {
    prove(MESSAGES).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_is_pis_own_next_request_on_responses() {
    prove(RESPONSES).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_is_pis_own_next_request_on_chat_completions() {
    prove(CHAT).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn with_no_rewriter_an_aside_has_the_results_and_steers_that_wait() {
    for model in [MESSAGES, RESPONSES, CHAT] {
        let desk = Desk::new().await;
        let mut pi = desk.pi(model);
        pi.prompt(TASK).await;
        pi.get_busy().await;
        pi.request(steer(STEER)).await;
        let aside = ask_exactly(&desk, &mut pi).await;
        for words in [NOTE, "has not been seen yet", STEER] {
            assert_has(aside.text().split(LONG_TASK).last().unwrap(), words);
        }
        desk.release();
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_has_the_key_of_now_and_the_model_of_the_last_turn() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    desk.log_in("sk-fake-rotated");
    pi.request(json!({ "type": "set_model", "provider": "openai", "modelId": "gpt-6-sol" })).await;
    assert_has(&pi.aside(QUESTION).await, "exact · ");
    let aside = desk.last();
    assert_eq!(aside.headers["x-api-key"], "sk-fake-rotated");
    assert_eq!(aside.json()["model"], "claude-sonnet-5-5");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_waits_for_the_reply_to_begin() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.request(prompt(WITHHELD)).await;
    desk.gate.reached().await;
    let main = desk.last().usage.unwrap();
    pi.request(prompt(&format!("/aside {QUESTION}"))).await;
    eventually(async || pi.aside("").await.contains("waiting for").then_some(())).await;
    assert_eq!(desk.requests(), 3);
    desk.release();
    assert_has(&pi.notice().await, "exact · ");
    assert_eq!(desk.last().usage.unwrap().cache_read, main.cache_read + main.cache_write);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn during_a_reply_an_aside_sees_a_waiting_steer_but_not_one_taken_back() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.send(prompt(SLOW), "message_update").await;
    pi.request(steer(STEER)).await;
    assert!(ask_exactly(&desk, &mut pi).await.text().contains(STEER));
    pi.request(json!({ "type": "clear_queue" })).await;
    assert_has(&pi.aside(QUESTION).await, "exact · ");
    assert!(!desk.last().text().contains(STEER));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn only_reading_tools_run_and_each_request_is_one_usage_entry() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    let main = desk.last().usage.unwrap();
    desk.world.user.write("project/notes.txt", "The heron has flown.");
    assert_has(&pi.aside(MEDDLE).await, "(read notes.txt)");
    assert_has(&desk.last().text(), "The heron has flown.");
    assert_eq!(desk.last().text().matches("not available in an aside").count(), 2);
    assert!(
        !desk.world.user.path("project/ran").exists() && !desk.world.user.path("project/written").exists()
    );
    assert_has(&pi.aside(&format!("--follow {QUESTION}")).await, ANSWER);
    assert_has(&desk.last().text(), "The heron has flown.");

    let (entries, requests) = (pi.usage_entries().await, desk.world.sim.exchanges().split_off(2));
    assert_eq!((entries.len(), requests.len()), (3, 3));
    for (entry, request) in entries.iter().zip(requests) {
        let (usage, billed) = (&entry["usage"], request.usage.unwrap());
        let counts = ["input", "cacheRead", "cacheWrite", "output"].map(|name| usage[name].as_u64().unwrap());
        assert_eq!(counts, [billed.input, billed.cache_read, billed.cache_write, billed.output]);
        assert!(usage["cost"]["total"].as_f64().unwrap() > 0.0);
        let read = billed.cache_read;
        let (note, hash) = entry["note"].as_str().unwrap().split_once(" forked=").unwrap();
        assert_eq!(
            (note, hash.len()),
            (&*format!("tier=exact predicted_read={read} reported_read={read}"), 64)
        );
    }
    assert_eq!(entries[0]["usage"]["cacheRead"], main.cache_read + main.cache_write);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_switch_stops_the_reply_and_counts_it_in_its_own_session() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    let file = pi.request(json!({ "type": "get_state" })).await["sessionFile"].take();
    pi.request(prompt(&format!("/aside {SLOW}"))).await;
    eventually(async || pi.aside("").await.contains("Slow").then_some(())).await;
    pi.request(json!({ "type": "new_session" })).await;
    assert_eq!(pi.usage_entries().await.len(), 0);
    assert_has(&pi.aside("").await, "there is none yet");
    let saved = std::fs::read_to_string(file.as_str().unwrap()).unwrap();
    assert_eq!(saved.matches(r#""kind":"aside""#).count(), 1);
}

/// Pi holds a message thread for the one login, and a socket for the other.
#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn with_a_login_an_aside_needs_no_consent_and_leaves_pis_chain_alone() {
    for (model, token, parent) in [
        (MESSAGES, CLAUDE_TOKEN, "previous_message_id"),
        ("openai-codex/gpt-6-sol", CHATGPT_TOKEN, "previous_response_id"),
    ] {
        let desk = Desk::new().await;
        desk.world.sim.configure(|options| options.websockets = true);
        let user = &desk.world.user;
        let config = std::fs::read_to_string(user.path("sidewire/config.toml")).unwrap();
        user.write("sidewire/config.toml", config.replace("reuse_login = true", ""));
        let login = json!({ "type": "oauth", "access": token, "refresh": "fake", "expires": FAR_FUTURE });
        user.write(".pi/agent/auth.json", json!({ model.split_once('/').unwrap().0: login }));
        user.write(".pi/agent/models.json", json!({ "providers": {} }));
        let mut pi = desk.pi(model);
        pi.prompt(TASK).await;
        let socket = desk.last().socket;
        let aside = ask_exactly(&desk, &mut pi).await;
        assert!(aside.socket.is_none() && !aside.text().contains(parent));
        let before = desk.requests();
        pi.prompt("Go on").await;
        assert_eq!((desk.requests(), desk.last().socket), (before + 1, socket));
        assert_has(&desk.last().text(), parent);
    }
}
