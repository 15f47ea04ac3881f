//! Whether rows with equal features are copies of one row, or twins by chance.
//!
//! Taking twins for copies only keeps them together, while taking copies for twins would flatter a model. So rows
//! are copies unless the table shows that chance made them.

use foldhash::HashSet;
use millrace_contract::Failure;
use rayon::prelude::*;

use super::prints::{Prints, print_rows};
use crate::Table;

/// A twin's key is a hash of what it holds, then in these bits its number among the rows that hold the same.
pub(super) const NUMBER_BITS: u32 = 24;

/// Copies never differ in their label. One twin that does is taken to account for this many that do not.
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

/// More equal rows than this, and than a hundredth of the table, may be a common case and not a copy.
const MIN_COMMON_ROWS: usize = 20;

/// Rows with equal features.
struct Likeness<'a> {
    /// Each row's features, label and index, in that order.
    rows: &'a [(u64, u64, usize)],
}

impl Likeness<'_> {
    /// How many labels the rows have besides the first.
    fn dissents(&self) -> usize {
        self.rows
            .windows(2)
            .filter(|pair| pair[0].1 != pair[1].1)
            .count()
    }
}

/// For each row that may have twins by chance, its key.
pub(super) fn by_chance(
    table: &Table,
    features: &[usize],
    prints: &Prints,
) -> Result<Vec<Option<u64>>, Failure> {
    let total = prints.rows();
    let mut sorted: Vec<_> = (0..total)
        .map(|row| (prints.features[row], prints.labels[row], row))
        .collect();
    sorted.par_sort_unstable();
    let likenesses = || {
        sorted
            .chunk_by(|a, b| a.0 == b.0)
            .map(|rows| Likeness { rows })
    };
    let distinct = likenesses().count();
    if distinct == total {
        return Ok(vec![None; total]);
    }

    let dissents: usize = likenesses().map(|likeness| likeness.dissents()).sum();
    let agreeing = total - distinct - dissents;
    let labels_show_chance =
        dissents >= MIN_DISSENTS && dissents * AGREEING_FOR_EACH_DISSENT >= agreeing;
    let is_narrow = !was_repeated(likenesses())
        && (labels_show_chance || columns_show_chance(table, features, distinct)?);
    if is_narrow {
        return Ok(keys(prints).into_iter().map(Some).collect());
    }

    // Even a wide table may have a common case, such as the customers who have done nothing yet.
    let is_common = |likeness: &Likeness<'_>| {
        let rows = likeness.rows.len();
        let is_unlike_a_copy =
            likeness.dissents() > 0 || distinct <= FEW_VALUES || rows > total / 10;
        rows > MIN_COMMON_ROWS.max(total / 100) && is_unlike_a_copy
    };
    let common: Vec<_> = likenesses()
        .filter(is_common)
        .flat_map(|likeness| likeness.rows)
        .collect();
    let mut twins = vec![None; total];
    if !common.is_empty() {
        let keys = keys(prints);
        common
            .into_iter()
            .for_each(|&(.., row)| twins[row] = Some(keys[row]));
    }
    Ok(twins)
}

/// The key that each row has if it is a twin. Rows that are alike in everything are numbered in the table's order.
pub(super) fn keys(prints: &Prints) -> Vec<u64> {
    numbered(prints.whole_rows())
}

/// The same, from a hash of all that each row holds.
pub(super) fn numbered(hashes: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut sorted: Vec<(u64, usize)> = hashes.map(|hash| hash >> NUMBER_BITS).zip(0..).collect();
    sorted.par_sort_unstable();
    let mut keys = vec![0; sorted.len()];
    for alike in sorted.chunk_by(|a, b| a.0 == b.0) {
        for (number, &(hash, row)) in (0..).zip(alike) {
            keys[row] = hash << NUMBER_BITS | u64::min(number, (1 << NUMBER_BITS) - 1);
        }
    }
    keys
}

pub(super) fn number(key: u64) -> u64 {
    key % (1 << NUMBER_BITS)
}

/// Chance gives a smooth run of counts: if many rows occur twice, many occur once or three times. Copying does not.
fn was_repeated<'a>(likenesses: impl Iterator<Item = Likeness<'a>>) -> bool {
    let mut occurring = [0usize; MAX_REPEATS + 2];
    for likeness in likenesses.filter(|likeness| likeness.rows.len() <= MAX_REPEATS + 1) {
        occurring[likeness.rows.len()] += 1;
    }
    // In a random sample, the square is at most 1.5 times the product.
    occurring[1..]
        .array_windows()
        .any(|&[less_often, so_often, more_often]| {
            so_often >= MIN_REPEATED_ROWS
                && so_often * so_often > 6 * (less_often + 1) * (more_often + 1)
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
        let values = print_rows(table, &[column])?
            .into_iter()
            .collect::<HashSet<_>>()
            .len();
        let is_a_measurement = values > FEW_VALUES && values > distinct_rows / 2;
        combinations *= values as f64;
        let expected_distinct = -combinations * (-rows / combinations).exp_m1();
        if is_a_measurement
            || rows - expected_distinct < EXPLAINED_SHARE * (rows - distinct_rows as f64)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
