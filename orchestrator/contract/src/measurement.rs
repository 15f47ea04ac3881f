//! What stands behind a model's metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Named numbers. An undefined one (NaN, infinite, or an AUC of one class) is `None`.
pub type Metrics = BTreeMap<String, Option<f64>>;

/// By metric, the low and the high end of its 95% interval. A metric may have none.
pub type Intervals = BTreeMap<String, [f64; 2]>;

/// The rows that a model's metrics were taken on, and how it scored them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Measurement {
    pub rows: u64,
    /// Where the rows came from: `train`, `valid`, `test`, `all` or `out_of_fold`.
    pub part: String,
    /// How many more rows were left out, because the model learnt from them or was chosen on them.
    pub left_out: u64,
    /// The rows chose the model, by early stopping or `pick_best`, so the metrics pass no gate.
    pub chose: bool,
    /// The model has no record of its rows and may have learnt from these, so the metrics pass no
    /// gate.
    pub unchecked: bool,
    /// The class whose probability a binary model gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub positive: Option<String>,
    /// The probability above which a binary model predicts that class.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// How this step chose the threshold, such as `for the highest f1 on 300 validation rows`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold_chosen: Option<String>,
    /// By metric, the low and the high end of its 95% interval.
    #[serde(default, skip_serializing_if = "Intervals::is_empty")]
    #[schema(value_type = BTreeMap<String, Vec<f64>>)]
    pub intervals: Intervals,
    /// If some rows share an id or a group: how many independent clusters the intervals rest on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<u64>,
    /// The metrics of parts of the rows, by the columns in `slices`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slices: Vec<Slice>,
    /// The metrics are means over these folds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folds: Vec<Fold>,
    /// By metric, its standard deviation among the `folds`.
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub fold_spread: Metrics,
    /// The metrics are those of an earlier model, which `refit` has since trained on all rows. They
    /// pass no gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_refit: bool,
    /// The metrics are means over so many seeds of the split. `rows` are those of the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seeds: Option<usize>,
    /// The model is that of a search's trial, which was stopped when it could no longer catch up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gave_up: bool,
    /// The Python functions that made features of the model. It cannot replay them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<MadeFeatures>,
}

impl Measurement {
    /// The `part` of rows that were each predicted by a model trained without their fold.
    pub const OUT_OF_FOLD: &str = "out_of_fold";

    /// Says that the metrics are now means over `seeds`, and drops what held for only one of them.
    pub fn mark_averaged(&mut self, seeds: usize) {
        self.seeds = Some(seeds);
        self.intervals.clear();
        self.slices.clear();
        self.folds.clear();
        self.fold_spread.clear();
    }
}

/// The score that a search's trial must still be able to reach, or else give up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToBeat {
    pub metric: String,
    /// Whether higher is better.
    pub maximize: bool,
    pub value: f64,
    /// The same for each fold, since some are harder than others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_fold: Vec<f64>,
}

/// One fold of a cross-validation, as measured by the model that was trained without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fold {
    pub rows: u64,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub metrics: Metrics,
    /// How many rounds early stopping kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u64>,
}

/// The measured rows that have one value in a column, or one band of values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Slice {
    pub column: String,
    /// The value or the band. It is null for the rows in which the column is null.
    pub value: Option<String>,
    pub rows: u64,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub metrics: Metrics,
    /// By metric, the low and the high end of its 95% interval.
    #[schema(value_type = BTreeMap<String, Vec<f64>>)]
    pub intervals: Intervals,
}

/// The features that a `python` step added or changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MadeFeatures {
    /// `FILE.py:NAME`.
    pub function: String,
    pub step: String,
    /// The first 100.
    pub columns: Vec<String>,
    /// How many there are in all.
    pub count: usize,
    /// The function was given the label, that of held-out rows too.
    pub saw_label: bool,
    /// The step has `uses_label`, so its features were not checked for a leak.
    pub uses_label: bool,
}

/// A model and a gate's baseline, measured on the rows that neither has seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    /// `NAME@VERSION`.
    pub baseline: String,
    pub rows: u64,
    /// How many more rows were left out, because one of the models had seen them.
    pub left_out: u64,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub own: Metrics,
    #[schema(value_type = BTreeMap<String, Option<f64>>)]
    pub theirs: Metrics,
    /// The paired test of each metric of `evaluate` that is defined for both models.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub differences: BTreeMap<String, Difference>,
    /// The baseline has no record of its rows, so its metrics may flatter it.
    pub unchecked: bool,
    /// Why the two could not be compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
}

/// How one metric of a model differs from its baseline's, on the same rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    /// The model's value less the baseline's.
    pub value: f64,
    /// The low and the high end of its 95% interval. It is null if there are too few rows.
    #[schema(value_type = Option<Vec<f64>>)]
    pub interval: Option<[f64; 2]>,
    pub verdict: Finding,
}

/// A model is better or worse than its baseline only if the whole interval says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Better,
    Worse,
    WithinNoise,
}

impl Finding {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::WithinNoise => "within noise",
        }
    }
}

/// What the engine adds to a step because of its place in the pipeline. A pipeline cannot name
/// these.
pub mod implied {
    /// An option of a metric whose figures go to `pick_best`. It must not spend the test rows on
    /// choosing.
    pub const CHOOSES: &str = "$chooses";

    /// An option of a split without test rows, whose model is both chosen and judged on it.
    pub const HOLDS_BACK: &str = "$holds_back";

    /// An option of a split whose seeds are averaged. Every seed must give the same test rows.
    pub const KEEPS_TEST: &str = "$keeps_test";

    /// An option of a search's trial, if its step [gives up](crate::Powers::gives_up). It holds a
    /// [`ToBeat`](crate::ToBeat).
    pub const TO_BEAT: &str = "$to_beat";

    /// An option of a trainer that has no rows to stop early on: the number of rounds that was
    /// chosen before.
    pub const ROUNDS: &str = "$rounds";

    /// The port at which a trainer gets the model that `refit` has it fit again.
    pub const REFITTED: &str = "$refitted";

    /// An option of a step whose SQL may name parameters. It holds [`Bindings`](crate::Bindings).
    pub const BINDINGS: &str = "$bindings";

    /// An option of a step whose rows the submitter gives. It holds a
    /// [`GivenTable`](crate::GivenTable).
    pub const GIVEN: &str = "$given";

    /// The port at which a metric gets the model that a gate's baseline is compared with.
    pub const CANDIDATE: &str = "candidate";
}
