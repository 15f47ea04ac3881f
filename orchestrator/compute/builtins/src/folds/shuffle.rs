//! Random folds of even size. They follow from the rows' values, whatever their order.
//!
//! The units of rows that stay together come up in the order of a hash, and each joins the fold
//! that has least of what it holds.

use std::cmp::Reverse;

use foldhash::HashMap;
use millrace_contract::Failure;
use millrace_table::{Folds, mix};
use rayon::prelude::*;

pub(crate) const MAX_STRATA: usize = 10_000;

/// A unit is large if a fold has room for fewer like it. Large ones are placed first, while small
/// ones can still make up for them.
const UNITS_IN_A_FOLD: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Shuffle {
    pub count: usize,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    /// Its unit's.
    ticket: u64,
    stratum: u64,
    at: usize,
}

/// How many rows of one stratum there are.
struct Tally {
    total: usize,
    /// Of those that have been placed.
    by_fold: Vec<usize>,
}

impl Shuffle {
    /// Deals the rows that are `dealt`, given each row's unit and perhaps its stratum. With fewer
    /// units than folds, each unit is a fold.
    pub(crate) fn folds(
        self,
        units: &[u64],
        strata: Option<&[u64]>,
        dealt: &[bool],
    ) -> Result<Folds, Failure> {
        let rows = self.sorted_rows(units, strata, dealt);
        let mut tallies = self.tallies(&rows)?;
        let small = rows.len() / (self.count * UNITS_IN_A_FOLD);
        let mut in_turn = Vec::from_iter(rows.chunk_by(|a, b| a.ticket == b.ticket));
        in_turn.sort_by_key(|unit| Reverse(unit.len().max(small)));

        let mut of_rows = vec![Folds::OUTSIDE; units.len()];
        let mut sizes = vec![0; self.count];
        let mut costs = vec![0.0; self.count];
        for unit in &in_turn {
            crowding(unit, &tallies, &mut costs);
            let fold = (0..self.count)
                .min_by(|&a, &b| costs[a].total_cmp(&costs[b]).then(sizes[a].cmp(&sizes[b])))
                .expect("there is a fold");
            sizes[fold] += unit.len();
            for row in *unit {
                of_rows[row.at] = fold as u8;
                let tally = tallies.get_mut(&row.stratum).expect("all are tallied");
                tally.by_fold[fold] += 1;
            }
        }
        Ok(Folds {
            count: self.count.min(in_turn.len()),
            forward: false,
            of_rows,
        })
    }

    fn sorted_rows(self, units: &[u64], strata: Option<&[u64]>, dealt: &[bool]) -> Vec<Row> {
        let seed = mix(self.seed);
        let rows = (0..units.len()).filter(|&at| dealt[at]).map(|at| Row {
            ticket: mix(units[at] ^ seed),
            stratum: strata.map_or(0, |strata| strata[at]),
            at,
        });
        let mut rows = Vec::from_iter(rows);
        rows.par_sort_unstable();
        rows
    }

    fn tallies(self, rows: &[Row]) -> Result<HashMap<u64, Tally>, Failure> {
        let mut tallies = HashMap::default();
        for row in rows {
            let tally = tallies.entry(row.stratum).or_insert_with(|| Tally {
                total: 0,
                by_fold: vec![0; self.count],
            });
            tally.total += 1;
            if tallies.len() > MAX_STRATA {
                return Err(too_many_strata());
            }
        }
        Ok(tallies)
    }
}

/// For each fold, how far `unit` would raise the sum of its squared shares of the strata. That sum
/// is least when all folds have equal shares.
fn crowding(unit: &[Row], tallies: &HashMap<u64, Tally>, costs: &mut [f64]) {
    costs.fill(0.0);
    for alike in unit.chunk_by(|a, b| a.stratum == b.stratum) {
        let tally = &tallies[&alike[0].stratum];
        let total = tally.total as f64;
        let share = alike.len() as f64 / total;
        for (cost, &placed) in costs.iter_mut().zip(&tally.by_fold) {
            *cost += share * placed as f64 / total;
        }
    }
}

pub(crate) fn too_many_strata() -> Failure {
    Failure::bad_input(format!(
        "`stratify` needs a column with at most {MAX_STRATA} distinct values"
    ))
}
