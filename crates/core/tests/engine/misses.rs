use serde_json::json;
use sidewire_api::LaunchEvent;
use sidewire_core::agent::Agent;
use sidewire_core::cause::Cause;
use sidewire_core::feature::miss::remedy_of;

use crate::world::{Client, World, message};

fn causes(world: &World) -> Vec<String> {
    world.engine.misses().into_iter().map(|why| why.miss.finding.cause).collect()
}

#[test]
fn the_same_loss_is_the_providers_before_the_lifetime_and_expiry_after_it() {
    for (pause, cause) in [(299, "provider"), (300, "expiry")] {
        let (mut world, mut client) = (World::new(json!({})), Client::claude("s").launched("l"));
        world.turn(&mut client, "first", [0, 50_000]);
        world.wait(pause);
        world.turn(&mut client, "second", [0, 50_020]);
        assert_eq!(causes(&world), [cause]);
        assert_eq!(world.records[1].miss.as_ref().unwrap().lost_tokens, 50_000);
        assert!(
            matches!(&world.notices[..], [LaunchEvent::Miss { session: Some(session), .. }] if session == "s")
        );
    }
}

#[test]
fn an_aside_that_reads_the_entry_renews_it() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    world.turn(&mut client, "first", [0, 50_000]);
    let expires = world.only().account.expires.unwrap();
    world.wait(200);
    let call = world.ask("s").unwrap().call()().unwrap();
    world.send(&call, message(&["because"], [50_000, 40]));
    assert_eq!(world.only().account.expires.unwrap().duration_since(expires).as_secs(), 200);
    world.wait(200);
    world.turn(&mut client, "second", [0, 50_020]);
    assert_eq!(causes(&world), ["provider"]);
}

#[test]
fn a_turn_sent_before_the_first_reply_has_begun_is_a_race() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    let relays = ["first", "second"].map(|prompt| world.open(client.say(prompt)));
    relays.into_iter().for_each(|relay| world.respond(relay, message(&["fine"], [0, 50_000])));
    assert_eq!(causes(&world), ["race"]);
}

/// The causes in a conversation whose turns read, and do not read, these tokens.
fn found(mut client: Client, turns: &[[u64; 2]]) -> String {
    let mut world = World::new(json!({}));
    turns.iter().for_each(|&tokens| world.turn(&mut client, "more", tokens));
    world.causes()
}

#[test]
fn a_backend_that_reports_no_writes_has_cached_its_prompt_unless_the_request_says_where_to_write() {
    let mut client = Client::gpt("s");
    client.options["model"] = "gpt-6.3-astra".into();
    let turns = [[0, 20_000], [0, 21_000], [20_992, 4000], [12_032, 14_000], [25_984, 300]];
    assert_eq!(found(client.clone(), &turns), "- provider - provider -");
    assert_eq!(found(client.clone(), &[[0, 900], [0, 1000], [0, 2000]]), "- - -");
    client.options["prompt_cache_options"] = json!({"mode": "explicit"});
    client.history.push(json!({"role": "developer", "content": [{"prompt_cache_breakpoint": {}}]}));
    assert_eq!(found(client, &[[4000, 20_000], [4000, 21_000]]), "- -");
}

#[test]
fn a_relay_of_claude_that_reports_no_writes_misses_once_it_has_shown_a_read() {
    let mut client = Client::chat("claude-sonnet-4.6");
    client.options["cache_control"] = json!({"type": "ephemeral"});
    assert_eq!(found(client.clone(), &[[0, 9000], [0, 9500], [0, 9900]]), "- - -");
    assert_eq!(found(client, &[[0, 9000], [9000, 5000], [9000, 5500]]), "- - provider");
}

#[test]
fn once_a_count_has_been_shown_every_absent_one_is_0() {
    let turns = [[0, 1795], [1792, 3], [0, 1815], [0, 1900], [1792, 200]];
    assert_eq!(found(Client::chat("openai/gpt-oss-20b"), &turns), "- - provider provider -");
}

#[test]
fn reads_in_blocks_of_any_size_are_no_miss_and_a_lost_block_is() {
    for model in ["qwen3-5-9b", "deepseek-v4-flash"] {
        for block in [16, 256, 528, 784, 1000, 1056, 2096] {
            let prompts = [5789, 5810, 9000, 9500, 14_001, 30_000, 30_100];
            let reads = [0].into_iter().chain(prompts.map(|prompt| prompt / block * block));
            let mut turns: Vec<[u64; 2]> =
                reads.zip(prompts).map(|(read, prompt)| [read, prompt - read]).collect();
            let short = (30_100 / block - 600u64.div_ceil(block)) * block;
            turns.push([short, 31_000 - short]);
            assert_eq!(found(Client::chat(model), &turns), "- - - - - - - provider", "{model} {block}");
        }
    }
    assert_eq!(
        found(Client::chat("gemini-3.5-flash"), &[[0, 9000], [8151, 900], [8149, 1100], [0, 9300]]),
        "- - - provider"
    );
}

#[test]
fn a_template_that_drops_reasoning_is_named_and_a_model_that_keeps_it_is_not_blamed() {
    for (model, cause) in [
        ("qwen3.6-27b", "reasoning_dropped"),
        ("claude-sonnet-4-5", "reasoning_dropped"),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "reasoning_dropped"),
        ("claude-opus-4-5", "provider"),
    ] {
        let (mut world, mut client) = (World::new(json!({})), Client::chat(model));
        client.options["cache_control"] = json!({"type": "ephemeral"});
        client.say("work");
        client
            .history
            .push(json!({"role": "assistant", "reasoning_content": "hm", "tool_calls": [{"id": "a"}]}));
        client.history.push(json!({"role": "tool", "tool_call_id": "a", "content": "text"}));
        let relay = world.open(&client);
        world.respond(relay, client.answered("done", [45_000, 15_000]));
        world.turn(&mut client, "next", [5000, 53_000]);
        assert_eq!(world.causes(), format!("- {cause}"), "{model}");
    }
}

#[test]
fn an_entry_lasts_as_long_as_the_provider_wrote_it_for_until_it_writes_again() {
    let (mut world, mut client) = (World::new(json!({})), Client::claude("s"));
    client.options["cache_control"]["ttl"] = "1h".into();
    let mut turn = |world: &mut World, read: u64, [short, long]: [u64; 2]| {
        let relay = world.open(client.say("more"));
        client.answered("fine", [0, 0]);
        let usage = json!({"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": short + long,
            "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long}});
        world.respond(relay, (200, json!({"content": [], "usage": usage}).to_string().into()));
        world.only().account.expires.unwrap().duration_since(world.now.wall).as_mins()
    };
    assert_eq!([turn(&mut world, 0, [80_000, 0]), turn(&mut world, 80_000, [0, 0])], [5, 5]);
    world.wait(360);
    assert_eq!(turn(&mut world, 0, [0, 80_100]), 60);
    let why = world.engine.misses().pop().unwrap();
    assert_eq!(why.miss.finding.cause, "expiry");
    assert!(why.miss.finding.place.unwrap().contains("5 minutes") && why.remedy.contains("does not grant"));
}

#[test]
fn every_remedy_is_one_sentence_and_asks_no_agents_user_to_write_code() {
    let agents = Agent::ALL.iter().map(|agent| Some(agent.name())).chain([None]);
    for (agent, cause) in agents.flat_map(|agent| Cause::ALL.iter().map(move |cause| (agent, cause))) {
        for (has_place, is_subscription) in [(false, false), (true, false), (false, true)] {
            let remedy = remedy_of(cause.name(), has_place, agent, is_subscription);
            assert!(
                remedy.ends_with('.') && !remedy.contains(". ") && !remedy.starts_with("None"),
                "{remedy}"
            );
            let is_for_authors = ["marker", "request", "JSON"].iter().any(|word| remedy.contains(word));
            assert!(agent.is_none() || !is_for_authors, "{agent:?}: {remedy}");
        }
    }
}

#[test]
fn a_server_that_borrows_a_known_name_is_not_expected_to_cache_and_each_host_has_its_own_blocks() {
    let found = |model, turns: &[(&str, u64, u64)]| {
        let (mut world, mut client) = (World::new(json!({})), Client::chat(model));
        for (host, read, prompt) in turns {
            let relay = world.open(client.say("more"));
            client.answered("fine", [0, 0]);
            let usage = json!({"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": read}});
            world.respond(
                relay,
                (200, json!({"provider": host, "choices": [{}], "usage": usage}).to_string().into()),
            );
        }
        world.causes()
    };
    for model in ["deepseek-r1:32b", "gpt-5.6"] {
        assert_eq!(found(model, &[("a", 0, 9000), ("a", 0, 9100), ("a", 0, 9200)]), "- - -");
        let moved =
            [("a", 0, 9000), ("a", 8960, 9400), ("b", 0, 9900), ("b", 9504, 10_500), ("b", 10_032, 11_000)];
        assert_eq!(found(model, &moved), "- - host - -");
    }
}
