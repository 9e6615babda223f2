//! Each broken rule shows, beside a provider that keeps it.

mod common;

use common::*;
use serde_json::{Value, json};
use sidewire_sim::{Broken, Gate, Hold, Sim, Turn};

const PATHS: [&str; 3] = [MESSAGES, RESPONSES, CHAT];

async fn start(broken: Option<Broken>) -> Sim {
    let sim = Sim::start().await;
    sim.configure(|options| options.broken = broken);
    sim
}

fn body(path: &str, history: &[Value]) -> Value {
    match path {
        MESSAGES => with(&claude(history), "cache_control", json!({"type": "ephemeral"})),
        RESPONSES => json!({"model": "gpt-6-sol", "input": history}),
        _ => json!({"model": "gpt-5.4", "messages": history}),
    }
}

fn refresh(path: &str, first: &Value) -> Value {
    if path == RESPONSES { with(first, "max_output_tokens", 16) } else { with(first, "max_tokens", 1) }
}

#[tokio::test]
async fn each_rule_of_the_cache_breaks_alone() {
    // Whether these hit after a first request: the same, a refresh, an appended one, and one with another start.
    let cases = [
        (None, [true, true, true, false]),
        (Some(Broken::NoWrite), [false; 4]),
        (Some(Broken::NoRead), [false; 4]),
        (Some(Broken::WholePromptOnly), [true, true, false, false]),
        (Some(Broken::StaleHit), [true; 4]),
        (Some(Broken::RefreshMisses), [true, false, true, false]),
    ];
    for (path, (broken, expected)) in PATHS.into_iter().flat_map(|path| cases.map(|case| (path, case))) {
        let (sim, opening) = (start(broken).await, user(filler(5000)));
        let first = body(path, std::slice::from_ref(&opening));
        let written = usage(&sim, path, &first).await;
        assert_eq!(written.cache_read, 0);
        assert_eq!(written.cache_write > 0, path != CHAT && broken != Some(Broken::NoWrite));
        let appended = body(path, &[opening, assistant("Yes"), user("More")]);
        let changed = body(path, &[user(format!("Other {}", filler(5000)))]);
        let mut hits = Vec::new();
        for next in [&first, &refresh(path, &first), &appended, &changed] {
            hits.push(usage(&sim, path, next).await.cache_read > 0);
        }
        assert_eq!(hits, expected, "{path} {broken:?}");
    }
}

#[tokio::test]
async fn only_a_refresh_is_refused() {
    let sim = start(Some(Broken::RefreshRefused)).await;
    for path in PATHS {
        let first = body(path, &[user("Hello")]);
        accepted(&sim, path, &first).await;
        refused(&sim, path, refresh(path, &first), "output limit").await;
    }
}

#[tokio::test]
async fn a_late_write_is_readable_once_its_reply_has_ended() {
    let (sim, gate) = (start(Some(Broken::LateWrite)).await, Gate::new());
    let mut held = Some(gate.clone());
    sim.script(move |prompt| match held.take() {
        Some(gate) => Turn::unscripted(prompt).held(Hold::AfterFirstText, &gate),
        None => Turn::text("Cut").cut_after(2),
    });
    let first = with(&body(MESSAGES, &[user(filler(5000))]), "stream", true);
    let reply = request(&sim, "key", MESSAGES, &first).send().await.unwrap();
    gate.reached().await;
    request(&sim, "key", MESSAGES, &first).send().await.unwrap();
    assert_eq!(last_usage(&sim).cache_read, 0);
    gate.open();
    reply.text().await.unwrap();
    request(&sim, "key", MESSAGES, &first).send().await.unwrap();
    assert!(last_usage(&sim).cache_read > 0);
}

#[tokio::test]
async fn usage_is_missing_or_impossible_on_every_api() {
    let plain = PATHS.map(|path| (path, with(&body(path, &[user(filler(100))]), "stream", path != CHAT)));
    let clouds = [
        (
            "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse",
            json!({"contents": [{"role": "user", "parts": [{"text": filler(100)}]}]}),
        ),
        (
            "/model/anthropic.claude-sonnet-5-5/converse-stream",
            json!({"messages": [user([json!({"text": filler(100)})])]}),
        ),
        (
            "/model/anthropic.claude-sonnet-5-5/invoke-with-response-stream",
            json!({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": [user(filler(100))]}),
        ),
    ];
    for (path, body) in plain.into_iter().chain(clouds) {
        for broken in [None, Some(Broken::NoUsage), Some(Broken::ImpossibleUsage)] {
            let sim = start(broken).await;
            let text = match path.starts_with("/model/") {
                true => json!(framed(&sim, path, &body).await).to_string(),
                false => accepted(&sim, path, &body).await,
            };
            let impossible = [',', '}'].map(|end| format!("\":{}{end}", last_usage(&sim).prompt() * 10));
            let seen = (text.to_lowercase().contains("token"), impossible.iter().any(|it| text.contains(it)));
            let expected = (broken != Some(Broken::NoUsage), broken == Some(Broken::ImpossibleUsage));
            assert_eq!(seen, expected, "{broken:?} {text}");
        }
    }
}

#[tokio::test]
async fn a_compaction_keeps_a_fact_unless_it_forgets_or_is_refused() {
    let history = [user("Choose."), assistant("The code word is plum-42."), user("Good.")];
    let cases = [
        (None, "The code word is plum-42."),
        (Some(Broken::CompactionForgets), "I do not know."),
        (Some(Broken::ReplayRefused), "invalid"),
    ];
    for (broken, expected) in cases {
        let sim = start(broken).await;
        let send = async |path, body: Value| {
            let request = request(&sim, "key", path, body).header("anthropic-beta", "compact-2026-09-04");
            request.send().await.unwrap().text().await.unwrap().parse::<Value>().unwrap()
        };
        let triggered = [&history[..], &[json!({"type": "compaction_trigger"})]].concat();
        let item = send(RESPONSES, body(RESPONSES, &triggered)).await["output"][0].take();
        let asked = with(&claude(&history[..]), "compaction", json!({"type": "summarize"}));
        let block = assistant(send(MESSAGES, asked).await["content"].take());
        for (path, compaction) in [(RESPONSES, item), (MESSAGES, block)] {
            let answer = send(path, body(path, &[compaction, user("What is the code word?")])).await;
            assert!(answer.to_string().contains(expected), "{broken:?} {answer}");
        }
    }
}

#[tokio::test]
async fn a_search_is_answered_without_searching() {
    let search = with(&body(RESPONSES, &[user("News?")]), "tools", json!([{"type": "web_search"}]));
    for broken in [None, Some(Broken::NoSearch)] {
        let text = accepted(&start(broken).await, RESPONSES, &search).await;
        assert_eq!(["web_search_call", "url_citation"].map(|it| text.contains(it)), [broken.is_none(); 2]);
    }
}
