//! The search tools in Pi.

use serde_json::json;
use sidewire_sim::{Alpha, Turn};

use crate::pi_desk::*;

const ALL: &str = "[search]\nenabled = true\nadvanced = true\nalpha = true\n";

/// The model calls the tool that the user names, and repeats its result.
async fn desk(config: &str) -> Desk {
    let desk = Desk::new().await;
    desk.world.configure(config);
    desk.world.sim.script(|prompt| match (prompt.last_user_text.as_str(), prompt.tool_results.last()) {
        ("herons", _) => Turn::text("They wade.").with_search(&["https://example.com/a"]),
        (_, Some(result)) => Turn::text(result),
        ("web_browse", _) => Turn::call("web_browse", json!({ "search_query": [{ "q": "herons" }] })),
        ("web_search", _) => Turn::call("web_search", json!({ "query": "herons" })),
        ("tools", _) => Turn::text(format!("{:?}", prompt.tools)),
        (name, _) => Turn::call(name, json!({ "query": "herons", "blocked_domains": ["b.org"] })),
    });
    desk
}

async fn reply(pi: &mut crate::rpc::Rpc, words: &str) -> String {
    pi.prompt(words).await;
    pi.request(json!({ "type": "get_last_assistant_text" })).await["text"].as_str().unwrap().to_owned()
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn the_three_tools_work_and_stay_as_declared_while_the_cache_holds() {
    let desk = desk(ALL).await;
    let mut pi = desk.pi(RESPONSES);
    assert_has(&reply(&mut pi, "web_search").await, "They wade.\n\nSources:\n- https://example.com/a");
    desk.world.reconfigure("advanced = true", "advanced = false");
    assert_has(&reply(&mut pi, "web_search_advanced").await, "They wade.");
    assert_has(&reply(&mut pi, "web_browse").await, "turn0search0");

    let all = desk.world.sim.exchanges();
    assert!(all.iter().any(|it| it.json()["tools"][0]["filters"]["blocked_domains"] == json!(["b.org"])));
    let turns: Vec<_> = all.iter().filter(|it| it.text().contains("web_search_advanced")).collect();
    assert_eq!(turns.len(), 6);
    for pair in turns.windows(2) {
        assert!(
            pair[1].history.starts_with(&pair[0].history)
                && pair[0].json()["tools"] == pair[1].json()["tools"]
        );
        assert!(pair[1].usage.unwrap().cache_read + 64 > pair[0].usage.unwrap().prompt());
    }
    assert_eq!(pi.entries().await.iter().filter(|entry| entry["kind"] == "search").count(), 2);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_tool_is_offered_only_when_switched_on_and_probed() {
    for (config, offered) in [("", 0), ("[search]\nenabled = true", 1), (ALL, 2)] {
        let desk = desk(config).await;
        desk.world.sim.configure(|options| options.alpha = Alpha::SearchOnly);
        let mut pi = desk.pi(RESPONSES);
        assert_eq!(reply(&mut pi, "tools").await.matches("web_").count(), offered);
        assert_eq!(pi.notices.len(), usize::from(config == ALL));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_on_another_api_the_fallback_is_used_with_pis_own_key() {
    let desk = desk("[search]\nenabled = true\n").await;
    let mut pi = desk.pi(MESSAGES);
    assert_has(&reply(&mut pi, "web_search").await, "under [search] in config.toml");
    desk.world.configure("fallback = 'openai/gpt-5.5'");
    assert_has(&reply(&mut pi, "web_search").await, "They wade.");
    let rows = desk.world.user.json(&["log"]).await;
    let search = rows.iter().find(|row| row["purpose"] == "search").unwrap();
    assert_eq!((&search["model"], &search["conversation"]), (&json!("gpt-5.5"), &rows[0]["conversation"]));
}
