//! Runs a trainer inside a step, and makes the step's output of what it returns.

use millrace_contract::{Checkpoint, Failure, Measurement, Output, Progress};
use millrace_learn::{self as learn, Dataset, History, Monitor, Objective, Session, Simd, Trained};
use millrace_table::{Part, Table};
use serde_json::{Value, json};

use super::{
    examples::{Target, Unfit},
    from_failure, to_failure,
};
use crate::{
    model::{Model, Trainer},
    plugin,
    seen::SeenRows,
    step::Job,
};

/// The most features that a report ranks.
pub(super) const MAX_RANKED: usize = 1000;

/// One run of a trainer.
pub(super) struct Training<'a> {
    pub job: &'a Job<'a>,
    /// The step's name in `uses`.
    pub trainer: &'static str,
    /// "round" or "epoch".
    pub round_name: &'static str,
    /// Metrics are logged after every so many rounds.
    pub log_every: usize,
    /// The model that training goes on from.
    pub start: Option<&'a Model>,
    /// The step's input.
    pub table: &'a Table,
    /// The same rows as the trainer gets them. A continued model has encoders of its own.
    pub encoded: &'a Table,
    /// The validation rows choose the number of rounds.
    pub stops_early: bool,
}

impl Training<'_> {
    pub(super) fn run(
        &self,
        train: impl FnOnce(Session<'_>) -> Result<Trained, learn::Error>,
    ) -> Result<Trained, Failure> {
        let context = self.job.context;
        let loaded = if self.leads() {
            context.load_checkpoint()?
        } else {
            None
        };
        let mut bytes = loaded
            .map(|checkpoint| checkpoint.bytes)
            .unwrap_or_default();
        if let Some(gang) = context.gang() {
            bytes = gang.broadcast(bytes)?;
        }
        let checkpoint = (!bytes.is_empty()).then_some(&bytes[..]);
        train(Session {
            monitor: self,
            simd: Simd::detect(),
            checkpoint,
        })
        .map_err(to_failure)
    }

    /// Whether this is rank 0, or there is no gang.
    pub(super) fn leads(&self) -> bool {
        self.job.context.gang().is_none_or(|gang| gang.rank() == 0)
    }

    /// Seals and stores the model, at rank 0. `report` has the trainer's own part of the report.
    pub(super) fn output(
        &self,
        data: &Dataset<'_>,
        target: Target,
        unfit: Unfit,
        trained: Trained,
        mut report: Value,
    ) -> Result<Output, Failure> {
        if !self.leads() {
            return Ok(Output::default());
        }
        let blobs = self.job.blobs();
        let state = serde_json::to_vec(&trained.model).expect("a model is plain data");
        let trainer = Trainer::Native {
            name: self.trainer.to_owned(),
            state: blobs.put(&state)?,
        };
        let mut model = match self.start {
            Some(start) => start.continued(trainer),
            None => Model::seal(self.table, data.objective.name(), target.classes, trainer),
        };
        model.has_learnt(self.table, self.stops_early)?;

        let validates = data.valid.total_rows() > 0;
        let (part, rows) = if validates {
            (Part::Valid, &data.valid)
        } else {
            (Part::Train, &data.train)
        };
        let measured = Measurement {
            rows: rows.total_rows() as u64,
            part: part.name().to_owned(),
            left_out: unfit.seen,
            chose: self.stops_early || validates && self.start.is_some_and(Model::was_chosen),
            unchecked: validates && model.doubt(self.table, Some(part)).is_some(),
            ..Measurement::default()
        };
        let label = self
            .table
            .schema()
            .roles
            .label
            .as_deref()
            .unwrap_or_default();

        report["version"] = 1.into();
        report["trainer"] = self.trainer.into();
        report["rounds_kept"] = trained.rounds_kept.into();
        report["history"] = json!(trained.history);
        let mut output = Output {
            artifact: Some(model.save(&**blobs)?),
            json: Some(
                json!({"rounds": trained.history.rounds, "rounds_kept": trained.rounds_kept}),
            ),
            report: Some(blobs.put(report.to_string().as_bytes())?),
            on_training_rows: !validates,
            measured: Some(model.measurement(measured).into()),
            warnings: unfit.warnings(label).chain(trained.warnings).collect(),
            ..Output::default()
        };
        for (name, value) in trained.summary.overall {
            if name == "auc" && value.is_nan() {
                output.warnings.push(
                    "`auc` is undefined, because the rows that it is measured on are all of one class"
                        .to_owned(),
                );
                output.metrics.insert(name, None);
            } else {
                output.set_metric(name, value);
            }
        }
        // The metrics that were watched, as of the last round kept.
        let watched = if validates {
            &trained.history.valid
        } else {
            &trained.history.train
        };
        for (name, values) in watched.iter().filter(|(name, _)| !is_by_class(name)) {
            if let Some(&value) = values.get(trained.rounds_kept.wrapping_sub(1)) {
                output.metrics.entry(name.clone()).or_insert(value);
            }
        }
        if let (Objective::Binary, [_, positive]) = (data.objective, &trained.summary.by_class[..])
        {
            let values = positive.map(|value| value.is_finite().then_some(value));
            output.metrics.extend(
                ["precision", "recall"]
                    .map(str::to_owned)
                    .into_iter()
                    .zip(values),
            );
        }
        if unfit.of_other_class > 0 {
            self.measure_every_class(&model, &state, &mut output)?;
        }
        Ok(output)
    }

    /// A trainer's own metrics know only its classes. Those of `evaluate` count the rows of any other as wrong.
    fn measure_every_class(
        &self,
        model: &Model,
        state: &[u8],
        output: &mut Output,
    ) -> Result<(), Failure> {
        let seen = SeenRows::in_validation(
            &**self.job.blobs(),
            self.table,
            self.start,
            0..self.table.blocks(),
        )?;
        let predictor = super::predictor(model, self.trainer, state)?;
        let whole = plugin::validate(
            self.job,
            self.encoded,
            model.classes.as_deref(),
            &seen,
            &*predictor,
        )?;
        for (name, value) in &mut output.metrics {
            *value = match &**name {
                "error" => whole.metrics["accuracy"].map(|accuracy| 1.0 - accuracy),
                _ => whole.metrics.get(name).copied().flatten(),
            };
        }
        if let (Some(measured), Some(whole)) = (&mut output.measured, whole.measured) {
            (measured.rows, measured.part) = (whole.rows, whole.part);
        }
        output.on_training_rows = false;
        output.warnings.extend(whole.warnings);
        Ok(())
    }
}

fn is_by_class(metric: &str) -> bool {
    metric.starts_with("precision_") || metric.starts_with("recall_")
}

impl Monitor for Training<'_> {
    fn progress(&self, phase: &str, done: usize, total: usize) {
        self.job
            .context
            .progress(Progress::new(phase, done as u64, total as u64));
    }

    fn note(&self, message: &str) {
        self.job.info(message);
    }

    fn round_ended(&self, history: &History) {
        if !history.rounds.is_multiple_of(self.log_every) || !self.leads() {
            return;
        }
        let mut values = Vec::new();
        for (rows, series) in [("train", &history.train), ("valid", &history.valid)] {
            for (name, series) in series.iter().filter(|(name, _)| !is_by_class(name)) {
                let value = series.last().copied().flatten();
                values.push(format!(
                    "{rows} {name} {}",
                    value.map_or("undefined".to_owned(), |value| format!("{value:.6}"))
                ));
            }
        }
        self.job.info(format!(
            "{} {}: {}",
            self.round_name,
            history.rounds,
            values.join(", ")
        ));
    }

    fn checkpoint_due(&self) -> bool {
        self.leads() && self.job.context.checkpoint_due()
    }

    fn save_checkpoint(&self, round: usize, bytes: Vec<u8>) -> Result<(), learn::Error> {
        self.job
            .context
            .save_checkpoint(&Checkpoint {
                round: round as u64,
                bytes,
            })
            .map_err(from_failure)
    }
}
