//! `doctor --live` against the simulator: all holds, and each broken rule fails its own check.

use std::time::Duration;

use http::{HeaderMap, Uri};
use serde_json::{Value, json};
use sidewire_sim::{Broken, Gate, Handles, Hold, Options, Prompt, Sim, Turn};

use crate::common::{Gateway, Output, http, route, serve};

pub const GPT: &str = "gpt-6-sol";
pub const CLAUDE: &str = "claude-sonnet-5-5";
pub const KEY: &str = "sk-made-up-4f9a7c21d8e3";
const CACHE: [&str; 5] = ["cache_read", "idle_aside", "mid_turn_aside", "miss", "keep_warm"];

/// A user whose route `up` leads to a simulator.
pub struct Bench {
    pub sim: Sim,
    pub user: Gateway,
}

impl Bench {
    pub async fn new(change: impl FnOnce(&mut Options)) -> Self {
        let sim = Sim::start().await;
        sim.configure(|options| {
            options.websockets = true;
            change(options);
        });
        let bench = Self { user: Gateway::unstarted(&route(&sim.url())), sim };
        bench.script(Turn::unscripted);
        bench
    }

    /// The model counts until the next request arrives, which is then one in mid-turn.
    fn script(&self, mut model: impl FnMut(&Prompt) -> Turn + Send + 'static) {
        let mut gate = Gate::new();
        self.sim.script(move |prompt| {
            std::mem::take(&mut gate).open();
            let turn = model(prompt);
            match prompt.last_user_text.starts_with("Count from") {
                true => turn.held(Hold::AfterFirstText, &gate).paced(Duration::from_millis(5)),
                false => turn,
            }
        });
    }

    /// Behind a relay without sockets, which replaces these words in every reply.
    async fn relayed(edits: &'static [(&str, &str)]) -> Self {
        let bench = Self::new(|_| ()).await;
        let sim = bench.sim.url();
        let relay = serve(move |uri: Uri, mut headers: HeaderMap, body: String| async move {
            headers.remove("upgrade");
            let reply = http().post(format!("{sim}{uri}")).headers(headers).body(body).send().await.unwrap();
            let (status, kind) = (reply.status(), reply.headers()["content-type"].clone());
            let edited = futures_util::stream::try_unfold(reply, move |mut reply| async move {
                let text = reply.chunk().await?.map(|chunk| String::from_utf8_lossy(&chunk).into_owned());
                let edit = |text| edits.iter().fold(text, |text: String, (old, new)| text.replace(old, new));
                reqwest::Result::Ok(text.map(|text| (edit(text), reply)))
            });
            (status, [("content-type", kind)], axum::body::Body::from_stream(edited))
        });
        bench.user.configure(&route(&relay.await));
        bench
    }

    async fn broken(rule: Broken) -> Self {
        Self::new(|options| options.broken = Some(rule)).await
    }

    /// Answers with `turn` where `is_meant` says so.
    pub fn answer(&self, is_meant: fn(&Prompt) -> bool, turn: Turn) {
        self.script(move |prompt| if is_meant(prompt) { turn.clone() } else { Turn::unscripted(prompt) });
    }

    pub fn command(&self, model: &str, more: &[&str]) -> tokio::process::Command {
        let mut command = self.user.command(&["doctor", "--live", "--route", "up", "--model", model]);
        command.args(["--key-env", "MY_KEY"]).args(more).env("MY_KEY", KEY);
        command
    }

    pub async fn run(&self, model: &str, more: &[&str]) -> Output {
        Output::of(self.command(model, more).spawn().unwrap()).await
    }

    /// Of a run that may do all. Its exit status and its cost are checked on the way.
    pub async fn report(&self, model: &str, more: &[&str]) -> Value {
        let output = self.run(model, &[&["--yes", "--allow-storage", "--json"], more].concat()).await;
        let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
        assert_eq!(report["ok"], output.code == Some(0), "{}", output.stderr);
        assert!(with(&report, "fails").is_empty() || output.code == Some(1));
        for figure in ["usd", "prompt_tokens", "output_tokens", "searches"] {
            let most = report["most"][figure].as_f64();
            assert!(most.is_none() || report["spent"][figure].as_f64() <= most, "{report:#}");
        }
        report
    }

    /// The features that are off, as a gateway that runs all along gives them.
    async fn off(&self) -> Vec<Value> {
        let status = self.user.status().await;
        status["failed_checks"].as_array().unwrap().iter().map(|it| it["feature"].clone()).collect()
    }
}

/// The names of the checks with this verdict.
pub fn with<'a>(report: &'a Value, verdict: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["verdict"] == verdict).map(|check| check["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_verdicts(report: &Value, fails: &[&str], not_checked: &[&str]) {
    assert_eq!([with(report, "fails"), with(report, "not_checked")], [fails, not_checked], "{report:#}");
}

fn is_aside(prompt: &Prompt) -> bool {
    prompt.last_user_text.contains("<aside>")
}

#[tokio::test]
async fn all_that_an_api_offers_holds_and_the_cost_is_the_providers() {
    let of_responses = ["socket_continuation", "stored_continuation", "search"];
    let of_others = ["socket_continuation", "stored_continuation", "compaction", "recall", "search"];
    let cases = [
        (GPT, "responses", vec![]),
        ("gpt-5.5", "responses", vec!["cache_write"]),
        (CLAUDE, "messages", of_responses.into()),
        ("claude-haiku-4-5", "messages", of_responses.into()),
        (GPT, "chat", of_others.into()),
        ("us.anthropic.claude-sonnet-4-6", "converse", of_others.into()),
        ("gemini-2.5-flash", "gemini", [&["cache_write", "keep_warm"][..], &of_others].concat()),
    ];
    for (model, api, not_offered) in cases {
        let bench = Bench::new(|_| ()).await;
        let report = bench.report(model, &["--api", api]).await;
        assert_verdicts(&report, &[], &[]);
        assert_eq!(with(&report, "not_offered"), not_offered, "{report:#}");
        let billed: u64 = bench.sim.exchanges().iter().filter_map(|it| Some(it.usage?.prompt())).sum();
        assert_eq!(report["spent"]["prompt_tokens"], billed, "{report:#}");
        assert!(
            report["spent"]["usd"].as_f64() > Some(0.0) && report["spent"]["unpriced"] == 0,
            "{report:#}"
        );
        let plan = bench.run(model, &["--api", api, "--allow-storage"]).await.stderr.replace('\n', " ");
        let usual: f64 = plan.split_once("about $").unwrap().1[..4].parse().unwrap();
        let spent = report["spent"]["usd"].as_f64().unwrap();
        assert!((spent * 0.8..=spent * 4.0 + 0.01).contains(&usual), "{spent} was spent after: {plan}");
        assert!(!bench.user.file("ledger.sqlite").exists());
    }
}

#[tokio::test]
async fn each_broken_rule_fails_its_own_check_and_blames_nothing_that_rests_on_it() {
    let of_usage =
        [&["price", "cache_write"][..], &CACHE, &["socket_continuation", "stored_continuation"]].concat();
    let cases: [(Broken, &str, &[&str]); 11] = [
        (Broken::NoUsage, "usage", &of_usage),
        (Broken::ImpossibleUsage, "usage", &of_usage),
        (Broken::NoWrite, "cache_write", &CACHE),
        (Broken::NoRead, "cache_read", &CACHE[1..]),
        (Broken::LateWrite, "mid_turn_aside", &[]),
        (Broken::StaleHit, "miss", &[]),
        (Broken::RefreshRefused, "keep_warm", &[]),
        (Broken::RefreshMisses, "keep_warm", &[]),
        (Broken::ReplayRefused, "compaction", &["recall"]),
        (Broken::CompactionForgets, "recall", &[]),
        (Broken::NoSearch, "search", &[]),
    ];
    for (rule, fails, not_checked) in cases {
        assert_verdicts(&Bench::broken(rule).await.report(GPT, &[]).await, &[fails], not_checked);
    }
}

#[tokio::test]
async fn broken_rules_show_on_messages_too() {
    let cases: [(Broken, &str, &[&str]); 3] = [
        (Broken::NoRead, "cache_read", &CACHE[1..]),
        (Broken::RefreshMisses, "keep_warm", &[]),
        (Broken::CompactionForgets, "recall", &[]),
    ];
    for (rule, fails, not_checked) in cases {
        assert_verdicts(&Bench::broken(rule).await.report(CLAUDE, &[]).await, &[fails], not_checked);
    }
}

#[tokio::test]
async fn a_stated_cost_that_differs_fails_the_price_and_a_refused_fork_the_idle_aside() {
    let bench = Bench::new(|options| options.copilot = true).await;
    let is_idle_aside = |prompt: &Prompt| is_aside(prompt) && !prompt.text.contains("Count from");
    bench.answer(is_idle_aside, Turn::error(400, "invalid_value", "No."));
    assert_verdicts(&bench.report(GPT, &["--api", "chat"]).await, &["price", "idle_aside"], &[]);
}

#[tokio::test]
async fn ignored_handles_fail_their_kind_of_continuation() {
    let on_socket = Bench::new(|options| options.socket_handles = Handles::Ignored).await;
    assert_verdicts(&on_socket.report(GPT, &[]).await, &["socket_continuation"], &[]);
    let stored = Bench::new(|options| options.handles = Handles::Ignored).await;
    assert_verdicts(&stored.report(GPT, &[]).await, &["stored_continuation"], &[]);
}

#[tokio::test]
async fn what_a_route_refuses_openly_is_not_offered_and_no_failure() {
    let bench = Bench::new(|options| {
        (options.websockets, options.handles) = (false, Handles::ZeroDataRetention);
        (options.compacts, options.compact_endpoint) = (false, false);
    })
    .await;
    bench.answer(|prompt| prompt.tools == ["web_search"], Turn::error(400, "invalid_value", "No such tool."));
    let report = bench.report(GPT, &[]).await;
    let expected = ["socket_continuation", "stored_continuation", "compaction", "recall", "search"];
    assert_eq!((with(&report, "not_offered"), &report["ok"]), (expected.into(), &json!(true)), "{report:#}");
}

#[tokio::test]
async fn an_outage_or_a_rate_limit_is_not_checked_and_switches_nothing_off() {
    for (status, code) in [(503, "server_error"), (429, "rate_limit_exceeded")] {
        let mut bench = Bench::new(|options| options.refuse_upgrade = Some(status)).await;
        let is_of_a_feature = |prompt: &Prompt| {
            is_aside(prompt) || prompt.compacts || prompt.tools.is_empty() || prompt.tools == ["web_search"]
        };
        bench.answer(is_of_a_feature, Turn::error(status, code, "Later."));
        let features = [
            "idle_aside",
            "mid_turn_aside",
            "socket_continuation",
            "stored_continuation",
            "compaction",
            "recall",
            "search",
        ];
        assert_verdicts(&bench.report(GPT, &[]).await, &[], &features);
        bench.user.serve(&[]).await;
        assert!(bench.off().await.is_empty());
    }
}

#[tokio::test]
async fn a_turn_on_a_socket_fails_if_it_is_refused_and_not_if_it_meets_an_outage() {
    let (busy, cut) = (Turn::error(429, "no", "No."), Turn::text("OK").cut_after(0));
    let cases = [
        (2, Turn::error(400, "no", "No."), 2),
        (1, busy.clone(), 0),
        (2, busy, 0),
        (1, cut.clone(), 0),
        (2, cut, 0),
    ];
    for (number, fault, failures) in cases {
        let (bench, mut met) = (Bench::new(|_| ()).await, Vec::new());
        // Only the conversations that continue are this short, and the stored one comes last.
        bench.script(move |prompt| {
            let is_meant =
                prompt.text.len() < 2000 && prompt.text.matches("Reply with the word OK").count() == number;
            if !is_meant || met.contains(&prompt.text) || met.len() == failures.max(1) {
                return Turn::unscripted(prompt);
            }
            met.push(prompt.text.clone());
            fault.clone()
        });
        let report = bench.report(GPT, &[]).await;
        let verdict = if failures > 0 { "fails" } else { "not_checked" };
        assert_eq!(with(&report, verdict), ["socket_continuation"], "turn {number}: {report:#}");
        assert_eq!(report["checks"][8]["failures"], failures, "turn {number}: {report:#}");
    }
}

#[tokio::test]
async fn a_refusal_that_meets_plain_turns_too_is_not_blamed_on_the_feature() {
    let bench = Bench::broken(Broken::RefreshRefused).await;
    let is_plain = |prompt: &Prompt| !["is near", "code word"].iter().any(|it| prompt.text.contains(it));
    bench.answer(is_plain, Turn::error(400, "invalid_request_error", "This account is suspended."));
    assert_verdicts(&bench.report(CLAUDE, &[]).await, &[], &["keep_warm"]);
}

#[tokio::test]
async fn a_model_that_never_recalls_or_looks_the_word_up_says_nothing_of_compaction() {
    let bench = Bench::new(|_| ()).await;
    bench.answer(|prompt| prompt.last_user_text.contains("code word?"), Turn::text("Pardon?"));
    assert_verdicts(&bench.report(CLAUDE, &[]).await, &[], &["recall"]);
    let is_replay =
        |prompt: &Prompt| prompt.last_user_text.contains("code word?") && !prompt.text.contains("is near");
    bench.answer(is_replay, Turn::call("read_note", "{}"));
    assert_verdicts(&bench.report(CLAUDE, &[]).await, &[], &["recall"]);
}

#[tokio::test]
async fn reasoning_that_is_only_an_id_and_sources_that_are_not_cited_fail_nothing() {
    let edits = &[(r#""encrypted_content""#, r#""unread""#), (r#""annotations""#, r#""unread""#)];
    let bench = Bench::relayed(edits).await;
    bench.sim.configure(|options| (options.compacts, options.compact_endpoint) = (false, false));
    bench.script(|prompt| Turn::unscripted(prompt).with_thinking("Easy."));
    let report = bench.report(GPT, &[]).await;
    assert!(with(&report, "holds").ends_with(&["stored_continuation", "search"]), "{report:#}");
    assert_verdicts(&report, &[], &[]);
    let search = bench.sim.exchanges().pop().unwrap().json();
    assert_eq!(json!([search["max_tool_calls"], search["max_output_tokens"]]), json!([1, 4096]));
}

#[tokio::test]
async fn a_refresh_that_misses_where_an_ordinary_turn_does_too_is_not_checked() {
    let bench = Bench::broken(Broken::RefreshMisses).await;
    // The cache fails after the second of these, which is the last turn before the deliberate miss.
    let (gate, mut seconds) = (Gate::new(), 0);
    let held = Turn::text("OK").held(Hold::BeforeHead, &gate);
    bench.script(move |prompt| {
        let is_second = prompt.text.matches("Reply with the word OK").count() == 2;
        seconds += u32::from(is_second);
        if is_second && seconds == 2 { held.clone() } else { Turn::unscripted(prompt) }
    });
    let flaky = async {
        gate.reached().await;
        bench.sim.configure(|options| options.broken = Some(Broken::NoRead));
        gate.open();
    };
    let (report, ()) = tokio::join!(bench.report(GPT, &["--api", "chat"]), flaky);
    assert_verdicts(&report, &[], &["keep_warm"]);
}

#[tokio::test]
async fn a_cache_is_not_offered_only_if_two_tries_show_no_count() {
    let bench = Bench::relayed(&[("cache", "unread")]).await;
    let report = bench.report("my-own-model", &[]).await;
    assert!(with(&report, "not_offered").contains(&"cache_read"), "{report:#}");
    assert_eq!(report["spent"]["requests"], 4);
}

#[tokio::test]
async fn an_error_without_a_code_inside_a_reply_is_an_outage() {
    let bench = Bench::relayed(&[(r#""numbered""#, "502")]).await;
    bench.answer(is_aside, Turn::stream_error("numbered", "Provider returned error"));
    assert_verdicts(&bench.report(CLAUDE, &[]).await, &[], &["idle_aside", "mid_turn_aside"]);
}

#[tokio::test]
async fn of_two_routes_with_one_url_the_one_that_was_named_is_off_too() {
    let mut bench = Bench::broken(Broken::RefreshRefused).await;
    bench.user.configure(&format!("routes.first.url = '{0}'\nroutes.up.url = '{0}'", bench.sim.url()));
    bench.report(CLAUDE, &[]).await;
    bench.user.serve(&[]).await;
    let off = bench.user.status().await["failed_checks"].take();
    assert_eq!([&off[0]["route"], &off[1]["route"]], ["up", "first"]);
}

#[tokio::test]
async fn one_failure_is_tried_again_with_fresh_text_and_forgiven() {
    let (bench, mut has_forgotten) = (Bench::new(|_| ()).await, false);
    bench.script(move |prompt| {
        let forgets =
            prompt.last_user_text.contains("code word?") && !std::mem::replace(&mut has_forgotten, true);
        if forgets { Turn::text("I forget.") } else { Turn::unscripted(prompt) }
    });
    let report = bench.report(CLAUDE, &[]).await;
    assert_verdicts(&report, &[], &[]);
    assert_eq!(
        (&report["checks"][11]["name"], &report["checks"][11]["failures"]),
        (&json!("recall"), &json!(1))
    );
}

#[tokio::test]
async fn a_feature_that_fails_twice_is_off_in_the_running_gateway_until_a_run_passes() {
    let mut bench = Bench::broken(Broken::CompactionForgets).await;
    bench.sim.configure(|options| {
        (options.handles, options.socket_handles) = (Handles::Ignored, Handles::Ignored)
    });
    bench.user.serve(&[]).await;
    let failed = bench.run(GPT, &["--yes", "--allow-storage"]).await;
    failed.failed_with("3 check(s) failed");
    assert!(failed.stdout.contains("Native compaction stays off for gpt-6-sol on up"), "{}", failed.stdout);
    assert!(failed.stdout.lines().all(|line| line.chars().count() <= 80), "{}", failed.stdout);
    assert_eq!(bench.off().await, ["socket_continuation", "stored_continuation", "native_compaction"]);
    let status = bench.user.run(&["status"]).await.stdout;
    assert!(status.contains("recall: the model gives it only without the compaction"), "{status}");

    bench.sim.configure(|options| *options = Options { websockets: true, ..Options::default() });
    bench.sim.configure(|options| options.broken = Some(Broken::RefreshMisses));
    bench.run(GPT, &["--yes"]).await.failed_with("1 check(s) failed");
    assert_eq!(bench.off().await, ["stored_continuation", "keep_warm"]);

    bench.sim.configure(|options| options.broken = None);
    assert_eq!(bench.report(GPT, &[]).await["ok"], true);
    assert!(bench.off().await.is_empty() && bench.user.conversations().await.is_empty());
}

#[tokio::test]
async fn nothing_is_sent_that_could_pass_the_agreed_cost() {
    // The provider states many times the listed price, which is what is then charged.
    let bench = Bench::new(|options| options.copilot = true).await;
    let output = bench.run("gpt-5-nano", &["--yes", "--json", "--api", "chat"]).await;
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(report["spent"]["usd"].as_f64() <= report["most"]["usd"].as_f64(), "{report:#}");
    let last = &report["checks"][7];
    assert_eq!(last["got"], "it could cost more than is left of what you agreed to", "{report:#}");
}
