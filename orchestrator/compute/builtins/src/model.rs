//! A model: everything between raw rows and predictions.

use std::collections::BTreeSet;

use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure, Measurement, Options};
use millrace_table::{
    Command, Field, Part, RawColumn, Scalar, Schema, Spellings, Stage, StoredRecord, Table,
    Versioned, find_name,
};
use serde::{Deserialize, Serialize};

const DEFAULT_THRESHOLD: f64 = 0.5;

/// A model's root object. It holds no times or thread counts, so equal inputs give equal bytes.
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
    /// The threshold that `evaluate` measured a binary model at, if it was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The `exec` steps that changed raw columns. New rows must go through them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// The rows of the models that this one continues, then its own.
    #[serde(default)]
    pub seen: Vec<Seen>,
    /// Tables that it learnt from and has no record of. Version 1 knew only these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    trained_on: Vec<TrainingTable>,
}

/// Some rows that a model has met. The record knows them by the model's raw features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub used: Use,
    pub record: StoredRecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Use {
    Learnt,
    /// They stopped its training, or picked it from among others.
    Chose,
    /// Its trainer's metrics came from them. They can judge it until those metrics choose it.
    Validated,
}

/// What can be said of a table's rows, where a model has no record of some that it learnt from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Doubt {
    /// It learnt from this very table, split in another way or not at all.
    Learnt,
    Unknown,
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
    Native {
        name: String,
        state: Digest,
    },
    Plugin {
        plugin: Digest,
        options: Options,
        state: Digest,
    },
}

impl Versioned for Model {
    const FORMAT: &str = "millrace model";
    const VERSION: u32 = 2;
}

impl TrainingTable {
    fn of(table: &Table, input: &Schema) -> Self {
        let schema = table.schema();
        let label = input
            .roles
            .label
            .as_ref()
            .and_then(|label| find_name(label, schema.names()));
        let label = label
            .or(schema.label())
            .map(|column| &*schema.fields[column].name);
        let features = input
            .features()
            .into_iter()
            .map(|column| &*input.fields[column].name);
        Self {
            origin: table.origin(features.chain(label)),
            split: table.split_digest(),
        }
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
        let with_share = |column: RawColumn| {
            (
                column.field,
                column.nulls as f64 / table.rows().max(1) as f64,
            )
        };
        let (fields, null_shares) = table.raw_columns().into_iter().map(with_share).unzip();
        Self {
            input: Schema {
                fields,
                roles: schema.roles.clone(),
            },
            null_shares,
            spellings: table.spellings().clone(),
            recipe: table.recipe().to_vec(),
            features: schema
                .features()
                .into_iter()
                .map(|column| schema.fields[column].clone())
                .collect(),
            objective: objective.to_owned(),
            classes,
            trainer,
            threshold: None,
            commands: Vec::new(),
            seen: Vec::new(),
            trained_on: Vec::new(),
        }
    }

    /// This model's columns, encoders, classes and record, with more training.
    pub(crate) fn continued(&self, trainer: Trainer) -> Self {
        Self {
            trainer,
            threshold: None,
            ..self.clone()
        }
    }

    /// Records that the model has learnt from `table`, and whether it `stopped_early` on the validation rows.
    pub(crate) fn has_learnt(&mut self, table: &Table, stopped_early: bool) -> Result<(), Failure> {
        for command in table
            .commands()
            .iter()
            .filter(|command| !command.changed.is_empty())
        {
            if !self.commands.contains(command) {
                self.commands.push(command.clone());
            }
        }
        let Some(record) = table.record(Part::Train)? else {
            self.trained_on.push(TrainingTable::of(table, &self.input));
            return Ok(());
        };
        self.remember(Seen {
            used: Use::Learnt,
            record,
        });
        if let Some(split) = table.split().filter(|split| split.valid > 0)
            && let Some(record) = table.record(Part::Valid)?
        {
            // Beside test rows, validation rows are there to choose, whether in a pipeline or by eye.
            let used = if stopped_early || split.test > 0 {
                Use::Chose
            } else {
                Use::Validated
            };
            self.remember(Seen { used, record });
        }
        Ok(())
    }

    pub(crate) fn remember(&mut self, seen: Seen) {
        if !self.seen.contains(&seen) {
            self.seen.push(seen);
        }
    }

    /// Records that its trainer's metrics have picked it.
    pub(crate) fn mark_picked(&mut self) {
        if let Some(last) = self
            .seen
            .last_mut()
            .filter(|seen| seen.used == Use::Validated)
        {
            last.used = Use::Chose;
        }
    }

    pub(crate) fn was_chosen(&self) -> bool {
        self.seen.iter().any(|seen| seen.used == Use::Chose)
    }

    pub(crate) fn load(blobs: &dyn Blobs, digest: Digest) -> Result<Self, Failure> {
        let model = Self::from_bytes(&blobs.get(digest)?)?;
        if model.null_shares.len() != model.input.fields.len()
            || model
                .classes
                .as_ref()
                .is_some_and(|classes| classes.len() < 2)
            || model
                .threshold
                .is_some_and(|threshold| !(0.0..=1.0).contains(&threshold))
        {
            return Err(Failure::bad_input(
                "this millrace model is not valid: its parts do not fit together",
            ));
        }
        Ok(model)
    }

    pub(crate) fn save(&self, blobs: &dyn Blobs) -> Result<Artifact, Failure> {
        Ok(Artifact {
            kind: ArtifactKind::Model,
            digest: blobs.put(&self.to_bytes())?,
            parts: self.parts(),
        })
    }

    /// Every object that the model needs besides its root.
    pub(crate) fn parts(&self) -> Vec<Digest> {
        let mut parts: BTreeSet<Digest> = self
            .recipe
            .iter()
            .flat_map(|stage| [stage.plugin, stage.state])
            .collect();
        match self.trainer {
            Trainer::Native { state, .. } => parts.extend([state]),
            Trainer::Plugin { plugin, state, .. } => parts.extend([plugin, state]),
        }
        parts.extend(self.seen.iter().map(|seen| seen.record.object));
        parts.into_iter().collect()
    }

    /// How many numbers the trainer gives for a row: a value, the positive class's probability, or each class's.
    pub(crate) fn outputs(&self) -> usize {
        match &self.classes {
            Some(classes) if self.objective != "binary" => classes.len(),
            _ => 1,
        }
    }

    /// The probability above which a model of two classes predicts the second.
    pub(crate) fn cut(&self) -> Option<f64> {
        let has_two_classes = self
            .classes
            .as_ref()
            .is_some_and(|classes| classes.len() == 2);
        has_two_classes.then(|| self.threshold.unwrap_or(DEFAULT_THRESHOLD))
    }

    /// Refuses rows that lack a change which an `exec` made to the training rows. `applied` are those they had.
    pub(crate) fn require_commands(&self, applied: &[Command]) -> Result<(), Failure> {
        let was_applied = |needed: &Command| {
            let changes = |command: &Command| {
                needed
                    .changed
                    .iter()
                    .all(|name| command.changed.contains(name))
            };
            applied
                .iter()
                .any(|command| command.digest == needed.digest || changes(command))
        };
        let Some(Command { step, changed, .. }) =
            self.commands.iter().find(|needed| !was_applied(needed))
        else {
            return Ok(());
        };
        Err(Failure::bad_input(format!(
            "the model learnt from column `{}` as the `exec` step `{step}` had changed it, so raw rows would be scored \
             wrongly; send them through that command before `predict`, or have it give the column a new name",
            changed.join("`, `")
        )))
    }

    /// Adds the positive class and the threshold to a measurement of this model.
    pub(crate) fn measurement(&self, of_rows: Measurement) -> Measurement {
        let positive = self
            .cut()
            .and(self.classes.as_ref())
            .map(|classes| classes[1].to_string());
        Measurement {
            positive,
            threshold: self.cut(),
            ..of_rows
        }
    }

    /// `None` if the records tell all about one part of `table`, or about the whole of it.
    pub(crate) fn doubt(&self, table: &Table, part: Option<Part>) -> Option<Doubt> {
        let own = TrainingTable::of(table, &self.input);
        let is_held_out = matches!(part, Some(Part::Valid | Part::Test));
        let mut others = self
            .trained_on
            .iter()
            .filter(|learnt| !(is_held_out && **learnt == own))
            .peekable();
        others.peek()?;
        Some(if others.any(|learnt| learnt.origin == own.origin) {
            Doubt::Learnt
        } else {
            Doubt::Unknown
        })
    }
}
