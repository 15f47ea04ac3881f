//! A plugin on trial: one way to run each kind over some batches.

use std::sync::Arc;

use millrace_contract::{Failure, Options, Output};
use millrace_sandbox::{Access, Metric, Plugin, Session, Trainer, Transform};
use millrace_sdk::{Batch, DataType, Field, Kind, Outcome, Problem, Scored, Target};
use millrace_table::{Spread, Table};
use serde_json::Value;

use crate::{
    columns, labels,
    plugin::{
        convert,
        fit::MAX_PASSES,
        measure,
        rows::{Keys, TrainingRows},
        trainer::encode_labels,
    },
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

pub(super) type Results = Vec<Series>;

/// A column, or a metric as a column of one cell.
pub(super) struct Series {
    pub name: String,
    pub is_narrow: bool,
    pub cells: Vec<Value>,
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
        let label = match kind {
            Kind::Transform {
                uses_label: false, ..
            } => None,
            _ => Some(schema.label().ok_or_else(|| {
                Failure::bad_input("this plugin needs a label: name it with --label")
            })?),
        };
        let (columns, accepts) = match &kind {
            Kind::Transform { accepts, .. } => (
                chosen(table, options.remove("columns"), accepts)?,
                &accepts[..],
            ),
            Kind::Trainer { accepts, .. } => (schema.features(), &accepts[..]),
            Kind::Metric | Kind::Task => (Vec::new(), &[][..]),
        };
        let has_classes = match kind {
            Kind::Trainer { problem, .. } => problem == Problem::Classification,
            Kind::Metric => looks_like_classes(table),
            Kind::Transform { .. } | Kind::Task => false,
        };
        let classes = has_classes.then(|| labels::classes(table)).transpose()?;

        let rows = TrainingRows {
            table,
            columns: &columns,
            label,
            keys: &Keys::ByPlace,
        };
        rows.check(&Spread::ALONE)?;
        let is_transform = matches!(kind, Kind::Transform { .. });
        let batch = rows.block(0, |labels| {
            if is_transform {
                Ok(labels)
            } else {
                encode_labels(&labels, classes.as_deref())
            }
        })?;
        let subject = Self {
            fields: convert::accepted_fields(table, &columns, accepts)?,
            label: label.map(|label| convert::guest_field(&schema.fields[label])),
            target: measure::target(classes.as_deref()),
            options: Value::Object(options).to_string(),
            plugin,
            kind,
        };
        Ok((
            subject,
            batch.take(&(0..batch.rows.min(MAX_ROWS) as u32).collect::<Vec<_>>()),
        ))
    }

    pub(super) fn has_state(&self) -> bool {
        self.kind != Kind::Metric
    }

    /// Learns from the batches, and then works on them: in the instance that learnt, or else in a new one.
    pub(super) fn run(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        same_instance: bool,
    ) -> Result<Results, Failure> {
        match self.kind {
            Kind::Transform { fits, .. } => self.transform(session, batches, fits, same_instance),
            Kind::Trainer { .. } => self.train(session, batches, same_instance),
            Kind::Metric | Kind::Task => self.measure(session, &batches),
        }
    }

    fn transform(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        fits: bool,
        same_instance: bool,
    ) -> Result<Results, Failure> {
        let open = |label| {
            Transform::open(
                &self.plugin,
                session,
                &Access::default(),
                &self.options,
                &self.fields,
                label,
            )
        };
        let mut instance = open(self.label.as_ref())?;
        let state = until_done(|earlier| {
            if !fits {
                return Ok(Outcome::Done(Vec::new()));
            }
            earlier
                .map(|state| instance.load(state).map(drop))
                .transpose()?;
            let mut summaries = batches
                .iter()
                .map(|batch| instance.fit(batch.clone()))
                .collect::<Result<Vec<_>, _>>()?
                .into_iter();
            let first = summaries.next().unwrap_or_default();
            let summary =
                summaries.try_fold(first, |earlier, later| instance.merge(earlier, later))?;
            instance.finish(summary)
        })?;
        let mut instance = if same_instance { instance } else { open(None)? };
        let series = |field: &Field| Series {
            name: field.name.clone(),
            is_narrow: matches!(field.data_type, DataType::Float32 | DataType::Vector),
            cells: Vec::new(),
        };
        let mut results: Results = instance.load(&state)?.iter().map(series).collect();
        for batch in batches {
            for (series, column) in results
                .iter_mut()
                .zip(instance.apply(batch, &mut [])?.into_iter().flatten())
            {
                let column = convert::table_column(column)?;
                series
                    .cells
                    .extend((0..column.len()).map(|row| column.json(row)));
            }
        }
        Ok(results)
    }

    fn train(
        &self,
        session: &Arc<Session>,
        batches: Vec<Batch>,
        same_instance: bool,
    ) -> Result<Results, Failure> {
        let open = || {
            Trainer::open(
                &self.plugin,
                session,
                &Access::default(),
                &self.options,
                &self.fields,
                &self.target,
            )
        };
        let mut instance = open()?;
        let state = until_done(|earlier| {
            earlier.map(|state| instance.load(state)).transpose()?;
            batches
                .iter()
                .try_for_each(|batch| instance.learn(batch.clone()))?;
            instance.finish()
        })?;
        if !same_instance {
            instance = open()?;
            instance.load(&state)?;
        }
        let names = match &self.target {
            Target::Values => vec!["prediction".to_owned()],
            Target::Classes(classes) => classes
                .iter()
                .map(|class| format!("probability_{class}"))
                .collect(),
        };
        let predictions = batches
            .into_iter()
            .map(|batch| instance.predict(batch, &mut []));
        let predictions = predictions.collect::<Result<Vec<_>, _>>()?.concat();
        let cells = |first: usize| {
            predictions
                .iter()
                .skip(first)
                .step_by(self.target.width())
                .map(|&x| x.into())
                .collect()
        };
        Ok(names
            .into_iter()
            .enumerate()
            .map(|(at, name)| Series {
                name,
                is_narrow: false,
                cells: cells(at),
            })
            .collect())
    }

    fn measure(&self, session: &Arc<Session>, batches: &[Batch]) -> Result<Results, Failure> {
        let mut metric = Metric::open(
            &self.plugin,
            session,
            &Access::default(),
            &self.options,
            &self.target,
        )?;
        for batch in batches {
            let labels = batch
                .label()
                .and_then(|label| label.to_f64())
                .map_err(|error| Failure::crash(error.to_string()))?;
            let predictions = labels
                .iter()
                .zip(&batch.keys)
                .flat_map(|(label, key)| self.guess(*label, *key))
                .collect();
            metric.observe(Scored {
                labels: labels.into_owned(),
                predictions,
                weights: None,
            })?;
        }
        metric.finish()?;
        let mut output = Output::default();
        session.report(&mut output);
        // The trial reports the warnings at its end.
        session.absorb(output.warnings.into_iter().collect(), Default::default());
        let series = |(name, value): (String, Option<f64>)| Series {
            name,
            is_narrow: false,
            cells: vec![value.into()],
        };
        Ok(output.metrics.into_iter().map(series).collect())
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

fn chosen(
    table: &Table,
    patterns: Option<Value>,
    accepts: &[DataType],
) -> Result<Vec<usize>, Failure> {
    let schema = table.schema();
    if let Some(patterns) = patterns {
        return columns::select(schema, &crate::plugin::transform::patterns(patterns)?);
    }
    let mut columns = schema.features();
    columns.retain(|column| {
        accepts.contains(&convert::guest_field(&schema.fields[*column]).data_type)
    });
    if columns.is_empty() {
        return Err(Failure::bad_input(
            "no column of the sample has a type that the plugin accepts",
        ));
    }
    Ok(columns)
}

fn looks_like_classes(table: &Table) -> bool {
    let is_text = table
        .schema()
        .label()
        .is_some_and(|label| !table.schema().fields[label].data_type.is_numeric());
    is_text || labels::classes(table).is_ok_and(|classes| classes.len() == 2)
}
