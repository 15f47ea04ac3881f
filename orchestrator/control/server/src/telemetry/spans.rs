//! A span for each run, and under it one for each task. Executors add the attempts.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use millrace_engine::{Changes, RunChanges, RunState, StepState, TaskState, trace::RunTrace};
use millrace_telemetry::{KeyValue, Span};

/// Sends the spans that ended in the commit made at `now`.
pub(crate) fn send_spans(changes: &Changes, now: Timestamp) {
    if millrace_telemetry::is_tracing() {
        for run in &changes.runs {
            send_spans_of(run, now);
        }
    }
}

fn send_spans_of(run: &RunChanges, now: Timestamp) {
    let RunChanges { spec, status, .. } = run;
    let Some(trace @ RunTrace::Recorded { parent }) = spec.trace else {
        return;
    };
    let Some(run_span) = trace.run_span(spec.id, status) else {
        return;
    };
    let run_id = KeyValue::new("millrace.run.id", spec.id.to_string());
    for (at, task) in &run.tasks {
        if task.finished_at != Some(now) {
            continue;
        }
        let step = &spec.plan.steps[at.step];
        let task_span = trace.task_span(spec.id, status, *at, task);
        let start = task.queued_at.into_iter().chain(task.started_at).min();
        Span {
            id: task_span.unwrap_or(run_span),
            parent: Some(run_span),
            name: step.name.clone(),
            start: system_time(start.unwrap_or(now)),
            end: system_time(now),
            attributes: vec![
                run_id.clone(),
                KeyValue::new("millrace.step.uses", step.uses.clone()),
                KeyValue::new("millrace.task.item", at.item as i64),
                KeyValue::new("millrace.task.state", StepState::from(task.state).name()),
                KeyValue::new("millrace.task.cached", task.cached),
                KeyValue::new("millrace.task.attempts", i64::from(task.attempts)),
            ],
            error: match (task.state, &task.failure) {
                (TaskState::Failed, Some(report)) => Some(report.failure.message.clone()),
                _ => None,
            },
        }
        .send();
    }
    if status.state.has_ended() {
        let state = KeyValue::new("millrace.run.state", status.state.name());
        Span {
            id: run_span,
            parent,
            name: spec.plan.name.clone(),
            start: system_time(status.retried_at.unwrap_or(spec.created_at)),
            end: system_time(now),
            attributes: vec![run_id, state],
            error: (status.state == RunState::Failed)
                .then(|| status.error.clone().unwrap_or_default()),
        }
        .send();
    }
}

fn system_time(time: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(time.as_microsecond().max(0) as u64)
}
