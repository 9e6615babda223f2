//! Features that stay off for a route and model after failing `doctor --live` there.

#[cfg(feature = "client")]
mod store;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[cfg(feature = "client")]
pub use self::store::{StoreError, load, path, record_failure, record_pass};
use crate::display::one_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CheckedFeature)]
pub enum Feature {
    SocketContinuation,
    StoredContinuation,
    NativeCompaction,
    KeepWarm,
}

impl Feature {
    pub fn title(self) -> &'static str {
        match self {
            Self::SocketContinuation => "Continuation over a socket",
            Self::StoredContinuation => "Continuation with provider storage",
            Self::NativeCompaction => "Native compaction",
            Self::KeepWarm => "Keep-warm",
        }
    }
}

/// A feature that is off, because it has failed twice with no pass since.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FailedCheck {
    pub feature: Feature,
    pub route: String,
    pub model: String,
    /// Of the newest failure.
    pub reason: String,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// The command that checks again.
    pub command: String,
}

impl FailedCheck {
    pub fn is_for(&self, route: &str, model: &str) -> bool {
        is_same(&self.route, route) && is_same(&self.model, model)
    }

    /// One line that says what is off, why, and what to do.
    pub fn summary(&self) -> String {
        let Self { feature, route, model, .. } = self;
        one_line(&format!("{} is off for {model} on {route}: {}", feature.title(), self.explanation()))
    }

    pub fn explanation(&self) -> String {
        let Self { reason, time, command, .. } = self;
        one_line(&format!(
            "it failed the live checks on {} ({reason}); `{command}` checks again",
            time.strftime("%F")
        ))
    }
}

/// Routes and models match in any letter case.
#[derive(Debug, Clone, Default)]
pub struct FailedChecks(pub Vec<FailedCheck>);

impl FailedChecks {
    pub fn find(&self, feature: Feature, route: &str, model: &str) -> Option<&FailedCheck> {
        self.0.iter().find(|it| it.feature == feature && it.is_for(route, model))
    }
}

fn is_same(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}
