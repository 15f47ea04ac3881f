use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;

use crate::{DataType, Metric, Task, Trainer, Transform};

/// A type named in [`export!`](crate::export).
pub trait Exported {
    /// What `millrace plugin inspect` shows.
    fn description() -> Description;
}

/// All that a plugin says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What every kind says.
    pub about: About,
    /// What its own kind says.
    pub kind: Kind,
}

/// A plugin's name and options.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct About {
    /// The name under which it is pushed.
    pub name: String,
    /// The version under which it is pushed.
    pub version: String,
    /// One sentence.
    pub summary: String,
    /// The JSON Schema of the step's `with`, as text.
    pub options: String,
}

/// The four kinds of plugin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// See [`Transform`].
    Transform {
        /// [`Transform::ACCEPTS`].
        accepts: Vec<DataType>,
        /// [`Transform::LAYOUT`].
        layout: Layout,
        /// [`Transform::FITS`].
        fits: bool,
        /// [`Transform::USES_LABEL`].
        uses_label: bool,
    },
    /// See [`Trainer`].
    Trainer {
        /// [`Trainer::ACCEPTS`].
        accepts: Vec<DataType>,
        /// [`Trainer::PROBLEM`].
        problem: Problem,
    },
    /// See [`Metric`].
    Metric,
    /// See [`Task`].
    Task,
}

/// How a transform's outputs relate to its inputs. The more it promises, the more `millrace check` can
/// tell of later steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The outputs replace the inputs, under any names.
    NewColumns,
    /// One output for each input, under its name.
    SameColumns,
    /// As `SameColumns`, and only nulls change. `apply` is spared the columns that keep their type and
    /// hold no null, and returns one column for each that it is given; see
    /// [`Batch::positions`](crate::Batch::positions).
    FillsNulls,
}

/// What a trainer can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// [`Target::Classes`](crate::Target).
    Classification,
    /// [`Target::Values`](crate::Target).
    Regression,
}

/// The options of a plugin that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

#[doc(hidden)]
impl Description {
    pub fn transform<T: Transform>(name: &str, version: &str, summary: &str) -> Self {
        let (accepts, layout, fits, uses_label) =
            (T::ACCEPTS.to_vec(), T::LAYOUT, T::FITS, T::USES_LABEL);
        Self::new::<T::Options>(
            [name, version, summary],
            Kind::Transform {
                accepts,
                layout,
                fits,
                uses_label,
            },
        )
    }

    pub fn trainer<T: Trainer>(name: &str, version: &str, summary: &str) -> Self {
        let kind = Kind::Trainer {
            accepts: T::ACCEPTS.to_vec(),
            problem: T::PROBLEM,
        };
        Self::new::<T::Options>([name, version, summary], kind)
    }

    pub fn metric<T: Metric>(name: &str, version: &str, summary: &str) -> Self {
        Self::new::<T::Options>([name, version, summary], Kind::Metric)
    }

    pub fn task<T: Task>(name: &str, version: &str, summary: &str) -> Self {
        Self::new::<T::Options>([name, version, summary], Kind::Task)
    }

    fn new<Options: JsonSchema>(texts: [&str; 3], kind: Kind) -> Self {
        // Without a root schema's clean-up passes, which would add much code to every plugin.
        let mut settings = SchemaSettings::draft2020_12();
        settings.inline_subschemas = true;
        let mut generator = settings.into_generator();
        let mut schema = Options::json_schema(&mut generator);
        if !generator.definitions().is_empty() {
            schema.insert("$defs".to_owned(), generator.take_definitions(false).into());
        }
        let [name, version, summary] = texts.map(str::to_owned);
        Self {
            about: About {
                name,
                version,
                summary,
                options: schema.as_value().to_string(),
            },
            kind,
        }
    }
}
