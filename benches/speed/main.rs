//! sidewire beside a plain relay and other gateways, against one upstream on loopback. `docs/development/speed.md` has the method.

mod peer;
mod wire;
mod workload;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use peer::{DIRECT, OTHERS, Peer, SIDEWIRE};
use workload::{Conversation, Shape, TURN};

const SMALL: usize = 60_000;
const MEDIUM: usize = 600_000;
const LARGE: usize = 6_000_000;
const WORKLOADS: [(&str, Shape, usize); 8] = [
    ("Messages 60 KB", Shape::Messages, SMALL),
    ("Messages 600 KB", Shape::Messages, MEDIUM),
    ("Messages 6 MB", Shape::Messages, LARGE),
    ("Responses 60 KB", Shape::Responses, SMALL),
    ("Responses 600 KB", Shape::Responses, MEDIUM),
    ("Responses 6 MB", Shape::Responses, LARGE),
    ("Images 6 MB", Shape::Images, LARGE),
    ("Unlabelled 600 KB", Shape::Unlabelled, MEDIUM),
];
const ROUNDS: usize = 5;
const TURNS: usize = 20;
/// Agents never send back to back. After this pause a gateway is asleep, and sidewire has written its ledger row.
const PAUSE: Duration = Duration::from_millis(70);
/// Long enough for work that a gateway puts off, such as writing its ledger.
const SETTLE: Duration = Duration::from_millis(300);

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A Markdown table with a column for each peer, and one that compares sidewire with nginx.
struct Table(String);

impl Table {
    fn new(title: &str, peers: &[Peer]) -> Self {
        let names: Vec<_> = peers.iter().map(|peer| peer.name).collect();
        Self(format!(
            "| {title} | {} | sidewire / nginx |\n|---|{}",
            names.join(" | "),
            "--:|".repeat(names.len() + 1)
        ))
    }

    fn row(&mut self, label: &str, values: impl IntoIterator<Item = Option<f64>>) {
        let values: Vec<_> = values.into_iter().collect();
        let ratio = values[1].zip(values[2]).map(|(sidewire, nginx)| sidewire / nginx);
        let cell = |value: &Option<f64>| {
            let digits = |value: f64| [1.0, 10.0, 100.0].iter().filter(|&&limit| value < limit).count();
            value.map(|value| format!("{value:.*}", digits(value))).unwrap_or_default()
        };
        let cells: Vec<_> = values.iter().map(cell).collect();
        self.0 += &format!(
            "\n| {label} | {} | {} |",
            cells.join(" | "),
            ratio.map_or("".into(), |it| format!("{it:.2}"))
        );
    }

    /// The direct connection's median as it is, and what each of the others adds to it.
    fn added(&mut self, label: &str, samples: Vec<Vec<f64>>) {
        let medians: Vec<_> = samples.into_iter().map(median).collect();
        self.row(
            label,
            medians.iter().enumerate().map(|(at, time)| Some(time - if at > 0 { medians[0] } else { 0.0 })),
        );
    }

    fn print(self) {
        println!("{}\n", self.0);
    }
}

/// Gives each peer its turn in each round, starting with another one every time.
fn in_turns(peers: &[Peer], mut measure: impl FnMut(&Peer) -> Vec<f64>) -> Vec<Vec<f64>> {
    let mut samples = vec![Vec::new(); peers.len()];
    for at in (0..ROUNDS).flat_map(|round| (0..peers.len()).map(move |at| (at + round) % peers.len())) {
        samples[at].extend(measure(&peers[at]));
    }
    samples
}

fn requests(peers: &[Peer]) {
    let mut first_byte = Table::new("Added time to first byte, ms", peers);
    let mut cpu = Table::new("CPU per request, ms", peers);
    for (label, shape, size) in WORKLOADS {
        let mut used = Vec::new();
        let times = in_turns(peers, |peer| {
            let (mut client, mut conversation) =
                (peer.client(), Conversation::new(shape, size - TURN * TURNS / 2));
            let start = peer.cpu();
            client.send(&conversation, drop);
            sleep(SETTLE);
            let known = peer.cpu();
            let turn = |_| {
                conversation.next_turn();
                sleep(PAUSE);
                ms(client.send(&conversation, drop))
            };
            let times = (0..TURNS).map(turn).collect();
            sleep(SETTLE);
            used.push((peer.name, [ms(peer.cpu() - known) / TURNS as f64, ms(known - start)]));
            times
        });
        first_byte.added(label, times);
        let used = |column: usize| {
            let of_peer =
                |name| median(used.iter().filter(|it| it.0 == name).map(|it| it.1[column]).collect());
            peers.iter().map(|peer| (peer.name != DIRECT).then(|| of_peer(peer.name))).collect::<Vec<_>>()
        };
        cpu.row(label, used(0));
        if shape == Shape::Messages && size > SMALL {
            cpu.row(&format!("{label}, never seen before"), used(1));
        }
    }
    first_byte.print();
    cpu.print();
}

fn events(peers: &[Peer]) {
    let mut table = Table::new("Added delay per event, ms", peers);
    wire::PACED.store(true, Relaxed);
    for (label, is_busy) in [("Alone", false), ("While another conversation sends 6 MB", true)] {
        let delays = in_turns(peers, |peer| {
            let (done, mut delays, mut other) =
                (AtomicBool::new(!is_busy), Vec::new(), Conversation::new(Shape::Messages, LARGE));
            scope(|threads| {
                threads.spawn(|| {
                    let mut client = peer.client();
                    while !done.load(Relaxed) {
                        other.next_turn();
                        client.send(&other, drop);
                    }
                });
                peer.client()
                    .send(&Conversation::new(Shape::Messages, SMALL), |delay| delays.push(ms(delay)));
                done.store(true, Relaxed);
            });
            sleep(SETTLE);
            delays
        });
        table.added(label, delays);
    }
    wire::PACED.store(false, Relaxed);
    table.print();
}

/// Sends growing conversations on each of `connections` for as long as `goes_on` says so, and counts the requests.
fn load(
    peer: &Peer,
    connections: usize,
    shape: Shape,
    size: usize,
    goes_on: impl Fn(usize) -> bool + Sync,
) -> usize {
    let count = AtomicUsize::new(0);
    scope(|threads| {
        for _ in 0..connections {
            threads.spawn(|| {
                let (mut client, start) = (peer.client(), Conversation::new(shape, size - TURN * TURNS / 2));
                loop {
                    let mut conversation = start.clone();
                    for _ in 0..TURNS {
                        conversation.next_turn();
                        client.send(&conversation, drop);
                        if !goes_on(count.fetch_add(1, Relaxed)) {
                            return;
                        }
                    }
                }
            });
        }
    });
    count.into_inner()
}

fn throughput(peers: &[Peer]) {
    let mut table = Table::new("Requests a second, 32 connections", peers);
    for (label, shape, size) in WORKLOADS.into_iter().filter(|workload| workload.2 < LARGE) {
        let rates = in_turns(peers, |peer| {
            let start = Instant::now();
            let count = load(peer, 32, shape, size, |_| start.elapsed() < Duration::from_secs(2));
            // Analysis that is still queued counts too.
            (peer.name == SIDEWIRE).then(|| peer.run(&["status"]));
            vec![count as f64 / start.elapsed().as_secs_f64()]
        });
        table.row(label, rates.into_iter().map(|rates| Some(median(rates))));
    }
    table.print();
}

/// Returns the memory in use once 200 replies are open, or no more of them arrive.
fn open_streams(peer: &Peer) -> Option<f64> {
    let (gate, open) = (wire::GATE.write(), &AtomicUsize::new(0));
    scope(|threads| {
        for _ in 0..200 {
            let (mut client, conversation) = (peer.client(), Conversation::new(Shape::Messages, MEDIUM));
            threads.spawn(move || client.send(&conversation, |_| _ = open.fetch_add(1, Relaxed)));
        }
        let mut before = usize::MAX;
        while std::mem::replace(&mut before, open.load(Relaxed)) != before {
            sleep(Duration::from_secs(if before < 200 { 5 } else { 1 }));
        }
        if before < 200 {
            eprintln!("{} had only {before} of 200 streams open at once", peer.name);
        }
        let resident = peer.resident_mb();
        drop(gate);
        resident
    })
}

fn footprint(peers: &[Peer]) {
    let mut table = Table::new("Footprint", peers);
    table.row(
        "Start until the port accepts, ms",
        peers.iter().map(|it| (it.name != DIRECT).then(|| ms(it.start_up))),
    );
    sleep(SETTLE);
    table.row("Idle, MB", peers.iter().map(Peer::resident_mb));
    table.row("200 streams of 600 KB, MB", peers.iter().map(open_streams));
    table.print();
}

/// Also proves that sidewire observed and recorded every request.
fn endurance(peer: &Peer, connections: usize) {
    print!("sidewire's MB after each 20,000 requests on {connections} connection(s):");
    let sent = load(peer, connections, Shape::Messages, SMALL, |count| {
        if count.is_multiple_of(20_000) && count > 0 {
            print!(" {:.1}", peer.resident_mb().unwrap());
        }
        count < 100_000
    });
    println!();
    let log = peer.run(&["log", "--json"]);
    let whole =
        log.lines().filter(|row| row.contains(r#""purpose":"main""#) && row.contains(r#""output":100"#));
    assert_eq!(whole.filter(|row| !row.contains(r#""conversation":null"#)).count(), sent);
}

fn status(peer: &Peer) {
    let timed = |_| {
        let start = Instant::now();
        peer.run(&["status"]);
        ms(start.elapsed())
    };
    let listed = peer.run(&["status", "--json"]).matches(r#""route":"up""#).count();
    println!("sidewire status with {listed} conversations: {:.1} ms\n", median((0..11).map(timed).collect()));
}

fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|name| !name.starts_with('-')).collect();
    assert!(named.iter().all(|name| OTHERS.contains(&name.as_str())), "the peers are {OTHERS:?}");
    let is_wanted = |name: &&str| named.is_empty() || *name == "nginx" || named.iter().any(|it| it == name);
    let upstream = wire::start_upstream();
    let names = [DIRECT, SIDEWIRE].into_iter().chain(OTHERS.into_iter().filter(is_wanted));
    let start = || names.clone().map(|name| Peer::start(name, upstream)).collect::<Vec<_>>();
    {
        let peers = start();
        footprint(&peers);
        status(&peers[1]);
    }
    {
        let peers = start();
        requests(&peers);
        events(&peers);
        throughput(&peers);
    }
    for connections in [1, 8] {
        endurance(&Peer::start(SIDEWIRE, upstream), connections);
    }
}
