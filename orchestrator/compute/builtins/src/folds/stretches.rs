//! Folds that go forward in time. Rows of one time are never parted.

use millrace_table::Folds;
use rayon::prelude::*;

/// Cuts the `dealt` rows into `count` stretches of about equal size, or fewer if they have fewer
/// different times.
pub(crate) fn cut(times: &[i64], dealt: &[bool], count: usize) -> Folds {
    let rows = times.iter().zip(dealt);
    let mut sorted = Vec::from_iter(rows.clone().filter(|(_, it)| **it).map(|(time, _)| *time));
    sorted.par_sort_unstable();
    let starts = later_starts(&sorted, count);
    let of_rows = rows.map(|(time, &is_dealt)| {
        if is_dealt {
            starts.partition_point(|start| start <= time) as u8
        } else {
            Folds::OUTSIDE
        }
    });
    Folds {
        count: starts.len() + usize::from(!sorted.is_empty()),
        forward: true,
        of_rows: of_rows.collect(),
    }
}

/// As [`cut`], with one more stretch at the start, for the first fold to learn from.
pub(crate) fn after_a_first(times: &[i64], dealt: &[bool], count: usize) -> Folds {
    let mut folds = cut(times, dealt, count + 1);
    folds.count = folds.count.saturating_sub(1);
    for fold in &mut folds.of_rows {
        *fold = match *fold {
            Folds::OUTSIDE => Folds::OUTSIDE,
            0 => Folds::BEFORE,
            later => later - 1,
        };
    }
    folds
}

/// The first time of each stretch but the first.
fn later_starts(sorted: &[i64], count: usize) -> Vec<i64> {
    let moments = sorted.chunk_by(|a, b| a == b);
    let distinct = moments.clone().count();
    let mut starts = Vec::new();
    let mut rows_in_stretch = 0;
    let mut rows_from_its_start = sorted.len();
    for (passed, moment) in moments.enumerate() {
        let stretches_left = count - starts.len();
        // A moment goes to the side that would hold the greater half of it.
        let is_full =
            (2 * rows_in_stretch + moment.len()) * stretches_left > 2 * rows_from_its_start;
        let is_running_out = distinct - passed < stretches_left;
        if rows_in_stretch > 0 && stretches_left > 1 && (is_full || is_running_out) {
            starts.push(moment[0]);
            rows_from_its_start -= rows_in_stretch;
            rows_in_stretch = 0;
        }
        rows_in_stretch += moment.len();
    }
    starts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_are_as_even_as_equal_times_allow_and_never_empty() {
        let check = |times: &[i64], count| {
            let folds = cut(times, &vec![true; times.len()], count);
            (folds.count, folds.of_rows)
        };
        assert_eq!(check(&[6, 5, 4, 3, 2, 1], 3), (3, vec![2, 2, 1, 1, 0, 0]));
        assert_eq!(check(&[1, 1, 1, 1, 2, 3], 3), (3, vec![0, 0, 0, 0, 1, 2]));
        assert_eq!(check(&[1, 2, 3, 3, 3, 3], 3), (3, vec![0, 1, 2, 2, 2, 2]));
        assert_eq!(check(&[1, 1, 2, 2], 3), (2, vec![0, 0, 1, 1]));
        assert_eq!(check(&[], 3), (0, vec![]));
    }
}
