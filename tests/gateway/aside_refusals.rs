//! When there is no answer, `ask` says what happened and what to do.

use sidewire_sim::{Api, Turn};

use crate::aside::set_up;
use crate::common::{Gateway, route};

#[tokio::test]
async fn with_no_gateway_or_nothing_observed_it_points_at_run() {
    Gateway::unstarted("").run(&["ask", "why?"]).await.failed_with("sidewire run AGENT");
    let (_sim, gateway, agent) = set_up(Api::Chat).await;
    gateway.run(&["ask", "why?"]).await.failed_with("has seen no conversation");
    agent.post().body("[1]").send().await.unwrap();
    gateway.run(&["ask", "why?"]).await.failed_with("not understood, because it is not a JSON object");
    gateway.run(&["ask", " "]).await.failed_with("the question is empty");
}

#[tokio::test]
async fn a_refused_credential_and_a_provider_error_are_named() {
    let (sim, gateway, mut agent) = set_up(Api::Responses).await;
    agent.say("hello").await;
    sim.script(|_| Turn::error(400, "bad_thing", "no such thing"));
    gateway.run(&["ask", "why?"]).await.failed_with("(status 400, bad_thing): no such thing");
    sim.revoke("sk-first");
    gateway.run(&["ask", "why?"]).await.failed_with("refused the conversation's credential (status 401");
    let rows = gateway.rows(3).await;
    assert_eq!((&rows[2]["purpose"], &rows[2]["status"]), (&"aside".into(), &401.into()));
}

#[tokio::test]
async fn a_subscription_login_is_reused_only_with_consent() {
    let logins = [
        (Api::Messages, "authorization", "Bearer sk-ant-oat01-x"),
        (Api::Responses, "chatgpt-account-id", "a"),
    ];
    for (api, name, value) in logins {
        let (sim, gateway, agent) = set_up(api).await;
        agent.header(name, value).say("hello").await;
        let refusal = gateway.run(&["ask", "why?"]).await;
        refusal.failed_with("terms may restrict");
        refusal.failed_with("reuse_login = true");
        assert_eq!(sim.exchanges().len(), 1);
        gateway.configure(&(route(&sim.url()) + "reuse_login = true\n"));
        assert_eq!(gateway.ask("why?").await["tier"], "exact");
        assert_eq!(sim.exchanges()[1].headers[name], value);
    }
}

#[tokio::test]
async fn a_warm_up_never_becomes_the_observation() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello [[say the real reply]]").await;
    agent.history.pop();
    agent.fields["max_tokens"] = 1.into();
    agent.send().await.text().await.unwrap();
    gateway.ask("why?").await;
    assert_eq!(sim.exchanges()[2].json()["max_tokens"], 4096);
    assert_eq!(gateway.rows(3).await[1]["purpose"], "warm");
}
