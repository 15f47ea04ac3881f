use std::borrow::Cow;

use crate::{Error, Input, InputKind};

/// The code of a null, or of a level that training never saw.
pub const NO_LEVEL: u32 = u32::MAX;

/// Some rows, column by column, in the order of the model's inputs.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    pub rows: usize,
    pub columns: Vec<Column<'a>>,
}

#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Numbers, with NaN for null. They compare as `f64`, so either width gives the same result.
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
    /// A category's codes, from [`Input::code`].
    Codes(Cow<'a, [u32]>),
    Sparse(SparseRows<'a>),
    /// Stands in for an input that the model never reads: see [`Model::reads`](crate::Model::reads).
    Unread,
}

/// Compressed sparse rows. An absent cell is 0, and a slot appears at most once in a row.
#[derive(Clone, Debug)]
pub struct SparseRows<'a> {
    /// One more than there are rows. The first need not be 0.
    pub offsets: Cow<'a, [u32]>,
    /// Slots at or past the input's width are ignored.
    pub indices: Cow<'a, [u32]>,
    pub values: Cow<'a, [f32]>,
}

impl SparseRows<'_> {
    /// The slots and values of one row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        let cells = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        self.indices[cells.clone()]
            .iter()
            .zip(&self.values[cells])
            .map(|(&slot, &value)| (slot as usize, value))
    }

    fn holds(&self, rows: usize) -> bool {
        self.offsets.len() == rows + 1
            && self.offsets.is_sorted()
            && self.offsets[rows] as usize <= self.indices.len().min(self.values.len())
    }
}

impl Column<'_> {
    /// One cell of a numeric column, or of a sparse column's `slot`.
    #[inline]
    pub(crate) fn number(&self, row: usize, slot: usize) -> f64 {
        match self {
            Self::F32(values) => f64::from(values[row]),
            Self::F64(values) => values[row],
            Self::Sparse(rows) => rows
                .row(row)
                .find(|cell| cell.0 == slot)
                .map_or(0.0, |cell| cell.1.into()),
            Self::Codes(_) | Self::Unread => f64::NAN,
        }
    }
}

impl Block<'_> {
    /// Checks that every column for which `needed` is true has its input's kind and this block's length.
    pub(crate) fn check(
        &self,
        inputs: &[Input],
        needed: impl Fn(usize) -> bool,
    ) -> Result<(), Error> {
        if self.columns.len() != inputs.len() {
            let (wanted, given) = (inputs.len(), self.columns.len());
            return Err(Error::Data(format!(
                "the model has {wanted} input columns, but was given {given}"
            )));
        }
        for (index, (column, input)) in self.columns.iter().zip(inputs).enumerate() {
            let suits = match (column, &input.kind) {
                _ if !needed(index) => true,
                (Column::F32(values), InputKind::Number) => values.len() == self.rows,
                (Column::F64(values), InputKind::Number) => values.len() == self.rows,
                (Column::Codes(codes), InputKind::Category { .. }) => codes.len() == self.rows,
                (Column::Sparse(sparse), InputKind::Sparse { .. }) => sparse.holds(self.rows),
                _ => false,
            };
            if !suits {
                let wanted = match input.kind {
                    InputKind::Number => "numbers",
                    InputKind::Category { .. } => "categories",
                    InputKind::Sparse { .. } => "sparse vectors",
                };
                return Err(Error::Data(format!(
                    "column `{}` must hold {} {wanted}",
                    input.name, self.rows
                )));
            }
        }
        Ok(())
    }
}
