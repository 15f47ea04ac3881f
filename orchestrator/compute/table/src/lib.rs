//! Stored tables, read and written as Arrow record batches of [`BLOCK_ROWS`] rows.
//!
//! A table's bytes depend on its values alone. Blocks have one size whatever a file's own
//! divisions, nulls hold zero, and dictionaries are in order of first appearance. So the same rows
//! in any format, in any number of parts and on any number of threads are one cache key for the
//! steps that follow.
//!
//! Start at [`Table`]. [`arrays`] has the Arrow type of each column, and `store` the stored format.
//! Users' files are the business of `millrace-formats`.

pub mod arrays;
mod folds;
mod identity;
pub mod limits;
mod names;
mod parallel;
mod recipe;
mod scalar;
mod schema;
mod spellings;
mod split;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod versioned;

pub use folds::Folds;
pub use identity::{Identities, KeyColumns, Prints, mix, print_block, print_rows};
pub use names::{
    find_name, folded_name, matches_pattern, no_such_column, repeated, suggest_column,
};
pub use parallel::for_each_in_order;
pub use recipe::{Command, DerivedColumn, FittedPlugin, Function, Operation, RawColumn, Stage};
pub use scalar::{Scalar, format_timestamp};
pub use schema::{DataType, Field, Roles, Schema};
pub use spellings::{ColumnSpelling, DateOrder, LevelHabits, LevelIndex, Levels, Spellings};
pub use split::{Basis, Part, Split};
pub use store::{Chunk, Fill, Spread, StoredRecord};
pub use table::{Table, TableWriter};
pub use versioned::Versioned;

/// Consecutive rows that are stored, transformed and given to a rank together.
pub const BLOCK_ROWS: usize = 8192;

/// Consecutive blocks that share an object in the store.
pub const PARTITION_BLOCKS: usize = 16;
