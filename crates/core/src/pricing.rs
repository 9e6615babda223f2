//! What a request cost, from the user's prices, the reply's own figure and the catalogues.
//!
//! A cost is whole or absent: one billed token without a known price makes the request unpriced. A name is matched in
//! its spellings, and never by model family.

mod catalogue;
mod import;
mod listing;
mod overrides;
mod tariff;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::catalogue::Catalogue;
pub use self::import::{Listings, of_agent, read};
pub use self::listing::{Card, Listing, Rates};
pub use self::overrides::Override;
use self::tariff::Listed;
pub use self::tariff::Tariff;
use crate::endpoint::Provider;
use crate::model::name;

/// These have listed a provider's off-peak prices as its standard ones, which would then be halved twice.
const OFF_PEAK_ORIGINS: [&str; 2] = ["models.dev", "opencode"];

/// What was served, where and when.
#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub route: &'a str,
    pub provider: Option<&'static Provider>,
    pub region: Option<&'static str>,
    /// The one that answered.
    pub model: &'a str,
    /// The one that was asked for. Only the user's own price for it can apply to another.
    pub requested: Option<&'a str>,
    pub time: Timestamp,
}

impl<'a> Service<'a> {
    /// With nothing known but the route's name.
    pub fn on(route: &'a str, model: &'a str, time: Timestamp) -> Self {
        let provider = Provider::of_route(route);
        let region = provider.and_then(|provider| provider.region_of_route(route));
        Self { route, provider, region, model, requested: None, time }
    }

    /// The keys that hold for a model on this route alone, and those that hold for it anywhere.
    fn keys(&self, model: &str) -> [Vec<String>; 2] {
        let (route, names) = (self.route.to_lowercase(), name::spellings(model));
        let provider = self.provider.map(|provider| provider.name).filter(|name| *name != route);
        let regional = self.provider.zip(self.region).map(|(it, region)| format!("{}/{region}", it.name));
        let places = [&*route].into_iter().chain(regional.as_deref()).chain(provider);
        [places.flat_map(|place| names.iter().map(move |name| format!("{place}/{name}"))).collect(), names]
    }
}

/// Where a listed price is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// `sidewire prices update`.
    Update,
    BuiltIn,
    Agent,
}

#[derive(Debug, Clone, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Override>,
    pub updated: Arc<Catalogue>,
    /// What agents have passed on, by route.
    pub of_agents: Arc<Catalogue>,
}

impl Prices {
    /// Keys are `model` or `route/model`.
    pub fn new(overrides: BTreeMap<String, Override>) -> Self {
        let overrides = overrides.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        Self { overrides, ..Self::default() }
    }

    pub fn of<'a>(&'a self, service: Service<'a>) -> Tariff<'a> {
        let [here, anywhere] = service.keys(service.model);
        let [asked_here, asked_anywhere] =
            service.requested.map(|model| service.keys(model)).unwrap_or_default();
        let has_list_prices = service.provider.is_none_or(|provider| provider.has_list_prices);
        // Bedrock's name for a model tells its price, and the reply gives the maker's.
        let is_on_bedrock = service.requested.filter(|it| name::is_bedrocks_for(it, service.model));
        let on_bedrock = is_on_bedrock.iter().flat_map(|_| asked_here.iter().chain(&asked_anywhere));
        let answered = here.iter().chain(anywhere.iter().filter(|_| has_list_prices));
        let mut listed = self.listed(on_bedrock.filter(|_| has_list_prices).chain(answered));
        // A price for one listed model says nothing of another. One for a name of the user's own does.
        let is_another = listed.iter().any(|it| it.listing.is_priced())
            && service.requested.is_some_and(|requested| !name::are_alike(requested, service.model))
            && !self.listed(asked_anywhere.iter()).is_empty();
        let asked_anywhere = asked_anywhere.iter().filter(|_| !is_another);
        let overridden = here.iter().chain(&asked_here).chain(&anywhere).chain(asked_anywhere);
        let overrides = overridden.filter_map(|key| self.overrides.get_key_value(key)).collect();

        let is_respelt = service.requested.is_some_and(|requested| {
            let [asked, answered] = [requested, service.model].map(|model| model.rsplit('/').next());
            asked == answered || name::are_alike(requested, service.model)
        });
        let of_agents = here.iter().chain(asked_here.iter().filter(|_| is_respelt));
        // An agent may have been told a relay's prices. Of a provider's it has only a copy, and a poorer one.
        let at = if service.provider.is_some() { listed.len() } else { 0 };
        listed.splice(at..at, of_agents.filter_map(|key| Listed::find(Source::Agent, &self.of_agents, key)));
        if service.provider.is_some_and(Provider::has_off_peak_hours) {
            listed.retain(|it| !OFF_PEAK_ORIGINS.contains(&&*it.listing.origin));
        }
        Tariff { prices: self, service, overrides, listed }
    }

    pub(crate) fn has_overrides(&self) -> bool {
        !self.overrides.is_empty()
    }

    fn listed<'k>(&self, keys: impl Iterator<Item = &'k String>) -> Vec<Listed> {
        let public = [(Source::Update, &*self.updated), (Source::BuiltIn, Catalogue::built_in())];
        keys.flat_map(|key| public.iter().filter_map(|(source, table)| Listed::find(*source, table, key)))
            .collect()
    }

    /// Every key that has an entry, in order.
    pub fn keys(&self) -> Vec<&str> {
        let listed =
            [&*self.updated, Catalogue::built_in(), &self.of_agents].into_iter().flat_map(Catalogue::keys);
        let mut keys: Vec<&str> = listed.chain(self.overrides.keys().map(String::as_str)).collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}
