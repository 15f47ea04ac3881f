//! Numbers, times and states as people read them.

use console::Style;
use jiff::{Timestamp, tz::TimeZone};
use millrace_api::{LogLine, Run, RunId, Step, StepState};
use millrace_contract::{Level, Measurement, Metrics, Options, Progress};
use serde_json::Value;

use super::text;

/// Enough to name a run on the command line.
pub(crate) fn short(id: RunId) -> String {
    id.to_string()[..8].to_owned()
}

pub(crate) fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.9995 => format!("{:.0}ms", seconds * 1000.0),
        ..59.95 => format!("{seconds:.1}s"),
        ..3599.5 => format!("{}m{:02}s", whole / 60, whole % 60),
        _ => format!("{}h{:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// In this machine's time zone.
pub(crate) fn time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S %Z")
        .to_string()
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// For a cell of a table.
pub(crate) fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// JSON, but for text, which has no quotes.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

pub(crate) fn phase(progress: &Progress) -> String {
    let total = or_blank(progress.total.map(|total| format!("/{total}")));
    format!("{} {}{total}", progress.phase, progress.done)
}

pub(crate) fn metric(value: Option<f64>) -> String {
    value.map_or("undefined".to_owned(), number)
}

pub(crate) fn metrics(metrics: &Metrics) -> String {
    with_spread(metrics, None)
}

/// The rows behind some metrics, and what the model predicts by.
pub(crate) fn measurement(measured: &Measurement) -> String {
    let row = match &*measured.part {
        "train" => "training row",
        "valid" => "validation row",
        "test" => "test row",
        Measurement::OUT_OF_FOLD => "out-of-fold row",
        _ => "row",
    };
    let mut shown = format!("on {}", counted(measured.rows as usize, row));
    if !measured.folds.is_empty() {
        shown += &format!(" in {} folds", measured.folds.len());
    }
    if let Some(seeds) = measured.seeds {
        shown = format!("means of {seeds} splits, the first {shown}");
    }
    if measured.before_refit {
        shown = format!("from before the refit, {shown}");
    }
    if measured.left_out > 0 {
        shown += &format!(", {} left out as already seen", measured.left_out);
    }
    if measured.chose {
        shown += ", which chose the model";
    }
    if measured.unchecked {
        shown += ", which the model may have learnt from";
    }
    if let Some(class) = &measured.positive {
        shown += &format!(", positive class `{class}`");
    }
    if let Some(threshold) = measured.threshold {
        shown += &format!(", threshold {threshold}");
    }
    if let Some(how) = &measured.threshold_chosen {
        shown += &format!(", chosen {how}");
    }
    shown
}

/// As [`metrics`], but a mean over folds has their standard deviation after it.
pub(crate) fn with_spread(values: &Metrics, measured: Option<&Measurement>) -> String {
    let each = values.iter().map(|(name, &value)| {
        let spread = measured.and_then(|measured| *measured.fold_spread.get(name)?);
        let spread = or_blank(spread.map(|spread| format!(" ±{}", number(spread))));
        format!("{name} {}{spread}", metric(value))
    });
    Vec::from_iter(each).join("  ")
}

/// Metrics, with [`measurement`] after them.
pub(crate) fn measured_metrics(values: &Metrics, measured: Option<&Measurement>) -> String {
    let basis = measured.map(|measured| format!(" ({})", measurement(measured)));
    format!(
        "{}{}",
        with_spread(values, measured),
        basis.unwrap_or_default()
    )
}

/// At least four significant digits.
fn number(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 && size < 1e15 => format!("{value}"),
        ..1e-3 | 1e15.. => format!("{value:.3e}"),
        ..0.1 => format!("{value:.6}"),
        ..100.0 => format!("{value:.4}"),
        _ => format!("{value:.2}"),
    }
}

pub(crate) fn options(options: &Options) -> String {
    let each = options.iter();
    Vec::from_iter(each.map(|(name, value)| format!("{name}={}", plain(value)))).join(" ")
}

/// A step's state, with `cached` in place of `succeeded` where nothing had to run.
pub(crate) fn state(step: &Step) -> &'static str {
    match step.status.state {
        StepState::Succeeded if step.status.cached => "cached",
        state => state.name(),
    }
}

pub(crate) fn state_style(state: &str) -> Style {
    match state {
        "succeeded" => Style::new().green(),
        "failed" => Style::new().red().bold(),
        "rejected" | "cancelled" => Style::new().yellow(),
        "running" | "run" => Style::new().cyan(),
        _ => Style::new().dim(),
    }
}

/// `train[3]#2 | text` is from the second attempt at item 3 of a sweep, and `train:1 | text` from
/// rank 1.
pub(crate) fn log_line(line: &LogLine, run: &Run) -> String {
    let mut source = line.step.clone();
    let step = run.steps.get(&line.step);
    if line.item > 0 || step.is_some_and(|step| step.sweep.is_some()) {
        source += &format!("[{}]", line.item);
    }
    source.extend(line.rank.map(|rank| format!(":{rank}")));
    if line.attempt > 1 {
        source += &format!("#{}", line.attempt);
    }
    let level = match line.level {
        Level::Debug | Level::Info => "",
        Level::Warn => "warning: ",
        Level::Error => "error: ",
    };
    text::line(&format!("{source} | {level}{}", line.text))
}

#[cfg(test)]
mod tests {
    use super::{number, seconds};

    #[test]
    fn rounding_never_shows_a_full_unit_too_many() {
        assert_eq!(
            [0.0421, 0.9999, 59.99, 125.0, 3599.9].map(seconds),
            ["42ms", "1.0s", "1m00s", "2m05s", "1h00m"]
        );
    }

    #[test]
    fn small_and_large_metrics_keep_their_digits() {
        assert_eq!(
            [0.0, 0.82614, 547.7123, 0.00004567, -3.0].map(number),
            ["0", "0.8261", "547.71", "4.567e-5", "-3"]
        );
    }
}
