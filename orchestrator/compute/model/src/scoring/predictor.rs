use std::sync::Arc;

use arrow_array::RecordBatch;
use millrace_auto::Blend;
use millrace_contract::{Blobs, Failure};
use millrace_interpreter::Pythons;
use millrace_learn as learn;
use millrace_sandbox::{Sandbox, Session};
use serde_json::json;

use super::estimator::EstimatorPredictor;
use crate::{
    model::Model,
    plugins::{
        PluginPredictor, SCORING_CALL_LIMIT, TrainerSetup, guest_field, guest_target, load_stored,
    },
    predictor::Predictor,
};

/// A [`Predictor`] that is ready for features. Raw rows need a [`Scorer`](crate::Scorer).
pub enum LoadedPredictor {
    /// Trees or coefficients.
    Native(Box<learn::Model>),
    /// What `auto` makes.
    Blend(Box<Blend>),
    /// A trainer plugin.
    Plugin(PluginPredictor),
    /// A Python object.
    Estimator(Box<EstimatorPredictor>),
}

impl LoadedPredictor {
    pub(super) fn load(
        model: &Model,
        blobs: &dyn Blobs,
        sandbox: &Sandbox,
        pythons: &Arc<Pythons>,
    ) -> Result<Self, Failure> {
        match &model.predictor {
            Predictor::Trees { .. } | Predictor::Linear { .. } => {
                let native = model.native(blobs)?;
                Ok(Self::Native(native.expect("both are native").into()))
            }
            Predictor::Blend { .. } => Ok(Self::Blend(model.blend(blobs)?.into())),
            Predictor::Plugin(fitted) => {
                let setup = TrainerSetup {
                    plugin: load_stored(sandbox, blobs, fitted.plugin)?,
                    options: json!(fitted.options).to_string(),
                    features: model.features.iter().map(guest_field).collect(),
                    target: guest_target(model.classes.as_deref()),
                };
                let session = Session::detached(SCORING_CALL_LIMIT);
                let state = blobs.get(fitted.state)?;
                Ok(Self::Plugin(PluginPredictor::new(setup, session, state)))
            }
            Predictor::Estimator(fitted) => {
                let estimator = EstimatorPredictor::load(fitted, blobs, pythons)?;
                Ok(Self::Estimator(estimator.into()))
            }
        }
    }

    /// Gives [`Model::outputs`] numbers for each row in turn. To `unseen`, which is by feature, it
    /// adds the rows with a level that training did not have.
    pub fn predict(&self, features: RecordBatch, unseen: &mut [u64]) -> Result<Vec<f64>, Failure> {
        match self {
            Self::Native(native) => native
                .predict_counting_unseen(&features, unseen)
                .map_err(|error| Failure::bad_input(error.to_string())),
            Self::Blend(blend) => blend
                .predict(&features, unseen)
                .map_err(|error| Failure::bad_input(error.to_string())),
            Self::Plugin(plugin) => plugin.predict(features, unseen),
            Self::Estimator(estimator) => estimator.predict(features, unseen),
        }
    }
}
