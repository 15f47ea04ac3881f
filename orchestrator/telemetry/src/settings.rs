//! The variables that the OpenTelemetry crates leave to their caller.

use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;

#[derive(Clone, Copy)]
pub enum Signal {
    Traces,
    Metrics,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Metrics => "metrics",
        }
    }
}

/// The collector that a signal goes to, `None` if it is off, or why it cannot be sent.
pub fn destination(signal: Signal) -> Result<Option<String>, String> {
    destination_in(signal, |name| std::env::var(name).ok())
}

fn destination_in(
    signal: Signal,
    environment: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>, String> {
    let signal = signal.name().to_uppercase();
    let variable = |name: &str| {
        let value = environment(name)?.trim().to_owned();
        (!value.is_empty()).then_some(value)
    };
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let exporters = variable(&format!("OTEL_{signal}_EXPORTER")).map(|names| names.to_lowercase());
    let endpoint = match exporters.as_deref() {
        None => setting("ENDPOINT"),
        Some("none") => None,
        Some(names) if names.split(',').any(|name| name.trim() == "otlp") => {
            setting("ENDPOINT").or(Some("http://localhost:4318".to_owned()))
        }
        Some(other) => {
            return Err(format!(
                "OTEL_{signal}_EXPORTER is `{other}`, but only `otlp` and `none` are supported"
            ));
        }
    };
    match setting("PROTOCOL") {
        Some(protocol) if endpoint.is_some() && protocol != "http/protobuf" => Err(format!(
            "the protocol `{protocol}` is not supported; use http/protobuf, usually on port 4318"
        )),
        _ => Ok(endpoint),
    }
}

/// `OTEL_SERVICE_NAME` and `OTEL_RESOURCE_ATTRIBUTES`, with defaults for what they leave out.
pub(crate) fn resource(default_service: &str) -> Resource {
    let given = Resource::builder().build();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    // Each server counts for itself, so their series must differ.
    let instance = format!("{}-{}", host.trim(), std::process::id());
    let mut defaults = vec![
        KeyValue::new("service.name", default_service.to_owned()),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", instance),
    ];
    defaults.retain(|default| {
        let value = given.get(&default.key);
        value.is_none_or(|value| value.as_str().starts_with("unknown_service"))
    });
    Resource::builder().with_attributes(defaults).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traces(variables: &str) -> Result<Option<String>, String> {
        let value = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        destination_in(Signal::Traces, value)
    }

    #[test]
    fn a_signal_is_off_unless_it_is_given_a_collector() {
        for off in [
            "",
            "OTEL_SERVICE_NAME=x OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=a",
            "OTEL_EXPORTER_OTLP_ENDPOINT=a OTEL_SDK_DISABLED=TRUE",
            "OTEL_EXPORTER_OTLP_ENDPOINT=a OTEL_TRACES_EXPORTER=none",
        ] {
            assert_eq!(traces(off), Ok(None), "{off}");
        }
        assert_eq!(
            traces("OTEL_EXPORTER_OTLP_ENDPOINT=a OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=b"),
            Ok(Some("b".to_owned()))
        );
        assert!(
            traces("OTEL_EXPORTER_OTLP_ENDPOINT=a OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
                .unwrap_err()
                .contains("http/protobuf")
        );
        assert!(
            traces("OTEL_TRACES_EXPORTER=zipkin")
                .unwrap_err()
                .contains("zipkin")
        );
    }
}
