use std::sync::Arc;

use millrace_contract::Failure;
use millrace_sdk::{Batch, Field, Outcome, Target};

use super::{is_not, outcome, unlabelled, wire_fields};
use crate::{
    Access, Plugin, Session, bindings::trainer, explain::malformed, instance::Instance,
    plugin::Code,
};

/// How far from 1 a row's probabilities may sum: enough for arithmetic in `f32`.
const PROBABILITY_TOLERANCE: f64 = 1e-3;

/// An instance of a trainer. The WIT says what each call means.
pub struct Trainer {
    instance: Instance,
    guest: trainer::Guest,
    target: Target,
}

impl Trainer {
    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        features: &[Field],
        target: &Target,
    ) -> Result<Self, Failure> {
        let Code::Trainer(pre, exports) = &plugin.code else {
            return Err(is_not("trainer"));
        };
        let (mut instance, guest) = Instance::start(pre, session, access, |store, made| {
            exports.load(store, made)
        })?;
        let options = options.to_owned();
        let fields = wire_fields(features);
        let wanted = target.clone().into();
        instance.call(async |store| guest.call_open(store, &options, &fields, &wanted).await)?;
        Ok(Self {
            instance,
            guest,
            target: target.clone(),
        })
    }

    /// Decides the guest's random numbers from here on.
    pub fn reseed(&mut self, seed: u64) {
        self.instance.state().random.reseed(seed);
    }

    pub fn learn(&mut self, batch: Batch) -> Result<(), Failure> {
        let batch = batch.into();
        self.instance
            .call(async |store| self.guest.call_learn(store, &batch).await)
    }

    pub fn finish(&mut self) -> Result<Outcome, Failure> {
        self.instance
            .call(async |store| self.guest.call_finish(store).await)
            .map(outcome)
    }

    pub fn load(&mut self, model: &[u8]) -> Result<(), Failure> {
        let model = model.to_vec();
        self.instance
            .call(async |store| self.guest.call_load(store, &model).await)
    }

    /// Adds to `unseen`, which has a counter for each feature. The guest is never shown a label.
    pub fn predict(&mut self, batch: Batch, unseen: &mut [u64]) -> Result<Vec<f64>, Failure> {
        let rows = batch.rows;
        let batch = unlabelled(batch);
        let instance = &mut self.instance;
        let predictions = instance.call_counting_unseen(rows, unseen, async |store| {
            self.guest.call_predict(store, &batch).await
        })?;
        check(&predictions, rows, &self.target)?;
        Ok(predictions)
    }
}

fn check(predictions: &[f64], rows: usize, target: &Target) -> Result<(), Failure> {
    let got = predictions.len();
    let expected = rows * target.width();
    if got != expected {
        let problem = format!("predicted {got} numbers for {rows} rows in place of {expected}");
        return Err(malformed(problem));
    }
    for row in predictions.chunks(target.width()) {
        let is_sound = match target {
            Target::Values => row[0].is_finite(),
            Target::Classes(_) => {
                row.iter().all(|share| (0.0..=1.0).contains(share))
                    && (row.iter().sum::<f64>() - 1.0).abs() < PROBABILITY_TOLERANCE
            }
        };
        if !is_sound {
            return Err(malformed(format_args!(
                "predicted {row:?}, but a value must be finite, and probabilities must sum to 1"
            )));
        }
    }
    Ok(())
}
