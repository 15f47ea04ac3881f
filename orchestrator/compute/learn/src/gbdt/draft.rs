//! Saves much of a wide table's histogram work, and changes no tree.
//!
//! A tree adds each row to a histogram for the root, and again whenever it falls in a split's smaller
//! child: two or three times in all. If the tree were known, once would do. So a draft is grown on a
//! shortlist of the features that recent trees relied on, and full histograms are built for its leaves
//! alone. The real tree is then searched in all features as ever, and reads rows again only below
//! where it differs.
//!
//! All that is decided here follows from the trees and the layout, and so every rank decides alike.

use std::iter::zip;

use super::{
    Options, Tree,
    foresight::Foresight,
    grower::{Grower, HISTOGRAM_BUDGET, Streams},
    histogram::Builder,
    layout::{Layout, PLANE_COLUMNS},
    matrix::Matrix,
    partition::Fork,
    quantize::Sums,
    ranks::Ranks,
    reducer::{Histograms, Reducer},
    rows::Rows,
};
use crate::{Collective, Error};

/// With fewer rows, or fewer additions for each, a draft never pays.
const LEAST_ROWS: usize = 20_000;
const LEAST_ADDITIONS: f64 = 32.0;
/// How much of its weight the past keeps from one round to the next.
const MEMORY: f64 = 0.95;
/// A feature is shortlisted if it has saved so many times what it would have cost. The past flatters.
const LEAST_RETURN: f64 = 1.5;

/// How far a split must outdo what unforeseen features gain to be likely to be the real one.
const LEAST_LEAD: f64 = 1.25;

// Costs, counted in additions of one row to one cell.
/// Of a cell of the shortlist, for each split.
const DRAFT_CELL_COST: f64 = 12.0;
/// Of a cell of the whole layout, for each split.
const FULL_CELL_COST: f64 = 2.0;
/// Of copying one bin into a new shortlist, spread over the rounds that it may last.
const COPY_COST: f64 = 0.3;

pub(super) struct Drafter<'a> {
    options: &'a Options,
    gang: &'a dyn Collective,
    is_possible: bool,
    // Sums over past trees, in which later ones weigh more.
    /// By feature, the rows that were read again below its splits.
    reliance: Vec<f64>,
    /// The rows that were read.
    read: f64,
    /// The sum of the rounds' weights.
    rounds: f64,
    /// What drafts from the `wanted` features have lately saved or would have, less their cost.
    profit: f64,
    /// Drafts stop at splits that gain less, since each wrong one costs a histogram.
    least_gain: f64,
    wanted: Vec<usize>,
    shortlist: Option<Shortlist<'a>>,
}

struct Shortlist<'a> {
    /// Ascending indexes into the whole layout.
    features: Vec<usize>,
    layout: Layout,
    matrix: Matrix,
    ranks: Ranks<'a>,
}

impl<'a> Drafter<'a> {
    /// `rows` are those of all ranks.
    pub(super) fn new(
        options: &'a Options,
        layout: &Layout,
        ranks: &Ranks<'a>,
        rows: usize,
    ) -> Self {
        // What is drawn for each node could not be foreseen.
        let draws = options.extra_trees || options.feature_fraction_bynode < 1.0;
        let bytes = 2 * options.num_leaves * ranks.most_cells() * size_of::<Sums>();
        let is_large = rows >= LEAST_ROWS && layout.additions >= LEAST_ADDITIONS;
        Self {
            options,
            gang: ranks.gang,
            is_possible: is_large && !draws && bytes <= HISTOGRAM_BUDGET,
            reliance: vec![0.0; layout.features.len()],
            read: 0.0,
            rounds: 0.0,
            profit: 0.0,
            least_gain: 0.0,
            wanted: Vec::new(),
            shortlist: None,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        self.shortlist.is_some() && self.profit > 0.0
    }

    /// Grows a draft of the tree on these `rows` and `features`, if that is likely to pay.
    pub(super) fn foresee(
        &self,
        whole: &mut Reducer<'_>,
        histograms: &mut Histograms,
        rows: &Rows,
        features: &[usize],
        streams: Streams,
    ) -> Result<Foresight, Error> {
        let Some(shortlist) = self.shortlist.as_ref().filter(|_| self.is_active()) else {
            return Ok(Foresight::default());
        };
        let builder = Builder {
            layout: &shortlist.layout,
            matrix: &shortlist.matrix,
            ..whole.builder
        };
        let reducer = Reducer::new(builder, &shortlist.ranks, histograms);
        let mut allowed = Vec::from_iter(0..shortlist.features.len());
        allowed.retain(|&own| features.binary_search(&shortlist.features[own]).is_ok());
        let nothing = Foresight::default();
        let options = Options {
            min_gain_to_split: self.options.min_gain_to_split.max(self.least_gain),
            ..self.options.clone()
        };
        let grower = Grower::grow(&options, reducer, rows, allowed, streams, nothing)?;
        let totals = grower.totals();
        let mut draft = grower.finish();
        for fork in &mut draft.forks {
            fork.feature = shortlist.features[fork.feature];
        }
        Foresight::new(draft, &totals, whole)
    }

    /// Learns from a round's trees what the next ones will need.
    pub(super) fn follow(&mut self, trees: &[(Tree, Vec<Fork>)], layout: &Layout, matrix: &Matrix) {
        if !self.is_possible {
            return;
        }
        self.profit *= MEMORY * MEMORY;
        self.read *= MEMORY;
        self.rounds = self.rounds * MEMORY + 1.0;
        self.reliance.iter_mut().for_each(|rows| *rows *= MEMORY);
        for (tree, forks) in trees {
            self.account_for(tree, forks, layout);
        }
        self.least_gain = LEAST_LEAD * self.least_unforeseen_gain(trees);
        self.wanted = self.most_relied_on(layout);

        let rows = trees[0].0.rows_at(trees[0].0.root()) as f64;
        if self.profit > 0.0 && self.is_outdated(layout, rows) {
            // The old one goes first, to make room.
            self.shortlist = None;
            let part = layout.dense_part(&self.wanted);
            self.shortlist = Some(Shortlist {
                features: self.wanted.clone(),
                matrix: matrix.dense_part(layout, &self.wanted, &part),
                ranks: Ranks::new(self.gang, &part),
                layout: part,
            });
        }
        if let Some(shortlist) = &mut self.shortlist {
            shortlist.matrix.share_columns(matrix, &shortlist.features);
        }
    }

    fn least_unforeseen_gain(&self, trees: &[(Tree, Vec<Fork>)]) -> f64 {
        let splits = trees
            .iter()
            .flat_map(|(tree, forks)| zip(&tree.splits, forks));
        let unforeseen =
            splits.filter(|(_, fork)| self.wanted.binary_search(&fork.feature).is_err());
        let least = unforeseen.map(|(split, _)| split.gain).reduce(f64::min);
        least.unwrap_or(0.0)
    }

    fn account_for(&mut self, tree: &Tree, forks: &[Fork], layout: &Layout) {
        // By split, the rows that are read at it and below, and those that a draft spares.
        let mut below = vec![(0.0, 0.0); forks.len()];
        for (number, split) in tree.splits.iter().enumerate().rev() {
            let [left, right] = split.children().map(|child| tree.rows_at(child));
            let (mut read, mut spared) = (left.min(right) as f64, left.min(right) as f64);
            for child in split.children().iter().filter_map(|child| child.as_split()) {
                read += below[child].0;
                spared += below[child].1;
            }
            let feature = forks[number].feature;
            let is_foreseen = self.wanted.binary_search(&feature).is_ok();
            below[number] = (read, if is_foreseen { spared } else { 0.0 });
            self.reliance[feature] += read;
        }
        let (read_again, spared) = below.first().copied().unwrap_or_default();
        let read = tree.rows_at(tree.root()) as f64 + read_again;
        self.read += read;
        if !self.wanted.is_empty() {
            let cells = self.wanted.iter().map(|&it| layout.features[it].bins.len());
            let each_split = DRAFT_CELL_COST * cells.sum::<usize>() as f64
                + FULL_CELL_COST * layout.cells as f64;
            let cost = read * self.wanted.len() as f64 + each_split * forks.len() as f64;
            self.profit += spared * layout.additions - cost;
        }
    }

    /// What having a feature on the shortlist has been worth, over its cost.
    fn worth(&self, layout: &Layout, feature: usize) -> f64 {
        self.reliance[feature] * layout.additions - LEAST_RETURN * self.read
    }

    /// At most one plane's, in order.
    fn most_relied_on(&self, layout: &Layout) -> Vec<usize> {
        let mut features = Vec::from_iter(0..layout.features.len());
        features
            .retain(|&it| self.worth(layout, it) > 0.0 && layout.features[it].bins.len() <= 256);
        features.sort_by(|&a, &b| self.reliance[b].total_cmp(&self.reliance[a]));
        features.truncate(PLANE_COLUMNS);
        features.sort_unstable();
        features
    }

    fn is_outdated(&self, layout: &Layout, rows: f64) -> bool {
        let Some(shortlist) = &self.shortlist else {
            return true;
        };
        let worth = |features: &[usize]| -> f64 {
            let sum: f64 = features.iter().map(|&it| self.worth(layout, it)).sum();
            sum / self.rounds
        };
        let cost = COPY_COST * rows * self.wanted.len() as f64;
        worth(&self.wanted) - worth(&shortlist.features) > cost
    }
}
