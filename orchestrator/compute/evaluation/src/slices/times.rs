//! Slices of a column of times: by the shortest period of the calendar that gives few enough.

use std::collections::BTreeSet;

use jiff::{SignedDuration, civil::Date};

use super::partition::{MAX_SLICES, Partition};

const MICROS_A_DAY: f64 = 86_400e6;

/// Each names the period that a date is in.
const PERIODS: [fn(Date) -> String; 6] = [
    |date| date.to_string(),
    |date| date.strftime("%G-W%V").to_string(),
    |date| date.strftime("%Y-%m").to_string(),
    |date| format!("{}-Q{}", date.year(), (date.month() + 2) / 3),
    |date| date.year().to_string(),
    |date| format!("{}s", date.year().div_euclid(10) * 10),
];

/// Days begin at midnight in UTC.
pub(super) fn partition(micros: &[f64]) -> Partition {
    let mut days = BTreeSet::new();
    for time in micros.iter().filter(|time| !time.is_nan()) {
        days.insert((time / MICROS_A_DAY).floor() as i64);
    }
    let mut periods = Vec::new();
    for name_of in PERIODS {
        periods = Vec::from_iter(days.iter().map(|&day| (day, name_of(date_of(day)))));
        periods.dedup_by(|later, earlier| later.1 == earlier.1);
        if periods.len() <= MAX_SLICES {
            break;
        }
    }
    let starts = periods.iter().map(|&(day, _)| day as f64 * MICROS_A_DAY);
    let edges = Vec::from_iter(starts.skip(1));
    let names = periods.into_iter().map(|(_, name)| name).collect();
    Partition::at_edges(micros, &edges, names)
}

fn date_of(day: i64) -> Date {
    Date::constant(1970, 1, 1).saturating_add(SignedDuration::from_hours(24 * day))
}
