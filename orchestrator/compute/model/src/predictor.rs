//! The last part of a model, which turns features into numbers.

use std::collections::BTreeMap;

use millrace_contract::Digest;
use millrace_table::FittedPlugin;
use serde::{Deserialize, Serialize};

/// What a trainer made. Each `state` names an object that is stored beside the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Predictor {
    /// Gradient-boosted trees, from `gbdt`.
    Trees {
        /// See [`Model::native`](crate::Model::native).
        state: Digest,
    },
    /// A logistic or least-squares regression, from `linear`.
    Linear {
        /// See [`Model::native`](crate::Model::native).
        state: Digest,
    },
    /// Encoders, trees and linear models that are added up, from `auto`.
    Blend {
        /// See [`Model::blend`](crate::Model::blend).
        state: Digest,
    },
    /// Whatever a trainer plugin learnt. Only that plugin can read its state.
    Plugin(FittedPlugin),
    /// A Python object with scikit-learn's interface, from `estimator`. Loading it runs code.
    Estimator(FittedEstimator),
}

/// A pickled estimator, and what it needs of Python.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FittedEstimator {
    /// As the step named it.
    pub class: String,
    /// The pickle, with the source of the project's modules.
    pub state: Digest,
    /// The interpreter's version.
    pub python: String,
    /// The version of each package that the pickle needs.
    pub packages: BTreeMap<String, String>,
    /// The step's, which are installed where the interpreter lacks those versions.
    pub requirements: Vec<String>,
}

impl Predictor {
    /// The objects that it needs.
    pub fn objects(&self) -> Vec<Digest> {
        match self {
            Self::Trees { state } | Self::Linear { state } | Self::Blend { state } => vec![*state],
            Self::Plugin(fitted) => vec![fitted.plugin, fitted.state],
            Self::Estimator(fitted) => vec![fitted.state],
        }
    }
}

impl FittedEstimator {
    /// Whether its names and versions are only that. An export writes them where pip takes options.
    pub(crate) fn has_plain_versions(&self) -> bool {
        let is_plain = |word: &String| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-+!".contains(c))
        };
        is_plain(&self.python)
            && self
                .packages
                .keys()
                .chain(self.packages.values())
                .all(is_plain)
    }
}

/// A predictor as a model's JSON has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Native(Native),
    Plugin(FittedPlugin),
    Estimator(FittedEstimator),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
enum Native {
    Gbdt { state: Digest },
    Linear { state: Digest },
    Auto { state: Digest },
}

impl From<Stored> for Predictor {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Native(Native::Gbdt { state }) => Self::Trees { state },
            Stored::Native(Native::Linear { state }) => Self::Linear { state },
            Stored::Native(Native::Auto { state }) => Self::Blend { state },
            Stored::Plugin(fitted) => Self::Plugin(fitted),
            Stored::Estimator(fitted) => Self::Estimator(fitted),
        }
    }
}

impl From<Predictor> for Stored {
    fn from(predictor: Predictor) -> Self {
        match predictor {
            Predictor::Trees { state } => Self::Native(Native::Gbdt { state }),
            Predictor::Linear { state } => Self::Native(Native::Linear { state }),
            Predictor::Blend { state } => Self::Native(Native::Auto { state }),
            Predictor::Plugin(fitted) => Self::Plugin(fitted),
            Predictor::Estimator(fitted) => Self::Estimator(fitted),
        }
    }
}
