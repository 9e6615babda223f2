//! Asides that outlast the gateway.

use serde_json::json;
use sidewire_sim::{Api, Turn};

use crate::aside::set_up;
use crate::aside_tools::echo;
use crate::common::system::assert_private;
use crate::common::{Gateway, route};
use crate::launched::{NOTE, Project};

async fn listed(gateway: &Gateway, args: &[&str]) -> Vec<String> {
    let asides = gateway.run(&[&["asides", "--json"], args].concat()).await.json();
    asides.as_array().unwrap().iter().map(|aside| aside["question"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn they_are_listed_searched_shown_and_deleted_with_or_without_a_gateway() {
    let (sim, mut gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    sim.script(|prompt| {
        Turn::text(if prompt.last_user_text.ends_with("where?") { "Am Fluß." } else { "At dusk." })
    });
    let mut ids = Vec::new();
    for question in ["where?", "when?", "how?"] {
        ids.push(gateway.ask(question).await["aside"].as_str().unwrap().to_owned());
    }
    assert_eq!(gateway.run(&["asides", "--delete", &ids[2]]).await.code, Some(0));
    gateway.run(&["stop"]).await;

    assert_eq!(listed(&gateway, &[]).await, ["when?", "where?"]);
    assert_eq!(listed(&gateway, &["--search", "fluß WHERE"]).await, ["where?"]);
    assert_eq!(listed(&gateway, &["--search", "answer"]).await, [""; 0]);
    assert_eq!(
        gateway.run(&["asides", &ids[1][..6]]).await.stdout,
        "## Question\n\n> when?\n\n## Answer\n\nAt dusk.\n"
    );
    gateway.run(&["asides", "--delete", &ids[1]]).await;
    gateway.serve(&[]).await;
    assert_eq!(gateway.client().asides().await.unwrap().len(), 1);
    gateway.run(&["asides", "--delete-all"]).await;
    assert_eq!(
        (listed(&gateway, &[]).await.len(), std::fs::read_dir(gateway.file("asides")).unwrap().count()),
        (0, 0)
    );
}

#[tokio::test]
async fn the_file_is_private_and_has_no_conversation_result_or_thinking() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    let _project = Project::launch(&gateway, &mut agent).await;
    agent.say("the agent's own secret").await;
    sim.script(|prompt| match prompt.tool_results.len() {
        0 => Turn::call("read", json!({"path": "notes.txt"})).with_thinking("pondering"),
        _ => Turn::text("A bird."),
    });
    let answer = gateway.run(&["ask", "--files", "--json", "what is noted?"]).await.json();
    let file = gateway.file(&format!("asides/{}.json", answer["aside"].as_str().unwrap()));
    let saved = std::fs::read_to_string(&file).unwrap();
    assert!(sim.exchanges()[2].text().contains(NOTE) && saved.contains("A bird."));
    assert!(![NOTE, "secret", "pondering"].iter().any(|words| saved.contains(words)), "{saved}");
    file.ancestors().take(2).for_each(assert_private);

    gateway.configure(&format!("{}[aside]\nsave = false", route(&sim.url())));
    echo(&sim, Turn::text("Nothing."));
    gateway.ask("and off the record?").await;
    assert_eq!(
        (listed(&gateway, &[]).await.len(), std::fs::read_dir(gateway.file("asides")).unwrap().count()),
        (2, 1)
    );
}

#[tokio::test]
async fn a_follow_up_after_a_restart_forks_the_newest_turn_with_the_discussion_so_far() {
    let (sim, mut gateway, agent) = set_up(Api::Messages).await;
    let mut agent = agent.header("x-sidewire-session", "s1");
    agent.say("hello").await;
    let first = gateway.ask("why? [[say because]]").await;
    let old = gateway.url.clone();
    gateway.run(&["stop"]).await;
    gateway.serve(&[]).await;
    agent.url = agent.url.replace(&old, &gateway.url);
    agent.say("a newer turn").await;

    let second = gateway.run(&["ask", "--json", "--follow", "and then?"]).await.json();
    assert_eq!((&second["aside"], &second["cacheable"]), (&first["aside"], &second["usage"]["cache_read"]));
    assert!(["a newer turn", "> why?", "and then?"].iter().all(|it| sim.exchanges()[3].text().contains(it)));
}

#[tokio::test]
async fn format_1_opens_whole_and_a_file_that_does_not_is_named_and_kept() {
    let gateway = Gateway::unstarted("");
    std::fs::create_dir(gateway.file("asides")).unwrap();
    let format_1 = include_str!("aside_saved/format_1.json");
    std::fs::write(gateway.file("asides/0a1b2c3d.json"), format_1).unwrap();
    std::fs::write(gateway.file("asides/ffffffff.json"), r#"{"format": 2}"#).unwrap();
    let markdown = "## Question\n\n> why?\n\n## Answer\n\n*(Read a.txt)*\n\nBecause.\n\n*(cut short: the provider paused the reply)*\n";
    assert_eq!(gateway.run(&["asides", "0a"]).await.stdout, markdown);
    let list = gateway.run(&["asides"]).await;
    assert!(list.stdout.contains("shop") && list.stderr.contains("ffffffff.json: it has format 2"));
    gateway.run(&["asides", "ff"]).await.failed_with("needs a newer sidewire");
}
