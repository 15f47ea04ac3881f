//! Grows one tree, always splitting the leaf that gains most.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Child, Node, Options, Split, Tree,
    gain::{Limits, Penalty},
    histogram::{self, Builder},
    partition::{Buffers, Fork, Router, within},
    quantize::Sums,
    split::{Candidate, Search},
};
use crate::random::Stream;

/// Past this, a leaf's histogram is dropped, and both of its children's are built from their rows.
const HISTOGRAM_BUDGET: usize = 512 << 20;

/// Memory that is reused from tree to tree.
#[derive(Default)]
pub(super) struct Workspace {
    buffers: Buffers,
    spare_histograms: Vec<Vec<Sums>>,
}

pub(super) struct Grower<'a> {
    options: &'a Options,
    builder: Builder<'a>,
    workspace: &'a mut Workspace,
    /// The features that this tree may use, as indexes into the layout.
    features: Vec<usize>,
    stream: Stream,
    leaves: Vec<Leaf>,
    splits: Vec<Split>,
    forks: Vec<Fork>,
    kept_histograms: usize,
}

struct Leaf {
    /// Which of the two buffers holds its rows, and where.
    side: usize,
    places: Range<usize>,
    total: Sums,
    value: f64,
    depth: usize,
    limits: Limits,
    parent: Option<usize>,
    best: Option<Candidate>,
    histogram: Option<Vec<Sums>>,
}

impl<'a> Grower<'a> {
    /// Grows a tree on `rows`, which ascend. `stream` chooses its features.
    pub(super) fn grow(
        options: &'a Options,
        builder: Builder<'a>,
        workspace: &'a mut Workspace,
        rows: &[u32],
        stream: Stream,
    ) -> Self {
        rows.clone_into(&mut workspace.buffers.0[0]);
        workspace.buffers.0[1].resize(rows.len(), 0);
        let all = Vec::from_iter(0..builder.layout.features.len());
        let features = choose(&all, options.feature_fraction, stream.branch(0));
        let (leaves, splits, forks) = (Vec::new(), Vec::new(), Vec::new());
        let mut grower =
            Self { options, builder, workspace, features, stream, leaves, splits, forks, kept_histograms: 0 };

        let total = builder.quantized.total(rows);
        let value = Penalty::new(options, Limits::NONE).value(builder.quantized.units.of(total));
        let (places, limits) = (0..rows.len(), Limits::NONE);
        let mut root = Leaf {
            side: 0,
            places,
            total,
            value,
            depth: 0,
            limits,
            parent: None,
            best: None,
            histogram: None,
        };
        if grower.may_split(&root) {
            root.histogram = Some(grower.build_histogram(&root));
            root.best = grower.search(&root, 0);
        }
        grower.leaves.push(root);
        while grower.leaves.len() < options.num_leaves
            && let Some(index) = grower.best_leaf()
        {
            grower.split(index);
        }
        let histograms = grower.leaves.iter_mut().filter_map(|leaf| leaf.histogram.take());
        grower.workspace.spare_histograms.extend(histograms);
        grower
    }

    /// Replaces each leaf's value by a function of its rows.
    pub(super) fn revalue(&mut self, value_of: impl Fn(&[u32]) -> f64 + Sync) {
        let buffers = &self.workspace.buffers;
        self.leaves.par_iter_mut().filter(|leaf| leaf.parent.is_some()).for_each(|leaf| {
            leaf.value = value_of(&buffers.0[leaf.side][leaf.places.clone()]);
        });
    }

    /// Adds the tree to the scores of the rows that it was grown on, and returns it.
    pub(super) fn finish(mut self, scores: &mut [f64]) -> (Tree, Vec<Fork>) {
        if self.splits.is_empty() {
            self.leaves[0].value = 0.0;
        }
        let nodes: Vec<Node> = self.leaves.iter().map(|leaf| self.node(leaf)).collect();
        let task_rows = (self.leaves.len() * 512).max(1 << 14);
        scores.par_chunks_mut(task_rows).enumerate().for_each(|(task, scores)| {
            let range = task * task_rows..task * task_rows + scores.len();
            for (leaf, node) in self.leaves.iter().zip(&nodes) {
                within(self.rows(leaf), &range)
                    .iter()
                    .for_each(|&row| scores[row as usize - range.start] += node.value);
            }
        });
        (Tree { splits: self.splits, leaves: nodes }, self.forks)
    }

    fn rows(&self, leaf: &Leaf) -> &[u32] {
        &self.workspace.buffers.0[leaf.side][leaf.places.clone()]
    }

    fn node(&self, leaf: &Leaf) -> Node {
        let weight = self.builder.quantized.units.of(leaf.total).1;
        Node { value: leaf.value * self.options.learning_rate, rows: leaf.places.len() as u64, weight }
    }

    fn may_split(&self, leaf: &Leaf) -> bool {
        let shallow = self.options.max_depth <= 0 || (leaf.depth as i64) < self.options.max_depth;
        shallow && leaf.places.len() / 2 >= self.options.min_data_in_leaf.max(1)
    }

    fn best_leaf(&self) -> Option<usize> {
        let gains = self
            .leaves
            .iter()
            .enumerate()
            .filter_map(|(index, leaf)| Some((index, leaf.best.as_ref()?.gain)));
        gains.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|best| best.0)
    }

    fn build_histogram(&mut self, leaf: &Leaf) -> Vec<Sums> {
        let mut histogram = self.workspace.spare_histograms.pop().unwrap_or_default();
        self.builder.build(self.rows(leaf), leaf.total, &mut histogram);
        histogram
    }

    /// `node` numbers the leaf among all that the tree has had.
    fn search(&self, leaf: &Leaf, node: usize) -> Option<Candidate> {
        let histogram = leaf.histogram.as_ref().filter(|_| self.may_split(leaf))?;
        let Builder { layout, quantized, simd, .. } = self.builder;
        let search =
            Search::new(self.options, quantized.units, leaf.total, leaf.places.len(), leaf.limits, simd);
        match self.options.feature_fraction_bynode {
            1.0 => search.best(layout, &self.features, histogram),
            share => {
                search.best(layout, &choose(&self.features, share, self.stream.branch(node + 1)), histogram)
            }
        }
    }

    /// The left child takes the leaf's number, and the right child the next free one.
    fn split(&mut self, index: usize) {
        let Builder { layout, matrix, simd, .. } = self.builder;
        let best = self.leaves[index].best.take().expect("only a leaf with a split is chosen");
        let histogram = self.leaves[index].histogram.take();
        let (leaf, feature, number) =
            (&self.leaves[index], &layout.features[best.feature], self.splits.len());

        if let Some(parent) = leaf.parent.map(|parent| &mut self.splits[parent]) {
            let link = if parent.left == Child::leaf(index) { &mut parent.left } else { &mut parent.right };
            *link = Child::split(number);
        }
        self.splits.push(Split {
            feature: feature.number as u32,
            rule: best.cut.rule(feature),
            left: Child::leaf(index),
            right: Child::leaf(self.leaves.len()),
            gain: best.gain,
            node: self.node(leaf),
        });
        let fork = Fork { feature: best.feature, sides: best.cut.sides(feature) };
        let places = self.workspace.buffers.divide(
            &Router { layout, matrix, simd },
            &fork,
            leaf.side,
            leaf.places.clone(),
        );
        self.forks.push(fork);

        let (totals, limits) =
            ([best.left, leaf.total - best.left], leaf.limits.divide(feature.monotone, best.values));
        let mut children = [0, 1].map(|child| Leaf {
            side: 1 - leaf.side,
            places: places[child].clone(),
            total: totals[child],
            value: best.values[child],
            depth: leaf.depth + 1,
            limits: limits[child],
            parent: Some(number),
            best: None,
            histogram: None,
        });
        self.kept_histograms -= usize::from(histogram.is_some() && number > 0);
        if self.leaves.len() + 1 < self.options.num_leaves
            && children.iter().any(|child| self.may_split(child))
        {
            self.prepare(&mut children, histogram, number);
        } else {
            self.workspace.spare_histograms.extend(histogram);
        }
        let [left, right] = children;
        self.leaves[index] = left;
        self.leaves.push(right);
    }

    /// Finds the children's best splits. Only the smaller one's rows are read: the other's histogram is the
    /// difference from their parent's.
    fn prepare(&mut self, children: &mut [Leaf; 2], parent: Option<Vec<Sums>>, split: usize) {
        let smaller = usize::from(children[1].places.len() < children[0].places.len());
        let histogram = self.build_histogram(&children[smaller]);
        children[1 - smaller].histogram = Some(match parent {
            Some(mut parent) => {
                histogram::subtract(self.builder.simd, &mut parent, &histogram);
                parent
            }
            None => self.build_histogram(&children[1 - smaller]),
        });
        children[smaller].histogram = Some(histogram);

        let most_kept = HISTOGRAM_BUDGET / (size_of::<Sums>() * self.builder.layout.cells).max(1);
        for (side, child) in children.iter_mut().enumerate() {
            child.best = self.search(child, 2 * split + 1 + side);
            if child.best.is_some() && self.kept_histograms < most_kept {
                self.kept_histograms += 1;
            } else {
                self.workspace.spare_histograms.extend(child.histogram.take());
            }
        }
    }
}

/// A `share` of the features, and at least one, in order.
fn choose(features: &[usize], share: f64, stream: Stream) -> Vec<usize> {
    let mut chosen = features.to_vec();
    let count = ((features.len() as f64 * share).round() as usize).max(1);
    if count < features.len() {
        chosen.select_nth_unstable_by_key(count, |&feature| stream.bits(feature));
        chosen.truncate(count);
        chosen.sort_unstable();
    }
    chosen
}
