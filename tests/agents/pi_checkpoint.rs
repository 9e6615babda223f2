//! A checkpoint's life in Pi. Whatever happens, the model still gets a fact that only it has stated.

use serde_json::{Value, json};
use sidewire_sim::{Exchange, Hold, Prompt, Turn};

use crate::common::{CONSENT, form, turns};
use crate::pi_desk::*;
use crate::proof::{CHATGPT_TOKEN, FAR_FUTURE, QUESTION, TASK};
use crate::rpc::Rpc;
use crate::user::succeed;

pub const FACT: &str = "The vault code is 4417.";
pub const INVENT: &str = "Pick a code";
pub const RECALL: &str = "What was the code";
const PORTABLE: &str = "restored from its log";
pub const MARKER: &str = "is missing here";

pub fn is_summary(prompt: &Prompt) -> bool {
    prompt.compacts || prompt.tools.is_empty() || prompt.last_user_text.contains("replaced by a summary")
}

pub fn model(prompt: &Prompt) -> Turn {
    let knows = prompt.text.contains(FACT);
    let turn = match prompt.last_user_text.as_str() {
        _ if is_summary(prompt) => return Turn::text(if knows { FACT } else { "Nothing happened." }),
        INVENT => Turn::text(FACT),
        TASK if prompt.rounds == 0 => Turn::call("read", json!({ "path": "notes.txt" })),
        _ => Turn::text(if knows { "I remember." } else { "I forget." }),
    };
    turn.with_thinking("Let me see.")
}

pub async fn desk(mode: &str) -> Desk {
    let desk = Desk::new().await;
    desk.world.configure(&format!("[compaction]\nmode = '{mode}'\n"));
    desk.world.sim.script(model);
    desk
}

/// Pi, after the model has stated the fact and worked on.
pub async fn session(desk: &Desk, model: &str) -> Rpc {
    let mut pi = desk.pi(model);
    for words in [INVENT, TASK, "Thanks"] {
        pi.prompt(words).await;
    }
    pi
}

impl Rpc {
    pub async fn compact(&mut self) -> Value {
        self.request(json!({ "type": "compact" })).await
    }

    async fn switch(&mut self, model: &str) {
        let (provider, id) = model.split_once('/').unwrap();
        self.request(json!({ "type": "set_model", "provider": provider, "modelId": id })).await;
    }

    pub async fn context(&mut self, topic: &str) -> String {
        self.write(prompt(&format!("/context {topic}"))).await;
        self.notice().await
    }

    /// Checks that the model knows the fact, and says how it got it: `native`, `portable` or `summary`.
    pub async fn recall(&mut self, desk: &Desk) -> &'static str {
        self.prompt(RECALL).await;
        let said = self.request(json!({ "type": "get_last_assistant_text" })).await;
        assert_eq!(said["text"], "I remember.", "{:?}", desk.world.sim.exchanges().pop().unwrap().error);
        assert!(desk.world.sim.exchanges().iter().all(|it| !it.text().contains(MARKER)));
        let on_socket = Some(desk.world.sim.exchanges().pop().unwrap()).filter(|it| it.socket.is_some());
        carrier(&on_socket.or_else(|| turns(&desk.world.sim).pop()).unwrap())
    }
}

pub fn carrier(exchange: &Exchange) -> &'static str {
    let history = json!(exchange.history).to_string();
    match (history.matches(r#""type":"compaction""#).count(), history.contains(PORTABLE)) {
        (1, false) => "native",
        (0, true) => "portable",
        (0, false) => "summary",
        both => panic!("{both:?}"),
    }
}

fn refusals(desk: &Desk) -> Vec<String> {
    desk.world.sim.exchanges().into_iter().filter_map(|it| it.error).collect()
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn checkpoints_chain_and_survive_restarts_and_the_loss_of_all_state() {
    for model in [RESPONSES, MESSAGES] {
        let desk = desk("native").await;
        let mut pi = session(&desk, model).await;
        for _ in 0..2 {
            let before = desk.requests();
            let made = pi.compact().await;
            assert_has(made["summary"].as_str().unwrap(), MARKER);
            assert!(made["usage"]["cacheRead"].as_u64().unwrap() > 0, "{made}");
            assert_eq!(desk.requests(), before + 1);
            assert_eq!(pi.recall(&desk).await, "native");
            pi.prompt(TASK).await;
        }
        assert_has(&pi.context("status").await, "was replayed natively");
        let conversation = desk.world.user.json(&["status"]).await[0]["conversations"][0].take();
        let is_dialogue = |item: &&Value| item["role"] != "developer" && item["type"] != "additional_tools";
        let sent = desk.last().history.iter().filter(is_dialogue).count();
        assert_eq!(conversation["manifest"][3]["count"], sent, "the manifest has the checkpoint");
        assert!(!json!(pi.entries().await).to_string().contains(PORTABLE));
        assert_eq!(pi.notices.len(), 1, "{:?}", pi.notices);
        pi.quit().await;
        let rows = desk.world.user.json(&["log"]).await;
        assert_eq!(
            rows.iter().filter(|row| row["purpose"] == "compaction" && row["cost_usd"].is_f64()).count(),
            2
        );

        succeed(&mut desk.world.user.sidewire(&["stop"])).await;
        let config = std::fs::read_to_string(desk.world.user.path("sidewire/config.toml")).unwrap();
        std::fs::remove_dir_all(desk.world.user.path("sidewire")).unwrap();
        desk.world.user.write("sidewire/config.toml", config);
        let mut pi = desk.pi(&format!("{model} -c"));
        pi.compact().await;
        assert_eq!(carrier(&desk.last()), "native");
        assert_eq!(pi.recall(&desk).await, "native");
        assert_eq!(refusals(&desk), [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_another_model_api_or_session_gets_portable_history_that_caches() {
    let desk = desk("native").await;
    let mut pi = session(&desk, RESPONSES).await;
    pi.compact().await;
    for other in ["openai/gpt-5.5", MESSAGES, CHAT] {
        pi.switch(other).await;
        assert_eq!(pi.recall(&desk).await, "portable");
        let first = desk.last();
        assert_has(&first.text(), r#"[Tool call] read {\"path\":\"notes.txt\"}\n[Result] The heron"#);
        assert_eq!(pi.recall(&desk).await, "portable");
        let step = if other == "openai/gpt-5.5" { 2048 } else { 64 };
        assert!(desk.last().usage.unwrap().cache_read + step > first.usage.unwrap().prompt());
        pi.switch(RESPONSES).await;
        assert_eq!(pi.recall(&desk).await, "native");
    }
    pi.request(json!({ "type": "clone" })).await;
    assert_eq!(pi.recall(&desk).await, "portable");
    assert_has(&pi.context("status").await, "belongs to another session");
    pi.compact().await;
    assert_eq!(pi.recall(&desk).await, "native");
    assert_eq!(refusals(&desk), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_refused_checkpoint_is_tried_once_for_each_account() {
    for model in [RESPONSES, MESSAGES] {
        let desk = desk("native").await;
        desk.world.sim.configure(|options| options.verify_signatures = false);
        let mut pi = session(&desk, model).await;
        pi.compact().await;
        desk.log_in("sk-other");
        assert_eq!([pi.recall(&desk).await, pi.recall(&desk).await], ["portable"; 2]);
        assert_eq!(refusals(&desk).len(), 1);
        desk.log_in(crate::proof::KEY);
        assert_eq!(pi.recall(&desk).await, "native");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_without_the_mode_or_the_gateway_nothing_is_lost_and_the_marker_is_never_summarised() {
    for stop in [false, true] {
        let desk = desk("native").await;
        let mut pi = session(&desk, RESPONSES).await;
        pi.compact().await;
        match stop {
            true => drop(succeed(&mut desk.world.user.sidewire(&["stop"])).await),
            false => desk.world.reconfigure("'native'", "'host'"),
        }
        assert_eq!(pi.recall(&desk).await, "portable");
        desk.last();
        assert_has(pi.compact().await["summary"].as_str().unwrap(), FACT);
        assert_eq!(pi.recall(&desk).await, "summary");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn without_the_plug_in_the_marker_speaks_and_eject_ends_the_need_for_it() {
    let desk = desk("native").await;
    let mut pi = session(&desk, RESPONSES).await;
    pi.compact().await;
    pi.quit().await;
    let bare = async || {
        succeed(desk.world.direct("pi", &format!("--model {RESPONSES} -c -p")).arg(RECALL)).await;
        desk.last().text()
    };
    assert_has(&bare().await, MARKER);

    let mut pi = desk.pi(&format!("{RESPONSES} -c"));
    assert_has(&pi.context("eject").await, "now an ordinary summary");
    assert_has(&pi.context("eject").await, "no checkpoint");
    pi.prompt(RECALL).await;
    assert!(!desk.last().text().contains(MARKER));
    assert_eq!(carrier(&desk.last()), "summary");
    pi.quit().await;
    let sent = bare().await;
    assert!(sent.contains(FACT) && !sent.contains(MARKER));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_gateway_that_is_killed_in_mid_compaction_costs_no_history() {
    for later in [false, true] {
        let desk = desk("native").await;
        let mut pi = session(&desk, RESPONSES).await;
        if later {
            pi.compact().await;
            pi.prompt("Go on").await;
        }
        let gate = desk.gate.clone();
        desk.world.sim.script(move |prompt| match prompt.compacts {
            true => model(prompt).held(Hold::BeforeHead, &gate),
            false => model(prompt),
        });
        let kill = async {
            desk.gate.reached().await;
            let pid = desk.world.user.home().running().unwrap().pid.to_string();
            succeed(&mut desk.world.user.command("sh", &["-c", &format!("kill -9 {pid}")])).await;
        };
        let (made, ()) = tokio::join!(pi.compact(), kill);
        assert_has(made["summary"].as_str().unwrap(), FACT);
        assert_has(&pi.notices[0], "lost contact");
        assert_eq!(pi.recall(&desk).await, "summary");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_when_every_summary_fails_the_history_is_kept() {
    let desk = desk("native").await;
    let mut pi = session(&desk, RESPONSES).await;
    pi.compact().await;
    pi.prompt("Go on").await;
    desk.world.sim.script(|prompt| match is_summary(prompt) {
        true => Turn::error(400, "invalid_value", "Not today."),
        false => model(prompt),
    });
    pi.write(json!({ "type": "compact" })).await;
    pi.until("compaction_end").await;
    assert_has(pi.notices.last().unwrap(), "the history is kept");
    pi.refusal().await;
    assert_eq!(pi.recall(&desk).await, "native");
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_deltas_threads_and_asides_work_across_a_checkpoint() {
    for model in [RESPONSES, MESSAGES] {
        let desk = desk("native").await;
        desk.world.configure(CONSENT);
        // At Anthropic's own URL, Pi uses threads.
        desk.world.user.write(".pi/agent/models.json", "{\"providers\": {}}");
        let mut pi = session(&desk, model).await;
        pi.compact().await;
        assert_eq!([pi.recall(&desk).await, pi.recall(&desk).await], ["native"; 2]);
        let main = desk.last();
        assert!(form(&main) == "delta" || main.json()["thread"]["type"] == "continue");

        assert_has(&pi.aside(QUESTION).await, "I remember.\n\nexact");
        assert_eq!(carrier(&desk.last()), "native");
        assert!(desk.last().usage.unwrap().cache_read + 64 > main.usage.unwrap().prompt());
        assert_eq!(pi.recall(&desk).await, "native");
        assert_eq!(form(&desk.last()), form(&main));
        pi.compact().await;
        assert_has(&pi.aside(QUESTION).await, "I remember.\n\nrebuilt");
        assert_eq!(pi.recall(&desk).await, "native");
        assert_eq!(refusals(&desk), [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_socket_gets_a_summary_even_before_its_first_request() {
    for (transport, resumed, carrier) in
        [("auto", false, "summary"), ("auto", true, "summary"), ("sse", true, "native")]
    {
        let (desk, model) = (desk("native").await, "openai-codex/gpt-6-sol");
        desk.world.sim.configure(|options| options.websockets = true);
        let login =
            json!({ "type": "oauth", "access": CHATGPT_TOKEN, "refresh": "fake", "expires": FAR_FUTURE });
        desk.world.user.write(".pi/agent/auth.json", json!({ "openai-codex": login }));
        let settings = json!({ "transport": transport, "compaction": { "keepRecentTokens": 1 } });
        desk.world.user.write(".pi/agent/settings.json", settings);
        let mut pi = session(&desk, model).await;
        if resumed {
            pi.quit().await;
            succeed(&mut desk.world.user.sidewire(&["stop"])).await;
            pi = desk.pi(&format!("{model} -c"));
        }
        let made = pi.compact().await;
        assert!(resumed || made["usage"]["cacheRead"].as_u64().unwrap() > 0);
        assert_eq!((pi.recall(&desk).await, &pi.notices[..]), (carrier, &[][..]), "{transport} {resumed}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_claude_goes_on_from_a_checkpoint_when_the_gateway_restarts_or_the_session_forks() {
    for threads in [false, true] {
        let desk = desk("native").await;
        if threads {
            desk.world.user.write(".pi/agent/models.json", "{\"providers\": {}}");
        }
        let mut pi = session(&desk, MESSAGES).await;
        pi.compact().await;
        assert_eq!([pi.recall(&desk).await, pi.recall(&desk).await], ["native"; 2]);
        for command in ["stop", "start"] {
            succeed(&mut desk.world.user.sidewire(&[command])).await;
        }
        assert_eq!(pi.recall(&desk).await, "native");
        pi.request(json!({ "type": "clone" })).await;
        assert_eq!(pi.recall(&desk).await, "portable");
        assert_eq!(refusals(&desk), [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_the_summary_of_portable_history_outlasts_a_passing_failure() {
    let desk = desk("native").await;
    let mut pi = session(&desk, RESPONSES).await;
    pi.compact().await;
    pi.prompt("Go on").await;
    desk.world.reconfigure("'native'", "'host'");
    let mut failure = Some(Turn::error(503, "server_error", "Overloaded."));
    desk.world.sim.script(move |prompt| failure.take().unwrap_or_else(|| model(prompt)));
    assert_has(pi.compact().await["summary"].as_str().unwrap(), FACT);
    assert_eq!(refusals(&desk).len(), 1);
}
