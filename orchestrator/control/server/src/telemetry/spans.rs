//! A span for each run, and under it one for each task. Executors add the attempts.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use millrace_engine::{Changes, RunChanges, RunState, StepState, TaskState, trace::RunTrace};
use millrace_telemetry::{KeyValue, Span};

/// Sends the spans that ended in the commit made at `now`.
pub(crate) fn send_spans(changes: &Changes, now: Timestamp) {
    if millrace_telemetry::is_tracing() {
        changes.runs.iter().for_each(|run| send_spans_of(run, now));
    }
}

fn send_spans_of(
    RunChanges {
        spec,
        status,
        tasks,
        ..
    }: &RunChanges,
    now: Timestamp,
) {
    let Some(trace @ RunTrace::Recorded { parent }) = spec.trace else {
        return;
    };
    let Some(run_span) = trace.run_span(spec.id, status) else {
        return;
    };
    let run_id = || KeyValue::new("millrace.run.id", spec.id.to_string());
    for (at, task) in tasks
        .iter()
        .filter(|(_, task)| task.finished_at == Some(now))
    {
        let step = &spec.plan.steps[at.step];
        let failure = task
            .failure
            .as_ref()
            .filter(|_| task.state == TaskState::Failed);
        Span {
            id: trace
                .task_span(spec.id, status, *at, task)
                .unwrap_or(run_span),
            parent: Some(run_span),
            name: step.name.clone(),
            start: system_time(
                task.queued_at
                    .into_iter()
                    .chain(task.started_at)
                    .min()
                    .unwrap_or(now),
            ),
            end: system_time(now),
            attributes: vec![
                run_id(),
                KeyValue::new("millrace.step.uses", step.uses.clone()),
                KeyValue::new("millrace.task.item", at.item as i64),
                KeyValue::new("millrace.task.state", StepState::from(task.state).name()),
                KeyValue::new("millrace.task.cached", task.cached),
                KeyValue::new("millrace.task.attempts", i64::from(task.attempts)),
            ],
            error: failure.map(|report| report.failure.message.clone()),
        }
        .send();
    }
    if status.state.has_ended() {
        Span {
            id: run_span,
            parent,
            name: spec.plan.name.clone(),
            start: system_time(status.retried_at.unwrap_or(spec.created_at)),
            end: system_time(now),
            attributes: vec![
                run_id(),
                KeyValue::new("millrace.run.state", status.state.name()),
            ],
            error: (status.state == RunState::Failed)
                .then(|| status.error.clone().unwrap_or_default()),
        }
        .send();
    }
}

fn system_time(time: Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(time.as_microsecond().max(0) as u64)
}
