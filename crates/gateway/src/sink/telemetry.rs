//! A span for each model request, sent to the user's OpenTelemetry collector.
//!
//! The SDK batches and retries on a thread of its own, which exists only while a collector is configured. The `OTEL_*`
//! variables are those of whichever shell started the gateway, and are meant for its agent: they choose neither where
//! spans go nor with which headers.

mod collector;
mod span;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanProcessor};
use sidewire_api::Egress;
use sidewire_core::record::Record;
use sidewire_core::settings::{self, Settings};
use tokio::runtime::Handle;

use self::collector::Collector;
use super::Sink;
use crate::sync::lock;

const QUEUE: usize = 4096;
const BATCH: usize = 512;
const DELAY: Duration = Duration::from_secs(2);
/// How long an ending gateway waits for its last spans to be taken.
const LAST_SPANS: Duration = Duration::from_secs(2);

pub struct Telemetry {
    egress: Arc<Egress>,
    runtime: Handle,
    pipeline: Mutex<Option<Pipeline>>,
}

struct Pipeline {
    settings: settings::Telemetry,
    /// `None` if it could not be built.
    processor: Option<BatchSpanProcessor>,
    /// Why the last export failed.
    fault: Arc<Mutex<Option<String>>>,
}

impl Sink for Telemetry {
    fn count(&self, record: &Record, settings: &Settings) {
        let (mut pipeline, wanted) = (lock(&self.pipeline), settings.opentelemetry.as_ref());
        if let Some(outdated) = pipeline.take_if(|pipeline| Some(&pipeline.settings) != wanted) {
            self.runtime.spawn_blocking(|| outdated.close());
        }
        if let Some(wanted) = wanted.filter(|_| record.api.is_some() || record.model.is_some())
            && let Some(processor) = &pipeline.get_or_insert_with(|| self.open(wanted)).processor
        {
            processor.on_end(span::of(record));
        }
    }
}

impl Telemetry {
    pub fn new(egress: Arc<Egress>) -> Self {
        Self { egress, runtime: Handle::current(), pipeline: Mutex::default() }
    }

    /// Sends what is queued.
    pub async fn close(&self) {
        let Some(pipeline) = lock(&self.pipeline).take() else { return };
        let _ = self.runtime.spawn_blocking(|| pipeline.close()).await;
    }

    pub fn problem(&self) -> Option<String> {
        let fault = lock(&lock(&self.pipeline).as_ref()?.fault).clone()?;
        Some(format!(
            "spans are lost, because the OpenTelemetry collector {fault}; check [opentelemetry] in config.toml"
        ))
    }

    fn open(&self, settings: &settings::Telemetry) -> Pipeline {
        let collector = Collector::new(settings.headers.clone(), self.egress.clone(), self.runtime.clone());
        let fault = collector.fault.clone();
        let exporter = SpanExporter::builder().with_http().with_http_client(collector);
        let exporter = exporter.with_protocol(Protocol::HttpBinary).with_endpoint(&settings.endpoint).build();
        let exporter =
            exporter.inspect_err(|error| *lock(&fault) = Some(format!("cannot be set up ({error})")));
        let processor = exporter.ok().map(|exporter| {
            let batches =
                BatchConfigBuilder::default().with_max_queue_size(QUEUE).with_max_export_batch_size(BATCH);
            let batches = batches.with_scheduled_delay(DELAY).build();
            let mut processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches).build();
            let own = [("service.name", "sidewire"), ("service.version", env!("CARGO_PKG_VERSION"))];
            let given = settings.resource.clone().into_iter().map(|(key, value)| KeyValue::new(key, value));
            let attributes = own.into_iter().map(|(key, value)| KeyValue::new(key, value)).chain(given);
            processor.set_resource(&Resource::builder_empty().with_attributes(attributes).build());
            processor
        });
        Pipeline { settings: settings.clone(), processor, fault }
    }
}

impl Pipeline {
    fn close(self) {
        if let Some(Err(error)) = self.processor.map(|processor| processor.shutdown_with_timeout(LAST_SPANS))
        {
            tracing::warn!("the last spans may not have reached the OpenTelemetry collector: {error}");
        }
    }
}
