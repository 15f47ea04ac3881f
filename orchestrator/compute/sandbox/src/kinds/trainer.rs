use std::sync::Arc;

use millrace_contract::Failure;
use millrace_sdk::{Batch, Description, Field, Kind, Outcome, Problem, Target};

use super::{is_not, outcome, wire_fields};
use crate::{
    Access, Plugin, Session,
    bindings::trainer,
    explain::malformed,
    instance::Instance,
    plugin::{Code, instantiate},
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
    pub(crate) fn start(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
    ) -> Result<Self, Failure> {
        let Code::Trainer(pre, indices) = &plugin.code else {
            return Err(is_not("trainer"));
        };
        let (instance, guest) = instantiate(pre, session, access, |store, found| {
            indices.load(store, found)
        })?;
        Ok(Self {
            instance,
            guest,
            target: Target::Values,
        })
    }

    pub(crate) fn describe(&mut self) -> Result<Description, Failure> {
        let described = self
            .instance
            .enter(async |store| self.guest.call_describe(store).await)?;
        let problem = match described.problem {
            trainer::Problem::Classification => Problem::Classification,
            trainer::Problem::Regression => Problem::Regression,
        };
        let accepts = described.accepts.into_iter().map(Into::into).collect();
        Ok(Description {
            about: described.about.into(),
            kind: Kind::Trainer { accepts, problem },
        })
    }

    pub fn open(
        plugin: &Plugin,
        session: &Arc<Session>,
        access: &Access,
        options: &str,
        features: &[Field],
        target: &Target,
    ) -> Result<Self, Failure> {
        let mut this = Self {
            target: target.clone(),
            ..Self::start(plugin, session, access)?
        };
        let (options, features, target) = (
            options.to_owned(),
            wire_fields(features),
            target.clone().into(),
        );
        this.instance.call(async |store| {
            this.guest
                .call_open(store, &options, &features, &target)
                .await
        })?;
        Ok(this)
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
    pub fn predict(&mut self, mut batch: Batch, unseen: &mut [u64]) -> Result<Vec<f64>, Failure> {
        (batch.label, batch.weights) = (None, None);
        let (rows, width, batch) = (batch.rows, self.target.width(), batch.into());
        self.instance.state().unseen = vec![0; unseen.len()];
        let predictions = self
            .instance
            .call(async |store| self.guest.call_predict(store, &batch).await)?;
        for (total, more) in unseen.iter_mut().zip(&self.instance.state().unseen) {
            *total += more.min(&(rows as u64));
        }

        if predictions.len() != rows * width {
            let (got, expected) = (predictions.len(), rows * width);
            return Err(malformed(format_args!(
                "predicted {got} numbers for {rows} rows in place of {expected}"
            )));
        }
        let is_sound = |row: &&[f64]| match self.target {
            Target::Values => row[0].is_finite(),
            Target::Classes(_) => {
                row.iter().all(|share| (0.0..=1.0).contains(share))
                    && (row.iter().sum::<f64>() - 1.0).abs() < PROBABILITY_TOLERANCE
            }
        };
        match predictions.chunks(width).find(|row| !is_sound(row)) {
            Some(row) => Err(malformed(format_args!(
                "predicted {row:?}, but a value must be finite, and probabilities must sum to 1"
            ))),
            None => Ok(predictions),
        }
    }
}
