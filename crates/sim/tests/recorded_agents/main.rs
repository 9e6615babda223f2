//! What real agents send is accepted.

mod clouds;
#[path = "../common/mod.rs"]
mod common;

use std::fs;

use serde_json::Value;
use sidewire_sim::Sim;

#[tokio::test]
#[ignore = "needs recorded agent traffic in $SIDEWIRE_RECORDINGS/traces"]
async fn every_successful_recorded_request_is_accepted() {
    let shared = std::env::var("SIDEWIRE_RECORDINGS").expect("SIDEWIRE_RECORDINGS is set");
    let (mut sent, mut refusals) = (0, Vec::new());
    for file in fs::read_dir(format!("{shared}/traces")).unwrap() {
        let path = file.unwrap().path();
        let sim = Sim::start().await;
        // The recorded signatures come from another server.
        sim.configure(|options| (options.verify_signatures, options.verify_compactions) = (false, false));
        for (index, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
            let recorded: Value = serde_json::from_str(line).unwrap();
            if recorded["method"] != "POST" || recorded["status"] != 200 {
                continue;
            }
            let mut request = common::client().post(sim.url() + recorded["path"].as_str().unwrap());
            for name in ["authorization", "x-api-key", "anthropic-beta"] {
                if let Some(value) = recorded["headers"][name].as_str() {
                    request = request.header(name, value);
                }
            }
            let body = recorded["body"].as_str().unwrap().to_owned();
            request.body(body).send().await.unwrap().text().await.unwrap();
            let exchange = sim.exchanges().pop().unwrap();
            // So does the reply that a thread's continuation names.
            let expected = if exchange.json()["thread"]["type"] == "continue" { 404 } else { 200 };
            let place = format!("{}:{}", path.display(), index + 1);
            println!("{place} {} {:?}", exchange.status, exchange.usage);
            if exchange.status != expected {
                refusals.push((place, exchange.error));
            }
            sent += 1;
        }
    }
    assert!(sent > 0, "the traces hold no request");
    assert!(refusals.is_empty(), "{refusals:#?}");
}
