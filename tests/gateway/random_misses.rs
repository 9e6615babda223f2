//! Seeded random sessions against the simulator's cache, each with one injected cause or with none.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use sidewire_sim::{Api, Gate, Hold, Sim, Turn};

use crate::common::dialogue::{APIS, Dialogue, events};
use crate::common::{Gateway, route};

const CAUSES: [&str; 18] = [
    "model",
    "tools_added",
    "tools_removed",
    "tools_reordered",
    "tools_changed",
    "key_order",
    "system_text",
    "instructions",
    "options",
    "routing",
    "account",
    "replay",
    "pruning",
    "expiry",
    "lookback",
    "race",
    "unmarked",
    "provider",
];
const SESSIONS: usize = 300;
/// Of the route on which sessions expire.
const LIFETIME: Duration = Duration::from_millis(20);

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn prose(&mut self) -> String {
        (0..150 + self.below(300)).map(|_| format!("w{} ", self.below(999))).collect()
    }
}

fn definition(tool: &mut Value) -> &mut Value {
    if tool["function"].is_object() { &mut tool["function"] } else { tool }
}

fn replace(value: &mut Value, old: &str, new: &str) {
    *value = serde_json::from_str(&value.to_string().replace(old, new)).unwrap();
}

/// Adds a call and its result, which the next request carries.
fn work(agent: &mut Dialogue, output: &str) {
    let id = format!("c{}", agent.history.len());
    agent.history.extend(match agent.api {
        Api::Messages => [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "read", "input": {}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}),
        ],
        Api::Responses => [
            json!({"type": "function_call", "call_id": id, "name": "read", "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        ],
        Api::Chat => [
            json!({"role": "assistant", "reasoning_content": "", "tool_calls": [{"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}}]}),
            json!({"role": "tool", "tool_call_id": id, "content": output}),
        ],
    });
}

fn inject(cause: &str, agent: &mut Dialogue, random: &mut Random) {
    let (api, fields) = (agent.api, &mut agent.fields);
    let tools = fields["tools"].as_array_mut().unwrap();
    let mut history = Value::from(agent.history.clone());
    match cause {
        "tools_added" => {
            let mut new = tools[0].clone();
            definition(&mut new)["name"] = "late".into();
            tools.insert(random.below(3), new);
        }
        "tools_removed" => drop(tools.remove(random.below(2))),
        "tools_reordered" => tools.reverse(),
        "tools_changed" => definition(&mut tools[random.below(2)])["description"] = "New".into(),
        "model" => {
            fields["model"] = ["claude-opus-5-5", "gpt-6-sol", "deepseek-v4-flash"][api as usize].into()
        }
        "options" if api == Api::Messages => fields["output_config"] = json!({"effort": "low"}),
        "options" => fields["reasoning"]["effort"] = "low".into(),
        "routing" => fields["prompt_cache_key"] = "another".into(),
        "system_text" => [fields, &mut history].into_iter().for_each(|it| replace(it, "Monday", "Friday")),
        "instructions" => {
            [fields, &mut history].into_iter().for_each(|it| replace(it, "use tabs", "use spaces"))
        }
        "replay" => replace(&mut history, "<reminder>first</reminder>", ""),
        "pruning" => replace(&mut history, &"old result ".repeat(40), "(cleared)"),
        "account" => *agent = agent.clone().header("authorization", "Bearer sk-other"),
        _ => {}
    }
    agent.history = serde_json::from_value(history).unwrap();
    if cause == "lookback" {
        (0..21 + random.below(9)).for_each(|_| work(agent, "ok"));
    }
}

async fn turn(agent: &mut Dialogue, words: &str, cause: &str) {
    let mut body = agent.push_user(words).body().to_string();
    body = match cause {
        "key_order" => body.replace(
            r#""properties":{"path":{"type":"string"}},"type":"object""#,
            r#""type":"object","properties":{"path":{"type":"string"}}"#,
        ),
        "unmarked" => body.replace(r#""cache_control":{"type":"ephemeral"},"#, ""),
        _ => body,
    };
    let response = agent.post().body(body).send().await.unwrap();
    let (status, reply) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 200, "{reply}");
    agent.take_reply(&events(&reply));
}

async fn session(sim: &Sim, gateway: &Gateway, number: usize, cause: &str, random: &mut Random) {
    let apis: &[Api] = match cause {
        "unmarked" => &[Api::Messages],
        "routing" => &[Api::Responses],
        "options" | "lookback" => &[Api::Messages, Api::Responses],
        _ => &APIS,
    };
    let rules = format!("Session {number} is on Monday. From AGENTS.md: use tabs.");
    let mut agent = Dialogue::with_system(gateway, apis[random.below(apis.len())], &rules)
        .header("x-opencode-session-id", &number.to_string());
    agent = agent.header("authorization", &format!("Bearer sk-{number}"));
    if cause == "expiry" {
        agent.url = agent.url.replace("/up/", "/brief/");
    }
    turn(&mut agent, &format!("<reminder>first</reminder>{}", random.prose()), "").await;
    work(&mut agent, &"old result ".repeat(40));
    for _ in 0..2 + random.below(2) {
        turn(&mut agent, &random.prose(), "").await;
        (0..random.below(3)).for_each(|_| work(&mut agent, &random.prose()));
    }
    inject(cause, &mut agent, random);
    if matches!(cause, "expiry" | "provider") {
        sim.advance(Duration::from_hours(2));
        tokio::time::sleep(LIFETIME).await;
    }
    let gate = Gate::new();
    let mut writer = None;
    if cause == "race" {
        let mut held = Some(Turn::text("late").held(Hold::BeforeFirstEvent, &gate));
        sim.script(move |_| held.take().unwrap_or(Turn::text("Done.")));
        writer = Some(agent.start(&random.prose()));
        gate.reached().await;
    }
    turn(&mut agent, &random.prose(), cause).await;
    gate.open();
    if let Some(writer) = writer {
        writer.await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn injected_causes_are_named_and_clean_sessions_have_no_miss() {
    let sim = Sim::start().await;
    sim.configure(|options| options.verify_signatures = false);
    let brief =
        format!("[routes.brief]\nurl = '{}'\ncache_lifetime = '{}ms'", sim.url(), LIFETIME.as_millis());
    let gateway = Gateway::start(&(route(&sim.url()) + &brief)).await;
    let mut random = Random(7);
    let planned: Vec<&str> =
        (0..SESSIONS).map(|number| CAUSES.get(number % 25).copied().unwrap_or("")).collect();
    for (number, cause) in planned.iter().enumerate() {
        session(&sim, &gateway, number, cause, &mut random).await;
    }

    let mut named: HashMap<String, Vec<String>> = HashMap::new();
    for row in gateway.rows(sim.exchanges().len()).await {
        named
            .entry(row["conversation"].to_string())
            .or_default()
            .extend(row["miss"]["cause"].as_str().map(Into::into));
    }
    let (conversations, mut wrong) = (gateway.conversations().await, Vec::new());
    assert_eq!(conversations.len(), SESSIONS);
    for own in conversations {
        let cause = planned[own["session"].as_str().unwrap().parse::<usize>().unwrap()];
        let found = named[&own["id"].to_string()].join(" ");
        assert!(!cause.is_empty() || found.is_empty(), "a clean session has {found}");
        wrong.extend((found != cause).then(|| format!("{cause} on {}: {found:?}", own["api"])));
    }
    let injected = planned.iter().filter(|cause| !cause.is_empty()).count();
    println!(
        "{} of {injected} named rightly, and none in {} clean sessions; wrong: {wrong:?}",
        injected - wrong.len(),
        SESSIONS - injected
    );
    assert!(wrong.len() * 100 <= injected, "{wrong:#?}");
}
