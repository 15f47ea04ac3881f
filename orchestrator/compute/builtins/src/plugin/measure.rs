//! Showing a metric plugin a model's predictions for the rows that may judge it.

use std::ops::Range;

use millrace_contract::{Failure, Measurement, Options, Output};
use millrace_sandbox::Metric;
use millrace_sdk::{Scored, Target};
use millrace_table::{Column, Part, Scalar, Spread, Table};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Guest,
    embedded::METRICS,
    rows,
    spread::{receive_scored, send_scored},
};
use crate::{
    labels::{self, UNKNOWN_CLASS},
    score::Predictor,
    seen::{self, SeenRows},
    step::Job,
};

/// Stands for every class that the model does not have. It comes last, and has a probability of 0.
const OTHER_CLASS: &str = "(other)";

/// Tells the built-in metrics that the last class is [`OTHER_CLASS`].
const HAS_OTHER_CLASS: &str = "$has_other_class";

/// The rows to take a metric on.
pub(super) struct Sample<'a> {
    pub table: &'a Table,
    /// `None` for all rows.
    pub part: Option<Part>,
    pub label: usize,
    pub classes: Option<&'a [Scalar]>,
    /// These are left out.
    pub seen: &'a SeenRows,
    /// Who has seen them, for messages.
    pub seer: &'a str,
}

/// How many rows can be measured, and how many cannot.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Counts {
    measured: u64,
    /// Among the measured.
    of_other_class: u64,
    unlabelled: u64,
    seen: u64,
}

/// The built-in metrics of a trainer's result on the validation rows, at one rank.
pub(crate) fn validate(
    job: &Job<'_>,
    table: &Table,
    classes: Option<&[Scalar]>,
    seen: &SeenRows,
    predictor: &dyn Predictor,
) -> Result<Output, Failure> {
    let (metrics, features) = (Guest::embedded(job, &METRICS)?, table.schema().features());
    let label = labels::column(table)?;
    let sample = Sample {
        table,
        part: Some(Part::Valid),
        label,
        classes,
        seen,
        seer: "the model",
    };
    let mut output = sample.measure(&metrics, &Spread::ALONE, Options::new(), |block, rows| {
        let columns: Vec<Column> = table
            .read(block, &features)?
            .iter()
            .map(|column| column.take(rows))
            .collect();
        predictor.predict(&columns, rows.len(), &mut vec![0; features.len()])
    })?;
    metrics.session.report(&mut output);
    Ok(output)
}

pub(super) fn target(classes: Option<&[Scalar]>) -> Target {
    classes.map_or(Target::Values, |classes| {
        Target::Classes(classes.iter().map(ToString::to_string).collect())
    })
}

impl Sample<'_> {
    /// Counts the rows of all ranks, and refuses too few.
    pub(super) fn survey(&self, spread: &Spread) -> Result<Counts, Failure> {
        let of_blocks: Vec<_> = spread
            .blocks(self.table.blocks())
            .into_par_iter()
            .map(|block| self.rows(block))
            .collect();
        let own = of_blocks
            .into_iter()
            .try_fold(Counts::default(), |all, more| Ok(all.plus(more?.2)));
        let counts = spread
            .agree(own)?
            .into_iter()
            .fold(Counts::default(), Counts::plus);
        let rows = match self.part {
            Some(Part::Test) => "test rows",
            Some(Part::Valid) => "validation rows",
            _ => "rows",
        };
        seen::require_enough_left(counts.measured, counts.seen, rows, self.seer)?;
        let why = match (counts.measured, counts.unlabelled) {
            (0, 0) => "the table is empty".to_owned(),
            (0, unlabelled) => format!("{unlabelled} of {unlabelled} rows have no label"),
            _ => return Ok(counts),
        };
        Err(Failure::bad_input(format!(
            "there is nothing to evaluate on: {why}"
        )))
    }

    /// Shows the metric `guest` what `predict` says of the chosen rows of each block. The metrics go to
    /// the guest's session, and all else into the output. In a gang, the others send their predictions to rank 0,
    /// and only it runs the guest.
    pub(super) fn measure(
        &self,
        guest: &Guest<'_>,
        spread: &Spread,
        mut options: Options,
        predict: impl Fn(usize, &[u32]) -> Result<Vec<f64>, Failure> + Sync,
    ) -> Result<Output, Failure> {
        let counts = self.survey(spread)?;
        let (mut target, has_other_class) = (target(self.classes), counts.of_other_class > 0);
        if let (Target::Classes(names), true) = (&mut target, has_other_class) {
            names.push(OTHER_CLASS.to_owned());
            options.extend(
                guest
                    .embedded
                    .map(|_| (HAS_OTHER_CLASS.to_owned(), true.into())),
            );
        }
        let options = Value::Object(options).to_string();
        let open = || {
            Metric::open(
                &guest.plugin,
                &guest.session,
                &guest.access,
                &options,
                &target,
            )
        };
        let mut metric = spread.leads().then(open).transpose()?;

        let blocks = spread.blocks(self.table.blocks());
        let score = |block| self.score(block, has_other_class, &predict);
        let scored = in_order(guest, blocks.clone(), score, |scored| match &mut metric {
            Some(metric) => metric.observe(scored),
            None => spread
                .gang()
                .map_or(Ok(()), |gang| send_scored(gang, &scored)),
        });
        let shares = spread.agree(scored.map(|()| blocks.len()))?;
        let Some(mut metric) = metric else {
            return Ok(Output::default());
        };
        if let Some(gang) = spread.gang() {
            let ticker = guest
                .job
                .ticker("gathering", self.table.blocks() - blocks.len());
            for (from, blocks) in shares.into_iter().enumerate().skip(1) {
                for _ in 0..blocks {
                    metric.observe(receive_scored(gang, from)?)?;
                    ticker.tick();
                }
            }
        }

        let report = metric.finish()?.map(|mut details| {
            details.entry("version").or_insert(1.into());
            guest
                .job
                .blobs()
                .put(Value::Object(details).to_string().as_bytes())
        });
        let (rows, part) = (
            counts.measured,
            self.part.map_or("all", Part::name).to_owned(),
        );
        Ok(Output {
            json: Some(json!({"rows": rows, "part": part})),
            report: report.transpose()?,
            measured: Some(
                Measurement {
                    rows,
                    part,
                    left_out: counts.seen,
                    ..Measurement::default()
                }
                .into(),
            ),
            warnings: counts.warnings(),
            ..Output::default()
        })
    }

    /// The rows of a block that are measured, with their targets.
    fn rows(&self, block: usize) -> Result<(Vec<u32>, Vec<f64>, Counts), Failure> {
        let mut rows: Vec<u32> = match self.part {
            Some(part) => part.rows(&self.table.parts(block)?),
            None => (0..self.table.block_rows(block) as u32).collect(),
        };
        let labels = self.table.read_column(block, self.label)?;
        let targets = match labels.null_count() == labels.len() {
            true => vec![f64::NAN; labels.len()],
            false => labels::targets(&labels, self.classes)?,
        };
        let offered = rows.len();
        rows.retain(|&row| !targets[row as usize].is_nan());
        let labelled = rows.len();
        rows.retain(|&row| !self.seen.contains(block, row as usize));

        let mut targets: Vec<f64> = rows.iter().map(|&row| targets[row as usize]).collect();
        let mut counts = Counts {
            measured: rows.len() as u64,
            of_other_class: 0,
            unlabelled: (offered - labelled) as u64,
            seen: (labelled - rows.len()) as u64,
        };
        if let Some(classes) = self.classes {
            for target in targets
                .iter_mut()
                .filter(|target| **target == UNKNOWN_CLASS)
            {
                *target = classes.len() as f64;
                counts.of_other_class += 1;
            }
        }
        Ok((rows, targets, counts))
    }

    fn score(
        &self,
        block: usize,
        has_other_class: bool,
        predict: &impl Fn(usize, &[u32]) -> Result<Vec<f64>, Failure>,
    ) -> Result<Scored, Failure> {
        let (rows, labels, _) = self.rows(block)?;
        let mut predictions = if rows.is_empty() {
            Vec::new()
        } else {
            predict(block, &rows)?
        };
        if self.classes.is_some() && predictions.len() == rows.len() {
            predictions = predictions
                .into_iter()
                .flat_map(|positive| [1.0 - positive, positive])
                .collect();
        }
        if let Some(classes) = self.classes.filter(|_| has_other_class) {
            predictions = predictions
                .chunks(classes.len())
                .flat_map(|row| [row, &[0.0]].concat())
                .collect();
        }
        Ok(Scored {
            labels,
            predictions,
            weights: rows::weights(self.table, block, &rows)?,
        })
    }
}

/// `observe` takes the blocks in order, so they are scored a few at a time.
fn in_order(
    guest: &Guest<'_>,
    blocks: Range<usize>,
    score: impl Fn(usize) -> Result<Scored, Failure> + Sync,
    mut observe: impl FnMut(Scored) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let ticker = guest.job.ticker("evaluating", blocks.len());
    for wave in blocks
        .collect::<Vec<_>>()
        .chunks(8 * rayon::current_num_threads())
    {
        let score = |block: &usize| score(*block).inspect(|_| ticker.tick());
        for scored in wave
            .par_iter()
            .with_max_len(1)
            .map(score)
            .collect::<Vec<_>>()
        {
            observe(scored?)?;
        }
    }
    Ok(())
}

impl Counts {
    fn plus(self, more: Self) -> Self {
        Self {
            measured: self.measured + more.measured,
            of_other_class: self.of_other_class + more.of_other_class,
            unlabelled: self.unlabelled + more.unlabelled,
            seen: self.seen + more.seen,
        }
    }

    fn warnings(&self) -> Vec<String> {
        let total = self.measured + self.unlabelled + self.seen;
        let notable = [
            (
                self.unlabelled,
                "have no label, and were left out of the metrics",
            ),
            (
                self.of_other_class,
                "are of a class that no training row had, and count as wrong",
            ),
        ];
        let notable = notable.into_iter().filter(|(rows, _)| *rows > 0);
        notable
            .map(|(rows, what)| format!("{rows} of {total} rows {what}"))
            .collect()
    }
}
