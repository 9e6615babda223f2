//! What `doctor --live` does with the user's key, money and privacy, and with bad input.

use std::io::{Read, Write};

use serde_json::Value;
use sidewire_os::signal::Signal;
use sidewire_sim::{Gate, Hold, Turn};

use crate::common::{Gateway, Output, eventually, within};
use crate::live::{Bench, CLAUDE, GPT, KEY, with};

fn stores(bench: &Bench) -> bool {
    let is_stored = |body: Value| body["input"].is_array() && body["store"] != false;
    bench.sim.exchanges().iter().any(|exchange| is_stored(exchange.json()))
}

#[tokio::test]
async fn without_a_terminal_or_yes_it_gives_the_most_it_would_cost_and_sends_nothing() {
    let bench = Bench::new(|_| ()).await;
    let priced = bench.run(GPT, &[]).await;
    priced.failed_with("add --yes");
    priced.failed_with("They cost at most $");
    let unpriced = bench.run("my-own-model", &[]).await;
    unpriced.failed_with("price is unknown. They use at most");
    assert!(!unpriced.stderr.contains('$') && priced.stdout.is_empty() && bench.sim.exchanges().is_empty());
}

#[tokio::test]
async fn a_damaged_record_or_configuration_is_found_before_anything_is_spent() {
    let bench = Bench::new(|_| ()).await;
    std::fs::write(bench.user.file("failed-checks.json"), "{").unwrap();
    bench.run(GPT, &["--yes"]).await.failed_with("delete the file");
    bench.user.configure("[routes");
    bench.run(GPT, &["--yes"]).await.failed_with("config.toml");
    assert!(bench.sim.exchanges().is_empty());
}

#[tokio::test]
async fn a_base_url_for_another_makers_clients_is_checked_on_their_api() {
    let user = Gateway::unstarted("");
    for (url, api) in [("http://127.0.0.1:9/api/anthropic/", "messages"), ("http://127.0.0.1:9/api", "chat")]
    {
        let plan = user.run(&["doctor", "--live", "--route", url, "--model", "glm-5"]).await.stderr;
        assert!(plan.replace('\n', " ").contains(&format!("{api} API")), "{plan}");
    }
}

#[tokio::test]
async fn yes_does_not_agree_to_storage() {
    let bench = Bench::new(|_| ()).await;
    let report = bench.run(GPT, &["--yes", "--json"]).await.json();
    assert_eq!(with(&report, "not_checked"), ["stored_continuation"]);
    assert!(!stores(&bench));
}

/// Types each answer once its question is on the terminal, and gives all that was shown there.
async fn converse(doctor: tokio::process::Command, answers: &'static [(&str, &str)]) -> String {
    let (doctor, mut command) = (doctor.as_std(), tokio::process::Command::new("/bin/sh"));
    command.args(["-c", r#"exec "$0" "$@" 2>&1"#]).arg(doctor.get_program()).args(doctor.get_args());
    command
        .env_clear()
        .envs(doctor.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .kill_on_drop(true);
    let mut terminal = sidewire_os::terminal::attach(command.as_std_mut()).unwrap();
    let child = command.spawn().unwrap();
    drop(command);
    let typing = tokio::task::spawn_blocking(move || {
        let (mut shown, mut buffer, mut answers) = (String::new(), [0; 4096], answers.iter().peekable());
        while let Ok(count @ 1..) = terminal.screen.read(&mut buffer) {
            shown += &String::from_utf8_lossy(&buffer[..count]);
            if let Some((_, answer)) = answers.next_if(|(question, _)| shown.contains(question)) {
                writeln!(terminal.keyboard, "{answer}").unwrap();
            }
        }
        shown
    });
    Output::of(child).await;
    within(typing).await.unwrap()
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it types into a Unix terminal")]
async fn in_a_terminal_the_cost_and_the_storage_each_need_a_yes() {
    let bench = Bench::new(|_| ()).await;
    assert!(converse(bench.command(GPT, &[]), &[("Run the checks?", "")]).await.contains("nothing was sent"));
    assert!(bench.sim.exchanges().is_empty());
    let declined = converse(bench.command(GPT, &[]), &[("Run the checks?", "y"), ("too?", "n")]).await;
    assert!(declined.contains("Spent $") && !stores(&bench), "{declined}");
    converse(bench.command(GPT, &[]), &[("Run the checks?", "y"), ("too?", "yes")]).await;
    assert!(stores(&bench));
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it types into a Unix terminal")]
async fn a_key_that_is_typed_is_not_shown() {
    let user = Gateway::unstarted("");
    let doctor = user.command(&["doctor", "--live", "--route", "https://relay.invalid", "--model", CLAUDE]);
    let shown =
        converse(doctor, &[("The key for https://relay.invalid", KEY), ("Run the checks?", "no thanks")])
            .await;
    assert!(
        shown.contains("no thanks") && shown.contains("nothing was sent") && !shown.contains(KEY),
        "{shown}"
    );
}

#[tokio::test]
async fn the_json_names_nothing_of_the_users_and_the_terminal_gets_neither_key_nor_control() {
    let bench = Bench::new(|_| ()).await;
    let model = "ft:gpt-6-sol:acme-corp:secret";
    bench.user.configure(&format!("[routes.up]\nurl = '{}/t0ken'", bench.sim.url()));
    let said = format!("\u{1b}]0;hi\u{7}org-acme42 may not use {KEY} or {}… for resp_123", &KEY[..15]);
    bench.answer(
        |prompt| prompt.compacts || prompt.tools == ["web_search"],
        Turn::error(400, "org-acme42", said),
    );
    let output = bench.run(model, &["--yes", "--json", "--api", "responses"]).await;
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(with(&report, "not_offered").ends_with(&["compaction", "recall", "search"]), "{report:#}");
    for private in ["acme", "secret", "t0ken", "127.0.0.1", "\"up\"", "resp_", "may not use", &KEY[..10]] {
        assert!(!output.stdout.contains(private), "{private} is in {report:#}");
    }
    assert!(output.stderr.contains("org-acme42 may not use"), "{}", output.stderr);
    assert!(
        ![&KEY[..10], "\u{1b}", "t0ken"].iter().any(|it| output.stderr.contains(it)),
        "{}",
        output.stderr
    );
}

#[tokio::test]
async fn a_refused_key_an_unknown_model_or_an_outage_stops_at_the_first_request() {
    let cases = [
        (401, "invalid_api_key", "the key was refused (status 401): Said."),
        (404, "model_not_found", "the model or the endpoint is unknown there (status 404)"),
        (429, "insufficient_quota", "no credit"),
        (503, "server_error", "an outage (status 503)"),
    ];
    for (status, code, cause) in cases {
        let bench = Bench::new(|_| ()).await;
        bench.answer(|_| true, Turn::error(status, code, "Said."));
        let output = bench.run(GPT, &["--yes", "--json"]).await;
        output.failed_with(cause);
        assert_eq!(output.stderr.contains("whole base URL"), status == 404);
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((with(&report, "not_checked").len(), bench.sim.exchanges().len()), (13, 1));
    }
}

#[tokio::test]
async fn a_providers_variable_goes_to_no_other_host_and_a_login_to_none() {
    let bench = Bench::new(|_| ()).await;
    bench.user.configure(&format!("[routes.anthropic]\nurl = '{}'", bench.sim.url()));
    bench.answer(|_| true, Turn::error(401, "authentication_error", "Who?"));
    let run = async |key: &str, more: &[&str]| {
        let mut command =
            bench.user.command(&["doctor", "--live", "-y", "--route", "Anthropic", "--model", CLAUDE]);
        Output::of(command.args(more).env("ANTHROPIC_API_KEY", key).spawn().unwrap()).await
    };
    run(KEY, &[]).await.failed_with("the route wants a key; name its variable with --key-env");
    let named = ["--key-env", "ANTHROPIC_API_KEY"];
    run("sk-ant-oat01-made-up", &named).await.failed_with("is a Claude login");
    run(&format!("{KEY}\r\n"), &named).await.failed_with("the key was refused");
    let pasted = run(KEY, &["--key-env", KEY]).await;
    pasted.failed_with("and not the key");
    assert!(!pasted.stderr.contains(KEY));
    let keys = Vec::from_iter(bench.sim.exchanges().into_iter().map(|it| it.headers["x-api-key"].clone()));
    assert_eq!(keys, ["none", KEY]);
}

#[tokio::test]
async fn bad_arguments_are_refused_with_what_would_do() {
    let user = Gateway::unstarted("[routes.relay]\nurl = 'http://127.0.0.1:9'");
    let cases = [
        ("--live", "--live needs --route ROUTE and --model MODEL"),
        ("--live --route nowhere --model m", "openrouter, relay, xai"),
        (
            "--live --route generativelanguage-googleapis-com-b017c763 --model m",
            "(https://generativelanguage.",
        ),
        ("--live --route relay", "needs --model"),
        ("--live --route chatgpt --model m", "takes a subscription login"),
        ("--live --route https://a:b@relay.invalid --model m", "cannot have a user name"),
        ("--live --route relay --model m --key-env NOT_SET", "NOT_SET is not set"),
        ("--route relay", "--live"),
    ];
    for (args, words) in cases {
        user.run(&Vec::from_iter(["doctor"].into_iter().chain(args.split(' ')))).await.failed_with(words);
    }
}

#[tokio::test]
async fn a_url_is_checked_under_the_name_that_an_agents_requests_to_it_get() {
    let mut bench = Bench::new(|_| ()).await;
    bench.user.configure("");
    let url = format!("{}/v1/", bench.sim.url());
    let plan = bench.user.run(&["doctor", "--live", "--route", &url, "--model", GPT]).await;
    assert!(!bench.user.file("routes.json").exists());
    bench.user.serve(&[]).await;
    let name = bench.user.client().route(&url).await.unwrap().name;
    plan.failed_with(&name);
    bench
        .user
        .run(&["doctor", "--live", "--route", &name, "--model", GPT])
        .await
        .failed_with(&bench.sim.url());
    let own = format!("{}/{name}", bench.user.url);
    bench
        .user
        .run(&["doctor", "--live", "--route", &own, "--model", GPT])
        .await
        .failed_with("your own gateway");
}

#[tokio::test]
async fn ctrl_c_says_what_was_spent_and_leaves_nothing_behind() {
    let (bench, gate, temporary) = (Bench::new(|_| ()).await, Gate::new(), tempfile::tempdir().unwrap());
    let held = Turn::text("Monday.").held(Hold::AfterFirstText, &gate);
    bench.answer(|prompt| prompt.last_user_text.contains("<aside>"), held);
    let child = bench
        .command(GPT, &["--yes"])
        .env(crate::common::system::TEMPORARY, temporary.path())
        .spawn()
        .unwrap();
    within(gate.reached()).await;
    let folders = || std::fs::read_dir(temporary.path()).unwrap().map(|entry| entry.unwrap().path());
    let home = eventually(async || folders().next()).await;
    for file in std::fs::read_dir(home).unwrap().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok())
    {
        assert!(!String::from_utf8_lossy(&file).contains(KEY));
    }
    Signal::Interrupt.send_to(child.id().unwrap());
    let output = Output::of(child).await;
    assert!(
        output.stdout.contains("you ended the run") && output.stdout.contains("Spent $"),
        "{}",
        output.stdout
    );
    assert_eq!((output.code, folders().count()), (crate::common::system::INTERRUPTED, 0));
}
