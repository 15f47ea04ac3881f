//! From raw rows to predictions. `scorer` does the work, and each way in only brings it columns.

mod batches;
mod drift;
mod estimator;
mod files;
mod json;
mod matching;
mod predictions;
mod predictor;
mod reply;
mod row;
mod scorer;
mod stage;
mod tables;

pub use batches::ScoredBatch;
pub use estimator::EstimatorPredictor;
pub use files::ScoredFile;
pub use predictor::LoadedPredictor;
pub use scorer::Scorer;
pub use tables::TableScorer;
