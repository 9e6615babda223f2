//! `demo`: its figures agree with each other, and it leaves the user's things alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sidewire_sim::{Api, Sim};

use crate::common::dialogue::Dialogue;
use crate::common::system::TEMPORARY;
use crate::common::{Gateway, Output};

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn it_shows_an_exact_aside_a_miss_a_fallback_and_a_checkpoint_and_says_what_is_simulated() {
    let user = Gateway::unstarted("no configuration that could be read");
    let tour = user.run(&["demo", "--json"]).await.json();
    let [aside, miss, continuation, compaction] =
        ["aside", "miss", "continuation", "compaction"].map(|scene| &tour[scene]);
    assert_eq!(tour["provider"], "simulated");

    let cached = number(&aside["cacheable"]);
    assert!(cached > 50_000);
    assert_eq!(
        json!([aside["tier"], aside["usage"]["cache_read"], aside["agent_saw_it"]]),
        json!(["exact", cached, false])
    );
    assert!(number(&aside["next"]["cache_read"]) >= cached);

    let left = number(&aside["next"]["cache_read"]) + number(&aside["next"]["cache_write"]);
    assert_eq!(
        json!([miss["cause"], miss["excerpt"]["added"], miss["lost_tokens"]]),
        json!(["system_text", "Tuesday", left])
    );

    let attempts = continuation["attempts"].as_array().unwrap();
    let forms: Value = attempts
        .iter()
        .map(|own| json!([own["request"], own["delta"], own["billed_tokens"].is_u64()]))
        .collect();
    assert_eq!(
        forms,
        json!([
            [1, false, true],
            [2, true, true],
            [3, true, true],
            [4, true, false],
            [4, false, true],
            [5, true, true],
            [6, true, true]
        ])
    );
    let sent = number(&continuation["sent_bytes"]);
    assert!(attempts.iter().map(|own| number(&own["sent_bytes"])).sum::<u64>() < sent, "probes count too");
    assert!(sent < number(&continuation["agent_bytes"]));

    let before = number(&attempts[6]["billed_tokens"]);
    assert_eq!(json!([compaction["tokens_before"], compaction["replayed"]]), json!([before, true]));
    assert!(number(&compaction["usage"]["cache_read"]) >= before);
    assert!(number(&compaction["tokens_after"]) < before / 10);

    let shown = user.run(&["demo"]).await.stdout;
    assert!(shown.starts_with("The provider is simulated"), "{shown}");
    for figure in [cached, left, sent, before] {
        assert!(shown.contains(&sidewire_api::display::count(figure)), "{figure} is not in {shown}");
    }
}

#[tokio::test]
async fn it_uses_no_gateway_file_or_proxy_of_the_users_and_leaves_nothing() {
    let (sim, temporary) = (Sim::start().await, tempfile::tempdir().unwrap());
    let gateway = Gateway::to(&sim.url()).await;
    Dialogue::new(&gateway, Api::Messages).say("mine").await;
    let before = (gateway.rows(1).await, files(gateway.home()));

    let mut demo = gateway.command(&["demo", "--json"]);
    demo.env(TEMPORARY, temporary.path())
        .env(sidewire_os::process::HOME, temporary.path())
        .env("ALL_PROXY", sim.url());
    Output::of(demo.spawn().unwrap()).await.json();

    assert!(files(gateway.home()) == before.1);
    assert_eq!((gateway.rows(1).await, sim.exchanges().len()), (before.0, 1));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);

    demo.env(TEMPORARY, temporary.path().join("missing"));
    Output::of(demo.spawn().unwrap()).await.failed_with("cannot make a temporary home");
}
