//! Finds a leaf's best split in its histogram.

use rayon::prelude::*;

use super::{
    bins::Bins,
    categorical,
    layout::Layout,
    numeric::Scan,
    quantize::Sums,
    split::{Candidate, Search, better},
};
use crate::Simd;

/// The fewest cells worth handing to another thread.
const TASK_CELLS: usize = 8192;

#[derive(Default)]
pub(super) struct Found {
    pub best: Option<Candidate>,
    /// With `extra_trees`, the features whose drawn cut was not allowed or gained nothing.
    pub failed: Vec<usize>,
}

/// The best split on one of `features`, from a histogram that begins at `first_cell`.
pub(super) fn best(
    search: &Search<'_>,
    layout: &Layout,
    features: &[usize],
    histogram: &[Sums],
    first_cell: usize,
    simd: Simd,
) -> Found {
    let better = |a, b| better(layout, a, b);
    let best_among = |features: &[usize]| {
        let mut scan = Scan::default();
        let mut best: Option<Candidate> = None;
        let mut failed = Vec::new();
        for &index in features {
            let feature = &layout.features[index];
            let to_beat = best.as_ref().map_or(0.0, |best| best.gain);
            let cells = &histogram[feature.cells.start - first_cell..][..feature.cells.len()];
            let found = match feature.bins {
                Bins::Numbers { nulls, .. } => simd.run(
                    #[inline(always)]
                    || scan.best(search, index, feature.monotone, cells, nulls, to_beat),
                ),
                Bins::Levels { .. } => categorical::best(search, index, cells),
            };
            if found.is_none() && search.cuts.is_some() {
                failed.push(index);
            }
            best = found.into_iter().chain(best).reduce(better);
        }
        Found { best, failed }
    };
    let tasks = (histogram.len() / TASK_CELLS).clamp(1, 4 * rayon::current_num_threads());
    if tasks == 1 || features.is_empty() {
        return best_among(features);
    }
    let shares = features.par_chunks(features.len().div_ceil(tasks));
    shares.map(best_among).reduce(Found::default, |a, b| Found {
        best: a.best.into_iter().chain(b.best).reduce(better),
        failed: [a.failed, b.failed].concat(),
    })
}
