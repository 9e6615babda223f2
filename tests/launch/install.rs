//! `install` and `uninstall`, with bash.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::account::{AGENT, Account};

/// The system's profile resets `PATH`.
const LOGIN: &str = "PATH=~/bin:~/agents\n";

async fn installed() -> Account {
    let account = Account::with(&["bash"]).await;
    account.sidewire("install --yes").await;
    account
}

#[tokio::test]
async fn uninstall_gives_back_every_byte_and_a_second_install_changes_none() {
    for bashrc in [None, Some(""), Some("# mine\nalias l=ls"), Some("# mine\r\n# too\r\n"), Some("echo \\\n")]
    {
        let account = Account::with(&["bash"]).await;
        bashrc.map(|text| account.write(".bashrc", text));
        let before = account.snapshot();
        let plan = account.sidewire("install --yes").await;
        assert!(
            plan.contains("~/.bashrc") && plan.contains("~/agents/pi") && !plan.contains("claude"),
            "{plan}"
        );
        assert!(account.read(".bashrc").starts_with(bashrc.unwrap_or_default()));
        let after = account.snapshot();
        assert!(account.sidewire("install").await.starts_with("Nothing to change"));
        assert_eq!(account.snapshot(), after);
        account.sidewire("uninstall").await;
        assert_eq!(account.snapshot(), before);
        assert!(account.sidewire("uninstall").await.contains("Nothing was installed"));
        account.sidewire("install --yes").await;
        assert_eq!(account.typed("bash", "pi 'a  b'").await, "through agents a  b");
    }
}

#[tokio::test]
async fn nothing_changes_without_consent_or_without_the_agent() {
    let account = Account::with(&["bash"]).await;
    let before = account.snapshot();
    let unasked = account.run(&["sidewire", "install"]).await;
    unasked.failed_with("pass --yes");
    assert!(unasked.stdout.contains("Create ~/.bashrc"));
    account.run(&["sidewire", "install", "-y", "pi", "codex"]).await.failed_with("codex is not installed");
    account.run(&["sidewire", "install", "-y", "vim"]).await.failed_with("possible values");
    assert_eq!(account.snapshot(), before);
}

#[tokio::test]
async fn agents_add_up_and_others_are_left_alone() {
    let account = Account::with(&["bash"]).await;
    account.program("agents/dsh", AGENT).await;
    account.sidewire("install --yes DSH").await;
    assert_eq!(account.typed("bash", "pi 1; dsh web 2").await, "direct agents 1\nthrough agents 2");
    account.sidewire("install --yes pi").await;
    assert_eq!(account.typed("bash", "pi 1; dsh web 2").await, "through agents 1\nthrough agents 2");
}

#[tokio::test]
async fn a_login_shell_and_a_file_that_returns_early_are_served() {
    let account = Account::with(&["bash"]).await;
    account.write(".bash_profile", LOGIN);
    account.write(".bashrc", "if [ -z \"$TMUX\" ]; then\n  return\nfi\n");
    let before = account.snapshot();
    account.sidewire("install --yes").await;
    assert!(account.sidewire("install").await.starts_with("Nothing to change"));
    account.sidewire("uninstall").await;
    assert_eq!(account.snapshot(), before);
    account.sidewire("install --yes").await;
    for shell in ["bash", "bash -l"] {
        assert_eq!(account.typed(shell, "pi hi").await, "through agents hi");
    }
    assert_eq!(account.run(&["bash", "-l", "-c", "pi script"]).await.stdout, "direct agents script\n");
}

#[tokio::test]
async fn a_linked_file_stays_a_link_and_a_read_only_one_is_left() {
    let account = Account::with(&["bash"]).await;
    let real = account.write("dotfiles/bashrc", LOGIN.trim_end());
    for name in [".bashrc", ".bash_profile"] {
        symlink(&real, account.path(name)).unwrap();
    }
    let before = account.snapshot();
    account.sidewire("install --yes").await;
    assert_eq!(account.read("dotfiles/bashrc").matches("added by sidewire").count(), 1);
    account.sidewire("uninstall").await;
    assert_eq!(account.snapshot(), before);

    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o444)).unwrap();
    let refused = account.run(&["sidewire", "install", "--yes"]).await;
    refused.failed_with("it is read-only");
    assert_eq!(account.read(".bashrc"), LOGIN.trim_end());
    std::fs::remove_file(&real).unwrap();
    account.write("dotfiles/bashrc", refused.stderr.rsplit_once("lacks this line: ").unwrap().1);
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o444)).unwrap();
    assert_eq!(account.typed("bash", "pi hi").await, "through agents hi");
    account.sidewire("install").await;
    account.run(&["sidewire", "uninstall"]).await.failed_with("for you to delete from ~/.bashrc");
    assert_eq!(account.typed("bash", "pi hi").await, "direct agents hi");
}

#[tokio::test]
async fn what_the_user_writes_afterwards_survives_also_without_the_record() {
    for has_record in [true, false] {
        let account = installed().await;
        account.append(".bashrc", "alias l=ls\n");
        if !has_record {
            std::fs::remove_dir_all(account.path(".local")).unwrap();
            assert_eq!(account.typed("bash", "pi hi").await, "direct agents hi");
        }
        account.sidewire("uninstall").await;
        assert_eq!(account.read(".bashrc"), "alias l=ls\n");
    }
}

#[tokio::test]
async fn arguments_and_the_exit_status_pass_unchanged() {
    let account = installed().await;
    account.program("agents/pi", r#"[ "$1" = -e ] && shift 2; printf '<%s>' "$@"; exit 7"#).await;
    for words in ["-- x", "--via proxy", "'' '*' -- -h", "--help"] {
        let direct = account.run(&["bash", "-c", &format!("pi {words}; echo $?")]).await.stdout;
        assert_eq!(account.typed("bash", &format!("pi {words}; echo $?")).await, direct.trim());
    }
}

#[tokio::test]
async fn sidewire_may_be_upgraded_moved_or_deleted() {
    let account = Account::with(&["bash"]).await;
    std::fs::remove_file(account.path("bin/sidewire")).unwrap();
    let version = |name: &str| {
        let file = account.user.path(name);
        let own = env!("CARGO_BIN_EXE_sidewire");
        assert!(std::process::Command::new("cp").arg(own).arg(&file).status().unwrap().success());
        file
    };
    let (link, old) = (account.path("current"), version("1"));
    symlink(&old, &link).unwrap();
    assert_eq!(account.run(&[link.to_str().unwrap(), "install", "--yes"]).await.code, Some(0));
    let new = account.user.path("2");
    std::fs::rename(old, &new).unwrap();
    std::fs::remove_file(&link).unwrap();
    symlink(&new, &link).unwrap();
    assert_eq!(account.typed("bash", "pi upgraded").await, "through agents upgraded");
    std::fs::rename(&new, account.path("bin/sidewire")).unwrap();
    assert_eq!(account.typed("bash", "pi moved").await, "through agents moved");
    std::fs::remove_file(account.path("bin/sidewire")).unwrap();
    assert_eq!(
        account.typed("bash", "pi deleted; env pi too").await,
        "direct agents deleted\ndirect agents too"
    );
    let doctor = account.run(&[env!("CARGO_BIN_EXE_sidewire"), "doctor"]).await;
    assert!(doctor.stdout.contains("do not find sidewire"), "{}", doctor.stdout);
}

#[tokio::test]
async fn an_agent_that_is_removed_is_not_found() {
    let account = installed().await;
    std::fs::remove_file(account.path("agents/pi")).unwrap();
    assert_eq!(account.typed("bash", "pi 2>&1; echo $?").await, "pi: command not found\n127");
    assert_eq!(account.typed("bash", "sidewire run pi; echo $?").await, "127");
    assert!(account.typed("bash", "sidewire doctor").await.contains("pi             not installed"));
}

#[tokio::test]
async fn the_users_own_wrappers_run_once_and_none_goes_round_for_ever() {
    let account = installed().await;
    account.program("agents/pi", r#"echo "$MINE $#""#).await;
    let next =
        r#"IFS=:; for it in $PATH; do [ "$it/pi" = "$0" ] || [ ! -x "$it/pi" ] || exec "$it/pi" "$@"; done"#;
    for call in [r#"exec sidewire run pi "$@""#, r#"exec sidewire run ~/agents/pi "$@""#, next] {
        account.program("bin/pi", &format!("export MINE=$MINE.\n{call}")).await;
        // Beside the argument, one `-e` and its file.
        assert_eq!(account.typed("bash", "pi hi").await, ". 3", "{call}");
    }
    account.program("bin/pi", r#"exec ~/.local/state/sidewire/shell/bin/pi "$@""#).await;
    assert!(account.typed("bash", "pi 2>&1").await.contains("leads back to sidewire's shim"));
}

#[tokio::test]
async fn an_agent_can_start_another() {
    let account = installed().await;
    let nest = r#"case $* in *outer) unset SIDEWIRE_BIN; pi script; bash -i -c 'pi shell' 2>&-; exit; esac"#;
    account.program("agents/pi", &format!("{nest}\n{AGENT}")).await;
    assert_eq!(account.typed("bash", "pi outer").await, "direct agents script\nthrough agents shell");
}

#[tokio::test]
async fn doctor_names_what_goes_past_the_shims_and_install_mends_a_later_alias() {
    let account = Account::with(&["bash"]).await;
    assert!(account.sidewire("doctor").await.contains("-       install"));
    account.sidewire("install --yes").await;
    assert!(account.sidewire("doctor").await.contains("in effect for pi in bash; not in this shell"));
    assert!(account.typed("bash", "sidewire doctor").await.ends_with("in effect for pi in bash"));

    account.append(".bashrc", "alias pi='~/agents/pi'\n");
    let doctor = account.run(&["sidewire", "doctor"]).await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("bash: your alias `pi`"), "{}", doctor.stdout);
    assert!(account.sidewire("install --yes").await.contains("Move its line in ~/.bashrc"));
    assert_eq!(account.typed("bash", "pi hi").await, "through agents hi");

    account.write(".profile", account.read(".profile").replace("if [", "exit\nif ["));
    assert!(account.sidewire("doctor").await.contains("bash (login) gave no answer"));
    account.append(".bashrc", "alias pi='npx pi-agent'\n");
    account.run(&["sidewire", "install", "--yes"]).await.failed_with("your alias `pi` goes past sidewire");
}

#[tokio::test]
async fn another_program_with_an_agents_name_is_left_alone_unless_it_is_named() {
    let account = Account::with(&["bash"]).await;
    account.program("agents/dsh", r#"echo "Distributed Shell, $# argument(s)""#).await;
    account.write(".ssh/codex", "a key");
    account.write(".bashrc", "alias codex='ssh -i ~/.ssh/codex box'\n");
    assert!(account.sidewire("install --yes").await.contains("Installed for pi,"));
    assert_eq!(account.typed("bash", "dsh -a").await, "Distributed Shell, 1 argument(s)");
    assert!(account.sidewire("install --yes dsh").await.contains("Installed for dsh, pi,"));
}

#[tokio::test]
async fn exported_functions_and_oddly_named_variables_reach_the_agent() {
    let account = installed().await;
    account.write("agents/pi", "#!/usr/bin/env bash\nmodule; env");
    let seen = account.typed("bash", "module() { echo loaded; }; export -f module; env a.b-c=1 pi").await;
    assert!(seen.starts_with("loaded\n") && seen.contains("\na.b-c=1\n"), "{seen}");
}

#[tokio::test]
async fn a_fork_and_eject_find_the_copy_that_an_alias_names() {
    let account = Account::with(&["bash"]).await;
    let fork = r#"case $* in *outer) SIDEWIRE_FORK=1f exec sidewire run "$AS" fork; esac"#;
    let convert = r#"[ "$1" = --mode ] && echo '{"lines":{"1":"{}"}}' > "$SIDEWIRE_EJECT/0.jsonl.answer""#;
    account.program("local/pi", &format!("{fork}\n{convert}\n{AGENT}")).await;
    account.write(".bashrc", "alias pi='~/local/pi'\n");
    account.sidewire("install --yes").await;
    assert_eq!(account.typed("bash", "AS=pi pi outer").await, "through local fork");
    let log = "{\"type\":\"session\",\"version\":3,\"timestamp\":1}\n\"[sidewire checkpoint 1f]\"\n";
    account.write(".pi/agent/sessions/x/a.jsonl", log);
    assert!(account.sidewire("uninstall").await.starts_with("Ejected"));
}

#[tokio::test]
async fn a_folder_of_the_users_in_the_shims_place_is_neither_written_nor_deleted() {
    let account = Account::with(&["bash"]).await;
    account.write(".local/state/sidewire/shell/init.sh", "mine");
    let before = account.snapshot();
    account.run(&["sidewire", "install", "--yes"]).await.failed_with("not sidewire's");
    assert!(account.sidewire("uninstall").await.contains("Nothing was installed"));
    assert_eq!(account.snapshot(), before);
}

#[tokio::test]
async fn install_takes_a_wrapper_of_the_agent_and_leaves_a_namesake() {
    let account = Account::with(&["bash"]).await;
    account.program("agents/vibe", "echo 'Usage: vibe [SONG]'").await;
    account.program("agents/kilo", "echo 'Usage: kilo FILE'").await;
    account.program("agents/qwen", "echo 'Qwen Code - Launch an interactive CLI'").await;
    let done = account.run(&["sidewire", "install", "--yes"]).await;
    assert!(
        done.stdout.contains("Installed for pi, qwen,") && !done.stdout.contains("vibe"),
        "{}",
        done.stdout
    );
}
