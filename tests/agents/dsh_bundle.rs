//! The plug-in as a bundle that `dsh plugin` has installed, and beside other plug-ins.

use serde_json::json;

use crate::dsh_desk::*;
use crate::dsh_web::Web;
use crate::pi_desk::assert_has;
use crate::proof::TASK;
use crate::user::{succeed, text};

const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins");

async fn install(desk: &Desk, profile: &str, source: &str) {
    succeed(desk.world.direct("dsh", &format!("plugin --profile {profile} add --offline")).arg(source)).await;
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_packed_bundle_gives_plain_dsh_the_gateway_and_the_pane() {
    let desk = Desk::new("host").await;
    let packed = text(&succeed(desk.world.direct("npm", "pack").arg(PACKAGE)).await.stdout);
    install(&desk, "web", &format!("./{}", packed.trim())).await;
    Web::play(&desk, desk.dsh(false, "web", RESPONSES, &[]), "aside").await.quit().await;
    assert_eq!(desk.purposes().await, ["main", "main", "aside"]);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_a_linked_bundle_acts_alone_and_gives_way_to_the_launcher() {
    let desk = Desk::new("host").await;
    install(&desk, "headless", PACKAGE).await;
    for (launched, copy, turns) in [(false, "sidewire-bundle", 2), (true, "sidewire", 4)] {
        let mut dsh = Driver::start(desk.driven(launched, RESPONSES), RESPONSES, "new").await;
        dsh.prompt(TASK).await;
        let loaded = dsh.state["loaded"].as_array().unwrap().iter().filter_map(|id| id.as_str());
        assert_eq!(loaded.filter(|id| id.starts_with("sidewire")).collect::<Vec<_>>(), [copy]);
        assert_eq!(desk.purposes().await, vec!["main"; turns]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run matrix"]
async fn matrix_dsh_starts_beside_a_rival_command_and_without_a_service_that_the_plug_in_needs() {
    const RIVAL: &str = r#"
export const inject = ["commands"];
export async function apply(ctx) {
  await new Promise((resolve) => setTimeout(resolve, 500));
  ctx.commands.register({ name: "context", description: "Mine", handler: async () => ({ kind: "success", text: "rival" }) });
}"#;
    let desk = Desk::new("host").await;
    let row = json!({ "insert": [{ "id": "rival", "name": desk.world.user.write("rival.mjs", RIVAL) }] });
    let mut dsh = Driver::start(desk.driven_with(true, RESPONSES, &[row]), RESPONSES, "new").await;
    assert_eq!(dsh.command("/context").await, "rival");
    assert_has(&dsh.command("/sidewire-context").await, "Checkpoint: none");
    assert_has(&dsh.command("/sidewire").await, "is on");

    let bare = json!({ "id": "settings", "disabled": true });
    let output = succeed(desk.dsh(true, "--profile headless", RESPONSES, &[bare]).arg(TASK)).await;
    assert_eq!(text(&output.stdout).trim(), FACT);
    assert_has(&text(&output.stderr), "runs without the gateway: this profile has no settings");
}
