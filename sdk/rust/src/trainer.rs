use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Batch, DataType, Field, Result, Target,
    state::{Outcome, parse_options, restore, save},
};

/// Learns a model from all of a table's features, seeing the training rows in order.
///
/// All that changes lives in [`Trainer::Model`]. The host saves it between passes, so a killed step
/// resumes, and seals it with the table's recipe into a model like any other.
///
/// ```
/// use millrace_sdk::{Batch, DataType, Field, NoOptions, Pass, Problem, Result, Target, Trainer};
///
/// /// Always predicts the mean label.
/// struct Mean;
///
/// impl Trainer for Mean {
///     type Options = NoOptions;
///     type Model = (f64, usize);
///     const ACCEPTS: &[DataType] = DataType::SCALARS;
///     const PROBLEM: Problem = Problem::Regression;
///
///     fn new(_: NoOptions, _: &[Field], _: &Target) -> Result<Self> {
///         Ok(Self)
///     }
///
///     fn start(&self) -> Self::Model {
///         (0.0, 0)
///     }
///
///     fn learn(&self, (sum, rows): &mut Self::Model, batch: &Batch) -> Result<()> {
///         *sum += batch.label()?.to_f64()?.iter().sum::<f64>();
///         *rows += batch.rows;
///         Ok(())
///     }
///
///     fn finish(&self, _: &mut Self::Model) -> Result<Pass> {
///         Ok(Pass::Done)
///     }
///
///     fn predict(&self, (sum, rows): &Self::Model, batch: &Batch) -> Result<Vec<f64>> {
///         Ok(vec![sum / *rows as f64; batch.rows])
///     }
/// }
///
/// millrace_sdk::export!(trainer: Mean);
/// ```
pub trait Trainer: Sized + 'static {
    /// The step's `with`. Doc comments become the options' documentation.
    type Options: DeserializeOwned + JsonSchema;
    /// What has been learnt so far.
    type Model: Serialize + DeserializeOwned;

    /// The types that features may have. A table with another is refused.
    const ACCEPTS: &[DataType];
    /// Whether the label is read as classes or as values.
    const PROBLEM: Problem;

    /// Checks the options against the features and the target.
    fn new(options: Self::Options, features: &[Field], target: &Target) -> Result<Self>;

    /// A model that has seen nothing.
    fn start(&self) -> Self::Model;

    /// Takes in a batch of training rows. The label holds class indexes or values.
    fn learn(&self, model: &mut Self::Model, batch: &Batch) -> Result<()>;

    /// Ends a pass over the training rows.
    fn finish(&self, model: &mut Self::Model) -> Result<Pass>;

    /// One prediction after another, each of [`Target::width`] numbers.
    fn predict(&self, model: &Self::Model, batch: &Batch) -> Result<Vec<f64>>;
}

/// What a trainer can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// [`Target::Classes`](crate::Target).
    Classification,
    /// [`Target::Values`](crate::Target).
    Regression,
}

/// What a trainer wants after a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// The model is complete.
    Done,
    /// All training rows once more.
    Again,
}

/// A trainer as the host calls it: with JSON options and the model as bytes.
#[doc(hidden)]
pub struct TrainerSession<T: Trainer> {
    plugin: T,
    model: T::Model,
}

impl<T: Trainer> TrainerSession<T> {
    pub fn open(options: &str, features: &[Field], target: &Target) -> Result<Self> {
        let plugin = T::new(parse_options(options)?, features, target)?;
        let model = plugin.start();
        Ok(Self { plugin, model })
    }

    pub fn learn(&mut self, batch: &Batch) -> Result<()> {
        self.plugin.learn(&mut self.model, batch)
    }

    pub fn finish(&mut self) -> Result<Outcome> {
        Ok(match self.plugin.finish(&mut self.model)? {
            Pass::Done => Outcome::Done(save(&self.model)?),
            Pass::Again => Outcome::Again(save(&self.model)?),
        })
    }

    pub fn load(&mut self, model: &[u8]) -> Result<()> {
        self.model = restore(model)?;
        Ok(())
    }

    pub fn predict(&self, batch: &Batch) -> Result<Vec<f64>> {
        self.plugin.predict(&self.model, batch)
    }
}
