//! Hosted search and the stateful protocol, through the command and the control API.

use serde_json::{Value, json};
use sidewire_sim::{Alpha, Api, Gate, Hold, Sim, Turn};

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, Output, route};

const FALLBACK: &str = "[search]\nfallback = 'Up/gpt-5.5'\n";

async fn set_up() -> (Sim, Gateway, Dialogue) {
    let sim = Sim::start().await;
    let gateway =
        Gateway::start(&format!("{}[routes.other]\nurl = '{}/other'", route(&sim.url()), sim.url())).await;
    let agent = Dialogue::new(&gateway, Api::Responses).header("session-id", "session-one");
    let mut agent = agent.header("x-relay-affinity", "for-session-one").header("x-relay-tenant", "t");
    agent.fields["model"] = "gpt-5.5".into();
    agent.say("a private prompt").await;
    (sim, gateway, agent)
}

fn last(sim: &Sim) -> sidewire_sim::Exchange {
    sim.exchanges().pop().unwrap()
}

#[tokio::test]
async fn a_search_has_nothing_of_the_conversation_and_gives_each_source_once_with_its_fee() {
    let (sim, gateway, mut agent) = set_up().await;
    let found = gateway.run(&["search", "--json", "herons", "[[say Birds.]]"]).await.json();
    assert_eq!(found["answer"], "Birds.");
    let sources = json!([{"url": "https://example.com/a", "title": "A simulated page", "cited": true},
                         {"url": "https://example.org/b", "title": null, "cited": false}]);
    assert_eq!(found["sources"], sources);
    let (sent, body) = (last(&sim), last(&sim).json());
    assert_eq!((&body["store"], &body["tools"]), (&json!(false), &json!([{"type": "web_search"}])));
    let everything = format!("{:?}{}", sent.headers, sent.text());
    assert_eq!(
        ["private", "session-one", "key-1", "x-relay-tenant"].map(|words| everything.contains(words)),
        [false, false, false, true]
    );

    let shown = gateway.run(&["search", "[[say \u{1b}[31mred]]"]).await;
    assert!(
        shown.stdout.starts_with("[31mred\n\nSources:\n  https://example.com/a  A simulated page\n"),
        "{}",
        shown.stdout
    );
    assert_eq!(last(&sim).json()["prompt_cache_key"], body["prompt_cache_key"]);
    let rows = gateway.rows(3).await;
    assert_eq!((&rows[1]["purpose"], &rows[1]["conversation"]), (&json!("search"), &rows[0]["conversation"]));
    assert!((0.01..0.012).contains(&rows[1]["cost_usd"].as_f64().unwrap()));
    agent.say("more").await;
    assert_eq!(gateway.conversations().await.len(), 1);
}

#[tokio::test]
async fn each_caller_searches_on_its_own_route_and_model() {
    let (sim, gateway, first) = set_up().await;
    let mut second = first.header("session-id", "session-two").header("authorization", "Bearer sk-two");
    (second.url, second.fields["model"]) = (second.url.replace("/up/", "/other/"), "gpt-6-sol".into());
    second.history.truncate(1);
    second.say("hello").await;
    Dialogue::new(&gateway, Api::Messages).say("newest, but not on Responses").await;
    let search =
        |session| gateway.control("/searches", json!({"caller": {"session": session}, "query": session}));
    tokio::join!(search("session-one"), search("session-two"));
    for (query, path, model, key) in [
        ("session-one", "/v1/responses", "gpt-5.5", "first"),
        ("session-two", "/other/v1/responses", "gpt-6-sol", "two"),
    ] {
        let sent = sim.exchanges().into_iter().find(|it| it.text().contains(query)).unwrap();
        assert_eq!((sent.path.as_str(), &sent.json()["model"]), (path, &json!(model)));
        assert_eq!(sent.headers["authorization"], format!("Bearer sk-{key}"));
    }
    assert_eq!(gateway.run(&["search", "--json", "q"]).await.json()["route"], "other");
    gateway.run(&["search", "-c", "zz", "q"]).await.failed_with("no conversation in memory");
}

#[tokio::test]
async fn the_fallback_says_what_to_set_and_takes_the_variable_or_the_hosts_credential() {
    let sim = Sim::start().await;
    let gateway = Gateway::to(&sim.url()).await;
    let named = format!("{FALLBACK}fallback_key_env = 'MY_KEY'");
    for (more, words) in
        [("", "`fallback = "), (FALLBACK, "`fallback_key_env`"), (&named, "set the variable MY_KEY")]
    {
        gateway.configure(&(route(&sim.url()) + more));
        gateway.run(&["search", "q"]).await.failed_with(words);
    }
    Output::of(gateway.command(&["search", "--json", "q"]).env("MY_KEY", "sk-mine\r\n").spawn().unwrap())
        .await
        .json();
    assert_eq!(
        (last(&sim).path.as_str(), last(&sim).headers["authorization"].to_str().unwrap()),
        ("/v1/responses", "Bearer sk-mine")
    );

    Dialogue::new(&gateway, Api::Chat).header("x-sidewire-session", "s").say("hello").await;
    let found = gateway.control("/searches", json!({"caller": {"session": "s"}, "query": "q"})).await;
    assert_eq!((&found["error"], &found["model"]), (&Value::Null, &json!("gpt-5.5")));
    assert_eq!(last(&sim).headers["authorization"], "Bearer sk-first");
}

#[tokio::test]
async fn the_fallback_gets_no_credential_of_another_route_and_no_key_is_kept() {
    let (sim, gateway, _) = set_up().await;
    let mut agent = Dialogue::new(&gateway, Api::Messages).header("x-sidewire-session", "s");
    agent.url = agent.url.replace("/up/", "/other/");
    agent.header("x-api-key", "sk-other").say("hello").await;
    gateway.configure(&format!("{}{FALLBACK}fallback_key_env = 'MY_KEY'", route(&sim.url())));
    sim.script(|_| Turn::error(401, "invalid_api_key", "sk-mine is wrong"));
    let caller = json!({"session": "s", "fallback_key": "sk-mine"});
    gateway.control("/searches", json!({"caller": caller, "query": "q"})).await;
    let sent = last(&sim).headers;
    assert_eq!((sent["authorization"].to_str().unwrap(), sent.get("x-api-key")), ("Bearer sk-mine", None));

    gateway.rows(3).await;
    let files = gateway.home().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    for kept in files.chain([gateway.run(&["metrics"]).await.stdout.into_bytes()]) {
        let kept = String::from_utf8_lossy(&kept);
        assert!(!["sk-first", "sk-other", "sk-mine"].iter().any(|key| kept.contains(key)));
    }
}

#[tokio::test]
async fn advanced_options_reach_the_tool_and_bad_ones_are_refused() {
    let (sim, gateway, _) = set_up().await;
    let flags = "search --json --allow https://Example.com/,b.org --block c.org --country gb --city York --context-size LOW --images q";
    let found = gateway.run(&Vec::from_iter(flags.split(' '))).await.json();
    let tool = json!({"type": "web_search", "search_context_size": "low", "search_content_types": ["text", "image"],
        "filters": {"allowed_domains": ["example.com", "b.org"], "blocked_domains": ["c.org"]},
        "user_location": {"type": "approximate", "country": "GB", "city": "York"}});
    assert_eq!(
        (&last(&sim).json()["tools"][0], &found["images"][0]["url"]),
        (&tool, &json!("https://example.com/a.png"))
    );
    for (flag, value, words) in [
        ("--allow", "a.org/page", "no domain"),
        ("--country", "Wales", "two letters"),
        ("--context-size", "huge", "low, medium or high"),
        ("--timeout", "29", "30 to 600"),
        ("--timeout", "601", "30 to 600"),
    ] {
        gateway.run(&["search", flag, value, "q"]).await.failed_with(words);
    }
    gateway.run(&["search", " "]).await.failed_with("a query has");
    for (line, words) in [
        ("timeout = '5s'", "30 to 600"),
        ("fallback = 'gpt'", "route/model"),
        ("fallback_key_env = 'sk-1'", "not its value"),
    ] {
        Gateway::unstarted(&format!("[search]\n{line}")).run(&["serve"]).await.failed_with(words);
    }
    assert_eq!(sim.exchanges().len(), 2);
}

#[tokio::test]
#[cfg_attr(
    windows,
    ignore = "under Wine the command inherits the simulator's socket, so a cut never arrives"
)]
async fn a_search_that_breaks_off_or_is_cancelled_is_in_the_ledger_with_its_fee() {
    let (sim, gateway, _) = set_up().await;
    let searched = || Turn::text("An answer in pieces").with_search(&["https://example.com/a"]);
    sim.script(move |_| searched().cut_after(7));
    gateway.run(&["search", "q"]).await.failed_with("broke off");
    let gate = Gate::new();
    let held = searched().held(Hold::AfterFirstText, &gate);
    sim.script(move |_| held.clone());
    let mut command = gateway.command(&["search", "q"]).spawn().unwrap();
    gate.reached().await;
    command.kill().await.unwrap();
    let rows = gateway.rows(3).await;
    assert_eq!([&rows[1]["error"], &rows[2]["error"]], ["upstream_cut", "client_left"]);
    assert_eq!(rows[1]["cost_usd"], 0.01);
    sim.script(|_| Turn::text("From memory."));
    gateway.run(&["search", "q"]).await.failed_with("without searching");
}

async fn browse(gateway: &Gateway, session: &str, commands: Value) -> Value {
    let commands = commands.is_object().then(|| commands.to_string());
    gateway.control("/browse", json!({"caller": {"session": session}, "commands": commands})).await
}

#[tokio::test]
async fn a_route_is_probed_once_and_fails_unless_it_can_open_what_it_finds() {
    for (alpha, requests, words) in
        [(Alpha::Whole, 3, ""), (Alpha::SearchOnly, 2, "not open"), (Alpha::Missing, 1, "does not have")]
    {
        let (sim, gateway, _) = set_up().await;
        sim.configure(|options| options.alpha = alpha);
        for _ in 0..2 {
            let error = browse(&gateway, "session-one", Value::Null).await["error"].take();
            assert!(
                error.as_str().map_or(words.is_empty(), |error| !words.is_empty() && error.contains(words)),
                "{error}"
            );
        }
        assert_eq!(
            gateway.rows(1 + requests).await.iter().filter(|row| row["purpose"] == "probe").count(),
            requests
        );
        assert_eq!((sim.exchanges().len(), last(&sim).path.as_str()), (1 + requests, "/v1/alpha/search"));
    }
}

#[tokio::test]
async fn references_belong_to_one_session_whose_calls_take_turns_and_are_never_retried() {
    let (sim, gateway, agent) = set_up().await;
    agent.header("session-id", "session-two").say("hello").await;
    let (search, open) =
        (json!({"search_query": [{"q": "herons"}]}), json!({"open": [{"ref_id": "turn0search0"}]}));
    browse(&gateway, "session-one", Value::Null).await;
    let (gate, before) = (Gate::new(), sim.exchanges().len());
    let mut held = Some(Turn::text("").held(Hold::BeforeHead, &gate));
    sim.script(move |_| held.take().unwrap_or_default());
    let others = async {
        gate.reached().await;
        let another_session = async {
            let foreign = browse(&gateway, "session-two", open.clone()).await;
            assert_eq!(
                (sim.exchanges().len(), &foreign["output"]),
                (before + 2, &json!("Unable to open that reference."))
            );
            gate.open();
        };
        tokio::join!(browse(&gateway, "session-one", open.clone()), another_session).0
    };
    let (_, opened) = tokio::join!(browse(&gateway, "session-one", search.clone()), others);
    assert!(opened["output"].as_str().unwrap().contains("turn1view0"));

    sim.script(|_| Turn::error(503, "server_error", "busy"));
    assert!(browse(&gateway, "session-one", search).await["error"].as_str().unwrap().contains("busy"));
    assert!(
        browse(&gateway, "session-one", json!({"shell": []})).await["error"]
            .as_str()
            .unwrap()
            .contains("one or more of")
    );
    assert_eq!(sim.exchanges().len(), before + 4);
}

#[tokio::test]
async fn a_search_that_reads_its_own_cache_entry_does_not_renew_the_conversations() {
    let (sim, gateway, mut agent) = set_up().await;
    gateway.configure(&format!("{}cache_lifetime = '1h'", route(&sim.url())));
    agent.say("more").await;
    let expires =
        async || gateway.conversations().await[0]["account"]["expires"].as_str().unwrap().to_owned();
    let (prompt, before) = (last(&sim).usage.unwrap().prompt(), expires().await);
    for _ in 0..2 {
        gateway.run(&["search", "--json", &"heron ".repeat(1600)]).await.json();
    }
    assert!(last(&sim).usage.unwrap().cache_read >= prompt);
    gateway.rows(4).await;
    assert_eq!(expires().await, before);
}
