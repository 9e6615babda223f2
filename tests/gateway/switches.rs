//! `enable` and `disable`, and what they do to `config.toml`.

use std::fs;

use crate::common::{Gateway, Output};

fn config(gateway: &Gateway) -> String {
    fs::read_to_string(gateway.file("config.toml")).unwrap()
}

async fn succeeds(gateway: &Gateway, words: &str) -> String {
    let output = gateway.run(&Vec::from_iter(words.split(' '))).await;
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    output.stdout
}

#[tokio::test]
async fn every_other_byte_of_the_file_stays() {
    for (before, after) in [
        ("", "[search]\nenabled = true\n"),
        ("\u{feff}", "\u{feff}[search]\nenabled = true\n"),
        ("# mine", "# mine\n\n[search]\nenabled = true\n"),
        ("[aside]\r\nsave=true\r\n", "[aside]\r\nsave=true\r\n\r\n[search]\r\nenabled = true\r\n"),
        (
            "\u{feff}[search] # é\r\n'enabled'\t=false # no\n",
            "\u{feff}[search] # é\r\n'enabled'\t=true # no\n",
        ),
        ("[ search ] # mine", "[ search ] # mine\nenabled = true"),
        ("\u{feff}[search]\r\n[aside]\r\n", "\u{feff}[search]\r\nenabled = true\r\n[aside]\r\n"),
        (
            "[search]\r\n  alpha = true # a\r\n\r\n# b\r\n[aside]\r\n",
            "[search]\r\n  alpha = true # a\r\n  enabled = true\r\n\r\n# b\r\n[aside]\r\n",
        ),
        (
            "search.alpha = true\naside.save = true\nsearch.advanced = true\n[ledger]\n",
            "search.alpha = true\naside.save = true\nsearch.advanced = true\nsearch.enabled = true\n[ledger]\n",
        ),
        ("search = { alpha = true } # a\n", "search = { alpha = true, enabled = true } # a\n"),
        ("search = {}\n", "search = { enabled = true }\n"),
    ] {
        let gateway = Gateway::unstarted(before);
        for state in ["search is now on", "search is already on"] {
            assert!(succeeds(&gateway, "enable search").await.contains(state));
            assert_eq!(config(&gateway), after);
        }
    }
}

#[tokio::test]
async fn a_running_gateway_follows_each_switch() {
    let gateway = Gateway::start("").await;
    let settings = async || {
        let url = format!("{}{}/settings", gateway.url, sidewire_api::PREFIX);
        let request = crate::common::http().get(url).bearer_auth(&gateway.client().endpoint().token);
        request.send().await.unwrap().json::<serde_json::Value>().await.unwrap()
    };
    for (words, mode) in [
        ("enable compaction", "native"),
        ("enable Compaction --mode summary", "summary"),
        ("enable compaction", "summary"),
        ("disable compaction", "host"),
    ] {
        succeeds(&gateway, words).await;
        assert_eq!(settings().await["compaction"], mode);
    }
    for (verb, is_on) in [("enable", true), ("disable", false)] {
        succeeds(&gateway, &format!("{verb} search")).await;
        assert_eq!(settings().await["search"]["enabled"], is_on);
        succeeds(&gateway, &format!("{verb} keep-warm")).await;
        assert!(config(&gateway).ends_with(&format!("[keep_warm]\nenabled = {is_on}\n")));
    }
    succeeds(&gateway, "enable continuation --yes").await;
    assert!(succeeds(&gateway, "status").await.contains("on, with provider storage allowed, for openai/*"));
}

#[tokio::test]
async fn storage_at_the_provider_needs_a_yes_each_time_it_is_switched_on() {
    let gateway = Gateway::unstarted("[continuation]\nenabled = true\nprofiles = ['xai/*']\n");
    for _ in 0..2 {
        let before = config(&gateway);
        let said = succeeds(&gateway, "enable continuation").await;
        assert!(
            said.contains("on xai/* stay with the provider") && said.contains("Nothing is stored"),
            "{said}"
        );
        assert_eq!(config(&gateway), before.replace("enabled = false", "enabled = true"));
        succeeds(&gateway, "enable continuation --yes").await;
        assert!(succeeds(&gateway, "enable continuation").await.contains("already on"));
        succeeds(&gateway, "disable continuation").await;
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_refused_with_the_reason_and_changes_nothing() {
    for (before, words, reason) in [
        ("[search\n", "enable search", "line 1"),
        ("[search]\nenabled = true\nspeed = 1\n", "disable search", "line 3, at `speed`"),
        ("[continuation]\nprofiles = []\n", "enable continuation --yes", "`profiles`"),
        ("[continuation]\nsockets = false\n", "enable continuation", "--yes"),
        ("", "enable search --mode native", "compaction only"),
        ("", "enable telepathy", "continuation, compaction, search, keep-warm"),
    ] {
        let gateway = Gateway::unstarted(before);
        gateway.run(&Vec::from_iter(words.split(' '))).await.failed_with(reason);
        assert_eq!(config(&gateway), before);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_stays_a_link_and_its_file_keeps_its_mode() {
    use std::fs::Permissions;
    use std::os::unix::fs::{PermissionsExt, symlink};
    let gateway = Gateway::unstarted("");
    let (link, file) = (gateway.file("config.toml"), gateway.file("dotfile"));
    fs::remove_file(&link).unwrap();
    succeeds(&gateway, "disable search").await;
    assert!(!link.exists());
    symlink("dotfile", &link).unwrap();
    gateway.run(&["enable", "search"]).await.failed_with("cannot follow the link");

    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    gateway.run(&["enable", "search"]).await.failed_with("read-only");
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    succeeds(&gateway, "enable search").await;
    assert!(link.is_symlink() && config(&gateway).contains("enabled = true"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[tokio::test]
async fn commands_that_run_at_once_lose_no_change() {
    let gateway = Gateway::unstarted("");
    let features = ["continuation", "compaction", "search", "keep-warm"];
    for child in features.map(|feature| gateway.command(&["enable", feature, "--yes"]).spawn().unwrap()) {
        let said = Output::of(child).await.stdout;
        assert!(said.contains("Stores: ") && said.contains("Spends: "), "{said}");
    }
    assert_eq!(config(&gateway).matches('[').count(), features.len());
}
