//! The words of a question, and what is piped in.

use std::process::Stdio;

use sidewire_sim::{Api, Sim};
use tokio::io::AsyncWriteExt;

use crate::aside::set_up;
use crate::common::{Gateway, Output};

fn question(sim: &Sim) -> String {
    let sent = sim.exchanges().pop().unwrap().json();
    let text = sent["messages"].as_array().unwrap().last().unwrap()["content"][0]["text"].as_str().unwrap();
    text.split_once("</aside>\n\n").unwrap().1.into()
}

async fn piping(gateway: &Gateway, args: &[&str], input: &[u8]) -> Output {
    let mut ask = gateway.command(args).stdin(Stdio::piped()).spawn().unwrap();
    let _ = ask.stdin.take().unwrap().write_all(input).await;
    Output::of(ask).await
}

#[tokio::test]
async fn no_word_of_a_question_is_taken_for_an_option() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    for words in
        ["why that grep -q call", "explain --json", "what does git checkout -- a -f do", "is -h --help"]
    {
        let output = gateway.run(&Vec::from_iter(["ask"].into_iter().chain(words.split(' ')))).await;
        assert_eq!(
            (output.stdout.as_str(), question(&sim).as_str()),
            ("This is a simulated reply.\n", words)
        );
    }
    gateway.run(&["ask", "what does grep do with", "-q"]).await;
    assert_eq!(question(&sim), "what does grep do with -q");
    assert_eq!(gateway.run(&["ask", "why is that?", "--jsn"]).await.code, Some(2));
    for args in [["ask", "--json", "why is that"], ["ask", "why is that", "--json"]] {
        gateway.run(&args).await.json();
        assert_eq!(question(&sim), "why is that");
    }
}

#[tokio::test]
async fn what_is_piped_in_is_added_and_what_cannot_be_is_refused() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    piping(&gateway, &["ask", "is this it?"], "\u{feff}-a\n+é\n".as_bytes()).await;
    assert_eq!(question(&sim), "is this it?\n\n<stdin>\n-a\n+é\n</stdin>");
    piping(&gateway, &["ask"], b"why?\n").await;
    assert_eq!(question(&sim), "why?");
    piping(&gateway, &["ask", "and this?"], b"\x7fELF\0").await.failed_with("binary");
    piping(&gateway, &["ask", "and this?"], &vec![b'a'; 2 << 20]).await.failed_with("longer than 1 MiB");
    assert_eq!(sim.exchanges().len(), 3);
}

#[tokio::test]
async fn an_input_that_is_open_and_silent_is_left_out_with_a_word() {
    let (sim, gateway, mut agent) = set_up(Api::Messages).await;
    agent.say("hello").await;
    let mut ask = gateway.command(&["ask", "why?"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = ask.stdin.take();
    assert!(Output::of(ask).await.stderr.contains("open but silent"));
    assert_eq!(question(&sim), "why?");
}
