//! The route by which a plug-in passes on its agent's prices.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use sidewire_api::AgentPrice;
use sidewire_core::pricing;

use crate::config::Config;
use crate::control::{Payload, Refused};
use crate::routes::Routes;

/// Pass on an agent's price for a model
#[utoipa::path(post, path = "/prices", request_body = AgentPrice, responses((status = 200, description = "Done")))]
pub async fn offer(
    State(routes): State<Arc<Routes>>,
    State(config): State<Config>,
    Payload(price): Payload<AgentPrice>,
) -> Result<Json<()>, Refused> {
    let route = routes.resolve(&config.current(), price.url.clone()).map_err(Refused::invalid)?;
    if let Some((key, listing)) = pricing::of_agent(&route.name, &price) {
        config.learn(key, listing);
    }
    Ok(Json(()))
}
