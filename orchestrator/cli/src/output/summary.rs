//! A run as a whole: its steps, its metrics, and why it failed.

use console::style;
use millrace_api::{
    FailureReport, Run, RunState, SearchStatus, Step, StepState, SweepCounts, TaskStatus,
};
use millrace_contract::Comparison;

use super::{figures, format, note, ranks, table::Table, text, warn};

/// Of a longer run, the summary lists only the steps that have something to say.
const ALL_STEPS_UP_TO: usize = 100;
const FAILURES_IN_FULL: usize = 5;
const MODELS_IN_DETAIL: usize = 5;
const DETAIL_LINES: usize = 40;

/// Ends the name of the step that measures a gate's baseline. Its metrics are not this run's.
const BASELINE_REPORT: &str = ".baseline-report";

pub(crate) fn of(run: &Run) -> String {
    let mut rows = Vec::new();
    let mut gangs = Vec::new();
    let mut comparisons = Vec::new();
    for (name, step) in &run.steps {
        let status = &step.status;
        let is_notable = status.state != StepState::Succeeded || !status.metrics.is_empty();
        if rows.len() < ALL_STEPS_UP_TO && (is_notable || run.steps.len() <= ALL_STEPS_UP_TO) {
            rows.push(row(name, step));
        }
        gangs.push((name.clone(), &status.ranks[..]));
        comparisons.extend(comparison(name, status).filter(|it| it.obstacle.is_none()));
    }
    let left_out = run.steps.len() - rows.len();
    let mut parts = Vec::new();
    if !rows.is_empty() {
        parts.push(Table::new(["STEP", "STATE", "TIME", "RESULT"], rows).render());
    }
    if left_out > 0 {
        let steps = format::counted(left_out, "step");
        parts.push(format!("{steps} not shown; --json lists every one"));
    }
    parts.extend(ranks::table(gangs).map(|table| format!("\n{table}")));
    parts.extend(choices(run));
    parts.extend(details_of_metrics(run));
    parts.extend(comparisons.into_iter().map(figures::side_by_side));
    parts.push(format!("\n{}", headline(run)));
    parts.join("\n")
}

/// What a step found, if it is the one that measures a gate's baseline.
fn comparison<'a>(name: &str, status: &'a TaskStatus) -> Option<&'a Comparison> {
    let comparison = status.comparison.as_deref()?;
    name.ends_with(BASELINE_REPORT).then_some(comparison)
}

/// What steps say that they chose. Those that only pass a model on repeat it, and are left out.
fn choices(run: &Run) -> Vec<String> {
    let mut shown = Vec::new();
    let mut paragraphs = Vec::new();
    for (name, Step { status, .. }) in &run.steps {
        let is_new = !status.notes.is_empty() && !shown.contains(&&status.notes);
        if is_new && shown.len() < MODELS_IN_DETAIL {
            shown.push(&status.notes);
            let lines = status
                .notes
                .iter()
                .map(|it| format!("\n  {}", text::line(it)));
            paragraphs.push(format!("\n{name}:{}", String::from_iter(lines)));
        }
    }
    paragraphs
}

/// The intervals and slices of the steps that judged a model. Those that only pass its figures on
/// are left out.
fn details_of_metrics(run: &Run) -> Vec<String> {
    let mut shown = Vec::new();
    let mut details = Vec::new();
    for (name, Step { status, .. }) in &run.steps {
        if let Some(measured) = status.measured.as_deref()
            && !(measured.chose || measured.before_refit || name.ends_with(BASELINE_REPORT))
            && !shown.contains(&measured)
            && let Some(detail) = figures::in_detail(name, &status.metrics, measured)
        {
            shown.push(measured);
            details.push(detail);
        }
        if details.len() == MODELS_IN_DETAIL {
            break;
        }
    }
    details
}

fn headline(run: &Run) -> String {
    let summary = &run.summary;
    let has_ended = summary.state.has_ended();
    let state = if run.cancelling && !has_ended {
        "cancelling"
    } else {
        summary.state.name()
    };
    let cached = run.steps.values().filter(|step| step.status.cached).count();
    format!(
        "{} {} {} {} (run {}, {cached} of {} cached)",
        text::line(&summary.pipeline),
        format::state_style(state).apply_to(state),
        if has_ended { "in" } else { "for" },
        format::seconds(summary.seconds),
        format::short(summary.id),
        format::counted(run.steps.len(), "step"),
    )
}

fn row(name: &str, step: &Step) -> [String; 4] {
    let status = &step.status;
    let mut result = Vec::from_iter(step.sweep.map(sweep_counts));
    if let Some(search) = &step.search {
        if search.stopped_early > 0 {
            result.push(format!("{} stopped early", search.stopped_early));
        }
        let options = search.best.as_ref().map(|it| format::options(&it.options));
        let best = best_so_far(search).zip(options);
        result.extend(best.map(|(best, options)| format!("{best} with {options}")));
    }
    if let Some(comparison) = comparison(name, status) {
        result.push(format!("compared with {}", comparison.baseline));
    } else if !status.metrics.is_empty() {
        let mut metrics = format::measured_metrics(&status.metrics, status.measured.as_deref());
        if status.on_training_rows && status.measured.is_none() {
            metrics += " (on training rows)";
        }
        result.push(metrics);
    }
    if status.attempts > 1 && step.sweep.is_none() {
        result.push(format!("{} attempts", status.attempts));
    }
    if status.state == StepState::Running {
        result.extend(status.progress.as_ref().map(format::phase));
    }
    result.extend(ranks::brief(&status.ranks));
    result.extend(status.reason.clone());
    let has_run = status.started_at.is_some() && !status.cached;
    let time = format::or_blank(has_run.then(|| format::seconds(status.seconds)));
    let state = format::state(step).to_owned();
    [name.to_owned(), state, time, result.join("; ")]
}

pub(super) fn sweep_counts(counts: SweepCounts) -> String {
    let tasks = format::counted(counts.total, "task");
    let mut shown = format!("{} of {tasks} done", counts.succeeded);
    let others = [
        (counts.cached, "cached"),
        (counts.running, "running"),
        (counts.failed, "failed"),
        (counts.cancelled, "cancelled"),
    ];
    for (count, word) in others.into_iter().filter(|(count, _)| *count > 0) {
        shown += &format!(", {count} {word}");
    }
    shown
}

pub(super) fn best_so_far(search: &SearchStatus) -> Option<String> {
    let best = search.best.as_ref()?;
    let score = format::metric(Some(best.score));
    Some(format!(
        "best {} {score} (task {})",
        search.metric, best.item
    ))
}

/// Writes the run's warnings and failures to standard error.
pub(crate) fn explain(run: &Run) {
    let mut warnings = Vec::new();
    let mut failed = Vec::new();
    for (name, Step { status, .. }) in &run.steps {
        warnings.extend(status.warnings.iter().map(|text| (name, text)));
        if matches!(status.state, StepState::Failed | StepState::Rejected) {
            failed.push((name, status));
        }
    }
    for (name, text) in warnings.iter().take(ALL_STEPS_UP_TO) {
        warn(&format!("{name}: {text}"));
    }
    for (name, status) in failed.iter().take(FAILURES_IN_FULL) {
        note(failure(name, status));
    }
    if failed.len() > FAILURES_IN_FULL {
        note(format!("\n{} more failed", failed.len() - FAILURES_IN_FULL));
    }
    let mut told = failed.iter().flat_map(|(_, status)| &status.error);
    if let Some(error) = &run.summary.error
        && !told.any(|told| error.contains(told))
    {
        let label = style("error").for_stderr().red().bold();
        note(format!("\n{label}: {}", text::block(error)));
    }
    if run.summary.state == RunState::Failed {
        let id = format::short(run.summary.id);
        note(format!(
            "\n`millrace logs {id}` shows the whole log; `millrace retry {id}` goes on from what \
             succeeded."
        ));
    }
}

fn failure(name: &str, status: &TaskStatus) -> String {
    let label = match status.state {
        StepState::Rejected => style("rejected").for_stderr().yellow().bold(),
        _ => style("error").for_stderr().red().bold(),
    };
    let cause = text::block(status.error.as_deref().unwrap_or("no cause was recorded"));
    let mut shown = format!("\n{label}: step `{}`: {cause}", text::line(name));
    if let Some(report) = &status.failure {
        for line in details(report, status.attempts) {
            shown += &format!("\n  {}", text::line(&line));
        }
    }
    shown
}

fn details(report: &FailureReport, attempts: u32) -> Vec<String> {
    let failure = &report.failure;
    let attempts = format::counted(attempts as usize, "attempt");
    let mut facts = Vec::new();
    facts.extend(failure.exit_status.map(|it| format!("exit status {it}")));
    facts.extend(failure.signal.map(|signal| format!("signal {signal}")));
    if let Some(executor) = &report.executor {
        facts.push(format!("{attempts} on {executor}"));
    }
    let mut lines = Vec::new();
    if !facts.is_empty() {
        lines.push(facts.join(", "));
    }
    if let Some(first) = &report.first_cause
        && first.message != failure.message
    {
        lines.push(format!("it first failed with: {first}"));
    }
    if let Some(detail) = &failure.detail {
        lines.extend(detail.lines().take(DETAIL_LINES).map(str::to_owned));
    }
    // Python's traceback is both the detail and the end of the log.
    let mut tail = Vec::from_iter(&report.log_tail);
    tail.retain(|line| !lines.contains(line));
    if !tail.is_empty() {
        lines.push("last log lines:".to_owned());
        lines.extend(tail.iter().map(|line| format!("  | {line}")));
    }
    lines
}
