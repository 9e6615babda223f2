//! `prices`: what each model costs, and where that is from.

mod update;

use std::io::{self, BufWriter, Write};

use anyhow::ensure;
use jiff::Timestamp;
use serde::Serialize;
use sidewire_api::Home;
use sidewire_api::display::count;
use sidewire_core::endpoint::Provider;
use sidewire_core::pricing::{Rates, Service, Source, Tariff};
use sidewire_core::settings::{Settings, configured};
use sidewire_core::usage::Usage;

use crate::args::{self, PricesCommand};
use crate::output::{self, cell};

const HEADINGS: [&str; 7] = ["MODEL", ">INPUT", ">OUTPUT", ">READ", ">WRITE", ">LONG WRITE", "SOURCE"];

#[derive(Serialize)]
struct Price {
    model: String,
    /// `config`, `agent`, `update` or `built_in`.
    source: &'static str,
    /// The key that it was found under.
    listed_as: String,
    /// The catalogue or the agent.
    origin: Option<String>,
    #[serde(flatten)]
    standard: PerMillion,
    search: Option<f64>,
    tiers: Vec<Tier>,
    /// The provider charges half outside its peak hours.
    has_off_peak: bool,
}

#[derive(Serialize)]
struct Tier {
    tier: String,
    above: u64,
    #[serde(flatten)]
    rates: PerMillion,
}

#[derive(Clone, Copy, Serialize)]
struct PerMillion {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_write_long: Option<f64>,
}

pub async fn prices(home: &Home, args: args::Prices) -> anyhow::Result<()> {
    if let Some(PricesCommand::Update { from, format }) = args.command {
        return update::update(home, from.as_deref(), format).await;
    }
    let settings = crate::ledger::settings(home)?;
    let found = match args.model.as_deref().map(str::trim) {
        Some(model) => matching(&settings, model),
        None => settings.prices.keys().into_iter().filter_map(|key| Price::of(&settings, key)).collect(),
    };
    ensure!(
        !found.is_empty(),
        "no price is known for {:?}; run `sidewire prices update`, or set one under [prices] in {}",
        args.model.unwrap_or_default(),
        home.config_file().display()
    );
    let mut out = BufWriter::new(io::stdout().lock());
    if args.format.json {
        output::json(&mut out, &found)?;
    } else {
        let shows_tiers = args.model.is_some();
        output::table(&mut out, HEADINGS, found.iter().flat_map(|price| price.lines(shows_tiers)).collect())?;
        writeln!(out, "\nUS dollars per million tokens.")?;
    }
    Ok(out.flush()?)
}

/// The model itself, and as each route has it. Failing those, every model that has `name` in its own.
fn matching(settings: &Settings, name: &str) -> Vec<Price> {
    let (keys, plain) = (settings.prices.keys(), name.to_lowercase());
    let with = |fits: &dyn Fn(&str) -> bool| -> Vec<Price> {
        keys.iter().filter(|key| fits(key)).filter_map(|key| Price::of(settings, key)).collect()
    };
    let mut on_routes = with(&|key| key.split_once('/').is_some_and(|(_, model)| model == plain));
    on_routes.retain(|price| price.listed_as == price.model);
    let exact: Vec<Price> = Price::of(settings, name).into_iter().chain(on_routes).collect();
    if exact.is_empty() { with(&|key| key.contains(&plain)) } else { exact }
}

impl Price {
    /// What stands before a slash is a route, or else a part of the model's name.
    fn of(settings: &Settings, name: &str) -> Option<Self> {
        let is_route = |route: &str| settings.routes.contains_key(route);
        let whole =
            Some(("", name)).filter(|_| !name.split_once('/').is_some_and(|(route, _)| is_route(route)));
        let mut readings = name.split_once('/').into_iter().chain(whole);
        readings.find_map(|(route, model)| {
            let url =
                configured(settings).find(|(name, _)| *name == route).and_then(|(_, url)| url.parse().ok());
            let plain = Service::on(route, model, Timestamp::now());
            let provider = url.and_then(|url| Provider::of(route, &url)).or(plain.provider);
            let price = Self::at(name, &settings.prices.of(Service { provider, ..plain }))?;
            let has_off_peak = price.source != "config" && provider.is_some_and(Provider::has_off_peak_hours);
            Some(Self { has_off_peak, ..price })
        })
    }

    fn at(name: &str, tariff: &Tariff<'_>) -> Option<Self> {
        let (source, listed_as, origin) = match (tariff.overridden_as(), tariff.listed()) {
            (Some(key), _) => ("config", key, None),
            (None, listed) => {
                let source = match listed?.source {
                    Source::Update => "update",
                    Source::BuiltIn => "built_in",
                    Source::Agent => "agent",
                };
                (source, listed?.key.as_str(), Some(listed?.listing.origin.clone()))
            }
        };
        let tiers = tariff.listed().into_iter().flat_map(|listed| &listed.listing.cards[1..]).map(|card| {
            let usage = Usage { service_tier: Some(card.tier.clone()), ..Usage::default() };
            let rates = tariff.rates(card.above.saturating_add(1), &usage).into();
            Tier { tier: card.tier.clone(), above: card.above, rates }
        });
        Some(Self {
            model: name.into(),
            source,
            listed_as: listed_as.into(),
            origin,
            standard: tariff.rates(0, &Usage::default()).into(),
            search: tariff.search_fee(1),
            tiers: tiers.collect(),
            has_off_peak: false,
        })
    }

    fn lines(&self, shows_tiers: bool) -> Vec<Vec<String>> {
        let origin = self.origin.as_deref().unwrap_or_default();
        let source = match self.source {
            "config" => "your config.toml".into(),
            "agent" => format!("the catalogue of your {origin}"),
            "update" => format!("prices update ({origin})"),
            _ => format!("built in ({origin})"),
        };
        let other_name = (self.listed_as != self.model).then(|| format!(", as {}", self.listed_as));
        let off_peak = if self.has_off_peak { "; half off-peak" } else { "" };
        let tier = |Tier { tier, above, rates }: &Tier| {
            let size = if *above > 0 { format!(", above {}", count(*above)) } else { String::new() };
            rates.line(format!("  {tier}{size}"), String::new())
        };
        let first =
            self.standard.line(self.model.clone(), source + &other_name.unwrap_or_default() + off_peak);
        [first].into_iter().chain(self.tiers.iter().filter(|_| shows_tiers).map(tier)).collect()
    }
}

impl From<Rates> for PerMillion {
    fn from(rates: Rates) -> Self {
        let [input, output, cache_read, cache_write, cache_write_long] =
            rates.map(|rate| Some((rate? * 1e9).round() / 1e9));
        Self { input, output, cache_read, cache_write, cache_write_long }
    }
}

impl PerMillion {
    fn line(self, name: String, source: String) -> Vec<String> {
        let rates = [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_long];
        [name].into_iter().chain(rates.map(cell)).chain([source]).collect()
    }
}
