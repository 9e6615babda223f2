//! The top-level fields, which in Code Assist's wrapper are those of the request inside it.

use super::request::{acting, groups};
use super::{CACHE, Gemini, inside, is_spelling, member};
use crate::dialect::fields::Fields;
use crate::wire::json::{Json, Object};

const GENERATION: &str = "generationConfig";
const LIMIT: &str = "maxOutputTokens";

/// Replaces a member that is there, under the spelling that it has.
fn replace(object: &mut Object, name: &str, value: Json) {
    let key = object
        .members()
        .find(|(key, _)| is_spelling(key, name))
        .and_then(|(key, _)| key.text().map(String::from));
    key.into_iter().for_each(|key| object.set(&key, value.clone()));
}

impl Fields for Gemini {
    /// Some clients repeat the path's, and a saved body may have it.
    fn model(&self, fields: &Object) -> Option<String> {
        fields.text("model")?.rsplit('/').next().map(Into::into)
    }

    fn output_limit(&self, fields: &Object) -> Option<u64> {
        member(&inside(fields, GENERATION), LIMIT)?.number()
    }

    fn set_output_limit(&self, fields: &mut Object, limit: u64) {
        if self.output_limit(fields).is_some() {
            let mut generation = inside(fields, GENERATION);
            replace(&mut generation, LIMIT, limit.into());
            replace(fields, GENERATION, generation.into());
        }
    }

    fn lasting(&self, key: &Json, value: &Json) -> Option<Json> {
        match is_spelling(key, GENERATION) {
            true => Some(value.object().without(&[LIMIT, "max_output_tokens"]).into()),
            false => (!key.is("labels")).then(|| value.clone()),
        }
    }

    /// The mode is about functions alone, and leaves hosted tools callable.
    fn forbid_tools(&self, fields: &Object) -> bool {
        inside(&inside(fields, "toolConfig"), "functionCallingConfig").is("mode", "NONE")
            && member(fields, CACHE).is_none()
            && groups(fields).iter().all(|group| acting(group).is_empty())
    }

    fn effort(&self, fields: &Object) -> Option<String> {
        let level = member(&inside(&inside(fields, GENERATION), "thinkingConfig"), "thinkingLevel")?;
        Some(level.text()?.to_lowercase())
    }

    fn service_tier(&self, fields: &Object) -> Option<String> {
        member(fields, "serviceTier")?.text().map(Into::into)
    }

    fn user(&self, fields: &Object) -> Option<String> {
        fields.string("session_id")
    }
}
