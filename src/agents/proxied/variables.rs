//! The proxy variables that take an agent's model requests to the listener, and leave the rest as the user has them.

use sidewire_api::Egress;
use sidewire_core::endpoint::Provider;
use sidewire_os::process::Variables;
use sidewire_upstream::{Dialer, Target};

use crate::listener::profile::target;

pub fn proxy(agent: &str, listener: &str, providers: &[String], original: &Variables) -> Variables {
    let known = Provider::all().iter().flat_map(Provider::domains).map(|host| format!("https://{host}"));
    let mut targets: Vec<_> = providers.iter().cloned().chain(known).filter_map(|url| target(&url)).collect();
    let with = |exceptions: &str| {
        let value = |name: &str| match name {
            "HTTPS_PROXY" | "HTTP_PROXY" => Some(listener.to_owned()),
            _ => (name == "NO_PROXY").then(|| exceptions.to_owned()),
        };
        Egress::of(agent, "/".as_ref(), value)
    };
    targets.retain(|target| is_proxied(&with(""), target));

    // A new `HTTPS_PROXY` can change which proxy it takes for plain HTTP, so the listener chooses that too.
    let own = Egress::of(agent, "/".as_ref(), |name| original.get(name).cloned());
    let needs_http = targets.iter().any(|target| !target.secure)
        || target("http://example.com").is_some_and(|anywhere| is_proxied(&own, &anywhere));
    let mut ours = Variables::new();
    for upper in ["HTTPS_PROXY"].into_iter().chain(needs_http.then_some("HTTP_PROXY")) {
        let lower = Some(upper.to_lowercase()).filter(|lower| original.contains_key(lower));
        ours.extend(lower.into_iter().chain([upper.into()]).map(|name| (name, listener.to_owned())));
    }

    // The listener applies the exceptions that are taken out.
    let exempts_provider = |entry: &&str| {
        let (egress, host) = (with(entry), entry.trim().split(':').next().unwrap_or_default().to_lowercase());
        Provider::all().iter().any(|provider| provider.is_at(host.trim_start_matches(['*', '.'])))
            || targets.iter().any(|target| !is_proxied(&egress, target))
    };
    for (name, list) in Egress::EXCEPTIONS.iter().filter_map(|name| original.get_key_value(*name)) {
        let kept: Vec<_> = list.split(',').filter(|entry| !exempts_provider(entry)).collect();
        ours.insert(name.clone(), kept.join(","));
    }
    ours
}

/// `ours` in two variables. What the user had in those moves to the lower-case spelling, unless that is taken.
pub fn in_upper_case(ours: &Variables, original: &Variables) -> Variables {
    let mut changed = Variables::new();
    for upper in ["HTTPS_PROXY", "NO_PROXY"] {
        let lower = upper.to_lowercase();
        let Some(value) = ours.get(upper).or(ours.get(&lower)) else { continue };
        changed.insert(upper.into(), value.clone());
        let users = original.get(upper).filter(|it| *it != value && !original.contains_key(&lower));
        changed.extend(users.map(|users| (lower, users.clone())));
    }
    changed
}

fn is_proxied(egress: &Egress, target: &Target) -> bool {
    Dialer::of(egress, target).is_ok_and(|dialer| dialer.has_proxy())
}
