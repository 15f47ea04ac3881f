//! Finds groups of rows that a first model gets wrong in the same way.
//!
//! They are the levels of a pair of columns, or the values of a number that is really a code. Their
//! tallies then become features.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::{
    member::Member,
    reading::Kind,
    signals::{SAMPLE_ROWS, sample_stride},
    study::Study,
    tally::Key,
};

const MAX_FOUND: usize = 8;
/// Pairs are made of at most so many signals.
const MAX_PAIRED: usize = 16;
/// So many numbers are tried alone.
const MAX_ALONE: usize = 200;
/// A number with no more values than this is left to the trees' splits, but may be paired.
const FEW_VALUES: usize = 24;
/// The standard deviations by which errors within groups must agree.
const SIGNIFICANT: f64 = 3.0;
/// How many rows' worth of no error each group starts with.
const SMOOTHING: f64 = 5.0;

/// First those that the `pilot` has missed. Its trees learn pairs of categories only in part, and
/// hide the rest in their noise, so those are looked for in the errors of a `linear` member too.
pub(crate) fn find(study: &Study<'_>, pilot: &Member, linear: Option<&Member>) -> Vec<Key> {
    let mut candidates = candidates(study, pilot);
    let mut found = telling(study, pilot, &candidates);
    if let Some(linear) = linear {
        let is_category = |signal: usize| study.signals.readings[signal].kind() != Kind::Numbers;
        candidates.retain(|key| key.signals().all(is_category) && !found.contains(key));
        found.extend(telling(study, linear, &candidates));
    }
    found.truncate(MAX_FOUND);
    found
}

/// Those within whose groups the member's errors agree, the most telling first.
fn telling(study: &Study<'_>, member: &Member, keys: &[Key]) -> Vec<Key> {
    let errors = Errors::of(study, member);
    let strengths = keys
        .par_iter()
        .map(|&key| (errors.agreement(study, key), key));
    let mut found: Vec<(f64, Key)> = strengths.collect();
    found.retain(|&(strength, _)| strength > SIGNIFICANT);
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().map(|(_, key)| key).collect()
}

fn candidates(study: &Study<'_>, first: &Member) -> Vec<Key> {
    let signals = &study.signals;
    let gains = HashMap::from_iter(first.gains.iter().copied());
    let gain = |signal: usize| *gains.get(&signals.readings[signal].column).unwrap_or(&0.0);
    let mut by_gain = Vec::from_iter(signals.kinds());
    by_gain.sort_by(|a, b| gain(b.0).total_cmp(&gain(a.0)));

    let rows = study.target.rows();
    let stride = sample_stride(rows);
    let mut keys = Vec::new();
    let mut paired = Vec::new();
    for (signal, kind) in by_gain.into_iter().take(MAX_ALONE) {
        let repeats = match kind {
            Kind::Sparse { .. } => false,
            Kind::Codes { .. } => true,
            Kind::Numbers => {
                let values = HashSet::from_iter(signals.symbols(signal).step_by(stride)).len();
                let repeats = values * 3 <= rows / stride;
                if repeats && values > FEW_VALUES {
                    keys.push(Key(signal, None));
                }
                repeats
            }
        };
        if repeats && paired.len() < MAX_PAIRED {
            keys.extend(paired.iter().map(|&other| Key(other, Some(signal))));
            paired.push(signal);
        }
    }
    keys
}

/// A member's errors on a sample of the held-out rows.
struct Errors {
    rows: Vec<usize>,
    /// For each of the main outputs, by row.
    by_output: Vec<Vec<f64>>,
}

impl Errors {
    fn of(study: &Study<'_>, member: &Member) -> Self {
        let target = &study.held_out;
        let predictions = target.predictions(target.above_prior(&member.held_out));
        let mut rows = study.folds.held_out();
        rows.truncate(SAMPLE_ROWS);
        let of_output = |output: usize| {
            let error =
                |row| target.ideal(row, output) - predictions[row * target.outputs() + output];
            Vec::from_iter((0..rows.len()).map(|row| target.weights[row] * error(row)))
        };
        let by_output = target.main_outputs().into_iter().map(of_output).collect();
        Self { rows, by_output }
    }

    /// How well the errors of a row's group foretell its own, in standard deviations above chance.
    fn agreement(&self, study: &Study<'_>, key: Key) -> f64 {
        let blocks = study.signals.blocks.iter();
        let values = Vec::from_iter(blocks.flat_map(|block| key.values(block)));
        let mut numbers = HashMap::<u64, usize>::default();
        let mut groups = Vec::new();
        for &row in &self.rows {
            let next = numbers.len();
            groups.push(*numbers.entry(values[row]).or_insert(next));
        }
        let mut agreement = 0.0;
        let mut variance = 0.0;
        for errors in &self.by_output {
            // The rows, and the sums of their errors' first, second and fourth powers.
            let mut sums = vec![[0.0; 4]; numbers.len()];
            for (&group, &error) in groups.iter().zip(errors) {
                let square = error * error;
                for (sum, term) in sums[group]
                    .iter_mut()
                    .zip([1.0, error, square, square * square])
                {
                    *sum += term;
                }
            }
            for [rows, sum, squares, fourths] in sums {
                let damping = 1.0 / (rows + SMOOTHING);
                agreement += damping * (sum * sum - squares);
                variance += 2.0 * damping * damping * (squares * squares - fourths);
            }
        }
        agreement / variance.sqrt()
    }
}
