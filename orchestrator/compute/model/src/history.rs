//! Which rows a model has met, so that no figure is taken from them.

use millrace_contract::{Digest, Failure};
use millrace_table::{Part, Schema, StoredRecord, Table, find_name};
use serde::{Deserialize, Serialize};

/// The rows that a model learnt from and was chosen on. It holds none of their values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The rows of the models that this one continues, then its own.
    #[serde(default)]
    pub seen: Vec<Seen>,
    /// Tables that it learnt from and has no record of. Version 1 knew only these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    trained_on: Vec<TrainingTable>,
    /// It learnt from rows outside millrace, so it may have learnt from any.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    learnt_elsewhere: bool,
}

/// Some rows that a model has met.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// What they were used for.
    pub used: Use,
    /// Knows them again by the model's raw features.
    pub record: StoredRecord,
}

/// What some rows were to a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    /// It was trained on them.
    Learnt,
    /// They stopped its training, or picked it from among others.
    Chose,
    /// Its trainer's metrics came from them. They can judge it until those metrics choose it.
    Validated,
}

/// What can be said of a table's rows, where a model has no record of some that it learnt from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// It learnt from this very table, split in another way or not at all.
    Learnt,
    /// It may have learnt from any of them.
    Unknown,
}

/// A table's [`Table::origin`] in the model's raw features and label, and its split.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct TrainingTable {
    origin: Digest,
    split: Option<Digest>,
}

impl History {
    /// That of an imported model.
    pub(crate) fn unknown() -> Self {
        Self {
            learnt_elsewhere: true,
            ..Self::default()
        }
    }

    /// Adds rows, unless they are there already.
    pub fn add(&mut self, used: Use, record: StoredRecord) {
        let seen = Seen { used, record };
        if !self.seen.contains(&seen) {
            self.seen.push(seen);
        }
    }

    /// Records that the trainer's metrics have picked the model.
    pub fn mark_picked(&mut self) {
        if let Some(last) = self.seen.last_mut()
            && last.used == Use::Validated
        {
            last.used = Use::Chose;
        }
    }

    /// Whether any rows have chosen the model.
    pub fn was_chosen(&self) -> bool {
        self.seen.iter().any(|seen| seen.used == Use::Chose)
    }

    pub(crate) fn add_training(
        &mut self,
        input: &Schema,
        table: &Table,
        stopped_early: bool,
    ) -> Result<(), Failure> {
        let Some(record) = table.record(Part::Train)? else {
            self.trained_on.push(TrainingTable::of(table, input));
            return Ok(());
        };
        self.add(Use::Learnt, record);
        let split = table.split().unwrap_or_default();
        if split.valid > 0
            && let Some(record) = table.record(Part::Valid)?
        {
            // Beside test rows, validation rows are there to choose, in a pipeline or by eye.
            let chose = stopped_early || split.test > 0;
            self.add(if chose { Use::Chose } else { Use::Validated }, record);
        }
        Ok(())
    }

    pub(crate) fn doubt(&self, input: &Schema, table: &Table, part: Option<Part>) -> Option<Doubt> {
        let this = TrainingTable::of(table, input);
        let is_held_out = matches!(part, Some(Part::Valid | Part::Test));
        let mut doubt = self.learnt_elsewhere.then_some(Doubt::Unknown);
        for &learnt in &self.trained_on {
            if is_held_out && learnt == this {
                continue;
            }
            if learnt.origin == this.origin {
                return Some(Doubt::Learnt);
            }
            doubt = Some(Doubt::Unknown);
        }
        doubt
    }
}

impl TrainingTable {
    fn of(table: &Table, input: &Schema) -> Self {
        let schema = table.schema();
        let label = label_in(schema, input).map(|column| &*schema.fields[column].name);
        let features = input.features().into_iter();
        let features = features.map(|column| &*input.fields[column].name);
        Self {
            origin: table.origin(features.chain(label)),
            split: table.split_digest(),
        }
    }
}

/// Where `schema` has the label of a model's `input`: under its name, or else in that role.
pub(crate) fn label_in(schema: &Schema, input: &Schema) -> Option<usize> {
    let name = input.roles.label.as_deref();
    name.and_then(|name| find_name(name, schema.names()))
        .or(schema.label())
}
