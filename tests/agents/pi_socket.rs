//! Pi with a ChatGPT login, where it opens a WebSocket of its own.

use serde_json::json;

use crate::chain::assert_one_socket;
use crate::pi_threads::prove_pi;
use crate::proof::{CHATGPT_TOKEN, FAR_FUTURE};

#[tokio::test]
#[ignore = "needs the real agent: .ci/run agents"]
async fn pi_sends_what_it_would_send_direct_and_an_aside_leaves_its_socket_alone() {
    let login = json!({ "type": "oauth", "access": CHATGPT_TOKEN, "refresh": "fake", "expires": FAR_FUTURE });
    let requests = prove_pi("openai-codex/gpt-6-sol", "/backend-api", login).await;
    assert_one_socket(&requests);
    assert_eq!(requests[0].path, "/chatgpt/backend-api/codex/responses");
    assert_eq!(requests[0].headers["chatgpt-account-id"], "acct-fake");
}
