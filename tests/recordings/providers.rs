//! Tokens, costs, errors, misses and forks on the recordings of further providers. The expected values are model-labelled.

use bytes::Bytes;
use serde_json::{Value, json};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::request::Request;
use sidewire_core::reader::ReplyReader;

use crate::data::{Exchange, providers};
use crate::meaning::{history, last_turn};
use crate::stage::Stage;

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn every_reply_is_whole_and_has_its_model_tokens_and_stated_cost() {
    let (recordings, mut misses, mut costs, mut errors) = (providers(), Vec::new(), Vec::new(), Vec::new());
    assert_eq!((recordings.len(), recordings.values().flatten().count()), (44, 75));
    for (name, exchanges) in &recordings {
        let mut stage = Stage::new().await;
        for (exchange, _) in exchanges {
            assert!(stage.play(exchange).await.reply() == exchange.reply(), "{name}");
        }
        for (row, (exchange, expected)) in stage.rows().await.iter().zip(exchanges) {
            if expected.is_null() {
                assert_eq!(json!([row["usage"], row["status"]]), json!([null, exchange.status]), "{name}");
                errors.extend(
                    row["error"].as_str().map(|code| format!("{} {code}", row["model"].as_str().unwrap())),
                );
                continue;
            }
            let in_path = exchange.path.split('/').nth(2).map(|model| model.replace("%3A", ":"));
            let model = expected["reply_model"].as_str().or(in_path.as_deref());
            assert_eq!(
                json!([row["complete"], row["error"], row["estimated"]]),
                json!([true, null, false]),
                "{name}"
            );
            assert_eq!(json!([row["model"], row["subscription"]]), json!([model, null]), "{name}");
            for kind in ["input", "cache_read", "cache_write", "output"] {
                assert_eq!(row["usage"][kind], expected[kind], "{name}: {kind}");
            }
            match (row["cost_usd"].as_f64(), expected["cost_usd"].as_f64()) {
                (cost, Some(stated)) => {
                    assert!(cost.is_some_and(|cost| (cost - stated).abs() < 1e-12), "{name}: {cost:?}")
                }
                (Some(0.0), None) => costs.push(name.as_str()),
                _ => {}
            }
            misses.extend(row["miss"]["cause"].as_str().map(|cause| format!("{name} {} {cause}", row["id"])));
        }
    }
    assert_eq!(costs, ["anthropic-refusal"], "only it is free without saying so");
    let expected = [
        "deepseek.r1-v1:0 ValidationException",
        "anthropic.claude-3-5-sonnet-20240620-v1:0 ResourceNotFoundException",
        "gemini-2.5-flash INVALID_ARGUMENT",
        "gemini-nonexistent-rig-test NOT_FOUND",
        "gemini-2.5-flash RESOURCE_EXHAUSTED",
    ];
    assert_eq!(errors, expected);
    assert_eq!(misses, ["groq-cached-tokens-omitted 3 provider"]);
}

/// A client gave it to a call whose id was empty.
const MADE_UP_ID: &str = "pyd_ai_cee885c699414386a7e14b7ec43cadbc";

/// The turns, each with its request as it is read.
fn turns() -> impl Iterator<Item = (String, Exchange, Request)> {
    let all =
        providers().into_iter().flat_map(|(name, all)| all.into_iter().map(move |it| (name.clone(), it.0)));
    all.filter(|(_, exchange)| !exchange.path.contains("/cachedContents")).map(|(name, exchange)| {
        let api = Api::of_path(exchange.path.split('?').next().unwrap()).expect(&name);
        let request = Request::parse(api, &exchange.body.clone().into(), None).expect(&name);
        (name, exchange, request)
    })
}

fn read(api: Api, status: u16, body: &[u8], chunk: usize) -> Reply {
    let mut reader = ReplyReader::new(api, status, &Default::default());
    body.chunks(chunk).for_each(|chunk| reader.push(Bytes::copy_from_slice(chunk), drop));
    reader.finish();
    reader.reply
}

#[test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
fn a_reply_is_the_same_in_chunks_of_any_size() {
    for (name, exchange, request) in turns() {
        let meaning = |chunk| {
            let reply = read(request.api, exchange.status, &exchange.reply(), chunk);
            (reply.text(), reply.replay(&request).map(|replay| replay.items), reply.progress)
        };
        let whole = meaning(usize::MAX);
        assert!(whole.2.end.is_some(), "{name}");
        [1, 2, 3, 5, 12, 13, 97].into_iter().for_each(|chunk| assert_eq!(meaning(chunk), whole, "{name}"));
    }
}

#[test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
fn renaming_a_tool_changes_its_calls_and_nothing_else() {
    let mut renamed = 0;
    for (name, exchange, request) in turns() {
        let (api, body) = (request.api, exchange.reply());
        let original = read(api, exchange.status, &body, usize::MAX);
        for call in original.replay(&request).into_iter().flat_map(|replay| replay.calls) {
            let edited = api.with_tool_renamed(&body, &call.name, "withheld");
            let reply = read(api, 200, &edited, usize::MAX);
            let calls = reply.replay(&request).unwrap().calls;
            assert!(calls.iter().all(|it| it.name != call.name), "{name}");
            assert!(calls.iter().any(|it| it.name == "withheld" && it.input == call.input), "{name}");
            assert_eq!(reply.progress, original.progress, "{name}");
            assert!(api.with_tool_renamed(&edited, "withheld", &call.name) == body, "{name}");
            renamed += 1;
        }
    }
    assert_eq!(renamed, 20);
}

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn a_fork_has_the_requests_path_and_fields_and_the_reply_as_the_client_sent_it_next() {
    let options = |mut request: Value| {
        request
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["messages", "input", "contents"].contains(&&**key));
        request
    };
    let (mut compared, mut different) = (0, Vec::new());
    for (name, exchanges) in providers().into_iter() {
        for [(own, _), (next, _)] in exchanges.windows(2).map(|pair| [&pair[0], &pair[1]]) {
            let (request, next) = (own.request(), next.body.replace(MADE_UP_ID, "").parse().unwrap());
            let known = history(&request).len();
            let theirs = last_turn(history(&next).get(known..).unwrap_or_default());
            if theirs.is_empty() {
                continue;
            }
            let mut stage = Stage::new().await;
            stage.play(own).await;
            let row = stage.rows().await.remove(0);
            let fork = stage.aside(row["conversation"].as_str().unwrap()).await.expect(&name);
            assert_eq!((&fork.path, options(fork.request())), (&own.path, options(request)), "{name}");
            let ours = last_turn(&history(&fork.request())[known..]);
            if ours != theirs {
                different.push(format!("{name}:\n{ours:?}\n{theirs:?}"));
            }
            compared += 1;
        }
    }
    assert!(different.is_empty(), "{}", different.join("\n"));
    assert_eq!(compared, 18);
}
