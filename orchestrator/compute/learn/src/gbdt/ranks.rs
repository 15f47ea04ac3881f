//! What ranks exchange while a tree grows.
//!
//! Each rank sums its own rows over all features, but keeps and searches the histograms of only one
//! run of the features. So it sends every other cell once, to its owner, and then the ranks compare
//! their best splits. That is half the bytes of an all-reduce, and shares the search too.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    bins::Bins,
    layout::Layout,
    quantize::Sums,
    split::{self, Candidate, Cut},
    wire,
};
use crate::{
    Channel, Collective, Error, Simd,
    collective::{Reader, put, put_list},
};

/// Searching a feature costs about as much as this many more cells would.
const FEATURE_COST: usize = 8;

pub(super) struct Ranks<'a> {
    pub gang: &'a dyn Collective,
    /// By rank.
    parts: Vec<Part>,
}

/// A run of the layout's features, and their cells.
#[derive(Clone)]
pub(super) struct Part {
    pub features: Range<usize>,
    pub cells: Range<usize>,
}

impl<'a> Ranks<'a> {
    pub(super) fn new(gang: &'a dyn Collective, layout: &Layout) -> Self {
        let count = layout.features.len();
        let starts = layout.features.iter().map(|feature| feature.cells.start);
        let first_cells = Vec::from_iter(starts.chain([layout.cells]));
        let costs = Vec::from_iter((0..=count).map(|at| first_cells[at] + FEATURE_COST * at));
        let start = |rank| costs.partition_point(|&cost| cost < costs[count] * rank / gang.size());
        let parts = Vec::from_iter((0..gang.size()).map(|rank| {
            let features = start(rank)..start(rank + 1);
            let cells = first_cells[features.start]..first_cells[features.end];
            Part { features, cells }
        }));
        Self { gang, parts }
    }

    pub(super) fn own(&self) -> &Part {
        &self.parts[self.gang.rank()]
    }

    /// The most cells that any rank owns.
    pub(super) fn most_cells(&self) -> usize {
        let cells = self.parts.iter().map(|part| part.cells.len());
        cells.max().unwrap_or(0)
    }

    /// The gang's count of rows and their sum, given this rank's.
    pub(super) fn total(&self, rows: usize, sums: Sums) -> Result<(usize, Sums), Error> {
        let mut all = [rows as i64, sums.gradient, sums.hessian];
        self.gang.combine(&mut all, i64::wrapping_add)?;
        let [rows, gradient, hessian] = all;
        Ok((rows as usize, Sums { gradient, hessian }))
    }

    /// How many of the gang's `rows` in a leaf went left and right, given how many of this rank's
    /// went left. `meanwhile` runs before the answer is waited for.
    pub(super) fn child_rows(
        &self,
        rows: usize,
        own_left: usize,
        meanwhile: impl FnOnce(),
    ) -> Result<[usize; 2], Error> {
        let gang = self.gang;
        let mut left = [own_left as u64];
        gang.combine_after(&mut left, u64::saturating_add, meanwhile)?;
        let Some(right) = rows.checked_sub(left[0] as usize) else {
            let problem = "the ranks disagree about the rows of a leaf";
            return Err(Error::Caller(problem.into()));
        };
        Ok([rows - right, right])
    }

    /// Makes `own` the gang's sums for this rank's cells, given this rank's sums for all cells.
    pub(super) fn reduce(
        &self,
        simd: Simd,
        all: &[Sums],
        own: &mut Vec<Sums>,
    ) -> Result<(), Error> {
        let rank = self.gang.rank();
        let size = self.gang.size();
        // Each starts with its neighbour, so that they do not all queue for rank 0.
        (1..size).into_par_iter().try_for_each(|step| {
            let peer = (rank + step) % size;
            let message = simd.run(
                #[inline(always)]
                || wire::encode(&all[self.parts[peer].cells.clone()]),
            );
            self.gang.send(peer, Channel::COLLECTIVE, message)
        })?;
        all[self.own().cells.clone()].clone_into(own);
        for peer in (1..size).map(|step| (rank + size - step) % size) {
            let message = self.gang.receive(peer, Channel::COLLECTIVE)?;
            let added = simd.run(
                #[inline(always)]
                || wire::add(&message, own),
            );
            added.ok_or_else(|| Error::malformed(peer))?;
        }
        Ok(())
    }

    /// For each of some leaves, the best of the splits that the ranks have found on their own
    /// features.
    pub(super) fn best<const LEAVES: usize>(
        &self,
        layout: &Layout,
        mut found: [Option<Candidate>; LEAVES],
    ) -> Result<[Option<Candidate>; LEAVES], Error> {
        if self.gang.size() == 1 {
            return Ok(found);
        }
        let mut message = Vec::new();
        for candidate in &found {
            put_candidate(&mut message, candidate.as_ref());
        }
        let messages = self.gang.all_gather(message)?;
        for peer in self.gang.peers() {
            let mut reader = Reader::new(peer, &messages[peer]);
            for best in &mut found {
                if let Some(theirs) = read_candidate(&mut reader)? {
                    reader.require(self.may_send(peer, layout, &theirs))?;
                    *best = Some(match best.take() {
                        Some(best) => split::better(layout, best, theirs),
                        None => theirs,
                    });
                }
            }
            reader.finish()?;
        }
        Ok(found)
    }

    fn may_send(&self, rank: usize, layout: &Layout, candidate: &Candidate) -> bool {
        if !self.parts[rank].features.contains(&candidate.feature) {
            return false;
        }
        match (&candidate.cut, &layout.features[candidate.feature].bins) {
            (Cut::UpTo { bin, .. }, Bins::Numbers { bounds, .. }) => *bin <= bounds.len(),
            (Cut::Among(bins), Bins::Levels { codes }) => bins.iter().all(|&bin| bin < codes.len()),
            _ => false,
        }
    }
}

const NO_CUT: u8 = 0;
const UP_TO: u8 = 1;
const AMONG: u8 = 2;

fn put_candidate(message: &mut Vec<u8>, candidate: Option<&Candidate>) {
    let Some(candidate) = candidate else {
        return put(message, NO_CUT);
    };
    match &candidate.cut {
        Cut::UpTo { bin, nulls_left } => {
            put(message, UP_TO);
            put(message, [*bin as u32, u32::from(*nulls_left)]);
        }
        Cut::Among(bins) => {
            put(message, AMONG);
            put_list(message, &Vec::from_iter(bins.iter().map(|&bin| bin as u16)));
        }
    }
    put(message, candidate.feature as u32);
    put(message, [candidate.left.gradient, candidate.left.hessian]);
    put(message, candidate.gain);
    put(message, candidate.values);
}

fn read_candidate(reader: &mut Reader<'_>) -> Result<Option<Candidate>, Error> {
    let cut = match reader.value()? {
        UP_TO => {
            let [bin, nulls_left] = reader.value::<[u32; 2]>()?;
            Cut::UpTo {
                bin: bin as usize,
                nulls_left: nulls_left != 0,
            }
        }
        AMONG => Cut::Among(reader.list::<u16>()?.into_iter().map(usize::from).collect()),
        other => return reader.require(other == NO_CUT).map(|()| None),
    };
    let feature = reader.value::<u32>()? as usize;
    let [gradient, hessian] = reader.value::<[i64; 2]>()?;
    let [gain, values @ ..] = reader.value::<[f64; 3]>()?;
    Ok(Some(Candidate {
        feature,
        cut,
        left: Sums { gradient, hessian },
        gain,
        values,
    }))
}
