//! Sums over all training rows, added in one order however the rows are spread over threads and
//! ranks.
//!
//! The runs of all ranks are cut into stretches that depend on the rows alone. A stretch is summed
//! run after run, and the stretches are added in order. Where one straddles two ranks, the first
//! hands its sums to the second, which goes on from them. A sum for each block would instead cost a
//! pass over all the terms for each.

use rayon::prelude::*;

use super::design::Run;
use crate::{Channel, Collective, Error};

/// The most stretches, and so the most threads that can work on one sum.
const MAX_STRETCHES: u64 = 64;
const HANDOVER: Channel = Channel(1);

pub(super) struct Stretches<'a> {
    gang: &'a dyn Collective,
    runs: &'a [Run],
    /// The runs in a stretch.
    length: usize,
    /// How many runs belong to a stretch that an earlier rank began, if this rank's begin within
    /// one.
    inherited: Option<usize>,
    /// Whether this rank's runs end within a stretch.
    hands_over: bool,
}

impl<'a> Stretches<'a> {
    pub(super) fn new(
        gang: &'a dyn Collective,
        runs: &'a [Run],
        terms: usize,
    ) -> Result<Self, Error> {
        let cells = runs.iter().map(|run| run.dense.len() + run.terms.len());
        let own = [runs.len() as u64, cells.sum::<usize>() as u64];
        // The runs before this rank's, and the runs and the cells of all.
        let mut first = 0;
        let mut all = 0usize;
        let mut cells = 0u64;
        for (rank, sizes) in gang.all_gather_values(&own)?.into_iter().enumerate() {
            let [their_runs, their_cells] = sizes[..] else {
                return Err(Error::malformed(rank));
            };
            if rank == gang.rank() {
                first = all;
            }
            all = all.saturating_add(their_runs as usize);
            cells = cells.saturating_add(their_cells);
        }
        // Each stretch costs a pass over all the terms, so it should hold many cells for each.
        let affordable = cells / (16 * terms as u64).max(1 << 15);
        let stretches = 1 << affordable.clamp(2, MAX_STRETCHES).ilog2();
        let length = all.div_ceil(stretches).max(1);
        let is_within = |run: usize| !run.is_multiple_of(length) && run < all;
        Ok(Self {
            gang,
            runs,
            length,
            inherited: is_within(first).then(|| runs.len().min(length - first % length)),
            hands_over: is_within(first.saturating_add(runs.len())),
        })
    }

    /// `size` sums, the same at every rank. `add` adds some runs to sums, and is given their part
    /// of `by_run`.
    pub(super) fn sum<T: Send>(
        &self,
        size: usize,
        by_run: &mut [T],
        add: impl Fn(&[Run], &mut [T], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>, Error> {
        let (head, own) = self.runs.split_at(self.inherited.unwrap_or(0));
        let (head_by_run, own_by_run) = by_run.split_at_mut(head.len());
        let by_stretch = own_by_run.par_chunks_mut(self.length);
        let tasks = own.par_chunks(self.length).zip(by_stretch).with_max_len(1);
        let stretches = tasks.map(|(runs, by_run)| {
            let mut sums = vec![0.0; size];
            add(runs, by_run, &mut sums);
            sums
        });
        let mut stretches: Vec<Vec<f64>> = stretches.collect();

        // The next rank is waiting, so the last stretch leaves as soon as it can.
        let hand_over = |sums: Option<Vec<f64>>| {
            let next = self.gang.rank() + 1;
            self.gang
                .send_values(next, HANDOVER, &sums.unwrap_or_default())
        };
        if self.hands_over && !own.is_empty() {
            hand_over(stretches.pop())?;
        }
        if self.inherited.is_some() {
            let from = self.gang.rank() - 1;
            let mut sums = self.gang.receive_exactly(from, HANDOVER, size)?;
            add(head, head_by_run, &mut sums);
            stretches.insert(0, sums);
        }
        if self.hands_over && own.is_empty() {
            hand_over(stretches.pop())?;
        }
        self.gang.fold_in_order(vec![0.0; size], |sums| {
            for stretch in &stretches {
                for (sum, term) in sums.iter_mut().zip(stretch) {
                    *sum += term;
                }
            }
        })
    }
}
