//! A request's top-level fields: its model, its limit and its options.

use std::time::Duration;

use super::caching::Field;
use super::request::Request;
use crate::wire::json::{Json, Object};

/// A method's default is for an API without such a field.
pub(crate) trait Fields {
    fn model(&self, fields: &Object) -> Option<String>;

    fn output_limit(&self, fields: &Object) -> Option<u64>;

    /// Changes the limit, if it has one: some backends refuse the field.
    fn set_output_limit(&self, fields: &mut Object, limit: u64);

    /// What of a field outside the prompt is expected to stay the same from turn to turn.
    fn lasting(&self, key: &Json, value: &Json) -> Option<Json>;

    /// Whether they ask only to fill the cache or to prepare state.
    fn only_warm(&self, _fields: &Object) -> bool {
        false
    }

    fn forbid_tools(&self, _fields: &Object) -> bool {
        false
    }

    /// What the client notes about itself, which no model reads.
    fn client_notes(&self, _fields: &Object) -> Object {
        Object::default()
    }

    /// Removes what holds only for the agent's own next request, and leaves the prompt and options.
    fn isolate(&self, _fields: &mut Object) {}

    /// The one in the cache key. A change of options in the history leaves it alone.
    fn effort(&self, fields: &Object) -> Option<String>;

    fn service_tier(&self, fields: &Object) -> Option<String>;

    /// How much of its reasoning the model is asked to show.
    fn reasoning_summary(&self, _fields: &Object) -> Option<String> {
        None
    }

    /// Whether the provider's search tool may reach the web, if its declaration says.
    fn live_search(&self, _request: &Request) -> Option<bool> {
        None
    }

    /// What the client says of its user.
    fn user(&self, _fields: &Object) -> Option<String> {
        None
    }

    /// Different values of these have separate caches.
    fn cache_keys(&self) -> &'static [Field] {
        &[]
    }

    /// Relays and account pools route by these.
    fn affinities(&self) -> &'static [Field] {
        &[]
    }

    fn cache_lifetime(&self, _request: &Request, _model: &str) -> Option<Duration> {
        None
    }
}

impl Request {
    pub fn model(&self) -> Option<String> {
        let wrapped = || self.wrapper.as_ref()?.string(self.api.dialect().layout().wrapper?.model);
        self.api.conventions().fields.model(&self.fields).or_else(wrapped).or_else(|| self.path_model.clone())
    }

    pub(crate) fn output_limit(&self) -> Option<u64> {
        self.api.conventions().fields.output_limit(&self.fields)
    }

    pub(crate) fn set_output_limit(&mut self, limit: u64) {
        self.api.conventions().fields.set_output_limit(&mut self.fields, limit);
    }

    /// Whether it only fills the cache or prepares state, and asks for no answer.
    pub(crate) fn only_warms(&self) -> bool {
        self.output_limit() == Some(0) || self.api.conventions().fields.only_warm(&self.fields)
    }

    pub fn forbids_tools(&self) -> bool {
        self.api.conventions().fields.forbid_tools(&self.fields)
    }

    /// How long its newest cache entry lasts from its start, where the maker of `model` publishes that.
    pub(crate) fn cache_lifetime(&self, model: &str) -> Option<Duration> {
        self.api.conventions().fields.cache_lifetime(self, model)
    }
}

/// The fields that are neither part of the prompt nor expected to change from turn to turn.
pub(super) fn options(request: &Request) -> Vec<(&Json, Json)> {
    let dialect = request.api.dialect();
    let layout = dialect.layout();
    let is_prompt = |key: &Json| key.is(layout.history) || key.is(layout.tools) || layout.is_system(key);
    let others = request.fields.members().filter(|(key, _)| !is_prompt(key));
    others.filter_map(|(key, value)| Some((key, dialect.conventions().fields.lasting(key, value)?))).collect()
}

pub(crate) fn client_notes(request: &Request) -> Object {
    request.api.conventions().fields.client_notes(&request.fields)
}
