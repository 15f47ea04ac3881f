//! Predicting with what a trainer plugin has learnt.

use std::sync::Arc;

use arrow_array::RecordBatch;
use millrace_contract::Failure;
use millrace_sandbox::{Access, Plugin, Session, Trainer, arrow};
use millrace_sdk as sdk;

use super::pool::Pool;

/// What it takes to start an instance of a trainer.
pub struct TrainerSetup {
    /// The compiled plugin.
    pub plugin: Arc<Plugin>,
    /// The step's options, as JSON.
    pub options: String,
    /// The columns that it learns from.
    pub features: Vec<sdk::Field>,
    /// What it predicts.
    pub target: sdk::Target,
}

/// A trained plugin with its warm instances.
pub struct PluginPredictor {
    setup: TrainerSetup,
    session: Arc<Session>,
    state: Vec<u8>,
    pool: Pool<Trainer>,
}

impl TrainerSetup {
    /// An instance that has learnt nothing yet.
    pub fn open(&self, session: &Arc<Session>, access: &Access) -> Result<Trainer, Failure> {
        Trainer::open(
            &self.plugin,
            session,
            access,
            &self.options,
            &self.features,
            &self.target,
        )
    }
}

impl PluginPredictor {
    /// Starts no instance until there are rows.
    pub fn new(setup: TrainerSetup, session: Arc<Session>, state: Vec<u8>) -> Self {
        Self {
            setup,
            session,
            state,
            pool: Pool::default(),
        }
    }

    pub(crate) fn predict(
        &self,
        features: RecordBatch,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Failure> {
        let (_, columns, rows) = features.into_parts();
        let batch = arrow::batch(columns, rows)?;
        let mut numbers = Vec::new();
        let predict = |trainer: &mut Trainer| {
            trainer.reseed(0);
            for piece in arrow::pieces(batch) {
                numbers.extend(trainer.predict(piece, unseen)?);
            }
            Ok(())
        };
        self.pool.with(|| self.open(), predict)?;
        if self.setup.target.width() == 2 {
            // A binary model gives the positive class's probability alone.
            return Ok(numbers.into_iter().skip(1).step_by(2).collect());
        }
        Ok(numbers)
    }

    fn open(&self) -> Result<Trainer, Failure> {
        let mut trainer = self.setup.open(&self.session, &Access::default())?;
        trainer.load(&self.state)?;
        Ok(trainer)
    }
}
