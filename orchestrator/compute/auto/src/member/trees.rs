//! Boosted trees. All turns advance together, and stop at the round that is best for all.

use std::collections::BTreeMap;

use millrace_learn::{
    Error, Input, Model, Predictor,
    gbdt::{Boosting, Forest, Options},
};
use rayon::prelude::*;

use super::{Learnt, Member, Part};
use crate::{
    effort::Size,
    feature::Feature,
    packed::PackedTree,
    reading::{Kind, Rule},
    study::{FEW_LEVELS, Study, Turn},
    target::Target,
};

/// The loss is looked at after every so many rounds.
const STRIDE: usize = 5;
/// Trees see only the commonest terms of a text. The linear member sees them all.
const MAX_TERMS: u32 = 1000;
/// Splits on sets of more levels than this learn the noise.
const MAX_SPLIT_LEVELS: usize = 250;
/// With fewer groups, the size of one says nothing that its mean does not.
const MANY_GROUPS: usize = 30;
const MAX_ROUNDS: usize = 5000;
/// The most that a leaf adds to a class's score, before the learning rate.
const MAX_STEP: f64 = 1.5;
/// Rounds are not worth their time, in training or in scoring, unless each takes away this share of
/// the loss.
const LEAST_GAIN: f64 = 4e-6;

#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub growth: Growth,
    pub categories: Categories,
    /// The trees improve on the last linear member, if there is one.
    pub on_linear: bool,
    pub rate: f64,
    /// In a leaf. Symmetric trees have no such bound.
    pub least_rows: usize,
    /// The share of the features that one split may choose from.
    pub feature_share: f64,
    pub l2: f64,
    pub bins: usize,
}

/// Long tables get larger trees than these.
#[derive(Clone, Copy)]
pub(crate) enum Growth {
    Greedy {
        leaves: usize,
    },
    /// With one random threshold for each feature.
    Random {
        leaves: usize,
    },
    Symmetric {
        depth: usize,
    },
}

/// How trees are given categories.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Categories {
    /// To split into sets of levels, as far as they have few. Interactions are left to the trees.
    Sets,
    /// As the label's mean and the number of rows in each level.
    Statistics,
    Both,
}

/// A recipe, and what it is followed with.
pub(crate) struct Lesson<'a> {
    pub recipe: Recipe,
    /// A linear member to improve on, with its index.
    pub start: Option<(usize, &'a Member)>,
    pub seed: i64,
    /// Training ends when it has done so much [`Member::work`].
    pub budget: f64,
}

impl Recipe {
    pub(crate) const fn at_rate(self, rate: f64) -> Self {
        Self { rate, ..self }
    }

    /// As it suits classes. A row that is nearly certain has a tiny hessian, so a penalty would stall
    /// learning long before the end. Larger leaves and a bound on each step keep it steady instead.
    fn for_classes(self, outputs: usize) -> Self {
        let l2 = match self.growth {
            Growth::Greedy { .. } | Growth::Random { .. } => 0.01,
            Growth::Symmetric { .. } => self.l2 / outputs as f64,
        };
        let least_rows = (2 * self.least_rows).max(10);
        Self {
            l2,
            least_rows,
            ..self
        }
    }

    fn options(mut self, target: &Target, seed: i64) -> (Options, Option<usize>) {
        let has_classes = target.objective.classes().is_some();
        if has_classes {
            self = self.for_classes(target.outputs());
        }
        let rows = target.rows();
        let doublings = Size::class_of(rows);
        let mut options = Options {
            learning_rate: self.rate,
            // A table of a few dozen rows would not be split at all.
            min_data_in_leaf: self.least_rows.min(1 + rows / 50) << doublings,
            min_data_in_bin: if rows < 300 { 1 } else { 3 },
            min_data_per_group: 20.min(1 + rows / 20),
            lambda_l2: self.l2,
            max_delta_step: if has_classes { MAX_STEP } else { 0.0 },
            bagging_fraction: 0.8,
            bagging_freq: 1,
            feature_fraction_bynode: self.feature_share,
            max_bin: if doublings > 0 { 254 } else { self.bins },
            extra_trees: matches!(self.growth, Growth::Random { .. }),
            seed,
            ..Options::default()
        };
        match self.growth {
            Growth::Greedy { leaves } | Growth::Random { leaves } => {
                options.num_leaves = leaves << doublings;
                (options, None)
            }
            Growth::Symmetric { depth } => (options, Some(depth + doublings)),
        }
    }
}

pub(crate) fn train(study: &Study<'_>, lesson: &Lesson<'_>) -> Result<Member, Error> {
    let features = features(study, lesson.recipe.categories);
    let turns = study.turns(&features);
    let datasets: Vec<_> = turns.par_iter().map(Turn::dataset).collect();
    let seed = |turn: &Turn<'_>| lesson.seed.wrapping_mul(100).wrapping_add(turn.fold as i64);
    let settings = Vec::from_iter(
        turns
            .iter()
            .map(|it| lesson.recipe.options(&study.target, seed(it))),
    );
    let boosters = turns.par_iter().map(|turn| {
        let (options, depth) = &settings[turn.fold];
        let scores = first_scores(study, lesson, turn.fold)?;
        Boosting::new(
            &datasets[turn.fold],
            options,
            *depth,
            scores,
            study.session.simd,
        )
    });
    let mut boosters = boosters.collect::<Result<Vec<_>, Error>>()?;
    let (rounds, scores) = boost(study, lesson, &mut boosters)?;

    let work = work(&boosters);
    let forests = Vec::from_iter(boosters.into_iter().map(|it| it.into_forest(rounds)));
    let share = 1.0 / forests.len() as f64;
    let trees = forests.iter().flat_map(|forest| &forest.trees);
    let trees = trees.map(|tree| PackedTree::new(tree, share)).collect();
    let prior = study.target.prior();
    let held_out = scores.iter().zip(prior.iter().cycle());
    Ok(Member {
        held_out: held_out.map(|(score, prior)| score - prior).collect(),
        start: lesson.start.map(|(index, _)| index),
        by_turn: Vec::new(),
        gains: gains(study, &features, &forests),
        rounds,
        work,
        part: Part {
            features: features.clone(),
            learnt: Learnt::Trees(trees),
        },
    })
}

fn features(study: &Study<'_>, categories: Categories) -> Vec<Feature> {
    let mut features = Vec::new();
    let mut split_into_sets = Vec::new();
    for (signal, kind) in study.signals.kinds() {
        match (kind, &study.signals.readings[signal].rule) {
            (Kind::Codes { levels }, _) => {
                let most = match categories {
                    Categories::Statistics => FEW_LEVELS,
                    Categories::Sets | Categories::Both => MAX_SPLIT_LEVELS,
                };
                if levels <= most {
                    features.push(Feature::Plain { signal });
                    split_into_sets.push(signal);
                }
            }
            (Kind::Sparse { width }, Rule::Terms(_)) => {
                let width = width.min(MAX_TERMS);
                features.push(Feature::Presence { signal, width });
            }
            _ => features.push(Feature::Plain { signal }),
        }
    }
    for (index, tally) in study.tallies.iter().enumerate() {
        let is_covered = index >= study.categories || split_into_sets.contains(&tally.key.0);
        if !(is_covered && categories == Categories::Sets) {
            let outputs = 0..tally.outputs;
            features.extend(outputs.map(|output| Feature::Mean {
                tally: index,
                output,
            }));
            if tally.len() > MANY_GROUPS {
                features.push(Feature::Count { tally: index });
            }
        }
    }
    features
}

/// Where the training and the held-out rows' scores start.
fn first_scores(
    study: &Study<'_>,
    lesson: &Lesson<'_>,
    fold: usize,
) -> Result<[Vec<f64>; 2], Error> {
    let target = &study.target;
    let Some((_, start)) = lesson.start else {
        let held_out = study.folds.rows_of(fold).count();
        return Ok([target.rows() - held_out, held_out].map(|rows| target.prior().repeat(rows)));
    };
    let features = &start.part.features;
    let linear = Predictor::Linear(start.by_turn[fold].clone());
    let model = Model::new(target.objective, study.encoder().inputs(features), linear)?;
    let gains = study.turns(features)[fold].scores(&model)?;
    Ok(gains.map(|gains| target.above_prior(&gains)))
}

/// Returns the best number of rounds, and the held-out rows' scores after so many.
fn boost(
    study: &Study<'_>,
    lesson: &Lesson<'_>,
    boosters: &mut [Boosting<'_>],
) -> Result<(usize, Vec<f64>), Error> {
    let held_out = |boosters: &[Boosting<'_>]| {
        let scores = Vec::from_iter(boosters.iter().flat_map(Boosting::validation_scores));
        (study.held_out.loss(&scores), scores)
    };
    let (mut least_loss, mut best_scores) = held_out(boosters);
    let mut best_rounds = 0;
    let mut rounds = 0;
    while rounds < MAX_ROUNDS.min(last_chance(best_rounds)) && work(boosters) < lesson.budget {
        boosters
            .par_iter_mut()
            .try_for_each(|it| it.add_rounds(STRIDE))?;
        rounds += STRIDE;
        let expected = MAX_ROUNDS.min(last_chance(best_rounds)).max(rounds);
        study.session.monitor.progress("boosting", rounds, expected);
        let (loss, scores) = held_out(boosters);
        if loss < least_loss * (1.0 - LEAST_GAIN * (rounds - best_rounds) as f64) {
            least_loss = loss;
            best_scores = scores;
            best_rounds = rounds;
        }
    }
    Ok((best_rounds, best_scores))
}

/// The round by which the loss must have fallen again.
fn last_chance(best_rounds: usize) -> usize {
    best_rounds + 25 + best_rounds / 8
}

fn work(boosters: &[Boosting<'_>]) -> f64 {
    boosters.iter().map(Boosting::work).sum()
}

/// The forests' gains by raw column. Those of a pair of columns are shared between them.
fn gains(study: &Study<'_>, features: &[Feature], forests: &[Forest]) -> Vec<(usize, f64)> {
    let encoder = study.encoder();
    let mut end = 0;
    let ends = Vec::from_iter(
        encoder
            .inputs(features)
            .iter()
            .map(Input::width)
            .map(|width| {
                end += width;
                end
            }),
    );
    let mut gains = BTreeMap::<usize, f64>::new();
    for (number, importance) in forests.iter().flat_map(Forest::importances) {
        let columns = encoder.columns(&features[ends.partition_point(|&end| end <= number)]);
        for &column in &columns {
            *gains.entry(column).or_default() += importance.gain / columns.len() as f64;
        }
    }
    gains.into_iter().collect()
}
