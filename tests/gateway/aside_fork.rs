//! A question that the agent's own process sends. The test plays that process.

use std::time::Duration;

use serde_json::json;
use sidewire_api::{Ask, AskEvent, Decision, Events, ForkJob, Tier, Verdict};
use sidewire_sim::{Api, Sim, Turn};

use crate::aside::set_up;
use crate::aside_follow_ups::answer;
use crate::aside_sessions::{TYPED, session};
use crate::common::dialogue::{APIS, Dialogue};
use crate::common::{Gateway, route, within};
use crate::launched::Lines;

const LOGIN: &str = "Bearer sk-ant-oat01-first";

struct Fork {
    events: Events<AskEvent>,
    agent: Dialogue,
    job: ForkJob,
    _held: (Events<ForkJob>, Lines),
}

/// A session with a subscription login.
async fn subscribed(api: Api) -> (Sim, Gateway, Dialogue) {
    let (sim, gateway, agent) = set_up(api).await;
    let (running, claude) = session(&gateway, "s1", gateway.home(), TYPED).await;
    // It runs for as long as the gateway does.
    std::mem::forget(running);
    let url = agent.url.replace("/up/", "/@s1/up/");
    let mut agent = Dialogue { url, headers: claude.headers, ..agent }.header("authorization", LOGIN);
    agent.fields["metadata"] = json!({"user_id": r#"{"account_uuid":"ada"}"#});
    agent.say("hello").await;
    (sim, gateway, agent)
}

async fn fork(gateway: &Gateway, session: &Dialogue, interactive: bool) -> Fork {
    let ask = Ask {
        question: "why?".into(),
        session: Some("s1".into()),
        can_fork: true,
        interactive,
        ..Ask::default()
    };
    let mut events = gateway.client().ask(&ask).await.unwrap();
    let Some(AskEvent::Question { fork: Some(ticket), .. }) = events.next().await.unwrap() else {
        panic!("no fork")
    };
    let mut question = gateway.client().forks().take(&ticket).await.unwrap();
    assert!(gateway.client().forks().take(&ticket).await.is_err(), "a job is given out once");
    let job = question.next().await.unwrap().unwrap();
    let launch = json!({"id": ticket, "agent": "claude", "directory": "/", "fork": true});
    let mut attachment = Lines::open(gateway, "/launches", launch).await;
    attachment.next().await;
    let mut agent = session.clone();
    agent.url = format!("{}/@{ticket}{}", gateway.url, session.url.split_once("@s1").unwrap().1);
    agent.push_user(&job.prompt);
    Fork { events, agent, job, _held: (question, attachment) }
}

/// The events that end the question or wait for the user, up to the first of those.
async fn outcome(events: &mut Events<AskEvent>) -> AskEvent {
    loop {
        let event = within(events.next()).await.unwrap().unwrap();
        if matches!(
            event,
            AskEvent::Done { .. }
                | AskEvent::Failed { .. }
                | AskEvent::Permission(_)
                | AskEvent::Notice { .. }
        ) {
            return event;
        }
    }
}

#[tokio::test]
async fn the_agent_gets_only_calls_that_read_and_never_the_answer() {
    for api in APIS {
        let (sim, gateway, session) = subscribed(api).await;
        let Fork { mut events, agent, job, _held } = fork(&gateway, &session, false).await;
        assert_eq!(job.arguments, ["--tools", "Read"]);
        sim.script(|_| {
            Turn::call("read", json!({"path": "a"})).and_call("bash", json!({"command": "touch x"}))
        });
        let reply = agent.send().await.text().await.unwrap();
        assert!(reply.contains(r#""name":"read""#) && reply.contains("not_run_use_one_plain"), "{reply}");
        assert!(!reply.contains(r#""name":"bash""#), "{reply}");

        sim.script(|_| Turn::text("because"));
        assert!(!agent.send().await.text().await.unwrap().contains("because"));
        let answer = answer(&mut events).await;
        assert_eq!((answer.tier, answer.answer.as_str()), (Tier::Agent, "because"));
        assert_eq!(Some(answer.usage.unwrap().cache_read), answer.cacheable, "{api:?}");
        assert_eq!(sim.exchanges()[2].json(), agent.body());
        assert_eq!((agent.send().await.status().as_u16(), sim.exchanges().len()), (400, 4));
        let rows = gateway.rows(4).await;
        assert!(
            rows[2..]
                .iter()
                .all(|row| row["purpose"] == "aside" && row["conversation"] == rows[1]["conversation"])
        );
        assert_eq!(gateway.conversations().await[0]["requests"], 2);
    }
}

#[tokio::test]
async fn nothing_goes_to_another_host_or_account_also_after_a_restart() {
    let (sim, mut gateway, session) = subscribed(Api::Messages).await;
    let other = Sim::start().await;
    gateway.run(&["stop"]).await;
    gateway.configure(&format!("{}[routes.other]\nurl = \"{}\"", route(&sim.url()), other.url()));
    gateway.serve(&[]).await;
    let renewed = "Bearer sk-ant-oat01-renewed";
    for (path, login, account, refusal) in [
        ("/other/", LOGIN, "ada", Some(format!("would go to {}", other.url()))),
        (
            "/up/",
            "Bearer sk-key",
            "ada",
            Some("it has an API key, and the session had a Claude login".into()),
        ),
        ("/up/", renewed, "bob", Some("another account's login".into())),
        ("/up/", renewed, "", Some("nothing says whether that is of the same account".into())),
        ("/up/", renewed, "ada", None),
    ] {
        let Fork { mut events, agent, _held, .. } = fork(&gateway, &session, false).await;
        let mut agent =
            Dialogue { url: agent.url.replace("/up/", path), ..agent }.header("authorization", login);
        agent.fields["metadata"]["user_id"] = json!({"account_uuid": account}).to_string().into();
        agent.send().await;
        match (outcome(&mut events).await, &refusal) {
            (AskEvent::Failed { message }, Some(words)) => assert!(message.contains(words), "{message}"),
            (AskEvent::Done { .. }, None) => {}
            (event, _) => panic!("{event:?}"),
        }
        assert_eq!((sim.exchanges().len(), other.exchanges().len()), (2 + usize::from(refusal.is_none()), 0));
    }
}

#[tokio::test]
async fn a_fork_that_would_miss_a_large_cache_is_put_to_the_user_first() {
    let (sim, gateway, mut session) = subscribed(Api::Messages).await;
    session.say(&"word ".repeat(40_000)).await;
    let Fork { mut events, mut agent, _held, .. } = fork(&gateway, &session, true).await;
    agent.fields["tools"].as_array_mut().unwrap().pop();
    let refusing = async {
        let AskEvent::Permission(asked) = outcome(&mut events).await else { panic!("nobody is asked") };
        assert!(
            asked.text.contains("in its tools") && asked.text.contains("at API prices more"),
            "{}",
            asked.text
        );
        gateway
            .client()
            .decide(&Decision { id: asked.id, verdict: Verdict::Deny, reason: None })
            .await
            .unwrap();
    };
    tokio::join!(agent.send(), refusing);
    assert!(matches!(outcome(&mut events).await, AskEvent::Failed { .. }));
    assert_eq!(sim.exchanges().len(), 3);
}

#[tokio::test]
async fn an_expired_cache_is_priced_before_the_question_goes() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say(&"word ".repeat(40_000)).await;
    assert!(!gateway.run(&["ask", "why?"]).await.stderr.contains("cold"));
    gateway.configure(&format!("{}cache_lifetime = '1ms'", route(&sim.url())));
    tokio::time::sleep(Duration::from_millis(2)).await;
    sim.advance(Duration::from_hours(1));

    let output = gateway.run(&["ask", "--json", "why?"]).await;
    let rows = gateway.rows(3).await;
    let extra = rows[2]["cost_usd"].as_f64().unwrap() - rows[1]["cost_usd"].as_f64().unwrap();
    assert!(output.stderr.contains("it has expired. Sending 51,9"), "{}", output.stderr);
    assert!(output.stderr.contains(&format!("about ${extra:.2} more")), "{extra} {}", output.stderr);
}

#[tokio::test]
async fn an_agent_that_is_not_installed_is_named() {
    let (sim, gateway, _) = subscribed(Api::Messages).await;
    gateway
        .run(&["ask", "why?"])
        .await
        .failed_with("Claude Code did not answer: sidewire: cannot run claude");
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
async fn a_secret_is_withheld_and_so_is_any_read_once_the_sessions_rules_are_lost() {
    let (sim, mut gateway, session) = subscribed(Api::Messages).await;
    for (path, restarts, runs) in
        [(".env", false, false), ("../a", false, false), ("a", false, true), ("a", true, false)]
    {
        if restarts {
            gateway.run(&["stop"]).await;
            gateway.serve(&[]).await;
        }
        let Fork { agent, _held, .. } = &fork(&gateway, &session, false).await;
        sim.script(move |_| Turn::call("read", json!({"path": path})));
        let reply = agent.send().await.text().await.unwrap();
        assert_eq!(
            [reply.contains(r#""name":"read""#), reply.contains("may_not_read")],
            [runs, !runs],
            "{path}"
        );
    }
}

#[tokio::test]
async fn the_hook_behind_the_gateway_blocks_all_but_reads() {
    let gateway = Gateway::unstarted("");
    let bash = |command| json!({"tool_name": "Bash", "tool_input": {"command": command}}).to_string();
    for (input, code) in [(bash("cat a"), 0), (bash("touch a"), 2), ("no JSON".into(), 2)] {
        std::fs::write(gateway.file("input"), &input).unwrap();
        let mut guard = gateway.command(&["internal", "guard"]);
        let status =
            guard.stdin(std::fs::File::open(gateway.file("input")).unwrap()).output().await.unwrap().status;
        assert_eq!(status.code(), Some(code), "{input}");
    }
}

#[tokio::test]
async fn an_output_limit_that_fills_the_window_is_halved_and_a_sockets_notes_are_left_out() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let tools = json!([{ "type": "function", "function": { "name": "bash", "parameters": {} } }]);
    let messages = [("system", "Use `tools.agents`."), ("user", "Hi")]
        .map(|(role, text)| json!({ "role": role, "content": text }));
    let body = json!({ "model": "mistral-medium", "max_tokens": 9000, "tools": tools, "messages": messages, "initiator": "user" });
    let request =
        crate::common::http().post(format!("{}/up/v1/chat/completions", gateway.url)).bearer_auth("sk-fake");
    let request =
        request.header("user-agent", "mistral-client-python/Mistral-Vibe/3").header("x-affinity", "s");
    request.json(&body).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    gateway.ask("Why?").await;
    let aside = sim.exchanges().pop().unwrap().json();
    assert_eq!((&aside["max_tokens"], aside.get("initiator")), (&4500.into(), None));
}
