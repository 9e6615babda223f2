//! Asides that a plug-in starts, with a request lent by its host's own client.

use serde_json::json;
use sidewire_api::{Answer, Ask, SessionEvent, SessionEventKind, Tier};
use sidewire_sim::{Api, Turn};

use crate::aside::set_up;
use crate::aside_follow_ups::answer;
use crate::common::Gateway;
use crate::common::dialogue::{APIS, Dialogue};

async fn ask_with_loan(gateway: &Gateway, host: &Dialogue) -> Answer {
    let mut lent = host.clone().header("x-sidewire-loan", "t1").header("authorization", "Bearer sk-fresh");
    lent = lent.header("x-session-id", "fresh-session");
    assert_eq!(lent.push_user("placeholder").send().await.status(), 202);
    let ask = Ask {
        question: "why?".into(),
        session: Some("s1".into()),
        loan: Some("t1".into()),
        ..Ask::default()
    };
    answer(&mut gateway.client().ask(&ask).await.unwrap()).await
}

#[tokio::test]
async fn a_loan_gives_its_credential_and_what_the_wire_has_not_seen_and_nothing_else() {
    let (sim, gateway, agent) = set_up(Api::Responses).await;
    sim.configure(|options| {
        options.accounts.extend(["sk-first", "sk-fresh"].map(|key| (key.into(), "one".into())))
    });
    let mut agent = agent.header("x-sidewire-session", "s1").header("x-session-id", "main-session");
    agent.say(r#"[[call read {"path":"a"}]]"#).await;
    let call = agent.history.last().unwrap()["call_id"].clone();
    agent.history.push(json!({"type": "function_call_output", "call_id": call, "output": "the real result"}));
    agent.push_user("a steer").fields["prompt_cache_key"] = "another".into();
    sim.script(|_| Turn::text("because"));

    let answer = ask_with_loan(&gateway, &agent).await;
    assert_eq!((answer.tier, Some(answer.usage.unwrap().cache_read)), (Tier::Exact, answer.cacheable));
    let [_, aside] = &sim.exchanges()[..] else { panic!("a loan is not sent on") };
    assert_eq!(aside.headers["authorization"], "Bearer sk-fresh");
    assert_eq!(aside.headers["x-session-id"], "main-session");
    let has =
        ["the real result", "a steer", "key-1", "placeholder"].map(|words| aside.text().contains(words));
    assert_eq!(has, [true, true, true, false]);
}

#[tokio::test]
async fn a_follow_up_has_the_credential_of_its_own_loan() {
    let (sim, gateway, agent) = set_up(Api::Responses).await;
    let keys = ["sk-first", "sk-fresh", "sk-later"];
    sim.configure(|options| options.accounts.extend(keys.map(|key| (key.into(), "one".into()))));
    let mut agent = agent.header("x-sidewire-session", "s1");
    agent.say("hello").await;
    let first = ask_with_loan(&gateway, &agent).await;

    let mut lent = agent.header("x-sidewire-loan", "t2").header("authorization", "Bearer sk-later");
    assert_eq!(lent.push_user("placeholder").send().await.status(), 202);
    let ask =
        Ask { question: "and?".into(), aside: Some(first.aside), loan: Some("t2".into()), ..Ask::default() };
    answer(&mut gateway.client().ask(&ask).await.unwrap()).await;
    assert_eq!(sim.exchanges()[2].headers["authorization"], "Bearer sk-later");
}

#[tokio::test]
async fn without_a_usable_observation_the_loan_is_sent_as_rebuilt() {
    for api in APIS {
        let (sim, gateway, agent) = set_up(api).await;
        let mut agent = agent.header("x-sidewire-session", "s1");
        let unseen = ask_with_loan(&gateway, &agent).await;
        assert_eq!(unseen.tier, Tier::Rebuilt);
        assert!(unseen.reason.unwrap().contains("has seen no request"));
        assert_eq!(sim.exchanges()[0].headers["x-session-id"], "s1");
        assert!(gateway.conversations().await.is_empty());

        for (kind, reason) in
            [(SessionEventKind::Compacted, "compacted"), (SessionEventKind::Moved, "another branch")]
        {
            agent.clone().say("the old branch").await;
            gateway
                .client()
                .session_event(&SessionEvent { session: "s1".into(), kind, directory: None, launch: None })
                .await
                .unwrap();
            assert!(ask_with_loan(&gateway, &agent).await.reason.unwrap().contains(reason));
            assert!(!sim.exchanges().pop().unwrap().text().contains("the old branch"));
        }

        agent.clone().say("hello").await;
        agent.url = agent.url.replace("/v1/", "/v2/");
        assert!(ask_with_loan(&gateway, &agent).await.reason.unwrap().contains("endpoint has changed"));
    }
}

#[tokio::test]
async fn a_fork_that_fails_its_check_is_never_sent() {
    let (sim, gateway, agent) = set_up(Api::Chat).await;
    let host = agent.header("x-sidewire-session", "s1");
    let mut marked = host.clone();
    let part = json!({"type": "text", "text": "a marked part", "cache_control": {"type": "ephemeral"}});
    marked.history.extend(vec![json!({"role": "user", "content": [part]}); 5]);
    marked.say("hello").await;

    gateway.run(&["ask", "why?"]).await.failed_with("cache markers");
    let answer = ask_with_loan(&gateway, &host).await;
    assert_eq!(answer.tier, Tier::Rebuilt);
    assert!(answer.reason.unwrap().contains("cache markers"));
    let [_, aside] = &sim.exchanges()[..] else { panic!("only the rebuilt request is sent") };
    assert!(!aside.text().contains("a marked part"));
}

#[tokio::test]
async fn a_rebuilt_aside_has_the_sessions_cache_key_and_reads_what_they_share() {
    let (sim, gateway, agent) = set_up(Api::Responses).await;
    let mut agent = agent.header("x-sidewire-session", "s1").header("x-session-id", "main-session");
    agent = agent.header("authorization", "Bearer sk-fresh");
    agent.fields["model"] = "gpt-5.4".into();
    agent.clone().say("the old history").await;
    let event = SessionEvent {
        session: "s1".into(),
        kind: SessionEventKind::Compacted,
        directory: None,
        launch: None,
    };
    gateway.client().session_event(&event).await.unwrap();
    agent.fields["prompt_cache_key"] = "the-plug-ins-own".into();

    let answer = ask_with_loan(&gateway, &agent).await;
    let sent = sim.exchanges().pop().unwrap();
    assert_eq!((answer.tier, &sent.json()["prompt_cache_key"]), (Tier::Rebuilt, &json!("key-1")));
    assert_eq!(sent.headers["x-session-id"], "main-session");
    assert!(answer.usage.unwrap().cache_read > 1500, "{:?}", answer.usage);
}
