//! Asides that live on: follow-ups, several at once, stopping, reopening and saving.

use sidewire_api::{Answer, Ask, AskEvent, Events};
use sidewire_sim::{Api, Hold, Turn};

use crate::aside::set_up;
use crate::aside_timing::hold;
use crate::common::dialogue::APIS;
use crate::common::{eventually, within};

pub async fn answer(events: &mut Events<AskEvent>) -> Answer {
    loop {
        match within(events.next()).await.unwrap().unwrap() {
            AskEvent::Done { answer } => return answer,
            AskEvent::Failed { message } => panic!("{message}"),
            _ => {}
        }
    }
}

async fn first_text(events: &mut Events<AskEvent>) -> String {
    loop {
        if let AskEvent::Text { text } = within(events.next()).await.unwrap().unwrap() {
            return text;
        }
    }
}

fn slow_follow_up() -> Ask {
    Ask { question: "slow".into(), follow: true, ..Ask::default() }
}

#[tokio::test]
async fn a_follow_up_reads_its_fork_and_a_new_question_forks_afresh() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        agent.say("hello").await;
        let first = gateway.ask(&format!("{} [[say one]]", "a long question ".repeat(100))).await;
        agent.say("the agent moves on").await;
        let second = gateway.run(&["ask", "--follow", "--json", "and? [[say two]]"]).await.json();
        let fresh = gateway.ask("anew").await;

        assert_eq!((&second["aside"], &second["answer"]), (&first["aside"], &"two".into()));
        assert_eq!(second["usage"]["cache_read"], second["cacheable"]);
        assert!(second["cacheable"].as_u64() > first["cacheable"].as_u64());
        assert_ne!(fresh["aside"], first["aside"]);
        let [.., followed, anew] = &sim.exchanges()[..] else { panic!() };
        assert!(followed.text().contains("a long question") && !followed.text().contains("moves on"));
        assert!(!anew.text().contains("a long question") && anew.text().contains("moves on"));
    }
}

#[tokio::test]
async fn stopping_keeps_the_partial_answer_and_other_asides_run_meanwhile() {
    for api in APIS {
        let (sim, gateway, mut agent) = set_up(api).await;
        agent.say("hello").await;
        hold(&sim, Turn::text("the start of a long answer, in pieces"), Hold::AfterFirstText);
        let id = gateway.ask("first").await["aside"].as_str().unwrap().to_owned();
        let mut events = gateway.client().ask(&slow_follow_up()).await.unwrap();
        let start = first_text(&mut events).await;

        assert_eq!(gateway.ask("meanwhile").await["answer"], "quick");
        gateway.run(&["ask", "--aside", &id, "too early"]).await.failed_with("still replying");
        gateway.client().stop_aside(&id).await.unwrap();
        let stopped = answer(&mut events).await;
        assert_eq!((stopped.stopped, &stopped.answer), (true, &start));

        gateway.run(&["ask", "--aside", &id, "--json", "go on"]).await.json();
        assert!(sim.exchanges().pop().unwrap().text().contains(&format!("{start}\\n\\n(The user stopped")));
    }
}

#[tokio::test]
async fn an_asker_that_leaves_stops_the_reply_unless_it_was_detached() {
    for detached in [false, true] {
        let (sim, gateway, mut agent) = set_up(Api::Responses).await;
        agent.say("hello").await;
        let gate = hold(&sim, Turn::text("the start of a long answer, and its end"), Hold::AfterFirstText);
        gateway.ask("first").await;
        let client = gateway.client();
        first_text(&mut client.ask(&Ask { detached, ..slow_follow_up() }).await.unwrap()).await;
        if detached {
            gate.open();
        }
        let id = eventually(async || client.asides().await.unwrap().pop().filter(|it| !it.replying)).await.id;
        let markdown = gateway.run(&["asides", &id]).await.stdout;
        assert_eq!((markdown.contains("and its end"), markdown.contains("(stopped)")), (detached, !detached));
    }
}

#[tokio::test]
async fn asides_are_listed_and_saved_without_overwriting_a_file() {
    let (_sim, gateway, mut agent) = set_up(Api::Chat).await;
    gateway.run(&["ask", "--follow", "and?"]).await.failed_with("no aside to follow up on");
    agent.say("hello").await;
    let id = gateway.ask("why? [[say because]]").await["aside"].clone();
    gateway.run(&["ask", "--follow", "so? [[say so]]"]).await;
    let listed = gateway.run(&["asides", "--json"]).await.json();
    assert_eq!((&listed[0]["id"], &listed[0]["questions"]), (&id, &2.into()));

    assert_eq!(gateway.run(&["asides", "--save", "kept.md"]).await.code, Some(0));
    let round =
        |question, answer| format!("## Question\n\n> {question} [[say {answer}]]\n\n## Answer\n\n{answer}\n");
    let saved = std::fs::read_to_string(gateway.file("kept.md")).unwrap();
    assert_eq!(saved, format!("{}\n{}", round("why?", "because"), round("so?", "so")));
    gateway.run(&["asides", "--save", "kept.md"]).await.failed_with("cannot create kept.md");
    gateway.run(&["asides", "zz"]).await.failed_with("no aside has an id");
}
