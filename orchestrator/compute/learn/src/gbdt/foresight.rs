//! The histograms that a tree will need, for as far as it turns out like its draft.

use super::{
    Child,
    partition::{Fork, Grown},
    quantize::Sums,
    reducer::Reducer,
};
use crate::Error;

/// By default, nothing is foreseen.
#[derive(Default)]
pub(super) struct Foresight {
    root: Option<Vec<Sums>>,
    /// By split of the draft, until they are taken.
    splits: Vec<Option<Foreseen>>,
}

pub(super) struct Foreseen {
    fork: Fork,
    /// For each child that is a split of the draft, its number there.
    pub children: [Option<usize>; 2],
    pub histograms: [Vec<Sums>; 2],
}

impl Foresight {
    pub(super) fn of_root(histogram: Vec<Sums>) -> Self {
        Self {
            root: Some(histogram),
            splits: Vec::new(),
        }
    }

    /// Reads each row once, for the histogram of its leaf, and adds those up to the root. `totals`
    /// are by leaf.
    pub(super) fn new(
        draft: Grown,
        totals: &[Sums],
        reducer: &mut Reducer<'_>,
    ) -> Result<Self, Error> {
        let Grown { tree, forks, rows } = draft;
        let mut wholes = vec![Vec::new(); forks.len()];
        let mut splits = Vec::new();
        // A split comes after its parent.
        for (number, fork) in forks.into_iter().enumerate().rev() {
            let children = tree.splits[number].children();
            let [left, right] = children.map(|child| match child.as_leaf() {
                Some(leaf) => reducer.build(&rows[leaf], totals[leaf]),
                None => Ok(std::mem::take(&mut wholes[child.0 as usize])),
            });
            let histograms = [left?, right?];
            wholes[number] = reducer.add(&histograms);
            splits.push(Some(Foreseen {
                fork,
                children: children.map(Child::as_split),
                histograms,
            }));
        }
        splits.reverse();
        let root = wholes.into_iter().next();
        Ok(Self { root, splits })
    }

    pub(super) fn take_root(&mut self) -> Option<Vec<Sums>> {
        self.root.take()
    }

    /// What is known of the draft's `split`, if it is this `fork`.
    pub(super) fn take(&mut self, split: usize, fork: &Fork) -> Option<Foreseen> {
        self.splits
            .get_mut(split)?
            .take_if(|foreseen| foreseen.fork == *fork)
    }

    pub(super) fn into_unused(self) -> impl Iterator<Item = Vec<Sums>> {
        self.splits
            .into_iter()
            .flatten()
            .flat_map(|split| split.histograms)
    }
}
