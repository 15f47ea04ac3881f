//! The last part of a model, which turns features into numbers.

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
    /// Whatever a trainer plugin learnt. Only that plugin can read its state.
    Plugin(FittedPlugin),
}

impl Predictor {
    /// The objects that it needs.
    pub fn objects(&self) -> Vec<Digest> {
        match self {
            Self::Trees { state } | Self::Linear { state } => vec![*state],
            Self::Plugin(fitted) => vec![fitted.plugin, fitted.state],
        }
    }
}

/// A predictor as a model's JSON has it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Native(Native),
    Plugin(FittedPlugin),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
enum Native {
    Gbdt { state: Digest },
    Linear { state: Digest },
}

impl From<Stored> for Predictor {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Native(Native::Gbdt { state }) => Self::Trees { state },
            Stored::Native(Native::Linear { state }) => Self::Linear { state },
            Stored::Plugin(fitted) => Self::Plugin(fitted),
        }
    }
}

impl From<Predictor> for Stored {
    fn from(predictor: Predictor) -> Self {
        match predictor {
            Predictor::Trees { state } => Self::Native(Native::Gbdt { state }),
            Predictor::Linear { state } => Self::Native(Native::Linear { state }),
            Predictor::Plugin(fitted) => Self::Plugin(fitted),
        }
    }
}
