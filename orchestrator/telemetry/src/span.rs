//! No one process need see both ends of a run, so spans are not opened and closed. Each is built
//! whole when it ends, with an id derived from the run's stored state.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use millrace_engine::trace::{RunTrace, TraceParent};
use millrace_pipeline::ids::RunId;
use opentelemetry::{
    Context, InstrumentationScope, KeyValue,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceState},
};
use opentelemetry_otlp::ExporterBuildError;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{
        BatchConfigBuilder, BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData,
        SpanExporter, SpanProcessor,
    },
};

pub(crate) static TRACER: OnceLock<Tracer> = OnceLock::new();

/// The standard's default of 2,048 is less than one sweep can end in a second.
const QUEUE_SPANS: usize = 65_536;

pub struct Span {
    pub id: TraceParent,
    pub parent: Option<TraceParent>,
    pub name: String,
    pub start: SystemTime,
    pub end: SystemTime,
    pub attributes: Vec<KeyValue>,
    pub error: Option<String>,
}

pub(crate) struct Tracer {
    processor: BatchSpanProcessor,
    sampler: Box<dyn ShouldSample>,
}

/// Whether this process exports spans.
pub fn is_tracing() -> bool {
    TRACER.get().is_some()
}

/// Decides, once for all its spans, whether a new run is recorded.
pub fn trace_run(run: RunId, submitter: Option<TraceParent>) -> Option<RunTrace> {
    let Some(tracer) = TRACER.get() else {
        return submitter.map(RunTrace::Relayed);
    };
    let context =
        submitter.map(|parent| Context::new().with_remote_span_context(span_context(parent)));
    // Samplers go by the low half of the id, whose top bits are not random in a UUID.
    let trace = submitter.map_or(run.0.as_u128().swap_bytes(), |parent| parent.trace);
    let kind = SpanKind::Internal;
    let sampler = &tracer.sampler;
    let sampled = sampler.should_sample(context.as_ref(), trace.into(), "run", &kind, &[], &[]);
    if sampled.decision == SamplingDecision::RecordAndSample {
        return Some(RunTrace::Recorded { parent: submitter });
    }
    let mut parent = submitter?;
    parent.sampled = false;
    Some(RunTrace::Relayed(parent))
}

impl Span {
    /// Queues the span, if this process exports any.
    pub fn send(self) {
        let Some(tracer) = TRACER.get() else { return };
        tracer.processor.on_end(SpanData {
            span_context: span_context(self.id),
            parent_span_id: self
                .parent
                .map_or(SpanId::INVALID, |parent| parent.span.into()),
            parent_span_is_remote: false,
            span_kind: SpanKind::Internal,
            name: self.name.into(),
            start_time: self.start,
            end_time: self.end.max(self.start),
            attributes: self.attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: self.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: InstrumentationScope::builder("millrace").build(),
        });
    }
}

impl Tracer {
    pub(crate) fn new(resource: &Resource) -> Result<Self, ExporterBuildError> {
        let inner = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .build()?;
        let mut batches = BatchConfigBuilder::default();
        if std::env::var_os("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUE_SPANS);
        }
        let exporter = WarnOnce {
            inner,
            is_failing: AtomicBool::new(false),
        };
        let mut processor = BatchSpanProcessor::builder(exporter)
            .with_batch_config(batches.build())
            .build();
        processor.set_resource(resource);
        Ok(Self {
            processor,
            sampler: Config::default().sampler,
        })
    }

    pub(crate) fn flush(&self) {
        let _ = self.processor.force_flush();
    }
}

fn span_context(span: TraceParent) -> SpanContext {
    let flags = TraceFlags::default().with_sampled(span.sampled);
    SpanContext::new(
        span.trace.into(),
        span.span.into(),
        flags,
        false,
        TraceState::NONE,
    )
}

/// Says once for each outage that spans are being lost.
#[derive(Debug)]
struct WarnOnce<E> {
    inner: E,
    is_failing: AtomicBool,
}

impl<E: SpanExporter> SpanExporter for WarnOnce<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.inner.export(batch).await;
        let was_failing = self.is_failing.swap(result.is_err(), Ordering::Relaxed);
        if !was_failing && let Err(error) = &result {
            tracing::warn!(
                "spans are dropped until the OpenTelemetry collector takes them again: {error}"
            );
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}
