//! The label's mean and the number of rows in each group of rows that agree in one or two signals.
//!
//! In training, a row's statistics come from the other folds alone, and never from the fold that is
//! held out. New rows get those of all folds.

use std::{iter::zip, sync::OnceLock};

use arrow_array::ArrayRef;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::{
    folds::Folds,
    signals::{Signals, symbols},
    target::Target,
};

/// Rarer groups count as unseen.
const MAX_GROUPS: usize = 1 << 18;
/// The bounds of [`Tally::smoothing`].
const SMOOTHING: [f64; 2] = [1.0, 50.0];

/// The signals, of numbers or codes, in which the rows of a group agree.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key(pub usize, pub Option<usize>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub key: Key,
    /// The key's value in each group.
    values: Vec<u64>,
    folds: usize,
    /// How many outputs are tallied.
    pub outputs: usize,
    /// By group and then by fold: the rows' weight, and for each output their weighted deviations
    /// from the label's mean.
    sums: Vec<f32>,
    /// How many rows' worth of the label's mean each group starts with.
    smoothing: f32,
    #[serde(skip)]
    groups: OnceLock<HashMap<u64, u32>>,
}

/// The folds that one row's statistics must not come from. New rows have none.
pub(crate) type Barred = Option<[u8; 2]>;

impl Key {
    pub(crate) fn signals(self) -> impl Iterator<Item = usize> {
        [self.0].into_iter().chain(self.1)
    }

    /// For each row of a block of signals.
    pub(crate) fn values(self, block: &[ArrayRef]) -> Vec<u64> {
        let first = symbols(&block[self.0]).into_iter().map(u64::from);
        let Some(second) = self.1 else {
            return first.collect();
        };
        let pairs = zip(first, symbols(&block[second]));
        pairs.map(|(a, b)| a << 32 | u64::from(b)).collect()
    }
}

impl Tally {
    pub(crate) fn new(key: Key, signals: &Signals, target: &Target, folds: &Folds) -> Self {
        let by_row = Vec::from_iter(signals.blocks.iter().flat_map(|block| key.values(block)));
        let outputs = target.main_outputs();
        let mut tally = Self {
            key,
            values: commonest(&by_row),
            folds: folds.count,
            outputs: outputs.len(),
            sums: Vec::new(),
            smoothing: 0.0,
            groups: OnceLock::new(),
        };
        let width = tally.width();
        let mut sums = vec![0.0; tally.values.len() * folds.count * width];
        let mut squares = 0.0;
        for (row, &value) in by_row.iter().enumerate() {
            let Some(group) = tally.group(value) else {
                continue;
            };
            let weight = target.weights[row];
            let cell = group * folds.count + usize::from(folds.of_row[row]);
            sums[cell * width] += weight;
            for (sum, &output) in zip(&mut sums[cell * width + 1..], &outputs) {
                let deviation = target.ideal(row, output) - target.means[output];
                *sum += weight * deviation;
                squares += weight * deviation * deviation;
            }
        }
        tally.sums = sums.into_iter().map(|sum| sum as f32).collect();
        tally.smoothing = tally.best_smoothing(squares) as f32;
        tally
    }

    /// With the folds added up, as a model keeps it.
    pub(crate) fn for_new_rows(&self) -> Self {
        let groups = 0..self.len();
        let cells = groups.flat_map(|group| (0..self.width()).map(move |place| (group, place)));
        Self {
            folds: 1,
            sums: Vec::from_iter(cells.map(|(group, place)| self.sum(group, place, None))),
            values: self.values.clone(),
            groups: OnceLock::new(),
            ..*self
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        let cells = self
            .outputs
            .checked_add(1)
            .and_then(|it| it.checked_mul(self.len()));
        self.folds == 1 && cells == Some(self.sums.len())
    }

    /// The number of groups.
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn group(&self, value: u64) -> Option<usize> {
        let make = || self.values.iter().copied().zip(0..).collect();
        let group = self.groups.get_or_init(make).get(&value)?;
        Some(*group as usize)
    }

    /// How far the group's smoothed mean is from the label's.
    pub(crate) fn mean(&self, group: usize, output: usize, barred: Barred) -> f32 {
        self.sum(group, 1 + output, barred) / (self.sum(group, 0, barred) + self.smoothing)
    }

    /// The group's rows, as if no fold were barred.
    pub(crate) fn count(&self, group: usize, barred: Barred) -> f32 {
        let counted = (0..self.folds)
            .filter(|&fold| is_open(fold, barred))
            .count();
        self.sum(group, 0, barred) * self.folds as f32 / counted.max(1) as f32
    }

    fn width(&self) -> usize {
        1 + self.outputs
    }

    fn sum(&self, group: usize, place: usize, barred: Barred) -> f32 {
        let folds = (0..self.folds).filter(|&fold| is_open(fold, barred));
        folds
            .map(|fold| self.sums[(group * self.folds + fold) * self.width() + place])
            .sum()
    }

    /// The variance within groups over that between them, by the method of moments. `squares` is
    /// the sum of all squared deviations.
    fn best_smoothing(&self, squares: f64) -> f64 {
        let mut rows = 0.0;
        let mut between = 0.0;
        for group in 0..self.len() {
            let weight = f64::from(self.sum(group, 0, None));
            rows += weight;
            for place in 1..self.width() {
                let sum = f64::from(self.sum(group, place, None));
                between += sum * sum / weight.max(1e-30);
            }
        }
        let groups = self.len() as f64;
        let noise = (squares - between) / (rows - groups).max(1.0);
        let signal = (between - groups * noise) / rows;
        let [least, most] = SMOOTHING;
        if signal > 0.0 {
            (noise / signal).clamp(least, most)
        } else {
            most
        }
    }
}

fn is_open(fold: usize, barred: Barred) -> bool {
    barred.is_none_or(|barred| !barred.contains(&(fold as u8)))
}

fn commonest(by_row: &[u64]) -> Vec<u64> {
    let mut counts = HashMap::<u64, u32>::default();
    for &value in by_row {
        *counts.entry(value).or_default() += 1;
    }
    let mut counted = Vec::from_iter(counts);
    counted.sort_unstable_by_key(|&(value, rows)| (std::cmp::Reverse(rows), value));
    let kept = counted.into_iter().take(MAX_GROUPS);
    kept.map(|(value, _)| value).collect()
}
