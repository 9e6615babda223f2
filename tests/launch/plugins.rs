//! The agents that get a plug-in.

use serde_json::Value;

use crate::script::{ARGUMENTS, assert_direct, lines, run};
use crate::user::User;

#[tokio::test]
async fn pi_gets_the_extension_and_the_way_back_to_the_binary() {
    let user = User::new();
    let seen = lines(&mut run(&user, "pi", &format!("{ARGUMENTS} $SIDEWIRE_BIN"), &["-c"]).await).await;
    let binary = std::path::absolute(env!("CARGO_BIN_EXE_sidewire")).unwrap();
    assert_eq!([&seen[0], &seen[2], &seen[3]], ["-e", "-c", binary.to_str().unwrap()]);
    assert_eq!(std::fs::read_to_string(&seen[1]).unwrap(), include_str!("../../plugins/pi/sidewire.ts"));
}

#[tokio::test]
async fn dsh_gets_the_patch_where_it_takes_one() {
    let user = User::new();
    for (args, at) in [(["--profile", "headless"], 0), (["web", "--no-open"], 1)] {
        let mut seen = lines(&mut run(&user, "dsh", ARGUMENTS, &args).await).await;
        let added: Vec<_> = seen.drain(at..at + 2).collect();
        assert_eq!((&*added[0], seen), ("--patch", args.map(String::from).to_vec()));
        let rows: serde_json::Value = serde_json::from_slice(&std::fs::read(&added[1]).unwrap()).unwrap();
        let entry = std::fs::read_to_string(rows[0]["insert"][0]["name"].as_str().unwrap()).unwrap();
        assert_eq!(entry, include_str!("../../plugins/dsh/sidewire.ts"));
    }
}

#[tokio::test]
async fn opencode_gets_the_plug_in_and_keeps_the_order_of_its_inline_rules() {
    let user = User::new();
    let rules = r#""permission":{"bash":{"rm *":"ask","*":"deny"}}"#;
    let mut command = run(&user, "opencode", r#"printf %s "$OPENCODE_CONFIG_CONTENT""#, &[]).await;
    let bare: Value = serde_json::from_str(&lines(&mut command).await.concat()).unwrap();
    let url: url::Url = bare["plugin"][0].as_str().unwrap().parse().unwrap();
    let source = std::fs::read_to_string(url.to_file_path().unwrap()).unwrap();
    assert_eq!(source, include_str!("../../plugins/opencode/sidewire.ts"));

    let content = lines(command.env("OPENCODE_CONFIG_CONTENT", format!(r#"{{{rules},"plugin":["mine"]}}"#)))
        .await
        .concat();
    assert!(content.contains(rules), "{content}");
    assert_eq!(
        serde_json::from_str::<Value>(&content).unwrap()["plugin"],
        serde_json::json!([url.as_str(), "mine"])
    );
    assert_direct(&mut run(&user, "opencode", ARGUMENTS, &["--pure"]).await, "--pure", "loads no plug-in")
        .await;
}
