//! A record in the `gen_ai` conventions. It leaves out what names the user's files: the directory, and a miss's place.

use std::time::SystemTime;

use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue, Value};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator, SpanData};
use sidewire_api::Row;
use sidewire_core::record::Record;

const OPERATION: &str = "chat";

pub fn of(record: &Record) -> SpanData {
    let (row, ids) = (record.row(), RandomIdGenerator::default());
    let start_time = SystemTime::try_from(row.time).unwrap_or(SystemTime::UNIX_EPOCH);
    let error =
        row.error.clone().or_else(|| row.status.filter(|status| *status >= 400).map(|it| it.to_string()));
    let context =
        SpanContext::new(ids.new_trace_id(), ids.new_span_id(), TraceFlags::SAMPLED, false, TraceState::NONE);
    let requested = row.requested_model.as_ref().or(row.model.as_ref());
    SpanData {
        span_context: context,
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Client,
        name: requested.map_or(OPERATION.into(), |model| format!("{OPERATION} {model}").into()),
        start_time,
        end_time: start_time + record.duration,
        status: error.clone().map_or(Status::Unset, Status::error),
        attributes: attributes(row, error),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        instrumentation_scope: InstrumentationScope::builder("sidewire").build(),
    }
}

fn attributes(row: Row, error: Option<String>) -> Vec<KeyValue> {
    let text = |text: Option<String>| text.map(Value::from);
    let count = |count: Option<u64>| count.map(|count| Value::I64(count.try_into().unwrap_or(i64::MAX)));
    let (usage, miss, is_billed) = (row.usage, row.miss.as_ref(), row.subscription.is_none());
    // Under names of their own, so that no dashboard sums a subscription's dollars with billed ones.
    let dollars = |billed, subscription, amount: Option<f64>| {
        (if is_billed { billed } else { subscription }, amount.map(Value::F64))
    };
    let provider = match row.provider.as_deref() {
        Some("chatgpt") => "openai",
        Some("gemini") => "gcp.gemini",
        Some("mistral") => "mistral_ai",
        Some("xai") => "x_ai",
        known => known.unwrap_or(&row.route),
    };
    let all = [
        ("gen_ai.operation.name", Some(OPERATION.into())),
        ("gen_ai.provider.name", text(Some(provider.into()))),
        ("gen_ai.request.model", text(row.requested_model.or(row.model.clone()))),
        ("gen_ai.response.model", text(row.model.filter(|_| usage.is_some() || error.is_none()))),
        ("gen_ai.conversation.id", text(row.session.or(row.conversation.clone()))),
        ("gen_ai.agent.name", text(row.agent)),
        // The conventions count cached tokens in the input.
        ("gen_ai.usage.input_tokens", count(usage.map(|usage| usage.prompt()))),
        ("gen_ai.usage.output_tokens", count(usage.map(|usage| usage.output))),
        ("gen_ai.usage.cache_read.input_tokens", count(usage.map(|usage| usage.cache_read))),
        ("gen_ai.usage.cache_creation.input_tokens", count(usage.map(|usage| usage.cache_write))),
        ("http.response.status_code", count(row.status.map(Into::into))),
        ("error.type", text(error)),
        ("sidewire.route", text(Some(row.route))),
        ("sidewire.conversation", text(row.conversation)),
        ("sidewire.purpose", text(Some(row.purpose))),
        ("sidewire.subscription", text(row.subscription)),
        ("sidewire.estimated", row.estimated.then_some(Value::Bool(true))),
        ("sidewire.miss.cause", text(miss.map(|miss| miss.finding.cause.clone()))),
        ("sidewire.miss.lost_tokens", count(miss.map(|miss| miss.lost_tokens))),
        dollars("sidewire.cost_usd", "sidewire.subscription_usd", row.cost_usd),
        dollars("sidewire.lost_usd", "sidewire.subscription_lost_usd", miss.and_then(|miss| miss.lost_usd)),
    ];
    all.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?))).collect()
}
