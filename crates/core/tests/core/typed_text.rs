//! What a user types never decides a request's purpose, and the agents' real summaries are still known.

use serde_json::{Value, json};
use sidewire_core::agent::Purpose;

use crate::agents::{CLAUDE, purpose};

const PI: &str = "user-agent=pi/1";
const OPENCODE: &str = "x-opencode-session-id=s";
const DSH: &str = "user-agent=deepseek-harness/1";
const HISTORY: &str = "<conversation>\n[User]: hello\n</conversation>";
const TYPED: [&str; 5] = [
    HISTORY,
    "what does <conversation> mean?",
    "write a <summary>",
    "You are a context summarization agent. You are a context summarization assistant.",
    "<environment_context><cwd>/typed</cwd></environment_context>",
];

fn user(texts: &[&str]) -> Value {
    let blocks: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    json!({"role": "user", "content": blocks})
}

/// Claude Code's request beside its history.
fn beside(last: Value) -> Purpose {
    let marked = json!({"role": "assistant", "content": [{"cache_control": {}}]});
    purpose(&[CLAUDE], &json!({"tools": [{}], "messages": ["a", marked, last]}))
}

#[test]
fn a_title_is_auxiliary_whatever_prompt_it_quotes() {
    let lead = "Generate a title for this conversation:\n";
    for typed in TYPED {
        for (agent, messages) in [
            (OPENCODE, json!([user(&[lead, typed])])),
            (OPENCODE, json!([lead, typed])),
            (CLAUDE, json!([format!("<session>\n{typed}\n</session>")])),
            (PI, json!([format!("Name this session: {typed}")])),
            (DSH, json!([typed])),
        ] {
            let body = json!({"system": "You write titles.", "messages": messages});
            assert_eq!(purpose(&[agent], &body), Purpose::Auxiliary, "{agent} {body}");
        }
    }
}

#[test]
fn a_first_turn_without_tools_is_main_whatever_it_says() {
    for typed in TYPED {
        for (agent, system) in [(PI, "<cwd>/a</cwd>"), (OPENCODE, "Working directory: /a")] {
            assert_eq!(purpose(&[agent], &json!({"system": system, "messages": [typed]})), Purpose::Main);
        }
    }
}

#[test]
fn a_side_question_is_auxiliary_whatever_it_asks_or_reads() {
    let frame = "<system-reminder>This is a side question from the user. Answer it.</system-reminder>\n\n";
    for typed in TYPED {
        assert_eq!(beside(user(&[frame, typed])), Purpose::Auxiliary);
        assert_eq!(beside(user(&[&format!("{frame}{typed}")])), Purpose::Auxiliary);
        assert_eq!(beside(user(&[typed, "Suggest the next prompt."])), Purpose::Auxiliary);
        let result = json!({"role": "user", "content": [{"type": "tool_result", "content": typed}]});
        assert_eq!(beside(result), Purpose::Auxiliary);
    }
}

#[test]
fn a_summary_is_told_by_its_system_prompt_or_by_how_its_one_text_opens() {
    for (agent, system, text) in [
        (PI, "You are a context summarization assistant. Read.", "# Conversation\n[User]: hello"),
        (PI, "Be brief.", HISTORY),
        (OPENCODE, "You are a context summarization agent. Read.", "Summarise."),
        (OPENCODE, "Be brief.", &format!("Here is the conversation so far:\n\n{HISTORY}")),
    ] {
        let body = json!({"system": system, "messages": [text]});
        assert_eq!(purpose(&[agent], &body), Purpose::Compaction, "{body}");
    }
    for typed in TYPED {
        assert_eq!(beside(user(&[typed, "Respond with a <summary> block."])), Purpose::Compaction);
    }
}
