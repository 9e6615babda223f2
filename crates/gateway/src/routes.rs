//! Routes: the names under which upstreams are reached.
//!
//! A name means, in this order, a route of the user's configuration, a built-in one, or one that was found from a
//! request. Such a route is an origin, never a path, which may hold a token. Its name is derived from the origin, so
//! it is the same after every restart.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use sidewire_api::{Home, Route};
use url::Url;

use crate::sync::lock;
use sidewire_core::endpoint::{BUILT_IN, route_name};
use sidewire_core::settings::{BaseUrl, Settings, configured};

const FILE: &str = "routes.json";

/// What follows `base` in `url`, if `url` is `base` or lies below it.
pub fn below<'a>(url: &'a str, base: &str) -> Option<&'a str> {
    url.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

/// The name of the route that covers most of `url`, and the rest.
fn closest<'a, 'b>(
    url: &'a str,
    routes: impl Iterator<Item = (&'b str, &'b str)>,
) -> Option<(String, &'a str)> {
    let matches = routes.filter_map(|(name, base)| Some((name, below(url, base)?)));
    matches.min_by_key(|(_, rest)| rest.len()).map(|(name, rest)| (name.to_owned(), rest))
}

/// A request path, split: `[/@LAUNCH]/ROUTE[/rest]`.
pub struct Target<'a> {
    pub launch: Option<&'a str>,
    pub route: &'a str,
    pub rest: &'a str,
}

impl<'a> Target<'a> {
    pub fn of(path: &'a str) -> Self {
        let segment = |path: &'a str| {
            let path = path.strip_prefix('/').unwrap_or(path);
            path.split_at(path.find('/').unwrap_or(path.len()))
        };
        let (first, rest) = segment(path);
        let launch = first.strip_prefix('@');
        let (route, rest) = if launch.is_some() { segment(rest) } else { (first, rest) };
        Self { launch, route, rest }
    }
}

/// Where a request goes: to `base`, then `rest`.
pub struct Destination {
    pub route: String,
    pub base: String,
    pub rest: String,
}

type Registered = BTreeMap<String, BaseUrl>;

/// The routes that were found from requests.
pub fn registered(home: &Home) -> Registered {
    // A lost file costs nothing but a new registration, which gives the same names again.
    let stored = std::fs::read(home.state_file(FILE)).ok();
    stored.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

/// Where the gateway of `home` would send a request for `url`. Nothing is registered.
pub fn destination(home: &Home, settings: &Settings, url: &Url) -> Destination {
    known(settings, &registered(home), url.as_str()).unwrap_or_else(|| of_origin(url))
}

/// The same for a request to a route by its name.
pub fn named(home: &Home, settings: &Settings, route: &str, rest: &str) -> Option<Destination> {
    Some(Destination {
        route: route.into(),
        base: base(settings, &registered(home), route)?,
        rest: rest.into(),
    })
}

fn base(settings: &Settings, registered: &Registered, name: &str) -> Option<String> {
    let configured = settings.routes.get(name).and_then(|route| route.url.clone());
    (configured.map(|url| url.0))
        .or_else(|| BUILT_IN.iter().find(|(built_in, _)| *built_in == name).map(|(_, url)| (*url).to_owned()))
        .or_else(|| registered.get(name).map(|url| url.0.clone()))
}

fn known(settings: &Settings, registered: &Registered, url: &str) -> Option<Destination> {
    let (route, rest) = closest(url, configured(settings).chain(BUILT_IN))
        .or_else(|| closest(url, registered.iter().map(|(name, base)| (&**name, &*base.0))))?;
    Some(Destination { base: base(settings, registered, &route)?, route, rest: rest.to_owned() })
}

fn of_origin(url: &Url) -> Destination {
    let base = url.origin().ascii_serialization();
    let route = route_name(url.host_str().unwrap_or_default(), &base);
    Destination { route, base, rest: url.path().to_owned() }
}

pub struct Routes {
    home: Home,
    address: SocketAddr,
    registered: Mutex<Registered>,
}

impl Routes {
    pub fn load(home: &Home, address: SocketAddr) -> Self {
        Self { home: home.clone(), address, registered: Mutex::new(registered(home)) }
    }

    pub fn base(&self, settings: &Settings, name: &str) -> Option<String> {
        base(settings, &lock(&self.registered), name)
    }

    pub fn named(&self, settings: &Settings, route: &str, rest: &str) -> Option<Destination> {
        Some(Destination {
            route: route.to_owned(),
            base: self.base(settings, route)?,
            rest: rest.to_owned(),
        })
    }

    pub fn is_gateway(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_this_host = match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
            Ok(address) => address == self.address.ip() || address.is_unspecified(),
            Err(_) => host.trim_end_matches('.') == "localhost",
        };
        is_this_host && url.port_or_known_default() == Some(self.address.port())
    }

    /// The gateway path that stands for a base URL.
    pub fn resolve(&self, settings: &Settings, url: String) -> Result<Route, String> {
        let Destination { route, rest, .. } = self.destination(settings, &BaseUrl::try_from(url)?.0)?;
        Ok(Route { path: format!("/{route}{}", rest.trim_end_matches('/')), name: route })
    }

    /// The route of a URL that has no query. It leads to that very URL, unless the user has redirected its provider.
    pub fn destination(&self, settings: &Settings, url: &str) -> Result<Destination, String> {
        let parsed = Url::parse(url).map_err(|error| error.to_string())?;
        if self.is_gateway(&parsed) {
            let target = Target::of(parsed.path());
            let known = self.named(settings, target.route, target.rest);
            return known
                .ok_or_else(|| "that URL points back at the gateway, and at none of its routes".into());
        }
        let known = known(settings, &lock(&self.registered), parsed.as_str());
        Ok(known.unwrap_or_else(|| {
            let new = of_origin(&parsed);
            self.register(&new.route, BaseUrl(new.base.clone()));
            new
        }))
    }

    fn register(&self, name: &str, url: BaseUrl) {
        let mut registered = lock(&self.registered);
        if registered.insert(name.to_owned(), url).is_none() {
            let json = serde_json::to_vec_pretty(&*registered).expect("a map of strings serialises");
            if let Err(error) = self.home.write_private(FILE, &json) {
                tracing::warn!("route {name} will not survive a restart: {error}");
            }
        }
    }
}
