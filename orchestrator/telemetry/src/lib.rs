//! Sends spans and metrics to an OpenTelemetry collector, as the standard `OTEL_*` variables ask.
//!
//! Nothing here waits for the collector but [`stop`]. Threads of their own do the sending, and drop what does not
//! fit in their queues.

mod settings;
mod span;

use std::{
    sync::{OnceLock, mpsc},
    thread,
    time::Duration,
};

use opentelemetry::metrics::{Meter, MeterProvider};
pub use opentelemetry::{KeyValue, metrics};
use opentelemetry_otlp::{ExporterBuildError, MetricExporter};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider};

use crate::span::Tracer;
pub use crate::{
    settings::{Signal, destination},
    span::{Span, is_tracing, trace_run},
};

/// How long a process that is done waits for its last spans and metrics to be taken.
const FAREWELL: Duration = Duration::from_millis(500);

static TRACER: OnceLock<Tracer> = OnceLock::new();
static METERS: OnceLock<SdkMeterProvider> = OnceLock::new();

/// Starts the exporters that the environment asks for. One that cannot be started costs only a warning.
///
/// The process must have chosen rustls's cryptography.
pub fn start(default_service: &str) {
    let start = |signal: Signal, build: fn(Resource) -> Result<(), ExporterBuildError>| {
        let started = destination(signal).and_then(|destination| match destination {
            Some(_) => {
                build(settings::resource(default_service)).map_err(|error| error.to_string())
            }
            None => Ok(()),
        });
        if let Err(problem) = started {
            tracing::warn!("{} are not exported: {problem}", signal.name());
        }
    };
    start(Signal::Traces, |resource| {
        let _ = TRACER.set(Tracer::new(&resource)?);
        Ok(())
    });
    start(Signal::Metrics, |resource| {
        let exporter = MetricExporter::builder().with_http().build()?;
        let _ = METERS.set(
            SdkMeterProvider::builder()
                .with_periodic_exporter(exporter)
                .with_resource(resource)
                .build(),
        );
        Ok(())
    });
}

/// Sends what is left, unless the collector takes longer than half a second.
pub fn stop() {
    let (sender, all_sent) = mpsc::channel::<()>();
    let flush = |flush: Box<dyn FnOnce() + Send>| {
        let sender = sender.clone();
        thread::spawn(move || (flush(), drop(sender)));
    };
    if let Some(tracer) = TRACER.get() {
        flush(Box::new(|| tracer.flush()));
    }
    if let Some(meters) = METERS.get() {
        flush(Box::new(|| drop(meters.shutdown())));
    }
    drop(sender);
    let _ = all_sent.recv_timeout(FAREWELL);
}

/// `None` unless metrics are exported.
pub fn meter() -> Option<Meter> {
    METERS.get().map(|meters| meters.meter("millrace"))
}
