//! The saved OpenAPI document describes the gateway.

use serde_json::Value;

use crate::common::{Gateway, http};

#[tokio::test]
async fn the_saved_document_is_current_and_each_of_its_calls_exists() {
    let saved: Value = serde_json::from_str(include_str!("../../docs/openapi.json")).unwrap();
    assert!(saved == sidewire_gateway::openapi(), "run `npm run --prefix plugins generate`");
    let gateway = Gateway::start("").await;
    let token = gateway.client().endpoint().token.clone();
    for (path, methods) in saved["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/stop") {
        for method in methods.as_object().unwrap().keys() {
            let url = format!("{}{}{path}", gateway.url, sidewire_api::PREFIX);
            let request = http().request(method.to_uppercase().parse().unwrap(), url).bearer_auth(&token);
            let response = request.send().await.unwrap();
            assert_ne!(response.status(), 405, "{method} {path}");
            assert!(!response.text().await.unwrap().contains("does not know this call"), "{path}");
        }
    }
}
