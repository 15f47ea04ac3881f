//! Grows one tree, always splitting the leaf that gains most.

use std::{borrow::Cow, ops::Range};

use rayon::prelude::*;

use super::{
    Child, Node, Options, Split, Tree,
    gain::{Limits, Penalty},
    histogram::{self, Builder},
    partition::{Buffers, Fork, within},
    quantize::Sums,
    ranks::Ranks,
    search,
    split::{Candidate, Search},
};
use crate::{Error, random::Stream};

/// Past this, a leaf's histogram is dropped, and both of its children's are built from their rows.
const HISTOGRAM_BUDGET: usize = 512 << 20;

/// Memory that is reused from tree to tree.
#[derive(Default)]
pub(super) struct Workspace {
    pub buffers: Buffers,
    pub spare_histograms: Vec<Vec<Sums>>,
    /// In a gang, this rank's sums for all features, on their way to the ranks that own them.
    unreduced: Vec<Sums>,
    /// The places of the newest split's child, if `unreduced` has been built for one ahead of need.
    built_ahead: Option<Range<usize>>,
}

/// One tree's randomness.
#[derive(Clone, Copy)]
pub(super) struct Streams {
    pub features: Stream,
    /// For `extra_trees`.
    pub cuts: Stream,
}

pub(super) struct Grower<'a> {
    options: &'a Options,
    builder: Builder<'a>,
    ranks: &'a Ranks<'a>,
    workspace: &'a mut Workspace,
    /// The features that this tree may use, as indexes into the layout.
    features: Vec<usize>,
    streams: Streams,
    leaves: Vec<Leaf>,
    splits: Vec<Split>,
    forks: Vec<Fork>,
    kept_histograms: usize,
}

#[derive(Default)]
struct Leaf {
    /// Which of the two buffers holds this rank's rows, and where.
    side: usize,
    places: Range<usize>,
    /// The count and the sum of all ranks' rows.
    rows: usize,
    total: Sums,
    value: f64,
    depth: usize,
    limits: Limits,
    parent: Option<usize>,
    best: Option<Candidate>,
    /// Of all ranks' rows, for this rank's features.
    histogram: Option<Vec<Sums>>,
    /// Those of this rank's features whose random cut failed here or above, in order. As in
    /// LightGBM, they are not tried again further down.
    failed: Vec<usize>,
}

impl<'a> Grower<'a> {
    /// Grows a tree on `rows`, which ascend.
    pub(super) fn grow(
        options: &'a Options,
        builder: Builder<'a>,
        ranks: &'a Ranks<'a>,
        workspace: &'a mut Workspace,
        rows: &[u32],
        streams: Streams,
    ) -> Result<Self, Error> {
        rows.clone_into(&mut workspace.buffers.0[0]);
        workspace.buffers.0[1].resize(rows.len(), 0);
        workspace.built_ahead = None;
        let all = Vec::from_iter(0..builder.layout.features.len());
        let features = choose(&all, options.feature_fraction, streams.features.branch(0));
        let mut grower = Self {
            options,
            builder,
            ranks,
            workspace,
            features,
            streams,
            leaves: Vec::new(),
            splits: Vec::new(),
            forks: Vec::new(),
            kept_histograms: 0,
        };

        let (count, total) = ranks.total(rows.len(), builder.quantized.total(rows))?;
        let value = Penalty::new(options, Limits::NONE).value(builder.quantized.units.of(total));
        let mut root = Leaf {
            places: 0..rows.len(),
            rows: count,
            total,
            value,
            ..Leaf::default()
        };
        if grower.may_split(&root) {
            root.histogram = Some(grower.build_histogram(&root)?);
            [root.best] = ranks.best(builder.layout, [grower.search(&mut root, 0)])?;
        }
        grower.leaves.push(root);
        while grower.leaves.len() < options.num_leaves
            && let Some(index) = grower.best_leaf()
        {
            grower.split(index)?;
        }
        for leaf in &mut grower.leaves {
            grower.workspace.recycle(leaf.histogram.take());
        }
        Ok(grower)
    }

    /// Replaces the leaves' values by a function of their rows at this rank.
    pub(super) fn revalue(
        &mut self,
        values_of: impl FnOnce(&[&[u32]]) -> Result<Vec<f64>, Error>,
    ) -> Result<(), Error> {
        if !self.splits.is_empty() {
            let rows = Vec::from_iter(self.leaves.iter().map(|leaf| self.rows(leaf)));
            let values = values_of(&rows)?;
            for (leaf, value) in self.leaves.iter_mut().zip(values) {
                leaf.value = value;
            }
        }
        Ok(())
    }

    /// Adds the tree to the scores of the rows that it was grown on, and returns it.
    pub(super) fn finish(mut self, scores: &mut [f64]) -> (Tree, Vec<Fork>) {
        if self.splits.is_empty() {
            self.leaves[0].value = 0.0;
        }
        let leaves: Vec<Node> = self.leaves.iter().map(|leaf| self.node(leaf)).collect();
        let task_rows = (self.leaves.len() * 512).max(1 << 14);
        let tasks = scores.par_chunks_mut(task_rows).enumerate();
        tasks.for_each(|(task, scores)| {
            let range = task * task_rows..task * task_rows + scores.len();
            for (leaf, node) in self.leaves.iter().zip(&leaves) {
                for &row in within(self.rows(leaf), &range) {
                    scores[row as usize - range.start] += node.value;
                }
            }
        });
        let splits = self.splits;
        (Tree { splits, leaves }, self.forks)
    }

    fn rows(&self, leaf: &Leaf) -> &[u32] {
        &self.workspace.buffers.0[leaf.side][leaf.places.clone()]
    }

    fn node(&self, leaf: &Leaf) -> Node {
        let weight = self.builder.quantized.units.of(leaf.total).1;
        Node {
            value: leaf.value * self.options.learning_rate,
            rows: leaf.rows as u64,
            weight,
        }
    }

    fn may_split(&self, leaf: &Leaf) -> bool {
        self.is_shallow(leaf.depth) && leaf.rows / 2 >= self.options.min_data_in_leaf.max(1)
    }

    fn is_shallow(&self, depth: usize) -> bool {
        self.options.max_depth <= 0 || (depth as i64) < self.options.max_depth
    }

    fn best_leaf(&self) -> Option<usize> {
        let leaves = self.leaves.iter().enumerate();
        let gains = leaves.filter_map(|(index, leaf)| Some((index, leaf.best.as_ref()?.gain)));
        let (index, _) = gains.reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        Some(index)
    }

    fn build_histogram(&mut self, leaf: &Leaf) -> Result<Vec<Sums>, Error> {
        let Self { builder, ranks, .. } = *self;
        let workspace = &mut *self.workspace;
        let rows = &workspace.buffers.0[leaf.side][leaf.places.clone()];
        let mut histogram = workspace.spare_histograms.pop().unwrap_or_default();
        if ranks.gang.size() == 1 {
            builder.build(rows, &mut histogram);
        } else {
            if workspace.built_ahead.take().as_ref() != Some(&leaf.places) {
                builder.build(rows, &mut workspace.unreduced);
            }
            ranks.reduce(builder.simd, &workspace.unreduced, &mut histogram)?;
        }
        let features = &builder.layout.features[ranks.own().features.clone()];
        histogram::fill_usual_bins(features, leaf.total, &mut histogram);
        Ok(histogram)
    }

    /// The best split on this rank's features. `node` numbers the leaf among all that the tree has
    /// had.
    fn search(&self, leaf: &mut Leaf, node: usize) -> Option<Candidate> {
        if !self.may_split(leaf) {
            return None;
        }
        let histogram = leaf.histogram.as_ref()?;
        let features = match self.options.feature_fraction_bynode {
            1.0 => &self.features,
            share => &choose(
                &self.features,
                share,
                self.streams.features.branch(node + 1),
            ),
        };
        let own = self.ranks.own();
        let start = features.partition_point(|&feature| feature < own.features.start);
        let end = features.partition_point(|&feature| feature < own.features.end);
        let mut own_features = Cow::from(&features[start..end]);
        if !leaf.failed.is_empty() {
            let is_open = |feature: &usize| leaf.failed.binary_search(feature).is_err();
            own_features.to_mut().retain(is_open);
        }
        let Builder { layout, simd, .. } = self.builder;
        let units = self.builder.quantized.units;
        let search = Search::new(
            self.options,
            units,
            leaf.total,
            leaf.rows,
            leaf.value,
            leaf.limits,
            self.streams.cuts.branch(node),
        );
        let first_cell = own.cells.start;
        let found = search::best(&search, layout, &own_features, histogram, first_cell, simd);
        leaf.failed.extend(found.failed);
        leaf.failed.sort();
        found.best
    }

    /// The left child takes the leaf's number, and the right child the next free one.
    fn split(&mut self, index: usize) -> Result<(), Error> {
        let mut leaf = std::mem::take(&mut self.leaves[index]);
        let best = leaf.best.take().expect("the leaf was chosen for its split");
        let number = self.splits.len();
        self.add_split(index, &leaf, &best);
        let has_room = self.leaves.len() + 1 < self.options.num_leaves;
        let grows_on = has_room && self.is_shallow(leaf.depth + 1);

        let side = 1 - leaf.side;
        let router = self.builder.router();
        let buffers = &mut self.workspace.buffers;
        let places = buffers.divide(&router, &self.forks[number], leaf.side, leaf.places.clone());
        let rows = self.ranks.child_rows(leaf.rows, places[0].len(), || {
            self.build_ahead(side, &places, grows_on);
        })?;
        let totals = [best.left, leaf.total - best.left];
        let monotone = self.builder.layout.features[best.feature].monotone;
        let limits = leaf.limits.divide(monotone, best.values);
        let mut children = [0, 1].map(|child| Leaf {
            side,
            places: places[child].clone(),
            rows: rows[child],
            total: totals[child],
            value: best.values[child],
            depth: leaf.depth + 1,
            limits: limits[child],
            parent: Some(number),
            failed: leaf.failed.clone(),
            ..Leaf::default()
        });
        self.kept_histograms -= usize::from(leaf.histogram.is_some() && number > 0);
        if grows_on && children.iter().any(|child| self.may_split(child)) {
            self.search_children(&mut children, leaf.histogram, number)?;
        } else {
            self.workspace.recycle(leaf.histogram);
        }
        let [left, right] = children;
        self.leaves[index] = left;
        self.leaves.push(right);
        Ok(())
    }

    /// Puts a split into the tree in the place of leaf `index`.
    fn add_split(&mut self, index: usize, leaf: &Leaf, best: &Candidate) {
        let split = Child::split(self.splits.len());
        if let Some(parent) = leaf.parent {
            self.splits[parent].replace_child(Child::leaf(index), split);
        }
        let feature = &self.builder.layout.features[best.feature];
        self.splits.push(Split {
            feature: feature.number as u32,
            rule: best.cut.rule(feature),
            left: Child::leaf(index),
            right: Child::leaf(self.leaves.len()),
            gain: best.gain,
            node: self.node(leaf),
        });
        self.forks.push(Fork {
            feature: best.feature,
            sides: best.cut.sides(feature),
        });
    }

    /// Uses the wait for the gang's row counts: the child that is smaller at this rank is nearly
    /// always the gang's smaller one.
    fn build_ahead(&mut self, side: usize, places: &[Range<usize>; 2], grows_on: bool) {
        let workspace = &mut *self.workspace;
        workspace.built_ahead = None;
        if grows_on && self.ranks.gang.size() > 1 {
            let smaller = places[usize::from(places[1].len() < places[0].len())].clone();
            let rows = &workspace.buffers.0[side][smaller.clone()];
            self.builder.build(rows, &mut workspace.unreduced);
            workspace.built_ahead = Some(smaller);
        }
    }

    /// Finds the children's best splits. Only the smaller one's rows are read, and in a gang sent:
    /// the other's histogram is the difference from their parent's.
    fn search_children(
        &mut self,
        children: &mut [Leaf; 2],
        parent: Option<Vec<Sums>>,
        split: usize,
    ) -> Result<(), Error> {
        let smaller = usize::from(children[1].rows < children[0].rows);
        let histogram = self.build_histogram(&children[smaller])?;
        children[1 - smaller].histogram = Some(match parent {
            Some(mut parent) => {
                histogram::subtract(self.builder.simd, &mut parent, &histogram);
                parent
            }
            None => self.build_histogram(&children[1 - smaller])?,
        });
        children[smaller].histogram = Some(histogram);

        // Every rank must keep and drop the same leaves' histograms.
        let most_kept = HISTOGRAM_BUDGET / (size_of::<Sums>() * self.ranks.most_cells()).max(1);
        let own = [0, 1].map(|side| self.search(&mut children[side], 2 * split + 1 + side));
        let found = self.ranks.best(self.builder.layout, own)?;
        for (child, best) in children.iter_mut().zip(found) {
            child.best = best;
            if child.best.is_some() && self.kept_histograms < most_kept {
                self.kept_histograms += 1;
            } else {
                self.workspace.recycle(child.histogram.take());
            }
        }
        Ok(())
    }
}

impl Workspace {
    fn recycle(&mut self, histogram: Option<Vec<Sums>>) {
        self.spare_histograms.extend(histogram);
    }
}

/// A `share` of the features, and at least one, in order.
pub(super) fn choose(features: &[usize], share: f64, stream: Stream) -> Vec<usize> {
    let mut chosen = features.to_vec();
    let count = ((features.len() as f64 * share).round() as usize).max(1);
    if count < features.len() {
        chosen.select_nth_unstable_by_key(count, |&feature| stream.bits(feature));
        chosen.truncate(count);
        chosen.sort_unstable();
    }
    chosen
}
