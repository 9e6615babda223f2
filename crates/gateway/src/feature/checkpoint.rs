//! Sends a compaction's requests, and takes the checkpoints that hosts show.

use std::time::Duration;

use axum::Json;
use axum::extract::{DefaultBodyLimit, FromRef, State};
use axum::response::Response;
use sidewire_api::{Checkpoint, Compact, Compacted, random_id};
use sidewire_core::engine::{Answer, Command};
use sidewire_core::feature::checkpoint::{CompactionJob, Step};
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use crate::analyst::{Analyst, FAILED};
use crate::control::{EVENTS, Operation, Payload, Refused, eventual};
use crate::host_requests::HostRequests;
use crate::lifecycle::Lifecycle;
use crate::provider::ProviderClient;

const LARGEST_CHECKPOINT: usize = 16 << 20;
/// For all attempts together. Large compactions are silent for minutes.
const DEADLINE: Duration = Duration::from_mins(20);

pub fn routes<S: Clone + Send + Sync + 'static>() -> Vec<Operation<S>>
where
    Analyst: FromRef<S>,
    HostRequests: FromRef<S>,
    Lifecycle: FromRef<S>,
    ProviderClient: FromRef<S>,
{
    vec![|| routes!(compact).layer(DefaultBodyLimit::max(LARGEST_CHECKPOINT)), || {
        routes!(show).layer(DefaultBodyLimit::max(LARGEST_CHECKPOINT))
    }]
}

/// Show a checkpoint for replay
#[utoipa::path(post, path = "/checkpoints", request_body = Checkpoint, responses((status = 200, description = "Null")))]
async fn show(
    State(analyst): State<Analyst>,
    Payload(checkpoint): Payload<Checkpoint>,
) -> Result<Json<()>, Refused> {
    match analyst.command(Command::ShowCheckpoint(checkpoint)).await {
        Some(Answer::CheckpointShown(result)) => result.map(Json).map_err(Refused::invalid),
        _ => Err(Refused::invalid(FAILED)),
    }
}

/// Compact a span
#[utoipa::path(
    post,
    path = "/compactions",
    request_body = Compact,
    responses((status = 200, body = Compacted, content_type = EVENTS))
)]
async fn compact(
    State(analyst): State<Analyst>,
    State(host_requests): State<HostRequests>,
    State(provider): State<ProviderClient>,
    State(lifecycle): State<Lifecycle>,
    Payload(wish): Payload<Compact>,
) -> Response {
    eventual(&lifecycle, async move {
        let mut job = match prepare(&analyst, &host_requests, wish).await {
            Ok(job) => job,
            Err(error) => return Compacted { error: Some(error), ..Compacted::default() },
        };
        let result = tokio::time::timeout(DEADLINE, run(&provider, &mut job)).await;
        result.unwrap_or_else(|_| {
            job.finish(Err(format!("no result came within {} minutes", DEADLINE.as_secs() / 60)))
        })
    })
}

async fn prepare(
    analyst: &Analyst,
    host_requests: &HostRequests,
    wish: Compact,
) -> Result<CompactionJob, String> {
    let span = wish.loan.as_ref().map(|ticket| host_requests.take(ticket)).transpose()?;
    match analyst.command(Command::Compact(wish, span, random_id(8))).await {
        Some(Answer::Compaction(job)) => job.map(|job| *job),
        _ => Err(FAILED.into()),
    }
}

async fn run(provider: &ProviderClient, job: &mut CompactionJob) -> Compacted {
    let mut call = job.call();
    loop {
        match job.next(&provider.send(&call).await) {
            Step::Repeat(pause) => tokio::time::sleep(pause).await,
            Step::Send(next) => call = *next,
            Step::Done(result) => return *result,
        }
    }
}
