//! DSH through the gateway: purposes, the switch, errors, asides and search.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use sidewire_sim::{Exchange, Turn};

use crate::common::eventually;
use crate::dsh_desk::*;
use crate::pi_desk::assert_has;
use crate::proof::{QUESTION, TASK};
use crate::user::{succeed, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_headless_task_has_its_purposes_and_an_aside_on_it_reads_the_cache() {
    for model in [RESPONSES, MESSAGES, CHAT] {
        let desk = Desk::new("host").await;
        let output = succeed(&mut desk.headless(model, TASK)).await;
        assert_eq!((text(&output.stdout).trim(), text(&output.stderr).trim()), (FACT, ""));
        let rows = desk.world.user.json(&["log"]).await;
        assert_eq!(rows.iter().filter(|row| row["purpose"] == "auxiliary").count(), 1, "{rows:?}");
        assert!(rows.iter().all(|row| row["agent"] == "dsh"));
        assert_eq!(desk.purposes().await, ["main", "main"]);

        let prompt = desk.last().usage.unwrap().prompt();
        let answer = &desk.world.user.json(&["ask", QUESTION]).await[0];
        assert_eq!((&answer["answer"], &answer["tier"]), (&json!(ANSWER), &json!("exact")));
        assert!(answer["usage"]["cache_read"].as_u64().unwrap() + 64 > prompt, "{model}: {answer}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_subagent_is_a_conversation_of_its_own() {
    let desk = Desk::new("host").await;
    let gate = desk.gate.clone();
    desk.world.sim.script(move |prompt| match prompt.rounds {
        0 if !prompt.tools.is_empty() && prompt.text.contains("Hand it over") => {
            Turn::call("subagent_fork", json!({ "description": "Read", "prompt": "Go on" }))
        }
        _ => model(prompt, &gate),
    });
    succeed(&mut desk.headless(RESPONSES, "Hand it over")).await;
    assert_eq!(desk.purposes().await, ["main", "subagent", "main"]);
    let sessions = desk.world.user.json(&["report", "--by", "session"]).await.remove(0)["groups"].take();
    assert_eq!(json!([sessions[0]["subagent_requests"], sessions[1]]), json!([1, null]), "{sessions}");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_the_switch_needs_no_restart_keeps_the_cache_and_is_remembered() {
    let desk = Desk::new("host").await;
    let mut dsh = desk.open(RESPONSES, "new").await;
    dsh.prompt(TASK).await;
    let on = desk.last();
    assert_has(&dsh.command("/sidewire OFF").await, "is off");
    dsh.prompt("Go on").await;
    let off = desk.last();
    assert_eq!(desk.purposes().await.len(), 2);
    assert_eq!(identity(&on), identity(&off));
    let passed =
        off.headers.iter().filter(|(name, _)| !["connection", "content-length"].contains(&name.as_str()));
    passed.for_each(|(name, value)| assert_eq!(on.headers.get(name), Some(value)));
    assert!(off.usage.unwrap().cache_read + 64 > on.usage.unwrap().prompt());
    assert_has(&dsh.order(json!({ "command": "/aside Why?" })).await["result"].to_string(), "switched off");

    dsh.command("/sidewire on").await;
    dsh.prompt("Go on").await;
    assert_eq!(desk.purposes().await.len(), 3);

    dsh.command("/sidewire off").await;
    dsh.quit().await;
    succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    succeed(&mut desk.headless(RESPONSES, TASK)).await;
    assert!(desk.world.user.home().running().is_none());
}

/// What ties a request on Responses to its session's cache.
pub fn identity(request: &Exchange) -> [String; 3] {
    let header = |name| request.headers[name].to_str().unwrap().to_owned();
    let key = request.json()["prompt_cache_key"].as_str().unwrap().to_owned();
    [header("session_id"), header("x-client-request-id"), key]
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_dsh_retries_a_throttled_request_itself() {
    let desk = Desk::new("native").await;
    let (gate, turns) = (desk.gate.clone(), AtomicUsize::new(0));
    desk.world.sim.script(move |prompt| {
        if !prompt.tools.is_empty() && turns.fetch_add(1, Ordering::Relaxed) == 0 {
            return Turn::error(429, "rate_limit_error", "Slow down.");
        }
        model(prompt, &gate)
    });
    let mut dsh = desk.open(RESPONSES, "new").await;
    dsh.prompt("Go on").await;
    assert_eq!(desk.requests().iter().map(|it| it.status).collect::<Vec<_>>(), [429, 200]);
    assert_eq!(dsh.events("llm/retry")[0]["failure"]["code"], "RATE_LIMIT");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_aside_is_exact_and_stays_out_of_the_log_until_it_is_sent_back() {
    for model in [RESPONSES, MESSAGES, CHAT] {
        let desk = Desk::new("host").await;
        let mut dsh = desk.open(model, "new").await;
        dsh.prompt(TASK).await;
        dsh.order(json!({ "start": SLOW })).await;
        eventually(async || desk.requests().pop().filter(|last| last.text().contains(SLOW))).await;

        let command = format!("/aside {QUESTION}");
        let state = dsh.order(json!({ "command": command, "choices": [{ "custom": "And then?" }] })).await;
        assert_eq!(state["shown"].as_array().unwrap().len(), 2, "{}", state["result"]);
        for shown in state["shown"].as_array().unwrap() {
            assert_eq!(shown["detail"], ANSWER);
            assert_has(shown["header"].as_str().unwrap(), "exact");
        }
        desk.gate.open();
        dsh.prompt("Go on").await;
        for text in [dsh.state["log"].to_string(), desk.last().text().to_string()] {
            assert!(![QUESTION, ANSWER, "And then?"].iter().any(|words| text.contains(words)));
        }

        dsh.order(json!({ "command": command, "choices": [{ "selected": ["Send back"] }] })).await;
        eventually(async || dsh.order(json!({})).await["log"].to_string().contains(ANSWER).then_some(()))
            .await;
        assert_eq!(dsh.events("turn/start").len(), 3);
        dsh.prompt("Go on").await;
        assert_has(&desk.last().text(), "<side-conversation>");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn web_search_is_hosted_once_it_is_enabled_with_the_same_tools_and_a_longer_deadline() {
    let desk = Desk::new("host").await;
    // No search could finish within DSH's own deadline.
    let hasty = json!({ "id": "tool-web", "config": { "fetch": false, "searchTimeoutMs": 1 } });
    desk.world.configure("[search]\nenabled = true\n");
    succeed(desk.dsh(true, "--profile headless", RESPONSES, &[hasty]).arg(SEARCH)).await;
    assert_eq!(desk.purposes().await, ["main", "search", "main"]);
    let [first, search, last] = &desk.requests()[..] else { panic!() };
    assert_eq!((&search.json()["model"], &search.json()["store"]), (&json!("gpt-6-sol"), &json!(false)));
    assert!(search.text().contains("grey herons") && !search.text().contains(SEARCH));
    assert_ne!(search.json()["prompt_cache_key"], first.json()["prompt_cache_key"]);
    let result = last.json()["input"].as_array().unwrap().last().unwrap()["output"].to_string();
    assert!(result.contains("They wade.") && result.contains("https://example.com/herons"), "{result}");

    let mut dsh = desk.open(RESPONSES, "new").await;
    let mut searched_at = async |model: &str| {
        dsh.order(json!({ "model": model })).await;
        dsh.prompt(SEARCH).await;
        desk.requests().into_iter().nth_back(1).unwrap().path
    };
    assert_eq!(searched_at(MESSAGES).await, "/own-search/messages");
    desk.world.configure("fallback = \"openai/gpt-6-luna\"\n");
    assert_eq!(searched_at(MESSAGES).await, "/openai/v1/responses");
    desk.world.reconfigure("enabled = true", "enabled = false");
    assert_eq!(searched_at(RESPONSES).await, "/own-search/messages");
    assert_eq!(desk.last().json()["tools"], first.json()["tools"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_advanced_search_and_browsing_are_declared_from_the_first_request_and_stay() {
    let desk = Desk::new("host").await;
    desk.world.configure("[search]\nenabled = true\nadvanced = true\nalpha = true\n");
    desk.world.sim.script(|prompt| match prompt.rounds {
        _ if prompt.tools.is_empty() => Turn::text("A title"),
        _ if prompt.tools == ["web_search"] => {
            Turn::text("They wade.").with_search(&["https://example.com/a"])
        }
        0 => Turn::call("web_search_advanced", json!({ "query": "herons", "blocked_domains": ["b.org"] }))
            .and_call("web_browse", json!({ "search_query": [{ "q": "herons" }] })),
        _ => Turn::text(prompt.tool_results.join(" ")),
    });
    let mut dsh = desk.open(RESPONSES, "new").await;
    dsh.prompt(SEARCH).await;
    let results = json!(dsh.events("tool/result")).to_string();
    ["They wade.", "https://example.com/a", "turn0search0"].iter().for_each(|it| assert_has(&results, it));
    assert!(
        desk.requests().iter().any(|it| it.json()["tools"][0]["filters"]["blocked_domains"][0] == "b.org")
    );
    assert!(!desk.world.sim.exchanges().iter().any(|it| it.text().contains(r#""Search.""#)));
    desk.world.reconfigure("advanced = true", "advanced = false");
    dsh.prompt(SEARCH).await;
    assert_eq!(dsh.events("request/header").len(), 1);

    // A new session has the new settings. On another API, browsing needs the fallback, which gets DSH's key.
    for (config, has_browse) in [("", false), ("fallback = \"openai/gpt-6-luna\"\n", true)] {
        desk.world.configure(config);
        dsh.order(json!({ "model": MESSAGES, "open": "new" })).await;
        dsh.prompt(SEARCH).await;
        let tools = desk.last().json()["tools"].to_string();
        assert_eq!(
            (tools.contains("web_search_advanced"), tools.contains("web_browse")),
            (false, has_browse)
        );
    }
}
