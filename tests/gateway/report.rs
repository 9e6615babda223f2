//! `report` in its four forms.

use serde_json::{Value, json};
use sidewire_api::{Finding, Home, Miss, Row, Usage};
use sidewire_gateway::sink::ledger::Ledger;
use sidewire_sim::Api;

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, Output};

const HOSTILE: &str = "=cmd|<script>alert(1)</script>\",\u{1b}[2J";

fn ledger() -> Gateway {
    let gateway = Gateway::unstarted("");
    let row = |time: &str, model: &str, cost_usd| Row {
        time: time.parse().unwrap(),
        purpose: "main".into(),
        api: Some("chat".into()),
        model: Some(model.into()),
        directory: Some(HOSTILE.into()),
        usage: Some(Usage { input: 10, cache_read: 75, cache_write: 15, output: 5 }),
        cost_usd,
        ..Row::default()
    };
    let finding = Finding { cause: "expiry".into(), ..Finding::default() };
    let miss = Some(Miss { finding, lost_tokens: 9, lost_usd: Some(0.5), diagnosis: None });
    let ledger = Ledger::open(&Home::at(gateway.home()));
    for row in [
        Row { miss, ..row("2026-12-01T18:20:00Z", "a", Some(1.0)) },
        Row { purpose: "aside".into(), saved_usd: Some(3.0), ..row("2026-12-01T18:40:00Z", "a", Some(2.0)) },
        Row {
            purpose: "compaction".into(),
            saved_usd: Some(4.0),
            ..row("2026-12-03T00:00:00Z", "b", Some(8.0))
        },
        row("2026-12-03T01:00:00Z", HOSTILE, None),
    ] {
        ledger.record(row);
    }
    gateway
}

async fn report(gateway: &Gateway, flags: &str) -> Output {
    let args: Vec<_> = ["report"].into_iter().chain(flags.split_whitespace()).collect();
    Output::of(gateway.command(&args).env("TZ", "IST-5:30").spawn().unwrap()).await
}

fn column(report: &Value, key: &str) -> Value {
    report["groups"].as_array().unwrap().iter().map(|group| group[key].clone()).collect()
}

#[tokio::test]
async fn sums_are_split_by_local_day_or_by_name_and_an_unknown_price_is_not_zero() {
    let gateway = ledger();
    let days = report(&gateway, "--json").await.json();
    assert_eq!(column(&days, "key"), json!(["2026-12-01", "2026-12-02", "2026-12-03"]));
    let total = &days["total"];
    let keys = ["cost_usd", "hit_rate", "lost_usd", "saved_by_asides_usd", "saved_by_compaction_usd"];
    assert_eq!(keys.map(|key| total[key].as_f64().unwrap()), [11.0, 0.75, 0.5, 3.0, 4.0]);
    assert_eq!((&days["causes"][0]["cause"], &total["unpriced"]), (&json!("expiry"), &json!(1)));
    assert_eq!(
        column(&report(&gateway, "--json --by Model").await.json(), "cost_usd"),
        json!([8.0, 3.0, null])
    );
    for (since, requests) in [("2026-12-02", 3), ("2026-12-02T00:00:00Z", 2), ("1ms", 0), ("forever", 4)] {
        assert_eq!(
            report(&gateway, &format!("--json --since {since}")).await.json()["total"]["requests"],
            requests
        );
    }
    report(&gateway, "--since soon").await.failed_with("like 7d");
    assert!(report(&Gateway::unstarted(""), "").await.stdout.contains("no such requests"));
}

#[tokio::test]
async fn a_span_may_be_named_and_its_last_day_is_included() {
    let gateway = ledger();
    let requests = async |flags| report(&gateway, flags).await.json()["total"]["requests"].take();
    assert_eq!(requests("--json --until 2026-12-01").await, 1);
    assert_eq!(requests("--json --since 2026-12-02 --until 2026-12-02").await, 1);
    assert_eq!(requests("--json --until 2026-12-03T01:00:00Z").await, 3);
    assert_eq!(requests("--json --until 2026-12-03T05:31").await, 3);
    report(&gateway, "--since 2026-12-03 --until 2026-12-01").await.failed_with("later than --since");
    for (word, days) in [("Today", 1..=1), ("yesterday", 1..=1), ("week", 7..=7), ("month", 28..=31)] {
        let before = jiff::Timestamp::now();
        let found = report(&gateway, &format!("--json --since {word} --until {word}")).await.json();
        let [since, until] =
            ["since", "until"].map(|key| found[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        assert!(days.contains(&(until.duration_since(since).as_hours() / 24)), "{found}");
        assert!(since.to_string().ends_with("T18:30:00Z") && since <= jiff::Timestamp::now(), "{found}");
        assert_eq!(
            until > jiff::Timestamp::now() || (word != "yesterday" && until > before),
            word != "yesterday"
        );
    }
}

#[tokio::test]
async fn a_session_has_its_agents_id_and_all_of_its_subagents() {
    let sim = sidewire_sim::Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let senders: [&[(&str, &str)]; 7] = [
        &[("x-claude-code-session-id", "claude-1")],
        &[("x-claude-code-session-id", "claude-1"), ("x-claude-code-agent-id", "explore")],
        &[("x-opencode-session-id", "ses_1")],
        &[("x-opencode-session-id", "ses_2"), ("x-opencode-parent-session-id", "ses_1")],
        &[("x-opencode-session-id", "ses_3"), ("x-opencode-parent-session-id", "ses_2")],
        &[
            ("originator", "codex"),
            ("thread-id", "t2"),
            ("x-codex-parent-thread-id", "t1"),
            ("x-openai-subagent", "a"),
        ],
        &[("x-session-id", "shared by a script")],
    ];
    for headers in senders {
        let agent = Dialogue::new(&gateway, Api::Messages);
        headers.iter().fold(agent, |agent, (name, value)| agent.header(name, value)).say("one").await;
    }
    let script = gateway.rows(7).await[6]["conversation"].clone();
    let found = report(&gateway, "--json --by session").await.json();
    let group = |key: &Value| {
        let group = found["groups"].as_array().unwrap().iter().find(|group| group["key"] == *key).unwrap();
        json!([group["agent"], group["requests"], group["subagent_requests"]])
    };
    let expected = json!([["claude", 2, 1], ["opencode", 3, 2], ["codex", 1, 1], [null, 1, 0]]);
    assert_eq!(
        json!([json!("claude-1"), json!("ses_1"), json!("t1"), script].each_ref().map(group)),
        expected
    );
    assert_eq!(report(&gateway, "--csv --by purpose").await.stdout.lines().count(), 3);
}

#[tokio::test]
async fn the_chart_has_a_bar_for_each_period_that_suits_the_span_and_each_miss_its_remedy() {
    let gateway = ledger();
    for (flags, period, bars) in
        [("--until 2026-12-02", "minute", 21), ("", "hour", 32), ("--until 2026-12-01", "minute", 12)]
    {
        let page = report(&gateway, &format!("--html {flags}")).await.stdout;
        assert!(
            page.contains(&format!("Spent, for each {period}<"))
                && page.contains("<code>sidewire warm</code>")
        );
        assert_eq!(page.matches("class=\"period\"").count(), bars, "{flags}");
    }
}

#[tokio::test]
async fn a_name_stays_text_in_the_table_the_csv_and_the_page() {
    let gateway = ledger();
    let table = report(&gateway, "--by model").await.stdout;
    assert!(table.contains("$11.00+") && table.contains("unpriced") && !table.contains('\u{1b}'), "{table}");
    let csv = report(&gateway, "--csv --by project").await.stdout;
    assert_eq!(
        csv.lines().nth(1),
        Some(
            r#""'=cmd|<script>alert(1)</script>"",[2J",4,1,40,300,60,20,11.0,0.75,1,9,0.5,3.0,4.0,0,0,0,0.0,0.0"#
        )
    );
    let page = report(&gateway, "--html").await.stdout;
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("http:"));
    report(&gateway, "--html page.html").await;
    assert_eq!(std::fs::read_to_string(gateway.file("page.html")).unwrap(), page.trim_end());
}

#[tokio::test]
async fn a_page_replaces_only_an_earlier_report() {
    let gateway = ledger();
    let released = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" \
        content=\"width=device-width, initial-scale=1\"><meta http-equiv=\"Content-Security-Policy\" \
        content=\"default-src 'none'; style-src 'unsafe-inline'\"><title>sidewire report</title><style>";
    let page = report(&gateway, "--html").await.stdout;
    let others = "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\"><title>Home</title>";
    for (old, is_replaced) in [(released, true), (&page, true), ("", true), (others, false), ("notes", false)]
    {
        std::fs::write(gateway.file("page.html"), old).unwrap();
        let output = report(&gateway, "--html page.html").await;
        let new = std::fs::read_to_string(gateway.file("page.html")).unwrap();
        if is_replaced {
            assert_eq!((output.code, &*new), (Some(0), page.trim_end()));
        } else {
            output.failed_with("is not a sidewire report");
            assert_eq!(new, old);
        }
    }
}

#[tokio::test]
async fn an_aside_saves_the_input_price_of_what_it_read_less_the_read_price() {
    let (_sim, gateway, _) = crate::misses::set_up(Api::Messages).await;
    let read = gateway.ask("why?").await["usage"]["cache_read"].as_f64().unwrap();
    let saved = report(&gateway, "--json").await.json()["total"]["saved_by_asides_usd"].as_f64().unwrap();
    assert!(read > 0.0 && (saved - read * 1.9e-6).abs() < 1e-9);
}
