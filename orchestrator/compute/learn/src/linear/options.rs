use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    ClassWeight, Error, ObjectiveName,
    options::{Problems, named_enum},
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// `binary`, `multiclass` or `regression`. By default it follows from the label's type.
    pub objective: Option<ObjectiveName>,
    /// The positive class of a binary model. By default the later one in sort order.
    pub positive: Option<serde_json::Value>,
    /// `balanced`, or a factor by class.
    pub class_weight: Option<ClassWeight>,
    /// The penalty on the weights' absolute values, against the loss summed over rows.
    pub l1: f64,
    /// The penalty on half the weights' squares, against the loss summed over rows: scikit-learn's 1/C.
    pub l2: f64,
    /// `newton` reaches the exact optimum; `sgd` and `adam` take a step for each mini-batch.
    pub optimizer: Optimizer,
    /// The most steps of `newton` (1000), or how many passes `sgd` and `adam` make (10).
    pub epochs: Option<usize>,
    /// `newton` ends when a step gains less than this share of the objective (1e-9).
    pub tolerance: Option<f64>,
    /// The first step size of `sgd` and `adam`. By default it is chosen from the rows.
    pub learning_rate: Option<f64>,
    /// Divides the step size by `1 + decay × epoch` (0.5).
    pub decay: Option<f64>,
    /// The rows in a mini-batch (64).
    pub batch_size: Option<usize>,
    /// With `workers`, how many mini-batches a rank may be ahead of the slowest (0). At 0 the model does not
    /// depend on the number of workers; at -1 there is no bound.
    pub staleness: Option<i64>,
    /// Seeds the order of the rows in each pass.
    pub seed: i64,
}

named_enum! { Optimizer { Newton = "newton", Sgd = "sgd", Adam = "adam" } }

impl Default for Options {
    fn default() -> Self {
        Self {
            objective: None,
            positive: None,
            class_weight: None,
            l1: 0.0,
            l2: 1.0,
            optimizer: Optimizer::Newton,
            epochs: None,
            tolerance: None,
            learning_rate: None,
            decay: None,
            batch_size: None,
            staleness: None,
            seed: 0,
        }
    }
}

impl Options {
    /// Every problem that shows without the rows.
    pub fn problems(&self) -> Vec<Error> {
        use ObjectiveName::{Binary, Multiclass, Regression};
        let mut problems = Problems::default();
        if !matches!(
            self.objective,
            None | Some(Binary | Multiclass | Regression)
        ) {
            let problem = "must be `binary`, `multiclass` or `regression`; `gbdt` has the others";
            problems.add("objective", problem);
        }
        problems.not_negative("l1", self.l1);
        problems.not_negative("l2", self.l2);
        problems.within("epochs", self.epochs(), 1, 100_000);
        problems.positive("tolerance", self.tolerance());
        problems.positive("learning_rate", self.learning_rate.unwrap_or(1.0));
        problems.not_negative("decay", self.decay());
        problems.not_zero("batch_size", self.batch_size());
        if self.staleness.unwrap_or(0) < -1 {
            problems.add("staleness", "must be 0 or more, or -1 for no bound");
        }
        problems.class_weight(self.class_weight.as_ref());
        let is_newton = self.optimizer == Optimizer::Newton;
        if self.tolerance.is_some() && !is_newton {
            problems.add("tolerance", "applies only to `optimizer: newton`");
        }
        let stochastic = [
            ("learning_rate", self.learning_rate.is_some()),
            ("decay", self.decay.is_some()),
            ("batch_size", self.batch_size.is_some()),
            ("staleness", self.staleness.is_some()),
        ];
        for (option, given) in stochastic {
            let problem = "applies only to `optimizer: sgd` and `optimizer: adam`";
            problems.require(option, !(given && is_newton), problem);
        }
        problems.0
    }

    pub(super) fn epochs(&self) -> usize {
        let is_newton = self.optimizer == Optimizer::Newton;
        self.epochs.unwrap_or(if is_newton { 1000 } else { 10 })
    }

    pub(super) fn tolerance(&self) -> f64 {
        self.tolerance.unwrap_or(1e-9)
    }

    pub(super) fn decay(&self) -> f64 {
        self.decay.unwrap_or(0.5)
    }

    pub(super) fn batch_size(&self) -> usize {
        self.batch_size.unwrap_or(64)
    }

    pub(super) fn max_lead(&self) -> usize {
        usize::try_from(self.staleness.unwrap_or(0)).unwrap_or(usize::MAX)
    }
}
