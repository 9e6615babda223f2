//! Programs without a profile.

use crate::script::{ARGUMENTS, RELAY, assert_direct, lines, run, user};

const URLS: &str = "echo ${ANTHROPIC_BASE_URL-unset}; echo ${OPENAI_BASE_URL-unset}";

fn is_ours(url: &str) -> bool {
    url.starts_with("http://127.0.0.1:") && url.contains("/_sidewire/")
}

#[tokio::test]
async fn only_a_base_url_that_is_set_is_redirected() {
    let user = user();
    let mut command = run(&user, "tool", &format!("{URLS}; {ARGUMENTS}"), &["--help", "--via", "a b"]).await;
    let seen = lines(command.env("OPENAI_BASE_URL", RELAY)).await;
    assert!(seen[0] == "unset" && is_ours(&seen[1]), "{seen:?}");
    assert_eq!(seen[2..], ["--help", "--via", "a b"]);
}

#[tokio::test]
async fn with_nothing_to_redirect_one_line_names_both_ways() {
    let user = user();
    let both = "`sidewire run --via proxy tool` or `sidewire run --via url tool`";
    assert_direct(&mut run(&user, "tool", URLS, &[]).await, "unset\nunset", both).await;
    assert!(user.home().running().is_none());
    let seen = lines(&mut user.sidewire(&["run", "--via", "url", "sh", "-c", URLS])).await;
    assert!(is_ours(&seen[0]) && is_ours(&seen[1]), "{seen:?}");
}

#[tokio::test]
async fn a_nested_run_passes_the_gateway_once() {
    let user = user();
    let script = format!(
        "echo $OPENAI_BASE_URL; {} run sh -c 'echo $OPENAI_BASE_URL'",
        env!("CARGO_BIN_EXE_sidewire")
    );
    let seen = lines(run(&user, "tool", &script, &[]).await.env("OPENAI_BASE_URL", RELAY)).await;
    assert!(is_ours(&seen[0]) && seen[0] == seen[1], "{seen:?}");
}

#[tokio::test]
async fn the_listener_is_exempt_from_the_users_proxy() {
    let user = user();
    for (list, expected) in [("", "127.0.0.1"), (".corp", ".corp,127.0.0.1"), ("*", "*")] {
        let mut command = run(&user, "tool", r#"echo "$NO_PROXY $no_proxy $HTTP_PROXY""#, &[]).await;
        command.envs([("no_proxy", list), ("HTTP_PROXY", "http://127.0.0.1:9"), ("OPENAI_BASE_URL", RELAY)]);
        assert_eq!(lines(&mut command).await, [format!("{expected} {expected} http://127.0.0.1:9")]);
    }
}

#[tokio::test]
async fn a_program_that_may_or_may_not_use_the_proxy_runs_direct() {
    let user = user();
    let mut command = run(&user, "tool", "echo $OPENAI_BASE_URL", &[]).await;
    command.envs([("OPENAI_BASE_URL", "http://relay.invalid"), ("HTTP_PROXY", "http://127.0.0.1:9")]);
    assert_direct(&mut command, "http://relay.invalid", "some ignore").await;
}
