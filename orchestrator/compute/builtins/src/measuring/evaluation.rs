//! What every metric step does: it finds the rows that may judge a model, and passes the model on.

use std::collections::BTreeMap;

use millrace_contract::{
    Artifact, Comparison, Difference, Failure, FailureKind, Measurement, Metrics, Options, Output,
    implied,
};
use millrace_model::{Doubt, Model, Objective, Scorer, TableScorer, Use};
use millrace_table::{Part, Scalar, Spread, Table};
use serde_json::json;

use super::{
    predictions::{Predict, Predictions},
    sample::Sample,
};
use crate::{
    folds::OutOfFold,
    job::Job,
    labels,
    seen::{self, SeenRows},
};

pub(crate) const NO_ROWS_TO_CHOOSE: &str =
    "choosing `threshold` takes validation rows, and test rows to judge it on";
pub(crate) const SPLIT_IN_THREE: &str = "give this step a table from a `split` that has both";

pub(crate) struct Evaluation<'a> {
    job: &'a Job<'a>,
    /// Raw rows.
    table: Table,
    /// If the model was cross-validated on this table. Its rows are then the validation rows.
    out_of_fold: Option<OutOfFold>,
    /// `None` for all rows.
    part: Option<Part>,
    spread: Spread,
    /// The figures go to `pick_best`.
    pub chooses: bool,
    /// Those that the user gave.
    pub options: Options,
}

/// What a metric makes of a gate's candidate and its baseline.
#[derive(Default)]
pub(crate) struct Pair {
    pub own: Metrics,
    pub theirs: Output,
    pub differences: BTreeMap<String, Difference>,
}

/// The rows of a part, without those that some models have seen.
struct Unseen {
    part: Option<Part>,
    seen: SeenRows,
    /// Who has seen the others, for messages.
    seen_by: &'static str,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(job: &'a Job<'a>) -> Result<Self, Failure> {
        let mut table = seen::raw_rows(&job.table("data")?)?;
        let out_of_fold = OutOfFold::load(job, &table)?;
        if let Some(predicted) = &out_of_fold {
            table = predicted.as_validation_rows(&table)?;
        }
        let mut options = job.invocation.options.clone();
        let chooses = options.remove(implied::CHOOSES).is_some();
        Ok(Self {
            job,
            part: part_to_measure(&table, chooses)?,
            spread: job.spread(&table),
            table,
            out_of_fold,
            chooses,
            options,
        })
    }

    /// The model at the port `model`, with `threshold` if it is binary.
    pub(crate) fn load(&self, threshold: Option<f64>) -> Result<Scorer, Failure> {
        let mut model = self.job.model_as_chosen("model")?;
        if model.positive().is_some() {
            model.threshold = threshold.or(model.threshold);
        }
        self.job.scorer(model, &self.table)
    }

    /// If the step measures a gate's baseline: the gate's own model, as its metric passed it on.
    pub(crate) fn load_candidate(&self) -> Result<Option<Scorer>, Failure> {
        if self.job.input(implied::CANDIDATE).is_none() {
            return Ok(None);
        }
        let model = self.job.model_as_chosen(implied::CANDIDATE)?;
        self.job.scorer(model, &self.table).map(Some)
    }

    /// Has the validation rows decide something about `model`, which `loaded` predicts for. The
    /// model then remembers them, so that they never judge it.
    pub(crate) fn choose<T>(
        &self,
        loaded: &Scorer,
        model: &mut Model,
        decide: impl FnOnce(&Predictions<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let split = self.table.split().unwrap_or_default();
        if split.valid == 0 || (split.test == 0 && !self.chooses) {
            return Err(Failure::bad_input(format!(
                "{NO_ROWS_TO_CHOOSE}; {SPLIT_IN_THREE}"
            )));
        }
        let part = Some(Part::Valid);
        if model.doubt(&self.table, part) == Some(Doubt::Learnt) {
            return Err(seen::learnt_without_record());
        }
        let scorer = loaded.over(&self.table)?;
        let rows = self.unseen(&[&*model], part, true)?;
        let decision = decide(&self.predictions(model, &scorer, &rows)?)?;
        self.record_choice(model, part)?;
        Ok(decision)
    }

    /// Measures `model`, which `loaded` predicts for, and passes it on as it was measured.
    pub(crate) fn judge(
        &self,
        loaded: &Scorer,
        model: &Model,
        measure: impl FnOnce(&Predictions<'_>) -> Result<Output, Failure>,
    ) -> Result<Output, Failure> {
        let scorer = loaded.over(&self.table)?;
        let doubt = model.doubt(&self.table, self.part);
        if doubt == Some(Doubt::Learnt) {
            return Err(seen::learnt_without_record());
        }
        let rows = self.unseen(&[model], self.part, self.chooses)?;
        let mut output = measure(&self.predictions(model, &scorer, &rows)?)?;
        output.warnings.extend(scorer.warnings(&self.spread)?);
        // Only rank 0 has figures.
        if let Some(measured) = &mut output.measured {
            measured.unchecked = doubt.is_some();
            // A gate may come before `pick_best`, and early stopping may have used these rows.
            let came_chosen = self.job.input("model").is_some_and(Output::chose);
            measured.chose = self.chooses && self.part == Some(Part::Valid) && came_chosen;
            if self.out_of_fold_in(self.part).is_some() {
                Measurement::OUT_OF_FOLD.clone_into(&mut measured.part);
                output.json = Some(json!({"rows": measured.rows, "part": measured.part}));
            }
            output.artifact = self.pass_on(model.clone())?;
            output.out_of_fold = self
                .job
                .input("model")
                .and_then(|it| it.out_of_fold.clone());
        }
        Ok(output)
    }

    /// Measures a gate's baseline beside the gate's candidate. `measure` gets the candidate first.
    pub(crate) fn compare(
        &self,
        candidate: &Scorer,
        baseline: &Scorer,
        measure: impl FnOnce(&Predictions<'_>, &Predictions<'_>) -> Result<Pair, Failure>,
    ) -> Result<Output, Failure> {
        let mut comparison = Comparison {
            baseline: self.baseline_name().unwrap_or("the baseline".to_owned()),
            unchecked: baseline.model().doubt(&self.table, self.part).is_some(),
            ..Comparison::default()
        };
        let (rows, baseline_scorer) = match self.common_ground(candidate.model(), baseline) {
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
        let scorer = candidate.over(&self.table)?;
        let own = self.predictions(candidate.model(), &scorer, &rows)?;
        // Both are held against the candidate's label.
        let theirs = Predictions::new(
            self.job,
            &self.spread,
            baseline.model(),
            own.sample,
            self.predict(&baseline_scorer),
        )?;
        let pair = measure(&own, &theirs)?;

        let mut output = pair.theirs;
        let drift = baseline_scorer.warnings(&self.spread)?;
        output.warnings.extend(drift);
        // Only rank 0 has figures.
        if let Some(measured) = &mut output.measured {
            measured.unchecked = comparison.unchecked;
            comparison.rows = measured.rows;
            comparison.left_out = measured.left_out;
            comparison.own = pair.own;
            comparison.theirs = output.metrics.clone();
            comparison.differences = pair.differences;
            output.comparison = Some(comparison.into());
            output.artifact = self.given_artifact();
        }
        Ok(output)
    }

    /// The rows that neither model has seen, and the baseline's way to score them. Every rank fails
    /// alike.
    fn common_ground<'s>(
        &'s self,
        candidate: &Model,
        baseline: &'s Scorer,
    ) -> Result<(Unseen, TableScorer<'s>), Failure> {
        require_same_target(candidate, baseline.model())?;
        let scorer = baseline.over(&self.table)?;
        let rows = self.unseen(&[candidate, baseline.model()], self.part, self.chooses)?;
        self.sample(candidate, &rows)?.count(&self.spread)?;
        Ok((rows, scorer))
    }

    /// The model, which from now on knows its threshold and any rows that are about to choose it.
    fn pass_on(&self, mut model: Model) -> Result<Option<Artifact>, Failure> {
        if self.chooses {
            self.record_choice(&mut model, self.part)?;
        }
        let given = self.job.model("model")?;
        if model.history == given.history && model.positive() == given.positive() {
            return Ok(self.given_artifact());
        }
        model.save(self.job.blobs()).map(Some)
    }

    fn record_choice(&self, model: &mut Model, part: Option<Part>) -> Result<(), Failure> {
        if self.out_of_fold_in(part).is_some() {
            // It has a record of its folds already.
            model.history.mark_picked();
            return Ok(());
        }
        seen::record_choice(self.job.blobs(), model, &self.table, part)
    }

    /// The predictions that stand for the model's own in this part.
    fn out_of_fold_in(&self, part: Option<Part>) -> Option<&OutOfFold> {
        let predicted = self.out_of_fold.as_ref();
        predicted.filter(|_| part == Some(Part::Valid))
    }

    fn unseen(
        &self,
        models: &[&Model],
        part: Option<Part>,
        is_to_choose: bool,
    ) -> Result<Unseen, Failure> {
        let mut uses = Vec::new();
        // A fold is predicted by a model that has not learnt from it.
        if self.out_of_fold_in(part).is_none() {
            uses.push(Use::Learnt);
        }
        // Rows that have chosen once may choose again.
        if !is_to_choose {
            uses.push(Use::Chose);
        }
        let mut seen = SeenRows::none(&self.table, self.spread.blocks(self.table.blocks()));
        for model in models {
            seen.add(self.job.blobs(), model, &uses, &self.table, part)?;
        }
        let seen_by = match models {
            [_] => "the model",
            _ => "one of the two",
        };
        Ok(Unseen {
            part,
            seen,
            seen_by,
        })
    }

    fn sample<'s>(&'s self, model: &'s Model, rows: &'s Unseen) -> Result<Sample<'s>, Failure> {
        let Some(label) = model.label_in(self.table.schema()) else {
            let predicted = model.input.roles.label.as_deref().unwrap_or_default();
            return Err(Failure::bad_input(format!(
                "the table has no label to compare with: the model predicts `{predicted}`"
            )));
        };
        Ok(Sample {
            table: &self.table,
            part: rows.part,
            label,
            classes: model.classes.as_deref(),
            seen: &rows.seen,
            seen_by: rows.seen_by,
        })
    }

    fn predictions<'s>(
        &'s self,
        model: &'s Model,
        scorer: &'s TableScorer<'_>,
        rows: &'s Unseen,
    ) -> Result<Predictions<'s>, Failure> {
        let sample = self.sample(model, rows)?;
        let predict: Predict<'s> = match self.out_of_fold_in(rows.part) {
            Some(stored) => Box::new(move |block, rows| Ok(stored.predict(block, rows))),
            None => self.predict(scorer),
        };
        Predictions::new(self.job, &self.spread, model, sample, predict)
    }

    fn predict<'s>(&'s self, scorer: &'s TableScorer<'_>) -> Predict<'s> {
        let table = &self.table;
        Box::new(move |block: usize, rows: &[u32]| {
            let is_whole = rows.len() == table.block_rows(block);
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

/// Otherwise the figures would not be alike, and programs that read the predictions would get other
/// answers.
fn require_same_target(candidate: &Model, baseline: &Model) -> Result<(), Failure> {
    let has_same_classes =
        candidate.classes == baseline.classes || class_names(candidate) == class_names(baseline);
    // Any quantity can order rows, but a ranking's scores are no quantity.
    if has_same_classes && (ranks(candidate) || !ranks(baseline)) {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "it predicts {}, but this model {}",
        what_is_predicted(baseline),
        what_is_predicted(candidate)
    )))
}

fn ranks(model: &Model) -> bool {
    model.objective == Objective::Lambdarank
}

fn class_names(model: &Model) -> Vec<String> {
    let classes = model.classes.iter().flatten();
    classes.map(Scalar::to_string).collect()
}

fn what_is_predicted(model: &Model) -> String {
    match model.classes.as_deref() {
        None if ranks(model) => "a ranking".to_owned(),
        None => "a quantity".to_owned(),
        Some([no, yes]) => format!("`{yes}` as positive and `{no}` as negative"),
        Some(classes) => format!("{} classes ({})", classes.len(), labels::list(classes)),
    }
}
