//! What replies say of a subscription's quota.

use http::HeaderMap;
use serde_json::json;
use sidewire_core::conversation::Traffic;
use sidewire_core::engine::Input;
use sidewire_core::record::Ending;

use crate::world::{Client, World};

/// An hour after the world begins.
const SOON: &str = "1893459600";

fn reply(world: &mut World, client: &mut Client, headers: &[(&'static str, &str)]) -> Vec<String> {
    let relay = world.open(client.say("more"));
    let (status, body) = client.answered("fine", [0, 5000]);
    let headers = HeaderMap::from_iter(
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())),
    );
    for traffic in
        [Traffic::Response { status, headers }, Traffic::Chunk(Some(body)), Traffic::Close(Ending::Complete)]
    {
        world.give(Input::Traffic(relay, traffic));
    }
    let windows = world.engine.quota(world.now).into_iter().flat_map(|quota| quota.windows);
    let minutes = |time: jiff::Timestamp| time.duration_since(world.now.wall).as_mins();
    windows.map(|it| format!("{} {} {:?}", it.name, it.used, it.resets.map(minutes))).collect()
}

#[test]
fn anthropic_gives_fractions_and_a_window_that_a_reply_leaves_out_stays() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    let first = [
        ("anthropic-ratelimit-unified-7d_oi-utilization", "0.5"),
        ("anthropic-ratelimit-unified-7d_oi-reset", SOON),
        ("anthropic-ratelimit-unified-5h-utilization", "0.2"),
        ("anthropic-ratelimit-unified-5h-reset", SOON),
        ("anthropic-ratelimit-unified-7d-utilization", "NaN"),
        ("anthropic-ratelimit-unified-overage-utilization", "0.9"),
        ("anthropic-ratelimit-unified-grace-5h-utilization", "0.9"),
    ];
    assert_eq!(reply(&mut world, &mut client, &first), ["5h 0.2 Some(60)", "7d_oi 0.5 Some(60)"]);
    let second = [("anthropic-ratelimit-unified-5h-utilization", "1.02"), first[3]];
    assert_eq!(reply(&mut world, &mut client, &second), ["5h 1.02 Some(60)", "7d_oi 0.5 Some(60)"]);
    world.wait(3600);
    assert!(world.engine.quota(world.now).is_empty());
}

#[test]
fn chatgpt_gives_percentages_and_a_window_is_named_by_its_length() {
    let headers = [
        ("x-codex-primary-used-percent", "12.5"),
        ("x-codex-primary-window-minutes", "10079"),
        ("x-codex-primary-reset-after-seconds", "120"),
        ("x-codex-secondary-used-percent", "0"),
        ("x-codex-secondary-window-minutes", "0"),
    ];
    assert_eq!(reply(&mut World::new(json!({})), &mut Client::gpt("s"), &headers), ["7d 0.125 Some(2)"]);
}

#[test]
fn a_login_is_not_billed_unless_the_reply_is_extra_usage_and_a_keys_limits_are_no_quota() {
    let mut world = World::new(json!({}));
    let mut login = Client::claude("s").header("authorization", "Bearer sk-ant-oat01-x");
    reply(&mut world, &mut login, &[]);
    reply(&mut world, &mut login, &[("anthropic-ratelimit-unified-overage-in-use", "true")]);
    assert_eq!(world.only().account.cost(), "$0.02 billed, $0.02 at API prices");
    assert!(
        reply(&mut world, &mut Client::claude("t"), &[("anthropic-ratelimit-tokens-remaining", "5")])
            .is_empty()
    );
    assert_eq!(
        Vec::from_iter(world.records.iter().map(|it| it.subscription.as_deref())),
        [Some("Claude"), None, None]
    );
}
