//! Whether rows with equal features are copies of one row, or twins by chance.
//!
//! Taking twins for copies only keeps them together, while taking copies for twins would flatter a
//! model. So rows are copies unless the table shows that chance made them.

use foldhash::HashSet;
use millrace_contract::Failure;
use rayon::prelude::*;

use super::prints::{Prints, print_rows};
use crate::Table;

/// Copies never differ in their label. One twin that does accounts for this many that do not.
const AGREEING_FOR_EACH_DISSENT: usize = 20;

/// Fewer differing labels than this may be corrections.
const MIN_DISSENTS: usize = 3;

/// Chance explains the twins if evenly spread, unrelated columns would give this share of them.
const EXPLAINED_SHARE: f64 = 0.25;

/// A column with no more values than this draws them from a short list, however few the rows.
const FEW_VALUES: usize = 100;

/// The most times that a whole table is likely to have been repeated.
const MAX_REPEATS: usize = 10;

/// So many rows must be repeated equally often before that looks like no accident.
const MIN_REPEATED_ROWS: usize = 30;

/// More equal rows than this, and than 1% of the table, may be a common case and not copies.
const MIN_COMMON_ROWS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    features: u64,
    label: u64,
    at: usize,
}

/// How many labels some sorted rows with equal features have besides the first.
fn dissents(alike: &[Row]) -> usize {
    alike.chunk_by(|a, b| a.label == b.label).count() - 1
}

/// For each row that may have twins by chance, its key.
pub(super) fn by_chance(
    table: &Table,
    features: &[usize],
    prints: &Prints,
) -> Result<Vec<Option<u64>>, Failure> {
    let total = prints.rows();
    let rows = (0..total).map(|at| Row {
        features: prints.features[at],
        label: prints.labels[at],
        at,
    });
    let mut sorted: Vec<Row> = rows.collect();
    sorted.par_sort_unstable();
    let groups = sorted.chunk_by(|a, b| a.features == b.features);
    let distinct = groups.clone().count();
    if distinct == total {
        return Ok(vec![None; total]);
    }

    let dissenting: usize = groups.clone().map(dissents).sum();
    let agreeing = total - distinct - dissenting;
    let labels_show_chance =
        dissenting >= MIN_DISSENTS && dissenting * AGREEING_FOR_EACH_DISSENT >= agreeing;
    let is_narrow = !was_repeated(groups.clone().map(<[Row]>::len))
        && (labels_show_chance || columns_show_chance(table, features, distinct)?);
    if is_narrow {
        return Ok(prints.twin_keys().into_iter().map(Some).collect());
    }

    // Even a wide table may have a common case, such as the customers who have done nothing yet.
    let mut twins = vec![None; total];
    let mut keys = None;
    for alike in groups.filter(|alike| alike.len() > MIN_COMMON_ROWS.max(total / 100)) {
        if dissents(alike) > 0 || distinct <= FEW_VALUES || alike.len() > total / 10 {
            let keys = keys.get_or_insert_with(|| prints.twin_keys());
            for row in alike {
                twins[row.at] = Some(keys[row.at]);
            }
        }
    }
    Ok(twins)
}

/// Chance gives a smooth run of counts: if many rows occur twice, many occur once or three times.
/// Copying does not.
fn was_repeated(group_sizes: impl Iterator<Item = usize>) -> bool {
    let mut occurring = [0usize; MAX_REPEATS + 2];
    for size in group_sizes.filter(|&size| size <= MAX_REPEATS + 1) {
        occurring[size] += 1;
    }
    // In a random sample, the square is at most 1.5 times the product.
    let mut runs = occurring[1..].array_windows();
    runs.any(|&[fewer, rows, more]| {
        rows >= MIN_REPEATED_ROWS && rows * rows > 6 * (fewer + 1) * (more + 1)
    })
}

/// Whether the columns have so few combinations of values that rows were bound to meet.
fn columns_show_chance(
    table: &Table,
    features: &[usize],
    distinct_rows: usize,
) -> Result<bool, Failure> {
    let rows = table.rows() as f64;
    let mut combinations = 1.0;
    for &column in features {
        let values = HashSet::from_iter(print_rows(table, &[column])?).len();
        let is_a_measurement = values > FEW_VALUES && values > distinct_rows / 2;
        combinations *= values as f64;
        let expected_distinct = -combinations * (-rows / combinations).exp_m1();
        let expected_twins = rows - expected_distinct;
        if is_a_measurement || expected_twins < EXPLAINED_SHARE * (rows - distinct_rows as f64) {
            return Ok(false);
        }
    }
    Ok(true)
}
