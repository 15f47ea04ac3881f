//! A metric as a step. `evaluate` is this, with the built-in metrics.

use millrace_contract::{Artifact, Comparison, Failure, FailureKind, Options, Output, implied};
use millrace_model::{Doubt, Model, Scorer, TableScorer, Use};
use millrace_table::{Part, Scalar, Spread, Table};
use serde_json::Value;

use super::{guest::Guest, measure::Sample};
use crate::{
    job::Job,
    labels,
    seen::{self, SeenRows},
};

const THRESHOLD: &str = "threshold";
const EITHER_MODEL: &str = "one of the two";

struct Evaluation<'a> {
    job: &'a Job<'a>,
    guest: &'a Guest<'a>,
    /// Raw rows.
    table: Table,
    /// `None` for all rows.
    part: Option<Part>,
    /// The figures go to `pick_best`.
    chooses: bool,
    /// Those for the plugin.
    options: Options,
    spread: Spread,
}

pub(super) fn run(guest: &Guest<'_>) -> Result<Output, Failure> {
    let job = guest.job;
    let table = seen::raw_rows(&job.table("data")?)?;
    let mut options = job.invocation.options.clone();
    let chooses = options.remove(implied::CHOOSES).is_some();
    let evaluation = Evaluation {
        job,
        guest,
        part: part_to_measure(&table, chooses)?,
        spread: job.spread(&table),
        table,
        chooses,
        options,
    };
    match job.input(implied::CANDIDATE) {
        None => evaluation.judge(),
        Some(_) => evaluation.compare(),
    }
}

fn part_to_measure(table: &Table, chooses: bool) -> Result<Option<Part>, Failure> {
    match table.split() {
        Some(split) if split.test > 0 && !chooses => Ok(Some(Part::Test)),
        Some(split) if split.valid > 0 => Ok(Some(Part::Valid)),
        Some(split) if split.test > 0 => Err(Failure::bad_input(
            "`pick_best` would choose on the test rows, since the split has no validation rows; \
             give it some",
        )),
        _ => Ok(None),
    }
}

impl Evaluation<'_> {
    /// Measures the model, and passes it on as it was measured.
    fn judge(&self) -> Result<Output, Failure> {
        let loaded = self.load("model")?;
        let model = loaded.model();
        let scorer = loaded.over(&self.table)?;
        let doubt = model.doubt(&self.table, self.part);
        if doubt == Some(Doubt::Learnt) {
            return Err(seen::learnt_without_record());
        }
        let seen = self.seen_by(&[model])?;
        let sample = self.sample(model, &seen, "the model")?;
        let mut output = self.measure(self.guest, &sample, model, &scorer)?;
        output.warnings.extend(scorer.warnings(&self.spread)?);
        // Only rank 0 has figures.
        if let Some(measured) = &mut output.measured {
            measured.unchecked = doubt.is_some();
            // A gate may come before `pick_best`, and early stopping may have used these rows.
            let came_chosen = self.job.input("model").is_some_and(Output::chose);
            measured.chose = self.chooses && self.part == Some(Part::Valid) && came_chosen;
            output.artifact = self.pass_on(model.clone())?;
        }
        Ok(output)
    }

    /// The model, which from now on knows its threshold and any rows that are about to choose it.
    fn pass_on(&self, mut model: Model) -> Result<Option<Artifact>, Failure> {
        if self.chooses {
            seen::record_choice(self.job.blobs(), &mut model, &self.table, self.part)?;
        }
        let given = self.job.model("model")?;
        if model.history == given.history && model.positive() == given.positive() {
            return Ok(self.given_artifact());
        }
        model.save(self.job.blobs()).map(Some)
    }

    /// Measures a gate's baseline, which is at the port `model`, beside the gate's candidate.
    fn compare(&self) -> Result<Output, Failure> {
        let candidate = self.load(implied::CANDIDATE)?;
        let baseline = self.load("model")?;
        let mut comparison = Comparison {
            baseline: self.baseline_name().unwrap_or("the baseline".to_owned()),
            unchecked: baseline.model().doubt(&self.table, self.part).is_some(),
            ..Comparison::default()
        };
        let (seen, baseline_scorer) = match self.common_ground(candidate.model(), &baseline) {
            Ok(ground) => ground,
            Err(failure) if failure.kind == FailureKind::BadInput => {
                comparison.obstacle = Some(failure.message);
                return Ok(Output {
                    comparison: Some(comparison.into()),
                    ..Output::default()
                });
            }
            Err(failure) => return Err(failure),
        };
        let sample = self.sample(candidate.model(), &seen, EITHER_MODEL)?;

        let second_guest = self.guest.another()?;
        let scorer = candidate.over(&self.table)?;
        let mut own = self.measure(&second_guest, &sample, candidate.model(), &scorer)?;
        second_guest.session.report(&mut own);

        let mut output = self.measure(self.guest, &sample, baseline.model(), &baseline_scorer)?;
        self.guest.session.report(&mut output);
        let drift = baseline_scorer.warnings(&self.spread)?;
        output.warnings.extend(drift);
        // Only rank 0 has figures.
        if let Some(measured) = &mut output.measured {
            measured.unchecked = comparison.unchecked;
            comparison.rows = measured.rows;
            comparison.left_out = measured.left_out;
            comparison.own = own.metrics;
            comparison.theirs = output.metrics.clone();
            output.comparison = Some(comparison.into());
            output.artifact = self.given_artifact();
        }
        Ok(output)
    }

    /// The rows that either model has seen, and the baseline's way to score the others. Every rank
    /// fails alike.
    fn common_ground<'s>(
        &'s self,
        candidate: &Model,
        baseline: &'s Scorer,
    ) -> Result<(SeenRows, TableScorer<'s>), Failure> {
        require_same_classes(candidate, baseline.model())?;
        let scorer = baseline.over(&self.table)?;
        let seen = self.seen_by(&[candidate, baseline.model()])?;
        let sample = self.sample(candidate, &seen, EITHER_MODEL)?;
        sample.count(&self.spread)?;
        Ok((seen, scorer))
    }

    /// The model at `port`, with the step's threshold.
    fn load(&self, port: &str) -> Result<Scorer, Failure> {
        let mut model = self.job.model_as_chosen(port)?;
        if self.guest.is_builtin() && model.positive().is_some() {
            let given = self.options.get(THRESHOLD).and_then(Value::as_f64);
            model.threshold = given.or(model.threshold);
        }
        self.job.scorer(model, &self.table)
    }

    fn seen_by(&self, models: &[&Model]) -> Result<SeenRows, Failure> {
        // Rows that have chosen once may choose again.
        let uses: &[Use] = if self.chooses {
            &[Use::Learnt]
        } else {
            &[Use::Learnt, Use::Chose]
        };
        let mut seen = SeenRows::none(&self.table, self.spread.blocks(self.table.blocks()));
        for model in models {
            seen.add(self.job.blobs(), model, uses, &self.table, self.part)?;
        }
        Ok(seen)
    }

    fn sample<'s>(
        &'s self,
        model: &'s Model,
        seen: &'s SeenRows,
        seen_by: &'s str,
    ) -> Result<Sample<'s>, Failure> {
        let Some(label) = model.label_in(self.table.schema()) else {
            let predicted = model.input.roles.label.as_deref().unwrap_or_default();
            return Err(Failure::bad_input(format!(
                "the table has no label to compare with: the model predicts `{predicted}`"
            )));
        };
        Ok(Sample {
            table: &self.table,
            part: self.part,
            label,
            classes: model.classes.as_deref(),
            seen,
            seen_by,
        })
    }

    fn measure(
        &self,
        guest: &Guest<'_>,
        sample: &Sample<'_>,
        model: &Model,
        scorer: &TableScorer<'_>,
    ) -> Result<Output, Failure> {
        let mut options = self.options.clone();
        if let Some(threshold) = model.threshold
            && guest.is_builtin()
        {
            options.insert(THRESHOLD.to_owned(), threshold.into());
        }
        sample.measure(guest, &self.spread, options, model, &|block, rows| {
            let is_whole = rows.len() == self.table.block_rows(block);
            scorer.predict(block, if is_whole { None } else { Some(rows) })
        })
    }

    fn given_artifact(&self) -> Option<Artifact> {
        self.job.input("model")?.artifact.clone()
    }

    /// As `load_model` gives it.
    fn baseline_name(&self) -> Option<String> {
        let loaded = self.job.input("model")?.json.as_ref()?;
        let name = loaded.get("name")?.as_str()?;
        Some(format!("{name}@{}", loaded.get("version")?))
    }
}

/// Otherwise the figures would not be alike, and programs that read the predictions would get other
/// answers.
fn require_same_classes(candidate: &Model, baseline: &Model) -> Result<(), Failure> {
    if candidate.classes == baseline.classes || class_names(candidate) == class_names(baseline) {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "it predicts {}, but this model {}",
        what_is_predicted(baseline),
        what_is_predicted(candidate)
    )))
}

fn class_names(model: &Model) -> Vec<String> {
    let classes = model.classes.iter().flatten();
    classes.map(Scalar::to_string).collect()
}

fn what_is_predicted(model: &Model) -> String {
    match model.classes.as_deref() {
        None => "a quantity".to_owned(),
        Some([no, yes]) => format!("`{yes}` as positive and `{no}` as negative"),
        Some(classes) => format!("{} classes ({})", classes.len(), labels::list(classes)),
    }
}
