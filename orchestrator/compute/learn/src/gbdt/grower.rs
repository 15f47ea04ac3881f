//! Grows one tree, always splitting the leaf that gains most.

use std::{borrow::Cow, mem::take};

use super::{
    Child, Node, Options, Split, Tree,
    foresight::Foresight,
    gain::{Limits, Penalty},
    histogram::{self, Builder},
    partition::{Fork, Grown},
    quantize::Sums,
    ranks::Ranks,
    reducer::Reducer,
    rows::Rows,
    search,
    split::{Candidate, Search},
};
use crate::{Error, random::Stream};

/// Past this, a leaf's histogram is dropped, and both of its children's are built from their rows.
pub(super) const HISTOGRAM_BUDGET: usize = 512 << 20;

/// The fewest cells of a child that are worth searching on another thread.
const TASK_CELLS: usize = 1024;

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
    reducer: Reducer<'a>,
    foresight: Foresight,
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
    /// This rank's.
    rows: Rows,
    /// The count and the sum of all ranks' rows.
    count: usize,
    total: Sums,
    value: f64,
    depth: usize,
    limits: Limits,
    parent: Option<usize>,
    /// The split of the draft that has the same rows, if there is one.
    drafted: Option<usize>,
    best: Option<Candidate>,
    /// Of all ranks' rows, for this rank's features.
    histogram: Option<Vec<Sums>>,
    /// Those of this rank's features whose random cut failed here or above, in order. As in
    /// LightGBM, they are not tried again further down.
    failed: Vec<usize>,
}

impl<'a> Grower<'a> {
    /// Grows a tree on `rows`. It may use these `features`, which ascend.
    pub(super) fn grow(
        options: &'a Options,
        reducer: Reducer<'a>,
        rows: &Rows,
        features: Vec<usize>,
        streams: Streams,
        foresight: Foresight,
    ) -> Result<Self, Error> {
        let Reducer { builder, ranks, .. } = reducer;
        let mut grower = Self {
            options,
            builder,
            ranks,
            reducer,
            foresight,
            features,
            streams,
            leaves: Vec::new(),
            splits: Vec::new(),
            forks: Vec::new(),
            kept_histograms: 0,
        };

        let own_total = builder.quantized.total(builder.simd, rows);
        let (count, total) = ranks.total(rows.len(), own_total)?;
        let value = Penalty::new(options, Limits::NONE).value(builder.quantized.units.of(total));
        let mut root = Leaf {
            rows: rows.clone(),
            count,
            total,
            value,
            histogram: grower.foresight.take_root(),
            ..Leaf::default()
        };
        root.drafted = root.histogram.is_some().then_some(0);
        if grower.may_split(&root) {
            if root.histogram.is_none() {
                root.histogram = Some(grower.reducer.build(rows, total)?);
            }
            [root.best] = ranks.best(builder.layout, [grower.search(&mut root, 0)])?;
        }
        grower.leaves.push(root);
        while grower.leaves.len() < options.num_leaves
            && let Some(index) = grower.best_leaf()
        {
            grower.split(index)?;
        }
        for leaf in &mut grower.leaves {
            grower.reducer.recycle(leaf.histogram.take());
        }
        grower
            .reducer
            .recycle(take(&mut grower.foresight).into_unused());
        Ok(grower)
    }

    /// By leaf, the sum of all ranks' rows.
    pub(super) fn totals(&self) -> Vec<Sums> {
        self.leaves.iter().map(|leaf| leaf.total).collect()
    }

    /// Replaces the leaves' values by a function of their rows at this rank.
    pub(super) fn revalue(
        &mut self,
        values_of: impl FnOnce(&[&[u32]]) -> Result<Vec<f64>, Error>,
    ) -> Result<(), Error> {
        if !self.splits.is_empty() {
            let list = |leaf: &Leaf| leaf.rows.clone().into_list(self.builder.simd);
            let lists = Vec::from_iter(self.leaves.iter().map(list));
            let values = values_of(&Vec::from_iter(lists.iter().map(Vec::as_slice)))?;
            for (leaf, value) in self.leaves.iter_mut().zip(values) {
                leaf.value = value;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Grown {
        if self.splits.is_empty() {
            self.leaves[0].value = 0.0;
        }
        let leaves = self.leaves.iter().map(|leaf| self.node(leaf)).collect();
        let splits = self.splits;
        Grown {
            tree: Tree { splits, leaves },
            forks: self.forks,
            rows: self.leaves.into_iter().map(|leaf| leaf.rows).collect(),
        }
    }

    fn node(&self, leaf: &Leaf) -> Node {
        let weight = self.builder.quantized.units.of(leaf.total).1;
        Node {
            value: leaf.value * self.options.learning_rate,
            rows: leaf.count as u64,
            weight,
        }
    }

    fn may_split(&self, leaf: &Leaf) -> bool {
        self.is_shallow(leaf.depth) && leaf.count / 2 >= self.options.min_data_in_leaf.max(1)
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
            leaf.count,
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
        let mut leaf = take(&mut self.leaves[index]);
        let best = leaf.best.take().expect("the leaf was chosen for its split");
        let number = self.splits.len();
        self.add_split(index, &leaf, &best);
        let has_room = self.leaves.len() + 1 < self.options.num_leaves;
        let grows_on = has_room && self.is_shallow(leaf.depth + 1);

        let fork = &self.forks[number];
        let mut rows = self.builder.router().divide(fork, take(&mut leaf.rows));
        let foreseen = leaf.drafted.and_then(|at| self.foresight.take(at, fork));
        // The wait for the gang's row counts is used: the child that is smaller at this rank is nearly
        // always the gang's smaller one.
        let mut summed = None;
        let counts = self.ranks.child_rows(leaf.count, rows[0].len(), || {
            if grows_on && foreseen.is_none() && self.ranks.gang.size() > 1 {
                let smaller = usize::from(rows[1].len() < rows[0].len());
                self.reducer.sum_own(&rows[smaller]);
                summed = Some(smaller);
            }
        })?;
        let totals = [best.left, leaf.total - best.left];
        let monotone = self.builder.layout.features[best.feature].monotone;
        let limits = leaf.limits.divide(monotone, best.values);
        let mut children = [0, 1].map(|child| Leaf {
            rows: take(&mut rows[child]),
            count: counts[child],
            total: totals[child],
            value: best.values[child],
            depth: leaf.depth + 1,
            limits: limits[child],
            parent: Some(number),
            drafted: foreseen.as_ref().and_then(|it| it.children[child]),
            failed: leaf.failed.clone(),
            ..Leaf::default()
        });
        self.kept_histograms -= usize::from(leaf.histogram.is_some() && number > 0);
        let foreseen = foreseen.map(|it| it.histograms);
        if grows_on && children.iter().any(|child| self.may_split(child)) {
            let histograms = match foreseen {
                Some(histograms) => histograms,
                None => self.histograms_of(&children, leaf.histogram.take(), summed)?,
            };
            self.search_children(&mut children, histograms, number)?;
        } else {
            self.reducer.recycle(foreseen.into_iter().flatten());
        }
        self.reducer.recycle(leaf.histogram);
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

    /// Only the smaller child's rows are read, and in a gang sent: the other's histogram is the
    /// difference from their parent's. This rank may have `summed` one child's rows already.
    fn histograms_of(
        &mut self,
        children: &[Leaf; 2],
        parent: Option<Vec<Sums>>,
        summed: Option<usize>,
    ) -> Result<[Vec<Sums>; 2], Error> {
        let smaller = usize::from(children[1].count < children[0].count);
        let [small, large] = [&children[smaller], &children[1 - smaller]];
        if summed != Some(smaller) {
            self.reducer.sum_own(&small.rows);
        }
        let small = self.reducer.reduce(small.total)?;
        let large = match parent {
            Some(mut parent) => {
                histogram::subtract(self.builder.simd, &mut parent, &small);
                parent
            }
            None => self.reducer.build(&large.rows, large.total)?,
        };
        Ok(if smaller == 0 {
            [small, large]
        } else {
            [large, small]
        })
    }

    /// Finds the children's best splits.
    fn search_children(
        &mut self,
        children: &mut [Leaf; 2],
        histograms: [Vec<Sums>; 2],
        split: usize,
    ) -> Result<(), Error> {
        // Every rank must keep and drop the same leaves' histograms.
        let most_kept = HISTOGRAM_BUDGET / (size_of::<Sums>() * self.ranks.most_cells()).max(1);
        let [left, right] = children.each_mut();
        [left.histogram, right.histogram] = histograms.map(Some);
        let mut left = || self.search(left, 2 * split + 1);
        let mut right = || self.search(right, 2 * split + 2);
        let own = match self.ranks.own().cells.len() {
            ..TASK_CELLS => [left(), right()],
            _ => rayon::join(left, right).into(),
        };
        let found = self.ranks.best(self.builder.layout, own)?;
        for (child, best) in children.iter_mut().zip(found) {
            child.best = best;
            if child.best.is_some() && self.kept_histograms < most_kept {
                self.kept_histograms += 1;
            } else {
                self.reducer.recycle(child.histogram.take());
            }
        }
        Ok(())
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
