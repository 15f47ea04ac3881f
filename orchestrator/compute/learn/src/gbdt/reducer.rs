//! Histograms of the rows of all ranks, for the features that this rank owns.

use super::{
    histogram::{self, Builder},
    quantize::Sums,
    ranks::Ranks,
    rows::Rows,
};
use crate::Error;

/// Memory that is reused from tree to tree.
#[derive(Default)]
pub(super) struct Histograms {
    pub spare: Vec<Vec<Sums>>,
    /// This rank's sums for all features, on their way to the ranks that own them.
    unreduced: Vec<Sums>,
}

/// Every rank must ask for the same histograms in the same order.
pub(super) struct Reducer<'a> {
    pub builder: Builder<'a>,
    pub ranks: &'a Ranks<'a>,
    histograms: &'a mut Histograms,
}

impl<'a> Reducer<'a> {
    pub(super) fn new(
        builder: Builder<'a>,
        ranks: &'a Ranks<'a>,
        histograms: &'a mut Histograms,
    ) -> Self {
        Self {
            builder,
            ranks,
            histograms,
        }
    }

    /// The histogram of a node that has these `rows` here, and this `total` over all ranks.
    pub(super) fn build(&mut self, rows: &Rows, total: Sums) -> Result<Vec<Sums>, Error> {
        self.sum_own(rows);
        self.reduce(total)
    }

    /// The first half of [`Reducer::build`], which needs no other rank.
    pub(super) fn sum_own(&mut self, rows: &Rows) {
        self.builder.build(rows, &mut self.histograms.unreduced);
    }

    /// The second half.
    pub(super) fn reduce(&mut self, total: Sums) -> Result<Vec<Sums>, Error> {
        let Self { builder, ranks, .. } = *self;
        let Histograms { spare, unreduced } = self.histograms;
        let mut histogram = spare.pop().unwrap_or_default();
        if ranks.gang.size() == 1 {
            std::mem::swap(unreduced, &mut histogram);
        } else {
            ranks.reduce(builder.simd, unreduced, &mut histogram)?;
        }
        let features = &builder.layout.features[ranks.own().features.clone()];
        histogram::fill_usual_bins(features, total, &mut histogram);
        Ok(histogram)
    }

    /// The histogram of these children's parent.
    pub(super) fn add(&mut self, children: &[Vec<Sums>; 2]) -> Vec<Sums> {
        let mut parent = self.histograms.spare.pop().unwrap_or_default();
        histogram::add(self.builder.simd, children, &mut parent);
        parent
    }

    pub(super) fn recycle(&mut self, histograms: impl IntoIterator<Item = Vec<Sums>>) {
        self.histograms.spare.extend(histograms);
    }
}
