//! The release archive, unpacked outside the checkout. `.ci/run archive` runs this.

use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};
use crate::rpc::Rpc;
use crate::user::{succeed, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run archive"]
async fn the_unpacked_binary_runs_pi_with_its_embedded_plugin_and_has_its_manuals() {
    let desk = Desk::new().await;
    let (world, user) = (&desk.world, &desk.world.user);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/archive");
    let packed = succeed(&mut user.command(script, &["--binary", env!("CARGO_BIN_EXE_sidewire"), "."])).await;
    let archive = text(&packed.stdout).trim().to_owned();
    succeed(&mut user.command("tar", &["-xzf", &archive, "-C", ".."])).await;
    let folder = user.path(archive.rsplit('/').next().unwrap().trim_end_matches(".tar.gz"));
    let file = |name: &str| folder.join(name).to_str().unwrap().to_owned();

    for (name, words) in [
        ("LICENSE", "MIT"),
        ("LICENSE-litellm", "MIT"),
        ("LICENSE-pi", "MIT"),
        ("README.md", "sidewire demo"),
        ("docs/start/install.md", "completions"),
        ("completions/_sidewire", "--follow"),
        ("completions/sidewire.fish", "follow"),
        ("man/man1/sidewire.1", "SIDEWIRE_HOME"),
        ("man/man1/sidewire-ask.1", "follow"),
    ] {
        assert_has(&std::fs::read_to_string(file(name)).unwrap(), words);
    }
    let tab = r#"source "$0"; COMP_WORDS=(sidewire ask --fo) COMP_CWORD=2; _sidewire sidewire --fo ask; echo "$COMPREPLY""#;
    let completed =
        succeed(&mut user.command("bash", &["-c", tab, &file("completions/sidewire.bash")])).await;
    assert_eq!(text(&completed.stdout), "--follow\n");

    let binary = file("sidewire");
    assert_has(&text(&succeed(&mut world.direct(&binary, "demo")).await.stdout), "exact");
    let mut pi = Rpc::spawn(world.direct(&binary, &format!("run pi --mode rpc --model {MESSAGES}")));
    pi.prompt(TASK).await;
    assert_has(&pi.aside(QUESTION).await, &format!("{ANSWER}\n\nexact"));
    assert!(desk.last().usage.unwrap().cache_read > 0);

    let commands = pi.request(serde_json::json!({ "type": "get_commands" })).await.to_string();
    assert_has(&commands, user.path("sidewire/plugins").to_str().unwrap());
    let gateway = std::fs::read_link(format!("/proc/{}/exe", user.home().running().unwrap().pid)).unwrap();
    assert_eq!(gateway, folder.join("sidewire"));
}
