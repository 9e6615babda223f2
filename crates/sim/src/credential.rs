//! Where each service looks for a credential, and what it says to a bad one.

use std::collections::HashSet;

use crate::exchange::Exchange;
use crate::fault::Fault;
use crate::gemini::Site;
use crate::prompt::Api;
use crate::route::{Dialect, Route, Service};
use crate::sigv4;

/// The key of a request, or the access key of its signature.
pub(crate) fn key<'a>(
    exchange: &'a Exchange,
    route: &Route,
    revoked: &HashSet<String>,
) -> Result<&'a str, Fault> {
    let value = |name| exchange.header(name).filter(|value| !value.is_empty());
    let is_valid = |key: &&str| !key.is_empty() && !revoked.contains(*key);
    if value("authorization").is_some_and(|value| value.starts_with(sigv4::ALGORITHM)) {
        return Some(sigv4::verify(exchange)?).filter(is_valid).ok_or_else(sigv4::unknown_key);
    }
    let own = match (route.service, route.dialect) {
        (Service::Invoke | Service::Converse | Service::VertexClaude | Service::Copilot, _) => None,
        (_, Dialect::Gemini(Site::CodeAssist)) => None,
        (_, Dialect::Gemini(_)) => value("x-goog-api-key").or(exchange.query("key")),
        (Service::Azure, _) => value("api-key").or(value("x-api-key")),
        (_, Dialect::Plain(api)) => value("x-api-key").filter(|_| api == Api::Messages),
    };
    let key = own.or(value("authorization").and_then(|value| value.strip_prefix("Bearer ")));
    key.filter(is_valid).ok_or_else(|| refusal(route))
}

fn refusal(route: &Route) -> Fault {
    match (route.service, route.dialect) {
        (Service::Invoke | Service::Converse, _) => {
            Fault::new(403, "Authentication failed: Please make sure your API Key is valid.")
        }
        (_, Dialect::Gemini(Site::Api)) => {
            Fault::invalid("API key not valid. Please pass a valid API key.").reason("API_KEY_INVALID")
        }
        (Service::VertexClaude, _) | (_, Dialect::Gemini(_)) => {
            Fault::new(401, "Request had invalid authentication credentials.")
        }
        (Service::Azure, _) => {
            Fault::new(401, "Access denied due to invalid subscription key or wrong API endpoint.")
                .code("401")
        }
        (_, Dialect::Plain(Api::Messages)) => Fault::new(401, "invalid x-api-key"),
        _ => Fault::new(401, "Incorrect API key provided.").code("invalid_api_key"),
    }
}
