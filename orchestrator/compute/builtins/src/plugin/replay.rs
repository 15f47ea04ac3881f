//! Applying a fitted transform. Training and scoring share this code, and neither gives the guest any grant.

use std::{sync::Arc, time::Duration};

use millrace_contract::{Blobs, Failure};
use millrace_sandbox::{Access, Plugin, Session, Transform};
use millrace_sdk as sdk;
use millrace_table::{Column, DataType, Field, Stage, Values};
use serde_json::Value;

use super::{Runtime, convert, pool::Pool};
use crate::score::Replay;

/// How long a guest may take over one batch while a model scores rows, which no step's timeout may cover.
pub(super) const SCORING_CALL_LIMIT: Duration = Duration::from_secs(60);

/// A fitted transform with its warm instances.
pub(super) struct Applier {
    fitted: Fitted,
    pool: Pool<Transform>,
    spared: Vec<bool>,
    pub outputs: Vec<Field>,
}

struct Fitted {
    plugin: Arc<Plugin>,
    session: Arc<Session>,
    options: String,
    inputs: Vec<sdk::Field>,
    state: Vec<u8>,
}

/// A stage of a model's recipe.
struct Replayed {
    name: String,
    applier: Applier,
}

impl Runtime {
    pub(crate) fn replay(
        &self,
        blobs: &dyn Blobs,
        stage: &Stage,
        inputs: &[Field],
    ) -> Result<Box<dyn Replay>, Failure> {
        let applier = Applier::new(
            self.load_stored(blobs, stage.plugin)?,
            Session::detached(SCORING_CALL_LIMIT),
            Value::Object(stage.options.clone()).to_string(),
            inputs.iter().map(convert::guest_field).collect(),
            blobs.get(stage.state)?,
        );
        let applier = applier.map_err(|failure| in_stage(&stage.name, failure))?;
        if applier.outputs != stage.outputs {
            return Err(in_stage(
                &stage.name,
                Failure::bad_input("the plugin gives other columns than in training"),
            ));
        }
        Ok(Box::new(Replayed {
            name: stage.name.clone(),
            applier,
        }))
    }
}

impl Applier {
    pub(super) fn new(
        plugin: Arc<Plugin>,
        session: Arc<Session>,
        options: String,
        inputs: Vec<sdk::Field>,
        state: Vec<u8>,
    ) -> Result<Self, Failure> {
        let fitted = Fitted {
            plugin,
            session,
            options,
            inputs,
            state,
        };
        let (first, outputs) = fitted.open()?;
        let spared = (0..fitted.inputs.len())
            .map(|position| first.spares(position))
            .collect();
        Ok(Self {
            fitted,
            pool: Pool::of(first),
            spared,
            outputs,
        })
    }

    /// Whether the input at `position` is its own output wherever it has no null.
    pub(super) fn spares(&self, position: u32) -> bool {
        self.spared[position as usize]
    }

    /// Takes each input with its position. Gives `None` for an output whose input was spared.
    pub(super) fn apply(
        &self,
        inputs: Vec<(u32, Column)>,
        rows: usize,
        keys: Vec<u64>,
        seed: u64,
        unseen: &mut [u64],
    ) -> Result<Vec<Option<Column>>, Failure> {
        let mut outputs: Vec<Option<Column>> = vec![None; self.outputs.len()];
        if inputs.is_empty() {
            return Ok(outputs);
        }
        let (positions, columns): (Vec<u32>, Vec<Column>) = inputs.into_iter().unzip();
        let mut batch = convert::batch(columns, rows)?;
        (batch.positions, batch.keys) = (positions, keys);
        let work = |instance: &mut Transform| {
            instance.reseed(seed);
            for piece in convert::pieces(batch) {
                for (output, column) in outputs.iter_mut().zip(instance.apply(piece, unseen)?) {
                    match (
                        output.as_mut(),
                        column.map(convert::table_column).transpose()?,
                    ) {
                        (Some(earlier), Some(later)) => earlier.append(later),
                        (_, column) => *output = column,
                    }
                }
            }
            Ok(())
        };
        self.pool.with(|| Ok(self.fitted.open()?.0), work)?;
        Ok(outputs)
    }
}

impl Fitted {
    fn open(&self) -> Result<(Transform, Vec<Field>), Failure> {
        let mut instance = Transform::open(
            &self.plugin,
            &self.session,
            &Access::default(),
            &self.options,
            &self.inputs,
            None,
        )?;
        let outputs = instance
            .load(&self.state)?
            .iter()
            .map(convert::table_field)
            .collect::<Result<_, _>>()?;
        Ok((instance, outputs))
    }
}

impl Replay for Replayed {
    fn apply(
        &self,
        inputs: Vec<Column>,
        rows: usize,
        keys: &[u64],
        unseen: &mut [u64],
    ) -> Result<Vec<Column>, Failure> {
        let (spared, mut given): (Vec<_>, Vec<_>) =
            (0..).zip(inputs).partition(|(position, column)| {
                self.applier.spares(*position) && column.null_count() == 0
            });
        // A filler of integers cannot give back 2.5, which a column of whole numbers may hold in scoring. It is
        // asked only for what goes in the nulls.
        let mut with_fractions = Vec::new();
        for (position, column) in &mut given {
            let fills_integers = self.applier.spares(*position)
                && self.applier.outputs[*position as usize].data_type == DataType::Int;
            if fills_integers && !column.has_type(&DataType::Int) {
                let zeros = Column {
                    values: Values::Int(vec![0; rows]),
                    validity: column.validity.clone(),
                };
                with_fractions.push((*position, std::mem::replace(column, zeros)));
            }
        }
        let outputs = self.applier.apply(given, rows, keys.to_vec(), 0, unseen);
        let mut outputs = outputs.map_err(|failure| in_stage(&self.name, failure))?;
        for (position, column) in spared {
            outputs[position as usize] = Some(column);
        }
        for (position, own) in with_fractions {
            let output = &mut outputs[position as usize];
            *output = output.take().map(|filled| fill_from(&own, &filled));
        }
        Ok(outputs.into_iter().flatten().collect())
    }
}

/// The numbers of `own`, with those of `filled` in place of its nulls.
fn fill_from(own: &Column, filled: &Column) -> Column {
    let number = |row| own.number(row).or(filled.number(row)).unwrap_or(f64::NAN);
    Column::new(Values::F64((0..own.len()).map(number).collect()))
}

fn in_stage(name: &str, failure: Failure) -> Failure {
    Failure {
        message: format!("in the model's `{name}`: {}", failure.message),
        ..failure
    }
}
