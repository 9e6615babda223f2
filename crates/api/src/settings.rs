//! What clients learn of the user's configuration.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CompactionMode, SearchSettings};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RouteRequest {
    /// A provider's base URL, as an agent would use it.
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Route {
    pub name: String,
    /// The gateway path that stands for the requested URL: `/NAME`, then whatever the URL adds to the route's own.
    pub path: String,
}

/// What plug-ins need to know of the user's configuration.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct HostSettings {
    /// While the agent is busy, a message that ends in a question mark is an aside.
    pub question_mark: bool,
    pub compaction: CompactionMode,
    /// In native mode, the share of the window below which history is left alone.
    pub compaction_threshold: f64,
    pub search: SearchSettings,
}
