//! Tables: their stored format, and the readers and writers of users' files.
//!
//! A table is read and written a block of [`BLOCK_ROWS`] rows at a time. Its bytes depend on its values
//! alone: not on the file they came from, its row groups, or the number of threads.

mod bitmap;
mod column;
mod identity;
pub mod limits;
mod parallel;
mod parse;
mod read;
mod recipe;
mod scalar;
mod schema;
mod split;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod texts;
mod time;
mod versioned;
mod write;

pub use column::{Column, Csr, Values};
pub use identity::{Identities, KeyColumns, Prints, StoredRecord, mix, print_rows};
pub use parallel::for_each_in_order;
pub use parse::{ColumnBuilder, Misfit, Spellings, TrainedColumn};
pub use read::{
    Format, InputFile, Ragged, ReadOptions, Reading, column_names, matches_a_column, read,
};
pub use recipe::{Command, RawColumn, Stage};
pub use scalar::Scalar;
pub use schema::{DataType, Field, Roles, Schema, find_name, matches_pattern, suggest_column};
pub use split::{Part, Split};
pub use store::Spread;
pub use table::Table;
pub use texts::Texts;
pub use time::{DateOrder, parse_timestamp};
pub use versioned::Versioned;
pub use write::{WriteOptions, split_column_name, write};

/// Consecutive rows that are stored, transformed and given to a rank together.
pub const BLOCK_ROWS: usize = 8192;

/// Consecutive blocks that share an object in the store.
pub const PARTITION_BLOCKS: usize = 16;
