//! What each of them must get through.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::json;
use sidewire_sim::{Exchange, Turn};
use tokio::net::TcpListener;

use super::rows::Row;
use crate::common::eventually;
use crate::network::{COMPANY_ROOT, LOCAL, Network, PRIVATE, RELAY};
use crate::proxies::{HOME, OFFICE, SECURE, SOCKS};
use crate::scene::Fate::{Direct, Recorded};
use crate::scene::{ANSWER, PROMPT, Scene, compare};
use crate::user::{KEY, succeed, text};

const NOTE: &str = "The safe is behind the clock.";

/// Where the agent is sent, with which variables. `None` is its official URL.
type Case<'a> = (Option<(&'a str, &'a str)>, &'a [(&'a str, &'a str)]);
const AT_RELAY: Option<(&str, &str)> = Some(("https", RELAY));
const VARIABLES: [Case; 12] = [
    (None, &[("HTTPS_PROXY", OFFICE), ("https_proxy", HOME)]),
    (None, &[("HTTP_PROXY", HOME)]),
    (None, &[("ALL_PROXY", OFFICE)]),
    (None, &[("ALL_PROXY", SOCKS)]),
    (None, &[("HTTPS_PROXY", SECURE)]),
    (AT_RELAY, &[("HTTPS_PROXY", OFFICE), ("NO_PROXY", "localhost, *.EXAMPLE.com")]),
    (AT_RELAY, &[("HTTPS_PROXY", OFFICE), ("NO_PROXY", ".relay.example.com")]),
    (AT_RELAY, &[("HTTPS_PROXY", OFFICE), ("NO_PROXY", RELAY), ("no_proxy", "")]),
    (AT_RELAY, &[("HTTPS_PROXY", OFFICE), ("no_proxy", "example.com:443")]),
    (AT_RELAY, &[("HTTPS_PROXY", OFFICE), ("NO_PROXY", "x.org;relay.example.com")]),
    (Some(("http", LOCAL)), &[("HTTPS_PROXY", OFFICE), ("HTTP_PROXY", HOME)]),
    (Some(("http", LOCAL)), &[("NO_PROXY", "localhost,127.0.0.1")]),
];

async fn tool_loop(row: &Row, scene: &Scene<'_>, variables: &[(&str, &str)]) -> Exchange {
    let file = scene.user.write("project/birds.txt", "Seven herons.");
    let mut command = row.at(scene, None);
    let read =
        scene.turn_with(command.envs(variables.iter().copied()), (row.read)(file.to_str().unwrap())).await;
    assert!(read.contains("Seven herons."), "{read}");
    scene.requests().into_iter().find(|it| it.text().contains("Seven herons.")).unwrap()
}

/// An aside in which the model makes `call` finds the note, and reads what `last` left in the cache.
async fn aside(scene: &Scene<'_>, last: &Exchange, call: Turn) {
    scene.user.write("project/notes.txt", NOTE);
    scene.network.sim.script(move |prompt| {
        prompt.tool_results.iter().find(|it| it.contains(NOTE)).map_or_else(|| call.clone(), Turn::text)
    });
    let before = scene.requests().len();
    let answer = scene.user.json(&["ask", "--files", "What is noted?"]).await.remove(0);
    assert!(answer["answer"].as_str().unwrap().contains(NOTE) && answer["tier"] == "exact", "{answer}");
    assert_reads(&scene.requests()[before], last);
}

pub fn assert_reads(later: &Exchange, earlier: &Exchange) {
    let (read, cached) = (later.usage.unwrap().cache_read, earlier.usage.unwrap().prompt());
    println!("read {read} of {cached}");
    assert!(read * 100 >= cached * 95, "{read} of {cached}");
}

pub async fn assert_no_miss(scene: &Scene<'_>) {
    let rows = scene.user.json(&["log"]).await;
    assert!(rows.iter().all(|it| it["miss"].is_null()), "{rows:?}");
}

pub async fn tool_loop_and_aside(row: &Row) {
    let expected = format!("{} {KEY} office", row.official);
    compare(&Network::start().await, &[&expected], Recorded, async |scene| {
        let last = tool_loop(row, scene, &[("HTTPS_PROXY", OFFICE)]).await;
        if !scene.is_attached {
            return;
        }
        aside(scene, &last, (row.read)(scene.user.path("project/notes.txt").to_str().unwrap())).await;
        let rows = scene.user.json(&["log"]).await;
        let mut purposes: Vec<_> = rows.iter().map(|it| it["purpose"].as_str().unwrap()).collect();
        purposes.dedup();
        assert_eq!(purposes, [row.purposes, &["aside"]].concat());
        // With a key, Gemini CLI names no session.
        assert_eq!(rows[0]["session"].is_string(), row.program != "gemini");
        let owner = json!([row.program, rows[0]["session"], scene.user.path("project")]);
        rows.iter()
            .for_each(|it| assert_eq!(json!([it["agent"], it["session"], it["directory"]]), owner, "{it}"));
        assert_no_miss(scene).await;
    })
    .await;
}

/// The aside comes while a command holds up the turn.
pub async fn next_request(row: &Row) {
    let network = Network::start().await;
    let scene = Scene::new(&network, true).await;
    let (started, asked) = (scene.user.path("started"), scene.user.path("asked"));
    let wait = format!("touch {started:?}; until [ -e {asked:?} ]; do sleep .1; done");
    let meanwhile = async {
        eventually(async || started.exists().then_some(())).await;
        let last = scene.requests().into_iter().max_by_key(|it| it.body.len()).unwrap();
        aside(&scene, &last, (row.search)("safe")).await;
        network.sim.script(|_| Turn::text(ANSWER));
        let before = scene.requests().len();
        scene.user.write("asked", "");
        (last, before)
    };
    let mut command = row.at(&scene, None);
    let (_, (last, before)) = tokio::join!(scene.turn_with(&mut command, (row.shell)(&wait)), meanwhile);
    assert_reads(&scene.requests()[before], &last);
    assert_no_miss(&scene).await;
}

async fn goes(network: &Network, row: &Row, (place, variables): Case<'_>, way: &str) {
    println!("{place:?} {variables:?}");
    let (host, origin) =
        place.map_or((row.official, None), |(scheme, host)| (host, Some(format!("{scheme}://{host}"))));
    let (way, fate) = if way == "unseen" { ("direct", Direct("on this machine")) } else { (way, Recorded) };
    compare(network, &[&format!("{host} {KEY} {way}")], fate, async |scene| {
        scene.turn(row.at(scene, origin.as_deref()).envs(variables.iter().copied())).await;
    })
    .await;
}

pub async fn proxy_variables(row: &Row) {
    let (network, ways) = (Network::start().await, Vec::from_iter(row.ways.split(' ')));
    assert_eq!(ways.len(), VARIABLES.len());
    for (case, way) in VARIABLES.into_iter().zip(ways).filter(|(_, way)| *way != "-") {
        goes(&network, row, case, way).await;
    }
}

/// The shell that started the gateway trusted the company's root.
pub async fn certificates(row: &Row) {
    let network = Network::start().await;
    goes(&network, row, (Some(("https", PRIVATE)), &[(row.ca, COMPANY_ROOT)]), "direct").await;
    for is_attached in [false, true] {
        let scene = Scene::new(&network, is_attached).await;
        let mut command = row.at(&scene, Some(&format!("https://{PRIVATE}")));
        // Some try again for minutes.
        let ended = tokio::time::timeout(Duration::from_secs(20), scene.attempt(command.arg(PROMPT))).await;
        assert!(!ended.is_ok_and(|output| text(&output.stdout).contains(ANSWER)));
        assert_eq!(network.log().arrivals.iter().filter(|it| it.host == PRIVATE).count(), 0);
    }
}

pub async fn commands(row: &Row) {
    let network = Network::start().await;
    let (official, body) = (row.official, r#"{"model":"m","messages":[{"role":"user","content":"Hi"}]}"#);
    let script = format!(
        r#"for url in https://{official} https://{RELAY} http://{LOCAL}; do
             curl -sS $url/hello
             python3 -c "from urllib.request import *; print(urlopen('$url/hello').read().decode())"
             NODE_USE_ENV_PROXY=1 node --no-warnings -e "fetch('$url/hello').then((it) => it.text()).then(console.log)"
             git ls-remote $url/repository
             python3 -m pip --disable-pip-version-check download --retries 0 -vv -i $url/simple hello 2>&1 | grep -o -m 1 '404 Client Error'
             npm view --offline=false --no-update-notifier --fetch-retries 0 --registry $url heron 2>&1 | grep -o 'code E.*'
           done
           curl -sSo /dev/null -H 'authorization: Bearer sk-app' -d '{body}' https://{official}/v1/chat/completions"#
    );
    for (variables, way) in
        [(&[][..], "direct"), (&[("https_proxy", HOME), ("no_proxy", ".example.com")], "home")]
    {
        let seen = RefCell::new(Vec::new());
        for is_attached in [false, true] {
            let scene = Scene::new(&network, is_attached).await;
            let line = format!("{} >../reached 2>&1", scene.script("reach", &script).await);
            scene.turn_with(row.at(&scene, None).envs(variables.iter().copied()), (row.shell)(&line)).await;
            let reached = std::fs::read_to_string(scene.user.path("reached")).unwrap();
            let counts = ["hello from", "not found", "404"].map(|words| reached.matches(words).count());
            assert_eq!(counts, [9, 3, 6], "{reached}");
            let arrivals = std::mem::take(&mut network.log().arrivals);
            let own: Vec<_> =
                arrivals.iter().filter(|it| it.credential() == "sk-app").map(|it| it.way).collect();
            assert_eq!(own, [way]);
            assert!(!is_attached || scene.user.json(&["log"]).await.iter().all(|it| it["model"] != "m"));
            seen.borrow_mut().push(reached);
        }
        assert_eq!(seen.borrow()[0], seen.borrow()[1]);
    }
}

pub async fn stop_and_restart(row: &Row) {
    let (network, expected) = (Network::start().await, format!("{} {KEY} direct", row.official));
    compare(&network, &[&expected], Direct("was not running"), async |scene| {
        let mut stranger = None;
        let stop = async {
            let Some(gateway) = scene.user.home().running() else { return };
            tokio::spawn(scene.user.sidewire(&["stop"]).output());
            stranger = Some(eventually(async || TcpListener::bind(gateway.address).await.ok()).await);
        };
        scene.turn_around(&mut row.at(scene, None), stop).await;
        assert!(
            stranger.is_none_or(|it| it.into_std().unwrap().accept().is_err()),
            "it connected to the port"
        );
    })
    .await;
    compare(&network, &[&expected], Recorded, async |scene| {
        let restart = async { drop(succeed(&mut scene.user.sidewire(&["restart"])).await) };
        scene.turn_around(&mut row.at(scene, None), restart).await;
    })
    .await;
}

/// Direct, there is no redirect to compare with.
pub async fn redirect(row: &Row) {
    let network = Network::start().await;
    let scene = Scene::new(&network, true).await;
    scene.user.write("sidewire/config.toml", format!("routes.openai.url = 'https://{RELAY}/team'"));
    let stop = async {
        tokio::spawn(scene.user.sidewire(&["stop"]).output());
        eventually(async || scene.user.home().running().is_none().then_some(())).await;
    };
    scene.turn_around(&mut row.at(&scene, Some("https://api.openai.com")), stop).await;
    let arrivals = std::mem::take(&mut network.log().arrivals);
    let calls: Vec<_> =
        arrivals.iter().filter(|it| it.calls_model()).map(|it| (&*it.host, &it.path)).collect();
    assert!(
        calls.len() >= 2 && calls.iter().all(|it| it.0 == RELAY && it.1.starts_with("/team/")),
        "{calls:?}"
    );
}

pub async fn wire(row: &Row) {
    let found = crate::wire::differences(&Network::start().await, |scene| row.at(scene, None)).await;
    assert_eq!(found, row.differences);
}
