//! `NO_PROXY` lists. Programs agree on names and domains, and differ on the rest.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::Target;

/// What a program understands besides `*`, addresses, `host` and `.domain`, each of which covers the names below it.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// `*.domain`, and spaces in place of commas.
    pub extended: bool,
    /// `host:port`.
    pub ports: bool,
    /// `domain:port` covers the names below `domain` too.
    pub port_covers_below: bool,
    /// `.domain` covers `domain` too.
    pub dot_covers_domain: bool,
    /// `*.domain` covers `domain` too.
    pub wildcard_covers_domain: bool,
    /// `10.0.0.0/8`.
    pub networks: bool,
}

/// Google's client for Node knows only a whole host, its origin, `.domain` and `*.domain`.
pub fn exempts_in_gaxios(list: &str, target: &Target) -> bool {
    list.split(',').map(str::trim).any(|entry| match entry.strip_prefix("*.").or(entry.strip_prefix('.')) {
        Some(domain) => target.host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')),
        None => entry == target.host || entry.strip_suffix('/').unwrap_or(entry) == target.origin(),
    })
}

impl Syntax {
    pub const ALL: Self = Self {
        extended: true,
        ports: true,
        port_covers_below: true,
        dot_covers_domain: true,
        wildcard_covers_domain: true,
        networks: true,
    };

    pub fn exempts(self, list: &str, target: &Target) -> bool {
        let entries = list.split(|it: char| it == ',' || (self.extended && it.is_whitespace()));
        entries.map(|entry| entry.trim().to_ascii_lowercase()).any(|entry| self.covers(&entry, target))
    }

    fn covers(self, entry: &str, target: &Target) -> bool {
        let host = target.host.trim_end_matches('.');
        let address = host.parse::<IpAddr>().ok();
        if let Ok(network) = entry.parse::<IpNet>() {
            return self.networks && address.is_some_and(|address| network.contains(&address));
        }
        let name = match entry.rsplit_once(':').filter(|_| self.ports && entry.parse::<IpAddr>().is_err()) {
            Some((name, port))
                if port.parse() == Ok(target.port) && (self.port_covers_below || name == host) =>
            {
                name
            }
            _ => entry,
        };
        if name == "*" {
            return true;
        }
        if address.is_some() {
            return name.trim_matches(['[', ']']).parse().ok() == address;
        }
        let (domain, covers_domain) = match name.strip_prefix("*.").filter(|_| self.extended) {
            Some(domain) => (domain, self.wildcard_covers_domain),
            None => (name.trim_start_matches('.'), self.dot_covers_domain || !name.starts_with('.')),
        };
        let rest = host.strip_suffix(domain.trim_end_matches('.')).filter(|_| !domain.is_empty());
        rest.is_some_and(|rest| rest.ends_with('.') || (rest.is_empty() && covers_domain))
    }
}
