//! An OTLP/HTTP receiver on a loopback port.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use opentelemetry_proto::tonic::{
    collector::{metrics::v1::ExportMetricsServiceRequest, trace::v1::ExportTraceServiceRequest},
    common::v1::{KeyValue, any_value::Value},
};
use prost::Message;

pub(crate) struct Collector {
    pub url: String,
    received: Arc<Mutex<Received>>,
}

#[derive(Default)]
struct Received {
    spans: Vec<Span>,
    metrics: BTreeSet<String>,
}

/// Ids are in hexadecimal, and a root's parent is empty.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    pub service: String,
    pub instance: String,
    pub nanos: std::ops::Range<u64>,
    pub error: Option<String>,
}

impl Collector {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Received>>::default();
        let shared = received.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let received = shared.clone();
                let mut connection = BufReader::new(connection);
                thread::spawn(move || while serve(&mut connection, &received).is_some() {});
            }
        });
        Self { url, received }
    }

    pub(crate) fn spans(&self) -> Vec<Span> {
        self.received.lock().unwrap().spans.clone()
    }

    pub(crate) fn has_metric(&self, name: &str) -> bool {
        self.received.lock().unwrap().metrics.contains(name)
    }
}

fn serve(connection: &mut BufReader<TcpStream>, received: &Mutex<Received>) -> Option<()> {
    let head: Vec<String> = connection
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    })?;
    let mut body = vec![0; length];
    connection.read_exact(&mut body).ok()?;
    let mut received = received.lock().unwrap();
    if head[0].starts_with("POST /v1/traces ") {
        received.spans.extend(spans(&body));
    } else {
        let resources = ExportMetricsServiceRequest::decode(&body[..])
            .unwrap()
            .resource_metrics;
        let scopes = resources
            .into_iter()
            .flat_map(|resource| resource.scope_metrics);
        received.metrics.extend(
            scopes
                .flat_map(|scope| scope.metrics)
                .map(|metric| metric.name),
        );
    }
    connection
        .get_mut()
        .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
        .ok()
}

fn spans(body: &[u8]) -> Vec<Span> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let text = |attributes: &[KeyValue], key: &str| match attributes
        .iter()
        .find(|pair| pair.key == key)
        .and_then(|pair| pair.value.clone()?.value)
    {
        Some(Value::StringValue(text)) => text,
        other => panic!("{key} is {other:?}"),
    };
    let mut spans = Vec::new();
    for resource in ExportTraceServiceRequest::decode(body)
        .unwrap()
        .resource_spans
    {
        let attributes = resource.resource.unwrap().attributes;
        spans.extend(
            resource
                .scope_spans
                .into_iter()
                .flat_map(|scope| scope.spans)
                .map(|span| Span {
                    trace: hex(&span.trace_id),
                    id: hex(&span.span_id),
                    parent: hex(&span.parent_span_id),
                    name: span.name,
                    service: text(&attributes, "service.name"),
                    instance: text(&attributes, "service.instance.id"),
                    nanos: span.start_time_unix_nano..span.end_time_unix_nano,
                    error: span
                        .status
                        .map(|status| status.message)
                        .filter(|message| !message.is_empty()),
                }),
        );
    }
    spans
}
