//! How the control API says no.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The body of every refusal by the control API.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Refusal {
    pub message: String,
}
