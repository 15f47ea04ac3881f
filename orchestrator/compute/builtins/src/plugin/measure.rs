//! Showing a metric plugin a model's predictions for the rows that may judge it.

use millrace_contract::{Failure, Measurement, Options, Output};
use millrace_model::{LoadedPredictor, Model, plugins::guest_target};
use millrace_sandbox::Metric;
use millrace_sdk::{Scored, Target};
use millrace_table::{Part, Scalar, Spread, Table, arrays};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    embedded::METRICS,
    guest::Guest,
    messages::{receive_scored, send_scored},
    rows,
};
use crate::{
    job::Job,
    labels::{self, UNKNOWN_CLASS},
    seen::{self, SeenRows},
};

/// Stands for every class that the model does not have. It comes last, with a probability of 0.
const OTHER_CLASS: &str = "(other)";

/// Tells the built-in metrics that the last class is [`OTHER_CLASS`].
const HAS_OTHER_CLASS: &str = "$has_other_class";

/// From a block's number and some of its rows to a model's numbers for them.
pub(super) type Predict<'a> = &'a (dyn Fn(usize, &[u32]) -> Result<Vec<f64>, Failure> + Sync);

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
    pub seen_by: &'a str,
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

/// The rows of one block that are measured.
struct Measured {
    rows: Vec<u32>,
    targets: Vec<f64>,
    counts: Counts,
}

/// The built-in metrics of a new model on the validation rows of an encoded table, at one rank.
pub(crate) fn validate(
    job: &Job<'_>,
    table: &Table,
    model: &Model,
    seen: &SeenRows,
    predictor: &LoadedPredictor,
) -> Result<Output, Failure> {
    let metrics = Guest::embedded(job, &METRICS)?;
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
        let all = table.read(block, &features)?;
        let names = model.features.iter().map(|field| &*field.name);
        let columns = all.columns().iter().map(|all| arrays::take(all, rows));
        let batch = arrays::batch(names, columns.collect(), rows.len());
        predictor.predict(batch, &mut vec![0; features.len()])
    };
    let mut output = sample.measure(&metrics, &Spread::ALONE, Options::new(), model, &predict)?;
    metrics.session.report(&mut output);
    Ok(output)
}

impl Sample<'_> {
    /// Counts the rows of all ranks, and refuses too few.
    pub(super) fn count(&self, spread: &Spread) -> Result<Counts, Failure> {
        let blocks = spread.blocks(self.table.blocks()).into_par_iter();
        // Gathered first, so that of several bad rows the first is always named.
        let by_block: Vec<_> = blocks.map(|block| Ok(self.rows(block)?.counts)).collect();
        let own = by_block.into_iter().collect::<Result<_, _>>();
        let counts = Counts::sum(spread.agree(own.map(Counts::sum))?);
        let rows = match self.part {
            Some(Part::Test) => "test rows",
            Some(Part::Valid) => "validation rows",
            _ => "rows",
        };
        seen::require_enough_left(counts.measured, counts.seen, rows, self.seen_by)?;
        let why = match (counts.measured, counts.unlabelled) {
            (0, 0) => "the table is empty".to_owned(),
            (0, unlabelled) => format!("{unlabelled} of {unlabelled} rows have no label"),
            _ => return Ok(counts),
        };
        Err(Failure::bad_input(format!(
            "there is nothing to evaluate on: {why}"
        )))
    }

    /// Shows the metric `guest` what `predict` says for `model`. The metrics go to the guest's
    /// session, and all else into the output. In a gang, the others send their predictions to rank
    /// 0, and only it runs the guest.
    pub(super) fn measure(
        &self,
        guest: &Guest<'_>,
        spread: &Spread,
        options: Options,
        model: &Model,
        predict: Predict<'_>,
    ) -> Result<Output, Failure> {
        let counts = self.count(spread)?;
        if let Some(gang) = spread.gang().filter(|gang| gang.rank() > 0) {
            let send = |scored| send_scored(gang, &scored);
            spread.agree(self.score_own(guest.job, spread, &counts, predict, send))?;
            return Ok(Output::default());
        }

        let mut metric = self.open(guest, options, &counts)?;
        let observe = |scored| metric.observe(scored);
        let own = self.score_own(guest.job, spread, &counts, predict, observe);
        let blocks_by_rank = spread.agree(own)?;
        if let Some(gang) = spread.gang() {
            let elsewhere = self.table.blocks() - blocks_by_rank[0];
            let ticker = guest.job.ticker("gathering", elsewhere);
            for (rank, blocks) in blocks_by_rank.into_iter().enumerate().skip(1) {
                for _ in 0..blocks {
                    metric.observe(receive_scored(gang, rank)?)?;
                    ticker.tick();
                }
            }
        }

        let mut report = None;
        if let Some(mut details) = metric.finish()? {
            details.entry("version").or_insert(1.into());
            report = Some(
                guest
                    .job
                    .blobs()
                    .put(json!(details).to_string().as_bytes())?,
            );
        }
        let mut measured = Measurement {
            rows: counts.measured,
            part: self.part.map_or("all", Part::name).to_owned(),
            left_out: counts.seen,
            ..Measurement::default()
        };
        model.annotate(&mut measured);
        Ok(Output {
            json: Some(json!({"rows": measured.rows, "part": measured.part})),
            report,
            measured: Some(measured.into()),
            warnings: counts.warnings(),
            ..Output::default()
        })
    }

    fn open(
        &self,
        guest: &Guest<'_>,
        mut options: Options,
        counts: &Counts,
    ) -> Result<Metric, Failure> {
        let mut target = guest_target(self.classes);
        if let Target::Classes(names) = &mut target
            && counts.of_other_class > 0
        {
            names.push(OTHER_CLASS.to_owned());
            if guest.is_builtin() {
                options.insert(HAS_OTHER_CLASS.to_owned(), true.into());
            }
        }
        let options = json!(options).to_string();
        let Guest { plugin, access, .. } = guest;
        Metric::open(plugin, &guest.session, access, &options, &target)
    }

    /// Scores this rank's blocks, and returns how many there are. `observe` takes them in order, so
    /// they are scored a few at a time.
    fn score_own(
        &self,
        job: &Job<'_>,
        spread: &Spread,
        counts: &Counts,
        predict: Predict<'_>,
        mut observe: impl FnMut(Scored) -> Result<(), Failure>,
    ) -> Result<usize, Failure> {
        let blocks = Vec::from_iter(spread.blocks(self.table.blocks()));
        let ticker = job.ticker("evaluating", blocks.len());
        for wave in blocks.chunks(8 * rayon::current_num_threads()) {
            let scored: Vec<_> = (wave.par_iter().with_max_len(1))
                .map(|&block| self.score(block, counts.of_other_class > 0, predict))
                .inspect(|_| ticker.tick())
                .collect();
            for block in scored {
                observe(block?)?;
            }
        }
        Ok(blocks.len())
    }

    fn score(
        &self,
        block: usize,
        has_other_class: bool,
        predict: Predict<'_>,
    ) -> Result<Scored, Failure> {
        let Measured { rows, targets, .. } = self.rows(block)?;
        let mut predictions = Vec::new();
        if !rows.is_empty() {
            predictions = predict(block, &rows)?;
        }
        if let Some(classes) = self.classes {
            // A metric gets every class's probability, where a binary model gives one.
            if predictions.len() == rows.len() {
                let positives = predictions.into_iter();
                predictions = positives.flat_map(|yes| [1.0 - yes, yes]).collect();
            }
            if has_other_class {
                let rows = predictions.chunks(classes.len());
                predictions = rows.flat_map(|row| [row, &[0.0]].concat()).collect();
            }
        }
        Ok(Scored {
            labels: targets,
            predictions,
            weights: rows::weights(self.table, block, &rows)?,
        })
    }

    fn rows(&self, block: usize) -> Result<Measured, Failure> {
        let labels = self.table.read_column(block, self.label)?;
        // A column of nothing but nulls may have been given any type.
        let targets = if labels.null_count() == labels.len() {
            vec![f64::NAN; labels.len()]
        } else {
            labels::targets(&labels, self.classes)?
        };
        let mut measured = Measured {
            rows: Vec::new(),
            targets: Vec::new(),
            counts: Counts::default(),
        };
        let counts = &mut measured.counts;
        for (row, part) in self.table.parts(block)?.into_iter().enumerate() {
            let mut target = targets[row];
            if self.part.is_some_and(|wanted| wanted != part) {
                continue;
            } else if target.is_nan() {
                counts.unlabelled += 1;
            } else if self.seen.contains(block, row) {
                counts.seen += 1;
            } else {
                if let Some(classes) = self.classes
                    && target == UNKNOWN_CLASS
                {
                    target = classes.len() as f64;
                    counts.of_other_class += 1;
                }
                counts.measured += 1;
                measured.rows.push(row as u32);
                measured.targets.push(target);
            }
        }
        Ok(measured)
    }
}

impl Counts {
    fn sum(all: Vec<Self>) -> Self {
        Self {
            measured: all.iter().map(|some| some.measured).sum(),
            of_other_class: all.iter().map(|some| some.of_other_class).sum(),
            unlabelled: all.iter().map(|some| some.unlabelled).sum(),
            seen: all.iter().map(|some| some.seen).sum(),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let total = self.measured + self.unlabelled + self.seen;
        let mut warnings = Vec::new();
        if let rows @ 1.. = self.unlabelled {
            warnings.push(format!(
                "{rows} of {total} rows have no label, and were left out of the metrics"
            ));
        }
        if let rows @ 1.. = self.of_other_class {
            warnings.push(format!(
                "{rows} of {total} rows are of a class that no training row had, and count as wrong"
            ));
        }
        warnings
    }
}
