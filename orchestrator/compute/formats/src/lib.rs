//! Readers and writers of users' files, and the parsing of their cells.
//!
//! [`read()`] stores files as a table, [`read_batches`] gives them as Arrow record batches, and
//! [`convert()`] streams them through a function into another file. [`write()`] writes a table out.
//!
//! The same rows give the same table in any format, in any parts and on any number of threads. What
//! could be read in two ways is refused, with a message that names the option that settles it.
//!
//! Start at `codecs`, which lists the formats: a new one is a file there and a line in that list.
//! `read` and `write` hold what they share, and `parse` turns cells into values.

mod codecs;
mod convert;
mod format;
mod locks;
mod parse;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use convert::{Converted, Transform, convert};
pub use format::Format;
pub use parse::{
    ColumnBuilder, Misfit, PlainCell, PlainReader, TrainedColumn, cast, import_array, import_type,
    parse_timestamp,
};
pub use read::{
    Batches, ColumnarFile, Describe, InputFile, Ragged, ReadOptions, Reading, Summary, View,
    column_names, matches_a_column, read, read_batches, store_computed,
};
pub use write::{WriteOptions, split_column_name, write, written_block, written_fields};
