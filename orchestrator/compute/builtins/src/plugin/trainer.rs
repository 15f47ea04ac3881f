//! A trainer plugin as a step, and its model at scoring.

use std::sync::Arc;

use millrace_contract::{Blobs, Checkpoint, Failure, Output};
use millrace_sandbox::{Access, Plugin, Session, Trainer};
use millrace_sdk::{self as sdk, Outcome, Problem, Target};
use millrace_table::{Column, Scalar, Spread, Values};
use serde_json::Value;

use super::{
    Guest, Runtime, convert, measure,
    pool::Pool,
    replay::SCORING_CALL_LIMIT,
    rows::{Keys, TrainingRows},
};
use crate::{
    labels,
    model::{self, Model},
    score::Predictor,
    seen::SeenRows,
};

const MAX_PASSES: u64 = 100_000;

/// A trained model with its warm instances. They have no grants, as they will have none where it is served.
struct Trained {
    setup: Setup,
    session: Arc<Session>,
    state: Vec<u8>,
    pool: Pool<Trainer>,
}

struct Setup {
    plugin: Arc<Plugin>,
    options: String,
    features: Vec<sdk::Field>,
    target: Target,
}

pub(super) fn run(
    guest: &Guest<'_>,
    accepts: &[sdk::DataType],
    problem: Problem,
) -> Result<Output, Failure> {
    let job = guest.job;
    let table = job.training_table("data")?;
    let (features, label) = (table.schema().features(), labels::column(&table)?);
    let rows = TrainingRows {
        table: &table,
        columns: &features,
        label: Some(label),
        keys: &Keys::ByPlace,
    };
    let warnings = rows.check(&Spread::ALONE)?;
    let classes = (problem == Problem::Classification)
        .then(|| labels::classes(&table))
        .transpose()?;
    let objective = match classes.as_deref() {
        None => "regression",
        Some([only]) => {
            return Err(Failure::bad_input(format!(
                "every training row has the same label, `{only}`"
            )));
        }
        Some([_, _]) => "binary",
        Some(_) => "multiclass",
    };
    let options = job.invocation.options.clone();
    let setup = Setup {
        plugin: guest.plugin.clone(),
        options: Value::Object(options.clone()).to_string(),
        features: convert::accepted_fields(&table, &features, accepts)?,
        target: measure::target(classes.as_deref()),
    };

    let state = learn(guest, &setup, &rows, classes.as_deref())?;
    let trainer = model::Trainer::Plugin {
        plugin: guest.digest,
        options,
        state: job.blobs().put(&state)?,
    };
    let trained = Trained {
        setup,
        session: guest.session.clone(),
        state,
        pool: Pool::default(),
    };
    let mut model = Model::seal(&table, objective, classes, trainer);
    model.has_learnt(&table, false)?;

    let mut output = Output::default();
    if table.split().is_some_and(|split| split.valid > 0) {
        let seen = SeenRows::in_validation(&**job.blobs(), &table, None, 0..table.blocks())?;
        output = measure::validate(job, &table, model.classes.as_deref(), &seen, &trained)?;
        output.measured = output
            .measured
            .map(|measured| model.measurement(*measured).into());
    }
    output.warnings.extend(warnings);
    output.artifact = Some(model.save(&**job.blobs())?);
    Ok(output)
}

fn learn(
    guest: &Guest<'_>,
    setup: &Setup,
    rows: &TrainingRows<'_>,
    classes: Option<&[Scalar]>,
) -> Result<Vec<u8>, Failure> {
    let context = guest.job.context;
    let mut trainer = setup.open(&guest.session, &guest.access)?;
    let mut first = 0;
    if let Some(Checkpoint { round, bytes }) = context.load_checkpoint()? {
        guest.job.info(format!("resuming after pass {round}"));
        trainer.load(&bytes)?;
        first = round;
    }
    let encode = |labels: Column| encode_labels(&labels, classes);
    for pass in first..MAX_PASSES {
        trainer.reseed(pass);
        let phase = format!("pass {}", pass + 1);
        let ticker = guest.job.ticker(&phase, rows.table.blocks());
        for block in 0..rows.table.blocks() {
            convert::pieces(rows.block(block, encode)?)
                .into_iter()
                .try_for_each(|piece| trainer.learn(piece))?;
            ticker.tick();
        }
        let bytes = match trainer.finish()? {
            Outcome::Done(state) => return Ok(state),
            Outcome::Again(state) => state,
        };
        trainer.load(&bytes)?;
        if context.checkpoint_due() {
            context.save_checkpoint(&Checkpoint {
                round: pass + 1,
                bytes,
            })?;
        }
    }
    Err(Failure::bad_input(format!(
        "the plugin asked for more than {MAX_PASSES} passes over the rows"
    )))
}

/// Class indexes, or else values.
pub(super) fn encode_labels(
    labels: &Column,
    classes: Option<&[Scalar]>,
) -> Result<Column, Failure> {
    let targets = labels::targets(labels, classes)?;
    Ok(Column::new(match classes {
        Some(_) => Values::Int(targets.into_iter().map(|class| class as i64).collect()),
        None => Values::F64(targets),
    }))
}

impl Runtime {
    pub(crate) fn predictor(
        &self,
        blobs: &dyn Blobs,
        model: &Model,
    ) -> Result<Box<dyn Predictor>, Failure> {
        let model::Trainer::Plugin {
            plugin,
            options,
            state,
        } = &model.trainer
        else {
            return Err(Failure::bad_input("this model was not trained by a plugin"));
        };
        let setup = Setup {
            plugin: self.load_stored(blobs, *plugin)?,
            options: Value::Object(options.clone()).to_string(),
            features: model.features.iter().map(convert::guest_field).collect(),
            target: measure::target(model.classes.as_deref()),
        };
        let session = Session::detached(SCORING_CALL_LIMIT);
        Ok(Box::new(Trained {
            setup,
            session,
            state: blobs.get(*state)?,
            pool: Pool::default(),
        }))
    }
}

impl Setup {
    fn open(&self, session: &Arc<Session>, access: &Access) -> Result<Trainer, Failure> {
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

impl Predictor for Trained {
    fn predict(
        &self,
        features: &[Column],
        rows: usize,
        unseen: &mut [u64],
    ) -> Result<Vec<f64>, Failure> {
        let open = || {
            let mut trainer = self.setup.open(&self.session, &Access::default())?;
            trainer.load(&self.state)?;
            Ok(trainer)
        };
        let pieces = convert::pieces(convert::batch(features.iter().cloned(), rows)?);
        let predict = |trainer: &mut Trainer| {
            trainer.reseed(0);
            pieces
                .into_iter()
                .map(|piece| trainer.predict(piece, unseen))
                .collect::<Result<Vec<_>, _>>()
        };
        let predictions = self.pool.with(open, predict)?.into_iter().flatten();
        // A binary model gives the positive class's probability alone.
        Ok(if self.setup.target.width() == 2 {
            predictions.skip(1).step_by(2).collect()
        } else {
            predictions.collect()
        })
    }
}
