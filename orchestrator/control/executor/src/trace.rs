//! An attempt's span, with one under it for each phase that its step or plugin reports.

use std::time::SystemTime;

use millrace_api::{Assignment, Outcome, TraceParent, Usage};
use millrace_contract::{FailureKind, Implementation};
use millrace_telemetry::{KeyValue, Span};

pub(crate) struct AttemptSpan(Span);

impl AttemptSpan {
    /// `None` unless the run is sampled and this process exports spans. The worker is then told
    /// this span.
    pub(crate) fn begin(assignment: &mut Assignment, executor: &str) -> Option<Self> {
        let parent = assignment.traceparent?;
        if !parent.sampled || !millrace_telemetry::is_tracing() {
            return None;
        }
        // A hash of the attempt's id, which is a credential.
        let id: TraceParent = parent.child(assignment.attempt);
        assignment.traceparent = Some(id);
        let mut attributes = vec![
            KeyValue::new("millrace.run.id", assignment.run.to_string()),
            KeyValue::new("millrace.executor", executor.to_owned()),
            match &assignment.invocation.implementation {
                Implementation::Builtin(name) => KeyValue::new("millrace.builtin", name.clone()),
                Implementation::Plugin(digest) => {
                    KeyValue::new("millrace.plugin", digest.to_string())
                }
            },
        ];
        if let Some(member) = &assignment.gang {
            attributes.push(KeyValue::new("millrace.rank", i64::from(member.rank)));
        }
        let now = SystemTime::now();
        Some(Self(Span {
            id,
            parent: Some(parent),
            name: format!("{} attempt", assignment.step),
            start: now,
            end: now,
            attributes,
            error: None,
        }))
    }

    /// Each of `phases` comes with its start.
    pub(crate) fn end(
        self,
        outcome: &Outcome,
        usage: Option<Usage>,
        phases: Vec<(String, SystemTime)>,
    ) {
        let Self(mut span) = self;
        span.end = SystemTime::now();
        let mut end = span.end;
        for (index, (name, start)) in phases.into_iter().enumerate().rev() {
            let end = std::mem::replace(&mut end, start);
            Span {
                id: span.id.child(index),
                parent: Some(span.id),
                name,
                start,
                end,
                attributes: Vec::new(),
                error: None,
            }
            .send();
        }
        if let Outcome::Failed(failure) = outcome
            && failure.kind != FailureKind::Cancelled
        {
            let kind = serde_json::json!(failure.kind);
            let kind = kind.as_str().unwrap_or_default().to_owned();
            span.attributes.push(KeyValue::new("error.type", kind));
            span.error = Some(failure.message.clone());
        }
        if let Some(usage) = usage {
            span.attributes.extend([
                KeyValue::new("millrace.cpu_seconds", usage.cpu_seconds),
                KeyValue::new("millrace.peak_memory", usage.peak_memory as i64),
            ]);
        }
        span.send();
    }
}
