//! Grows a symmetric tree, in which all leaves of one depth are split by the same cut.
//!
//! A cut must then help across the whole table, which suits smooth and noisy labels. Only a lone
//! worker grows these, and of the penalties only `lambda_l2` bears on its cuts.

use std::iter::zip;

use super::{
    Child, Node, Options, Split, Tree,
    bins::Bins,
    gain::{Limits, Penalty},
    grower::{Streams, choose},
    histogram::{self, Builder},
    partition::{Fork, Grown},
    quantize::Sums,
    rows::Rows,
    split::Cut,
};
use crate::random::Stream;

/// A tree gets no deeper than its leaves' histograms fit in so many bytes.
const HISTOGRAM_BUDGET: usize = 128 << 20;
/// Each cut's gain is raised by a random share of itself, of up to this, so that trees differ.
const JITTER: f32 = 1.0;

pub(super) struct SymmetricGrower<'a> {
    pub options: &'a Options,
    pub depth: usize,
    pub builder: Builder<'a>,
    pub spare_histograms: &'a mut Vec<Vec<Sums>>,
}

#[derive(Default)]
struct Leaf {
    rows: Rows,
    total: Sums,
    parent: Option<usize>,
    /// Empty if it will not be split.
    histogram: Vec<Sums>,
}

/// A tree while it grows. A leaf's index is its number in the tree.
#[derive(Default)]
struct Sapling {
    leaves: Vec<Leaf>,
    splits: Vec<Split>,
    forks: Vec<Fork>,
}

/// For each cut of one feature, the sums on its left in one leaf, and its gain in all leaves.
#[derive(Default)]
struct Cuts {
    gradients: Vec<f32>,
    hessians: Vec<f32>,
    gains: Vec<f32>,
}

impl SymmetricGrower<'_> {
    pub(super) fn grow(mut self, rows: &Rows, streams: Streams) -> Grown {
        let mut root = Leaf {
            rows: rows.clone(),
            total: self.builder.quantized.total(self.builder.simd, rows),
            ..Leaf::default()
        };
        root.histogram = self.build_histogram(&root);
        let mut tree = Sapling::default();
        tree.leaves.push(root);

        let layout = self.builder.layout;
        let all = Vec::from_iter(0..layout.features.len());
        let most_leaves = HISTOGRAM_BUDGET / (size_of::<Sums>() * layout.cells).max(1);
        let depth = self.depth.min(most_leaves.max(2).ilog2() as usize);
        for level in 0..depth {
            let share = self.options.feature_fraction_bynode;
            let features = choose(&all, share, streams.features.branch(level));
            let best = self.builder.simd.run(
                #[inline(always)]
                || self.best_cut(&tree.leaves, &features, streams.cuts.branch(level)),
            );
            if let Some((feature, cut)) = best {
                for leaf in 0..tree.leaves.len() {
                    self.split(&mut tree, leaf, feature, &cut, level + 1 < depth);
                }
            }
        }

        let leaves = tree.leaves.iter().map(|leaf| self.node(leaf)).collect();
        let mut rows = Vec::new();
        for leaf in tree.leaves {
            rows.push(leaf.rows);
            self.recycle(leaf.histogram);
        }
        let splits = tree.splits;
        Grown {
            tree: Tree { splits, leaves },
            forks: tree.forks,
            rows,
        }
    }

    #[inline(always)]
    fn best_cut(&self, leaves: &[Leaf], features: &[usize], noise: Stream) -> Option<(usize, Cut)> {
        let mut cuts = Cuts::default();
        let mut best = None;
        let mut top = 0.0;
        for &index in features {
            let feature = &self.builder.layout.features[index];
            cuts.gains.clear();
            for leaf in leaves.iter().filter(|leaf| !leaf.histogram.is_empty()) {
                cuts.fill(&feature.bins, &leaf.histogram[feature.cells.clone()]);
                self.add_gains(&mut cuts, leaf.total);
            }
            let noise = noise.branch(index);
            let jitter = JITTER / u32::MAX as f32;
            for (place, gain) in cuts.gains.iter().enumerate() {
                let gain = gain * (1.0 + jitter * noise.noise(place as u32) as f32);
                if gain > top {
                    top = gain;
                    best = Some((index, place));
                }
            }
        }
        let (index, place) = best?;
        Some((
            index,
            cut_at(&self.builder.layout.features[index].bins, place),
        ))
    }

    /// Gains are only compared, so they stay in the units of the rounded gradients.
    #[inline(always)]
    fn add_gains(&self, cuts: &mut Cuts, total: Sums) {
        let l2 = (self.options.lambda_l2 / self.builder.quantized.units.hessian).max(1.0) as f32;
        let gradient = total.gradient as f32;
        let hessian = total.hessian as f32;
        let unsplit = gradient * gradient / (hessian + l2);
        cuts.gains.resize(cuts.gradients.len(), 0.0);
        let sums = zip(&cuts.gradients, &cuts.hessians);
        for (gain, (&left, &weight)) in zip(&mut cuts.gains, sums) {
            let right = gradient - left;
            *gain +=
                left * left / (weight + l2) + right * right / (hessian - weight + l2) - unsplit;
        }
    }

    /// Leaves a leaf whole if all its rows are on one side. Otherwise the left child takes its number.
    fn split(
        &mut self,
        tree: &mut Sapling,
        index: usize,
        feature: usize,
        cut: &Cut,
        grows_on: bool,
    ) {
        let leaf = &tree.leaves[index];
        if leaf.histogram.is_empty() {
            return;
        }
        let described = &self.builder.layout.features[feature];
        let sides = cut.sides(described);
        let cells = zip(&leaf.histogram[described.cells.clone()], &sides);
        let on_left = cells.filter(|(_, side)| **side == 1);
        let left = on_left.fold(Sums::default(), |sum, (&cell, _)| sum + cell);
        if left.hessian <= 0 || left.hessian >= leaf.total.hessian {
            return;
        }

        let mut leaf = std::mem::take(&mut tree.leaves[index]);
        let node = self.node(&leaf);
        let number = tree.splits.len();
        let fork = Fork { feature, sides };
        let router = self.builder.router();
        let mut rows = router.divide(&fork, std::mem::take(&mut leaf.rows));
        let mut children = [0, 1].map(|child| Leaf {
            rows: std::mem::take(&mut rows[child]),
            total: [left, leaf.total - left][child],
            parent: Some(number),
            histogram: Vec::new(),
        });
        if let Some(parent) = leaf.parent {
            tree.splits[parent].replace_child(Child::leaf(index), Child::split(number));
        }
        let gains = children.iter().map(|child| self.gain(child));
        tree.splits.push(Split {
            feature: described.number as u32,
            rule: cut.rule(described),
            left: Child::leaf(index),
            right: Child::leaf(tree.leaves.len()),
            gain: (gains.sum::<f64>() - self.gain(&leaf)).max(0.0),
            node,
        });
        tree.forks.push(fork);

        let mut parent = leaf.histogram;
        if grows_on && node.rows > 2 {
            let smaller = usize::from(children[1].rows.len() < children[0].rows.len());
            children[smaller].histogram = self.build_histogram(&children[smaller]);
            histogram::subtract(self.builder.simd, &mut parent, &children[smaller].histogram);
            children[1 - smaller].histogram = parent;
        } else {
            self.recycle(parent);
        }
        let [left, right] = children;
        tree.leaves[index] = left;
        tree.leaves.push(right);
    }

    fn build_histogram(&mut self, leaf: &Leaf) -> Vec<Sums> {
        let mut histogram = self.spare_histograms.pop().unwrap_or_default();
        self.builder.build(&leaf.rows, &mut histogram);
        histogram::fill_usual_bins(&self.builder.layout.features, leaf.total, &mut histogram);
        histogram
    }

    fn recycle(&mut self, histogram: Vec<Sums>) {
        if !histogram.is_empty() {
            self.spare_histograms.push(histogram);
        }
    }

    fn node(&self, leaf: &Leaf) -> Node {
        let sums = self.builder.quantized.units.of(leaf.total);
        Node {
            value: Penalty::new(self.options, Limits::NONE).value(sums)
                * self.options.learning_rate,
            rows: leaf.rows.len() as u64,
            weight: sums.1,
        }
    }

    fn gain(&self, leaf: &Leaf) -> f64 {
        let (gradient, hessian) = self.builder.quantized.units.of(leaf.total);
        gradient * gradient / (hessian + self.options.lambda_l2)
    }
}

impl Cuts {
    /// The sums on the left of each cut, in the order of [`cut_at`].
    #[inline(always)]
    fn fill(&mut self, bins: &Bins, cells: &[Sums]) {
        self.gradients.clear();
        self.hessians.clear();
        let (last, cells) = cells.split_last().expect("a feature has bins");
        match bins {
            Bins::Levels { .. } => self.extend(cells.iter().copied()),
            Bins::Numbers { nulls: false, .. } => self.extend(running_sums(Sums::default(), cells)),
            Bins::Numbers { nulls: true, .. } => {
                self.extend(running_sums(Sums::default(), cells));
                self.extend(running_sums(*last, &cells[..cells.len() - 1]));
            }
        }
    }

    #[inline(always)]
    fn extend(&mut self, sums: impl ExactSizeIterator<Item = Sums>) {
        let start = self.gradients.len();
        self.gradients.resize(start + sums.len(), 0.0);
        self.hessians.resize(start + sums.len(), 0.0);
        let places = zip(&mut self.gradients[start..], &mut self.hessians[start..]);
        for ((gradient, hessian), sums) in places.zip(sums) {
            *gradient = sums.gradient as f32;
            *hessian = sums.hessian as f32;
        }
    }
}

#[inline(always)]
fn running_sums(mut sum: Sums, cells: &[Sums]) -> impl ExactSizeIterator<Item = Sums> {
    cells.iter().map(move |&cell| {
        sum += cell;
        sum
    })
}

/// A feature's cuts are each level against the rest; or each threshold with the nulls on the right,
/// and then each with them on the left.
fn cut_at(bins: &Bins, place: usize) -> Cut {
    let thresholds = bins.len() - 1;
    match bins {
        Bins::Levels { .. } => Cut::Among(vec![place]),
        Bins::Numbers { .. } => Cut::UpTo {
            bin: place % thresholds,
            nulls_left: place >= thresholds,
        },
    }
}
