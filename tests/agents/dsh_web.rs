//! DSH's web profile in Chromium. There the compaction engine, the pruner and `web_search` live inside a preset.

use std::process::Stdio;

use serde_json::json;
use sidewire_sim::Turn;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::common::within;
use crate::dsh_compaction::{assert_one_late_compaction, script_tool_loop};
use crate::dsh_desk::*;
use crate::pi_desk::assert_has;
use crate::proof::QUESTION;
use crate::user::{succeed, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_preset_compacts_late_and_searches_and_an_aside_shows_in_the_page() {
    let desk = Desk::new("native").await;
    desk.world.configure("[search]\nenabled = true\n");
    script_tool_loop(&desk, vec![1; 34]);
    // Plain text, so that the test can read the log.
    let log = json!({ "root": desk.world.user.path("sessions"), "compression": "none" });
    let mut command =
        desk.dsh(true, "web", RESPONSES, &[json!({ "id": "session-persistence-jsonl", "config": log })]);
    let mut dsh = command.args(["--no-open", "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(dsh.stdout.take().unwrap()).lines();
    let line = within(lines.next_line()).await.unwrap().expect("DSH has ended");
    let url = line.split_whitespace().find(|word| word.starts_with("http://127.0.0.1")).expect(&line);

    let user = &desk.world.user;
    let chromium = text(&succeed(&mut user.command("sh", &["-c", "command -v chromium"])).await.stdout);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/test/dsh-web.ts");
    let page = text(&succeed(&mut user.command("node", &[script, chromium.trim(), url])).await.stdout);
    assert_has(&page, "Aside · exact · read");

    let requests = desk.requests();
    let aside = requests.iter().position(|it| it.text().contains(QUESTION)).unwrap();
    assert_one_late_compaction(&requests[..=aside]);
    assert!(desk.purposes().await.ends_with(&["aside", "main", "search", "main"].map(String::from)));
    let log = text(&succeed(&mut user.command("grep", &["-rh", "", "../sessions"])).await.stdout);
    assert_has(&log, r#""name":"aside""#);
    for text in [log, desk.last().text().to_string()] {
        assert!(!text.contains(QUESTION) && !text.contains(ANSWER));
    }

    // The preset's own plug-ins make nobody ask.
    let read = Turn::call("read", json!({ "file_path": "late.txt" }));
    desk.world.sim.script(move |prompt| prompt.tool_results.first().map_or_else(|| read.clone(), Turn::text));
    user.write("project/late.txt", "The door is green.");
    let asked = succeed(&mut user.sidewire(&["ask", "What is late?"])).await;
    assert!(text(&asked.stdout).contains("The door is green."), "{asked:?}");
    let pid = rustix::process::Pid::from_raw(dsh.id().unwrap().cast_signed()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    within(dsh.wait()).await.unwrap();
}
