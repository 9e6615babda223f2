//! The route that switches keep-warm. The refreshes are effects.

use axum::Json;
use axum::extract::{FromRef, State};
use sidewire_api::{Conversation, Warm};
use sidewire_core::engine::{Answer, Command};
use sidewire_core::settings::cap_in_dollars;
use utoipa_axum::routes;

use crate::analyst::{Analyst, FAILED};
use crate::control::{Operation, Payload, Refused};

pub fn routes<S: Clone + Send + Sync + 'static>() -> Vec<Operation<S>>
where
    Analyst: FromRef<S>,
{
    vec![|| routes!(warm)]
}

/// Switch keep-warm for a conversation
#[utoipa::path(post, path = "/warm", request_body = Warm, responses((status = 200, body = Conversation)))]
async fn warm(
    State(analyst): State<Analyst>,
    Payload(wish): Payload<Warm>,
) -> Result<Json<Box<Conversation>>, Refused> {
    wish.max_usd.map(cap_in_dollars).transpose().map_err(Refused::invalid)?;
    match analyst.command(Command::Warm(wish)).await {
        Some(Answer::Warm(result)) => result.map(Json).map_err(Refused::invalid),
        _ => Err(Refused::invalid(FAILED)),
    }
}
