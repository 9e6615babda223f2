//! The clouds' official SDKs, as an outside check of the simulator and of the ledger. Each script prints what its SDK
//! made of each reply: the model, and the input, read, written and output tokens.

use std::time::Duration;

use serde_json::Value;
use sidewire_sim::{AWS_ACCESS_KEY, AWS_SECRET_KEY, Turn};
use tokio::time::timeout;

use crate::common::eventually;
use crate::network::{Network, PUBLIC_ROOT};
use crate::scene::{ANSWER, Scene};
use crate::user::{succeed, text};

type Report = (String, [u64; 4]);

/// The reports of a script, which must be those of the simulator.
async fn run(scene: &Scene<'_>, script: &str) -> Vec<Report> {
    scene.network.sim.script(|prompt| match prompt.rounds {
        _ if prompt.last_user_text == "Fail" => Turn::stream_error("ThrottlingException", "Slow down."),
        0 => Turn::call("read", r#"{"path":"a"}"#)
            .and_call("read", r#"{"path":"b"}"#)
            .with_thinking("A look first."),
        _ => Turn::text(ANSWER).with_thinking("Enough."),
    });
    let python = std::env::var("SIDEWIRE_TEST_SDK_PYTHON").expect("SIDEWIRE_TEST_SDK_PYTHON is set");
    let mut command = if scene.is_attached {
        scene.user.sidewire(&["run", "--via", "proxy", &python])
    } else {
        scene.user.command(&python, &[])
    };
    command.arg("-B").arg(format!("{}/tests/differential/sdks/{script}.py", env!("CARGO_MANIFEST_DIR")));
    command.envs([("AWS_ACCESS_KEY_ID", AWS_ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", AWS_SECRET_KEY)]);
    command.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("NO_GCE_CHECK", "true")]);
    // These SDKs bring their own roots, and each reads another variable.
    command.envs(["SSL_CERT_FILE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"].map(|name| (name, PUBLIC_ROOT)));
    let output = succeed(&mut command).await;
    assert!(!text(&output.stderr).contains("sidewire: "), "{}", text(&output.stderr));
    let reports: Vec<Report> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    let billed = scene.requests().into_iter().filter_map(|it| it.usage);
    let billed: Vec<_> = billed.map(|it| [it.input, it.cache_read, it.cache_write, it.output]).collect();
    assert_eq!(Vec::from_iter(reports.iter().map(|(_, counts)| *counts)), billed);
    assert!(billed.iter().any(|[_, read, ..]| *read > 0));
    reports
}

async fn check(script: &str, replies: usize) {
    let network = Network::start().await;
    assert_eq!(run(&Scene::new(&network, false).await, script).await.len(), replies);

    network.sim.advance(Duration::from_hours(2));
    let scene = Scene::new(&network, true).await;
    let reports = run(&scene, script).await;
    let answered = async || {
        let rows = scene.user.json(&["log"]).await;
        Vec::from_iter(rows.into_iter().filter(|row| row["usage"]["output"].is_u64()))
    };
    // If rows stay missing, the comparison says which.
    let _ = timeout(Duration::from_secs(10), eventually(async || answered().await.get(replies - 1).cloned()))
        .await;
    let mut rows = answered().await;
    rows.sort_by_key(|row| row["id"].as_u64());
    let report = |row: &Value| {
        let counts = ["input", "cache_read", "cache_write", "output"]
            .map(|name| row["usage"][name].as_u64().unwrap_or(0));
        (row["model"].as_str().unwrap_or_default().to_owned(), counts)
    };
    assert_eq!(Vec::from_iter(rows.iter().map(report)), reports);
    for row in rows {
        assert!(
            row["cost_usd"].as_f64() > Some(0.0) && row["complete"] == true && row["miss"].is_null(),
            "{row}"
        );
    }
}

situations! {
    async fn googles_sdk_and_the_ledger_agree() {
        check("google_genai", 6).await;
    }

    /// The simulator refuses a request that has changed since it was signed.
    async fn boto3_and_the_ledger_agree() {
        check("aws_boto3", 4).await;
    }

    async fn anthropics_sdk_and_the_ledger_agree_in_every_cloud() {
        check("anthropic_clouds", 8).await;
    }
}
