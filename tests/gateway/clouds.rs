//! Each route of a cloud or reseller gets its row, its misses and its asides.

mod agent;

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Hold, Sim, Turn};

use self::agent::{CONVERSE, COPILOT, Form, GEMINI, INVOKE, Route, STREAMED, VERTEX, WHOLE, set_up};
use crate::aside_timing::hold;
use crate::common::{self, Gateway, http};

fn misses(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row["miss"]["cause"].as_str().unwrap_or("-")).collect()
}

/// By the simulator's counts, and not by what the gateway expects to read.
#[track_caller]
fn assert_reads(aside: &Exchange, main: &Exchange) {
    assert_eq!((&aside.path, &aside.error), (&main.path, &None));
    let (read, prompt) = (aside.usage.unwrap().cache_read, main.usage.unwrap().prompt());
    assert!(read * 100 >= prompt * 95, "{}: {read} of {prompt}", main.path);
}

#[tokio::test]
async fn a_turn_has_its_model_and_usage_and_only_a_changed_prefix_is_a_miss() {
    for route in STREAMED.into_iter().chain(WHOLE) {
        let (sim, gateway, mut agent) = set_up(route).await;
        agent.say("first").await;
        agent.say("second").await;
        for part in agent.history.iter_mut().chain([&mut agent.fields]) {
            *part = part.to_string().replace("Work with", "Act with").parse().unwrap();
        }
        agent.say("third").await;

        let rows = gateway.rows(3).await;
        for (row, Exchange { usage, .. }) in rows.iter().zip(sim.exchanges()) {
            let usage = usage.unwrap();
            let counted = json!({"input": usage.input, "cache_read": usage.cache_read, "cache_write": usage.cache_write, "output": usage.output});
            assert_eq!(
                json!([row["usage"], row["complete"], row["estimated"]]),
                json!([counted, true, false]),
                "{route:?}"
            );
            assert_eq!(row["requested_model"].as_str().or(row["model"].as_str()), Some(route.model));
            assert_eq!(row["conversation"], rows[0]["conversation"]);
        }
        assert_eq!(misses(&rows), ["-", "-", "system_text"], "{route:?}");
        let miss = &rows[2]["miss"];
        assert!(miss["index"] == 0 && miss["lost_tokens"].as_u64() > Some(20_000), "{route:?}: {miss}");
        if let Form::Plain(_, COPILOT) = route.form {
            let usage = sim.exchanges()[1].usage.unwrap();
            let units =
                usage.input * 700 + usage.cache_read * 70 + usage.cache_write * 875 + usage.output * 5600;
            assert!((rows[1]["cost_usd"].as_f64().unwrap() - units as f64 / 4e8).abs() < 1e-12, "{route:?}");
        }
    }
}

#[tokio::test]
async fn an_aside_reads_the_cache_after_open_calls_and_through_a_tool_round() {
    for route in STREAMED.into_iter().chain(WHOLE) {
        let (sim, gateway, mut agent) = set_up(route).await;
        agent.say("first").await;
        let idle = gateway.ask("why? [[say because]]").await;
        assert_eq!(json!([idle["answer"], idle["tier"]]), json!(["because", "exact"]), "{route:?}");

        let calls = Turn::call("read", json!({"path": "a"})).and_call("bash", json!({})).with_thinking("hm");
        let mut turns = [calls.clone(), calls, Turn::text("after a round")].into_iter();
        sim.script(move |_| turns.next().unwrap());
        agent.say("second").await;
        assert_eq!(gateway.ask("and now?").await["answer"], "after a round", "{route:?}");

        let [first, idle, second, asked, round] = &sim.exchanges()[..] else { panic!("five requests") };
        [(idle, first), (asked, second), (round, asked)]
            .into_iter()
            .for_each(|(aside, main)| assert_reads(aside, main));
        assert!(asked.text().contains("not seen yet") && !asked.text().contains("user_prompt_id"));
        let rows = gateway.rows(5).await;
        assert_eq!(misses(&rows), ["-"; 5], "{route:?}");
        assert!(
            rows.iter().all(|row| row["model"] == rows[0]["model"] && row["usage"].is_object()),
            "{route:?}"
        );
    }
}

#[tokio::test]
async fn an_aside_reads_the_cache_while_the_reply_streams() {
    for route in STREAMED {
        let (sim, gateway, mut agent) = set_up(route).await;
        let gate =
            hold(&sim, Turn::text("a long reply that is held back in the middle"), Hold::AfterFirstText);
        let main = tokio::spawn(agent.request("slow").send());
        gate.reached().await;
        let answer = gateway.ask("why?").await;
        gate.open();
        main.await.unwrap().unwrap().bytes().await.unwrap();
        assert_eq!(json!([answer["answer"], answer["tier"]]), json!(["quick", "exact"]), "{route:?}");
        assert_reads(&sim.exchanges()[1], &sim.exchanges()[0]);
    }
}

#[tokio::test]
async fn a_switch_of_the_model_in_the_path_and_an_edited_system_prompt_are_named() {
    for (route, other) in [
        (VERTEX, "claude-opus-4-5@20251101"),
        (CONVERSE, "us.anthropic.claude-opus-4-5-20251101-v1:0"),
        (GEMINI, "gemini-2.5-pro"),
    ] {
        let (_sim, gateway, mut agent) = set_up(route).await;
        agent.say("first").await;
        agent.route.model = other;
        agent.say("second").await;
        agent.fields = agent.fields.to_string().replacen("Read before", "Think before", 1).parse().unwrap();
        agent.say("third").await;
        assert_eq!(misses(&gateway.rows(3).await), ["-", "model", "system_text"], "{route:?}");
        assert!(gateway.run(&["why"]).await.stdout.contains("Think before you write"));
    }
}

#[tokio::test]
async fn gemini_is_never_said_to_expire_nor_kept_warm_and_a_lost_entry_is_not_the_users_fault() {
    let (sim, gateway, mut agent) = set_up(GEMINI).await;
    agent.say("first").await;
    agent.say("second").await;
    // As when Vertex's token is renewed. The simulator then has no entry.
    agent.request("third").header("x-goog-api-key", "renewed").send().await.unwrap().bytes().await.unwrap();
    assert_eq!(sim.exchanges()[2].usage.unwrap().cache_read, 0);
    assert_eq!(misses(&gateway.rows(3).await), ["-", "-", "provider"]);
    assert_eq!(gateway.conversations().await[0]["account"].get("expires"), Some(&Value::Null));
    gateway.run(&["warm"]).await.failed_with("lifetime");
}

#[tokio::test]
async fn geminis_tools_that_can_act_are_left_out_of_an_aside_once_the_user_accepts_the_miss() {
    let (sim, gateway, mut agent) = set_up(GEMINI).await;
    agent.fields["tools"].as_array_mut().unwrap().push(json!({"googleSearch": {}, "urlContext": {}}));
    agent.say("first").await;
    gateway.run(&["ask", "why?"]).await.failed_with("urlContext");
    assert_eq!(sim.exchanges().len(), 1);
    gateway.run(&["ask", "--json", "--uncached", "why?"]).await.json();
    assert_eq!(sim.exchanges()[1].json()["tools"], json!([agent.fields["tools"][0], {"googleSearch": {}}]));
}

#[tokio::test]
async fn errors_have_their_codes_in_a_status_and_inside_a_stream_and_an_aside_tries_again() {
    let array = Route { path: "/v1beta/models/{}:streamGenerateContent", ..GEMINI };
    for (route, refused, thrown) in [
        (INVOKE, "ThrottlingException", "throttlingException"),
        (CONVERSE, "ThrottlingException", "throttlingException"),
        (GEMINI, "RESOURCE_EXHAUSTED", "UNAVAILABLE"),
        (array, "RESOURCE_EXHAUSTED", "UNAVAILABLE"),
    ] {
        let (sim, gateway, mut agent) = set_up(route).await;
        agent.say("first").await;
        let errors =
            [Turn::error(429, refused, "Try again later."), Turn::stream_error(thrown, "Try again later.")];
        let mut turns =
            errors.map(|it| it.with_header("retry-after", "0")).into_iter().chain([Turn::text("at last")]);
        sim.script(move |_| turns.next().unwrap());
        assert_eq!(gateway.ask("why?").await["answer"], "at last", "{route:?}");
        let codes = Value::from_iter(gateway.rows(4).await.iter().map(|row| row["error"].clone()));
        assert_eq!(codes, json!([null, refused, thrown, null]), "{route:?}");
    }
}

#[tokio::test]
async fn the_gateways_own_errors_have_each_clouds_shape() {
    let gateway = Gateway::to(&Sim::start().await.url()).await;
    for (route, pointer) in
        [(INVOKE, "/message"), (CONVERSE, "/message"), (GEMINI, "/error/status"), (VERTEX, "/error/type")]
    {
        let url = format!("{}/nowhere{}", gateway.url, route.path.replace("{}", route.model));
        let body: Value = http().post(url).body("{}").send().await.unwrap().json().await.unwrap();
        assert!(body.pointer(pointer).is_some_and(Value::is_string), "{route:?}: {body}");
    }
}

#[tokio::test]
async fn diff_reads_saved_bodies_of_each_form() {
    for (route, api) in
        [(INVOKE, "messages"), (CONVERSE, "converse"), (GEMINI, "gemini"), (WHOLE[3], "gemini")]
    {
        let (sim, gateway, mut agent) = set_up(route).await;
        agent.say("first").await;
        agent.say("second").await;
        let [a, b] = [0, 1].map(|at| sim.exchanges()[at].text());
        std::fs::write(gateway.file("a"), a).unwrap();
        for (after, cause) in [(b.replace("Monday", "Friday"), json!("system_text")), (b, Value::Null)] {
            std::fs::write(gateway.file("b"), after).unwrap();
            let found: Value = gateway.run(&["diff", "--json", "a", "b"]).await.stdout.parse().unwrap();
            assert_eq!(json!([found["api"], found["cause"]]), json!([api, cause]), "{route:?}");
        }
    }
}

#[tokio::test]
async fn a_cache_point_sets_the_lifetime_and_claude_without_one_is_unmarked() {
    let (_sim, gateway, mut agent) = set_up(CONVERSE).await;
    for (turn, (point, minutes)) in
        [(json!({"type": "default", "ttl": "1h"}), 60), (json!({"type": "default"}), 5)]
            .into_iter()
            .enumerate()
    {
        agent.point = Some(json!({"cachePoint": point}));
        agent.fields["system"][1] = agent.point.clone().unwrap();
        agent.say("more").await;
        let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
        let sent = time(&gateway.rows(turn + 1).await[turn]["time"]);
        assert!(
            (time(&gateway.conversations().await[0]["account"]["expires"]) - sent - minutes * 60).abs() <= 1
        );
    }
    agent.point = None;
    agent.fields["system"].as_array_mut().unwrap().pop();
    agent.say("without").await;
    assert_eq!(misses(&gateway.rows(3).await), ["-", "-", "unmarked"]);
}

#[tokio::test]
async fn a_cloud_is_asked_for_a_summary_and_never_for_a_native_compaction() {
    for route in [VERTEX, INVOKE, CONVERSE, GEMINI] {
        let (sim, gateway, mut agent) = set_up(route).await;
        gateway.configure(&(common::route(&sim.url()) + "[compaction]\nmode = 'native'"));
        sim.script(|_| Turn::text("In short."));
        // The span ends in a user's message, as the request for a summary would.
        agent.push("user", "unanswered");
        let span = agent.request("filler").header("x-sidewire-session", "s").header("x-sidewire-loan", "t");
        span.send().await.unwrap();
        let done =
            gateway.control("/compactions", json!({"session": "s", "loan": "t", "window": 200_000})).await;
        assert_eq!((&done["summary"], sim.exchanges().len()), (&json!("In short."), 1), "{route:?}: {done}");
    }
}
