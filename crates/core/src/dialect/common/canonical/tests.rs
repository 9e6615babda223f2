//! Digests are stored, so the single pass must give those of the plain definition, which reads level by level.

use super::*;
use crate::wire::json::unescape;

fn as_written(hash: &mut Hasher, value: &Json) {
    if value.is_string() {
        return hash.text(&unescape(value.bytes()));
    }
    let members: Vec<_> =
        value.object().members().map(|(key, value)| (Some(key.clone()), value.clone())).collect();
    let (open, close) = match value.bytes()[0] {
        b'{' => (b"{", b"}"),
        b'[' => (b"[", b"]"),
        _ => return hash.syntax(value.bytes()),
    };
    hash.syntax(open);
    for (at, (key, value)) in
        members.into_iter().chain(value.elements().into_iter().map(|it| (None, it))).enumerate()
    {
        hash.syntax(&b","[..at.min(1)]);
        if let Some(key) = key {
            as_written(hash, &key);
            hash.syntax(b":");
        }
        as_written(hash, &value);
    }
    hash.syntax(close);
}

fn plain(hash: &mut Hasher, value: &Json, depth: u8) {
    if depth > 0 && value.is_array() {
        hash.syntax(b"[");
        for element in value.elements() {
            plain(hash, &element, depth - 1);
            hash.syntax(b",");
        }
        hash.syntax(b"]");
    } else if depth > 0 && value.is_object() {
        let object = value.object().without(&MARKERS);
        let mut members: Vec<_> =
            object.members().map(|(key, value)| (unescape(key.bytes()), value)).collect();
        members.sort_by(|a, b| a.0.cmp(&b.0));
        hash.syntax(b"{");
        for (key, value) in members {
            hash.text(&key);
            match plain_text(value).filter(|_| matches!(&*key, b"content" | b"output")) {
                Some(text) => as_written(hash, &text),
                None => plain(hash, value, if nests(&key) { depth - 1 } else { 0 }),
            }
        }
        hash.syntax(b"}");
    } else {
        as_written(hash, value);
    }
}

const MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

fn plain_text(content: &Json) -> Option<Json> {
    let [block] = &content.elements()[..] else { return None };
    let block = block.object().without(&MARKERS);
    let is_plain = TEXT_TYPES.iter().any(|kind| block.is("type", kind)) && block.members().count() == 2;
    block.get("text").filter(|text| is_plain && text.is_string()).cloned()
}

#[test]
fn the_single_pass_gives_the_digests_of_the_plain_definition() {
    let leaves = [r#""a\n\ud83d é""#, "-1.10e3", "null", "[ ]", "{}"];
    let wrappings = [
        "[@]",
        "[ @ , @ ]",
        r#"{"content":@}"#,
        r#"{ "role" : "user" , "c\u006fntent" : [ @ ] }"#,
        r#"{"type":"text","text":@,"cache_control":{"ttl":"1h"}}"#,
        r#"{"text":@,"type":"input_text","type":"text"}"#,
        r#"{"output":[{"text":@,"type":"output_text"}]}"#,
        r#"{"z":1,"input":{"b":@, "cache_control":true},"z":0}"#,
        r#"{"tools":[[[[[[@]]]]]]}"#,
    ];
    let mut texts = leaves.map(String::from).to_vec();
    for _ in 0..3 {
        texts = texts.iter().flat_map(|inner| wrappings.map(|outer| outer.replace('@', inner))).collect();
        for text in &texts {
            let (item, mut hash) = (Json::parse(text.clone().into()).unwrap(), Hasher::default());
            plain(&mut hash, &item, ENVELOPE_DEPTH);
            assert_eq!(digest(&item), hash.finish(), "{text}");
        }
    }
}
