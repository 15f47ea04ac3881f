//! A metric as a step. `evaluate` is this, with the built-in metrics.

use std::ops::Range;

use millrace_sandbox::Metric;
use millrace_sdk::{Scored, Target};
use millrace_step::{ArtifactKind, Failure, Output};
use millrace_table::{Part, Scalar, Spread, Table, find_name};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Guest, rows,
    spread::{receive_scored, send_scored},
};
use crate::{
    labels::{self, UNKNOWN_CLASS},
    model::Model,
    score::Scoring,
};

/// The rows to take a metric on.
pub(super) struct Sample<'a> {
    pub table: &'a Table,
    /// `None` for all rows.
    pub part: Option<Part>,
    pub label: usize,
    pub classes: Option<&'a [Scalar]>,
}

/// How many rows were measured, and how many could not be.
#[derive(Default, Serialize, Deserialize)]
struct Counts {
    blocks: usize,
    measured: usize,
    unlabelled: usize,
    of_unknown_class: usize,
}

pub(super) fn evaluate(guest: &Guest<'_>) -> Result<Output, Failure> {
    let job = guest.job;
    let table = job.table("data")?;
    let scoring = Scoring::new(job.plugins, &**job.blobs(), job.model("model")?)?;
    let (model, run) = (scoring.model(), scoring.over(&table)?);
    let part = match table.split() {
        Some(split) if split.test > 0 => Some(Part::Test),
        Some(split) if split.valid > 0 => Some(Part::Valid),
        _ => None,
    };

    let sample =
        Sample { table: &table, part, label: label(&table, model)?, classes: model.classes.as_deref() };
    let options = Value::Object(job.invocation.options.clone()).to_string();
    let spread = job.spread(&table);
    let mut output = sample.measure(guest, &spread, &options, |block, rows| {
        run.rows(block, (rows.len() < table.block_rows(block)).then_some(rows))
    })?;
    output.artifact = Some(job.invocation.artifact("model", ArtifactKind::Model)?.clone());
    output.warnings.extend(run.warnings_among(&spread)?);
    output.on_training_rows = model.was_trained_on(&table, part);
    if output.on_training_rows {
        output
            .warnings
            .push("these metrics include rows that the model was trained on, so they flatter it".to_owned());
    }
    Ok(output)
}

fn label(table: &Table, model: &Model) -> Result<usize, Failure> {
    let trained_on = model.input.roles.label.as_deref().unwrap_or_default();
    find_name(trained_on, table.schema().names()).or(table.schema().label()).ok_or_else(|| {
        Failure::bad_input(format!(
            "the table has no label to compare with: the model predicts `{trained_on}`"
        ))
    })
}

pub(super) fn target(classes: Option<&[Scalar]>) -> Target {
    classes
        .map_or(Target::Values, |classes| Target::Classes(classes.iter().map(ToString::to_string).collect()))
}

impl Sample<'_> {
    /// Shows the metric `guest` what `predict` says of the chosen rows of each block. The metrics go to
    /// the guest's session, and all else into the output. In a gang, the others send their predictions to rank 0,
    /// and only it runs the guest.
    pub(super) fn measure(
        &self,
        guest: &Guest<'_>,
        spread: &Spread,
        options: &str,
        predict: impl Fn(usize, &[u32]) -> Result<Vec<f64>, Failure> + Sync,
    ) -> Result<Output, Failure> {
        let open =
            || Metric::open(&guest.plugin, &guest.session, &guest.access, options, &target(self.classes));
        let mut metric = spread.leads().then(open).transpose()?;
        let blocks = spread.blocks(self.table.blocks());
        let counts = self.score_all(guest, blocks, &predict, |scored| match &mut metric {
            Some(metric) => metric.observe(scored),
            None => spread.gang().map_or(Ok(()), |gang| send_scored(gang, &scored)),
        });
        let shares = spread.agree(counts)?;
        let Some(mut metric) = metric else { return Ok(Output::default()) };

        let counts = shares.iter().fold(Counts::default(), Counts::plus);
        if let Some(gang) = spread.gang() {
            let ticker = guest.job.ticker("gathering", counts.blocks - shares[0].blocks);
            for (from, share) in shares.iter().enumerate().skip(1) {
                for _ in 0..share.blocks {
                    metric.observe(receive_scored(gang, from)?)?;
                    ticker.tick();
                }
            }
        }
        let warnings = counts.check()?;
        let report = metric.finish()?.map(|mut details| {
            details.entry("version").or_insert(1.into());
            guest.job.blobs().put(Value::Object(details).to_string().as_bytes())
        });
        let json = json!({"rows": counts.measured, "part": self.part.map_or("all", Part::name)});
        Ok(Output { json: Some(json), report: report.transpose()?, warnings, ..Output::default() })
    }

    /// `observe` takes the blocks in order, so they are scored a few at a time.
    fn score_all(
        &self,
        guest: &Guest<'_>,
        blocks: Range<usize>,
        predict: &(impl Fn(usize, &[u32]) -> Result<Vec<f64>, Failure> + Sync),
        mut observe: impl FnMut(Scored) -> Result<(), Failure>,
    ) -> Result<Counts, Failure> {
        let ticker = guest.job.ticker("evaluating", blocks.len());
        let mut counts = Counts::default();
        for wave in blocks.collect::<Vec<_>>().chunks(8 * rayon::current_num_threads()) {
            let score = |block: &usize| self.score(*block, predict).inspect(|_| ticker.tick());
            for scored in wave.par_iter().with_max_len(1).map(score).collect::<Vec<_>>() {
                let (scored, more) = scored?;
                counts = counts.plus(&more);
                observe(scored)?;
            }
        }
        Ok(counts)
    }

    fn score(
        &self,
        block: usize,
        predict: &impl Fn(usize, &[u32]) -> Result<Vec<f64>, Failure>,
    ) -> Result<(Scored, Counts), Failure> {
        let mut rows: Vec<u32> = match self.part {
            Some(part) => part.rows(&self.table.parts(block)?),
            None => (0..self.table.block_rows(block) as u32).collect(),
        };
        let labels = self.table.read_column(block, self.label)?;
        let targets = match labels.null_count() == labels.len() {
            true => vec![f64::NAN; labels.len()],
            false => labels::targets(&labels, self.classes)?,
        };
        let mut counts = Counts { blocks: 1, ..Counts::default() };
        rows.retain(|row| {
            let target = targets[*row as usize];
            let unknown = self.classes.is_some() && target == UNKNOWN_CLASS;
            counts.unlabelled += usize::from(target.is_nan());
            counts.of_unknown_class += usize::from(unknown);
            !target.is_nan() && !unknown
        });
        counts.measured = rows.len();

        let mut predictions = if rows.is_empty() { Vec::new() } else { predict(block, &rows)? };
        if self.classes.is_some() && predictions.len() == rows.len() {
            predictions = predictions.into_iter().flat_map(|positive| [1.0 - positive, positive]).collect();
        }
        let labels = rows.iter().map(|row| targets[*row as usize]).collect();
        Ok((Scored { labels, predictions, weights: rows::weights(self.table, block, &rows)? }, counts))
    }
}

impl Counts {
    fn plus(self, more: &Self) -> Self {
        Self {
            blocks: self.blocks + more.blocks,
            measured: self.measured + more.measured,
            unlabelled: self.unlabelled + more.unlabelled,
            of_unknown_class: self.of_unknown_class + more.of_unknown_class,
        }
    }

    fn check(&self) -> Result<Vec<String>, Failure> {
        let total = self.measured + self.unlabelled + self.of_unknown_class;
        let left_out = [
            (self.unlabelled, "have no label"),
            (self.of_unknown_class, "are of a class that no training row had"),
        ];
        let reasons = left_out.into_iter().filter(|(rows, _)| *rows > 0);
        let reasons: Vec<String> =
            reasons.map(|(rows, why)| format!("{rows} of {total} rows {why}")).collect();
        if self.measured == 0 {
            let why =
                if reasons.is_empty() { "the table is empty".to_owned() } else { reasons.join(", and ") };
            return Err(Failure::bad_input(format!("there is nothing to evaluate on: {why}")));
        }
        Ok(reasons.into_iter().map(|reason| format!("{reason}, and were left out of the metrics")).collect())
    }
}
