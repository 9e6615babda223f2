//! What continuation saves in upload, and what its check costs. Needs Node 24 on `PATH`.

#[path = "../tests/common/mod.rs"]
mod common;

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use bytes::Bytes;
use common::dialogue::Dialogue;
use common::upload::{Wire, source_code};
use common::{Gateway, route};
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::feature::continuation::chain::Chain;
use sidewire_sim::Sim;

const TURNS: usize = 100;
const ITEMS: usize = 1000;
const ROUNDS: usize = 301;

#[tokio::main]
async fn main() {
    upload().await;
    check();
}

/// About `bytes` of source code, with the escapes that JSON gives it.
fn code(seed: usize, bytes: usize) -> String {
    (0..bytes / 46).map(|line| format!("    let value_{seed:04} = read(\"file-{line:04}.rs\");\n")).collect()
}

async fn upload() {
    let (direct, last) = session("enabled = false", false).await;
    println!("{TURNS} turns, the last of {last} bytes: {direct} bytes without continuation");
    for (name, config, deflate) in [
        ("over a compressed socket", "enabled = true", true),
        ("over an uncompressed socket", "enabled = true", false),
        ("by stored handles", "enabled = true\nsockets = false\nallow_provider_storage = true", false),
    ] {
        let (sent, _) = session(config, deflate).await;
        println!("  {name}: {sent} bytes, {:.1}% fewer", 100.0 * (1.0 - sent as f64 / direct as f64));
    }
}

/// The bytes that reach the provider, with headers, upgrades and probes, and those of the last request's body.
async fn session(continuation: &str, deflate: bool) -> (usize, usize) {
    let sim = Sim::start().await;
    sim.configure(|options| (options.websockets, options.deflate) = (true, deflate));
    let wire = Wire::to(&sim.url()).await;
    let config = format!("{}[continuation]\nprofiles = ['up/*']\n{continuation}", route(&wire.url()));
    let gateway = Gateway::start(&config).await;
    let mut agent = Dialogue::new(&gateway, sidewire_sim::Api::Responses);
    for prompt in source_code(TURNS) {
        agent.say(&prompt).await;
    }
    (wire.take(), sim.exchanges().pop().unwrap().raw.len())
}

fn item(index: usize) -> Value {
    let call = format!("call_{}", index / 4);
    match index % 4 {
        0 => json!({"role": "user", "content": [{"type": "input_text", "text": code(index, 300)}]}),
        1 => json!({"type": "reasoning", "summary": [], "encrypted_content": format!("{index:0>480}")}),
        2 => {
            json!({"type": "function_call", "call_id": call, "name": "read", "arguments": "{\"path\":\"a\"}"})
        }
        _ => json!({"type": "function_call_output", "call_id": call, "output": code(index, 1330)}),
    }
}

fn body(items: usize) -> Bytes {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    let tool = |n| json!({"type": "function", "name": format!("tool_{n}"), "parameters": schema});
    let (tools, input): (Vec<_>, Vec<_>) = ((0..20).map(tool).collect(), (0..items).map(item).collect());
    json!({"model": "gpt-6-sol", "store": false, "tools": tools, "input": input}).to_string().into()
}

fn median(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times: Vec<Duration> = (0..ROUNDS).map(time).collect();
    times.sort();
    times[ROUNDS / 2]
}

fn check() {
    let before = Request::parse(Api::Responses, &body(ITEMS - 3), None).unwrap();
    let mut reply = Reply::new(Api::Responses);
    let output = json!({"id": "resp_1", "status": "completed", "output": [item(ITEMS - 3), item(ITEMS - 2)]});
    reply.whole(200, &output.to_string().into());
    let (chain, next) = (
        Chain::after(sidewire_core::dialect::continuation::Via::Stored, &before, &reply).unwrap(),
        body(ITEMS),
    );
    let ours = |predecessor| {
        median(|| {
            let request = Request::parse(Api::Responses, black_box(&next), predecessor).unwrap();
            assert_eq!(black_box(chain.delta(&request).unwrap()).omitted, ITEMS - 1);
        })
    };
    let (growing, cold) = (ours(Some(&before)), ours(None));

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &next).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/plugins/bench/hash-items.ts");
    let node = Command::new("node").arg(script).arg(file.path()).arg(ROUNDS.to_string()).output();
    let printed = String::from_utf8(node.expect("node is not on PATH").stdout).unwrap();
    let node = Duration::from_nanos(printed.trim().parse().expect("the script needs Node 24"));
    println!("{ITEMS} items in {} bytes: {node:.2?} in Node", next.len());
    for (name, time) in [("after the previous request", growing), ("with no previous request", cold)] {
        println!("  sidewire, {name}: {time:.2?}, 1/{:.0} of that", node.div_duration_f64(time));
    }
}
