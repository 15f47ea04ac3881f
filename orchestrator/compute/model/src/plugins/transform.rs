//! Applying a fitted transform.

use std::sync::Arc;

use arrow_array::ArrayRef;
use millrace_contract::Failure;
use millrace_sandbox::{Access, Plugin, Session, Transform, arrow};
use millrace_sdk as sdk;
use millrace_table::{Field, arrays};

use super::{fields::table_field, pool::Pool};

/// What it takes to start an instance of a transform.
pub struct TransformSetup {
    /// The compiled plugin.
    pub plugin: Arc<Plugin>,
    /// The step's options without `columns`, as JSON.
    pub options: String,
    /// The columns that it takes.
    pub inputs: Vec<sdk::Field>,
}

/// A fitted transform with its warm instances. Many threads may use it at once.
pub struct Applier {
    fitted: Fitted,
    pool: Pool<Transform>,
    /// By input: see [`Applier::needs`].
    only_fills: Vec<bool>,
    outputs: Vec<Field>,
}

struct Fitted {
    setup: TransformSetup,
    session: Arc<Session>,
    state: Vec<u8>,
}

impl TransformSetup {
    /// An instance without a state. Only one that is to be fitted is told of a `label`.
    pub fn open(
        &self,
        session: &Arc<Session>,
        access: &Access,
        label: Option<&sdk::Field>,
    ) -> Result<Transform, Failure> {
        let Self {
            plugin,
            options,
            inputs,
        } = self;
        Transform::open(plugin, session, access, options, inputs, label)
    }
}

impl Applier {
    /// Starts one instance, to learn its outputs.
    pub fn new(
        setup: TransformSetup,
        session: Arc<Session>,
        state: Vec<u8>,
    ) -> Result<Self, Failure> {
        let inputs = 0..setup.inputs.len();
        let fitted = Fitted {
            setup,
            session,
            state,
        };
        let (first, outputs) = fitted.open()?;
        Ok(Self {
            only_fills: inputs.map(|input| first.spares(input)).collect(),
            pool: Pool::of(first),
            fitted,
            outputs,
        })
    }

    /// The columns that it makes.
    pub fn outputs(&self) -> &[Field] {
        &self.outputs
    }

    /// Whether the guest must be shown an input that has so many nulls. If it only fills nulls in,
    /// an input without any is its own output.
    #[inline]
    pub fn needs(&self, input: usize, nulls: u64) -> bool {
        nulls > 0 || !self.only_fills[input]
    }

    /// Takes the inputs that it [needs](Self::needs), each with its position, and gives `None` for
    /// the outputs of the others.
    ///
    /// `keys` are those of the rows that it learnt from, and 0 for other rows; or none at all. To
    /// `unseen`, which is by input, it adds the rows with a value that training did not have.
    pub fn apply(
        &self,
        inputs: Vec<(usize, ArrayRef)>,
        keys: Vec<u64>,
        seed: u64,
        unseen: &mut [u64],
    ) -> Result<Vec<Option<ArrayRef>>, Failure> {
        let Some(rows) = inputs.first().map(|(_, column)| column.len()) else {
            return Ok(vec![None; self.outputs.len()]);
        };
        let positions = inputs.iter().map(|&(input, _)| input as u32).collect();
        let mut batch = arrow::batch(inputs.into_iter().map(|(_, column)| column), rows)?;
        batch.positions = positions;
        batch.keys = keys;

        let mut pieces_by_output = vec![Vec::new(); self.outputs.len()];
        let apply = |instance: &mut Transform| {
            instance.reseed(seed);
            for piece in arrow::pieces(batch) {
                let columns = instance.apply(piece, unseen)?;
                for (pieces, column) in pieces_by_output.iter_mut().zip(columns) {
                    pieces.extend(column.map(arrow::from_guest).transpose()?);
                }
            }
            Ok(())
        };
        self.pool.with(|| Ok(self.fitted.open()?.0), apply)?;
        pieces_by_output.into_iter().map(join).collect()
    }

    /// As [`Applier::apply`] for one new row. Gives the outputs that change, each with its position.
    pub(crate) fn apply_to_row(
        &self,
        inputs: impl Iterator<Item = (usize, sdk::Column)>,
        unseen: &mut [u64],
    ) -> Result<impl Iterator<Item = (usize, sdk::Column)>, Failure> {
        let mut batch = sdk::Batch::default();
        batch.rows = 1;
        (batch.positions, batch.columns) = inputs.map(|(at, column)| (at as u32, column)).unzip();
        let apply = |instance: &mut Transform| {
            instance.reseed(0);
            instance.apply(batch, unseen)
        };
        let outputs = self.pool.with(|| Ok(self.fitted.open()?.0), apply)?;
        let outputs = outputs.into_iter().enumerate();
        Ok(outputs.filter_map(|(output, column)| Some((output, column?))))
    }

    pub(crate) fn inputs(&self) -> &[sdk::Field] {
        &self.fitted.setup.inputs
    }

    /// Whether it changes nothing of this input but its nulls.
    pub fn only_fills(&self, input: usize) -> bool {
        self.only_fills[input]
    }
}

impl Fitted {
    fn open(&self) -> Result<(Transform, Vec<Field>), Failure> {
        let mut instance = self.setup.open(&self.session, &Access::default(), None)?;
        let outputs = instance.load(&self.state)?;
        let outputs = outputs.iter().map(table_field).collect::<Result<_, _>>()?;
        Ok((instance, outputs))
    }
}

fn join(mut pieces: Vec<ArrayRef>) -> Result<Option<ArrayRef>, Failure> {
    if pieces.len() <= 1 {
        return Ok(pieces.pop());
    }
    match arrays::concat(&pieces) {
        Some(whole) => Ok(Some(whole)),
        None => Err(Failure::bad_input(
            "the plugin gave over 2 GiB for one block of a column, which is the limit",
        )),
    }
}
