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
    /// By row, from 0. There should be about [`Effort::folds`](crate::Effort::folds), and rows that
    /// belong together must share one.
    pub folds: Vec<u8>,
}
