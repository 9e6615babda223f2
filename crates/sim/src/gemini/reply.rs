//! Encodes a turn as a reply and as the replies that make up its stream.

use serde_json::{Value, json};

use super::{Site, is_gemini_3, signature};
use crate::seal::digest;
use crate::stage::{Answer, Event, Reply, deltas};

/// A count of zero is left out.
fn usage(answer: &Answer, site: Site, is_final: bool) -> Value {
    let mut report = match site {
        Site::Api => json!({"serviceTier": answer.body["serviceTier"].as_str().unwrap_or("standard")}),
        Site::Vertex | Site::CodeAssist => json!({"trafficType": "ON_DEMAND"}),
    };
    if site != Site::Api && !is_final {
        return report;
    }
    let (usage, thoughts) = (answer.bill.usage, answer.turn.thinking_tokens());
    let said = if is_final { usage.output - thoughts } else { (usage.output - thoughts).min(1) };
    let counts = [
        ("promptTokenCount", usage.prompt(), Some("promptTokensDetails")),
        ("cachedContentTokenCount", usage.cache_read, Some("cacheTokensDetails")),
        ("candidatesTokenCount", said, (site != Site::Api).then_some("candidatesTokensDetails")),
        ("thoughtsTokenCount", thoughts, None),
        ("totalTokenCount", usage.prompt() + said + thoughts, None),
    ];
    for (name, count, details) in counts.into_iter().filter(|(_, count, _)| *count > 0) {
        report[name] = count.into();
        if let Some(details) = details {
            report[details] = json!([{"modality": "TEXT", "tokenCount": count}]);
        }
    }
    report
}

/// The first call is signed. Gemini 3 also signs a reply without calls, at its end.
fn parts(answer: &Answer, site: Site, streams: bool) -> Vec<Value> {
    let Answer { id, turn, body, reading, .. } = answer;
    let (is_new, signature) = (is_gemini_3(&reading.prompt.model), signature::issue(&reading.seal, id));
    let shows_thoughts = body["generationConfig"]["thinkingConfig"]["includeThoughts"].is_true();
    let thought =
        turn.thinking.iter().filter(|_| shows_thoughts).map(|text| json!({"text": text, "thought": true}));
    let texts = if streams { deltas(&turn.text) } else { vec![turn.text.clone()] };
    let texts = texts.into_iter().filter(|text| !text.is_empty()).map(|text| json!({"text": text}));
    let mut parts: Vec<_> = thought.chain(texts).collect();
    for (index, call) in turn.calls.iter().enumerate() {
        let args = serde_json::from_str(&call.input).ok().filter(|_| !call.custom);
        let args = args.unwrap_or_else(|| json!({"input": call.input}));
        let mut part = json!({"functionCall": {"name": call.name, "args": args}});
        if is_new && site == Site::Api {
            part["functionCall"]["id"] = digest(format!("{id}{index}"))[..8].into();
        }
        if index == 0 && (is_new || reading.prompt.thinking) {
            part["thoughtSignature"] = signature.as_str().into();
        }
        parts.push(part);
    }
    if is_new && streams {
        parts.push(json!({"text": ""}));
    }
    if let Some(last) = parts.last_mut().filter(|_| is_new && turn.calls.is_empty()) {
        last["thoughtSignature"] = signature.into();
    }
    parts
}

fn envelope(answer: &Answer, site: Site, parts: &[Value], is_final: bool) -> Value {
    let mut candidate = json!({"content": {"role": "model"}});
    if !parts.is_empty() {
        candidate["content"]["parts"] = parts.into();
    }
    if is_final {
        candidate["finishReason"] = if answer.turn.truncated { "MAX_TOKENS" } else { "STOP" }.into();
        if site == Site::Api && parts.iter().any(|part| part["functionCall"].is_object()) {
            candidate["finishMessage"] = "Model generated function call(s).".into();
        }
    }
    let mut reply = json!({
        "candidates": [candidate], "usageMetadata": usage(answer, site, is_final),
        "modelVersion": answer.reading.prompt.model, "responseId": answer.id,
    });
    match site {
        Site::Api => reply["candidates"][0]["index"] = 0.into(),
        Site::Vertex | Site::CodeAssist => reply["createTime"] = "2026-01-01T00:00:00.000000Z".into(),
    }
    if site == Site::CodeAssist { json!({"response": reply, "traceId": digest(answer.id)}) } else { reply }
}

pub(crate) fn reply(answer: &Answer, site: Site) -> Reply {
    let streamed = parts(answer, site, true);
    let event = |(index, part): (usize, &[Value])| Event {
        is_text: part[0]["thought"].is_null()
            && part[0]["text"].as_str().is_some_and(|text| !text.is_empty()),
        ..Event::new(envelope(answer, site, part, index + 1 == streamed.len()))
    };
    let mut events: Vec<_> = streamed.chunks(1).enumerate().map(event).collect();
    let whole = envelope(answer, site, &parts(answer, site, false), true);
    if events.is_empty() {
        events.push(Event::new(whole.clone()));
    }
    Reply { events, whole }
}
