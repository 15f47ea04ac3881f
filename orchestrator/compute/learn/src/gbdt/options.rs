use std::{
    collections::{BTreeMap, BTreeSet},
    iter::repeat_n,
    slice,
};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    ClassWeight, Collective, Error, Groups, Input, InputKind, LabelGain, Metric, Objective,
    ObjectiveName, Subset,
    input::FeatureMap,
    options::{Problems, named_enum},
};

/// A bin's number fits 16 bits, with one bin to spare for nulls.
pub(super) const MAX_BINS: usize = u16::MAX as usize;

/// The most positions in `eval_at`.
const MAX_POSITIONS: usize = 16;

/// LightGBM's parameters, with its defaults.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// By default `regression` for a numeric label, and `binary` or `multiclass` for any other.
    pub objective: Option<ObjectiveName>,
    /// The positive class of a binary model. By default the later one in sort order.
    pub positive: Option<serde_json::Value>,
    /// If given, it must match the training rows.
    pub num_class: Option<usize>,
    /// Only `gbdt` is supported.
    pub boosting: Boosting,
    /// How many rounds to train.
    pub num_iterations: usize,
    /// Scales each tree.
    pub learning_rate: f64,
    /// The most leaves in a tree.
    pub num_leaves: usize,
    /// The most splits above a leaf; 0 or less for no limit.
    pub max_depth: i64,
    /// The fewest rows in a leaf, estimated from its hessians.
    pub min_data_in_leaf: usize,
    /// The least sum of hessians in a leaf.
    pub min_sum_hessian_in_leaf: f64,
    /// The least gain that justifies a split.
    pub min_gain_to_split: f64,
    /// The L1 penalty on leaf values.
    pub lambda_l1: f64,
    /// The L2 penalty on leaf values.
    pub lambda_l2: f64,
    /// The largest leaf value, before the learning rate; 0 or less for no limit.
    pub max_delta_step: f64,
    /// Draws each leaf's value towards its parent's, which counts for this many rows.
    pub path_smooth: f64,
    /// The share of rows that a tree sees. Needs `bagging_freq`.
    pub bagging_fraction: f64,
    /// The same for the positive rows of a binary label.
    pub pos_bagging_fraction: f64,
    /// The same for the negative rows of a binary label.
    pub neg_bagging_fraction: f64,
    /// Draws new rows every so many rounds; 0 for no bagging.
    pub bagging_freq: usize,
    /// The share of features that a tree may use.
    pub feature_fraction: f64,
    /// The share of a tree's features that a node may use.
    pub feature_fraction_bynode: f64,
    /// Tries one split of each feature, drawn at random, in place of every split.
    pub extra_trees: bool,
    /// Seeds all sampling that has no seed of its own.
    pub seed: i64,
    /// Seeds the choice of rows.
    pub bagging_seed: Option<i64>,
    /// Seeds the choice of features.
    pub feature_fraction_seed: Option<i64>,
    /// Seeds the splits that `extra_trees` tries.
    pub extra_seed: Option<i64>,
    /// Seeds the sample that bins are chosen from.
    pub data_random_seed: Option<i64>,
    /// 1 for rising, -1 for falling and 0 for free: by column name, or as a list with one for each feature.
    pub monotone_constraints: Option<Monotone>,
    /// The most bins for a numeric feature.
    pub max_bin: usize,
    /// The fewest sampled rows in a bin.
    pub min_data_in_bin: usize,
    /// About how many rows are sampled to choose bins.
    pub bin_construct_sample_cnt: usize,
    /// With `false`, a null number counts as 0.
    pub use_missing: bool,
    /// The fewest rows in a group of levels.
    pub min_data_per_group: usize,
    /// The most levels that a split picks out.
    pub max_cat_threshold: usize,
    /// A category with at most this many bins is split one level against the rest.
    pub max_cat_to_onehot: usize,
    /// A further L2 penalty for splits on sets of levels.
    pub cat_l2: f64,
    /// Damps the order of levels that have few rows.
    pub cat_smooth: f64,
    /// `balanced`, or a factor by class.
    pub class_weight: Option<ClassWeight>,
    /// Weighs the rarer class of a binary label up to the other, by their numbers of rows.
    pub is_unbalance: bool,
    /// The weight of the positive class of a binary label.
    pub scale_pos_weight: f64,
    /// Starts from the best constant prediction in place of 0.
    pub boost_from_average: bool,
    /// The quantile for `quantile`, and where `huber` turns linear.
    pub alpha: f64,
    /// Damps the steps of `poisson`.
    pub poisson_max_delta_step: f64,
    /// For `tweedie`: from 1, as `poisson`, to just below 2, as `gamma`.
    pub tweedie_variance_power: f64,
    /// `lambdarank` learns from the pairs that have a row in so many first places of their group.
    pub lambdarank_truncation_level: usize,
    /// Keeps large groups from outweighing small ones in `lambdarank`.
    pub lambdarank_norm: bool,
    /// The steepness of the loss of `lambdarank`.
    pub sigmoid: f64,
    /// What each label from 0 up is worth in `lambdarank` and `ndcg`. By default 0, 1, 3, 7 and so on.
    pub label_gain: Option<LabelGain>,
    /// How many places `ndcg` looks at, by default 10. With a list, it is the first, and each also
    /// gives a metric `ndcg_at_N`.
    pub eval_at: Option<Positions>,
    /// What to record each round and to stop on. By default the objective's loss.
    pub metric: Option<Metrics>,
    /// Records each round's metrics on the training rows too.
    pub is_provide_training_metric: bool,
    /// Stops once a validation metric has not improved for so many rounds, and keeps the best round.
    pub early_stopping_round: usize,
    /// How much a metric must improve to count.
    pub early_stopping_min_delta: f64,
    /// Stops on the first metric alone.
    pub first_metric_only: bool,
    /// Set by a search, and never by a pipeline.
    #[serde(rename = "$to_beat")]
    #[schemars(skip)]
    pub to_beat: Option<ToBeat>,
}

/// What a search asks of a trial.
#[derive(Clone, Debug, Deserialize)]
pub struct ToBeat {
    pub metric: String,
    pub maximize: bool,
    pub value: f64,
}

named_enum! { Boosting { Gbdt = "gbdt" | "gbrt" } }

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Monotone {
    ByFeature(Vec<i8>),
    ByColumn(BTreeMap<String, i8>),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Metrics {
    One(Metric),
    Several(Vec<Metric>),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Positions {
    One(usize),
    Several(Vec<usize>),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            objective: None,
            positive: None,
            num_class: None,
            boosting: Boosting::Gbdt,
            num_iterations: 100,
            learning_rate: 0.1,
            num_leaves: 31,
            max_depth: -1,
            min_data_in_leaf: 20,
            min_sum_hessian_in_leaf: 1e-3,
            min_gain_to_split: 0.0,
            lambda_l1: 0.0,
            lambda_l2: 0.0,
            max_delta_step: 0.0,
            path_smooth: 0.0,
            bagging_fraction: 1.0,
            pos_bagging_fraction: 1.0,
            neg_bagging_fraction: 1.0,
            bagging_freq: 0,
            feature_fraction: 1.0,
            feature_fraction_bynode: 1.0,
            extra_trees: false,
            seed: 0,
            bagging_seed: None,
            feature_fraction_seed: None,
            extra_seed: None,
            data_random_seed: None,
            monotone_constraints: None,
            max_bin: 255,
            min_data_in_bin: 3,
            bin_construct_sample_cnt: 200_000,
            use_missing: true,
            min_data_per_group: 100,
            max_cat_threshold: 32,
            max_cat_to_onehot: 4,
            cat_l2: 10.0,
            cat_smooth: 10.0,
            class_weight: None,
            is_unbalance: false,
            scale_pos_weight: 1.0,
            boost_from_average: true,
            alpha: 0.9,
            poisson_max_delta_step: 0.7,
            tweedie_variance_power: 1.5,
            lambdarank_truncation_level: 30,
            lambdarank_norm: true,
            sigmoid: 1.0,
            label_gain: None,
            eval_at: None,
            metric: None,
            is_provide_training_metric: false,
            early_stopping_round: 0,
            early_stopping_min_delta: 0.0,
            first_metric_only: false,
            to_beat: None,
        }
    }
}

impl Options {
    /// Every problem that shows without the rows.
    pub fn problems(&self) -> Vec<Error> {
        let mut problems = Problems::default();
        problems.within("num_iterations", self.num_iterations, 1, 1_000_000);
        problems.within("num_leaves", self.num_leaves, 2, 131_072);
        problems.within("max_bin", self.max_bin, 2, MAX_BINS);
        problems.not_zero("min_data_in_bin", self.min_data_in_bin);
        problems.not_zero("bin_construct_sample_cnt", self.bin_construct_sample_cnt);
        problems.not_zero("max_cat_threshold", self.max_cat_threshold);
        problems.positive("learning_rate", self.learning_rate);
        problems.positive("scale_pos_weight", self.scale_pos_weight);
        problems.positive("alpha", self.alpha);
        problems.positive("poisson_max_delta_step", self.poisson_max_delta_step);
        problems.not_negative("min_sum_hessian_in_leaf", self.min_sum_hessian_in_leaf);
        problems.not_negative("min_gain_to_split", self.min_gain_to_split);
        problems.not_negative("lambda_l1", self.lambda_l1);
        problems.not_negative("lambda_l2", self.lambda_l2);
        problems.not_negative("path_smooth", self.path_smooth);
        problems.not_negative("cat_l2", self.cat_l2);
        problems.not_negative("cat_smooth", self.cat_smooth);
        problems.not_negative("early_stopping_min_delta", self.early_stopping_min_delta);
        problems.fraction("feature_fraction", self.feature_fraction);
        problems.fraction("feature_fraction_bynode", self.feature_fraction_bynode);
        problems.class_weight(self.class_weight.as_ref());
        self.check_bagging(&mut problems);
        self.check_ranking(&mut problems);
        if !(1.0..2.0).contains(&self.tweedie_variance_power) {
            problems.add("tweedie_variance_power", "must be at least 1 and below 2");
        }
        if self.is_unbalance && self.scale_pos_weight != 1.0 {
            problems.add("is_unbalance", "cannot be combined with `scale_pos_weight`");
        }
        let signs = match &self.monotone_constraints {
            Some(Monotone::ByFeature(signs)) => signs.clone(),
            Some(Monotone::ByColumn(signs)) => signs.values().copied().collect(),
            None => Vec::new(),
        };
        if !signs.iter().all(|sign| (-1..=1).contains(sign)) {
            problems.add("monotone_constraints", "takes only -1, 0 and 1");
        }
        if let Some(name) = self.objective {
            let objective = self.objective_for(name, 3);
            problems.0.extend(self.problems_with(objective));
        }
        problems.0
    }

    fn check_bagging(&self, problems: &mut Problems) {
        for (option, fraction) in self.row_fractions() {
            problems.fraction(option, fraction);
            let problem = "has no effect without `bagging_freq`; add `bagging_freq: 1`";
            problems.require(option, fraction >= 1.0 || self.bagging_freq > 0, problem);
        }
        let by_class = self.pos_bagging_fraction.min(self.neg_bagging_fraction) < 1.0;
        if by_class && self.bagging_fraction != 1.0 {
            let problem = "cannot be combined with a fraction for one class";
            problems.add("bagging_fraction", problem);
        }
    }

    fn check_ranking(&self, problems: &mut Problems) {
        problems.not_zero(
            "lambdarank_truncation_level",
            self.lambdarank_truncation_level,
        );
        problems.positive("sigmoid", self.sigmoid);
        if let Some(problem) = self.label_gain.as_ref().and_then(LabelGain::problem) {
            problems.add("label_gain", problem);
        }
        let positions = self.positions();
        if positions.contains(&0) || !(1..=MAX_POSITIONS).contains(&positions.len()) {
            let problem = format!("takes 1 to {MAX_POSITIONS} numbers, each above 0");
            problems.add("eval_at", &problem);
        }
    }

    /// `classes` counts only for `multiclass`.
    pub fn objective_for(&self, name: ObjectiveName, classes: usize) -> Objective {
        match name {
            ObjectiveName::Binary => Objective::Binary,
            ObjectiveName::Multiclass => Objective::Multiclass {
                classes: classes as u32,
            },
            ObjectiveName::Regression => Objective::Regression,
            ObjectiveName::Quantile => Objective::Quantile { alpha: self.alpha },
            ObjectiveName::Huber => Objective::Huber { delta: self.alpha },
            ObjectiveName::Poisson => Objective::Poisson,
            ObjectiveName::Tweedie => Objective::Tweedie {
                power: self.tweedie_variance_power,
            },
            ObjectiveName::Gamma => Objective::Gamma,
            ObjectiveName::Lambdarank => Objective::Lambdarank,
        }
    }

    /// The options that do not suit an objective.
    pub fn problems_with(&self, objective: Objective) -> Vec<Error> {
        let mut problems = Problems::default();
        for (option, is_given, needed) in self.options_of_one_objective() {
            if is_given && objective.name() != needed {
                problems.add(option, &format!("needs `objective: {needed}`"));
            }
        }
        if !self.ranks() && objective != Objective::Lambdarank {
            let problem = "needs `objective: lambdarank` or `metric: ndcg`";
            problems.require("label_gain", self.label_gain.is_none(), problem);
            problems.require("eval_at", self.eval_at.is_none(), problem);
        }
        match objective {
            Objective::Quantile { alpha } => {
                problems.require("alpha", alpha < 1.0, "must be below 1 for `quantile`");
                // A quantile's leaves are set after the tree is grown, which would undo the
                // constraint.
                if self.monotone_constraints.is_some() {
                    problems.add("monotone_constraints", "cannot be kept by `quantile`");
                }
            }
            Objective::Huber { .. } => {}
            _ => {
                let problem =
                    "applies only to `quantile` and `huber`; the L1 penalty is `lambda_l1`";
                problems.require("alpha", self.alpha == Self::default().alpha, problem);
            }
        }
        for metric in self.metrics(objective) {
            let name = metric.name();
            let problem = format!(
                "`{name}` does not apply to `objective: {}`",
                objective.name()
            );
            problems.require("metric", metric.suits(objective), &problem);
        }
        problems.0
    }

    /// Each with whether it is given, and its objective.
    fn options_of_one_objective(&self) -> [(&'static str, bool, &'static str); 8] {
        let usual = Self::default();
        let has_power = self.tweedie_variance_power != usual.tweedie_variance_power;
        let has_level = self.lambdarank_truncation_level != usual.lambdarank_truncation_level;
        [
            ("is_unbalance", self.is_unbalance, "binary"),
            ("scale_pos_weight", self.scale_pos_weight != 1.0, "binary"),
            (
                "pos_bagging_fraction",
                self.pos_bagging_fraction < 1.0,
                "binary",
            ),
            (
                "neg_bagging_fraction",
                self.neg_bagging_fraction < 1.0,
                "binary",
            ),
            ("tweedie_variance_power", has_power, "tweedie"),
            ("lambdarank_truncation_level", has_level, "lambdarank"),
            ("lambdarank_norm", !self.lambdarank_norm, "lambdarank"),
            ("sigmoid", self.sigmoid != usual.sigmoid, "lambdarank"),
        ]
    }

    /// Whether the objective or a metric needs each row's group.
    pub fn ranks(&self) -> bool {
        let watches_ndcg = match &self.metric {
            Some(Metrics::One(metric)) => *metric == Metric::Ndcg,
            Some(Metrics::Several(all)) => all.contains(&Metric::Ndcg),
            None => false,
        };
        watches_ndcg || self.objective == Some(ObjectiveName::Lambdarank)
    }

    /// The name of each metric that `ndcg` stands for, and how many places it looks at.
    pub(super) fn ndcgs(&self) -> Vec<(String, usize)> {
        let positions = self.positions();
        let mut ndcgs = vec![(Metric::Ndcg.name().to_owned(), positions[0])];
        if matches!(self.eval_at, Some(Positions::Several(_))) {
            let distinct = BTreeSet::from_iter(positions);
            ndcgs.extend(
                distinct
                    .into_iter()
                    .map(|&at| (format!("ndcg_at_{at}"), at)),
            );
        }
        ndcgs
    }

    fn positions(&self) -> &[usize] {
        match &self.eval_at {
            None => &[Groups::DEFAULT_AT],
            Some(Positions::One(at)) => slice::from_ref(at),
            Some(Positions::Several(all)) => all,
        }
    }

    pub fn no_rows_to_stop_on() -> Error {
        let problem = "needs validation rows: put a `split` before this step";
        Error::option("early_stopping_round", problem)
    }

    /// What `is_unbalance` or `scale_pos_weight` makes the negative and the positive rows count
    /// for. As in LightGBM, the classes are balanced by their numbers of rows, whatever those
    /// weigh.
    pub(super) fn class_factors(
        &self,
        gang: &dyn Collective,
        train: &Subset,
    ) -> Result<[f32; 2], Error> {
        if !self.is_unbalance {
            return Ok([1.0, self.scale_pos_weight as f32]);
        }
        let mut rows = [0; 2];
        for &label in &train.labels {
            rows[usize::from(label > 0.0)] += 1;
        }
        gang.sum_counts(&mut rows)?;
        if rows.contains(&0) {
            return Ok([1.0; 2]);
        }
        Ok(rows.map(|own| (rows[0].max(rows[1]) as f64 / own as f64) as f32))
    }

    pub(super) fn metrics(&self, objective: Objective) -> Vec<Metric> {
        match &self.metric {
            Some(Metrics::One(metric)) => vec![*metric],
            Some(Metrics::Several(all)) if !all.is_empty() => (0..all.len())
                .filter(|&index| !all[..index].contains(&all[index]))
                .map(|index| all[index])
                .collect(),
            _ => vec![Metric::of(objective)],
        }
    }

    fn row_fractions(&self) -> [(&'static str, f64); 3] {
        [
            ("bagging_fraction", self.bagging_fraction),
            ("pos_bagging_fraction", self.pos_bagging_fraction),
            ("neg_bagging_fraction", self.neg_bagging_fraction),
        ]
    }

    pub(super) fn samples_rows(&self) -> bool {
        self.row_fractions().iter().any(|&(_, share)| share < 1.0)
    }

    /// Whether a round may find a split where the one before it found none.
    pub(super) fn is_random(&self) -> bool {
        let samples_features = self.feature_fraction.min(self.feature_fraction_bynode) < 1.0;
        self.samples_rows() || samples_features || self.extra_trees
    }

    /// The direction in which each feature is constrained.
    pub(super) fn monotone_signs(&self, inputs: &[Input]) -> Result<Vec<i8>, Error> {
        let refuse = |problem: String| Err(Error::option("monotone_constraints", problem));
        let map = FeatureMap::new(inputs);
        let features = map.len();
        let signs = match &self.monotone_constraints {
            None => return Ok(vec![0; features]),
            Some(Monotone::ByFeature(signs)) if signs.len() == features => signs.clone(),
            Some(Monotone::ByFeature(signs)) => {
                let given = signs.len();
                return refuse(format!(
                    "has {given} entries, but there are {features} features"
                ));
            }
            Some(Monotone::ByColumn(by_name)) => {
                for name in by_name.keys() {
                    if inputs.iter().all(|input| input.name != *name) {
                        return refuse(format!("names `{name}`, which is not a feature column"));
                    }
                }
                let by_input = inputs
                    .iter()
                    .map(|input| repeat_n(*by_name.get(&input.name).unwrap_or(&0), input.width()));
                by_input.flatten().collect()
            }
        };
        for (index, Input { name, kind }) in inputs.iter().enumerate() {
            if matches!(kind, InputKind::Category { .. }) && signs[map.first_of(index)] != 0 {
                return refuse(format!("cannot order `{name}`, which is a category"));
            }
        }
        Ok(signs)
    }
}
