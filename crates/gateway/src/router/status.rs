//! The routes that show the gateway and its conversations.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use sidewire_api::{Activity, ContextViews, Conversation, Quota, Status};
use sidewire_core::engine::Engine;

use crate::analyst::Analyst;
use crate::config::Config;
use crate::launches::Launches;
use crate::sink::ledger::Ledger;
use crate::sink::metrics::{self, Metrics};
use crate::sink::telemetry::Telemetry;

/// All that has a part in the status.
#[derive(Clone)]
pub struct Monitor {
    pub address: SocketAddr,
    pub config: Config,
    pub ledger: Arc<Ledger>,
    pub telemetry: Arc<Telemetry>,
    pub analyst: Analyst,
    pub launches: Launches,
}

impl Monitor {
    pub async fn status(&self) -> Status {
        let engine = self.analyst.read(Engine::status).await.unwrap_or_default();
        self.ledger.flush().await;
        let problems = [self.ledger.problem(), self.analyst.problem(), self.telemetry.problem()];
        let problems = self.config.problems().chain(problems);
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            pid: std::process::id(),
            url: format!("http://{}", self.address),
            attached: self.launches.attached(),
            conversations: engine.conversations,
            problems: problems.flatten().chain(engine.problems).collect(),
            continuation: engine.continuation,
            quota: engine.quota,
            not_compared: engine.not_compared,
            failed_checks: self.config.current().failed_checks.0.clone(),
        }
    }
}

/// The gateway and its conversations
#[utoipa::path(get, path = "/status", responses((status = 200, body = Status)))]
pub async fn status(State(monitor): State<Monitor>) -> Json<Status> {
    Json(monitor.status().await)
}

#[derive(Deserialize)]
pub struct Which {
    session: String,
    /// The window that the agent works to, which may be less than the model has.
    window: Option<u64>,
}

/// One session's context, in words
#[utoipa::path(get, path = "/context", params(("session" = String, Query), ("window" = Option<u64>, Query)), responses((status = 200, body = ContextViews)))]
pub async fn context(State(monitor): State<Monitor>, Query(which): Query<Which>) -> Json<ContextViews> {
    let status = monitor.status().await;
    let conversation = status.conversations.iter().find(|it| it.session.as_ref() == Some(&which.session));
    let conversation = conversation
        .map(|it| Conversation { context_window: which.window.or(it.context_window), ..it.clone() });
    Json(ContextViews::new(&status, conversation.as_ref()))
}

/// The conversations with their newest requests
#[utoipa::path(get, path = "/activity", responses((status = 200, body = Vec<Activity>)))]
pub async fn activity(State(analyst): State<Analyst>) -> Json<Vec<Activity>> {
    Json(analyst.read(Engine::activity).await.unwrap_or_default())
}

/// The newest that is known of each subscription's quota
#[utoipa::path(get, path = "/quota", responses((status = 200, body = Vec<Quota>)))]
pub async fn quota(State(analyst): State<Analyst>) -> Json<Vec<Quota>> {
    Json(analyst.read(Engine::quota).await.unwrap_or_default())
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String)))]
pub async fn metrics(
    State(analyst): State<Analyst>,
    State(counters): State<Arc<Metrics>>,
) -> impl IntoResponse {
    let quotas = analyst.read(Engine::quota).await.unwrap_or_default();
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], counters.text(&quotas))
}
