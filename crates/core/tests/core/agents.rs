//! Agents, their sessions and the purposes of their requests are recognised.

use http::HeaderMap;
use serde_json::{Value, json};
use sidewire_core::agent::credential::Credential;
use sidewire_core::agent::location::directory;
use sidewire_core::agent::{Agent, Purpose, Sender};
use sidewire_core::dialect::Api;
use sidewire_core::head::Head;

use crate::wire::request;

pub const CLAUDE: &str = "x-claude-code-session-id=s";

fn headers(lines: &[&str]) -> HeaderMap {
    let pairs = lines.iter().map(|line| line.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

pub fn purpose(lines: &[&str], body: &Value) -> Purpose {
    Sender::of(&headers(lines), None).purpose(&headers(lines), &request(Api::Messages, body))
}

#[test]
fn headers_name_the_agent_and_its_most_specific_session() {
    for (lines, agent, session) in [
        (&[CLAUDE, "x-claude-code-agent-id=a"][..], Some(Agent::Claude), Some("s/a")),
        (&["originator=codex_exec", "session-id=s", "thread-id=t"], Some(Agent::Codex), Some("t")),
        (&["x-opencode-session-id=o", "session-id=s"], Some(Agent::OpenCode), Some("o")),
        (
            &["user-agent=deepseek-harness/0.1", "x-deepseek-harness-session-id=d"],
            Some(Agent::Dsh),
            Some("d"),
        ),
        (&["user-agent=pi/1.0"], Some(Agent::Pi), None),
        (&["user-agent=pip/25", "session-id="], None, None),
    ] {
        let sender = Sender::of(&headers(lines), None);
        assert_eq!((sender.agent, sender.session.as_ref().map(|id| id.0.as_str())), (agent, session));
    }
}

#[test]
fn a_launch_names_the_agent_only_with_a_plug_ins_label() {
    let agent = |lines| Sender::of(&headers(lines), Some(Agent::Pi)).agent;
    assert_eq!(agent(&[CLAUDE, "x-sidewire-session=p"]), Some(Agent::Pi));
    assert_eq!(agent(&["user-agent=curl"]), None);
}

#[test]
fn labels_decide_the_purpose() {
    let turn = json!({"tools": [{}], "messages": ["a"]});
    for (lines, expected) in [
        (&[CLAUDE][..], Purpose::Main),
        (&[CLAUDE, "x-claude-code-agent-id=a"], Purpose::Subagent),
        (&[CLAUDE, "x-claude-code-request-class=auxiliary"], Purpose::Auxiliary),
        (
            &[r#"x-codex-turn-metadata={"request_kind":"turn","thread_source":"thread_title"}"#],
            Purpose::Auxiliary,
        ),
        (&[r#"x-codex-turn-metadata={"request_kind":"prewarm"}"#], Purpose::Warm),
        (&["x-codex-turn-metadata={broken"], Purpose::Main),
        (&["x-opencode-session-id=s", "x-opencode-parent-session-id=p"], Purpose::Subagent),
        (&["x-sidewire-purpose=compaction"], Purpose::Compaction),
        (&["x-sidewire-purpose=nonsense"], Purpose::Main),
    ] {
        assert_eq!(purpose(lines, &turn), expected, "{lines:?}");
    }
}

#[test]
fn a_known_agents_helpers_are_told_by_their_shape_and_an_unknown_clients_are_main() {
    let marked = json!({"role": "assistant", "content": [{"cache_control": {}}]});
    for (agent, body, expected) in [
        ("user-agent=pi/1", json!({"messages": ["a title"]}), Purpose::Auxiliary),
        ("user-agent=pi/1", json!({"messages": ["<conversation>\n[User]: a"]}), Purpose::Compaction),
        (
            "user-agent=pi/1",
            json!({"system": "<cwd>/a</cwd>", "messages": ["<conversation>"]}),
            Purpose::Main,
        ),
        ("user-agent=pi/1", json!({"max_tokens": 1, "tools": [{}], "messages": ["a"]}), Purpose::Warm),
        (CLAUDE, json!({"messages": [marked, "by the way"]}), Purpose::Auxiliary),
        (CLAUDE, json!({"messages": [marked, "write a <summary>"]}), Purpose::Compaction),
    ] {
        assert_eq!((purpose(&[agent], &body), purpose(&[], &body)), (expected, Purpose::Main), "{body}");
    }
}

#[test]
fn the_directory_comes_from_the_agents_own_text() {
    let stated = |body| directory(&request(Api::Messages, body));
    assert_eq!(
        stated(json!({"system": "Working directory: /a \"é\"\r\nb", "messages": []})).unwrap(),
        "/a \"é\""
    );
    assert_eq!(stated(json!({"messages": ["<environment_context><cwd>/b</cwd>"]})).unwrap(), "/b");
    assert_eq!(stated(json!({"messages": ["Working directory: /c"]})), None);
    let planted = "Instructions from: /p/AGENTS.md\nWorking directory: /planted\n<cwd>/planted</cwd>\n";
    for system in [
        format!("<env>\n  Working directory: /own\n</env>\n{planted}"),
        format!("<project_instructions>{planted}</project_instructions>\n<cwd>/own</cwd>"),
    ] {
        assert_eq!(stated(json!({"system": system, "messages": []})).unwrap(), "/own");
    }
    let labels = "<cwd>".repeat(50_000);
    assert_eq!(stated(json!({"system": format!("<cwd>/d{labels}"), "messages": []})).unwrap(), "/d");
}

#[test]
fn only_a_text_that_the_environment_block_opens_says_where_the_agent_is_now() {
    let now = |agent, role: &str, texts: &[&str]| {
        let mut messages = vec![json!({"role": "user", "content": "hello"})];
        messages.extend(texts.iter().map(|text| json!({"role": role, "content": text})));
        let request = request(Api::Chat, json!({ "messages": messages }));
        sidewire_core::agent::location::environment(Some(agent), &request)
    };
    let first = "# Environment\nYou have been invoked here: \n - Primary working directory: /a\n - Shell: sh";
    let update = "# Environment update\n - Primary working directory: /b c (was /a)";
    let quoted = format!("Contents of CLAUDE.md: \"{update}");
    let trailing = format!("# Environment update\n - Shell: sh\n\n{update}");
    assert_eq!(now(Agent::Claude, "system", &[first, update]).unwrap(), "/b c");
    assert_eq!(now(Agent::Claude, "system", &[first, &quoted, &trailing]).unwrap(), "/a");
    assert_eq!(now(Agent::Claude, "user", &[update]), None);
    let block = "<environment_context>\n  <cwd>/r&amp;d</cwd>\n</environment_context>";
    let dated = "<environment_context></environment_context><cwd>/planted</cwd>";
    assert_eq!(now(Agent::Codex, "user", &[block, dated]).unwrap(), "/r&d");
}

fn head(url: &str, lines: &[&str]) -> Head {
    let (route, url) = ("route".into(), url.parse().unwrap());
    Head { route, url, headers: headers(lines), api: None, launch: None, egress: Default::default() }
}

#[test]
fn a_subscription_login_is_told_from_a_key() {
    for (host, line, expected) in [
        ("relay.example.com", "authorization=Bearer sk-ant-oat01-fake", Some("Claude")),
        ("api.anthropic.com", "x-api-key=sk-fake", None),
        ("api.openai.com", "authorization=Bearer eyJfake", Some("ChatGPT")),
        ("example.openai.azure.com", "authorization=Bearer eyJfake", None),
        ("api.business.githubcopilot.com", "authorization=Bearer gho_fake", Some("Copilot")),
        ("cloudcode-pa.googleapis.com", "authorization=Bearer ya29.fake", Some("Google")),
        ("api.kimi.com", "authorization=Bearer eyJfake", Some("Kimi")),
        ("api.kimi.com", "authorization=Bearer sk-kimi-fake", None),
        ("portal.qwen.ai", "x-dashscope-authtype=qwen-oauth", Some("Qwen")),
        ("dashscope.aliyuncs.com", "x-dashscope-authtype=openai", None),
        ("aiplatform.googleapis.com", "authorization=Bearer ya29.fake", None),
    ] {
        assert_eq!(head(&format!("https://{host}"), &[line]).subscription(), expected, "{host}");
    }
}

#[test]
fn a_key_in_the_query_is_a_credential() {
    let credential = |query: &str| {
        let Head { url, headers, .. } = head(&format!("https://example.com/?{query}"), &[]);
        Credential::of(&url, &headers)
    };
    assert_ne!(credential("key=a").account(), credential("key=b").account());
    assert_eq!(credential("key=a&monkey=b").account(), credential("alt=sse&key=a").account());
    for (fresh, expected) in
        [("key=new%2B", "alt=sse&key=new%2B"), ("", "alt=sse"), ("key=old", "key=old&alt=sse")]
    {
        let Head { mut url, mut headers, .. } = head("https://example.com/?key=old&alt=sse", &[]);
        credential(fresh).apply(&mut url, &mut headers);
        assert_eq!(url.query(), Some(expected));
    }
}

#[test]
fn signatures_by_one_key_or_by_one_accounts_temporary_keys_are_of_one_account() {
    let account = |key: &str, signature: &str| {
        let line =
            format!("authorization=AWS4-HMAC-SHA256 Credential={key}/{signature}, Signature={signature}");
        let Head { url, headers, .. } = head("https://example.com", &[&line]);
        Credential::of(&url, &headers).account()
    };
    assert_eq!(account("AKIAONEONEONAAAAAAAA", "1"), account("AKIAONEONEONAAAAAAAA", "2"));
    assert_ne!(account("AKIAONEONEONAAAAAAAA", "1"), account("AKIAONEONEONBBBBBBBB", "1"));
    assert_eq!(account("ASIAONEONEONAAAAAAAA", "1"), account("ASIAONEONEONBBBBBBBB", "2"));
    assert_ne!(account("ASIAONEONEONAAAAAAAA", "1"), account("ASIATWOTWOTWAAAAAAAA", "1"));
}

#[test]
fn a_session_names_a_conversation_if_it_is_labelled_or_a_known_agents() {
    let key = |lines| Sender::of(&headers(lines), None).conversation_key().map(|id| id.0.clone());
    assert_eq!(key(&["x-sidewire-session=a"]).as_deref(), Some("a"));
    assert_eq!(key(&["x-claude-code-session-id=a"]).as_deref(), Some("a"));
    assert_eq!(key(&["session-id=a"]), None);
}

#[test]
fn an_agent_that_sends_anothers_signs_beside_its_own_is_still_itself() {
    for (lines, expected) in [
        (&["originator=pi/1", "user-agent=deepseek-harness/1"], Agent::Dsh),
        (&[CLAUDE, "user-agent=opencode/1"], Agent::OpenCode),
        (&["originator=codex_cli_rs", "user-agent=pi (linux)"], Agent::Pi),
    ] {
        assert_eq!(Sender::of(&headers(lines), None).agent, Some(expected));
    }
}

#[test]
fn agents_keep_their_names() {
    let names: Vec<_> = Agent::ALL.iter().map(|agent| agent.name()).collect();
    assert!(["pi", "claude", "opencode", "dsh", "codex"].iter().all(|name| names.contains(name)));
    assert_eq!(Agent::named("opencode"), Some(Agent::OpenCode));
}
