//! How far a model's metrics can be trusted: their intervals, their slices, and a baseline's.

use millrace_contract::{Comparison, Measurement, Metrics, Slice};

use super::{format, table::Table, text};

/// A line has room for only these metrics of a slice.
const SLICE_METRICS: [&str; 6] = ["auc", "logloss", "f1", "rmse", "mae", "ndcg"];

/// The metrics of `whose` with their intervals, and then by slice. `None` if it has neither.
pub(crate) fn in_detail(whose: &str, metrics: &Metrics, measured: &Measurement) -> Option<String> {
    if measured.intervals.is_empty() && measured.slices.is_empty() {
        return None;
    }
    let rows = metrics.iter().map(|(name, &value)| {
        let interval = measured.intervals.get(name).copied().map(interval);
        [
            name.clone(),
            format::metric(value),
            format::or_blank(interval),
        ]
    });
    let table = Table::new(["METRIC", "VALUE", "95% INTERVAL"], rows).render();
    let mut basis = format::counted(measured.rows as usize, "row");
    if let Some(clusters) = measured.clusters {
        basis += &format!(" in {}", format::counted(clusters as usize, "cluster"));
    }
    if measured.before_refit {
        basis += ", from before the refit";
    }
    let mut shown = format!("\nMetrics of {}, on {basis}:\n{table}", text::line(whose));
    if !measured.slices.is_empty() {
        let heading = ["COLUMN", "SLICE", "ROWS", "METRICS"];
        let table = Table::new(heading, measured.slices.iter().map(slice_row));
        shown += &format!("\n\n{}", table.render());
    }
    Some(shown)
}

pub(crate) fn side_by_side(comparison: &Comparison) -> String {
    let rows = comparison.own.iter().map(|(name, &own)| {
        let theirs = comparison.theirs.get(name).copied().flatten();
        let tested = comparison.differences.get(name);
        [
            name.clone(),
            format::metric(own),
            format::metric(theirs),
            format::or_blank(tested.map(|it| signed(it.value))),
            format::or_blank(tested.and_then(|it| it.interval).map(signed_interval)),
            format::or_blank(tested.map(|it| it.verdict.in_words())),
        ]
    });
    let table = if comparison.differences.is_empty() {
        let untested = rows.map(|[name, own, theirs, ..]| [name, own, theirs]);
        Table::new(["METRIC", "THIS RUN", "BASELINE"], untested).render()
    } else {
        let heading = [
            "METRIC",
            "THIS RUN",
            "BASELINE",
            "DIFFERENCE",
            "95% INTERVAL",
            "VERDICT",
        ];
        Table::new(heading, rows).render()
    };
    let mut basis = format::counted(comparison.rows as usize, "row");
    basis += match comparison.unchecked {
        true => " that it may have learnt from",
        false => " that neither saw",
    };
    if comparison.left_out > 0 {
        basis += &format!(" ({} left out)", comparison.left_out);
    }
    let baseline = text::line(&comparison.baseline);
    format!("\nBeside {baseline}, on {basis}:\n{table}")
}

fn slice_row(slice: &Slice) -> [String; 4] {
    let figures = SLICE_METRICS.into_iter().filter_map(|name| {
        let value = format::metric(*slice.metrics.get(name)?);
        Some(match slice.intervals.get(name) {
            Some(&ends) => format!("{name} {value} ({})", interval(ends)),
            None => format!("{name} {value}"),
        })
    });
    [
        slice.column.clone(),
        slice.value.clone().unwrap_or_else(|| "(null)".to_owned()),
        slice.rows.to_string(),
        Vec::from_iter(figures).join("  "),
    ]
}

fn interval(ends: [f64; 2]) -> String {
    ends.map(|end| format::metric(Some(end))).join(" to ")
}

fn signed_interval(ends: [f64; 2]) -> String {
    ends.map(signed).join(" to ")
}

fn signed(value: f64) -> String {
    let sign = if value > 0.0 { "+" } else { "" };
    format!("{sign}{}", format::metric(Some(value)))
}
