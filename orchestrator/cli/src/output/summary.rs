//! A run as a whole: its steps, its metrics, and why it failed.

use console::style;
use millrace_api::{FailureReport, Run, RunState, Step, StepState, SweepCounts};
use millrace_contract::Comparison;

use super::{format, note, ranks, table::Table, text, warn};

/// Of a longer run, the summary lists only the steps that have something to say.
const ALL_STEPS_UP_TO: usize = 100;
const FAILURES_IN_FULL: usize = 5;
const DETAIL_LINES: usize = 40;

/// Ends the name of the step that measures a gate's baseline. Its metrics are not this run's.
const BASELINE_REPORT: &str = ".baseline-report";

pub(crate) fn of(run: &Run) -> String {
    let is_notable =
        |step: &Step| step.status.state != StepState::Succeeded || !step.status.metrics.is_empty();
    let listed = run
        .steps
        .iter()
        .filter(|(_, step)| run.steps.len() <= ALL_STEPS_UP_TO || is_notable(step));
    let rows: Vec<_> = listed
        .take(ALL_STEPS_UP_TO)
        .map(|(name, step)| row(name, step))
        .collect();
    let mut parts = Vec::new();
    let left_out = run.steps.len() - rows.len();
    if !rows.is_empty() {
        parts.push(Table::new(["STEP", "STATE", "TIME", "RESULT"], rows).render());
    }
    if left_out > 0 {
        parts.push(format!(
            "{} not shown; --json lists every one",
            format::counted(left_out, "step")
        ));
    }
    let gangs = run
        .steps
        .iter()
        .map(|(name, step)| (name.clone(), &step.status.ranks[..]));
    parts.extend(ranks::table(gangs).map(|table| format!("\n{table}")));
    let reports = run
        .steps
        .iter()
        .filter(|(name, _)| name.ends_with(BASELINE_REPORT));
    let comparisons = reports.filter_map(|(_, step)| step.status.comparison.as_deref());
    parts.extend(
        comparisons
            .filter(|comparison| comparison.obstacle.is_none())
            .map(side_by_side),
    );
    parts.push(String::new());
    parts.push(headline(run));
    parts.join("\n")
}

fn side_by_side(comparison: &Comparison) -> String {
    let Comparison {
        baseline,
        rows,
        left_out,
        own,
        theirs,
        unchecked,
        ..
    } = comparison;
    let shown = |value: Option<&Option<f64>>| {
        value
            .copied()
            .flatten()
            .map_or("undefined".to_owned(), format::number)
    };
    let row = |name: &String| [name.clone(), shown(own.get(name)), shown(theirs.get(name))];
    let table = Table::new(["METRIC", "THIS RUN", "BASELINE"], own.keys().map(row)).render();
    let rows = format::counted(*rows as usize, "row");
    let left_out = if *left_out > 0 {
        format!(" ({left_out} left out)")
    } else {
        String::new()
    };
    let which = if *unchecked {
        "that it may have learnt from"
    } else {
        "that neither saw"
    };
    format!(
        "\nBeside {}, on {rows} {which}{left_out}:\n{table}",
        text::line(baseline)
    )
}

fn headline(run: &Run) -> String {
    let summary = &run.summary;
    let state = if run.cancelling && !summary.state.has_ended() {
        "cancelling"
    } else {
        summary.state.name()
    };
    let cached = run.steps.values().filter(|step| step.status.cached).count();
    format!(
        "{} {} {} {} (run {}, {cached} of {} cached)",
        text::line(&summary.pipeline),
        format::state_style(state).apply_to(state),
        if summary.state.has_ended() {
            "in"
        } else {
            "for"
        },
        format::seconds(summary.seconds),
        format::short(summary.id),
        format::counted(run.steps.len(), "step"),
    )
}

fn row(name: &str, step: &Step) -> [String; 4] {
    let status = &step.status;
    let time = if status.started_at.is_some() && !status.cached {
        format::seconds(status.seconds)
    } else {
        String::new()
    };
    let mut result = Vec::from_iter(step.sweep.map(sweep_counts));
    if let Some(comparison) = status
        .comparison
        .as_ref()
        .filter(|_| name.ends_with(BASELINE_REPORT))
    {
        result.push(format!("compared with {}", comparison.baseline));
    } else if !status.metrics.is_empty() {
        let caveat = if status.on_training_rows && status.measured.is_none() {
            " (on training rows)"
        } else {
            ""
        };
        result.push(format!(
            "{}{caveat}",
            format::measured_metrics(&status.metrics, status.measured.as_deref())
        ));
    }
    if status.attempts > 1 && step.sweep.is_none() {
        result.push(format!("{} attempts", status.attempts));
    }
    result.extend(
        status
            .progress
            .as_ref()
            .filter(|_| status.state == StepState::Running)
            .map(phase),
    );
    result.extend(ranks::brief(&status.ranks));
    result.extend(status.reason.clone());
    [
        name.to_owned(),
        format::state(step).to_owned(),
        time,
        result.join("; "),
    ]
}

pub(super) fn sweep_counts(counts: SweepCounts) -> String {
    let SweepCounts {
        total,
        running,
        succeeded,
        cached,
        failed,
        cancelled,
        pending: _,
    } = counts;
    let others = [
        (cached, "cached"),
        (running, "running"),
        (failed, "failed"),
        (cancelled, "cancelled"),
    ];
    let others = others
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!(", {count} {word}"));
    format!(
        "{succeeded} of {} done{}",
        format::counted(total, "task"),
        others.collect::<String>()
    )
}

pub(super) fn phase(progress: &millrace_contract::Progress) -> String {
    let total = progress
        .total
        .map(|total| format!("/{total}"))
        .unwrap_or_default();
    format!("{} {}{total}", progress.phase, progress.done)
}

/// Writes the run's warnings and failures to standard error.
pub(crate) fn explain(run: &Run) {
    let warnings = run
        .steps
        .iter()
        .flat_map(|(name, step)| step.status.warnings.iter().map(move |text| (name, text)));
    warnings
        .take(ALL_STEPS_UP_TO)
        .for_each(|(name, text)| warn(&format!("{name}: {text}")));

    let has_failed =
        |step: &Step| matches!(step.status.state, StepState::Failed | StepState::Rejected);
    let failed: Vec<_> = run
        .steps
        .iter()
        .filter(|(_, step)| has_failed(step))
        .collect();
    for (name, step) in failed.iter().take(FAILURES_IN_FULL) {
        note(failure(name, step));
    }
    if failed.len() > FAILURES_IN_FULL {
        note(format!("\n{} more failed", failed.len() - FAILURES_IN_FULL));
    }
    let is_told = |error: &str| {
        failed
            .iter()
            .filter_map(|(_, step)| step.status.error.as_ref())
            .any(|e| error.contains(e))
    };
    if let Some(error) = run.summary.error.as_deref().filter(|error| !is_told(error)) {
        note(format!(
            "\n{}: {}",
            style("error").for_stderr().red().bold(),
            text::block(error)
        ));
    }
    if run.summary.state == RunState::Failed {
        let id = format::short(run.summary.id);
        note(format!(
            "\n`millrace logs {id}` shows the whole log; `millrace retry {id}` goes on from what succeeded."
        ));
    }
}

fn failure(name: &str, step: &Step) -> String {
    let status = &step.status;
    let label = match status.state {
        StepState::Rejected => style("rejected").for_stderr().yellow().bold(),
        _ => style("error").for_stderr().red().bold(),
    };
    let cause = text::block(status.error.as_deref().unwrap_or("no cause was recorded"));
    let mut lines = vec![format!("\n{label}: step `{}`: {cause}", text::line(name))];
    if let Some(FailureReport {
        failure,
        executor,
        log_tail,
        first_cause,
    }) = &status.failure
    {
        let mut facts = Vec::from_iter(
            failure
                .exit_status
                .map(|status| format!("exit status {status}")),
        );
        facts.extend(failure.signal.map(|signal| format!("signal {signal}")));
        facts.extend(executor.iter().map(|name| {
            format!(
                "{} on {name}",
                format::counted(status.attempts as usize, "attempt")
            )
        }));
        let mut body = Vec::from_iter((!facts.is_empty()).then(|| facts.join(", ")));
        let differs = |first: &&millrace_contract::Failure| first.message != failure.message;
        body.extend(
            first_cause
                .as_ref()
                .filter(differs)
                .map(|first| format!("it first failed with: {first}")),
        );
        body.extend(
            failure
                .detail
                .iter()
                .flat_map(|detail| detail.lines().take(DETAIL_LINES))
                .map(str::to_owned),
        );
        body.extend((!log_tail.is_empty()).then(|| "last log lines:".to_owned()));
        body.extend(log_tail.iter().map(|line| format!("  | {line}")));
        lines.extend(body.iter().map(|line| format!("  {}", text::line(line))));
    }
    lines.join("\n")
}
