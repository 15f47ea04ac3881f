//! A model: everything between raw rows and predictions.

use std::collections::BTreeSet;

use millrace_step::{Artifact, ArtifactKind, Blobs, Digest, Failure, Options};
use millrace_table::{Field, Part, Scalar, Schema, Spellings, Stage, Table, Versioned, find_name};
use serde::{Deserialize, Serialize};

/// A model's root object. It holds no times, names of steps or thread counts, so equal inputs give equal bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Model {
    /// The raw columns that the recipe and the trainer use, and those with a role.
    pub input: Schema,
    /// For each raw column, the share of nulls in the table that the model was trained from.
    pub null_shares: Vec<f64>,
    pub spellings: Spellings,
    pub recipe: Vec<Stage>,
    /// What the trainer takes, in order.
    pub features: Vec<Field>,
    pub objective: String,
    /// `None` for a regression. A binary model has the negative class, then the positive.
    pub classes: Option<Vec<Scalar>>,
    pub trainer: Trainer,
    /// The tables of the models that this one continues, then its own, without repeats.
    trained_on: Vec<TrainingTable>,
}

/// A table's [`Table::origin`] in the model's raw features and label, and its [`Table::split_digest`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct TrainingTable {
    origin: Digest,
    split: Option<Digest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trainer {
    Native { name: String, state: Digest },
    Plugin { plugin: Digest, options: Options, state: Digest },
}

impl Versioned for Model {
    const FORMAT: &str = "millrace model";
    const VERSION: u32 = 1;
}

impl TrainingTable {
    fn of(table: &Table, input: &Schema) -> Self {
        let schema = table.schema();
        let label = input.roles.label.as_ref().and_then(|label| find_name(label, schema.names()));
        let label = label.or(schema.label()).map(|column| &*schema.fields[column].name);
        let features = input.features().into_iter().map(|column| &*input.fields[column].name);
        Self { origin: table.origin(features.chain(label)), split: table.split_digest() }
    }
}

impl Model {
    /// Joins a trainer's result to the schema and recipe of the table it was trained on.
    pub(crate) fn seal(
        table: &Table,
        objective: &str,
        classes: Option<Vec<Scalar>>,
        trainer: Trainer,
    ) -> Self {
        let schema = table.schema();
        // `split` may have consumed a raw column since the recipe began.
        let mut used: BTreeSet<&str> = schema.names().collect();
        used.extend(table.recipe().iter().flat_map(|stage| &stage.inputs).map(String::as_str));
        let raw = table.raw_columns().into_iter().filter(|column| used.contains(&*column.field.name));
        let (fields, null_shares) =
            raw.map(|column| (column.field, column.nulls as f64 / table.rows().max(1) as f64)).unzip();
        let input = Schema { fields, roles: schema.roles.clone() };
        Self {
            trained_on: vec![TrainingTable::of(table, &input)],
            input,
            null_shares,
            spellings: table.spellings().clone(),
            recipe: table.recipe().to_vec(),
            features: schema.features().into_iter().map(|column| schema.fields[column].clone()).collect(),
            objective: objective.to_owned(),
            classes,
            trainer,
        }
    }

    /// Records that this model also holds what `start` learnt.
    pub(crate) fn continues(&mut self, start: &Self) {
        self.trained_on.retain(|table| !start.trained_on.contains(table));
        self.trained_on.splice(..0, start.trained_on.iter().copied());
    }

    pub(crate) fn load(blobs: &dyn Blobs, digest: Digest) -> Result<Self, Failure> {
        let model = Self::from_bytes(&blobs.get(digest)?)?;
        if model.null_shares.len() != model.input.fields.len()
            || model.classes.as_ref().is_some_and(|classes| classes.len() < 2)
        {
            return Err(Failure::bad_input(
                "this millrace model is not valid: its parts do not fit together",
            ));
        }
        Ok(model)
    }

    pub(crate) fn save(&self, blobs: &dyn Blobs) -> Result<Artifact, Failure> {
        Ok(Artifact { kind: ArtifactKind::Model, digest: blobs.put(&self.to_bytes())?, parts: self.parts() })
    }

    /// Every object that the model needs besides its root.
    pub(crate) fn parts(&self) -> Vec<Digest> {
        let mut parts: BTreeSet<Digest> =
            self.recipe.iter().flat_map(|stage| [stage.plugin, stage.state]).collect();
        match self.trainer {
            Trainer::Native { state, .. } => parts.extend([state]),
            Trainer::Plugin { plugin, state, .. } => parts.extend([plugin, state]),
        }
        parts.into_iter().collect()
    }

    /// How many numbers the trainer gives for a row: a value, the positive class's probability, or each class's.
    pub(crate) fn outputs(&self) -> usize {
        match &self.classes {
            Some(classes) if self.objective != "binary" => classes.len(),
            _ => 1,
        }
    }

    /// Whether the given part of `table`, or all of it, may include rows that the model learnt from.
    pub(crate) fn was_trained_on(&self, table: &Table, part: Option<Part>) -> bool {
        let TrainingTable { origin, split } = TrainingTable::of(table, &self.input);
        let held_out = matches!(part, Some(Part::Valid | Part::Test));
        self.trained_on.iter().any(|seen| seen.origin == origin && !(held_out && seen.split == split))
    }
}
