use millrace_sdk::{Column, DataType, Error, Field, Result, Vocabulary};
use serde::{Deserialize, Serialize};

use crate::options::Options;

#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) class: usize,
    pub(crate) weight: f64,
}

/// What one column looks like in each class.
#[derive(Serialize, Deserialize)]
pub(crate) enum Feature {
    Number {
        overall: Gaussian,
        by_class: Vec<Gaussian>,
    },
    Level {
        levels: Vocabulary,
        counts: Counts,
    },
    Vector(Counts),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Gaussian {
    weight: f64,
    mean: f64,
    spread: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Counts {
    /// By slot, then by class.
    cells: Vec<f64>,
    totals: Vec<f64>,
}

impl Feature {
    pub(crate) fn new(field: &Field, classes: usize) -> Self {
        let counts = |slots: usize| Counts {
            cells: vec![0.0; slots * classes],
            totals: vec![0.0; classes],
        };
        match field.data_type {
            DataType::Text | DataType::Boolean => Self::Level {
                levels: Vocabulary::default(),
                counts: counts(0),
            },
            DataType::Vector => Self::Vector(counts(field.width as usize)),
            _ => Self::Number {
                overall: Gaussian::default(),
                by_class: vec![Gaussian::default(); classes],
            },
        }
    }

    pub(crate) fn learn(&mut self, column: &Column, rows: &[Row]) -> Result<()> {
        match self {
            Self::Number { overall, by_class } => {
                for (value, row) in column.numbers()?.zip(rows) {
                    if let Some(value) = value.filter(|value| value.is_finite() && row.weight > 0.0)
                    {
                        overall.add(value, row.weight);
                        by_class[row.class].add(value, row.weight);
                    }
                }
            }
            Self::Level { levels, counts } => {
                let categories = column.categories()?;
                let names: Vec<Option<&str>> = categories.levels().collect();
                for (code, row) in categories.codes().iter().zip(rows) {
                    if let Some(level) = names[*code as usize] {
                        counts.add(levels.insert(level), *row, 1.0);
                    }
                }
            }
            Self::Vector(counts) => {
                for (index, row) in rows.iter().enumerate() {
                    for (slot, count) in column.vectors()?.row(index) {
                        if count < 0.0 {
                            return Err(Error::invalid(
                                "a vector must hold counts; give `hash` `alternate_sign: false`",
                            ));
                        }
                        counts.add(slot as usize, *row, count.into());
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds the column's log-likelihood to each row's scores, and says how many rows had a new
    /// level.
    pub(crate) fn add_evidence<'a>(
        &self,
        column: &Column,
        options: &Options,
        scores: impl Iterator<Item = &'a mut [f64]>,
    ) -> Result<usize> {
        let mut unseen = 0;
        match self {
            // A constant, or a column that some class never had, cannot be compared.
            Self::Number { overall, by_class }
                if overall.spread == 0.0 || by_class.iter().any(|class| class.weight == 0.0) => {}
            Self::Number { overall, by_class } => {
                let floor = options.var_smoothing * overall.spread / overall.weight;
                for (value, scores) in column.numbers()?.zip(scores) {
                    let Some(value) = value.filter(|value| value.is_finite()) else {
                        continue;
                    };
                    for (score, class) in scores.iter_mut().zip(by_class) {
                        let variance = class.spread / class.weight + floor;
                        *score -= (variance.ln() + (value - class.mean).powi(2) / variance) / 2.0;
                    }
                }
            }
            Self::Level { levels, counts } => {
                let categories = column.categories()?;
                let slots =
                    Vec::from_iter(categories.levels().map(|level| Some(levels.index(level?))));
                for (code, scores) in categories.codes().iter().zip(scores) {
                    match slots[*code as usize] {
                        Some(Some(slot)) => counts.add_evidence(slot, 1.0, options.alpha, scores),
                        Some(None) => unseen += 1,
                        None => {}
                    }
                }
            }
            Self::Vector(counts) => {
                for (row, scores) in scores.enumerate() {
                    for (slot, count) in column.vectors()?.row(row) {
                        counts.add_evidence(slot as usize, count.into(), options.alpha, scores);
                    }
                }
            }
        }
        Ok(unseen)
    }
}

impl Gaussian {
    /// Welford's method.
    fn add(&mut self, value: f64, weight: f64) {
        let distance = value - self.mean;
        self.weight += weight;
        self.mean += distance * weight / self.weight;
        self.spread += weight * distance * (value - self.mean);
    }
}

impl Counts {
    fn add(&mut self, slot: usize, row: Row, count: f64) {
        let classes = self.totals.len();
        let cells = self.cells.len().max((slot + 1) * classes);
        self.cells.resize(cells, 0.0);
        self.cells[slot * classes + row.class] += count * row.weight;
        self.totals[row.class] += count * row.weight;
    }

    fn add_evidence(&self, slot: usize, count: f64, alpha: f64, scores: &mut [f64]) {
        let classes = self.totals.len();
        let slots = (self.cells.len() / classes) as f64;
        let by_class = self.cells[slot * classes..].iter().zip(&self.totals);
        for (score, (cell, total)) in scores.iter_mut().zip(by_class) {
            *score += count * ((cell + alpha) / (total + alpha * slots)).ln();
        }
    }
}
