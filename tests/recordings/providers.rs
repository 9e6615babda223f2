//! Tokens, costs and misses on the recordings of further providers. The expected values are model-labelled.

use serde_json::json;

use crate::data::providers;
use crate::stage::Stage;

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn every_reply_is_whole_and_has_its_model_tokens_and_stated_cost() {
    let (recordings, mut misses, mut costs) = (providers(), Vec::new(), Vec::new());
    assert_eq!((recordings.len(), recordings.values().flatten().count()), (22, 32));
    for (name, exchanges) in &recordings {
        let mut stage = Stage::new().await;
        for (exchange, _) in exchanges {
            assert!(stage.play(exchange).await.response == exchange.response, "{name}");
        }
        for (row, (_, expected)) in stage.rows().await.iter().zip(exchanges) {
            assert_eq!(
                json!([row["complete"], row["error"], row["estimated"]]),
                json!([true, null, false]),
                "{name}"
            );
            assert_eq!(
                json!([row["model"], row["subscription"]]),
                json!([expected["reply_model"], null]),
                "{name}"
            );
            for kind in ["input", "cache_read", "cache_write", "output"] {
                assert_eq!(row["usage"][kind], expected[kind], "{name}: {kind}");
            }
            match (row["cost_usd"].as_f64(), expected["cost_usd"].as_f64()) {
                (cost, Some(stated)) => {
                    assert!(cost.is_some_and(|cost| (cost - stated).abs() < 1e-12), "{name}: {cost:?}")
                }
                (Some(0.0), None) => costs.push(name.as_str()),
                _ => {}
            }
            misses.extend(row["miss"]["cause"].as_str().map(|cause| format!("{name} {} {cause}", row["id"])));
        }
    }
    assert_eq!(costs, ["anthropic-refusal"], "only it is free without saying so");
    assert_eq!(misses, ["groq-cached-tokens-omitted 3 provider"]);
}
