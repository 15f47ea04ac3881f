//! `auto`: from raw rows to one blended model. `millrace_auto` does the choosing.

mod options;
mod output;

use arrow_array::ArrayRef;
use millrace_auto::{Settings, Trained};
use millrace_contract::{Failure, Flow, Output, Problem, StepKind, StepPreview};
use millrace_learn::{self as learn, Dataset, Subset};
use millrace_model::{Model, Objective, Predictor};
use millrace_table::{BLOCK_ROWS, Folds, Table, arrays};
use serde_json::json;

use self::options::Options;
use crate::{
    columns,
    folds::Deal,
    job::Job,
    label_kind, labels,
    measuring::cluster_keys,
    seen::SeenRows,
    shape::{self, Known},
    step::{OneOrMore, Step, options_schema, table_port},
    train::{Examples, Share, StepMonitor, Target, from_failure},
};

/// The most training rows times feature columns. They are all held in memory.
const MAX_CELLS: usize = 2_000_000_000;

pub(super) struct Auto;

impl Step for Auto {
    fn kind(&self) -> StepKind {
        let summary = "Chooses encoders and models for raw rows, and blends them into one.";
        let options = options_schema::<Options>();
        StepKind {
            fits: true,
            ..StepKind::new(summary, "1", options, vec![table_port("data")], Flow::Model)
        }
    }

    fn preview(&self, step: &StepPreview<'_>, problems: &mut Vec<Problem>) -> Option<Known> {
        let keep = shape::options::<Options>(step).and_then(|options| options.keep);
        let known = shape::table(step, "data").and_then(|table| table.columns.as_ref());
        if let Some((keep, known)) = keep.zip(known) {
            for (place, pattern) in keep.places("keep") {
                if let Err(unmatched) = columns::matching(&known.schema, pattern)
                    && !known.may_hold(pattern)
                {
                    problems.push(unmatched.at(&Vec::from_iter(place.iter().map(String::as_str))));
                }
            }
        }
        shape::trained(step, problems)
    }

    fn run(&self, job: &Job<'_>) -> Result<Output, Failure> {
        let options: Options = job.options()?;
        let table = job.training_table("data")?;
        let share = Share::new(job, &table)?;
        let objective = Some(objective(&table, &options)?);
        let target = Target::new(&share, objective, options.positive.as_ref(), None)?;
        let seen = SeenRows::in_validation(job.blobs(), &table, None, share.blocks.clone())?;
        let examples = Examples::read(job, &share, &target, &seen)?;
        let trained = train(job, &table, &examples.train, &target, &options)?;

        let state = job.blobs().put(&trained.blend)?;
        let predictor = Predictor::Blend { state };
        let mut model = Model::new(&table, target.objective, target.classes, predictor);
        model.record_unread(&model.blend(job.blobs())?);
        model.record_training(&table, false)?;
        let mut trainer = job.trained_by();
        // Other rows might suggest another objective.
        (trainer.options).insert("objective".to_owned(), json!(model.objective));
        model.trained_by = Some(trainer);

        let mut output = match table.split() {
            Some(split) if split.valid > 0 => {
                output::on_validation_rows(job, &table, &model, &seen)?
            }
            _ => output::out_of_fold(&model, &examples.train, &trained)?,
        };
        let label = table.schema().roles.label.as_deref().unwrap_or_default();
        output.warnings.extend(examples.left_out.warnings(label));
        output::add_account(job, &mut output, &model, &options, &trained.account)?;
        output.artifact = Some(model.save(job.blobs())?);
        Ok(output)
    }
}

fn objective(table: &Table, options: &Options) -> Result<Objective, Failure> {
    if let Some(goal) = options.objective {
        return Ok(goal.into());
    }
    Ok(match label_kind::guess_classes(table)?.len() {
        0 => Objective::Regression,
        2 => Objective::Binary,
        _ => Objective::Multiclass,
    })
}

fn train(
    job: &Job<'_>,
    table: &Table,
    rows: &Subset,
    target: &Target,
    options: &Options,
) -> Result<Trained, Failure> {
    let schema = table.schema();
    let features = schema.features();
    check_size(table, rows, features.len())?;
    let patterns = options.keep.as_ref().map(OneOrMore::list);
    let kept = columns::select(schema, patterns.unwrap_or_default())?;
    let settings = Settings {
        effort: options.effort,
        seed: options.seed,
        keep: Vec::from_iter((0..features.len()).filter(|&at| kept.contains(&features[at]))),
    };

    let blocks = Vec::from_iter((0..table.blocks()).filter(|&it| !rows.places(it).is_empty()));
    let column = |feature: usize| {
        let read = |&block: &usize| training_cells(table, rows, block, features[feature]);
        blocks.iter().map(read).collect()
    };
    let fields = Vec::from_iter(features.iter().map(|&at| schema.fields[at].clone()));
    let examples = millrace_auto::Examples {
        fields: &fields,
        column: &column,
        blocks: blocks.iter().map(|&it| rows.places(it).len()).collect(),
        objective: Model::blend_objective(target.objective, target.class_count()),
        labels: rows.labels.clone(),
        weights: rows.weights.clone(),
        groups: groups(table, rows, &blocks)?,
        deal: &|count| deal(table, rows, target, count, options.seed).map_err(from_failure),
    };
    let round_ended = &|_: &_| {};
    StepMonitor { job, round_ended }
        .run(|session| millrace_auto::train(&examples, &settings, session))
}

fn check_size(table: &Table, rows: &Subset, features: usize) -> Result<(), Failure> {
    if rows.is_empty() {
        return Err(Failure::bad_input("no training row has a weight above 0"));
    }
    let cells = rows.len() * features;
    if cells > MAX_CELLS {
        return Err(Failure::bad_input(format!(
            "the training rows have {cells} cells, and the limit for `auto` is {MAX_CELLS}, since it \
             holds them in memory; `gbdt` does not"
        )));
    }
    match rows.labels.iter().find(|it| it.abs() > Dataset::MAX_LABEL) {
        Some(label) => {
            let limit = Dataset::MAX_LABEL;
            labels::refuse(
                table,
                format!("is {label:?} in a row, and the limit is {limit:?}"),
            )
        }
        None => Ok(()),
    }
}

fn training_cells(
    table: &Table,
    rows: &Subset,
    block: usize,
    column: usize,
) -> Result<ArrayRef, learn::Error> {
    let cells = table.read_column(block, column).map_err(from_failure)?;
    let places = Vec::from_iter(rows.places(block).iter().copied().map(u32::from));
    Ok(arrays::take(&cells, &places))
}

/// Each training row's group or id, if the table has any.
fn groups(table: &Table, rows: &Subset, blocks: &[usize]) -> Result<Option<Vec<u64>>, Failure> {
    let mut groups = Vec::new();
    for &block in blocks {
        let Some(keys) = cluster_keys(table, block, None)? else {
            return Ok(None);
        };
        let places = rows.places(block).iter();
        groups.extend(places.map(|&place| keys[usize::from(place)]));
    }
    Ok(Some(groups))
}

/// Each training row's fold. Stretches of time are numbered from the latest, which is so held out
/// first.
fn deal(
    table: &Table,
    rows: &Subset,
    target: &Target,
    count: usize,
    seed: i64,
) -> Result<Vec<u8>, Failure> {
    let deal = Deal {
        count,
        seed: seed.cast_unsigned(),
        stratify: target.classes.is_some(),
    };
    let dealt = deal.folds(table)?;
    let mut folds = Vec::with_capacity(rows.len());
    for block in 0..table.blocks() {
        let places = rows.places(block).iter();
        folds.extend(places.map(|&place| dealt.of_rows[block * BLOCK_ROWS + usize::from(place)]));
    }
    if folds.iter().all(|&fold| fold == folds[0]) {
        return Err(Failure::bad_input(
            "`auto` holds some training rows out to judge its models by, but they are all copies of \
             one row, or of one group or time",
        ));
    }
    if dealt.forward {
        for fold in &mut folds {
            *fold = match *fold {
                Folds::BEFORE => dealt.count as u8,
                later => dealt.count as u8 - 1 - later,
            };
        }
    }
    Ok(folds)
}
