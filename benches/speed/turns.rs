//! The time and the CPU that each peer adds to a conversation's spaced turns.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::peer::{BASELINE, DIRECT, NGINX, OTHER_GATEWAYS, Peer, SIDEWIRE, Way};
use crate::process::Cpu;
use crate::provider::Provider;
use crate::report::{Report, Table, figure, median, ms};
use crate::workload::{Conversation, Shape, TURN};

pub struct Workload {
    /// What chooses it on the command line.
    pub word: &'static str,
    label: &'static str,
    shape: Shape,
    size: usize,
}

const SMALL: usize = 60_000;
pub const WORKLOADS: [Workload; 4] = [
    Workload { word: "60k", label: "60 KB", shape: Shape::Messages, size: SMALL },
    Workload { word: "600k", label: "600 KB", shape: Shape::Messages, size: 600_000 },
    Workload { word: "6m", label: "6 MB", shape: Shape::Messages, size: 6_000_000 },
    Workload { word: "responses", label: "600 KB of Responses", shape: Shape::Responses, size: 600_000 },
];
const ROUNDS: usize = 5;
/// The other gateways are slow, and too far off for more to matter.
const ROUNDS_OF_OTHERS: usize = 2;
const TURNS: usize = 10;
/// Long enough for all work that sidewire puts off: its ledger gathers rows for 250 ms.
const SETTLE: Duration = Duration::from_millis(320);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    NewConnection,
    NeverSeen,
    Turn,
    /// With more than [`SETTLE`] on each side, so that it shares no work with another.
    LoneTurn,
    NewSystemPrompt,
    EditInMiddle,
}

impl Kind {
    fn label(self, workload: &str) -> String {
        match self {
            Self::NewConnection => format!("{workload}, new connection"),
            Self::NeverSeen => format!("{workload}, never seen"),
            Self::Turn => workload.into(),
            Self::LoneTurn => format!("{workload}, after a longer pause"),
            Self::NewSystemPrompt => format!("{workload}, changed system prompt"),
            Self::EditInMiddle => format!("{workload}, edit in the middle"),
        }
    }

    /// In the order of a round.
    fn all_for(way: Way, workload: &Workload) -> &'static [Self] {
        use Kind::*;
        match workload.word {
            // Node decides for itself when to connect again.
            "60k" if way != Way::Plugin => &[NeverSeen, Turn, NewConnection],
            "600k" => &[NeverSeen, Turn, LoneTurn, NewSystemPrompt, EditInMiddle],
            "6m" => &[NeverSeen, Turn, NewSystemPrompt, EditInMiddle],
            _ => &[NeverSeen, Turn],
        }
    }

    /// Only sidewire does anything about a miss, so it is set beside nginx alone.
    fn is_miss(self) -> bool {
        matches!(self, Self::NewSystemPrompt | Self::EditInMiddle)
    }

    /// How many of them a round has, and what share of each is read from the provider's cache.
    fn plan(self) -> (usize, f64) {
        match self {
            Self::NewConnection => (2, 1.0),
            Self::LoneTurn => (1, 1.0),
            Self::NeverSeen | Self::NewSystemPrompt => (2, 0.0),
            Self::Turn => (TURNS, 1.0),
            Self::EditInMiddle => (2, 0.4),
        }
    }
}

/// In milliseconds. A time for each request, and the mean CPU of each round's.
#[derive(Default)]
struct Samples {
    first_byte: Vec<f64>,
    cpu: Vec<f64>,
    agent_cpu: Vec<f64>,
}

/// By the peer's name and the row's label.
#[derive(Default)]
struct Results(HashMap<(&'static str, String), Samples>);

pub fn measure(provider: &Provider, way: Way, wanted: &[&str], sizes: &[&str], report: &mut Report) {
    let mut names = vec![DIRECT, SIDEWIRE, NGINX];
    names.extend(std::env::var_os(BASELINE).map(|_| BASELINE));
    names.extend(OTHER_GATEWAYS.iter().filter(|name| wanted.contains(name)));
    let mut peers: Vec<_> = names.iter().map(|name| Peer::start(provider, way, name)).collect();
    peers.iter_mut().for_each(|peer| warm_up(provider, peer));
    sleep(SETTLE);
    let is_wanted =
        |it: &&Workload| sizes.contains(&it.word) && (it.shape == Shape::Messages || way == Way::Route);
    let (workloads, mut results) = (Vec::from_iter(WORKLOADS.iter().filter(is_wanted)), Results::default());
    for (workload, number) in workloads.iter().flat_map(|it| (0..ROUNDS).map(move |number| (it, number))) {
        let present = peers.iter_mut().filter(|it| number < ROUNDS_OF_OTHERS || !is_other(it));
        let mut players = Vec::from_iter(present.map(|peer| Player::new(peer, workload)));
        players.rotate_left(number % 3);
        for &kind in Kind::all_for(way, workload) {
            for player in &mut players {
                let is_compared = [SIDEWIRE, BASELINE, NGINX].contains(&player.peer.name);
                if is_compared || !(kind.is_miss() || kind == Kind::LoneTurn) {
                    player.play(provider, kind, &mut results);
                }
            }
        }
        players.iter_mut().for_each(|player| player.settle(&mut results));
    }
    check_ledger(peers.iter().find(|peer| peer.name == SIDEWIRE).unwrap(), &results);
    results.tabulate(way, &names, &workloads, report);
    results.judge(way, &workloads, report);
}

fn is_other(peer: &Peer) -> bool {
    OTHER_GATEWAYS.contains(&peer.name)
}

/// Makes it load what it loads at first use.
fn warm_up(provider: &Provider, peer: &mut Peer) {
    let mut conversation = Conversation::new(Shape::Messages, SMALL);
    provider.report_cached(1.0);
    for _ in 0..TURNS {
        conversation.next_turn();
        peer.agent.send(&conversation, false);
    }
}

/// A peer in one round. The others play while it settles.
struct Player<'a> {
    peer: &'a mut Peer,
    workload: &'a Workload,
    conversation: Conversation,
    /// The requests whose CPU is still to be read: their kind, their end, and the reading before them.
    unsettled: Option<(Kind, Instant, Duration)>,
}

impl<'a> Player<'a> {
    fn new(peer: &'a mut Peer, workload: &'a Workload) -> Self {
        Self { peer, workload, conversation: Conversation::new(workload.shape, 0), unsettled: None }
    }

    fn play(&mut self, provider: &Provider, kind: Kind, results: &mut Results) {
        self.settle(results);
        let (&Workload { label, shape, size, .. }, (count, cached)) = (self.workload, kind.plan());
        provider.report_cached(cached);
        let samples = results.0.entry((self.peer.name, kind.label(label))).or_default();
        let mut agent_cpu = Cpu::of(vec![self.peer.agent.pid]);
        let (before, agent_before) = (self.peer.cpu.used(), agent_cpu.used());
        for _ in 0..count {
            match kind {
                Kind::NeverSeen => self.conversation = Conversation::new(shape, size - TURN * TURNS / 2),
                Kind::NewSystemPrompt => self.conversation.change_system_prompt(),
                Kind::EditInMiddle => self.conversation.edit_middle(),
                Kind::NewConnection | Kind::Turn | Kind::LoneTurn => {}
            }
            self.conversation.next_turn();
            samples.first_byte.push(self.peer.agent.send(&self.conversation, kind == Kind::NewConnection));
        }
        self.unsettled = Some((kind, Instant::now(), before));
        // What it does just after a reply must not delay the next peer.
        sleep(Duration::from_millis(10));
        samples.agent_cpu.push(ms(agent_cpu.used() - agent_before) / count as f64);
    }

    fn settle(&mut self, results: &mut Results) {
        let Some((kind, end, before)) = self.unsettled.take() else { return };
        if ![DIRECT, NGINX].contains(&self.peer.name) {
            sleep(SETTLE.saturating_sub(end.elapsed()));
        }
        let samples = results.0.entry((self.peer.name, kind.label(self.workload.label))).or_default();
        samples.cpu.push(ms(self.peer.cpu.used() - before) / kind.plan().0 as f64);
    }
}

/// The figures count only if sidewire did all of its work: a row with usage for each request, and each miss explained.
fn check_ledger(peer: &Peer, results: &Results) {
    let sent = |is_counted: fn(&str) -> bool| -> usize {
        let own = results.0.iter().filter(|((name, label), _)| *name == peer.name && is_counted(label));
        own.map(|(_, samples)| samples.first_byte.len()).sum()
    };
    let rows = peer.home.rows();
    let whole = rows.iter().filter(|row| row.usage.is_some() && row.conversation.is_some());
    assert_eq!(whole.count(), TURNS + sent(|_| true), "rows with a conversation and usage");
    let misses = rows.iter().filter(|row| row.miss.is_some());
    assert_eq!(misses.count(), sent(|label| label.contains("changed") || label.contains("edit")), "misses");
}

impl Results {
    fn median(&self, name: &'static str, label: &str, of: fn(&Samples) -> &[f64]) -> Option<f64> {
        median(of(self.0.get(&(name, label.to_owned()))?))
    }

    /// For the direct connection, the time itself.
    fn added(&self, name: &'static str, label: &str) -> Option<f64> {
        let time = |name| self.median(name, label, |it| &it.first_byte);
        Some(time(name)? - if name == DIRECT { 0.0 } else { time(DIRECT)? })
    }

    fn cpu(&self, name: &'static str, label: &str) -> Option<f64> {
        self.median(name, label, |it| &it.cpu)
    }

    /// What sidewire takes, with all that its plug-in adds to Node's work, over what nginx takes.
    fn cpu_ratio(&self, way: Way, label: &str) -> Option<f64> {
        let in_agent = |name| self.median(name, label, |it| &it.agent_cpu);
        let plugin = if way == Way::Plugin { (in_agent(SIDEWIRE)? - in_agent(NGINX)?).max(0.0) } else { 0.0 };
        Some((self.cpu(SIDEWIRE, label)? + plugin) / self.cpu(NGINX, label)?)
    }

    fn tabulate(&self, way: Way, names: &[&'static str], workloads: &[&Workload], report: &mut Report) {
        report.heading(&format!("Through {}", way_label(way)));
        let labels = |kinds: &[Kind]| -> Vec<_> {
            let all = kinds.iter().flat_map(|kind| workloads.iter().map(|it| kind.label(it.label)));
            all.collect()
        };
        let mut table = |title, names: &[&'static str], labels: Vec<String>, value: &dyn Fn(_, &str) -> _| {
            let mut table = Table::new(title, names);
            for label in labels.iter().filter(|label| self.0.contains_key(&(SIDEWIRE, label.to_string()))) {
                table.row(label, names.iter().map(|&name| value(name, label)));
            }
            report.table(table);
        };
        let timed = labels(&[Kind::Turn, Kind::NewConnection]);
        table("Added time to first byte, ms", names, timed, &|name, label| self.added(name, label));
        let mut all = labels(&[
            Kind::Turn,
            Kind::LoneTurn,
            Kind::NewSystemPrompt,
            Kind::EditInMiddle,
            Kind::NeverSeen,
            Kind::NewConnection,
        ]);
        all.retain(|label| *label != Kind::NeverSeen.label(WORKLOADS[0].label));
        table("CPU per turn, ms", &names[1..], all, &|name, label| self.cpu(name, label));
        if way == Way::Plugin {
            let agent_cpu = |name, label: &str| self.median(name, label, |it| &it.agent_cpu);
            table("Node's own CPU per turn, ms", names, labels(&[Kind::Turn]), &agent_cpu);
        }
    }

    fn judge(&self, way: Way, workloads: &[&Workload], report: &mut Report) {
        let mut target = |target: &str, results: Vec<_>| {
            report.target(&format!("Through {}: {target}", way_label(way)), results)
        };
        let beside_nginx = workloads.iter().filter_map(|Workload { label, .. }| {
            let (ours, theirs) = (self.added(SIDEWIRE, label)?, self.added(NGINX, label)?);
            // Taking TLS off a client can save it more time than the hop costs, and then there is no ratio.
            Some(match ours > 0.0 && theirs > 0.0 {
                true => (format!("{:.2}× at {label}", ours / theirs), ours <= 1.3 * theirs),
                false => {
                    (format!("{} against {} ms at {label}", figure(ours), figure(theirs)), ours <= theirs)
                }
            })
        });
        target("added time to first byte at most 1.3× nginx's", beside_nginx.collect());
        let beside_others = workloads.iter().filter_map(|Workload { label, .. }| {
            let others = OTHER_GATEWAYS.iter().filter_map(|name| self.added(name, label));
            let (ours, theirs) = (self.added(SIDEWIRE, label)?, others.reduce(f64::min)?);
            let share = if ours > 0.0 { format!("1/{:.1}", theirs / ours) } else { "none".into() };
            Some((format!("{share} at {label}"), ours * 20.0 <= theirs))
        });
        target("the same at most 1/20 of the fastest other gateway's", beside_others.collect());
        for (case, kinds, limit) in [
            ("per turn", &[Kind::Turn][..], 2.0),
            ("after a longer pause", &[Kind::LoneTurn], 2.0),
            ("on a miss", &[Kind::NewSystemPrompt, Kind::EditInMiddle], 4.0),
            ("for a body never seen", &[Kind::NeverSeen], 5.0),
        ] {
            let ratios =
                workloads.iter().filter(|it| it.size > SMALL).filter_map(|Workload { label, .. }| {
                    let ratios = kinds.iter().filter_map(|kind| self.cpu_ratio(way, &kind.label(label)));
                    let worst = ratios.reduce(f64::max)?;
                    Some((format!("{worst:.2}× at {label}"), worst <= limit))
                });
            target(&format!("CPU {case} at most {limit}× nginx's"), ratios.collect());
        }
    }
}

fn way_label(way: Way) -> &'static str {
    match way {
        Way::Listener => "a listener",
        Way::Plugin => "a plug-in",
        Way::Route => "a route",
    }
}
