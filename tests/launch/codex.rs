//! What Codex is given.

use sidewire_os::IS_WINDOWS;

use crate::script::{ARGUMENTS, assert_direct, lines, run, run_wrapper, user};

const SET: &str = "shell_environment_policy.set.";

async fn restored(command: &mut tokio::process::Command) -> Vec<String> {
    let seen = lines(command).await;
    assert!(!seen.concat().contains("base_url") && !seen.concat().contains("SECRET"), "{seen:?}");
    seen.iter().filter_map(|it| it.strip_prefix(SET)).map(str::to_owned).collect()
}

#[tokio::test]
async fn commands_get_the_users_variables_back_but_no_password_is_on_the_command_line() {
    let user = user();
    let mut command = run(&user, "codex", ARGUMENTS, &["exec"]).await;
    command.envs([
        ("HTTPS_PROXY", "http://corp:3128"),
        ("no_proxy", ".corp"),
        ("all_proxy", "http://me:SECRET@corp"),
    ]);
    let expected = [
        r#"CODEX_CA_CERTIFICATE="""#,
        r#"HTTPS_PROXY="http://corp:3128""#,
        r#"HTTP_PROXY="""#,
        if IS_WINDOWS { r#"NO_PROXY=".corp""# } else { r#"no_proxy=".corp""# },
    ];
    assert_eq!(restored(&mut command).await, expected);

    user.write(
        ".codex/config.toml",
        "[shell_environment_policy]\r\nexclude = ['http*']\r\nset.no_proxy = 'mine'\r\n",
    );
    assert_eq!(restored(&mut command).await, expected[..1]);

    user.write(".codex/config.toml", "");
    command.env_remove("HTTPS_PROXY").env("https_proxy", "http://corp:3128");
    let is_restored = restored(&mut command).await.concat().contains("HTTPS_PROXY");
    assert_eq!(is_restored, IS_WINDOWS, "where spellings differ, it would hide the other one");
}

#[tokio::test]
#[cfg_attr(windows, ignore = "its shells have no way in common to ignore a failure")]
async fn its_hook_does_not_fail_once_the_binary_has_gone() {
    let seen = lines(&mut run(&user(), "codex", ARGUMENTS, &["exec"]).await).await;
    let flag: toml::Table = seen.iter().find(|it| it.starts_with("hooks=")).unwrap().parse().unwrap();
    let command = flag["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();
    let gone = command.replace(" hook", "-gone hook");
    let output = tokio::process::Command::new("sh").args(["-c", &gone]).output().await.unwrap();
    assert!(gone != command && output.status.success() && output.stdout.is_empty(), "{output:?}");
}

#[tokio::test]
async fn it_runs_direct_with_a_proxy_that_the_listener_would_not_know() {
    let user = user();
    assert_direct(&mut run_wrapper(&user, "codex").await, "hi", "may choose a proxy").await;
    for content in ["HTTPS_PROXY=http://corp\n", "\u{feff}# Ours\r\nexport no_proxy=\"a,b\"\r\n"] {
        user.write(".codex/.env", content);
        assert_direct(&mut run(&user, "codex", ARGUMENTS, &["hi"]).await, "hi", ".env sets").await;
    }
}
