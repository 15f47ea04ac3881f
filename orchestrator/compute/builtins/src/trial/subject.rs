//! A plugin on trial: one way to run each kind over some batches.

use std::sync::Arc;

use millrace_contract::{Failure, Options, Output};
use millrace_model::plugins::{TrainerSetup, TransformSetup, guest_field, guest_target};
use millrace_sandbox::{Access, Metric, Plugin, Session, Transform, arrow};
use millrace_sdk::{Batch, DataType, Field, Kind, Outcome, Problem, Scored, Target};
use millrace_table::{Schema, Spread, Table, arrays};
use serde_json::{Value, json};

use super::compare::Series;
use crate::{
    labels,
    plugin::{Keys, MAX_PASSES, TrainingRows, accepted_fields, encode_labels, select_columns},
};

/// Enough to cross many batches, and few enough to go through Python one at a time.
const MAX_ROWS: usize = 1000;

pub(super) struct Subject {
    plugin: Arc<Plugin>,
    kind: Kind,
    options: String,
    fields: Vec<Field>,
    label: Option<Field>,
    target: Target,
}

/// Which instance works on the rows, once one has learnt from them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Instance {
    Same,
    New,
}

impl Subject {
    /// Also gives the first rows of the table, as training rows.
    pub(super) fn new(
        plugin: Arc<Plugin>,
        table: &Table,
        mut options: Options,
    ) -> Result<(Self, Batch), Failure> {
        let kind = plugin.describe()?.kind.clone();
        let schema = table.schema();
        let label = match (&kind, schema.label()) {
            (Kind::Transform { uses_label, .. }, _) if !uses_label => None,
            (_, Some(label)) => Some(label),
            (_, None) => {
                let problem = "this plugin needs a label: name it with --label";
                return Err(Failure::bad_input(problem));
            }
        };
        let (columns, accepts, has_classes) = match &kind {
            Kind::Transform { accepts, .. } => {
                let columns = chosen(schema, options.remove("columns"), accepts)?;
                (columns, &accepts[..], false)
            }
            Kind::Trainer { accepts, problem } => {
                let has_classes = *problem == Problem::Classification;
                (schema.features(), &accepts[..], has_classes)
            }
            Kind::Metric | Kind::Task => (Vec::new(), &[][..], looks_like_classes(table)),
        };
        let classes = has_classes.then(|| labels::classes(table)).transpose()?;

        let rows = TrainingRows {
            table,
            columns: &columns,
            label,
            keys: &Keys::ByPlace,
        };
        rows.check(&Spread::ALONE)?;
        let batch = rows.block(0, |labels| match kind {
            Kind::Transform { .. } => Ok(labels),
            _ => encode_labels(&labels, classes.as_deref()),
        })?;
        let first_rows = Vec::from_iter(0..batch.rows.min(MAX_ROWS) as u32);
        let subject = Self {
            fields: accepted_fields(schema, &columns, accepts)?,
            label: label.map(|label| guest_field(&schema.fields[label])),
            target: guest_target(classes.as_deref()),
            options: json!(options).to_string(),
            plugin,
            kind,
        };
        Ok((subject, batch.take(&first_rows)))
    }

    pub(super) fn has_state(&self) -> bool {
        self.kind != Kind::Metric
    }

    /// Learns from the batches, and then works on them.
    pub(super) fn run(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        used: Instance,
    ) -> Result<Vec<Series>, Failure> {
        match self.kind {
            Kind::Transform { fits, .. } => self.transform(session, batches, fits, used),
            Kind::Trainer { .. } => self.train(session, batches, used),
            Kind::Metric | Kind::Task => self.measure(session, &batches),
        }
    }

    fn transform(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        fits: bool,
        used: Instance,
    ) -> Result<Vec<Series>, Failure> {
        let setup = TransformSetup {
            plugin: self.plugin.clone(),
            options: self.options.clone(),
            inputs: self.fields.clone(),
        };
        let mut instance = setup.open(session, &Access::default(), self.label.as_ref())?;
        let mut state = Vec::new();
        if fits {
            state = until_done(|earlier| fit(&mut instance, earlier, &batches))?;
        }
        if used == Instance::New {
            instance = setup.open(session, &Access::default(), None)?;
        }
        let mut results = Vec::new();
        for field in instance.load(&state)? {
            results.push(Series {
                name: field.name.clone(),
                cells: Vec::new(),
                is_single_precision: matches!(
                    field.data_type,
                    DataType::Float32 | DataType::Vector
                ),
            });
        }
        for batch in batches {
            let columns = instance.apply(batch, &mut [])?.into_iter().flatten();
            for (series, column) in results.iter_mut().zip(columns) {
                let column = arrow::from_guest(column)?;
                let cells = (0..column.len()).map(|row| arrays::json(&column, row));
                series.cells.extend(cells);
            }
        }
        Ok(results)
    }

    fn train(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        used: Instance,
    ) -> Result<Vec<Series>, Failure> {
        let setup = TrainerSetup {
            plugin: self.plugin.clone(),
            options: self.options.clone(),
            features: self.fields.clone(),
            target: self.target.clone(),
        };
        let mut instance = setup.open(session, &Access::default())?;
        let state = until_done(|earlier| {
            if let Some(state) = earlier {
                instance.load(state)?;
            }
            for batch in &batches {
                instance.learn(batch.clone())?;
            }
            instance.finish()
        })?;
        if used == Instance::New {
            instance = setup.open(session, &Access::default())?;
            instance.load(&state)?;
        }
        let mut numbers = Vec::new();
        for batch in batches {
            numbers.extend(instance.predict(batch, &mut [])?);
        }
        let mut results = Vec::new();
        for output in 0..self.target.width() {
            let name = match &self.target {
                Target::Values => "prediction".to_owned(),
                Target::Classes(classes) => format!("probability_{}", classes[output]),
            };
            let rows = numbers.chunks(self.target.width());
            let cells = rows.map(|row| row[output].into());
            results.push(Series::new(name, cells.collect()));
        }
        Ok(results)
    }

    fn measure(&self, session: &Arc<Session>, batches: &[Batch]) -> Result<Vec<Series>, Failure> {
        let access = Access::default();
        let mut metric = Metric::open(&self.plugin, session, &access, &self.options, &self.target)?;
        for batch in batches {
            let labels = batch.label().and_then(|label| label.to_f64());
            let labels = labels.map_err(|error| Failure::crash(error.to_string()))?;
            let rows = labels.iter().zip(&batch.keys);
            let predictions = rows.flat_map(|(label, key)| self.guess(*label, *key));
            metric.observe(Scored {
                predictions: predictions.collect(),
                labels: labels.into_owned(),
                weights: None,
            })?;
        }
        metric.finish()?;
        let mut output = Output::default();
        session.report(&mut output);
        // The trial reports the warnings at its end.
        session.absorb(output.warnings.into_iter().collect(), Default::default());
        let metrics = output.metrics.into_iter();
        let results = metrics.map(|(name, value)| Series::new(name, vec![value.into()]));
        Ok(results.collect())
    }

    /// What a middling model might predict for a row.
    fn guess(&self, label: f64, key: u64) -> Vec<f64> {
        let noise = |salt: usize| (Batch::key(key ^ salt as u64) % 1000 + 1) as f64 / 1000.0;
        let Target::Classes(classes) = &self.target else {
            return vec![label * (0.5 + noise(0))];
        };
        let scores = (0..classes.len())
            .map(|class| noise(class) + if class == label as usize { 0.5 } else { 0.0 });
        let total: f64 = scores.clone().sum();
        scores.map(|score| score / total).collect()
    }
}

/// One pass of a transform over the batches.
fn fit(
    instance: &mut Transform,
    earlier: Option<&[u8]>,
    batches: &[Batch],
) -> Result<Outcome, Failure> {
    if let Some(state) = earlier {
        instance.load(state)?;
    }
    let mut summaries = Vec::new();
    for batch in batches {
        summaries.push(instance.fit(batch.clone())?);
    }
    let mut summaries = summaries.into_iter();
    let mut merged = summaries.next().unwrap_or_default();
    for later in summaries {
        merged = instance.merge(merged, later)?;
    }
    instance.finish(merged)
}

fn until_done(
    mut pass: impl FnMut(Option<&[u8]>) -> Result<Outcome, Failure>,
) -> Result<Vec<u8>, Failure> {
    let mut earlier = None;
    for _ in 0..MAX_PASSES {
        match pass(earlier.as_deref())? {
            Outcome::Done(state) => return Ok(state),
            Outcome::Again(state) => earlier = Some(state),
        }
    }
    Err(Failure::bad_input(format!(
        "the plugin is not done after {MAX_PASSES} passes, which is all that a trial allows"
    )))
}

/// The columns that `patterns` name, or else all that a transform accepts.
fn chosen(
    schema: &Schema,
    patterns: Option<Value>,
    accepts: &[DataType],
) -> Result<Vec<usize>, Failure> {
    if let Some(patterns) = patterns {
        return select_columns(schema, patterns);
    }
    let mut columns = schema.features();
    columns.retain(|&column| accepts.contains(&guest_field(&schema.fields[column]).data_type));
    if columns.is_empty() {
        return Err(Failure::bad_input(
            "no column of the sample has a type that the plugin accepts",
        ));
    }
    Ok(columns)
}

fn looks_like_classes(table: &Table) -> bool {
    let schema = table.schema();
    let label = schema.label().map(|label| &schema.fields[label]);
    label.is_some_and(|label| !label.data_type.is_numeric())
        || labels::classes(table).is_ok_and(|classes| classes.len() == 2)
}
