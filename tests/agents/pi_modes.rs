//! `/aside` without a terminal, its misuse, and the question-mark rule.

use crate::pi_desk::*;
use crate::proof::QUESTION;
use crate::user::{finish, text};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn print_and_json_modes_refuse() {
    let desk = Desk::new().await;
    for (flags, mode) in [("-p", "print"), ("--mode json", "json")] {
        let output =
            finish(desk.world.run(&format!("pi --model {MESSAGES} {flags}")).arg("/aside Why?")).await;
        assert_has(&text(&output.stderr), &format!("/aside is not available in {mode} mode"));
        assert_eq!((output.status.code(), desk.requests()), (Some(1), 0));
    }
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn misuse_is_explained_and_a_question_steers_by_default() {
    let desk = Desk::new().await;
    let mut pi = desk.pi(MESSAGES);
    for (words, reason) in [
        ("", "there is none yet"),
        ("--follow Why?", "there is none yet"),
        ("--fast Why?", "--fast is not an option"),
        ("--quick", "use /aside"),
    ] {
        assert_has(&pi.aside(words).await, reason);
    }
    pi.get_busy().await;
    pi.request(steer(QUESTION)).await;
    desk.release();
    pi.until("agent_settled").await;
    assert_eq!((desk.requests(), desk.last().text().matches(QUESTION).count()), (2, 1));
}

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn once_opted_in_a_question_to_a_busy_agent_goes_aside() {
    let desk = Desk::new().await;
    desk.world.configure("[aside]\nquestion_mark = true\n");
    let mut pi = desk.pi(MESSAGES);
    pi.get_busy().await;
    pi.request(steer("Mind the egrets")).await;
    pi.write(steer(QUESTION)).await;
    assert_has(&pi.notice().await, &format!("{ANSWER}\n\nexact"));
    assert_eq!(desk.last().text().matches(QUESTION).count(), 1);
    desk.release();
    pi.until("agent_settled").await;
    assert!(desk.last().text().contains("Mind the egrets") && !desk.last().text().contains(QUESTION));
    pi.prompt(QUESTION).await;
    assert!(!desk.last().text().contains("<aside>"), "an idle agent gets the question itself");
}
