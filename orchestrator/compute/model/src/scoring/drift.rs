//! Signs that the rows being scored are not like those the model was trained on.

use arrow_array::ArrayRef;
use serde::{Deserialize, Serialize};

use crate::model::Model;

/// A rise in the share of nulls that is worth a warning.
const NULL_JUMP: f64 = 0.25;

/// The share of unseen values that is worth a warning.
const UNSEEN_SHARE: f64 = 0.3;

/// A few rows can be all null by chance. A warning needs odds of less than this.
const CHANCE: f64 = 0.01;

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Drift {
    rows: u64,
    by_feature: Vec<Counts>,
}

/// Rows, for one raw feature.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Counts {
    nulls: u64,
    /// With a value of which training knew nothing: a new level, or no known token.
    unseen: u64,
}

impl Drift {
    pub(super) fn new(model: &Model) -> Self {
        Self {
            rows: 0,
            by_feature: vec![Counts::default(); model.input.features().len()],
        }
    }

    pub(super) fn count_nulls(&mut self, raw: &[ArrayRef], rows: usize) {
        self.rows += rows as u64;
        for (counts, column) in self.by_feature.iter_mut().zip(raw) {
            counts.nulls += column.null_count() as u64;
        }
    }

    /// One row, in which these features are null.
    pub(super) fn count_row(&mut self, nulls: &[usize]) {
        self.rows += 1;
        for &feature in nulls {
            self.by_feature[feature].nulls += 1;
        }
    }

    pub(super) fn count_unseen(&mut self, feature: usize, rows: u64) {
        self.by_feature[feature].unseen += rows;
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        for (total, more) in self.by_feature.iter_mut().zip(&other.by_feature) {
            total.nulls += more.nulls;
            total.unseen += more.unseen;
        }
    }

    pub(super) fn warnings(&self, model: &Model) -> Vec<String> {
        let mut warnings = Vec::new();
        let rows = self.rows;
        for (counts, column) in self.by_feature.iter().zip(model.input.features()) {
            let Counts { nulls, unseen } = *counts;
            let name = &model.input.fields[column].name;
            let before = model.null_shares[column];
            if nulls_are_odd(nulls, rows, before) && !model.unread.contains(name) {
                let percent = before * 100.0;
                warnings.push(format!(
                    "column `{name}` is null in {nulls} of {rows} rows, against {percent:.0}% in \
                     training"
                ));
            }
            if unseen > 0 && unseen as f64 >= UNSEEN_SHARE * (rows - nulls) as f64 {
                warnings.push(format!(
                    "column `{name}` has values not seen in training in {unseen} of {rows} rows; \
                     check its spelling and separators"
                ));
            }
        }
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).len();
            warnings.push(format!(
                "and {more} more warnings about nulls and unseen values"
            ));
        }
        warnings
    }
}

/// Whether so many nulls are worth a warning, in a column that had a share of `before` in training.
pub(super) fn nulls_are_odd(nulls: u64, rows: u64, before: f64) -> bool {
    let now = nulls as f64 / rows as f64;
    let has_jumped = now >= before + NULL_JUMP || nulls == rows;
    has_jumped && chance_of(now, before, rows) < CHANCE
}

/// Chernoff's bound on seeing a share of `now` or more in `rows` draws with probability `before`.
fn chance_of(now: f64, before: f64, rows: u64) -> f64 {
    let mut divergence = 0.0;
    for (seen, expected) in [(now, before), (1.0 - now, 1.0 - before)] {
        if seen > 0.0 {
            divergence += seen * (seen / expected).ln();
        }
    }
    (-(rows as f64) * divergence).exp()
}
