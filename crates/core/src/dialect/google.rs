//! What Google puts around a model's API: its paths and its errors.

use std::time::Duration;

use super::common::decoded;
use super::reply::Failure;
use crate::wire::json::{Json, Object};

/// The resource that `path` ends in, if one of these methods is called on it.
pub fn resource(path: &str, methods: &[&str]) -> Option<String> {
    let last = decoded(path.trim_end_matches('/').rsplit('/').next()?);
    last.rsplit_once(':').filter(|(_, method)| methods.contains(method)).map(|(name, _)| name.into())
}

/// `failure` with what the `details` of its `error` add. Only they say whether a quota is a minute's or a day's.
pub fn detailed(mut failure: Failure, error: &Object) -> Failure {
    for detail in error.elements("details").iter().map(Json::object) {
        let delay = detail.text("retryDelay").and_then(|delay| delay.strip_suffix('s')?.parse().ok());
        let delay = delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        failure.retry_after = failure.retry_after.or(delay);
        let quotas = detail.elements("violations").into_iter().filter_map(|it| it.object().string("quotaId"));
        // Of several that are used up, the one that takes longest to come back counts.
        if let Some(quota) = quotas.min_by_key(|quota| quota.contains("PerMinute")) {
            failure.message += &format!(" ({quota})");
        }
    }
    failure
}

pub fn error_body(status: u16, code: &str, message: &str) -> Json {
    let name = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        502 | 503 => "UNAVAILABLE",
        504 => "DEADLINE_EXCEEDED",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    let info = Object::default().with("@type", "type.googleapis.com/google.rpc.ErrorInfo");
    let details = Json::array([&info.with("reason", code).with("domain", "sidewire").into()]);
    let error = Object::default().with("code", u64::from(status)).with("message", message);
    Object::default().with("error", error.with("status", name).with("details", details)).into()
}
