//! Rows and label sums, by level and fold.

use std::{iter::zip, ops::AddAssign};

use millrace_sdk::{Batch, Column, Error, Result, Vocabulary};
use serde::{Deserialize, Serialize};

const MAX_CLASSES: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// Empty if labels are values.
    pub(crate) classes: Vocabulary,
    pub(crate) columns: Vec<Tally>,
}

/// A cell is one level (null, then `levels`) in one fold.
#[derive(Default, Serialize, Deserialize)]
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
        let mut columns = Vec::new();
        for column in &batch.columns {
            let (mut tally, starts) = Tally::new(column, fold_count, 1)?;
            let sums = &mut tally.sums[0];
            for ((start, fold), label) in starts.iter().zip(folds).zip(labels.iter()) {
                let cell = (start + fold) as usize;
                tally.rows[cell] += 1;
                sums[cell] += label;
            }
            columns.push(tally);
        }
        let classes = Vocabulary::default();
        Ok(Self { classes, columns })
    }

    pub(crate) fn of_classes(batch: &Batch, folds: &[u32], fold_count: usize) -> Result<Self> {
        let labels = batch.label()?.categories()?;
        let mut classes = Vocabulary::default();
        let indexes = add_classes(&mut classes, labels.levels().flatten())?;
        let mut columns = Vec::new();
        for column in &batch.columns {
            let (mut tally, starts) = Tally::new(column, fold_count, classes.len().max(1))?;
            for ((start, fold), label) in starts.iter().zip(folds).zip(labels.codes()) {
                let cell = (start + fold) as usize;
                tally.rows[cell] += 1;
                tally.sums[indexes[*label as usize]][cell] += 1.0;
            }
            columns.push(tally);
        }
        Ok(Self { classes, columns })
    }

    pub(crate) fn merge(&mut self, other: &Self, folds: usize) -> Result<()> {
        let mut outputs = add_classes(&mut self.classes, other.classes.words())?;
        if outputs.is_empty() {
            outputs.push(0);
        }
        for (tally, more) in self.columns.iter_mut().zip(&other.columns) {
            let more_levels = [None].into_iter().chain(more.levels.words().map(Some));
            let levels: Vec<usize> = more_levels.map(|level| tally.insert(level)).collect();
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
        let mut tally = Self::default();
        let levels = categories.levels().map(|level| tally.insert(level));
        let starts: Vec<u32> = levels.map(|level| (level * folds) as u32).collect();
        tally.grow(folds, outputs);
        let rows = categories.codes().iter().map(|&code| starts[code as usize]);
        Ok((tally, rows.collect()))
    }

    /// The index of a level, which is added if it is new.
    fn insert(&mut self, level: Option<&str>) -> usize {
        level.map_or(0, |level| self.levels.insert(level) + 1)
    }

    /// For each level, the label sum and rows in each fold.
    pub(crate) fn by_level(
        &self,
        output: usize,
        folds: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = (f64, f64)> + Clone> {
        let levels = self.sums[output].chunks(folds).zip(self.rows.chunks(folds));
        levels.map(|(sums, rows)| zip(sums, rows).map(|(&sum, &rows)| (sum, rows as f64)))
    }

    fn grow(&mut self, folds: usize, outputs: usize) {
        let cells = (self.levels.len() + 1) * folds;
        self.rows.resize(cells, 0);
        self.sums.resize(outputs, Vec::new());
        for sums in &mut self.sums {
            sums.resize(cells, 0.0);
        }
    }
}

/// Adds `more`, whose levels are at `levels` in `cells`.
fn add<T: Copy + AddAssign>(cells: &mut [T], more: &[T], levels: &[usize], folds: usize) {
    for (level, more) in levels.iter().zip(more.chunks(folds)) {
        for (cell, more) in zip(&mut cells[level * folds..], more) {
            *cell += *more;
        }
    }
}

/// Gives the index of each of `names` among `classes`, to which the new ones are added.
fn add_classes<'a>(
    classes: &mut Vocabulary,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<usize>> {
    let indexes = names.map(|name| classes.insert(name)).collect();
    if classes.len() > MAX_CLASSES {
        return Err(Error::invalid(format!(
            "the label has over {MAX_CLASSES} classes, and each would need a column. If it is \
             meant to hold numbers, read it as `float`"
        )));
    }
    Ok(indexes)
}
