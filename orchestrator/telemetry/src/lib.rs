//! Sends spans and metrics to an OpenTelemetry collector, as the standard `OTEL_*` variables ask.
//!
//! Nothing here waits for the collector but [`stop`]. Threads of their own do the sending, and drop
//! what does not fit in their queues. Start at [`start`], then `span.rs`.

mod settings;
mod span;

use std::{
    error::Error,
    sync::{OnceLock, mpsc},
    thread,
    time::Duration,
};

use opentelemetry::metrics::{Meter, MeterProvider};
pub use opentelemetry::{KeyValue, metrics};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::metrics::SdkMeterProvider;

use crate::span::{TRACER, Tracer};
pub use crate::{
    settings::{Signal, destination},
    span::{Span, is_tracing, trace_run},
};

/// How long a process that is done waits for its last spans and metrics to be taken.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

static METERS: OnceLock<SdkMeterProvider> = OnceLock::new();

/// Starts the exporters that the environment asks for. One that cannot be started costs only a
/// warning.
///
/// The process must have chosen rustls's cryptography.
pub fn start(default_service: &str) {
    for signal in [Signal::Traces, Signal::Metrics] {
        if let Err(problem) = start_exporter(signal, default_service) {
            tracing::warn!("{} are not exported: {problem}", signal.name());
        }
    }
}

fn start_exporter(signal: Signal, default_service: &str) -> Result<(), Box<dyn Error>> {
    if destination(signal)?.is_none() {
        return Ok(());
    }
    let resource = settings::resource(default_service);
    match signal {
        Signal::Traces => drop(TRACER.set(Tracer::new(&resource)?)),
        Signal::Metrics => {
            let exporter = MetricExporter::builder().with_http().build()?;
            let provider = SdkMeterProvider::builder().with_periodic_exporter(exporter);
            let _ = METERS.set(provider.with_resource(resource).build());
        }
    }
    Ok(())
}

/// Sends what is left, unless the collector takes longer than half a second.
pub fn stop() {
    // Nothing is sent on the channel. It closes once each thread has dropped its sender.
    let (sender, all_sent) = mpsc::channel::<()>();
    if let Some(tracer) = TRACER.get() {
        let sender = sender.clone();
        thread::spawn(move || (tracer.flush(), drop(sender)));
    }
    if let Some(meters) = METERS.get() {
        let sender = sender.clone();
        thread::spawn(move || (meters.shutdown(), drop(sender)));
    }
    drop(sender);
    let _ = all_sent.recv_timeout(FLUSH_TIMEOUT);
}

/// `None` unless metrics are exported.
pub fn meter() -> Option<Meter> {
    METERS.get().map(|meters| meters.meter("millrace"))
}
