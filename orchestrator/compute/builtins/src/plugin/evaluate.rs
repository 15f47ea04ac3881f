//! A metric as a step. `evaluate` is this, with the built-in metrics.

use millrace_contract::{Comparison, Failure, FailureKind, Options, Output, implied};
use millrace_table::{Part, Spread, Table};
use serde_json::Value;

use super::{Guest, measure::Sample};
use crate::{
    labels,
    model::{Doubt, Model, Use},
    score::{Scoring, TableScoring},
    seen::{self, SeenRows},
};

const THRESHOLD: &str = "threshold";

struct Evaluation<'a> {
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
    let part = match table.split() {
        Some(split) if split.test > 0 && !chooses => Some(Part::Test),
        Some(split) if split.valid > 0 => Some(Part::Valid),
        Some(split) if split.test > 0 => {
            return Err(Failure::bad_input(
                "`pick_best` would choose on the test rows, since the split has no validation rows; give it some",
            ));
        }
        _ => None,
    };
    let evaluation = Evaluation {
        guest,
        spread: job.spread(&table),
        table,
        part,
        chooses,
        options,
    };
    match job.invocation.input(implied::CANDIDATE) {
        None => evaluation.judge(),
        Some(_) => evaluation.compare(),
    }
}

impl Evaluation<'_> {
    /// Measures the model, and passes it on as it was measured.
    fn judge(&self) -> Result<Output, Failure> {
        let job = self.guest.job;
        let scoring = self.load("model")?;
        let (model, run) = (scoring.model(), scoring.over(&self.table)?);
        let doubt = model.doubt(&self.table, self.part);
        if doubt == Some(Doubt::Learnt) {
            return Err(seen::learnt_without_record());
        }
        let seen = self.seen_by(&[model])?;
        let mut output = self.measure(
            self.guest,
            &self.sample(model, &seen, "the model")?,
            model,
            &run,
        )?;
        output.warnings.extend(run.warnings_among(&self.spread)?);
        let Some(measured) = &mut output.measured else {
            return Ok(output);
        };
        measured.unchecked = doubt.is_some();

        let mut passed_on = model.clone();
        if self.chooses {
            // A gate may come before `pick_best`, and early stopping may have used these rows already.
            measured.chose = self.part == Some(Part::Valid) && self.came_chosen();
            seen::record_choice(&**job.blobs(), &mut passed_on, &self.table, self.part)?;
        }
        let given = job.model("model")?;
        output.artifact = match passed_on.seen == given.seen && passed_on.cut() == given.cut() {
            true => job
                .invocation
                .input("model")
                .and_then(|input| input.artifact.clone()),
            false => Some(passed_on.save(&**job.blobs())?),
        };
        Ok(output)
    }

    /// Measures a gate's baseline, which is at the port `model`, beside the gate's candidate.
    fn compare(&self) -> Result<Output, Failure> {
        let (candidate, baseline) = (self.load(implied::CANDIDATE)?, self.load("model")?);
        let mut comparison = Comparison {
            baseline: self.baseline_name(),
            unchecked: baseline.model().doubt(&self.table, self.part).is_some(),
            ..Comparison::default()
        };
        let (seen, their_run) = match self.common_ground(candidate.model(), &baseline) {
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
        let sample = self.sample(candidate.model(), &seen, "one of the two")?;

        let for_candidate = self.guest.another()?;
        let mut own = self.measure(
            &for_candidate,
            &sample,
            candidate.model(),
            &candidate.over(&self.table)?,
        )?;
        for_candidate.session.report(&mut own);
        let mut output = self.measure(self.guest, &sample, baseline.model(), &their_run)?;
        self.guest.session.report(&mut output);
        output
            .warnings
            .extend(their_run.warnings_among(&self.spread)?);
        let Some(measured) = &mut output.measured else {
            return Ok(output);
        };

        measured.unchecked = comparison.unchecked;
        (comparison.rows, comparison.left_out) = (measured.rows, measured.left_out);
        (comparison.own, comparison.theirs) = (own.metrics, output.metrics.clone());
        output.comparison = Some(comparison.into());
        output.artifact = self
            .guest
            .job
            .invocation
            .input("model")
            .and_then(|input| input.artifact.clone());
        Ok(output)
    }

    /// The rows that either model has seen, and the baseline's way to score the others. Every rank fails alike.
    fn common_ground<'s>(
        &'s self,
        candidate: &Model,
        baseline: &'s Scoring,
    ) -> Result<(SeenRows, TableScoring<'s>), Failure> {
        require_same_classes(candidate, baseline.model())?;
        let run = baseline.over(&self.table)?;
        let seen = self.seen_by(&[candidate, baseline.model()])?;
        self.sample(candidate, &seen, "one of the two")?
            .survey(&self.spread)?;
        Ok((seen, run))
    }

    /// The model at `port`, with the step's threshold.
    fn load(&self, port: &str) -> Result<Scoring, Failure> {
        let job = self.guest.job;
        let mut model = job.model_as_chosen(port)?;
        if self.guest.embedded.is_some() && model.cut().is_some() {
            model.threshold = self
                .options
                .get(THRESHOLD)
                .and_then(Value::as_f64)
                .or(model.threshold);
        }
        Scoring::after(self.table.commands(), job.plugins, &**job.blobs(), model)
    }

    fn came_chosen(&self) -> bool {
        self.guest
            .job
            .invocation
            .input("model")
            .is_some_and(|input| input.chose())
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
            seen.add(
                &**self.guest.job.blobs(),
                model,
                uses,
                &self.table,
                self.part,
            )?;
        }
        Ok(seen)
    }

    fn sample<'s>(
        &'s self,
        model: &'s Model,
        seen: &'s SeenRows,
        seer: &'s str,
    ) -> Result<Sample<'s>, Failure> {
        let label = seen::label_for(model, &self.table).ok_or_else(|| {
            let predicted = model.input.roles.label.as_deref().unwrap_or_default();
            Failure::bad_input(format!(
                "the table has no label to compare with: the model predicts `{predicted}`"
            ))
        })?;
        Ok(Sample {
            table: &self.table,
            part: self.part,
            label,
            classes: model.classes.as_deref(),
            seen,
            seer,
        })
    }

    fn measure(
        &self,
        guest: &Guest<'_>,
        sample: &Sample<'_>,
        model: &Model,
        run: &TableScoring<'_>,
    ) -> Result<Output, Failure> {
        let mut options = self.options.clone();
        if let Some(threshold) = model.threshold.filter(|_| guest.embedded.is_some()) {
            options.insert(THRESHOLD.to_owned(), threshold.into());
        }
        let mut output = sample.measure(guest, &self.spread, options, |block, rows| {
            run.rows(
                block,
                (rows.len() < self.table.block_rows(block)).then_some(rows),
            )
        })?;
        output.measured = output
            .measured
            .map(|measured| model.measurement(*measured).into());
        Ok(output)
    }

    fn baseline_name(&self) -> String {
        let loaded = self
            .guest
            .job
            .invocation
            .input("model")
            .and_then(|input| input.json.as_ref());
        let name = |json: &Value| {
            Some(format!(
                "{}@{}",
                json.get("name")?.as_str()?,
                json.get("version")?
            ))
        };
        loaded
            .and_then(name)
            .unwrap_or_else(|| "the baseline".to_owned())
    }
}

/// Otherwise the figures would not be alike, and programs that read the predictions would get other answers.
fn require_same_classes(candidate: &Model, baseline: &Model) -> Result<(), Failure> {
    let predicts = |model: &Model| match (&model.classes, model.cut()) {
        (None, _) => "a quantity".to_owned(),
        (Some(classes), Some(_)) => format!(
            "`{}` as positive and `{}` as negative",
            classes[1], classes[0]
        ),
        (Some(classes), None) => format!("{} classes ({})", classes.len(), labels::list(classes)),
    };
    let spelt =
        |model: &Model| Vec::from_iter(model.classes.iter().flatten().map(ToString::to_string));
    if candidate.classes == baseline.classes || spelt(candidate) == spelt(baseline) {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "it predicts {}, but this model {}",
        predicts(baseline),
        predicts(candidate)
    )))
}
