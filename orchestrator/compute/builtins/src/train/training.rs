//! Runs a trainer inside a step, and makes the step's output of what it returns.

use millrace_contract::{Digest, Failure, Measurement, Output};
use millrace_learn::{self as learn, Dataset, History, Objective, Session, Trained};
use millrace_model::{LoadedPredictor, Model, Predictor, Trainer};
use millrace_table::{Part, Table};
use serde_json::{Value, json};

use super::{examples::LeftOut, monitor::StepMonitor, target::Target};
use crate::{job::Job, measuring, seen::SeenRows};

/// The most features that a report ranks.
pub(crate) const MAX_RANKED: usize = 1000;

/// One run of a trainer.
pub(crate) struct Training<'a> {
    pub job: &'a Job<'a>,
    /// The step's name in `uses`.
    pub trainer: &'static str,
    /// The step, as its model is to record it.
    pub trained_by: Trainer,
    /// Makes the model's predictor of the trainer's stored state.
    pub predictor: fn(Digest) -> Predictor,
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
    /// Calls `train`, from the checkpoint of an earlier attempt if rank 0 has one.
    pub(crate) fn run(
        &self,
        train: impl FnOnce(Session<'_>) -> Result<Trained, learn::Error>,
    ) -> Result<Trained, Failure> {
        let monitor = StepMonitor {
            job: self.job,
            round_ended: &|history| self.log_round(history),
        };
        monitor.run(train)
    }

    fn log_round(&self, history: &History) {
        if !history.rounds.is_multiple_of(self.log_every) || !self.job.leads() {
            return;
        }
        let mut values = Vec::new();
        for (rows, metrics) in [("train", &history.train), ("valid", &history.valid)] {
            for (name, by_round) in metrics.iter().filter(|(name, _)| !is_by_class(name)) {
                values.push(match by_round.last() {
                    Some(Some(value)) => format!("{rows} {name} {value:.6}"),
                    _ => format!("{rows} {name} undefined"),
                });
            }
        }
        let round = format!("{} {}", self.round_name, history.rounds);
        self.job.info(format!("{round}: {}", values.join(", ")));
    }

    /// Stores the model, at rank 0. `report` has the trainer's own part of the report.
    pub(crate) fn output(
        &self,
        data: &Dataset<'_>,
        target: Target,
        left_out: LeftOut,
        trained: Trained,
        mut report: Value,
    ) -> Result<Output, Failure> {
        if !self.job.leads() {
            return Ok(Output::default());
        }
        let model = self.model(target, &trained)?;
        report["version"] = 1.into();
        report["trainer"] = self.trainer.into();
        report["rounds_kept"] = trained.rounds_kept.into();
        report["history"] = json!(trained.history);

        let label = self.table.schema().roles.label.as_deref();
        let rounds = trained.history.rounds;
        let mut output = Output {
            artifact: Some(model.save(self.job.blobs())?),
            json: Some(json!({"rounds": rounds, "rounds_kept": trained.rounds_kept})),
            report: Some(self.job.blobs().put(report.to_string().as_bytes())?),
            on_training_rows: data.valid.total_rows() == 0,
            measured: Some(self.measurement(data, &model, left_out).into()),
            warnings: left_out.warnings(label.unwrap_or_default()),
            ..Output::default()
        };
        output.warnings.extend_from_slice(&trained.warnings);
        add_metrics(&mut output, &trained);
        if left_out.of_other_class > 0 {
            let predictor = LoadedPredictor::Native(trained.model.into());
            self.measure_every_class(&model, &predictor, &mut output)?;
        }
        Ok(output)
    }

    fn model(&self, target: Target, trained: &Trained) -> Result<Model, Failure> {
        let state = serde_json::to_vec(&trained.model).expect("a model is plain data");
        let predictor = (self.predictor)(self.job.blobs().put(&state)?);
        let mut model = match self.start {
            Some(start) => start.continued(predictor),
            None => Model::new(self.table, target.objective, target.classes, predictor),
        };
        model.record_training(self.table, self.stops_early)?;
        let mut trainer = self.trained_by.clone();
        // Other rows might suggest another objective.
        trainer
            .options
            .insert("objective".to_owned(), json!(model.objective));
        if self.stops_early {
            trainer.rounds = Some(trained.rounds_kept as u64);
        }
        model.trained_by = Some(trainer);
        Ok(model)
    }

    /// Says which rows the trainer's metrics are from.
    fn measurement(&self, data: &Dataset<'_>, model: &Model, left_out: LeftOut) -> Measurement {
        let (part, rows) = match data.valid.total_rows() {
            0 => (Part::Train, data.train.total_rows()),
            rows => (Part::Valid, rows),
        };
        let validates = part == Part::Valid;
        let came_chosen = self.start.is_some_and(|start| start.history.was_chosen());
        let mut measurement = Measurement {
            rows: rows as u64,
            part: part.name().to_owned(),
            left_out: left_out.seen,
            chose: self.stops_early || validates && came_chosen,
            unchecked: validates && model.doubt(self.table, Some(part)).is_some(),
            ..Measurement::default()
        };
        model.annotate(&mut measurement);
        measurement
    }

    /// A trainer's own metrics know only its classes. Those of `evaluate` count the rows of any
    /// other as wrong.
    fn measure_every_class(
        &self,
        model: &Model,
        predictor: &LoadedPredictor,
        output: &mut Output,
    ) -> Result<(), Failure> {
        let blocks = 0..self.table.blocks();
        let seen = SeenRows::in_validation(self.job.blobs(), self.table, self.start, blocks)?;
        let whole = measuring::validate(self.job, self.encoded, model, &seen, predictor)?;
        for (name, value) in &mut output.metrics {
            *value = match &**name {
                "error" => whole.metrics["accuracy"].map(|accuracy| 1.0 - accuracy),
                _ => whole.metrics.get(name).copied().flatten(),
            };
        }
        if let (Some(measured), Some(whole)) = (&mut output.measured, whole.measured) {
            measured.rows = whole.rows;
            measured.part = whole.part;
        }
        output.on_training_rows = false;
        output.warnings.extend(whole.warnings);
        Ok(())
    }
}

fn add_metrics(output: &mut Output, trained: &Trained) {
    for &(ref name, value) in &trained.summary.overall {
        if name == "auc" && value.is_nan() {
            let why = "because the rows that it is measured on are all of one class";
            output.warnings.push(format!("`auc` is undefined, {why}"));
            output.metrics.insert(name.clone(), None);
        } else {
            output.set_metric(name, value);
        }
    }
    // The metrics that were watched, as of the last round kept.
    let watched = if output.on_training_rows {
        &trained.history.train
    } else {
        &trained.history.valid
    };
    for (name, by_round) in watched.iter().filter(|(name, _)| !is_by_class(name)) {
        if let Some(&value) = by_round.get(trained.rounds_kept.wrapping_sub(1)) {
            output.metrics.entry(name.clone()).or_insert(value);
        }
    }
    if trained.model.objective() == Objective::Binary
        && let [_, positive] = trained.summary.by_class[..]
    {
        for (name, value) in ["precision", "recall"].into_iter().zip(positive) {
            let value = value.is_finite().then_some(value);
            output.metrics.insert(name.to_owned(), value);
        }
    }
}

fn is_by_class(metric: &str) -> bool {
    metric.starts_with("precision_") || metric.starts_with("recall_")
}
