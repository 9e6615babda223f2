//! Recorded agents and their provider see each other's bytes.

use crate::data::traces;
use crate::stage::{Stage, end_to_end};

#[tokio::test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
async fn bodies_and_end_to_end_headers_are_identical_both_ways() {
    let mut compared = 0;
    for (name, exchanges) in traces() {
        let mut stage = Stage::new().await;
        for (index, sent) in exchanges.iter().enumerate() {
            let (mut seen, at) = (stage.play(sent).await, format!("{name} {index}"));
            assert_eq!(
                (&seen.method, &seen.path, seen.status),
                (&sent.method, &sent.path, sent.status),
                "{at}"
            );
            assert!(seen.body == sent.body, "{at}: the request's body changed");
            assert!(seen.response == sent.response, "{at}: the reply's body changed");
            assert_eq!(end_to_end(&seen.headers), end_to_end(&sent.headers), "{at}");
            // The scripted upstream's own server adds a date.
            seen.response_headers.remove("date");
            assert_eq!(end_to_end(&seen.response_headers), end_to_end(&sent.response_headers), "{at}");
            compared += 1;
        }
    }
    assert_eq!(compared, 113);
}
