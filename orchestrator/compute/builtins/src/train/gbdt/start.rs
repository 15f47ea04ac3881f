//! The model that training goes on from.

use millrace_contract::Failure;
use millrace_learn as learn;
use millrace_table::{
    BLOCK_ROWS, Column, DataType, Field, Roles, Schema, Spread, Stage, Table, Values, find_name,
};

use crate::{
    labels,
    model::{Model, Trainer},
    score::Scoring,
    seen,
    step::Job,
    train::predictor,
};

pub(super) struct Start {
    pub sealed: Model,
    pub trees: learn::Model,
}

impl Start {
    pub(super) fn load(job: &Job<'_>) -> Result<Self, Failure> {
        let sealed = job.model_as_chosen("model")?;
        let Trainer::Native { name, state } = &sealed.trainer else {
            return Err(refuse("a plugin trained it"));
        };
        let trees = predictor::load(&sealed, name, &job.blobs().get(*state)?)?;
        Ok(Self { sealed, trees })
    }

    /// The table's rows as this model's trees know them: through its own encoders, and in its order of columns.
    /// `None` if they are so already.
    pub(super) fn encode(&self, job: &Job<'_>, table: &Table) -> Result<Option<Table>, Failure> {
        let (model, schema) = (&self.sealed, table.schema());
        if model
            .recipe
            .iter()
            .map(encoding)
            .eq(table.recipe().iter().map(encoding))
            && model.features.iter().eq(schema
                .features()
                .into_iter()
                .map(|column| &schema.fields[column]))
            && model.spellings == *table.spellings()
        {
            return Ok(None);
        }

        let raw = seen::raw_rows(table)?;
        let scoring = Scoring::after(raw.commands(), job.plugins, &**job.blobs(), model.clone())?;
        let run = scoring
            .over(&raw)
            .map_err(|failure| refuse(&failure.message))?;
        let mut names = raw
            .schema()
            .features()
            .into_iter()
            .map(|column| &raw.schema().fields[column].name);
        if let Some(name) = names.find(|name| find_name(name, model.input.names()).is_none()) {
            return Err(refuse(&format!(
                "it has no column `{name}`; `drop` that, or train a new model"
            )));
        }

        let with_roles: Vec<usize> = [labels::column(&raw)?]
            .into_iter()
            .chain(raw.schema().weight())
            .collect();
        let mut fields: Vec<Field> = model.features.iter().map(widened_field).collect();
        fields.extend(
            with_roles
                .iter()
                .map(|&column| raw.schema().fields[column].clone()),
        );
        let schema = Schema {
            fields,
            roles: Roles {
                id: Vec::new(),
                ..raw.schema().roles.clone()
            },
        };
        let keys = seen::encoders_keys(&**job.blobs(), model, &raw)?;
        let ticker = job.ticker("encoding", raw.blocks());
        // Every rank makes all of it, since none could read what another is still writing.
        let encoded =
            Table::from_blocks(&Spread::ALONE, job.blobs(), schema, raw.rows(), |block| {
                let keys = &keys[block * BLOCK_ROWS..][..raw.block_rows(block)];
                let features = scoring.features(run.conformed(block, None)?, keys)?;
                ticker.tick();
                Ok(features
                    .into_iter()
                    .map(widened)
                    .chain(raw.read(block, &with_roles)?)
                    .collect())
            })?;
        encoded.with_split(&[], |block| raw.parts(block)).map(Some)
    }
}

fn refuse(why: &str) -> Failure {
    Failure::bad_input(format!("cannot continue from this model: {why}"))
}

/// What decides a stage's values. Its plugin's digest is left out, since a release may change that alone.
fn encoding(stage: &Stage) -> impl PartialEq {
    (&stage.name, &stage.options, stage.state, &stage.inputs)
}

/// New rows may have fractions where the old had whole numbers.
fn widened_field(field: &Field) -> Field {
    if field.data_type == DataType::Int {
        Field::new(&field.name, DataType::F64)
    } else {
        field.clone()
    }
}

fn widened(column: Column) -> Column {
    let Values::Int(values) = &column.values else {
        return column;
    };
    Column {
        values: Values::F64(values.iter().map(|&value| value as f64).collect()),
        ..column
    }
}
