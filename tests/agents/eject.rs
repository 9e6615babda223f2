//! `eject` and `uninstall` on sessions that the real Pi and DSH wrote, and then resume by themselves.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::dsh_desk::{self, Driver};
use crate::pi_checkpoint::{self, FACT, MARKER, RECALL};
use crate::pi_desk::{MESSAGES, assert_has};
use crate::proof::{TASK, World};
use crate::user::{finish, succeed, text};

const TAG: &str = "[sidewire checkpoint";

/// Whether the command succeeded, and all that it printed.
async fn sidewire(world: &World, words: &str) -> (bool, String) {
    let output = finish(&mut world.direct(env!("CARGO_BIN_EXE_sidewire"), words)).await;
    let printed = text(&output.stdout) + &text(&output.stderr);
    println!("{words}:\n{printed}");
    (output.status.success(), printed)
}

/// The backup that `printed` names for the log whose path has `name`.
fn backup(world: &World, printed: &str, name: &str) -> PathBuf {
    let mut lines = printed.lines().skip_while(|line| !(line.starts_with("Ejected") && line.contains(name)));
    let file = world.user.path(lines.nth(1).unwrap().strip_prefix("  backup: ~/").unwrap());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    file
}

fn read(file: &Path) -> Vec<u8> {
    std::fs::read(file).unwrap()
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn every_branch_of_a_pi_session_resumes_without_sidewire() {
    let desk = pi_checkpoint::desk("native").await;
    let (world, user) = (&desk.world, &desk.world.user);
    // Only the gateway's record names this folder.
    let mut pi = pi_checkpoint::session(&desk, &format!("{MESSAGES} --session-dir ../odd")).await;
    for _ in 0..2 {
        pi.compact().await;
        pi.prompt(TASK).await;
        pi.prompt("Thanks").await;
    }
    let state = pi.request(json!({ "type": "get_state" })).await;
    let file = user.path("project").join(state["sessionFile"].as_str().unwrap());
    let (is_done, printed) = sidewire(world, "eject --all").await;
    assert!(!is_done && printed.contains("attached to a running Pi"));
    succeed(&mut user.sidewire(&["stop"])).await;
    assert_has(&sidewire(world, "eject --all").await.1, "may have it open");
    pi.quit().await;

    // A second branch from the first checkpoint leaves the nested one behind. A crash has torn the last line.
    let written = text(&read(&file));
    let entries = Vec::from_iter(written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let first = entries.iter().find(|entry| entry["type"] == "compaction").unwrap();
    let leaf = |id: &str, parent: &Value| json!({ "type": "custom", "id": id, "parentId": parent["id"], "customType": "leaf", "timestamp": first["timestamp"] });
    let log = format!("{written}{}\n{{\"type\":\"mess", leaf("other", first));
    std::fs::write(&file, &log).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    user.write("project/.pi/settings.json", json!({ "sessionDir": "logs" }));
    let crlf = user.write("project/logs/crlf.jsonl", written.replace('\n', "\r\n"));
    let unfit = [
        ("newer", written.replacen(r#""version":3"#, r#""version":4"#, 1), "log version, 4, was not tested"),
        ("broken", written.replacen(FACT, "\"", 1), "it is damaged"),
    ];
    let unfit = unfit
        .map(|(name, log, why)| (user.write(&format!(".pi/agent/sessions/x/{name}.jsonl"), &log), log, why));
    let quoting = written.lines().next().unwrap().to_owned()
        + "\n"
        + &json!({ "type": "custom", "data": format!("{TAG} 1f]") }).to_string();
    let quoting_file = user.write(".pi/agent/sessions/x/quoting.jsonl", &quoting);

    let requests = desk.requests();
    std::fs::remove_file(user.path(".pi/agent/auth.json")).unwrap();
    let (is_done, printed) = sidewire(world, "uninstall").await;
    assert!(
        !is_done && printed.contains("2 session(s) were skipped") && printed.contains("sidewire eject --all")
    );
    assert!(desk.requests() == requests && user.home().running().is_none());
    assert_eq!(text(&read(&backup(world, &printed, "odd/"))), log);
    assert_eq!(file.metadata().unwrap().modified().unwrap(), modified);
    assert_eq!(text(&read(&quoting_file)), quoting);
    for (file, log, why) in unfit {
        assert!(printed.contains(why) && text(&read(&file)) == log);
        std::fs::remove_file(file).unwrap();
    }
    let ejected = text(&read(&file));
    let changed = ejected.lines().zip(log.lines()).filter(|(new, old)| new != old);
    assert!(changed.count() == 2 && !ejected.contains(TAG) && ejected.ends_with("mess"));
    assert_eq!(text(&read(&crlf)).matches("\r\n").count(), entries.len());
    assert_eq!(
        sidewire(world, "eject --all").await,
        (true, "No checkpoint in 3 session(s) of Pi and DSH.\n".into())
    );
    assert_eq!(text(&read(&file)), ejected);

    desk.log_in(crate::proof::KEY);
    for leaf in [String::new(), format!("\n{}\n", leaf("back", entries.last().unwrap()))] {
        std::fs::write(&file, ejected.clone() + &leaf).unwrap();
        let mut bare = world.direct("pi", &format!("--model {MESSAGES} -p --session"));
        assert_eq!(text(&succeed(bare.arg(&file).arg(RECALL)).await.stdout).trim(), "I remember.");
        let sent = desk.last().text();
        assert!(sent.contains("restored from its log") && !sent.contains(MARKER) && !sent.contains(TAG));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_dsh_session_resumes_and_compacts_without_sidewire() {
    let desk = dsh_desk::Desk::new("native").await;
    let (world, user) = (&desk.world, &desk.world.user);
    let mut dsh = desk.open(dsh_desk::MESSAGES, "new").await;
    for _ in 0..2 {
        dsh.prompt(TASK).await;
        dsh.prompt("Go on").await;
        dsh.command("/compact").await;
    }
    // Its thinking is bound to the checkpoint.
    dsh.prompt("Go on").await;
    assert_has(&sidewire(world, "eject --all").await.1, "attached to a running DSH");
    succeed(&mut user.sidewire(&["stop"])).await;
    assert_has(&sidewire(world, "eject --all").await.1, "may have it open");
    let session = dsh.quit().await;

    let project = std::fs::read_dir(user.path(".dsh/sessions")).unwrap().next().unwrap().unwrap().path();
    let file = project.join(&session).join("session.jsonl.zstd");
    let whole = read(&file);
    let mut corrupt = whole.clone();
    *corrupt.last_mut().unwrap() ^= 1;
    std::fs::write(&file, &corrupt).unwrap();
    assert!(sidewire(world, "eject --all").await.1.contains("it is damaged") && read(&file) == corrupt);
    let frame = zstd::encode_all(&br#"{"type":"turn/start"}"#[..], 0).unwrap();
    let torn = [&whole, &frame[..frame.len() - 5]].concat();
    std::fs::write(&file, &torn).unwrap();
    let plain = user.write("elsewhere/session.jsonl", text(&zstd::decode_all(&whole[..]).unwrap()));

    let (is_done, printed) = sidewire(world, "eject --all ../elsewhere").await;
    assert!(is_done && read(&backup(world, &printed, &session)) == torn);
    let ejected = read(&file);
    assert_eq!(zstd::decode_all(&ejected[..]).unwrap(), read(&plain));
    assert!(!text(&read(&plain)).contains(TAG));
    assert!(sidewire(world, "eject --all").await.1.starts_with("No checkpoint") && read(&file) == ejected);

    let mut dsh = Driver::start(desk.driven(false, dsh_desk::MESSAGES), dsh_desk::MESSAGES, &session).await;
    dsh.prompt("Go on").await;
    let sent = desk.last().text();
    assert!(sent.contains(dsh_desk::FACT) && sent.contains("restored from its log") && !sent.contains(TAG));
    dsh.command("/compact").await;
    assert_has(&dsh.state["visible"].to_string(), &format!("In short: {}", dsh_desk::FACT));
}
