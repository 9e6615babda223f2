//! Providers that each break one rule that sidewire assumes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::fault::{Fault, refuse_if};
use crate::options::Broken;
use crate::plan::{Point, Write};
use crate::prompt::Api;
use crate::stage::{Reading, Reply};

const USAGE: [&str; 4] = ["usage", "usageMetadata", "copilot_usage", "amazon-bedrock-invocationMetrics"];
/// A count that is always there, and the count of cached tokens that goes beside it.
const CACHED: [(&str, &str); 5] = [
    ("cached_tokens", "cached_tokens"),
    ("prompt_cache_hit_tokens", "prompt_cache_hit_tokens"),
    ("cache_read_input_tokens", "cache_read_input_tokens"),
    ("promptTokenCount", "cachedContentTokenCount"),
    ("inputTokens", "cacheReadInputTokens"),
];

impl Broken {
    /// Changes what a request of the account and model in `scope` may read and write.
    pub(crate) fn read(self, scope: &str, reading: &mut Reading) -> Result<(), Fault> {
        let Reading { prompt, plan, max_output, .. } = reading;
        let least = if prompt.api == Some(Api::Responses) { 16 } else { 1 };
        let is_refresh = max_output.is_some_and(|limit| limit <= least);
        let salt = |point: &mut Point| {
            point.key = Sha256::new().chain_update(point.key).chain_update(&prompt.text).finalize().into();
        };
        match self {
            Self::NoWrite => plan.writes.clear(),
            Self::NoRead => plan.lookups.iter_mut().for_each(salt),
            Self::RefreshMisses if is_refresh => plan.lookups.iter_mut().for_each(salt),
            Self::RefreshRefused => refuse_if(is_refresh, "The output limit is too low for this model.")?,
            Self::LateWrite => plan.writes_late = true,
            Self::WholePromptOnly => {
                plan.lookups.iter_mut().chain(plan.writes.iter_mut().map(|it| &mut it.point)).for_each(salt);
            }
            Self::StaleHit => {
                if let Some(&Write { point, ttl }) = plan.writes.iter().max_by_key(|it| it.point.tokens) {
                    let point = Point { key: Sha256::digest(scope).into(), ..point };
                    plan.lookups.push(point);
                    plan.writes.push(Write { point, ttl });
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Changes the counts in the finished reply to a prompt of this many tokens.
    pub(crate) fn report(self, tokens: u64, reply: &mut Reply, headers: &mut Vec<(String, String)>) {
        if !matches!(self, Self::NoUsage | Self::ImpossibleUsage) {
            return;
        }
        headers.retain(|(name, _)| !name.ends_with("-token-count"));
        self.recount(tokens, &mut reply.whole);
        for event in &mut reply.events {
            if let mut data @ Value::Object(_) = event.json() {
                self.recount(tokens, &mut data);
                event.data = data.to_string();
            }
        }
    }

    fn recount(self, tokens: u64, value: &mut Value) {
        let Value::Object(fields) = value else { return };
        // InvokeModel wraps each event.
        if let Some(Value::String(chunk)) = fields.get_mut("bytes")
            && let Ok(bytes) = BASE64_STANDARD.decode(&chunk)
            && let Ok(mut event) = serde_json::from_slice(&bytes)
        {
            self.recount(tokens, &mut event);
            *chunk = BASE64_STANDARD.encode(event.to_string());
        }
        if self == Self::NoUsage {
            fields.retain(|name, _| !USAGE.contains(&name.as_str()));
        }
        for (beside, cached) in CACHED {
            if self == Self::ImpossibleUsage && fields.contains_key(beside) {
                fields.insert(cached.into(), (tokens * 10).into());
            }
        }
        fields.values_mut().for_each(|value| self.recount(tokens, value));
    }
}
