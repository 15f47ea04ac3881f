//! The model that training goes on from.

use std::sync::Arc;

use arrow_array::{
    ArrayRef,
    cast::AsArray,
    types::{Float64Type, Int64Type},
};
use millrace_contract::Failure;
use millrace_learn as learn;
use millrace_model::{Model, Predictor};
use millrace_table::{
    BLOCK_ROWS, DataType, Operation, Roles, Schema, Spread, Stage, Table, find_name,
};

use crate::{columns, job::Job, labels, seen};

pub(super) struct Start {
    pub model: Model,
    pub trees: learn::Model,
    /// The step's rows as these trees know them: through the model's own encoders, and in its order
    /// of columns. `None` if they are so already.
    pub encoded: Option<Table>,
}

impl Start {
    /// `None` if the step has no model to start from.
    pub(super) fn load(job: &Job<'_>, table: &Table) -> Result<Option<Self>, Failure> {
        if job.input("model").is_none() {
            return Ok(None);
        }
        let model = job.model_as_chosen("model")?;
        if model.imported.is_some() {
            return Err(refuse("another library trained it"));
        }
        let trees = match model.predictor {
            Predictor::Plugin(_) => return Err(refuse("a plugin trained it")),
            Predictor::Blend { .. } => return Err(refuse("it is a blend from `auto`")),
            Predictor::Estimator(_) => return Err(refuse("it is an `estimator`")),
            // The trainer itself refuses a linear model.
            Predictor::Trees { .. } | Predictor::Linear { .. } => model.native(job.blobs())?,
        };
        let trees = trees.expect("both are native");
        let mut encoded = None;
        if !is_encoded_alike(&model, table) {
            encoded = Some(encode(job, &model, &seen::raw_rows(table)?)?);
        }
        Ok(Some(Self {
            model,
            trees,
            encoded,
        }))
    }
}

fn is_encoded_alike(model: &Model, table: &Table) -> bool {
    let schema = table.schema();
    let features = schema.features().into_iter().map(|at| &schema.fields[at]);
    let encodings = table.recipe().iter().map(encoding);
    encodings.eq(model.recipe.iter().map(encoding))
        && features.eq(&model.features)
        && model.spellings == *table.spellings()
}

/// What decides a stage's values. A plugin's digest is left out, since a release may change that
/// alone.
fn encoding(stage: &Stage) -> impl PartialEq {
    let (plugin, derived) = match &stage.operation {
        Operation::Plugin(fitted) => (Some((&fitted.options, fitted.state)), None),
        Operation::Derived { columns } => (None, Some(columns)),
    };
    (&stage.name, plugin, derived, &stage.inputs)
}

fn encode(job: &Job<'_>, model: &Model, raw: &Table) -> Result<Table, Failure> {
    let scorer = job.scorer(model.clone(), raw)?;
    let scorer = scorer.over(raw).map_err(|it| refuse(&it.message))?;
    for name in columns::names(raw.schema(), &raw.schema().features()) {
        if find_name(&name, model.input.names()).is_none() {
            let why = format!("it has no column `{name}`; `drop` that, or train a new model");
            return Err(refuse(&why));
        }
    }

    let mut with_roles = vec![labels::column(raw)?];
    with_roles.extend(raw.schema().weight());
    with_roles.extend(raw.schema().group());
    let mut fields = model.features.clone();
    for field in &mut fields {
        // New rows may have fractions where the old had whole numbers.
        if field.data_type == DataType::Int {
            field.data_type = DataType::F64;
        }
    }
    fields.extend(with_roles.iter().map(|&at| raw.schema().fields[at].clone()));
    let roles = Roles {
        id: Vec::new(),
        ..raw.schema().roles.clone()
    };

    let keys = seen::encoders_keys(job.blobs(), model, raw)?;
    let ticker = job.ticker("encoding", raw.blocks());
    let encode_block = |block: usize| {
        let keys = &keys[block * BLOCK_ROWS..][..raw.block_rows(block)];
        let features = scorer.features(block, keys)?;
        let mut columns: Vec<_> = features.columns().iter().map(with_fractions).collect();
        columns.extend_from_slice(raw.read(block, &with_roles)?.columns());
        ticker.tick();
        Ok(columns)
    };
    // Every rank makes all of it, since none could read what another is still writing.
    let blobs = job.context.blobs();
    let schema = Schema { fields, roles };
    let encoded = Table::from_blocks(&Spread::ALONE, blobs, schema, raw.rows(), encode_block)?;
    encoded.with_split(&[], |block| raw.parts(block))
}

fn with_fractions(column: &ArrayRef) -> ArrayRef {
    match column.as_primitive_opt::<Int64Type>() {
        Some(whole) => Arc::new(whole.unary::<_, Float64Type>(|value| value as f64)),
        None => column.clone(),
    }
}

fn refuse(why: &str) -> Failure {
    Failure::bad_input(format!("cannot continue from this model: {why}"))
}
