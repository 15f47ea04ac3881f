//! The built-in metrics of a model's predictions.

use millrace_contract::{Failure, Measurement, Output};
use millrace_evaluation::{Figures, Goal, Scored, SliceColumn, Tally, Task};
use millrace_model::{LoadedPredictor, Model};
use millrace_table::{DataType, Part, Scalar, Schema, Spread, Table, arrays};

use super::{evaluation::Pair, predictions::Predictions, sample::Sample, tags::Tags};
use crate::{job::Job, labels, seen::SeenRows};

/// What to work out. A binary model is measured at its own threshold, whatever the task's.
pub(crate) struct Meter<'a> {
    pub task: Task,
    /// The names of the columns to slice by.
    pub slices: &'a [String],
}

/// The built-in metrics of a new model on the validation rows of an encoded table, at one rank.
pub(crate) fn validate(
    job: &Job<'_>,
    table: &Table,
    model: &Model,
    seen: &SeenRows,
    predictor: &LoadedPredictor,
) -> Result<Output, Failure> {
    let sample = Sample {
        table,
        part: Some(Part::Valid),
        label: labels::column(table)?,
        classes: model.classes.as_deref(),
        seen,
        seen_by: "the model",
    };
    let features = table.schema().features();
    let predict = |block, rows: &[u32]| {
        let columns = table.read_rows(block, &features, rows)?;
        let names = model.features.iter().map(|field| &*field.name);
        let batch = arrays::batch(names, columns, rows.len());
        predictor.predict(batch, &mut vec![0; features.len()])
    };
    let alone = Spread::ALONE;
    let predictions = Predictions::new(job, &alone, model, sample, Box::new(predict))?;
    Meter::usual(model).measure(&predictions)
}

impl Meter<'_> {
    /// The metrics that every classifier has, or every regression.
    pub(crate) fn usual(model: &Model) -> Self {
        let task = match (model.positive(), &model.classes) {
            (Some((_, threshold)), _) => Task::Binary {
                threshold,
                costs: None,
            },
            (None, Some(classes)) => Task::Multiclass {
                classes: classes.len(),
            },
            (None, None) => Task::Values {
                variance_power: None,
            },
        };
        Self { task, slices: &[] }
    }

    /// Only rank 0 gets figures.
    pub(crate) fn measure(&self, predictions: &Predictions<'_>) -> Result<Output, Failure> {
        let Some((scored, columns)) = self.gather(predictions, self.slices)? else {
            return Ok(Output::default());
        };
        let mut output = output(predictions, &scored, scored.figures())?;
        let measured = output.measured.get_or_insert_default();
        for column in columns {
            measured.slices.extend(column.measure(&scored));
        }
        Ok(output)
    }

    /// Measures two models on the same rows, without slices, and tests how they differ.
    pub(crate) fn compare(
        &self,
        own: &Predictions<'_>,
        theirs: &Predictions<'_>,
    ) -> Result<Pair, Failure> {
        let gathered = self.gather(own, &[])?.zip(self.gather(theirs, &[])?);
        let Some(((own_rows, _), (their_rows, _))) = gathered else {
            return Ok(Pair::default());
        };
        let ([own_figures, their_figures], differences) = own_rows.beside(&their_rows);
        Ok(Pair {
            own: own_figures.metrics,
            theirs: output(theirs, &their_rows, their_figures)?,
            differences,
        })
    }

    /// The threshold that best meets a goal, and how it was chosen. Only rank 0 gets them.
    pub(crate) fn choose_threshold(
        &self,
        predictions: &Predictions<'_>,
        goal: &Goal,
    ) -> Result<Option<(f64, String)>, Failure> {
        let Some((scored, _)) = self.gather(predictions, &[])? else {
            return Ok(None);
        };
        let how = format!(
            "for {goal} on {} validation rows",
            predictions.counts.measured
        );
        match scored.choose_threshold(goal) {
            Ok(threshold) => Ok(Some((threshold, how))),
            Err(why) => Err(Failure::bad_input(format!(
                "cannot choose `threshold` {how}: {why}"
            ))),
        }
    }

    fn gather(
        &self,
        predictions: &Predictions<'_>,
        slices: &[String],
    ) -> Result<Option<(Scored, Vec<SliceColumn>)>, Failure> {
        let schema = predictions.sample.table.schema();
        let tags = Tags {
            clusters: true,
            group: self.group_column(predictions.model, schema)?,
            slices: slice_columns(schema, slices)?,
        };
        let open = || {
            let task = self.task_for(predictions.model);
            let tally = Tally::new(task, predictions.counts.measured as usize);
            let names = tags.slices.iter().map(|&at| schema.fields[at].name.clone());
            Ok((tally, Vec::from_iter(names.map(SliceColumn::new))))
        };
        let gathered = predictions.gather(&tags, open, |(tally, columns), block| {
            for (column, cells) in columns.iter_mut().zip(&block.slices) {
                column.add(&block, cells)?;
            }
            tally.add(&block)
        })?;
        Ok(gathered.map(|(tally, columns)| (tally.finish(), columns)))
    }

    fn task_for(&self, model: &Model) -> Task {
        match (&self.task, model.positive()) {
            (&Task::Binary { costs, .. }, Some((_, threshold))) => {
                Task::Binary { threshold, costs }
            }
            (task, _) => task.clone(),
        }
    }

    fn group_column(&self, model: &Model, schema: &Schema) -> Result<Option<usize>, Failure> {
        if !matches!(self.task, Task::Ranking { .. }) {
            return Ok(None);
        }
        match model.group_in(schema) {
            None => Err(Failure::bad_input(
                "`ndcg` is measured within groups of rows, but the table has none; name their \
                 column with the `group` option of `read`",
            )),
            group => Ok(group),
        }
    }
}

/// Each column once.
fn slice_columns(schema: &Schema, names: &[String]) -> Result<Vec<usize>, Failure> {
    let mut columns = Vec::new();
    for name in names {
        let column = schema.require(name)?;
        let data_type = &schema.fields[column].data_type;
        if matches!(data_type, DataType::List | DataType::Vector { .. }) {
            return Err(Failure::bad_input(format!(
                "column `{name}` holds several values in a row, but `slices` needs one"
            )));
        }
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    Ok(columns)
}

fn output(
    predictions: &Predictions<'_>,
    scored: &Scored,
    figures: Figures,
) -> Result<Output, Failure> {
    let warnings = scored.warnings(&figures);
    let measured = Measurement {
        intervals: figures.intervals,
        clusters: scored.clusters().map(|count| count as u64),
        ..Measurement::default()
    };
    let classes = predictions.model.classes.iter().flatten();
    let report = scored.report(&Vec::from_iter(classes.map(Scalar::to_string)));
    let mut output = predictions.output(measured, report)?;
    output.metrics = figures.metrics;
    output.warnings.extend(warnings);
    Ok(output)
}
