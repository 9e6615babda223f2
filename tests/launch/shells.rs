//! What must hold in each of bash, zsh and fish.

use crate::account::{AGENT, Account};

/// Each with its file, and the command that puts `~/nvm` first on `PATH`.
const SHELLS: [(&str, &str, &str); 3] = [
    ("bash", ".bashrc", "export PATH=~/nvm:$PATH"),
    ("zsh", ".zshrc", "path=(~/nvm $path)"),
    ("fish", ".config/fish/config.fish", "fish_add_path -g ~/nvm"),
];

#[tokio::test]
#[ignore = "needs zsh and fish: .ci/run terminal"]
async fn a_folder_that_is_put_first_later_chooses_the_agent_and_does_not_pass_sidewire() {
    for (shell, file, prepend) in SHELLS {
        let account = Account::with(&[shell]).await;
        account.program("nvm/pi", AGENT).await;
        account.sidewire("install --yes").await;
        let line = format!("pi 1; env pi 2; {prepend}; pi 3");
        assert_eq!(account.typed(shell, &line).await, "through agents 1\nthrough agents 2\nthrough nvm 3");
        account.append(file, &format!("{prepend}\n"));
        assert_eq!(account.typed(shell, "pi 1 & wait").await, "through nvm 1");
        assert_eq!(account.typed(shell, "PATH=~/nvm true; id -u").await, account.typed(shell, "id -u").await);
        assert!(account.sidewire("doctor").await.contains(&format!("in effect for pi in {shell}")));
    }
}

#[tokio::test]
#[ignore = "needs zsh and fish: .ci/run terminal"]
async fn aliases_and_functions_keep_their_words_and_an_open_shell_outlasts_uninstall() {
    for (shell, file, _) in SHELLS {
        let function = match shell {
            "fish" => "function pi; command pi $argv mine; end",
            _ => "pi() { command pi \"$@\" mine; }",
        };
        for (definition, expected) in [
            ("", "agents hi"),
            ("alias pi='pi mine'", "agents hi"),
            (function, "agents mine"),
            ("alias pi='~/.pi/local/pi mine'", "local hi"),
            ("alias pi='\"$HOME/.pi/local/pi\"'", "local hi"),
        ] {
            let account = Account::with(&[shell]).await;
            if expected.starts_with("local") {
                std::fs::remove_file(account.path("agents/pi")).unwrap();
                account.program(".pi/local/pi", AGENT).await;
            }
            account.write(file, definition);
            account.sidewire("install --yes").await;
            let by_name = account.typed(shell, "sidewire run pi hi").await;
            assert!(by_name.starts_with("through") && by_name.contains(&expected[..5]), "{by_name}");
            let line = format!("source ~/{file}; pi hi; sidewire uninstall >/dev/null; pi hi");
            assert_eq!(account.typed(shell, &line).await, format!("through {expected}\ndirect {expected}"));
            assert_eq!(account.read(file), definition);
        }
    }
}

#[tokio::test]
#[ignore = "needs zsh and fish: .ci/run terminal"]
async fn each_shell_is_asked_where_its_file_is() {
    let account = Account::with(&["bash", "zsh", "fish"]).await;
    account.write(".zshenv", "ZDOTDIR=~/zsh\n");
    account.write("zsh/.zshrc", "setopt no_unset no_clobber ksh_arrays\n");
    let run = async |words: &[&str]| {
        let mut command = account.command(words);
        command
            .env("XDG_CONFIG_HOME", account.path("config"))
            .env("XDG_STATE_HOME", account.user.path("it's"));
        let output = crate::common::Output::of(command.spawn().unwrap()).await;
        assert_eq!(output.code, Some(0), "{}", output.stderr);
        output.stdout
    };
    let before = account.snapshot();
    run(&["sidewire", "install", "--yes"]).await;
    run(&["sidewire", "uninstall"]).await;
    assert_eq!(account.snapshot(), before);
    run(&["sidewire", "install", "--yes"]).await;
    for (shell, ..) in SHELLS {
        assert_eq!(run(&[shell, "-i", "-c", "pi hi"]).await, "through agents hi\n");
    }
}
