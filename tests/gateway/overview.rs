//! `sidewire` alone.

use sidewire_sim::Api;

use crate::common::{Gateway, Output};
use crate::misses::{change_the_day, set_up};

/// With no agent to find. It succeeds whatever the state.
async fn overview(gateway: &Gateway) -> String {
    let shown = Output::of(gateway.command(&[]).env("PATH", gateway.home()).spawn().unwrap()).await;
    assert_eq!((shown.code, &*shown.stderr), (Some(0), ""));
    shown.stdout
}

#[tokio::test]
async fn a_newcomer_is_sent_to_the_demo_and_nothing_is_started_or_written() {
    let gateway = Gateway::unstarted("");
    let files = || gateway.home().read_dir().unwrap().count();
    let (before, shown) = (files(), overview(&gateway).await);
    for words in ["Gateway   not running", "Agents    none found", "Next      sidewire demo"] {
        assert!(shown.contains(words), "{shown}");
    }
    assert_eq!(files(), before);
}

#[tokio::test]
async fn after_a_miss_it_has_the_figures_of_the_day_and_points_to_why() {
    let (_sim, gateway, mut agent) = set_up(Api::Messages).await;
    change_the_day(&mut agent);
    agent.say("two").await;
    let shown = overview(&gateway).await;
    let cost =
        gateway.run(&["report", "--since", "today", "--json"]).await.json()["total"]["cost_usd"].as_f64();
    let today = format!("Today     2 requests · {} · 0.0% read", sidewire_api::display::dollars(cost));
    for words in ["Gateway   running on http://127.0.0.1:", &today, "1 miss lost $", "Next      sidewire why"]
    {
        assert!(shown.contains(words), "{words}: {shown}");
    }
}

#[tokio::test]
async fn a_bad_file_is_named_once_and_doctor_comes_first() {
    let shown = overview(&Gateway::unstarted("[gateway]\nlisten = 7")).await;
    assert_eq!(shown.matches("config.toml").count(), 1, "{shown}");
    assert!(shown.contains("Next      sidewire doctor"), "{shown}");
}
