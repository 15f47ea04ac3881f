//! Which rows a model is measured on.

use millrace_contract::Failure;
use millrace_table::{Part, Scalar, Spread, Table};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    labels::{self, UNKNOWN_CLASS},
    seen::{self, SeenRows},
};

/// The rows to take a metric on.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub table: &'a Table,
    /// `None` for all rows.
    pub part: Option<Part>,
    pub label: usize,
    pub classes: Option<&'a [Scalar]>,
    /// These are left out.
    pub seen: &'a SeenRows,
    /// Who has seen them, for messages.
    pub seen_by: &'a str,
}

/// How many rows can be measured, and how many cannot.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub measured: u64,
    /// Among the measured.
    pub of_other_class: u64,
    pub unlabelled: u64,
    pub seen: u64,
}

/// The rows of one block that are measured.
pub(super) struct Measured {
    pub rows: Vec<u32>,
    /// Values or the indexes of classes. The index after the last is for any other class.
    pub targets: Vec<f64>,
    counts: Counts,
}

impl Sample<'_> {
    /// Counts the rows of all ranks, and refuses too few.
    pub(super) fn count(&self, spread: &Spread) -> Result<Counts, Failure> {
        let blocks = spread.blocks(self.table.blocks()).into_par_iter();
        // Gathered first, so that of several bad rows the first is always named.
        let by_block: Vec<_> = blocks.map(|block| Ok(self.rows(block)?.counts)).collect();
        let own = by_block.into_iter().collect::<Result<_, _>>();
        let counts = Counts::sum(spread.agree(own.map(Counts::sum))?);
        let rows = match self.part {
            Some(Part::Test) => "test rows",
            Some(Part::Valid) => "validation rows",
            _ => "rows",
        };
        seen::require_enough_left(counts.measured, counts.seen, rows, self.seen_by)?;
        let why = match (counts.measured, counts.unlabelled) {
            (0, 0) => "the table is empty".to_owned(),
            (0, unlabelled) => format!("{unlabelled} of {unlabelled} rows have no label"),
            _ => return Ok(counts),
        };
        Err(Failure::bad_input(format!(
            "there is nothing to evaluate on: {why}"
        )))
    }

    pub(super) fn rows(&self, block: usize) -> Result<Measured, Failure> {
        let labels = self.table.read_column(block, self.label)?;
        // A column of nothing but nulls may have been given any type.
        let targets = if labels.null_count() == labels.len() {
            vec![f64::NAN; labels.len()]
        } else {
            labels::targets(&labels, self.classes)?
        };
        let mut measured = Measured {
            rows: Vec::new(),
            targets: Vec::new(),
            counts: Counts::default(),
        };
        let counts = &mut measured.counts;
        for (row, part) in self.table.parts(block)?.into_iter().enumerate() {
            let mut target = targets[row];
            if self.part.is_some_and(|wanted| wanted != part) {
                continue;
            } else if target.is_nan() {
                counts.unlabelled += 1;
            } else if self.seen.contains(block, row) {
                counts.seen += 1;
            } else {
                if let Some(classes) = self.classes
                    && target == UNKNOWN_CLASS
                {
                    target = classes.len() as f64;
                    counts.of_other_class += 1;
                }
                counts.measured += 1;
                measured.rows.push(row as u32);
                measured.targets.push(target);
            }
        }
        Ok(measured)
    }
}

impl Counts {
    fn sum(all: Vec<Self>) -> Self {
        Self {
            measured: all.iter().map(|some| some.measured).sum(),
            of_other_class: all.iter().map(|some| some.of_other_class).sum(),
            unlabelled: all.iter().map(|some| some.unlabelled).sum(),
            seen: all.iter().map(|some| some.seen).sum(),
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let total = self.measured + self.unlabelled + self.seen;
        let mut warnings = Vec::new();
        if let rows @ 1.. = self.unlabelled {
            warnings.push(format!(
                "{rows} of {total} rows have no label, and were left out of the metrics"
            ));
        }
        if let rows @ 1.. = self.of_other_class {
            warnings.push(format!(
                "{rows} of {total} rows are of a class that no training row had, and count as wrong"
            ));
        }
        warnings
    }
}
