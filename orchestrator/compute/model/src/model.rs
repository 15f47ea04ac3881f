//! A model's root object.

use std::collections::BTreeSet;

use millrace_auto::Blend;
use millrace_contract::{Artifact, ArtifactKind, Blobs, Digest, Failure, Measurement};
use millrace_learn::{self as learn, ObjectiveName as Objective};
use millrace_table::{
    Command, Field, Part, Scalar, Schema, Spellings, Stage, Table, Versioned, find_name,
};
use serde::{Deserialize, Serialize};

use crate::{
    commands::{self, made_features},
    history::{self, Doubt, History},
    predictor::Predictor,
    training::{CrossValidation, Trainer},
};

const DEFAULT_THRESHOLD: f64 = 0.5;

/// Everything between raw rows and predictions.
///
/// This is the small root of a model, which names its large parts by their digests. It holds no
/// times or thread counts, so equal inputs give equal bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    /// The raw columns that the recipe and the predictor use, and those with a role.
    pub input: Schema,
    /// For each raw column, the share of nulls in the table that the model was trained from.
    pub null_shares: Vec<f64>,
    /// How the training file wrote its numbers, dates and levels.
    pub spellings: Spellings,
    /// What turns raw columns into features, in order.
    pub recipe: Vec<Stage>,
    /// What the predictor takes, in order.
    pub features: Vec<Field>,
    /// The raw features that nothing reads, and so that rows to be scored may lack.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unread: BTreeSet<String>,
    /// What it was trained to predict.
    pub objective: Objective,
    /// `None` for a regression. A binary model has the negative class, then the positive.
    pub classes: Option<Vec<Scalar>>,
    /// What turns features into numbers.
    #[serde(rename = "trainer")]
    pub predictor: Predictor,
    /// The threshold that `evaluate` measured a binary model at, if it was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The `exec` steps that changed raw columns, and the `python` steps that changed or added any.
    /// New rows must go through them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// Where its trees came from, if another library trained them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Origin>,
    /// The step that trained it, unless it was imported or is of version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_by: Option<Trainer>,
    /// If its table had folds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_validation: Option<CrossValidation>,
    /// The rows that it has met.
    #[serde(flatten)]
    pub history: History,
}

/// Where an imported model came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// `LightGBM` or `XGBoost`.
    pub library: String,
    /// In the library's own words.
    pub objective: String,
}

impl Versioned for Model {
    const FORMAT: &str = "millrace model";
    const VERSION: u32 = 2;
}

impl Model {
    /// Joins a trainer's result to the schema and recipe of the table that it was trained on.
    /// Follow it with [`Model::record_training`].
    pub fn new(
        table: &Table,
        objective: Objective,
        classes: Option<Vec<Scalar>>,
        predictor: Predictor,
    ) -> Self {
        let schema = table.schema();
        let rows = table.rows().max(1) as f64;
        let raw = table.raw_columns();
        let features = schema.features().into_iter();
        Self {
            null_shares: raw.iter().map(|raw| raw.nulls as f64 / rows).collect(),
            input: Schema {
                fields: raw.into_iter().map(|raw| raw.field).collect(),
                roles: schema.roles.clone(),
            },
            spellings: table.spellings().clone(),
            recipe: table.recipe().to_vec(),
            features: features.map(|at| schema.fields[at].clone()).collect(),
            unread: BTreeSet::new(),
            objective,
            classes,
            predictor,
            threshold: None,
            commands: Vec::new(),
            imported: None,
            trained_by: None,
            cross_validation: None,
            history: History::default(),
        }
    }

    /// This model's columns, encoders, classes and history, with a predictor that has learnt more.
    pub fn continued(&self, predictor: Predictor) -> Self {
        Self {
            predictor,
            threshold: None,
            cross_validation: None,
            ..self.clone()
        }
    }

    /// Records which raw features its blend does not read, such as one that gave the label away.
    pub fn record_unread(&mut self, blend: &Blend) {
        let read = BTreeSet::from_iter(blend.columns());
        let encoded = BTreeSet::from_iter(self.recipe.iter().flat_map(|stage| &stage.inputs));
        let features = self.features.iter().enumerate();
        let unread = features.filter(|(at, field)| {
            let is_raw = self.input.position(&field.name).is_some();
            is_raw && !read.contains(at) && !encoded.contains(&field.name)
        });
        self.unread = unread.map(|(_, field)| field.name.clone()).collect();
    }

    /// Records that it learnt from `table`, and whether it `stopped_early` on the validation rows.
    pub fn record_training(&mut self, table: &Table, stopped_early: bool) -> Result<(), Failure> {
        for command in table.commands() {
            if command.features().next().is_some() && !self.commands.contains(command) {
                self.commands.push(command.clone());
            }
        }
        self.history.add_training(&self.input, table, stopped_early)
    }

    /// Reads the root from a store. It may be from any release up to this one.
    pub fn load(blobs: &dyn Blobs, digest: Digest) -> Result<Self, Failure> {
        let model = Self::from_bytes(&blobs.get(digest)?)?;
        let classes = model.classes.as_deref();
        let is_sound = model.null_shares.len() == model.input.fields.len()
            && classes.is_none_or(|classes| classes.len() >= 2)
            && model.threshold.is_none_or(|at| (0.0..=1.0).contains(&at))
            && !matches!(&model.predictor, Predictor::Estimator(it) if !it.has_plain_versions());
        if !is_sound {
            return Err(Failure::bad_input(
                "this millrace model is not valid: its parts do not fit together",
            ));
        }
        Ok(model)
    }

    /// Stores the root. Its parts must be in the store already.
    pub fn save(&self, blobs: &dyn Blobs) -> Result<Artifact, Failure> {
        Ok(Artifact {
            kind: ArtifactKind::Model,
            digest: blobs.put(&self.to_bytes())?,
            parts: self.parts(),
            runs_code: self.runs_code(),
        })
    }

    /// Every object that the model needs besides its root.
    pub fn parts(&self) -> Vec<Digest> {
        let mut parts = BTreeSet::from_iter(self.predictor.objects());
        for stage in &self.recipe {
            parts.extend(stage.operation.objects());
        }
        parts.extend(self.history.seen.iter().map(|seen| seen.record.object));
        parts.into_iter().collect()
    }

    /// Its trees or coefficients; `None` unless `gbdt` or `linear` trained it, or it was imported.
    pub fn native(&self, blobs: &dyn Blobs) -> Result<Option<learn::Model>, Failure> {
        let (trainer, state) = match self.predictor {
            Predictor::Trees { state } => ("gbdt", state),
            Predictor::Linear { state } => ("linear", state),
            Predictor::Blend { .. } | Predictor::Plugin(_) | Predictor::Estimator(_) => {
                return Ok(None);
            }
        };
        let why = match learn::Model::from_json(&blobs.get(state)?) {
            Ok(native)
                if native.inputs().len() == self.features.len()
                    && native.objective().outputs() == self.outputs() =>
            {
                return Ok(Some(native));
            }
            Ok(_) => "its parts do not fit together".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Failure::bad_input(format!(
            "cannot read this `{trainer}` model: {why}"
        )))
    }

    /// Its encoders and members, if `auto` trained it.
    pub fn blend(&self, blobs: &dyn Blobs) -> Result<Blend, Failure> {
        let Predictor::Blend { state } = self.predictor else {
            return Err(Failure::bad_input("this model is not a blend"));
        };
        let classes = self.classes.as_ref().map_or(0, Vec::len);
        let objective = Self::blend_objective(self.objective, classes);
        Blend::from_bytes(&blobs.get(state)?, &self.features, objective)
            .map_err(|why| Failure::bad_input(format!("cannot read this `auto` model: {why}")))
    }

    /// What a blend's members learn, for a label with so many classes. A quantity has none.
    pub fn blend_objective(objective: Objective, classes: usize) -> learn::Objective {
        match (objective, classes as u32) {
            (_, 0) => learn::Objective::Regression,
            (Objective::Binary, _) => learn::Objective::Binary,
            (_, classes) => learn::Objective::Multiclass { classes },
        }
    }

    /// Whether loading it runs code outside the sandbox, which takes [`Code::Allowed`](crate::Code).
    pub fn runs_code(&self) -> bool {
        match self.predictor {
            Predictor::Trees { .. }
            | Predictor::Linear { .. }
            | Predictor::Blend { .. }
            | Predictor::Plugin(_) => false,
            Predictor::Estimator(_) => true,
        }
    }

    /// The columns that rows must have to be scored.
    pub fn raw_features(&self) -> impl Iterator<Item = &Field> {
        let columns = self.input.features().into_iter();
        columns.map(|column| &self.input.fields[column])
    }

    /// Where a table with this schema has the label that the model predicts.
    pub fn label_in(&self, schema: &Schema) -> Option<usize> {
        history::label_in(schema, &self.input)
    }

    /// Where a table with this schema has its groups: in that role, or else under the model's name
    /// for them.
    pub fn group_in(&self, schema: &Schema) -> Option<usize> {
        let named = || find_name(self.input.roles.group.as_ref()?, schema.names());
        schema.group().or_else(named)
    }

    /// How many numbers the predictor gives for a row: a value, the positive class's probability,
    /// or each class's.
    pub fn outputs(&self) -> usize {
        match &self.classes {
            Some(classes) if self.objective != Objective::Binary => classes.len(),
            _ => 1,
        }
    }

    /// For a model of two classes: the positive one, and the probability above which it is chosen.
    pub fn positive(&self) -> Option<(&Scalar, f64)> {
        match self.classes.as_deref()? {
            [_, positive] => Some((positive, self.threshold.unwrap_or(DEFAULT_THRESHOLD))),
            _ => None,
        }
    }

    /// Adds the positive class, the threshold and the makers of its features to a measurement of this model.
    pub fn annotate(&self, measurement: &mut Measurement) {
        measurement.positive = self.positive().map(|(class, _)| class.to_string());
        measurement.threshold = self.positive().map(|(_, threshold)| threshold);
        measurement.functions = self.commands.iter().filter_map(made_features).collect();
    }

    /// Refuses rows that lack a change which a command or a function made to the training rows.
    /// `applied` are those that they went through.
    pub fn require_commands(&self, applied: &[Command]) -> Result<(), Failure> {
        commands::require(&self.commands, applied)
    }

    /// `None` if the history tells all about one part of `table`, or about the whole of it.
    pub fn doubt(&self, table: &Table, part: Option<Part>) -> Option<Doubt> {
        self.history.doubt(&self.input, table, part)
    }
}
