//! The model that answers when there is no script. Directives in the user's text steer it.

use std::collections::HashSet;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value, json};

use crate::json::Json;
use crate::prompt::{Api, Prompt};
use crate::stage::deltas;
use crate::turn::Turn;

const SENTENCE: &str = "This is a simulated reply.";
const SLOW_DURATION: Duration = Duration::from_secs(8);
const FACT: &str = "code word";

impl Turn {
    /// What the model does without a script, for a script that changes only some turns or their delivery.
    pub fn unscripted(prompt: &Prompt) -> Self {
        answer(prompt)
    }
}

pub(crate) fn answer(prompt: &Prompt) -> Turn {
    let turn = if prompt.compacts {
        Turn::text([SENTENCE].into_iter().chain(facts(&prompt.text)).collect::<Vec<_>>().join(" "))
    } else if prompt.api == Some(Api::Responses) && prompt.tools == ["web_search"] {
        speech(&prompt.last_user_text).with_search(&["https://example.com/a", "https://example.org/b"])
    } else if prompt.schema.is_set() {
        Turn::text(instance(&prompt.schema).to_string())
    } else {
        next_call(prompt).or_else(|| recall(prompt)).unwrap_or_else(|| speech(&prompt.last_user_text))
    };
    if prompt.thinking { turn.with_thinking("Working out the next step.") } else { turn }
}

/// The statements in `text` that speak of a code word, each once.
fn facts(text: &str) -> Vec<&str> {
    let mut seen = HashSet::new();
    let is_fact = |sentence: &&str| !sentence.ends_with('?') && is_about_facts(sentence);
    sentences(text).filter(is_fact).filter(|fact| seen.insert(*fact)).collect()
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(['.', '?', '!', '\n']).map(str::trim)
}

fn is_about_facts(sentence: &str) -> bool {
    sentence.to_lowercase().contains(FACT)
}

fn recall(prompt: &Prompt) -> Option<Turn> {
    sentences(&prompt.last_user_text).find(|it| it.ends_with('?') && is_about_facts(it))?;
    let known = facts(&prompt.text);
    Some(Turn::text(if known.is_empty() { "I do not know.".into() } else { known.join(" ") }))
}

fn speech(request: &str) -> Turn {
    let said = request.rsplit_once("[[say ").and_then(|(_, rest)| rest.split_once("]]"));
    let said = said.map(|(text, _)| text).filter(|text| !text.is_empty());
    if !request.contains("[[slow]]") {
        return Turn::text(said.unwrap_or(SENTENCE));
    }
    let text = said.map_or_else(|| [SENTENCE; 8].join(" "), str::to_owned);
    let pause = SLOW_DURATION.div_f64(deltas(&text).len() as f64);
    Turn::text(text).paced(pause)
}

fn next_call(prompt: &Prompt) -> Option<Turn> {
    let (name, input) = prompt
        .last_user_text
        .split("[[call ")
        .skip(1)
        .filter_map(directive)
        .filter(|(name, _)| prompt.tools.iter().any(|tool| tool == name))
        .nth(prompt.rounds)?;
    Some(if prompt.custom_tools.contains(name) {
        Turn::custom_call(name, serde_json::from_str::<String>(&input).unwrap_or(input))
    } else {
        Turn::call(name, input)
    })
}

/// Splits `NAME INPUT]]…`. JSON input may itself contain `]]`.
fn directive(text: &str) -> Option<(&str, String)> {
    let (name, rest) = text.split_at(text.find([' ', ']'])?);
    let rest = rest.trim_start();
    // `opencode run` escapes the quotes in its arguments.
    let input = leading_json(rest).or_else(|| leading_json(&rest.replace("\\\"", "\"")));
    match input {
        Some(input) => Some((name, input)),
        None => match rest.split_once("]]")?.0 {
            "" => Some((name, "{}".to_owned())),
            raw => Some((name, raw.to_owned())),
        },
    }
}

fn leading_json(text: &str) -> Option<String> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (json, rest) = text.split_at(values.byte_offset());
    rest.trim_start().starts_with("]]").then(|| json.to_owned())
}

/// A small value of the type that `schema` describes.
fn instance(schema: &Json) -> Value {
    if let Some(choice) = schema["enum"].items().first() {
        return choice.unordered();
    }
    if let Some(variant) = schema["anyOf"].items().first() {
        return instance(variant);
    }
    match schema["type"].items().first().unwrap_or(&schema["type"]).str().to_lowercase().as_str() {
        "string" => json!("Simulated"),
        "integer" | "number" => json!(schema["minimum"].as_u64().unwrap_or(0)),
        "boolean" => json!(false),
        "null" => Value::Null,
        "array" => json!([instance(&schema["items"])]),
        _ => {
            let properties = schema["properties"].fields().iter();
            Value::Object(properties.map(|(name, schema)| (name.clone(), instance(schema))).collect())
        }
    }
}
