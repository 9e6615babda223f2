//! A discussion enters Pi's history once, and only when the user sends it back.

use crate::pi_desk::*;
use crate::proof::{QUESTION, TASK};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn an_idle_agent_gets_it_once_with_the_next_prompt() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.aside(QUESTION).await;
    for _ in 0..2 {
        assert_has(&pi.aside("--send-back").await, "with your next prompt");
    }
    for (prompt, requests) in [("Go on", 4), ("And on", 5)] {
        pi.prompt(prompt).await;
        assert_eq!(desk.requests(), requests, "sending back starts no turn");
        assert_eq!([QUESTION, ANSWER].map(|words| desk.last().text().matches(words).count()), [1, 1]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn a_busy_agent_gets_it_as_a_steer() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(RESPONSES);
    pi.get_busy().await;
    pi.aside(QUESTION).await;
    assert_has(&pi.aside("--send-back").await, "before its next step");
    desk.release();
    pi.until("agent_settled").await;
    assert_eq!((desk.requests(), desk.last().text().matches(ANSWER).count()), (3, 1));
    let entries = pi.entries().await;
    assert_eq!(entries.iter().filter(|entry| entry["customType"] == "aside").count(), 1);
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn it_outlasts_pi_and_the_gateway() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    pi.prompt(TASK).await;
    pi.aside(QUESTION).await;
    pi.aside("--send-back").await;
    pi.quit().await;
    crate::user::succeed(&mut desk.world.user.sidewire(&["stop"])).await;
    for prompt in ["Go on", "And on"] {
        let mut pi = desk.pi(&format!("{MESSAGES} --continue"));
        pi.prompt(prompt).await;
        assert_eq!(desk.last().text().matches(ANSWER).count(), 1);
        pi.quit().await;
    }
}
