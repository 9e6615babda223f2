//! `diff` on saved bodies.

use serde_json::{Value, json};
use sidewire_core::wire::json::Json;

use crate::common::{Gateway, Output};

async fn diff(before: impl AsRef<[u8]>, after: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    let home = Gateway::unstarted("");
    std::fs::write(home.file("a"), before).unwrap();
    std::fs::write(home.file("b"), after).unwrap();
    home.run(&[&["diff", "a", "b"], flags].concat()).await
}

async fn verdict(before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> Value {
    let output = diff(before, after, &["--json"]).await;
    let found: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    assert_eq!(output.code, Some(i32::from(found["prefix_kept"] == false)));
    found
}

#[tokio::test]
async fn every_saved_case_is_located() {
    let mut causes = Vec::new();
    let mut files: Vec<_> =
        std::fs::read_dir("tests/misses").unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    for file in files.iter().filter(|file| file.extension().unwrap() == "json") {
        let text = std::fs::read_to_string(file).unwrap();
        let (case, raw) =
            (serde_json::from_str::<Value>(&text).unwrap(), Json::parse(text.into()).unwrap().object());
        let found = verdict(raw.get("before").unwrap().bytes(), raw.get("after").unwrap().bytes()).await;
        for key in ["prefix_kept", "section", "index"] {
            assert_eq!(found[key], case["expect"][key], "{file:?}: {found}");
        }
        assert_eq!(found["api"], case["api"]);
        causes.push(found["cause"].as_str().unwrap_or("-").to_owned());
    }
    let expected = "system_text model pruning - - - system_text options lookback tools_added replay routing \
        tools_removed options tools_reordered attribution";
    assert_eq!(causes.join(" "), expected);
}

const MESSAGES: &str = r#"{"model":"claude-opus-5-5","max_tokens":9,"thinking":{"type":"adaptive"},
"tools":[{"name":"read","description":"Reads","input_schema":{"a":1,"b":2}},{"name":"grep","input_schema":{}}],
"system":[{"type":"text","text":"x-anthropic-billing-header: cch=111;"},{"type":"text","text":"Contents of CLAUDE.md: tabs # currentDate Monday"}],
"messages":[{"role":"user","content":[{"type":"text","text":"first"},{"type":"image","source":{"data":"AAAAAAAAAAAAAAAA"}}]},
{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"tool_use","id":"t","name":"read","input":{"x":1,"y":2}}]},
{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"a long result"}]},
{"role":"assistant","content":"done"},{"role":"user","content":"last"}]}"#;

const RESPONSES: &str = r#"{"model":"gpt-6-sol","prompt_cache_key":"k1","text":{"verbosity":"low"},"input":[
{"type":"additional_tools","tools":[{"name":"read"},{"name":"grep"}]},{"role":"developer","content":"On Monday"},
{"role":"user","content":"first"},{"type":"reasoning","encrypted_content":"e"},
{"type":"function_call","id":"fc_1","call_id":"c","name":"read","arguments":"{\"x\":1,\"y\":2}"},
{"type":"function_call_output","call_id":"c","output":"result"},{"role":"user","content":"last"}]}"#;

#[tokio::test]
async fn each_kind_of_change_is_named_and_harmless_ones_pass() {
    for (body, old, new, expected) in [
        (MESSAGES, "Reads", "Reads a file", "tools_changed tools 0"),
        (MESSAGES, r#""a":1,"b":2"#, r#""b":2,"a":1"#, "key_order tools 0"),
        (MESSAGES, r#",{"name":"grep","input_schema":{}}"#, "", "tools_removed tools 1"),
        (MESSAGES, r#"{"name":"grep""#, r#"{"name":"mcp"},{"name":"grep""#, "tools_added tools 1"),
        (
            MESSAGES,
            r#"{"name":"grep""#,
            r#"{"name":"mcp","defer_loading":true},{"name":"grep""#,
            "null none null",
        ),
        (MESSAGES, "cch=111", "cch=222", "null none null"),
        (&MESSAGES.replace("claude-opus-5-5", "kimi"), "cch=111", "cch=222", "attribution system 0"),
        (MESSAGES, "tabs", "spaces", "instructions system 1"),
        (MESSAGES, "Monday", "Tuesday", "system_text system 1"),
        (&MESSAGES.replace("CLAUDE.md:", "CLAUDE.md files say"), "tabs", "spaces", "system_text system 1"),
        (
            MESSAGES,
            r#""content":"last""#,
            r#""content":[{"type":"text","text":"last"},{"type":"text","text":"and more"}]"#,
            "null none null",
        ),
        (MESSAGES, "adaptive", "disabled", "options options null"),
        (MESSAGES, r#""max_tokens":9"#, r#""tool_choice":{"type":"none"}"#, "options options null"),
        (MESSAGES, r#""max_tokens":9"#, r#""output_config":{"effort":"high"}"#, "null none null"),
        (
            MESSAGES,
            r#""image","source":{"data":"AAAAAAAAAAAAAAAA"}"#,
            r#""text","text":"(gone)""#,
            "pruning history 0",
        ),
        (MESSAGES, r#"{"type":"thinking","thinking":"hm"},"#, "", "replay history 1"),
        (MESSAGES, r#""x":1,"y":2"#, r#""y":2,"x":1"#, "key_order history 1"),
        (MESSAGES, "a long result", "…", "pruning history 2"),
        (MESSAGES, "last", "another", "rewind history 4"),
        (
            MESSAGES,
            r#""content":"last""#,
            r#""content":[{"text":"l\u0061st","type":"text"}]"#,
            "null none null",
        ),
        (
            RESPONSES,
            r#"{"name":"read"},{"name":"grep"}"#,
            r#"{"name":"grep"},{"name":"read"}"#,
            "tools_reordered tools 0",
        ),
        (RESPONSES, "Monday", "Tuesday", "system_text history 1"),
        (RESPONSES, "low", "high", "options options null"),
        (RESPONSES, "k1", "k2", "routing routing null"),
        (RESPONSES, r#""input""#, r#""tool_choice":"none","input""#, "null none null"),
        (RESPONSES, r#"{"type":"reasoning","encrypted_content":"e"},"#, "", "replay history 3"),
        (RESPONSES, r#"{"role":"user","content":"first"},"#, "", "pruning history 2"),
        (RESPONSES, r#"\"x\":1,\"y\":2"#, r#"\"y\":2,\"x\":1"#, "key_order history 4"),
        (RESPONSES, r#""id":"fc_1","#, "", "null none null"),
    ] {
        assert!(body.contains(old), "{old}");
        let found = verdict(body, body.replace(old, new)).await;
        let said = format!("{} {} {}", found["cause"], found["section"], found["index"]).replace('"', "");
        assert_eq!(said, expected, "{old}");
    }
}

#[tokio::test]
async fn the_change_is_shown_as_inert_text() {
    let shown = diff(MESSAGES, MESSAGES.replace("Monday", r"\u001b[2Jé\nMoonday"), &[]).await.stdout;
    assert!(shown.contains("system block 1\n") && shown.contains("currentDate [2Jé↵Moonday\n"), "{shown}");
    let excerpt = json!({"lead": "On ", "removed": "Monday", "added": "Moonday", "trail": ""});
    assert_eq!(verdict(RESPONSES, RESPONSES.replace("Monday", "Moonday")).await["excerpt"], excerpt);
}

#[tokio::test]
async fn an_excerpt_of_json_shows_the_change_and_not_how_each_side_was_saved() {
    let after =
        MESSAGES.replace("Reads", r"R\u0065ads").replace(r#""a":1,"b":2"#, "\n  \"a\": 1,\n  \"b\": 3");
    let excerpt = verdict(MESSAGES, after).await["excerpt"].take();
    assert_eq!([&excerpt["removed"], &excerpt["added"]], ["2", "3"]);
}

#[tokio::test]
async fn files_are_read_as_people_save_them_or_refused_with_the_cause() {
    assert_eq!(
        verdict(format!("\u{feff}{}\r\n", MESSAGES.replace('\n', "\r\n")), MESSAGES).await["prefix_kept"],
        true
    );
    for (bad, words) in [
        (&b""[..], "it is empty"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (b"{\n\"messages\": [,]}", "on line 2"),
        (b"```json\n{}", "found \"```json\""),
        (b"{\"input\":", "found its end"),
        (br#"{"input": [], "conversation": "c"}"#, "compare whole requests"),
        (b"[]", "not one JSON object"),
        (b"{}", "no `messages`, `input` or `contents`"),
        (br#"{"messages": 1}"#, "no `messages` list"),
        (br#"{"input": [], "previous_response_id": "r"}"#, "compare whole requests"),
        (RESPONSES.as_bytes(), "different APIs"),
    ] {
        let output = diff(MESSAGES, bad, &[]).await;
        output.failed_with(words);
        assert_eq!(output.code, Some(2));
    }
    assert_eq!(Gateway::unstarted("").run(&["diff", "gone", "too"]).await.code, Some(2));
}
