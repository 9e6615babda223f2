//! What the agents that obey the proxy variables are given.

use sidewire_os::IS_WINDOWS;
use sidewire_os::process::variable_name;
use tokio::process::Command;

use crate::script::{ARGUMENTS, assert_direct, lines, run, run_wrapper, user};
use crate::user::{User, succeed, text};

/// The variables that matter, with `ours` for whatever names the listener or its folder.
fn relevant<'a>(environment: impl Iterator<Item = &'a str>) -> String {
    let is_relevant = |name: &str| {
        name.to_lowercase().split_once('_').is_some_and(|(_, rest)| rest == "proxy")
            || ["NODE_EXTRA", "SSL_", "CLINE_"].iter().any(|start| name.starts_with(start))
    };
    let pairs = environment.filter_map(|line| line.split_once('=')).filter(|(name, _)| is_relevant(name));
    let mut shown = Vec::from_iter(pairs.map(|(name, value)| {
        let is_ours = value.contains("sidewire:") || value.contains("launches");
        format!("{}={}", variable_name(name), if is_ours { "ours" } else { value })
    }));
    shown.sort();
    shown.join(" ")
}

async fn given(user: &User, agent: &str, variables: &[(&str, &str)]) -> String {
    let seen = lines(run(user, agent, "env", &[]).await.envs(variables.iter().copied())).await;
    relevant(seen.iter().map(String::as_str))
}

async fn typed(user: &User, agent: &str, args: &[&str]) -> Command {
    run(user, agent, ARGUMENTS, args).await
}

#[tokio::test]
async fn only_the_variables_that_stand_between_it_and_a_provider_change() {
    let user = user();
    assert_eq!(given(&user, "kimi", &[]).await, "HTTPS_PROXY=ours NODE_EXTRA_CA_CERTS=ours");
    let exceptions =
        [("https_proxy", "http://corp"), ("no_proxy", "localhost,.ai,.corp,me.openai.azure.com")];
    let remote = match IS_WINDOWS {
        true => "HTTPS_PROXY=ours NO_PROXY=localhost,.corp SSL_CERT_FILE=ours",
        false => "HTTPS_PROXY=ours SSL_CERT_FILE=ours https_proxy=ours no_proxy=localhost,.corp",
    };
    assert_eq!(given(&user, "vibe", &exceptions).await, remote);
    user.write(".vibe/config.toml", "\u{feff}[[providers]]\r\napi_base = 'http://localhost:8000/v1'\r\n");
    let local = match IS_WINDOWS {
        true => "HTTPS_PROXY=ours HTTP_PROXY=ours NO_PROXY=.corp SSL_CERT_FILE=ours",
        false => "HTTPS_PROXY=ours HTTP_PROXY=ours SSL_CERT_FILE=ours https_proxy=ours no_proxy=.corp",
    };
    assert_eq!(given(&user, "vibe", &exceptions).await, local);
}

#[tokio::test]
async fn a_bundle_that_replaces_the_systems_roots_holds_them() {
    let (user, bundle) = (user(), r#"cat "$SSL_CERT_FILE""#);
    let count = |lines: Vec<String>| lines.iter().filter(|line| line.contains("BEGIN")).count();
    let system = sidewire_upstream::roots::system_and(&[]).len();
    let bundled = count(lines(&mut run(&user, "vibe", bundle, &[]).await).await);
    assert!(bundled > 1 && bundled <= system + 1, "{bundled} for {system}");
    let own = rcgen::generate_simple_self_signed(["corp".into()]).unwrap().cert.pem();
    let mut command = run(&user, "vibe", bundle, &[]).await;
    assert_eq!(count(lines(command.env("SSL_CERT_FILE", user.write("own.pem", own))).await), 2);
}

#[tokio::test]
async fn a_proxy_or_a_sandbox_in_its_own_settings_makes_it_run_as_typed() {
    let user = user();
    for (agent, file, content, reason) in [
        ("qwen", ".qwen/settings.json", "{ // Ours\r\n\"proxy\": \"http://corp\" }", "beats the listener"),
        ("qwen", ".qwen/settings.json", r#"{ "env": { "NO_PROXY": "a" } }"#, "sets NO_PROXY"),
        ("qwen", "project/.qwen/settings.json", r#"{ "tools": { "sandbox": "docker" } }"#, "sandbox"),
        ("qwen", "project/.env", "A=it's\nexport https_proxy=http://corp # it's ours", "sets https_proxy"),
        ("qwen", ".qwen/settings.json", "{", "cannot read"),
        (
            "copilot",
            ".copilot/settings.json",
            "\u{feff}// Ours\r\n{ \"proxyUrl\": \"http://corp\" }",
            "proxyUrl",
        ),
        ("vibe", ".vibe/.env", "\u{feff}SSL_CERT_FILE=/corp.pem\r\n", "sets SSL_CERT_FILE"),
        (
            "kimi",
            ".kimi-code/config.toml",
            "default_model = 'm'\nmodels.m.provider = 'p'\nproviders.p.base_url = 'http://localhost:8080/v1'",
            "a server on this machine",
        ),
    ] {
        let file = user.write(file, content);
        assert_direct(&mut typed(&user, agent, &["hi"]).await, "hi", reason).await;
        std::fs::remove_file(file).unwrap();
    }
    assert_direct(
        &mut typed(&user, "qwen", &["--proxy=http://corp"]).await,
        "--proxy=http://corp",
        "--proxy",
    )
    .await;
    let kerberos = [("HTTPS_PROXY", "http://corp"), ("COPILOT_PROXY_KERBEROS_SPN", "HTTP/corp")];
    assert_direct(typed(&user, "copilot", &["hi"]).await.envs(kerberos), "hi", "Kerberos").await;
    assert_direct(&mut run_wrapper(&user, "kimi").await, "hi", "may choose a proxy").await;
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no folder holds a pipe")]
async fn an_env_file_that_is_a_pipe_is_left_to_the_agent() {
    let user = user();
    user.write(".vibe/config.toml", "");
    succeed(user.command("mkfifo", &[]).arg(user.path(".vibe/.env"))).await;
    assert_eq!(given(&user, "vibe", &[]).await, "HTTPS_PROXY=ours SSL_CERT_FILE=ours");
}

#[tokio::test]
async fn cline_keeps_its_state_and_stays_off_its_hub_or_else_runs_as_typed() {
    let user = user();
    let state =
        |folder: &str| format!("CLINE_SANDBOX=1 CLINE_SANDBOX_DATA_DIR={} ", user.path(folder).display());
    assert!(given(&user, "cline", &[]).await.contains(&state(".cline/data")));
    assert!(given(&user, "cline", &[("CLINE_DIR", "own")]).await.contains(&state("project/own/data")));
    assert_direct(&mut typed(&user, "cline", &["--zen"]).await, "--zen", "hub").await;
    assert_direct(&mut typed(&user, "cline", &["-v", "hub"]).await, "-v\nhub", "hub").await;
    assert_direct(
        typed(&user, "cline", &["hi"]).await.env("CLINE_DB_DATA_DIR", "/db"),
        "hi",
        "CLINE_DB_DATA_DIR",
    )
    .await;
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it copies a program of Unix")]
async fn another_program_of_an_agents_name_runs_as_typed() {
    let user = user();
    succeed(user.command("cp", &["/usr/bin/env"]).arg(user.path("vibe"))).await;
    let output = succeed(&mut user.sidewire(&["run", user.path("vibe").to_str().unwrap()])).await;
    assert!(text(&output.stderr).contains("does not seem to be the coding agent"), "{output:?}");
    assert!(text(&output.stdout).contains("HOME=") && !text(&output.stdout).contains("PROXY"), "{output:?}");
}

#[tokio::test]
async fn gemini_leaves_the_users_proxy_to_its_mcp_servers_and_goes_direct_in_its_sandbox() {
    let user = user();
    let proxy = [("HTTPS_PROXY", "http://corp"), ("no_proxy", ".googleapis.com,.corp")];
    let expected = "HTTPS_PROXY=ours NODE_EXTRA_CA_CERTS=ours NO_PROXY=.corp https_proxy=http://corp no_proxy=.googleapis.com,.corp";
    // There a variable has one spelling, so the servers get the listener too.
    let expected =
        if IS_WINDOWS { "HTTPS_PROXY=ours NODE_EXTRA_CA_CERTS=ours NO_PROXY=.corp" } else { expected };
    assert_eq!(given(&user, "gemini", &proxy).await, expected);
    let is_attached = async |variables: &[(&str, &str)]| {
        let output = succeed(run(&user, "gemini", "env", &[]).await.envs(variables.iter().copied())).await;
        let is_attached = relevant(text(&output.stdout).lines()).contains("ours");
        assert_eq!(text(&output.stderr).contains("without the gateway"), !is_attached);
        is_attached
    };
    assert!(!is_attached(&[("GEMINI_SANDBOX", "Docker")]).await);
    user.write(".gemini/settings.json", "// Mine\r\n{ \"tools\": { \"sandbox\": { \"enabled\": true } } }");
    assert!(!is_attached(&[]).await);
    assert!(is_attached(&[("GEMINI_SANDBOX", "false")]).await);
    user.write(".gemini/settings.json", "{}");
    for line in ["GEMINI_SANDBOX=true", "HTTPS_PROXY=http://corp"] {
        user.write(".gemini/.env", line);
        assert!(!is_attached(&[]).await, "{line}");
    }
}
