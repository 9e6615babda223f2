//! sidewire beside nginx and other gateways, against one provider on loopback. `docs/development/speed.md` has the method.

mod agent;
mod memory;
mod peer;
mod process;
mod provider;
mod report;
mod start;
mod turns;
mod wire;
mod workload;

use peer::{OTHER_GATEWAYS, Way};
use provider::Provider;
use report::Report;

const SECTIONS: [&str; 6] = ["listener", "plugin", "route", "start", "idle", "burst"];

fn main() {
    if agent::is_this_process() {
        return agent::play();
    }
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let (peers, sizes) = ([&["nginx"], &OTHER_GATEWAYS[..]].concat(), turns::WORKLOADS.map(|it| it.word));
    let known = [&SECTIONS[..], &peers, &sizes].concat();
    assert!(words.iter().all(|word| known.contains(&word.as_str())), "choose among {known:?}");
    let chosen = |all: &[&'static str]| {
        let named: Vec<_> = all.iter().copied().filter(|name| words.iter().any(|it| it == name)).collect();
        if named.is_empty() { all.to_vec() } else { named }
    };
    let (peers, sizes) = (chosen(&peers), chosen(&sizes));

    let (provider, mut report) = (Provider::start(), Report::default());
    for section in chosen(&SECTIONS) {
        eprintln!("Measuring: {section}");
        match section {
            "listener" => turns::measure(&provider, Way::Listener, &peers, &sizes, &mut report),
            "plugin" => turns::measure(&provider, Way::Plugin, &peers, &sizes, &mut report),
            "route" => turns::measure(&provider, Way::Route, &peers, &sizes, &mut report),
            "start" => start::measure(&provider, &mut report),
            "idle" => memory::idle(&provider, &mut report),
            _ => memory::bursts(&provider, &mut report),
        }
    }
    report.print();
}
