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

/// The best split on one of `features`, from a histogram that begins at `first_cell`.
pub(super) fn best(
    search: &Search<'_>,
    layout: &Layout,
    features: &[usize],
    histogram: &[Sums],
    first_cell: usize,
    simd: Simd,
) -> Option<Candidate> {
    let better = |a, b| better(layout, a, b);
    let best_among = |features: &[usize]| {
        let mut scan = Scan::default();
        let mut best: Option<Candidate> = None;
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
            best = found.into_iter().chain(best).reduce(better);
        }
        best
    };
    let tasks = (histogram.len() / TASK_CELLS).clamp(1, 4 * rayon::current_num_threads());
    if tasks == 1 || features.is_empty() {
        return best_among(features);
    }
    let shares = features.par_chunks(features.len().div_ceil(tasks));
    shares.filter_map(best_among).reduce_with(better)
}
