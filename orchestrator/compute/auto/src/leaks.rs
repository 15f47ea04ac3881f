//! Finds columns that tell the label all by themselves.
//!
//! Rows are sorted by a signal. The more it tells, the more often neighbours have the same class, or
//! nearly the same rank. This takes no model, and sees a relation of any shape.

use std::collections::BTreeMap;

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
    values: Vec<f64>,
    classes: Option<usize>,
    /// The sum of neighbours' distances in a random order, and in the best.
    by_chance: f64,
    at_best: f64,
}

pub(crate) fn find(fields: &[Field], signals: &Signals, target: &Target) -> Vec<Leak> {
    let stride = sample_stride(target.rows());
    let Some(labels) = Labels::sample(target, stride) else {
        return Vec::new();
    };
    let mut plain = Vec::from_iter(signals.kinds());
    plain.retain(|(_, kind)| !matches!(kind, Kind::Sparse { .. }));
    let told = plain.par_iter().map(|&(signal, _)| {
        let share = labels.told_by(signals.symbols(signal).step_by(stride));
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
            is_certain: share >= bars.certain && !is_series,
        }
    };
    by_column.into_iter().map(leak).collect()
}

impl Labels {
    /// `None` if there are too few to judge by.
    fn sample(target: &Target, stride: usize) -> Option<Self> {
        let values = Vec::from_iter(target.labels.iter().copied().step_by(stride));
        let rows = values.len() as f64;
        let mut sorted = values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let runs = sorted.chunk_by(|a, b| a == b).map(|run| run.len() as f64);
        let differences = rows - runs.map(|run| run * run).sum::<f64>() / rows;
        let mut labels = Self {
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

    fn told_by(&self, symbols: impl Iterator<Item = u32>) -> f64 {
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
