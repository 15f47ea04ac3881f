//! Rows and label sums, by level and fold.

use millrace_sdk::{Batch, Column, Error, Result, Vocabulary};
use serde::{Deserialize, Serialize};

use crate::MAX_CLASSES;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// Empty if labels are values.
    pub(crate) classes: Vocabulary,
    pub(crate) columns: Vec<Tally>,
}

/// A cell is one level (null, then `levels`) in one fold.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) levels: Vocabulary,
    rows: Vec<u64>,
    /// For each class, or once for values: the sum of the labels in each cell.
    sums: Vec<Vec<f64>>,
}

impl Summary {
    pub(crate) fn of_values(batch: &Batch, folds: &[u32], fold_count: usize) -> Result<Self> {
        let labels = batch.label()?.to_f64()?;
        if !labels.iter().all(|label| label.is_finite()) {
            return Err(Error::invalid("a label is infinite"));
        }
        let tally = |column| {
            let (mut tally, starts) = Tally::new(column, fold_count, 1)?;
            let sums = &mut tally.sums[0];
            for ((start, fold), label) in starts.iter().zip(folds).zip(labels.iter()) {
                let cell = (start + fold) as usize;
                tally.rows[cell] += 1;
                sums[cell] += label;
            }
            Ok(tally)
        };
        Ok(Self {
            classes: Vocabulary::default(),
            columns: batch.columns.iter().map(tally).collect::<Result<_>>()?,
        })
    }

    pub(crate) fn of_classes(batch: &Batch, folds: &[u32], fold_count: usize) -> Result<Self> {
        let labels = batch.label()?.categories()?;
        let mut classes = Vocabulary::default();
        let indexes: Vec<usize> = labels
            .levels()
            .flatten()
            .map(|class| classes.insert(class))
            .collect();
        check_classes(&classes)?;
        let tally = |column| {
            let (mut tally, starts) = Tally::new(column, fold_count, classes.len().max(1))?;
            for ((start, fold), label) in starts.iter().zip(folds).zip(labels.codes()) {
                let cell = (start + fold) as usize;
                tally.rows[cell] += 1;
                tally.sums[indexes[*label as usize]][cell] += 1.0;
            }
            Ok(tally)
        };
        let columns = batch.columns.iter().map(tally).collect::<Result<_>>()?;
        Ok(Self { classes, columns })
    }

    pub(crate) fn merge(&mut self, other: &Self, folds: usize) -> Result<()> {
        let mut outputs: Vec<usize> = other
            .classes
            .words()
            .map(|class| self.classes.insert(class))
            .collect();
        check_classes(&self.classes)?;
        if outputs.is_empty() {
            outputs.push(0);
        }
        for (tally, more) in self.columns.iter_mut().zip(&other.columns) {
            let levels = more
                .levels
                .words()
                .map(|level| tally.levels.insert(level) + 1);
            let levels: Vec<usize> = [0].into_iter().chain(levels).collect();
            tally.grow(folds, self.classes.len().max(1));
            add(&mut tally.rows, &more.rows, &levels, folds);
            for (output, sums) in outputs.iter().zip(&more.sums) {
                add(&mut tally.sums[*output], sums, &levels, folds);
            }
        }
        Ok(())
    }
}

impl Tally {
    /// An empty tally of the column's levels, and the first cell of each row's level.
    fn new(column: &Column, folds: usize, outputs: usize) -> Result<(Self, Vec<u32>)> {
        let categories = column.categories()?;
        let mut tally = Self {
            levels: Vocabulary::default(),
            rows: Vec::new(),
            sums: Vec::new(),
        };
        let start = |level: Option<&str>| {
            (level.map_or(0, |level| tally.levels.insert(level) + 1) * folds) as u32
        };
        let starts: Vec<u32> = categories.levels().map(start).collect();
        tally.grow(folds, outputs);
        Ok((
            tally,
            categories
                .codes()
                .iter()
                .map(|code| starts[*code as usize])
                .collect(),
        ))
    }

    /// For each level, the label sum and rows in each fold.
    pub(crate) fn by_level(
        &self,
        output: usize,
        folds: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (f64, f64)> + Clone> {
        let levels = self.sums[output].chunks(folds).zip(self.rows.chunks(folds));
        levels.map(|(sums, rows)| {
            sums.iter()
                .zip(rows)
                .map(|(sum, rows)| (*sum, *rows as f64))
        })
    }

    fn grow(&mut self, folds: usize, outputs: usize) {
        let cells = (self.levels.len() + 1) * folds;
        self.rows.resize(cells, 0);
        self.sums.resize(outputs, Vec::new());
        self.sums
            .iter_mut()
            .for_each(|sums| sums.resize(cells, 0.0));
    }
}

/// Adds `more`, whose levels are at `levels` in `cells`.
fn add<T: Copy + std::ops::AddAssign>(cells: &mut [T], more: &[T], levels: &[usize], folds: usize) {
    for (level, more) in levels.iter().zip(more.chunks(folds)) {
        cells[level * folds..]
            .iter_mut()
            .zip(more)
            .for_each(|(cell, more)| *cell += *more);
    }
}

fn check_classes(classes: &Vocabulary) -> Result<()> {
    if classes.len() > MAX_CLASSES {
        return Err(Error::invalid(format!(
            "the label has over {MAX_CLASSES} classes, and each would need a column. If it is meant to hold \
             numbers, read it as `float`"
        )));
    }
    Ok(())
}
