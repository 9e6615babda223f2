//! A predecessor changes the work of parsing, never its result.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use sidewire_core::dialect::Api;
use sidewire_core::dialect::request::Request;

use crate::wire::{bytes, request, seeded};

const ITEMS: &[&str] = &[
    r#"{"role":"user","content":"a"}"#,
    r#"{"role":"user","content":"ab"}"#,
    r#"{ "role" : "user", "content" : "a" }"#,
    r#"{"role":"user","content":[{"type":"text","text":"a"}]}"#,
    r#"{"role":"user","content":[{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}]}"#,
    r#"{"role":"user","role":"assistant","content":"\ud83d"}"#,
    r#"{"type":"text","text":"a"}"#,
    r#"{"\udc00":1e400,"type":"configuration_update"}"#,
    r#""a""#,
    r#""a\"""#,
    "[]",
    "1",
    "12",
    "null",
];
const KEYS: &[&str] = &["messages", "input", "tools", "system", "instructions", r"m\u0065ssages", "model"];

type Members = Vec<(&'static str, Vec<&'static str>)>;

fn members() -> impl Strategy<Value = Members> {
    vec((select(KEYS), vec(select(ITEMS), 0..7)), 2..7)
}

fn render(members: &Members, space: &str) -> String {
    let member = |(key, items): &(&str, Vec<&str>)| match items[..] {
        [bare] => format!("\"{key}\":{space}{bare}"),
        _ => format!("\"{key}\"{space}:[{space}{}]", items.join(&format!("{space},{space}"))),
    };
    format!("{{{}}}{space}", members.iter().map(member).collect::<Vec<_>>().join(","))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn parsing_after_any_predecessor_equals_plain_parsing(
        api in select(&[Api::Messages, Api::Responses, Api::Chat][..]),
        history in vec(select(ITEMS), 2..9),
        mut before in members(),
        unrelated in members(),
        edits in vec(any::<(Index, Index, u8)>(), 0..5),
        space in select(&["", " ", "\r\n\t"][..]),
        damage in any::<Index>(),
    ) {
        before.push((if api == Api::Responses { "input" } else { "messages" }, history));
        let predecessor = request(api, render(&before, ""));
        let mut after = before;
        for (list, at, how) in edits {
            let items = &mut list.get_mut(&mut after).1;
            let at = at.index(items.len() + 1);
            let replaced = at..items.len().min(at + usize::from(how & 1));
            items.splice(replaced, (how & 2 == 0).then_some(ITEMS[usize::from(how >> 2) % ITEMS.len()]));
        }
        let edited = render(&after, space);
        let mut damaged = edited.clone();
        damaged.remove(damage.index(edited.len()));
        for body in [edited, damaged, render(&unrelated, space)].map(bytes) {
            prop_assert_eq!(Request::parse(api, &body, Some(&predecessor)), Request::parse(api, &body, None));
        }
    }
}

#[test]
fn a_body_is_split_into_its_own_bytes() {
    let parsed = request(Api::Chat, format!("{{\"messages\": [ {} ,\n{} ]}}", ITEMS[2], ITEMS[5]));
    let items: Vec<_> = parsed.history.iter().map(|item| item.json.bytes().clone()).collect();
    assert_eq!(items, [ITEMS[2], ITEMS[5]]);
}

#[test]
fn the_manifest_counts_instructions_and_tools_wherever_they_stand() {
    let body = r#"{"instructions":"Be brief","input":[
        {"type":"additional_tools","tools":[{"type":"function","name":"a"},{"type":"function","name":"b"}]},
        {"role":"developer","content":"Be kind"},{"role":"user","content":"Hello"}]}"#;
    let counts = request(Api::Responses, body.to_owned()).manifest().map(|it| (it.name, it.count));
    assert_eq!(counts, [("options", 0), ("tools", 2), ("system", 2), ("history", 1)]);
}

#[test]
fn a_body_that_is_no_request_is_refused_with_the_reason() {
    let reason = |body| Request::parse(Api::Chat, &bytes(body), None).unwrap_err().to_string();
    assert_eq!(reason(r#"{"model":"m"}"#), "it has no `messages` list");
    assert_eq!(reason(r#"{"messages":[1,]}"#), "it is not a JSON object: expected a JSON value at byte 15");
    assert_eq!(reason(""), "it is not a JSON object: expected an object at byte 0");
}
