//! Where spans go, and what a collector that is away costs. `tests/dashboards` decodes them.

use std::sync::{Arc, Mutex};

use http::{HeaderMap, StatusCode, Uri};
use sidewire_sim::{Api, Sim};

use crate::common::dialogue::Dialogue;
use crate::common::{Gateway, eventually, route, serve};

#[tokio::test]
async fn only_the_configuration_chooses_the_collector_and_its_headers_and_a_refusal_is_reported() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let log = received.clone();
    let collector = serve(async move |uri: Uri, headers: HeaderMap| {
        let status = if headers.contains_key("x-key") { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
        log.lock().unwrap().push((uri.path().to_owned(), headers));
        status
    });
    let (collector, sim) = (collector.await, Sim::start().await);
    let mut gateway = Gateway::unstarted(&route(&sim.url()));
    let agents = format!("{collector}/agents");
    gateway
        .serve(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &agents), ("OTEL_EXPORTER_OTLP_HEADERS", "x-other=secret")])
        .await;
    let mut agent = Dialogue::new(&gateway, Api::Chat);
    agent.say("unexported").await;
    gateway.rows(1).await;

    let config = format!("{}[opentelemetry]\nendpoint = '{collector}/'\n", route(&sim.url()));
    gateway.configure(&config);
    agent.say("refused").await;
    let problem =
        eventually(async || gateway.status().await["problems"][0].as_str().map(str::to_owned)).await;
    assert!(problem.contains("collector answers with status 401"), "{problem}");

    gateway.configure(&(config + "headers = { x-key = 'team-secret' }"));
    agent.say("sent when the gateway ends").await;
    gateway.run(&["stop"]).await;
    let received = received.lock().unwrap();
    assert!(received.iter().all(|(path, headers)| path == "/v1/traces" && !headers.contains_key("x-other")));
    assert_eq!((received.len(), received[1].1["x-key"].to_str().unwrap()), (2, "team-secret"));
    assert!(!std::fs::read_to_string(gateway.file("config.last-good.toml")).unwrap().contains("team-secret"));
}
