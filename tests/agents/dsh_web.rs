//! DSH's web profile in Chromium. There the compaction engine, the pruner and `web_search` live inside a preset.

use std::process::Stdio;

use serde_json::json;
use sidewire_sim::Turn;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::common::within;
use crate::dsh_compaction::{assert_one_late_compaction, script_tool_loop};
use crate::dsh_desk::*;
use crate::dsh_permissions::warden;
use crate::pi_desk::assert_has;
use crate::proof::QUESTION;
use crate::user::{succeed, text};

/// A web profile that has been through one scene of `plugins/test/dsh-web.ts`.
pub struct Web(Child);

impl Web {
    pub async fn play(desk: &Desk, mut command: Command, scene: &str) -> Self {
        let mut dsh = command.args(["--no-open", "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(dsh.stdout.take().unwrap()).lines();
        let line = within(lines.next_line()).await.unwrap().expect("DSH has ended");
        let url = line.split_whitespace().find(|word| word.starts_with("http://127.0.0.1")).expect(&line);

        let user = &desk.world.user;
        let chromium = text(&succeed(&mut user.command("sh", &["-c", "command -v chromium"])).await.stdout);
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/test/dsh-web.ts");
        let pane = succeed(&mut user.command("node", &[script, chromium.trim(), url, scene])).await.stdout;
        assert_has(&text(&pane), "Aside · exact · read");
        assert_has(&text(&pane), "canSendBack");
        assert!(!text(&pane).contains(&user.home().running().unwrap().token));
        Self(dsh)
    }

    pub async fn quit(mut self) {
        let pid = rustix::process::Pid::from_raw(self.0.id().unwrap().cast_signed()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        within(self.0.wait()).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_preset_compacts_late_and_searches_and_an_aside_streams_beside_a_free_composer() {
    let desk = Desk::new("native").await;
    let user = &desk.world.user;
    desk.world.configure("[search]\nenabled = true\nadvanced = true\nalpha = true\n");
    script_tool_loop(&desk, vec![1; 34]);
    user.write("project/asked", "The door is green.");
    // Plain text, so that the test can read the log.
    let log = json!({ "root": user.path("sessions"), "compression": "none" });
    let rows = [json!({ "id": "session-persistence-jsonl", "config": log }), warden(user)];
    let web = Web::play(&desk, desk.dsh(true, "web", RESPONSES, &rows), "everything").await;

    let mut requests = desk.requests();
    requests.retain(|it| it.text().contains("web_search_advanced"));
    assert_has(&requests[0].text(), "web_browse");
    let aside = requests.iter().position(|it| it.text().contains(QUESTION)).unwrap();
    assert_one_late_compaction(&requests[..=aside]);
    assert!(desk.purposes().await.join(" ").contains("main search main aside"));
    let log = text(&succeed(&mut user.command("grep", &["-rh", "", "../sessions"])).await.stdout);
    assert_has(&log, r#""name":"aside""#);
    for text in [log, desk.last().text().to_string()] {
        assert!(![QUESTION, ANSWER, SLOW].iter().any(|words| text.contains(words)));
        assert!(text.contains("<side-conversation>") && text.contains("The door is green."));
    }

    // The preset's own plug-ins make nobody ask.
    let read = Turn::call("read", json!({ "file_path": "late.txt" }));
    desk.world.sim.script(move |prompt| prompt.tool_results.first().map_or_else(|| read.clone(), Turn::text));
    user.write("project/late.txt", "The gate is red.");
    let asked = succeed(&mut user.sidewire(&["ask", "What is late?"])).await;
    assert!(text(&asked.stdout).contains("The gate is red."), "{asked:?}");
    web.quit().await;
}
