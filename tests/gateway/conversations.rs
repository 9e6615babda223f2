//! Telling conversations apart, and keeping each together, as agents really behave.

use serde_json::{Value, json};
use sidewire_sim::{Api, Sim, Turn};

use crate::aside::set_up;
use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, Output, route};

fn claude(agent: &Dialogue, session: &str) -> Dialogue {
    agent.clone().header("x-claude-code-session-id", session).header("x-claude-code-request-class", "main")
}

/// The text of the request that an aside sends.
async fn forked(sim: &Sim, gateway: &Gateway, args: &[&str]) -> String {
    gateway.run(&[&["ask", "--json", "why?"], args].concat()).await.json();
    sim.exchanges().pop().unwrap().text()
}

fn column<'a>(conversations: &'a [Value], name: &str) -> Vec<&'a str> {
    conversations.iter().map(|conversation| conversation[name].as_str().unwrap()).collect()
}

#[tokio::test]
async fn concurrent_subagents_that_share_a_session_id_are_apart_and_never_the_default() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    let mut parent = claude(&agent, "shared");
    parent.say("the parent's task").await;
    let child = |id| {
        parent.clone().header("x-claude-code-agent-id", id).header("x-claude-code-request-class", "subagent")
    };
    let (mut one, mut two) = (child("one"), child("two"));
    tokio::join!(one.say("child task"), two.say("child task"));

    let conversations = gateway.conversations().await;
    assert_eq!(column(&conversations, "purpose"), ["subagent", "subagent", "main"]);
    assert!(!forked(&sim, &gateway, &[]).await.contains("child task"));
    let prefix = column(&conversations, "id")[0][..8].to_uppercase();
    assert!(forked(&sim, &gateway, &["-c", &prefix]).await.contains("child task"));
    gateway.run(&["ask", "-c", "", "why?"]).await.failed_with("no conversation or session has");
    gateway.run(&["ask", "-c", "zz", "why?"]).await.failed_with("no conversation or session has");
}

#[tokio::test]
async fn an_unknown_clients_chains_are_apart_even_under_one_session_header() {
    let (_sim, gateway, agent) = set_up(Api::Chat).await;
    let mut one = agent.header("x-session-id", "shared");
    let mut two = one.clone();
    for turn in 0..3 {
        one.say(&format!("one {turn}")).await;
        two.say(&format!("two {turn}")).await;
    }
    let conversations = gateway.conversations().await;
    assert_eq!(
        conversations.iter().map(|conversation| &conversation["requests"]).collect::<Vec<_>>(),
        [3, 3]
    );
}

#[tokio::test]
async fn a_rewind_and_a_model_switch_stay_in_the_conversation_and_the_aside_follows() {
    for labelled in [true, false] {
        let (sim, gateway, agent) = set_up(Api::Messages).await;
        let mut agent = if labelled { claude(&agent, "s") } else { agent };
        for text in ["first", "second", "abandoned"] {
            agent.say(text).await;
        }
        agent.history.truncate(4);
        agent.fields["model"] = "claude-opus-5-5".into();
        agent.say("the new branch").await;
        let aside = forked(&sim, &gateway, &[]).await;
        assert!(
            aside.contains("the new branch")
                && aside.contains("claude-opus-5-5")
                && !aside.contains("abandoned")
        );
        assert_eq!(column(&gateway.conversations().await, "model"), ["claude-opus-5-5"]);
    }
}

#[tokio::test]
async fn an_unknown_client_that_drops_the_instructions_between_its_turns_keeps_its_conversation() {
    let (_sim, gateway, mut agent) = set_up(Api::Chat).await;
    for text in ["first", "second", "third"] {
        agent.say(text).await;
        agent.history.push(json!({"role": "system", "content": "Think hard."}));
    }
    agent.history.retain(|entry| entry["content"] != "Think hard.");
    agent.say("the same talk").await;
    assert_eq!(gateway.conversations().await.len(), 1);
}

#[tokio::test]
async fn a_resumed_session_keeps_its_id_under_a_new_gateway() {
    let (_sim, mut gateway, agent) = set_up(Api::Messages).await;
    claude(&agent, "s").say("first").await;
    gateway.run(&["stop"]).await;
    gateway.serve(&[]).await;
    claude(&Dialogue::new(&gateway, Api::Messages), "s").say("resumed").await;
    let rows = gateway.rows(2).await;
    assert_eq!(rows[0]["conversation"], rows[1]["conversation"]);
}

#[tokio::test]
async fn identical_openings_in_two_directories_are_apart_and_ask_prefers_its_own() {
    let (_sim, gateway, _) = set_up(Api::Responses).await;
    let folders = ["app", "app-two"].map(|name| sidewire_os::file::real(gateway.home()).unwrap().join(name));
    for folder in &folders {
        std::fs::create_dir_all(folder.join("src")).unwrap();
        Dialogue::with_system(&gateway, Api::Responses, &format!("<cwd>{}</cwd>", folder.display()))
            .say("hello")
            .await;
    }
    let conversations = gateway.conversations().await;
    for folder in &folders {
        let ask =
            gateway.command(&["ask", "--json", "why?"]).current_dir(folder.join("src")).spawn().unwrap();
        let own =
            conversations.iter().find(|conversation| conversation["directory"] == folder.to_str().unwrap());
        assert_eq!(Output::of(ask).await.json()["conversation"], own.unwrap()["id"]);
    }
    let table = gateway.run(&["status"]).await.stdout;
    assert!(table.contains("gpt-6.2-sol") && table.contains("idle") && table.contains("app-two"), "{table}");
}

#[tokio::test]
async fn a_dropped_reply_leaves_the_observation_and_its_retry_joins_the_conversation() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    agent.say("first").await;
    sim.script(|prompt| {
        Turn::text("one two three").cut_after(if prompt.last_user_text == "dropped" { 4 } else { 999 })
    });
    assert!(agent.start("dropped").await.unwrap().is_err());
    assert_eq!(gateway.rows(2).await[1]["complete"], false);
    assert_eq!(column(&gateway.conversations().await, "state"), ["failed"]);
    sim.script(|_| Turn::text("fine"));
    assert!(!forked(&sim, &gateway, &[]).await.contains("dropped"));
    agent.send().await.text().await.unwrap();
    assert_eq!(column(&gateway.conversations().await, "state"), ["idle"]);
}

#[tokio::test]
async fn an_aside_uses_the_newest_token_that_was_not_refused() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    sim.configure(|options| {
        options.accounts = ["sk-first", "sk-fresh"].map(|key| (key.into(), "me".into())).into()
    });
    let mut agent = claude(&agent, "s");
    agent.say("first").await;
    let helper = agent.header("x-claude-code-request-class", "auxiliary");
    helper.clone().header("authorization", "Bearer sk-fresh").say("a title").await;
    ["sk-first", "sk-wrong"].into_iter().for_each(|key| sim.revoke(key));
    assert_eq!(helper.header("authorization", "Bearer sk-wrong").push_user("x").send().await.status(), 401);
    assert!(!forked(&sim, &gateway, &[]).await.contains("a title"));
    assert_eq!(sim.exchanges().pop().unwrap().headers["authorization"], "Bearer sk-fresh");
}

#[tokio::test]
async fn compaction_drops_the_observation_until_the_next_turn() {
    let (sim, gateway, agent) = set_up(Api::Messages).await;
    let mut agent = claude(&agent, "s");
    agent.say("first").await;
    agent.clone().header("x-claude-code-request-class", "compaction").say("summarise").await;
    gateway.run(&["ask", "why?"]).await.failed_with("was just compacted");
    agent.history.clear();
    agent.say("the summary").await;
    assert!(forked(&sim, &gateway, &[]).await.contains("the summary"));
}

#[tokio::test]
async fn past_the_memory_budget_the_least_recent_conversation_goes() {
    let sim = Sim::start().await;
    let gateway = Gateway::start(&format!("[gateway]\nmemory_mib = 1\n{}", route(&sim.url()))).await;
    let agent = Dialogue::new(&gateway, Api::Messages);
    let mut agents = ["a", "b", "c"].map(|session| claude(&agent, session));
    for (index, text) in
        [(0, "x".repeat(400_000)), (1, "y".repeat(400_000)), (0, "again".into()), (2, "z".repeat(400_000))]
    {
        agents[index].say(&text).await;
    }
    let rows = gateway.rows(4).await;
    assert_eq!(
        column(&gateway.conversations().await, "id"),
        [&rows[3]["conversation"], &rows[0]["conversation"]]
    );
}
