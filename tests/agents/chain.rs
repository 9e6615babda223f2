//! The scenario for an agent that sends deltas: two turns in one process, once direct, and once through the
//! gateway with an aside between them.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use sidewire_sim::{Exchange, Turn};

use crate::pi_session::rows;
use crate::proof::{FOLLOW_UP, NOTE, QUESTION, TASK, World};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// The agent is pointed at the simulator.
    Direct,
    /// The agent is pointed at its provider, which only the gateway's route turns into the simulator.
    Relayed,
}

pub trait Agent {
    async fn turn(&mut self, prompt: &str);
}

/// Returns the agent's requests as they arrived through the gateway. `read` is the call that reads `notes.txt`.
pub async fn prove<A: Agent>(read: Turn, start: impl AsyncFn(&World, Way) -> A) -> Vec<Exchange> {
    let (control, direct) = converse(&read, &start, Way::Direct).await;
    let (world, mut relayed) = converse(&read, &start, Way::Relayed).await;

    let ledger = rows(&world, relayed.len()).await;
    let logged: Vec<_> = ledger.iter().filter(|row| row["usage"]["output"].is_u64()).collect();
    assert_eq!(logged.len(), relayed.len(), "each request has a row: {ledger:#?}");
    for (row, request) in logged.iter().zip(&relayed) {
        assert_eq!(row["usage"]["cache_read"], request.usage.unwrap().cache_read, "{row}");
        assert!(row["miss"].is_null(), "{row}");
        assert!(row["cost_usd"].is_number() && row["estimated"] == false, "{row}");
        assert_eq!(row["conversation"], logged[0]["conversation"], "{ledger:#?}");
    }

    let aside = relayed.remove(relayed.len() - 2);
    assert_stands_alone(&aside, &relayed[relayed.len() - 2], &relayed[relayed.len() - 1]);
    assert_eq!(relayed.len(), direct.len());
    for (ours, theirs) in bodies(&world, &relayed).iter().zip(bodies(&control, &direct)) {
        assert_eq!(*ours, theirs);
    }
    relayed
}

async fn converse<A: Agent>(
    read: &Turn,
    start: &impl AsyncFn(&World, Way) -> A,
    way: Way,
) -> (World, Vec<Exchange>) {
    let world = World::new().await;
    world.sim.configure(|options| {
        options.websockets = true;
        options.refuse_store = true;
    });
    world.script(read.clone());
    let mut agent = start(&world, way).await;
    agent.turn(TASK).await;
    if way == Way::Relayed {
        ask(&world).await;
    }
    agent.turn(FOLLOW_UP).await;
    let requests = requests(&world);
    (world, requests)
}

/// The model requests so far, all of which must have been accepted.
fn requests(world: &World) -> Vec<Exchange> {
    let mut requests = world.sim.exchanges();
    requests.retain(|it| it.method == "POST" || it.socket.is_some());
    for request in &requests {
        assert_eq!((request.status, &request.error), (200, &None));
        assert!(!request.headers.keys().any(|name| name.as_str().starts_with("x-sidewire")));
    }
    requests
}

async fn ask(world: &World) {
    let main = requests(world).pop().unwrap().usage.unwrap();
    let answer = world.user.json(&["ask", QUESTION]).await.remove(0);
    let billed = requests(world).pop().unwrap().usage.unwrap();
    println!("main {main:?}, aside {billed:?}");
    assert_eq!(answer["answer"], "To summarise it.");
    assert_eq!(answer["tier"], "exact", "{answer}");
    assert_eq!(answer["cacheable"], billed.cache_read);
    assert!(billed.cache_read > 0);
    assert_eq!(billed.cache_read, main.cache_read + main.cache_write);
}

/// The aside between the deltas `before` and `after` uses none of their state, and leaves their chain whole.
fn assert_stands_alone(aside: &Exchange, before: &Exchange, after: &Exchange) {
    let body = aside.json();
    assert!(aside.text().contains(QUESTION) && aside.text().contains(NOTE));
    assert!(aside.socket.is_none() && body["previous_response_id"].is_null() && body["thread"].is_null());
    let (old, new) = aside.history.split_at(before.history.len());
    assert_eq!(unmarked(old), unmarked(&before.history));
    assert!(Value::from(new).to_string().contains("It is about a heron."));

    assert!(after.text().contains(FOLLOW_UP) && !after.text().contains(NOTE), "the next request is a delta");
    let history = Value::from(&after.history[..]).to_string();
    assert!(history.contains(NOTE) && !history.contains(QUESTION));
    assert_eq!(after.socket, before.socket);
    let cached = before.usage.unwrap();
    assert!(after.usage.unwrap().cache_read >= cached.cache_read + cached.cache_write);
}

/// Items without the cache markers on their blocks, which are no part of the history.
fn unmarked(items: &[Value]) -> Vec<Value> {
    let mut items = items.to_vec();
    let blocks = items.iter_mut().filter_map(|item| item.get_mut("content")?.as_array_mut()).flatten();
    for block in blocks.filter_map(Value::as_object_mut) {
        block.remove("cache_control");
    }
    items
}

/// The text of each top-level field of each request, with what is particular to one run replaced.
fn bodies(world: &World, requests: &[Exchange]) -> Vec<BTreeMap<String, String>> {
    let home = world.user.path("");
    let home = home.to_str().unwrap().trim_end_matches('/');
    let mut ids = Vec::new();
    let body = |request: &Exchange| {
        let fields: BTreeMap<String, Box<RawValue>> = serde_json::from_slice(&request.body).unwrap();
        let field = |(name, raw): (String, Box<RawValue>)| {
            // Codex writes this one map in a random order.
            let text =
                if name == "client_metadata" { request.json()[&name].to_string() } else { raw.to_string() };
            (name, generalise(&text.replace(home, "HOME"), &mut ids))
        };
        fields.into_iter().map(field).collect()
    };
    requests.iter().map(body).collect()
}

/// What stands before a value that comes from a clock.
const TIMES: [&str; 4] = ["Wall time", "create_time", "-start-ms", "_unix_ms"];

/// Numbers the ids in order of appearance, so that what refers to what is still compared, and drops times.
fn generalise(text: &str, ids: &mut Vec<String>) -> String {
    let in_word = |it: char| it.is_ascii_alphanumeric() || "_-.".contains(it);
    let mut general = String::new();
    for piece in text.split_inclusive(|it| !in_word(it)) {
        let word = piece.trim_end_matches(|it| !in_word(it));
        let label = general.trim_end_matches(|it| !in_word(it));
        if !word.is_empty() && TIMES.iter().any(|it| label.ends_with(it)) {
            general.push('#');
        } else if is_id(word) {
            if !ids.iter().any(|id| id == word) {
                ids.push(word.to_owned());
            }
            general += &format!("ID{}", ids.iter().position(|id| id == word).unwrap());
        } else {
            general += word;
        }
        general += &piece[word.len()..];
    }
    general
}

/// A UUID, with or without a prefix, or an id or signature of the simulator's.
fn is_id(word: &str) -> bool {
    let groups: Vec<_> = word.rsplit('_').next().unwrap().split('-').map(str::len).collect();
    let is_signature = word.len() > 64 && word.bytes().all(|it| it.is_ascii_hexdigit());
    groups == [8, 4, 4, 4, 12] || word.contains("_sim") || is_signature
}

/// Every request came over the first socket, and all but the first named the response that they continue.
pub fn assert_one_socket(requests: &[Exchange]) {
    assert!(requests.iter().all(|it| it.socket == Some(1)));
    assert!(requests[1..].iter().all(|it| it.json()["previous_response_id"].is_string()));
}
