//! One round of boosting: a tree for each output.

use std::iter::zip;

use rayon::prelude::*;

use super::{
    Forest, Options, Tree,
    bag::Bag,
    draft::Drafter,
    encode,
    foresight::Foresight,
    gradients::{Derivatives, Loss},
    grower::{Grower, Streams, choose},
    histogram::{self, Builder, TOGETHER},
    lambdarank::Lambdarank,
    layout::Layout,
    matrix::Matrix,
    partition::{Fork, Grown, Router, add_leaves},
    quantile::quantiles,
    quantize::{Quantized, Sums},
    ranks::Ranks,
    reducer::{Histograms, Reducer},
    rows::Rows,
    sample,
    symmetric::SymmetricGrower,
};
use crate::{
    Dataset, Error, Groups, History, Metric, Objective, Predictor, Session, Summary,
    metrics::Scored,
    pages,
    random::{Purpose, Stream},
};

pub(super) const TRAIN: usize = 0;
pub(super) const VALID: usize = 1;

pub(super) struct Booster<'a> {
    pub data: &'a Dataset<'a>,
    pub options: &'a Options,
    /// Without it, trees grow leaf by leaf.
    pub symmetric_depth: Option<usize>,
    loss: Loss<'a>,
    layout: Layout,
    ranks: Ranks<'a>,
    /// For the training and the validation rows.
    matrices: [Matrix; 2],
    /// The same, laid out output after output.
    pub scores: [Vec<f64>; 2],
    /// The same for all ranks' rows, if the objective or a metric ranks them.
    groups: Option<[Groups; 2]>,
    derivatives: Vec<Derivatives>,
    bag: Bag,
    pub drafter: Drafter<'a>,
    /// One for each tree that grows at a time.
    workspaces: Vec<Workspace>,
}

/// Memory that is reused from tree to tree.
#[derive(Default)]
struct Workspace {
    /// The rounded gradients of each tree whose root is built at a time.
    narrow: [Vec<u32>; TOGETHER],
    /// For trees, and for their drafts.
    histograms: [Histograms; 2],
}

/// An output's number, with its scores of the training and the validation rows.
type Output<'a> = (usize, [&'a mut [f64]; 2]);

/// Below this, building roots together costs more than it saves.
const LEAST_ROWS_TOGETHER: usize = 10_000;

impl<'a> Booster<'a> {
    pub(super) fn new(
        data: &'a Dataset<'a>,
        options: &'a Options,
        loss: Loss<'a>,
        forest: &Forest,
        session: Session<'_>,
    ) -> Result<Self, Error> {
        let monotone = options.monotone_signs(&data.inputs)?;
        let groups = gather_groups(data, options)?;
        let scores = if forest.trees.is_empty() {
            [data.train.len(), data.valid.len()].map(|rows| {
                let by_output = forest.base.iter().map(|&base| vec![base; rows]);
                by_output.flatten().collect()
            })
        } else {
            let model = data.model(Predictor::Trees(forest.clone()))?;
            data.raw_scores(&model, session.monitor)?
        };
        let bins = sample::choose_bins(data, options, session.monitor)?;
        let layout = Layout::new(bins, &data.inputs, &monotone, data.train.total_rows());
        pages::release_freed();
        let matrices = encode::encode(data, &layout, session)?;
        pages::release_freed();
        let rows = data.train.len();
        let sparse = layout.sparse_features().len();
        session.monitor.note(&format!(
            "binned {rows} training and {} validation rows: {} dense and {sparse} sparse features, \
             {} bins, {} kernels",
            data.valid.len(),
            layout.features.len() - sparse,
            layout.cells,
            session.simd.name(),
        ));
        let outputs = data.objective.outputs();
        let derivatives = (0..outputs).map(|_| Derivatives {
            gradients: vec![0.0; rows],
            hessians: vec![0.0; rows],
        });
        // Ranks exchange in one order, so a gang grows one tree at a time.
        let at_once = match data.gang.size() {
            1 => outputs.min(rayon::current_num_threads()),
            _ => 1,
        };
        let ranks = Ranks::new(data.gang, &layout);
        Ok(Self {
            drafter: Drafter::new(options, &layout, &ranks, data.train.total_rows()),
            data,
            options,
            symmetric_depth: None,
            loss,
            ranks,
            layout,
            matrices,
            scores,
            groups,
            derivatives: derivatives.collect(),
            bag: Bag::default(),
            workspaces: (0..at_once).map(|_| Default::default()).collect(),
        })
    }

    /// Grows a tree for each output, and adds it to the scores.
    pub(super) fn boost(&mut self, round: usize) -> Result<Vec<Tree>, Error> {
        self.bag
            .draw(self.options, &self.data.train, round, self.loss.simd);
        let [mut train, mut valid] = std::mem::take(&mut self.scores);
        self.differentiate(&train)?;

        let mut workspaces = std::mem::take(&mut self.workspaces);
        let mut train_scores = train.chunks_mut(self.data.train.len().max(1));
        let mut valid_scores = valid.chunks_mut(self.data.valid.len().max(1));
        let mut outputs = Vec::new();
        for output in 0..self.derivatives.len() {
            let scores = [train_scores.next(), valid_scores.next()];
            outputs.push((output, scores.map(Option::unwrap_or_default)));
        }
        let share = outputs.len().div_ceil(workspaces.len());
        let tasks = outputs.par_chunks_mut(share).zip(&mut workspaces);
        let together = self.roots_together();
        let grown = tasks.map(|(outputs, workspace)| {
            let mut grown = Vec::new();
            for outputs in outputs.chunks_mut(together) {
                grown.extend(self.grow_several(round, outputs, workspace)?);
            }
            Ok(grown)
        });
        let grown: Vec<Vec<_>> = grown.collect::<Result<_, Error>>()?;
        let grown = Vec::from_iter(grown.into_iter().flatten());
        self.scores = [train, valid];
        self.workspaces = workspaces;

        for (tree, forks) in &grown {
            for (split, fork) in tree.splits.iter().zip(forks) {
                let share = split.node.rows as f64 / tree.splits[0].node.rows as f64;
                for matrix in &mut self.matrices {
                    matrix.note_read(&self.layout, fork.feature, share);
                }
            }
        }
        if self.symmetric_depth.is_none() {
            let matrix = &self.matrices[TRAIN];
            self.drafter.follow(&grown, &self.layout, matrix);
        }
        Ok(grown.into_iter().map(|(tree, _)| tree).collect())
    }

    fn differentiate(&mut self, scores: &[f64]) -> Result<(), Error> {
        let (Objective::Lambdarank, Some(groups)) = (self.data.objective, &self.groups) else {
            self.loss.differentiate(scores, &mut self.derivatives);
            return Ok(());
        };
        let loss = Lambdarank {
            groups: &groups[TRAIN],
            train: &self.data.train,
            options: self.options,
            simd: self.loss.simd,
        };
        loss.differentiate(self.data.gang, scores, &mut self.derivatives[0])
    }

    fn roots_together(&self) -> usize {
        let is_usual = self.symmetric_depth.is_none() && !self.drafter.is_active();
        let is_alone = self.data.gang.size() == 1;
        if is_usual && is_alone && self.bag.inside.len() >= LEAST_ROWS_TOGETHER {
            TOGETHER
        } else {
            1
        }
    }

    fn grow_several(
        &self,
        round: usize,
        outputs: &mut [Output<'_>],
        Workspace { narrow, histograms }: &mut Workspace,
    ) -> Result<Vec<(Tree, Vec<Fork>)>, Error> {
        let Loss { train, simd, .. } = self.loss;
        let rounding = Stream::new(self.options.seed, Purpose::Rounding).branch(round);
        let quantized = zip(&*outputs, narrow).map(|(&(output, _), narrow)| {
            let (exact, stream) = (&self.derivatives[output], rounding.branch(output));
            Quantized::new(self.data.gang, train, exact, narrow, stream, simd)
        });
        let quantized: Vec<_> = quantized.collect::<Result<_, Error>>()?;
        let builders = Vec::from_iter(quantized.iter().map(|quantized| Builder {
            layout: &self.layout,
            matrix: &self.matrices[TRAIN],
            quantized,
            simd,
        }));
        let mut roots = Vec::new();
        if builders.len() > 1 && quantized.iter().all(|it| !it.has_heavy_rows) {
            roots.resize_with(builders.len(), || {
                histograms[0].spare.pop().unwrap_or_default()
            });
            histogram::build_together(&builders, &self.bag.inside, &mut roots);
        }
        let mut roots = roots.into_iter();
        let grown = zip(outputs, builders)
            .map(|(output, builder)| self.grow(round, output, builder, roots.next(), histograms));
        grown.collect()
    }

    /// The `root`'s histogram may have been built already.
    fn grow(
        &self,
        round: usize,
        (output, [train_scores, valid_scores]): &mut Output<'_>,
        builder: Builder<'_>,
        root: Option<Vec<Sums>>,
        [histograms, for_drafts]: &mut [Histograms; 2],
    ) -> Result<(Tree, Vec<Fork>), Error> {
        let Self { options, ranks, .. } = self;
        let Loss { train, simd, .. } = self.loss;
        let stream = |seed, purpose| Stream::new(seed, purpose).branch(round).branch(*output);
        let feature_seed = options.feature_fraction_seed.unwrap_or(options.seed);
        let streams = Streams {
            features: stream(feature_seed, Purpose::Features),
            cuts: stream(options.extra_seed.unwrap_or(options.seed), Purpose::Cuts),
        };
        let rows = &self.bag.inside;
        let Grown { tree, forks, rows } = if let Some(depth) = self.symmetric_depth {
            let grower = SymmetricGrower {
                options,
                depth,
                builder,
                spare_histograms: &mut histograms.spare,
            };
            grower.grow(rows, streams)
        } else {
            let all = Vec::from_iter(0..self.layout.features.len());
            let features = choose(&all, options.feature_fraction, streams.features.branch(0));
            let mut reducer = Reducer::new(builder, ranks, histograms);
            let foresight = match root {
                Some(root) => Foresight::of_root(root),
                None => {
                    (self.drafter).foresee(&mut reducer, for_drafts, rows, &features, streams)?
                }
            };
            let mut grower = Grower::grow(options, reducer, rows, features, streams, foresight)?;
            if let Objective::Quantile { alpha } = self.data.objective {
                // This loss's gradients give a direction but no size.
                let residual = |row: usize| train.labels[row] - train_scores[row];
                grower.revalue(|leaves| quantiles(ranks.gang, train, leaves, residual, alpha))?;
            }
            grower.finish()
        };
        if tree.leaves.iter().any(|leaf| !leaf.value.is_finite()) {
            let problem = "a leaf's value overflowed: lower `learning_rate`";
            return Err(Error::Data(problem.into()));
        }
        let router = builder.router();
        let add_to_train = || {
            add_leaves(simd, &tree, &rows, train_scores);
            if self.bag.outside.len() > 0 {
                router.add_tree(&tree, &forks, &self.bag.outside, train_scores);
            }
        };
        let matrix = &self.matrices[VALID];
        let all = Rows::all(matrix.rows);
        let add_to_valid =
            || Router { matrix, ..router }.add_tree(&tree, &forks, &all, valid_scores);
        rayon::join(add_to_train, add_to_valid);
        Ok((tree, forks))
    }

    /// About the nanoseconds of one core that growing `tree` took.
    pub(super) fn work(&self, tree: &Tree) -> f64 {
        let train = &self.matrices[TRAIN];
        let dense = self.layout.features.len() - self.layout.sparse_features().len();
        let cells_in_row = dense as f64 + train.sparse.cells.len() as f64 / train.rows as f64;
        let rows = (train.rows + self.matrices[VALID].rows) as f64;
        let divided = tree.splits.iter().map(|it| it.node.rows).sum::<u64>() as f64;
        // The root's rows are all added to a histogram, and about a third of each split's.
        let added = self.bag.inside.len() as f64 + divided / 3.0;
        let searches = (1 + 2 * tree.splits.len()) as f64;
        let search =
            500.0 + 40.0 * self.layout.features.len() as f64 + 2.5 * self.layout.cells as f64;
        // Symmetric trees search their leaves together, and never those of the last depth.
        let search = search
            * if self.symmetric_depth.is_some() {
                0.5
            } else {
                1.0
            };
        15.0 * rows + 2.0 * divided + 0.9 * added * cells_in_row + searches * search
    }

    fn scored(&self, subset: usize) -> Scored<'_> {
        Scored {
            objective: self.data.objective,
            subset: [&self.data.train, &self.data.valid][subset],
            scores: &self.scores[subset],
            simd: self.loss.simd,
        }
    }

    pub(super) fn record(&self, metrics: &[Metric], history: &mut History) -> Result<(), Error> {
        let (on_train, on_valid): (&[_], &[_]) = match self.data.valid.total_rows() {
            0 => (metrics, &[]),
            _ if self.options.is_provide_training_metric => (metrics, metrics),
            _ => (&[], metrics),
        };
        let train = self.measure(TRAIN, on_train)?;
        let valid = self.measure(VALID, on_valid)?;
        history.record(train, valid);
        Ok(())
    }

    pub(super) fn summary(&self, subset: usize) -> Result<Summary, Error> {
        if self.data.objective != Objective::Lambdarank {
            return self.scored(subset).summary(self.data.gang);
        }
        Ok(Summary {
            overall: self.measure(subset, &[Metric::Ndcg])?,
            by_class: Vec::new(),
        })
    }

    /// Each of `metrics`, with its name.
    fn measure(&self, subset: usize, metrics: &[Metric]) -> Result<Vec<(String, f64)>, Error> {
        let gang = self.data.gang;
        let scored = self.scored(subset);
        let mut values = Vec::new();
        for &metric in metrics {
            if let (Metric::Ndcg, Some(groups)) = (metric, &self.groups) {
                let scores = scored.subset.gather(gang, scored.scores)?;
                for (name, at) in self.options.ndcgs() {
                    values.push((name, groups[subset].ndcg(&scores, at)));
                }
            } else {
                values.extend(scored.named(gang, &[metric])?);
            }
        }
        Ok(values)
    }
}

fn gather_groups(data: &Dataset<'_>, options: &Options) -> Result<Option<[Groups; 2]>, Error> {
    let is_ranker = data.objective == Objective::Lambdarank;
    if !is_ranker && !options.ranks() {
        return Ok(None);
    }
    let label_gain = options.label_gain.clone().unwrap_or_default();
    let train = Groups::gather(data.gang, &data.train, &label_gain)?;
    let valid = Groups::gather(data.gang, &data.valid, &label_gain)?;
    if is_ranker && !(0..train.count()).any(|group| train.has_order(group)) {
        let problem =
            "no group has training rows with different labels, so there is no order to learn";
        return Err(Error::Data(problem.into()));
    }
    Ok(Some([train, valid]))
}
