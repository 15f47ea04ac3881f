//! The times at which a split by time starts, cuts and ends.

use millrace_contract::Problem;
use millrace_formats::parse_timestamp;
use millrace_table::{DataType, Scalar};

use super::options::{Bound, Time};
use crate::shape::problem;

/// What is wrong with the bounds whatever the column holds.
pub(super) fn check(time: &Time, test: Option<&Bound>) -> Option<Problem> {
    let in_order = [
        (&["time", "since"][..], time.since.as_ref()),
        (&["time", "from"], time.from.as_ref()),
        (&["test"], test),
        (&["time", "until"], time.until.as_ref()),
    ];
    let mut before: Option<(String, &Bound)> = None;
    for (option, bound) in in_order {
        let Some(bound) = bound else { continue };
        let name = option.join(".");
        if let Bound::Text(text) = bound
            && bound.as_number().is_none()
            && bound.as_time().is_none()
        {
            let message = format!("`{text}` is not a time such as 2027-03-04, or a number");
            return Some(problem(option, message, None));
        }
        if let Some((earlier_name, earlier)) = &before
            && !is_before(earlier, bound)
        {
            let message = format!("`{name}` must be later than `{earlier_name}`");
            return Some(problem(option, message, None));
        }
        before = Some((name, bound));
    }
    None
}

/// True of a number and a time, since the column will refuse one of them.
fn is_before(earlier: &Bound, later: &Bound) -> bool {
    if let Some((earlier, later)) = earlier.as_number().zip(later.as_number()) {
        return earlier < later;
    }
    let times = earlier.as_time().zip(later.as_time());
    times.is_none_or(|(earlier, later)| earlier < later)
}

impl Bound {
    /// As a value that compares with the cells of `column`.
    pub(super) fn for_column(&self, column: &str, data_type: &DataType) -> Result<Scalar, String> {
        match data_type {
            DataType::Timestamp => self.as_time().map(Scalar::Int).ok_or_else(|| {
                format!("column `{column}` holds times, so give one such as 2027-03-04")
            }),
            _ => self.as_number().map(Scalar::Float).ok_or_else(|| {
                format!("column `{column}` holds numbers, so the split must start at one")
            }),
        }
    }

    /// Text counts, since that is what a date formatted as `%Y%m%d` is.
    fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => text.parse().ok().filter(|it: &f64| it.is_finite()),
        }
    }

    /// It must be the same time whether the day or the month comes first.
    fn as_time(&self) -> Option<i64> {
        let Self::Text(text) = self else { return None };
        parse_timestamp(text, false).filter(|&time| parse_timestamp(text, true) == Some(time))
    }
}
