//! Predicting with an object from another library, in a Python process of its own.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use millrace_contract::{Blobs, Failure};
use millrace_interpreter::{Answer, Part, Pythons, Session, Setup};
use serde_json::{Value, json};

use crate::predictor::FittedEstimator;

/// An estimator that has been unpickled. It scores one batch at a time.
pub struct EstimatorPredictor {
    fitted: FittedEstimator,
    state: Vec<u8>,
    pythons: Arc<Pythons>,
    /// `None` after a failure, which may have ended the process.
    session: Mutex<Option<Session>>,
}

impl EstimatorPredictor {
    /// The Python module that loads estimators. It fits them too, so both see the same features.
    pub const SOURCE: &str = include_str!("../../python/estimator.py");

    /// Runs the code in the estimator's state, so the caller must have leave for that.
    pub fn load(
        fitted: &FittedEstimator,
        blobs: &dyn Blobs,
        pythons: &Arc<Pythons>,
    ) -> Result<Self, Failure> {
        let mut predictor = Self {
            fitted: fitted.clone(),
            state: blobs.get(fitted.state)?,
            pythons: pythons.clone(),
            session: Mutex::default(),
        };
        predictor.session = Some(predictor.start()?).into();
        Ok(predictor)
    }

    pub(super) fn predict(
        &self,
        features: RecordBatch,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Failure> {
        let mut idle = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session = match idle.take() {
            Some(session) => session,
            None => self.start()?,
        };
        let Answer { json, bytes, .. } =
            session.call("predict", &Value::Null, vec![Part::batch(features)])?;
        *idle = Some(session);

        for (total, rows) in unseen.iter_mut().zip(json.as_array().into_iter().flatten()) {
            *total += rows.as_u64().unwrap_or(0);
        }
        let numbers = bytes.iter().flat_map(|bytes| bytes.as_chunks().0);
        Ok(numbers.copied().map(f64::from_ne_bytes).collect())
    }

    /// The plain interpreter comes first, so that users can supply what `requirements` no longer
    /// resolve to.
    fn start(&self) -> Result<Session, Failure> {
        let requirements = &self.fitted.requirements;
        let mut found = self.start_with(&[])?;
        if found.is_err() && !requirements.is_empty() {
            found = self.start_with(requirements)?;
        }
        let mut session = found.map_err(|lacks| {
            Failure::bad_input(format!(
                "the model needs the packages that it was made with, but {lacks}; install those, \
                 or name another Python with MILLRACE_PYTHON"
            ))
        })?;
        session.call("load", &Value::Null, vec![Part::Bytes(&self.state)])?;
        Ok(session)
    }

    /// A session with the model's packages, or else a clause that says which it lacks.
    fn start_with(&self, requirements: &[String]) -> Result<Result<Session, String>, Failure> {
        let subject = format!("the model's `{}`", self.fitted.class);
        let mut session = self.pythons.start(Setup {
            requirements,
            preload: &["pandas"],
            ..Setup::new(&subject, Self::SOURCE)
        })?;
        let answer = session.call("lacking", &json!(self.fitted.packages), Vec::new())?;
        Ok(match answer.json {
            Value::String(lacks) => Err(lacks),
            _ => Ok(session),
        })
    }
}
