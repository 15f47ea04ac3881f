use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Batch, Column, DataType, Error, Field, Result,
    state::{Outcome, parse_options, restore, save},
};

/// Turns columns into other columns, with what it learnt from the training rows.
///
/// The step's `columns` option picks the columns; the plugin never sees the others. Batches are
/// fitted on many threads, each with its own copy of the plugin, and their summaries are merged in
/// a fixed order. The fitted state and the plugin itself then travel inside every model trained on
/// the result.
///
/// ```
/// use millrace_sdk::{Batch, Column, DataType, Field, NoOptions, Result, Transform};
///
/// /// Divides each column by its largest magnitude.
/// struct MaxAbs(Vec<Field>);
///
/// impl Transform for MaxAbs {
///     type Options = NoOptions;
///     type Summary = Vec<f64>;
///     type Fitted = Vec<f64>;
///     const ACCEPTS: &[DataType] = DataType::NUMBERS;
///
///     fn new(_: NoOptions, fields: &[Field], _label: Option<&Field>) -> Result<Self> {
///         Ok(Self(fields.to_vec()))
///     }
///
///     fn fit(&self, batch: &Batch) -> Result<Vec<f64>> {
///         let columns = batch.columns.iter().map(Column::numbers);
///         columns.map(|cells| Ok(cells?.flatten().map(f64::abs).fold(0.0, f64::max))).collect()
///     }
///
///     fn merge(&self, earlier: Vec<f64>, later: Vec<f64>) -> Result<Vec<f64>> {
///         Ok(earlier.into_iter().zip(later).map(|(a, b)| a.max(b)).collect())
///     }
///
///     fn finish(&self, largest: Vec<f64>) -> Result<Vec<f64>> {
///         Ok(largest.into_iter().map(|x| if x > 0.0 { x } else { 1.0 }).collect())
///     }
///
///     fn outputs(&self, _: &Vec<f64>) -> Vec<Field> {
///         self.0.iter().map(|field| field.with_type(DataType::Float64)).collect()
///     }
///
///     fn apply(&self, scales: &Vec<f64>, batch: Batch) -> Result<Vec<Column>> {
///         let columns = batch.columns.iter().map(Column::numbers).zip(scales);
///         columns.map(|(cells, scale)| Ok(cells?.map(|x| Some(x? / scale)).collect())).collect()
///     }
/// }
///
/// millrace_sdk::export!(transform: MaxAbs);
/// ```
pub trait Transform: Sized + 'static {
    /// The step's `with`, but for `columns`. Doc comments become the options' documentation.
    type Options: DeserializeOwned + JsonSchema;
    /// What is known of some of the training rows.
    type Summary: Serialize + DeserializeOwned;
    /// What `apply` needs. For the same bytes on every run, keep hash maps out of it and of the
    /// summary: see [`Vocabulary`](crate::Vocabulary).
    type Fitted: Serialize + DeserializeOwned;

    /// The types that `columns` may have. A step that names another is refused.
    const ACCEPTS: &[DataType];
    /// How the outputs relate to the inputs.
    const LAYOUT: Layout = Layout::NewColumns;
    /// Whether `fit` sees the label, and so only rows that have one.
    const USES_LABEL: bool = false;
    /// False for a [`Mapping`].
    const FITS: bool = true;

    /// Checks the options against the chosen columns. `label` is given if [`Self::USES_LABEL`], and
    /// then only to the copies that fit. Those alone have the step's grants, too.
    fn new(options: Self::Options, fields: &[Field], label: Option<&Field>) -> Result<Self>;

    /// Summarises a batch of training rows.
    fn fit(&self, batch: &Batch) -> Result<Self::Summary>;

    /// Joins the summaries of two neighbouring runs of rows.
    fn merge(&self, earlier: Self::Summary, later: Self::Summary) -> Result<Self::Summary>;

    /// Turns the summary of all training rows into the fitted state.
    fn finish(&self, summary: Self::Summary) -> Result<Self::Fitted>;

    /// Whether to go over the training rows again, with [`Self::refit`].
    fn needs_another_pass(&self, _fitted: &Self::Fitted) -> bool {
        false
    }

    /// Takes the place of `fit` after the first pass.
    fn refit(&self, _earlier: &Self::Fitted, batch: &Batch) -> Result<Self::Summary> {
        self.fit(batch)
    }

    /// The columns that `apply` gives. They replace the chosen ones.
    fn outputs(&self, fitted: &Self::Fitted) -> Vec<Field>;

    /// Encodes a batch of any rows. There is never a label.
    fn apply(&self, fitted: &Self::Fitted, batch: Batch) -> Result<Vec<Column>>;
}

/// A [`Transform`] with nothing to learn, which may therefore come before `split`. Export it as a
/// `transform`; the [crate's first page](crate) has an example.
pub trait Mapping: Sized + 'static {
    /// As [`Transform::Options`].
    type Options: DeserializeOwned + JsonSchema;

    /// As [`Transform::ACCEPTS`].
    const ACCEPTS: &[DataType];
    /// As [`Transform::LAYOUT`].
    const LAYOUT: Layout = Layout::NewColumns;

    /// Checks the options against the chosen columns.
    fn new(options: Self::Options, fields: &[Field]) -> Result<Self>;

    /// The columns that `apply` gives. They replace the chosen ones.
    fn outputs(&self) -> Vec<Field>;

    /// Encodes a batch.
    fn apply(&self, batch: Batch) -> Result<Vec<Column>>;
}

impl<M: Mapping> Transform for M {
    type Options = M::Options;
    type Summary = ();
    type Fitted = ();

    const ACCEPTS: &[DataType] = <M as Mapping>::ACCEPTS;
    const LAYOUT: Layout = <M as Mapping>::LAYOUT;
    const FITS: bool = false;

    fn new(options: M::Options, fields: &[Field], _: Option<&Field>) -> Result<Self> {
        Mapping::new(options, fields)
    }

    fn fit(&self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn merge(&self, (): (), (): ()) -> Result<()> {
        Ok(())
    }

    fn finish(&self, (): ()) -> Result<()> {
        Ok(())
    }

    fn outputs(&self, (): &()) -> Vec<Field> {
        Mapping::outputs(self)
    }

    fn apply(&self, (): &(), batch: Batch) -> Result<Vec<Column>> {
        Mapping::apply(self, batch)
    }
}

/// How a transform's outputs relate to its inputs. The more it promises, the more `millrace check`
/// can tell of later steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The outputs replace the inputs, under any names.
    NewColumns,
    /// One output for each input, under its name.
    SameColumns,
    /// As `SameColumns`, and only nulls change. `apply` is spared the columns that keep their type
    /// and hold no null, and returns one column for each that it is given; see
    /// [`Batch::positions`](crate::Batch::positions).
    FillsNulls,
}

/// A transform as the host calls it: with JSON options and states as bytes.
#[doc(hidden)]
pub struct TransformSession<T: Transform> {
    plugin: T,
    fitted: Option<T::Fitted>,
}

impl<T: Transform> TransformSession<T> {
    pub fn open(options: &str, fields: &[Field], label: Option<&Field>) -> Result<Self> {
        Ok(Self {
            plugin: T::new(parse_options(options)?, fields, label)?,
            fitted: None,
        })
    }

    pub fn fit(&self, batch: &Batch) -> Result<Vec<u8>> {
        save(&match &self.fitted {
            None => self.plugin.fit(batch)?,
            Some(earlier) => self.plugin.refit(earlier, batch)?,
        })
    }

    pub fn merge(&self, earlier: &[u8], later: &[u8]) -> Result<Vec<u8>> {
        save(&self.plugin.merge(restore(earlier)?, restore(later)?)?)
    }

    pub fn finish(&self, summary: &[u8]) -> Result<Outcome> {
        let fitted = self.plugin.finish(restore(summary)?)?;
        let state = save(&fitted)?;
        if self.plugin.needs_another_pass(&fitted) {
            return Ok(Outcome::Again(state));
        }
        Ok(Outcome::Done(state))
    }

    pub fn load(&mut self, fitted: &[u8]) -> Result<Vec<Field>> {
        Ok(self.plugin.outputs(self.fitted.insert(restore(fitted)?)))
    }

    pub fn apply(&self, batch: Batch) -> Result<Vec<Column>> {
        let Some(fitted) = &self.fitted else {
            return Err(Error::invalid("the transform is not fitted"));
        };
        self.plugin.apply(fitted, batch)
    }
}
