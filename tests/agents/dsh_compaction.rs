//! DSH's compactions: when they happen, where the checkpoint lives, and what each later request carries.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use sidewire_sim::{Exchange, Hold, Turn};

use crate::common::eventually;
use crate::dsh::identity;
use crate::dsh_desk::*;
use crate::pi_desk::assert_has;
use crate::proof::{NOTE, QUESTION, TASK};
use crate::user::succeed;

const MARKER: &str = "history of this conversation is missing";
const PRUNED: &str = "pruned";

fn is_compaction(request: &Exchange) -> bool {
    request.text().contains("compaction_trigger") || request.json()["compaction"].is_object()
}

/// A session whose checkpoint covers [`FACT`].
pub async fn compacted(desk: &Desk, model: &str) -> Driver {
    let mut dsh = desk.open(model, "new").await;
    dsh.prompt(TASK).await;
    dsh.prompt("Go on").await;
    dsh.command("/compact").await;
    dsh
}

/// Takes a turn, and says how the compacted history reached the model.
pub async fn carrier(desk: &Desk, dsh: &mut Driver) -> &'static str {
    dsh.prompt("Go on").await;
    let sent = desk.last().text().to_string();
    assert!(!sent.contains(MARKER));
    let (opaque, portable) =
        (sent.contains(r#""type":"compaction""#), sent.contains("restored from its log"));
    assert!(opaque || sent.contains(FACT));
    match (opaque, portable) {
        (true, false) => "native",
        (false, true) => "portable",
        (false, false) => "summary",
        (true, true) => panic!("both were sent"),
    }
}

/// Has the model read, step by step, this many files of about 3% of the window each.
pub fn script_tool_loop(desk: &Desk, steps: Vec<usize>) {
    desk.world.user.write("project/big.txt", format!("{}\n", NOTE.repeat(10)).repeat(70));
    let (gate, step) = (desk.gate.clone(), AtomicUsize::new(0));
    desk.world.sim.script(move |prompt| {
        if prompt.compacts || prompt.tools.is_empty() || step.load(Ordering::Relaxed) > steps.len() {
            return model(prompt, &gate);
        }
        let at = step.fetch_add(1, Ordering::Relaxed);
        let input = |call| json!({ "file_path": "big.txt", "limit": 100 + 10 * at + call });
        steps.get(at).map_or(Turn::text("All read."), |&calls| {
            (1..calls).fold(Turn::call("read", input(0)), |turn, call| turn.and_call("read", input(call)))
        })
    });
}

async fn tool_loop(desk: &Desk, steps: Vec<usize>) -> Vec<Exchange> {
    script_tool_loop(desk, steps);
    succeed(&mut desk.headless(RESPONSES, TASK)).await;
    desk.requests()
}

fn percent(request: &Exchange) -> u64 {
    request.usage.unwrap().prompt() * 100 / WINDOW
}

fn keeps_prefix(requests: &[Exchange]) -> bool {
    requests.windows(2).all(|pair| pair[1].usage.unwrap().cache_read + 64 > pair[0].usage.unwrap().prompt())
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_tool_loop_keeps_its_prefix_until_one_native_compaction_at_90_percent() {
    let desk = Desk::new("native").await;
    assert_one_late_compaction(&tool_loop(&desk, vec![1; 34]).await);
    assert_eq!(desk.purposes().await.iter().filter(|purpose| *purpose == "compaction").count(), 1);
}

pub fn assert_one_late_compaction(requests: &[Exchange]) {
    let sizes: Vec<_> = requests.iter().map(percent).collect();
    let found: Vec<_> = (0..requests.len()).filter(|&at| is_compaction(&requests[at])).collect();
    let [at] = found[..] else { panic!("{found:?} in {sizes:?}") };
    assert!((86..90).contains(&sizes[at - 1]) && sizes[at + 1] < 30, "{sizes:?}");
    assert!(keeps_prefix(&requests[..at]) && keeps_prefix(&requests[at + 1..]));
    assert!(!requests.iter().any(|it| it.text().contains(PRUNED) || it.text().contains(OWN_SUMMARY)));
    let usage = requests[at].usage.unwrap();
    assert!(usage.cache_read * 100 >= usage.prompt() * 95, "{usage:?}");
    assert!(requests.iter().all(|it| identity(it) == identity(&requests[0])));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_the_pruner_runs_from_95_percent_on_and_from_80_in_host_mode() {
    for (mode, steps, last_whole) in
        [("native", [vec![1; 26], vec![5]].concat(), 81..90), ("host", vec![1; 27], 75..80)]
    {
        let requests = tool_loop(&Desk::new(mode).await, steps).await;
        let sizes: Vec<_> = requests.iter().map(percent).collect();
        let at =
            requests.iter().position(|it| it.text().contains(PRUNED)).unwrap_or_else(|| panic!("{sizes:?}"));
        assert!(last_whole.contains(&sizes[at - 1]) && keeps_prefix(&requests[..at]), "{mode}: {sizes:?}");
        assert!(!requests.iter().any(is_compaction));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_checkpoint_lives_in_the_log_and_outlasts_dsh_and_the_gateway() {
    for model in [RESPONSES, MESSAGES] {
        let desk = Desk::new("native").await;
        let mut dsh = compacted(&desk, model).await;
        assert_eq!(desk.purposes().await, ["main", "main", "main", "compaction"]);
        let (summary, visible) = (&dsh.events("compaction/summary")[0], dsh.state["visible"].to_string());
        assert_eq!(summary["rawOutput"][1]["checkpoint"]["version"], 1);
        assert!(summary["usage"]["cacheReadTokens"].as_u64().unwrap() > 0);
        assert!(visible.contains(MARKER) && !visible.contains(FACT));
        assert_eq!(carrier(&desk, &mut dsh).await, "native");
        let state = dsh.order(json!({ "command": format!("/aside {QUESTION}") })).await;
        assert_has(&state["shown"][0]["header"].to_string(), "exact");

        let session = dsh.quit().await;
        succeed(&mut desk.world.user.sidewire(&["stop"])).await;
        let mut dsh = desk.open(model, &session).await;
        assert_eq!(carrier(&desk, &mut dsh).await, "native");
        assert_has(&dsh.command("/context").await, "made by");

        dsh.prompt(SEARCH).await;
        dsh.command("/compact").await;
        assert_eq!(carrier(&desk, &mut dsh).await, "native");
        // Claude's thinking is bound to the form that the history had.
        for (switch, expected) in [("/sidewire off", "portable"), ("/sidewire on", "native")] {
            dsh.command(switch).await;
            assert_eq!(carrier(&desk, &mut dsh).await, expected);
        }
        let before = desk.requests().len();
        dsh.prompt("Go on").await;
        assert!(desk.requests().len() == before + 1 && keeps_prefix(&desk.requests()[before - 1..]));
        dsh.order(json!({ "model": CHAT })).await;
        assert_eq!(carrier(&desk, &mut dsh).await, "portable");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_other_models_forks_and_direct_requests_get_portable_history() {
    let desk = Desk::new("native").await;
    let mut dsh = compacted(&desk, RESPONSES).await;
    for (order, expected) in [
        (json!({ "model": OTHER_GPT }), "portable"),
        (json!({ "model": MESSAGES }), "portable"),
        (json!({ "model": RESPONSES }), "native"),
        (json!({ "command": "/sidewire off" }), "portable"),
        (json!({ "command": "/sidewire on" }), "native"),
        (json!({ "open": "fork" }), "portable"),
    ] {
        dsh.order(order.clone()).await;
        assert_eq!(carrier(&desk, &mut dsh).await, expected, "{order}");
    }
    let before = desk.last();
    succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    assert_eq!(carrier(&desk, &mut dsh).await, "portable");
    assert!(keeps_prefix(&[before, desk.last()]));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_dshs_own_summary_is_the_fallback_and_never_reads_a_bare_marker() {
    for has_checkpoint in [false, true] {
        let desk = Desk::new("native").await;
        let mut dsh = desk.open(RESPONSES, "new").await;
        dsh.prompt(TASK).await;
        dsh.prompt("Go on").await;
        if has_checkpoint {
            dsh.command("/compact").await;
            dsh.prompt(SEARCH).await;
        }
        desk.world.sim.configure(|options| (options.compacts, options.compact_endpoint) = (false, false));
        dsh.command("/compact").await;
        let own = desk.last().text().to_string();
        assert!(own.contains(OWN_SUMMARY) && own.contains(FACT) && !own.contains(MARKER));
        assert_eq!(carrier(&desk, &mut dsh).await, "summary");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_overflow_is_compacted_at_once_and_the_turn_goes_on() {
    for (mode, model, expected) in [("native", RESPONSES, "native"), ("summary", CHAT, "summary")] {
        let desk = Desk::new(mode).await;
        let mut dsh = desk.open(model, "new").await;
        dsh.prompt(TASK).await;
        let used = desk.last().usage.unwrap().prompt();
        desk.world.sim.configure(|options| options.context_window = used + 500);
        dsh.prompt(&format!("{} Go on", "word ".repeat(600))).await;
        assert_eq!(desk.requests().iter().filter(|it| it.error.is_some()).count(), 1);
        assert!(!desk.requests().iter().any(|it| it.text().contains(OWN_SUMMARY)));
        assert_eq!(carrier(&desk, &mut dsh).await, expected);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_an_ejected_checkpoint_needs_no_sidewire() {
    let desk = Desk::new("native").await;
    let mut dsh = compacted(&desk, RESPONSES).await;
    assert_has(&dsh.command("/context eject").await, "ordinary summary");
    let session = dsh.quit().await;
    let mut dsh = Driver::start(desk.driven(false, RESPONSES), RESPONSES, &session).await;
    assert_eq!(carrier(&desk, &mut dsh).await, "summary");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_unloading_the_plug_in_gives_dsh_its_pruner_and_its_own_path_back() {
    let desk = Desk::new("native").await;
    let mut dsh = desk.open(RESPONSES, "new").await;
    dsh.prompt(TASK).await;
    dsh.order(json!({ "unload": "sidewire" })).await;
    script_tool_loop(&desk, vec![1; 27]);
    dsh.prompt("Go on").await;
    assert!(desk.last().text().contains(PRUNED) && desk.requests().iter().all(|it| percent(it) < 80));
    assert_eq!(desk.purposes().await.len(), 2);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_gateway_that_dies_in_a_compaction_loses_no_history() {
    let desk = Desk::new("native").await;
    let mut dsh = compacted(&desk, RESPONSES).await;
    dsh.prompt(SEARCH).await;
    let gate = desk.gate.clone();
    desk.world.sim.script(move |prompt| match model(prompt, &gate) {
        turn if prompt.compacts => turn.held(Hold::BeforeFirstEvent, &gate),
        turn => turn,
    });
    let kill = async {
        eventually(async || desk.requests().pop().filter(is_compaction)).await;
        let pid = desk.world.user.home().running().unwrap().pid.to_string();
        succeed(&mut desk.world.user.command("sh", &["-c", "kill -KILL $0", &pid])).await;
    };
    tokio::join!(dsh.command("/compact"), kill);
    assert_eq!(carrier(&desk, &mut dsh).await, "summary");
}
