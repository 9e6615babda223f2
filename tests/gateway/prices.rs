//! `prices`, and rows that get their cost later.

use axum::response::{IntoResponse, Redirect};
use serde_json::{Value, json};
use sidewire_sim::{Api, Sim, Turn};

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, route, serve};
use crate::misses::change_the_day;

const MODEL: &str = "claude-sonnet-9";

fn catalogue(input: f64) -> String {
    json!({MODEL: {"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": input / 1e6,
        "output_cost_per_token": 0.00001, "cache_read_input_token_cost": 1e-7, "cache_creation_input_token_cost": 2.5e-6}})
    .to_string()
}

async fn update(gateway: &Gateway, text: &str) -> crate::common::Output {
    std::fs::write(gateway.file("list.json"), text).unwrap();
    gateway.run(&["prices", "update", "--from", "list.json", "--json"]).await
}

#[tokio::test]
async fn an_unpriced_row_gets_the_cost_that_it_would_have_had_and_then_keeps_it() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let converse = async |model: &str, session: &str| {
        let mut agent =
            Dialogue::with_system(&gateway, Api::Messages, "Monday").header("x-sidewire-session", session);
        agent.fields["model"] = model.into();
        agent.fields["system"][0]["cache_control"]["ttl"] = "1h".into();
        agent = agent.header("authorization", &format!("Bearer {session}"));
        agent.say("one").await;
        change_the_day(&mut agent);
        agent.say("two").await;
        gateway.ask("why?").await;
    };
    converse(MODEL, "a").await;
    let report = gateway.run(&["report"]).await.stdout;
    assert!(
        report.contains("Unpriced: claude-sonnet-9 (3 requests). Run `sidewire prices update`."),
        "{report}"
    );

    assert_eq!(
        update(&gateway, &catalogue(2.0)).await.json(),
        json!({"models": 1, "priced": 3, "unpriced_models": []})
    );
    converse(MODEL, "b").await;
    assert_eq!(update(&gateway, &catalogue(50.0)).await.json()["priced"], 0);
    let dollars =
        |row: &Value| json!([row["cost_usd"], row["miss"]["lost_usd"], row["saved_usd"], row["estimated"]]);
    let rows: Vec<Value> = gateway.rows(6).await.iter().map(dollars).collect();
    assert!(rows[1][1].is_f64() && rows[2][2].is_f64(), "{rows:?}");
    assert_eq!(rows[..3], rows[3..]);
}

#[tokio::test]
async fn each_price_shows_its_source_and_the_users_own_wins() {
    let gateway = Gateway::start(&route("http://127.0.0.1:9")).await;
    let shown = async |model| {
        let price = &gateway.run(&["prices", model, "--json"]).await.json()[0];
        json!([price["source"], price["listed_as"], price["input"]])
    };
    gateway.run(&["prices", MODEL]).await.failed_with("run `sidewire prices update`");
    assert_eq!(shown("anthropic/Claude-Opus-5.6").await, json!(["built_in", "claude-opus-5-6", 4.0]));
    update(&gateway, &format!("\u{feff}{}\r\n", catalogue(2.0))).await.json();
    assert_eq!(shown(MODEL).await, json!(["update", MODEL, 2.0]));
    let offer = json!({"agent": "pi", "url": "http://127.0.0.1:9/v1", "model": MODEL, "rates": [{"input": 3, "output": 4}]});
    gateway.control("/prices", offer).await;
    assert_eq!(shown("up/claude-sonnet-9").await, json!(["agent", "up/claude-sonnet-9", 3.0]));
    gateway.configure("[prices.claude-sonnet-9]\ninput = 5");
    assert_eq!(shown("up/claude-sonnet-9").await, json!(["config", MODEL, 5.0]));
    gateway.configure("[routes.fast]\nurl = 'https://api.groq.com/openai'");
    assert_eq!(shown("fast/openai/gpt-oss-120b").await[1], "groq/openai/gpt-oss-120b");
    let all = gateway.run(&["prices"]).await.stdout;
    assert!(
        all.lines().any(|line| line.starts_with("gpt-6.3-astra ") && line.ends_with("built in (litellm)"))
    );
}

#[tokio::test]
async fn a_catalogue_is_fetched_through_redirects_and_a_bad_one_changes_nothing() {
    let url = serve(async |uri: http::Uri| match uri.path() {
        "/moved" => Redirect::temporary("/list").into_response(),
        "/list" => catalogue(2.0).into_response(),
        _ => http::StatusCode::NOT_FOUND.into_response(),
    });
    let (url, gateway) = (url.await, Gateway::unstarted(""));
    let fetch = async |path| gateway.run(&["prices", "update", "--from", &format!("{url}{path}")]).await;
    assert!(fetch("/moved").await.stdout.contains("Models read: 1."));
    let stored = std::fs::read(gateway.file("prices.tsv")).unwrap();
    fetch("/gone").await.failed_with("404");
    update(&gateway, "<html>").await.failed_with("it is not JSON");
    update(&gateway, "{}").await.failed_with("it has no price");
    gateway.run(&["prices", "update", "--from", "nowhere"]).await.failed_with("cannot read nowhere");
    assert_eq!(std::fs::read(gateway.file("prices.tsv")).unwrap(), stored);
    std::fs::write(gateway.file("prices.tsv"), "notes").unwrap();
    gateway.run(&["prices"]).await.failed_with("delete the file");
    assert_eq!(gateway.run(&["report"]).await.code, Some(0));
}

#[tokio::test]
async fn a_cut_reply_is_a_marked_estimate_and_a_refused_request_is_free() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let agent = Dialogue::new(&gateway, Api::Messages);
    assert_eq!(agent.clone().header("authorization", "").push_user("one").send().await.status(), 401);
    gateway.rows(1).await;
    assert_eq!(gateway.run(&["report", "--json"]).await.json()["total"]["cost_usd"], 0.0);
    sim.script(|_| Turn::text("In many pieces").cut_after(3));
    agent.clone().start("one").await.unwrap().unwrap_err();
    let row = &gateway.rows(2).await[1];
    assert!(row["cost_usd"].as_f64() > Some(0.0) && row["estimated"] == true, "{row}");
    for command in [&["report"][..], &["log"], &["status", "--line"]] {
        let shown = gateway.run(command).await.stdout;
        assert!(shown.split_whitespace().any(|word| word.starts_with('$') && word.ends_with('+')), "{shown}");
    }
}

#[tokio::test]
async fn an_error_after_some_output_is_of_unknown_cost_and_one_before_any_is_free() {
    let error = "data: {\"error\": {\"code\": \"server_error\"}}\n\n";
    for (output, unpriced) in [("", 0), ("data: {\"choices\": [{\"delta\": {\"content\": \"a\"}}]}\n\n", 1)] {
        let gateway = Gateway::to(&serve(async move || format!("{output}{error}")).await).await;
        Dialogue::new(&gateway, Api::Chat).say("one").await;
        gateway.rows(1).await;
        assert_eq!(gateway.run(&["report", "--json"]).await.json()["total"]["unpriced"], unpriced);
        assert_eq!(gateway.conversations().await[0]["account"]["unpriced"], unpriced);
    }
}
