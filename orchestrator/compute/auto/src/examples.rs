//! What `auto` learns from.

use arrow_array::ArrayRef;
use millrace_learn::{Error, Objective};
use millrace_table::Field;

/// The training rows, in blocks of at most 65,536.
pub struct Examples<'a> {
    pub fields: &'a [Field],
    /// Gives every block of one of the `fields`. Called once for each, from many threads.
    pub column: &'a (dyn Fn(usize) -> Result<Vec<ArrayRef>, Error> + Sync),
    /// The rows in each block.
    pub blocks: Vec<usize>,
    /// Binary, multiclass or regression.
    pub objective: Objective,
    /// By row: a class's index, or the quantity.
    pub labels: Vec<f64>,
    /// By row, and above 0.
    pub weights: Option<Vec<f32>>,
    /// By row: a key that the rows of one group or id share, or 0 for a row that has neither.
    pub groups: Option<Vec<u64>>,
    /// Deals the rows into about so many folds, and at least two. Gives each row's, from 0. Rows that
    /// belong together must share one.
    pub deal: &'a (dyn Fn(usize) -> Result<Vec<u8>, Error> + Sync),
}
