//! Signs that the rows being scored are not like those the model was trained on.

use millrace_table::Column;
use serde::{Deserialize, Serialize};

use super::Scoring;

/// A rise in the share of nulls that is worth a warning.
const NULL_JUMP: f64 = 0.25;

/// The share of unseen values that is worth a warning.
const UNSEEN_SHARE: f64 = 0.3;

/// A few rows can be all null by chance. A warning needs odds of less than this.
const CHANCE: f64 = 0.01;

const MAX_WARNINGS: usize = 20;

/// Counts for each raw feature.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Drift {
    rows: u64,
    nulls: Vec<u64>,
    unseen: Vec<u64>,
}

impl Drift {
    pub(super) fn new(scoring: &Scoring) -> Self {
        Self {
            rows: 0,
            nulls: vec![0; scoring.raw.len()],
            unseen: vec![0; scoring.raw.len()],
        }
    }

    pub(super) fn count_nulls(&mut self, raw: &[Column], rows: usize) {
        self.rows += rows as u64;
        self.nulls
            .iter_mut()
            .zip(raw)
            .for_each(|(nulls, column)| *nulls += column.null_count() as u64);
    }

    pub(super) fn count_unseen(
        &mut self,
        features: impl Iterator<Item = Option<usize>>,
        unseen: &[u64],
    ) {
        for (feature, count) in features
            .zip(unseen)
            .filter_map(|(feature, count)| feature.zip(Some(count)))
        {
            self.unseen[feature] += count;
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        let totals = self.nulls.iter_mut().chain(&mut self.unseen);
        totals
            .zip(other.nulls.iter().chain(&other.unseen))
            .for_each(|(total, more)| *total += more);
    }

    pub(super) fn warnings(&self, scoring: &Scoring) -> Vec<String> {
        let mut warnings = Vec::new();
        let rows = self.rows;
        for ((&column, &nulls), &unseen) in scoring.raw.iter().zip(&self.nulls).zip(&self.unseen) {
            let (name, before) = (
                &scoring.model.input.fields[column].name,
                scoring.model.null_shares[column],
            );
            let now = nulls as f64 / rows as f64;
            if (now >= before + NULL_JUMP || nulls == rows) && chance_of(now, before, rows) < CHANCE
            {
                let before = before * 100.0;
                warnings.push(format!(
                    "column `{name}` is null in {nulls} of {rows} rows, against {before:.0}% in training"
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

/// Chernoff's bound on seeing a share of `now` or more in `rows` draws with probability `before`.
fn chance_of(now: f64, before: f64, rows: u64) -> f64 {
    let term = |seen: f64, expected: f64| {
        if seen > 0.0 {
            seen * (seen / expected).ln()
        } else {
            0.0
        }
    };
    (-(rows as f64) * (term(now, before) + term(1.0 - now, 1.0 - before))).exp()
}
