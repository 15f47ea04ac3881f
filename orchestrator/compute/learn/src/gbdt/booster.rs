//! The rounds of boosting.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Forest, Options, Tree, encode,
    gradients::{Derivatives, Loss},
    grower::{Grower, Workspace},
    histogram::Builder,
    layout::Layout,
    matrix::Matrix,
    partition::{Fork, Router},
    quantile::quantiles,
    quantize::Quantized,
    ranks::Ranks,
    sample,
    stopping::Stopping,
};
use crate::{
    Dataset, Error, History, Metric, Model, Objective, Predictor, Session, Subset, Trained,
    metrics::Scored,
    pages,
    random::{Purpose, Stream},
};

/// Trains `options.num_iterations` rounds, on top of the trees of `start` if there is one.
///
/// The objective is the dataset's, and `class_weight` must already be in its rows' weights. Every rank of a
/// gang gets the same result.
pub fn train(
    data: &Dataset<'_>,
    options: &Options,
    start: Option<&Model>,
    session: Session<'_>,
) -> Result<Trained, Error> {
    if let Some(problem) = options
        .problems()
        .into_iter()
        .chain(options.problems_with(data.objective))
        .next()
    {
        return Err(problem);
    }
    data.check()?;
    let validates = data.valid.total_rows() > 0;
    if options.early_stopping_round > 0 && !validates {
        return Err(Options::no_rows_to_stop_on());
    }
    let class_factors = options.class_factors(data.gang, &data.train)?;
    let loss = Loss {
        objective: data.objective,
        train: &data.train,
        options,
        class_factors,
        simd: session.simd,
    };
    let mut state = match session.resume::<State>() {
        Some(state) => {
            session.monitor.note(&format!(
                "resuming from the checkpoint at round {}",
                state.history.rounds
            ));
            state
        }
        None => State {
            forest: first_forest(data, start, &loss)?,
            history: History::default(),
        },
    };
    let mut booster = Booster::new(data, options, loss, &state.forest, session)?;
    let metrics = options.metrics(data.objective);
    let mut stopping = Stopping::new(options, &metrics);
    stopping.follow(&state.history);

    let mut warnings = Vec::new();
    let (sent_before, mut grown) = (data.gang.bytes_sent(), 0);
    data.gang.set_clock(state.history.rounds as u64);
    // The validation scores after the best number of rounds so far.
    let mut best_scores = (usize::MAX, Vec::new());
    while state.history.rounds < options.num_iterations && !stopping.should_stop() {
        let trees = booster.boost(state.forest.rounds())?;
        grown += trees.len() as u64;
        let stuck = trees.iter().all(|tree| tree.splits.is_empty())
            && !options.samples_rows()
            && !options.samples_features();
        if stuck && !state.forest.trees.is_empty() {
            session
                .monitor
                .note("no split improves the model further, so training ends here");
            break;
        }
        state.forest.trees.extend(trees);
        booster.record(&metrics, &mut state.history)?;
        stopping.follow(&state.history);
        let round = state.history.rounds;
        if options.early_stopping_round > 0 && stopping.rounds_to_keep() == round {
            best_scores = (round, booster.scores[VALID].clone());
        }
        data.gang.set_clock(round as u64);
        session.monitor.round_ended(&state.history);
        session
            .monitor
            .progress("training", round, options.num_iterations);
        session.save_if_due(round, &state)?;
    }
    if data.gang.size() > 1 && grown > 0 {
        let each = (data.gang.bytes_sent() - sent_before) / grown;
        session.monitor.note(&format!(
            "sent {sent_before} bytes before the first tree, and {each} bytes per tree"
        ));
    }

    let State {
        mut forest,
        history,
    } = state;
    let rounds_kept = stopping.rounds_to_keep();
    forest
        .trees
        .truncate(forest.trees.len() - (history.rounds - rounds_kept) * forest.base.len());
    if forest.trees.iter().all(|tree| tree.splits.is_empty()) {
        warnings.push("no split was possible, so the model predicts a constant; with few rows, lower `min_data_in_leaf`".to_owned());
    }
    let model = Model::new(
        data.objective,
        data.inputs.to_vec(),
        Predictor::Trees(forest),
    )?;
    if rounds_kept == best_scores.0 {
        booster.scores[VALID] = best_scores.1;
    } else if rounds_kept < history.rounds {
        booster.scores = data.raw_scores(&model, session.monitor)?;
    }
    let summary = booster
        .scored(if validates { VALID } else { TRAIN })
        .summary(data.gang)?;
    Ok(Trained {
        model,
        history,
        rounds_kept,
        summary,
        warnings,
    })
}

/// All that a checkpoint holds. Bins and scores are worked out again from the rows.
#[derive(Serialize, Deserialize)]
struct State {
    forest: Forest,
    history: History,
}

fn first_forest(
    data: &Dataset<'_>,
    start: Option<&Model>,
    loss: &Loss<'_>,
) -> Result<Forest, Error> {
    let Some(start) = start else {
        return Ok(Forest {
            base: loss.base(data.gang)?,
            trees: Vec::new(),
        });
    };
    let forest = match start.predictor() {
        Predictor::Linear(_) => Err("it is a linear model".to_owned()),
        Predictor::Trees(_) if start.objective() != data.objective => Err(format!(
            "it was trained with another objective (`{}`)",
            start.objective().name()
        )),
        Predictor::Trees(forest) => forest.recoded(start.inputs(), &data.inputs),
    };
    forest.map_err(|why| Error::Data(format!("cannot continue from this model: {why}")))
}

const TRAIN: usize = 0;
const VALID: usize = 1;

struct Booster<'a> {
    data: &'a Dataset<'a>,
    options: &'a Options,
    loss: Loss<'a>,
    layout: Layout,
    ranks: Ranks<'a>,
    /// For the training and the validation rows.
    matrices: [Matrix; 2],
    /// The same, laid out output after output.
    scores: [Vec<f64>; 2],
    derivatives: Vec<Derivatives>,
    bag: Bag,
    /// One for each tree that grows at a time, with room for its rounded gradients.
    workspaces: Vec<(Workspace, Vec<u32>)>,
}

/// The training rows that trees are grown on, and the others.
#[derive(Default)]
struct Bag {
    draw: Option<usize>,
    inside: Vec<u32>,
    outside: Vec<u32>,
}

impl<'a> Booster<'a> {
    fn new(
        data: &'a Dataset<'a>,
        options: &'a Options,
        loss: Loss<'a>,
        forest: &Forest,
        session: Session<'_>,
    ) -> Result<Self, Error> {
        let monotone = options.monotone_signs(&data.inputs)?;
        let scores = if forest.trees.is_empty() {
            let repeated = |subset: &Subset| {
                forest
                    .base
                    .iter()
                    .flat_map(|&base| vec![base; subset.len()])
                    .collect()
            };
            [&data.train, &data.valid].map(repeated)
        } else {
            let model = Model::new(
                data.objective,
                data.inputs.to_vec(),
                Predictor::Trees(forest.clone()),
            )?;
            data.raw_scores(&model, session.monitor)?
        };
        let layout = Layout::new(
            sample::choose_bins(data, options, session.monitor)?,
            &data.inputs,
            &monotone,
        );
        pages::release_freed();
        let matrices = encode::encode(data, &layout, session)?;
        pages::release_freed();
        let (rows, outputs, sparse) = (
            data.train.len(),
            data.objective.outputs(),
            layout.sparse_features().len(),
        );
        session.monitor.note(&format!(
            "binned {rows} training and {} validation rows: {} dense and {sparse} sparse features, {} bins, {} kernels",
            data.valid.len(),
            layout.features.len() - sparse,
            layout.cells,
            session.simd.name(),
        ));
        let derivatives = (0..outputs)
            .map(|_| Derivatives {
                gradients: vec![0.0; rows],
                hessians: vec![0.0; rows],
            })
            .collect();
        // Ranks exchange in one order, so a gang grows one tree at a time.
        let at_once = if data.gang.size() == 1 {
            rayon::current_num_threads()
        } else {
            1
        };
        let workspaces = (0..outputs.min(at_once))
            .map(|_| Default::default())
            .collect();
        Ok(Self {
            data,
            options,
            loss,
            ranks: Ranks::new(data.gang, &layout),
            layout,
            matrices,
            scores,
            derivatives,
            bag: Bag::default(),
            workspaces,
        })
    }

    /// Grows a tree for each output, and adds it to the scores.
    fn boost(&mut self, round: usize) -> Result<Vec<Tree>, Error> {
        self.bag.draw(self.options, &self.data.train, round);
        self.loss
            .differentiate(&self.scores[TRAIN], &mut self.derivatives);

        let [mut train, mut valid] = std::mem::take(&mut self.scores);
        let mut workspaces = std::mem::take(&mut self.workspaces);
        let mut train_scores = train.chunks_mut(self.data.train.len().max(1));
        let mut valid_scores = valid.chunks_mut(self.data.valid.len().max(1));
        let mut outputs: Vec<_> = (0..self.derivatives.len())
            .map(|output| {
                (
                    output,
                    [train_scores.next(), valid_scores.next()].map(Option::unwrap_or_default),
                )
            })
            .collect();
        let share = outputs.len().div_ceil(workspaces.len());
        let grown = outputs
            .par_chunks_mut(share)
            .zip(&mut workspaces)
            .flat_map_iter(|(outputs, workspace)| {
                outputs
                    .iter_mut()
                    .map(|(output, scores)| self.grow(round, *output, workspace, scores))
            });
        let grown: Vec<_> = grown.collect::<Result<_, Error>>()?;
        (self.scores, self.workspaces) = ([train, valid], workspaces);

        for (tree, forks) in &grown {
            for (split, fork) in tree.splits.iter().zip(forks) {
                let share = split.node.rows as f64 / tree.splits[0].node.rows as f64;
                self.matrices
                    .iter_mut()
                    .for_each(|matrix| matrix.note_read(&self.layout, fork.feature, share));
            }
        }
        Ok(grown.into_iter().map(|(tree, _)| tree).collect())
    }

    fn grow(
        &self,
        round: usize,
        output: usize,
        (workspace, narrow): &mut (Workspace, Vec<u32>),
        scores: &mut [&mut [f64]; 2],
    ) -> Result<(Tree, Vec<Fork>), Error> {
        let (options, layout, simd, train) =
            (self.options, &self.layout, self.loss.simd, &self.data.train);
        let stream = |seed, purpose| Stream::new(seed, purpose).branch(round).branch(output);
        let (gang, rounding) = (self.data.gang, stream(options.seed, Purpose::Rounding));
        let quantized = Quantized::new(
            gang,
            train,
            &self.derivatives[output],
            narrow,
            rounding,
            simd,
        )?;
        let builder = Builder {
            layout,
            matrix: &self.matrices[TRAIN],
            quantized: &quantized,
            simd,
        };
        let features = stream(
            options.feature_fraction_seed.unwrap_or(options.seed),
            Purpose::Features,
        );
        let mut grower = Grower::grow(
            options,
            builder,
            &self.ranks,
            workspace,
            &self.bag.inside,
            features,
        )?;
        if let Objective::Quantile { alpha } = self.data.objective {
            // This loss's gradients give a direction but no size.
            let residual = |row: usize| train.labels[row] - scores[TRAIN][row];
            grower.revalue(|leaves| quantiles(gang, train, leaves, residual, alpha))?;
        }
        let (tree, forks) = grower.finish(scores[TRAIN]);
        if tree.leaves.iter().any(|leaf| !leaf.value.is_finite()) {
            return Err(Error::Data(
                "a leaf's value overflowed: lower `learning_rate`".into(),
            ));
        }
        let router = |subset: usize| Router {
            layout,
            matrix: &self.matrices[subset],
            simd,
        };
        if !self.bag.outside.is_empty() {
            router(TRAIN).add_tree(&tree, &forks, Some(&self.bag.outside), scores[TRAIN]);
        }
        router(VALID).add_tree(&tree, &forks, None, scores[VALID]);
        Ok((tree, forks))
    }

    fn scored(&self, subset: usize) -> Scored<'_> {
        let (objective, simd) = (self.data.objective, self.loss.simd);
        Scored {
            objective,
            subset: [&self.data.train, &self.data.valid][subset],
            scores: &self.scores[subset],
            simd,
        }
    }

    fn record(&self, metrics: &[Metric], history: &mut History) -> Result<(), Error> {
        let measure = |subset: usize, wanted: bool| {
            let named = |&metric: &Metric| {
                Ok((
                    metric.name().to_owned(),
                    self.scored(subset).metric(self.data.gang, metric)?,
                ))
            };
            metrics
                .iter()
                .filter(|_| wanted)
                .map(named)
                .collect::<Result<_, Error>>()
        };
        let validates = self.data.valid.total_rows() > 0;
        history.record(
            measure(TRAIN, self.options.is_provide_training_metric || !validates)?,
            measure(VALID, validates)?,
        );
        Ok(())
    }
}

impl Bag {
    fn draw(&mut self, options: &Options, train: &Subset, round: usize) {
        let draw = if options.samples_rows() {
            round / options.bagging_freq
        } else {
            0
        };
        if self.draw.replace(draw) == Some(draw) {
            return;
        }
        let stream = Stream::new(
            options.bagging_seed.unwrap_or(options.seed),
            Purpose::Bagging,
        )
        .branch(draw);
        let shares = [options.neg_bagging_fraction, options.pos_bagging_fraction]
            .map(|share| share * options.bagging_fraction);
        self.inside.resize(train.len(), 0);
        self.outside.resize(train.len(), 0);
        let mut inside = 0;
        for (row, &label) in train.labels.iter().enumerate() {
            (self.inside[inside], self.outside[row - inside]) = (row as u32, row as u32);
            inside += usize::from(
                stream.uniform(train.first_row() + row) < shares[usize::from(label > 0.0)],
            );
        }
        self.inside.truncate(inside);
        self.outside.truncate(train.len() - inside);
    }
}
