//! Finds columns that tell the label all by themselves.
//!
//! Rows are sorted by a signal. The more it tells, the more often neighbours have the same class, or
//! nearly the same rank. This takes no model, and sees a relation of any shape.

use std::{collections::BTreeMap, iter::zip};

use foldhash::HashSet;
use millrace_table::{DataType, Field, mix};
use rayon::prelude::*;

use crate::{
    reading::Kind,
    signals::{Signals, sample_stride},
    target::Target,
};

/// With fewer neighbours than this that would differ by chance, a column may look perfect by luck.
const ENOUGH_DIFFERENCES: f64 = 20.0;

/// From what share of the label a column is named, and from what share it is left out.
struct Bars {
    suspect: f64,
    certain: f64,
}

const FOR_CLASSES: Bars = Bars {
    suspect: 0.9,
    certain: 0.99,
};

/// Honest columns, such as yesterday's price, can come very close to a quantity.
const FOR_VALUES: Bars = Bars {
    suspect: 0.98,
    certain: 0.9995,
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Leak {
    pub column: usize,
    /// From 0 for nothing to 1 for all.
    pub share: f64,
    /// It is the label in another form. Otherwise it may just be very good.
    pub is_certain: bool,
}

/// A sample of the labels, as classes or as ranks.
struct Labels {
    /// By row.
    is_sampled: Vec<bool>,
    values: Vec<f64>,
    classes: Option<usize>,
    /// The sum of neighbours' distances in a random order, and in the best.
    by_chance: f64,
    at_best: f64,
}

pub(crate) fn find(
    fields: &[Field],
    signals: &Signals,
    target: &Target,
    groups: Option<&[u64]>,
) -> Vec<Leak> {
    let leaders = groups.and_then(|groups| leaders(groups, &target.labels));
    let of_leaders = leaders.map(|rows| Labels::sample(target, rows.into_iter()));
    let has_too_few_groups = matches!(of_leaders, Some(None));
    let of_all = || Labels::sample(target, 0..target.rows());
    let Some(labels) = of_leaders.flatten().or_else(of_all) else {
        return Vec::new();
    };
    let mut plain = Vec::from_iter(signals.kinds());
    plain.retain(|(_, kind)| !matches!(kind, Kind::Sparse { .. }));
    let told = plain.par_iter().map(|&(signal, _)| {
        let share = labels.told_by(signals.symbols(signal));
        (signals.readings[signal].column, share)
    });
    let mut by_column = BTreeMap::new();
    for (column, share) in told.collect::<Vec<_>>() {
        let most = by_column.entry(column).or_insert(share);
        *most = share.max(*most);
    }

    let bars = labels.classes.map_or(FOR_VALUES, |_| FOR_CLASSES);
    by_column.retain(|_, share| *share >= bars.suspect);
    let leak = |(column, share): (usize, f64)| {
        // A smooth series follows its dates closely.
        let is_series = labels.classes.is_none() && fields[column].data_type == DataType::Timestamp;
        Leak {
            column,
            share,
            is_certain: share >= bars.certain && !is_series && !has_too_few_groups,
        }
    };
    by_column.into_iter().map(leak).collect()
}

/// Where labels belong to whole groups, as a diagnosis does to a patient's rows: the first row of each
/// group with each label. Over all rows, any column that tells the groups apart would look like a leak.
fn leaders(groups: &[u64], labels: &[f64]) -> Option<Vec<usize>> {
    let mut known_groups = HashSet::<u64>::default();
    let mut known_pairs = HashSet::<(u64, u64)>::default();
    let mut group_count = 0;
    let mut leaders = Vec::new();
    for (row, (&group, label)) in zip(groups, labels).enumerate() {
        let is_alone = group == 0;
        group_count += usize::from(is_alone || known_groups.insert(group));
        if is_alone || known_pairs.insert((group, label.to_bits())) {
            leaders.push(row);
        }
    }
    let most_have_one_label = 2 * leaders.len() < 3 * group_count;
    most_have_one_label.then_some(leaders)
}

impl Labels {
    /// From some rows, in ascending order. `None` if there are too few to judge by.
    fn sample(target: &Target, among: impl ExactSizeIterator<Item = usize>) -> Option<Self> {
        let stride = sample_stride(among.len());
        let mut is_sampled = vec![false; target.rows()];
        let mut values = Vec::<f64>::new();
        for row in among.step_by(stride) {
            is_sampled[row] = true;
            values.push(target.labels[row]);
        }
        let rows = values.len() as f64;
        let mut sorted = values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs = sorted.chunk_by(|a, b| a == b).map(|run| run.len() as f64);
        let differences = rows - runs.map(|run| run * run).sum::<f64>() / rows;
        let mut labels = Self {
            is_sampled,
            values,
            classes: target.objective.classes(),
            by_chance: differences,
            at_best: 0.0,
        };
        if labels.classes.is_none() {
            let rank = |value: &f64| {
                let below = sorted.partition_point(|other| other < value);
                (below + sorted.partition_point(|other| other <= value)) as f64 / 2.0
            };
            labels.values = labels.values.iter().map(rank).collect();
            sorted = sorted.iter().map(rank).collect();
            let deviations = sorted.iter().map(|rank| rank - rows / 2.0);
            labels.by_chance = 2.0 * deviations.map(|x| x * x).sum::<f64>();
        }
        labels.at_best = labels.distances(&sorted);
        (differences >= ENOUGH_DIFFERENCES).then_some(labels)
    }

    /// `symbols` has one for every row.
    fn told_by(&self, symbols: impl Iterator<Item = u32>) -> f64 {
        let sampled = zip(symbols, &self.is_sampled).filter(|(_, is_sampled)| **is_sampled);
        let symbols = sampled.map(|(symbol, _)| symbol);
        // Ties are shuffled, since the table may be sorted by its label.
        let key = |(row, symbol): (usize, u32)| (symbol, mix(row as u64) as u32, row as u32);
        let mut order = Vec::from_iter(symbols.enumerate().map(key));
        order.sort_unstable();
        let in_order = Vec::from_iter(order.iter().map(|it| self.values[it.2 as usize]));
        1.0 - (self.distances(&in_order) - self.at_best) / (self.by_chance - self.at_best)
    }

    fn distances(&self, labels: &[f64]) -> f64 {
        let distance = |pair: &[f64]| match self.classes {
            Some(_) => f64::from(pair[0] != pair[1]),
            None => (pair[0] - pair[1]) * (pair[0] - pair[1]),
        };
        labels.windows(2).map(distance).sum()
    }
}
