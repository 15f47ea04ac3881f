use std::collections::BTreeMap;

use millrace_contract::{ModelKind, ModelSummary};

use crate::{
    model::{Model, Origin},
    predictor::Predictor,
};

impl Model {
    /// What kind of model it is, and what loading it takes.
    pub fn describe(&self) -> ModelSummary {
        let mut versions = BTreeMap::new();
        let (kind, description) = match (&self.predictor, &self.imported) {
            (Predictor::Trees { .. }, Some(Origin { library, objective })) => (
                ModelKind::Imported,
                format!("imported from {library} ({objective})"),
            ),
            (Predictor::Trees { .. }, None) => (ModelKind::Gbdt, "boosted trees".to_owned()),
            (Predictor::Linear { .. }, _) => (ModelKind::Linear, "linear".to_owned()),
            (Predictor::Blend { .. }, _) => (ModelKind::Auto, "a blend from `auto`".to_owned()),
            (Predictor::Plugin(_), _) => (ModelKind::Plugin, "trained by a plugin".to_owned()),
            (Predictor::Estimator(fitted), _) => {
                versions.clone_from(&fitted.packages);
                versions.insert("python".to_owned(), fitted.python.clone());
                (ModelKind::Estimator, format!("estimator {}", fitted.class))
            }
        };
        ModelSummary {
            kind,
            description,
            runs_code: self.runs_code(),
            versions,
        }
    }
}
