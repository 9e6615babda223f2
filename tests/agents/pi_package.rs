//! The extension as a Pi package, made by `npm pack`.

use serde_json::json;

use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};
use crate::rpc::Rpc;
use crate::user::{succeed, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn the_package_works_alone_beside_the_launcher_and_without_the_binary() {
    let desk = Desk::new().await;
    let (world, user) = (&desk.world, &desk.world.user);
    let packed =
        succeed(world.direct("npm", "pack").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/plugins"))).await;
    succeed(&mut user.command("tar", &["-xzf", text(&packed.stdout).trim(), "-C", ".."])).await;
    succeed(world.direct("pi", "install").arg(user.path("package"))).await;
    let alone = |binary: &str| {
        let mut command = world.direct("pi", &format!("--mode rpc --model {MESSAGES}"));
        command.env("SIDEWIRE_BIN", binary);
        Rpc::spawn(command)
    };

    let mut pi = alone("no-sidewire");
    pi.prompt(TASK).await;
    pi.prompt("Go on").await;
    assert_eq!(pi.notices.len(), 1);
    assert_has(&pi.notices[0], "runs without the gateway: no-sidewire was not found");
    assert_has(&pi.aside(QUESTION).await, &format!("{ANSWER}\n\nrebuilt"));
    assert!(user.home().running().is_none());

    for installed_only in [true, false] {
        let mut pi = if installed_only { alone(env!("CARGO_BIN_EXE_sidewire")) } else { desk.pi(MESSAGES) };
        // Pi loads its extensions anew for each session.
        pi.request(json!({ "type": "new_session" })).await;
        pi.prompt(TASK).await;
        assert_has(&pi.aside(QUESTION).await, &format!("{ANSWER}\n\nexact"));
        assert_eq!((pi.notices.len(), pi.usage_entries().await.len()), (1, 1));
        let commands = pi.request(json!({ "type": "get_commands" })).await["commands"].to_string();
        assert_eq!(commands.matches(r#""name":"aside"#).count(), 1);
        assert_eq!(user.json(&["status"]).await[0]["attached"].as_array().unwrap().len(), 1);
    }
}
