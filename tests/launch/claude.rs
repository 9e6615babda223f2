//! What Claude Code is given, and what stays of it.

use serde_json::{Value, json};
use sidewire_os::signal::Signal;

use crate::common::eventually;
use crate::common::system::suspend;
use crate::script::{ARGUMENTS, RELAY, assert_direct, files_with, lines, listener_of, run, user, waiting};

const SETTINGS: &str = r#"cat "$2"; echo; printf '%s\n' "$@""#;

#[tokio::test]
async fn its_own_flag_is_merged_and_no_url_is_changed() {
    let user = user();
    let env = json!({ "ANTHROPIC_BASE_URL": RELAY, "ANTHROPIC_API_KEY": "sk-secret", "NO_PROXY": ".corp" });
    let own = json!({ "model": "opus", "env": env, "sandbox": { "filesystem": { "denyRead": ["~/mine"] } } });
    user.write("project/own.json", format!("\u{feff}{own}\r\n"));
    for flag in [&["--settings", &own.to_string()][..], &["--settings=own.json"]] {
        let seen = lines(run(&user, "claude", SETTINGS, flag).await.arg("hi")).await;
        let settings: Value = serde_json::from_str(&seen[0]).unwrap();
        assert_eq!(
            (&settings["model"], &settings["env"]["ANTHROPIC_BASE_URL"]),
            (&json!("opus"), &json!(RELAY))
        );
        assert_eq!(
            (&settings["env"]["ANTHROPIC_API_KEY"], &settings["env"]["NO_PROXY"]),
            (&json!("sk-secret"), &json!(""))
        );
        assert!(settings["env"]["HTTPS_PROXY"].as_str().unwrap().contains("@127.0.0.1:"));
        assert_eq!(
            settings["sandbox"]["filesystem"]["denyRead"],
            json!(["~/mine", seen[2], user.home().endpoint_file()])
        );
        assert_eq!([&seen[1], &seen[3]], ["--settings", "hi"]);
        assert_eq!(seen.len(), 4);
        assert!(!std::fs::exists(&seen[2]).unwrap(), "the merged file is removed");
    }
}

#[tokio::test]
async fn no_copy_of_its_flag_outlasts_a_killed_run_or_a_killed_listener() {
    let user = user();
    let flag = ["--settings", r#"{"env":{"ANTHROPIC_API_KEY":"sk-secret"}}"#];
    let copies = || files_with(&user.path("sidewire"), "sk-secret");
    let (mut child, _) = waiting(&mut run(&user, "claude", "echo ready; read -r _", &flag).await).await;
    assert_eq!(copies().len(), 1);
    Signal::Kill.send_to(child.id().unwrap());
    child.wait().await.unwrap();
    eventually(async || copies().is_empty().then_some(())).await;

    user.write("sidewire/launches/killed/merged-settings.json", flag[1]);
    user.write("sidewire/launches/earlier.json", flag[1]);
    lines(&mut run(&user, "claude", "true", &[]).await).await;
    assert_eq!(copies(), [] as [std::path::PathBuf; 0]);
}

#[tokio::test]
#[cfg_attr(windows, ignore = "no signal suspends a process")]
async fn its_settings_wait_for_a_slow_listener_which_knows_of_background_sessions() {
    let user = user();
    let flag = ["--settings", r#"{"model":"opus"}"#];
    let (mut child, file) = waiting(&mut run(&user, "claude", r#"echo "$2"; read -r _"#, &flag).await).await;
    let is_there = || std::fs::exists(file.join(" ")).unwrap();
    let listener = listener_of(&child).unwrap();
    suspend(listener);
    child.wait().await.unwrap();
    let has_waited = is_there();
    Signal::Resume.send_to(listener);
    assert!(has_waited);
    eventually(async || (!is_there()).then_some(())).await;
}

#[tokio::test]
#[cfg_attr(windows, ignore = "it sets the time of a folder")]
async fn an_empty_settings_file_stays_for_a_month_and_can_be_named_again() {
    let user = user();
    let month_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(31 * 24 * 60 * 60);
    let spent = user.write("sidewire/launches/spent/settings.json", "{}");
    std::fs::File::open(spent.parent().unwrap()).unwrap().set_modified(month_ago).unwrap();
    let first = lines(&mut run(&user, "claude", ARGUMENTS, &[]).await).await;
    let again = lines(&mut run(&user, "claude", ARGUMENTS, &["--settings", &first[1]]).await).await;
    for seen in [first, again] {
        assert_eq!(std::fs::read_to_string(&seen[1]).unwrap(), "{}");
    }
    assert!(!spent.exists());
}

#[tokio::test]
async fn the_folder_that_another_launch_has_just_made_is_left_to_it() {
    let user = user();
    let bundle = user.write("sidewire/launches/unlocked/ca.pem", "");
    let bare = user.path("sidewire/launches/bare");
    std::fs::create_dir(&bare).unwrap();
    lines(&mut run(&user, "claude", "true", &[]).await).await;
    assert!(bundle.exists() && bare.exists());
}

#[tokio::test]
async fn it_runs_direct_where_attaching_cannot_be_right() {
    let user = user();
    let mut command = run(&user, "claude", ARGUMENTS, &["hi"]).await;
    let denies = json!({ "sandbox": { "enabled": true, "network": { "deniedDomains": ["192.0.2.1"] } } });
    for (file, content, reason) in [
        (
            "settings.json",
            json!({ "env": { "CLAUDE_CODE_USE_GATEWAY": 1 } }).to_string(),
            "CLAUDE_CODE_USE_GATEWAY",
        ),
        (
            "settings.json",
            json!({ "env": { "CLAUDE_CODE_CLIENT_CERT": "me.pem" } }).to_string(),
            "CLAUDE_CODE_CLIENT_CERT",
        ),
        ("settings.json", denies.to_string(), "denies addresses"),
        ("settings.json", "{ broken".into(), "settings.json: key must be"),
        (
            "remote-settings.json",
            json!({ "env": { "HTTPS_PROXY": RELAY } }).to_string(),
            "organisation's settings set HTTPS_PROXY",
        ),
    ] {
        let file = user.write(&format!(".claude/{file}"), content);
        assert_direct(&mut command, "hi", reason).await;
        std::fs::remove_file(file).unwrap();
    }
}

#[tokio::test]
async fn a_projects_root_is_added_only_where_it_is_certain_to_apply() {
    let user = user();
    let root = rcgen::generate_simple_self_signed(["example.com".to_owned()]).unwrap().cert.pem();
    user.write("project/root.pem", &root);
    user.write("project/.claude/settings.json", json!({ "env": { "NODE_EXTRA_CA_CERTS": "root.pem" } }));
    let bundle = r#"cat "$(dirname "$2")/ca.pem""#;
    let seen = lines(&mut run(&user, "claude", bundle, &["-p"]).await).await.join("\n");
    assert!(seen.contains(root.replace('\r', "").trim()) && !seen.contains("PRIVATE KEY"));
    assert_direct(&mut run(&user, "claude", ARGUMENTS, &["hi"]).await, "hi", "not recorded as trusted").await;
}
