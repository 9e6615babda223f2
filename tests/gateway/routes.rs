//! Which upstream a path leads to, and how a URL becomes a route.

use sidewire_api::{Client, Home};

use crate::common::system::assert_private;
use crate::common::upstream::{Message, Peer, Upstream};
use crate::common::{Gateway, route};

fn control(gateway: &Gateway) -> Client {
    Client::find(&Home::at(gateway.home())).unwrap()
}

async fn get(gateway: &Gateway, path: &str) -> Message {
    Peer::begin(gateway, &format!("GET {path}"), "").await.message().await
}

async fn assert_leads_to(gateway: &Gateway, path: &str, upstream: &Upstream, expected: &str) {
    let _client = Peer::begin(gateway, &format!("GET {path}"), "").await;
    assert_eq!(upstream.accept().await.head().await.line, format!("GET {expected} HTTP/1.1"));
}

#[tokio::test]
async fn an_unknown_route_is_refused_by_name() {
    let gateway = Gateway::start("").await;
    get(&gateway, "/nowhere/v1/models").await.refused_with(404, "\"nowhere\"");
    get(&gateway, "/").await.refused_with(404, "no route");
}

#[tokio::test]
async fn a_path_is_appended_to_its_route_and_cannot_leave_it() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::to(&format!("{}/team/", upstream.url)).await;
    assert_leads_to(&gateway, "/up/v1/models", &upstream, "/team/v1/models").await;
    assert_leads_to(&gateway, "/up?a=1", &upstream, "/team?a=1").await;
    drop(upstream);
    for path in ["/up/../other", "/up/%2e%2e/other", "/up/../team-two/v1"] {
        get(&gateway, path).await.refused_with(400, "leaves route up");
    }
}

#[tokio::test]
async fn a_route_that_points_back_at_the_gateway_is_refused() {
    let gateway = Gateway::start("").await;
    for url in [gateway.url.clone(), gateway.url.replace("127.0.0.1", "localhost") + "/up"] {
        gateway.configure(&route(&url));
        get(&gateway, "/up/v1/models").await.refused_with(508, "points back");
    }
    let refusal = control(&gateway).route(&format!("{}/nowhere", gateway.url)).await.unwrap_err();
    assert!(refusal.to_string().contains("points back"), "{refusal}");
}

#[tokio::test]
async fn a_url_that_has_a_route_reuses_it() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    for (url, path) in [
        (format!("{}/", upstream.url), "/up"),
        (format!("{}/v1", upstream.url.to_uppercase()), "/up/v1"),
        (format!("{}/@earlier/up/v1", gateway.url), "/up/v1"),
    ] {
        assert_eq!(control(&gateway).route(&url).await.unwrap().path, path, "{url}");
    }
}

#[tokio::test]
async fn a_new_url_gets_a_name_of_its_own_that_survives_a_restart() {
    let (configured, mut gateway) = Upstream::behind_gateway().await;
    let other = Upstream::start().await;
    let registered = control(&gateway).route(&format!("{}/v1", other.url)).await.unwrap();
    assert_eq!(control(&gateway).route(&other.url).await.unwrap().name, registered.name);
    let with_token = control(&gateway).route(&format!("{}/SECRET/v1", other.url)).await.unwrap();
    assert_eq!(with_token.path, format!("/{}/SECRET/v1", registered.name));
    assert!(!std::fs::read_to_string(gateway.file("routes.json")).unwrap().contains("SECRET"));
    assert_private(&gateway.file("routes.json"));
    gateway.process.take().unwrap().kill().await.unwrap();
    gateway.serve(&[]).await;
    assert_leads_to(&gateway, &format!("{}/models", registered.path), &other, "/v1/models").await;
    assert_leads_to(&gateway, "/up/v1/models", &configured, "/v1/models").await;
}

#[tokio::test]
async fn a_url_that_cannot_be_a_route_is_refused_without_repeating_its_secrets() {
    let (upstream, gateway) = Upstream::behind_gateway().await;
    let url = &upstream.url;
    for (url, words) in [
        (url.replace("http://", ""), "start with http"),
        (url.replace("//", "//me:SECRET@"), "password"),
        (format!("{url}?key=SECRET"), "query"),
    ] {
        let message = control(&gateway).route(&url).await.unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("SECRET"), "{message}");
    }
}

#[tokio::test]
async fn a_stored_route_with_a_path_keeps_its_name() {
    let mut gateway = Gateway::unstarted("");
    std::fs::write(gateway.file("routes.json"), r#"{"relay-1a2b3c4d": "http://127.0.0.1:9/team"}"#).unwrap();
    gateway.serve(&[]).await;
    assert_eq!(
        control(&gateway).route("http://127.0.0.1:9/team/v1").await.unwrap().path,
        "/relay-1a2b3c4d/v1"
    );
}
