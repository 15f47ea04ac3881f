use schemars::{JsonSchema, generate::SchemaSettings};
use serde::Deserialize;

use crate::{DataType, Layout, Metric, Problem, Task, Trainer, Transform};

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

/// The options of a plugin that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

#[doc(hidden)]
impl Description {
    pub fn transform<T: Transform>(name: &str, version: &str, summary: &str) -> Self {
        let kind = Kind::Transform {
            accepts: T::ACCEPTS.to_vec(),
            layout: T::LAYOUT,
            fits: T::FITS,
            uses_label: T::USES_LABEL,
        };
        Self::new::<T::Options>(name, version, summary, kind)
    }

    pub fn trainer<T: Trainer>(name: &str, version: &str, summary: &str) -> Self {
        let kind = Kind::Trainer {
            accepts: T::ACCEPTS.to_vec(),
            problem: T::PROBLEM,
        };
        Self::new::<T::Options>(name, version, summary, kind)
    }

    pub fn metric<T: Metric>(name: &str, version: &str, summary: &str) -> Self {
        Self::new::<T::Options>(name, version, summary, Kind::Metric)
    }

    pub fn task<T: Task>(name: &str, version: &str, summary: &str) -> Self {
        Self::new::<T::Options>(name, version, summary, Kind::Task)
    }

    fn new<Options: JsonSchema>(name: &str, version: &str, summary: &str, kind: Kind) -> Self {
        // Without a root schema's clean-up passes, which would add much code to every plugin.
        let mut settings = SchemaSettings::draft2020_12();
        settings.inline_subschemas = true;
        let mut generator = settings.into_generator();
        let mut schema = Options::json_schema(&mut generator);
        if !generator.definitions().is_empty() {
            schema.insert("$defs".to_owned(), generator.take_definitions(false).into());
        }
        let about = About {
            name: name.to_owned(),
            version: version.to_owned(),
            summary: summary.to_owned(),
            options: schema.as_value().to_string(),
        };
        Self { about, kind }
    }
}
