//! The limits on what is read. Each has a row in docs/reference/limits.md.

/// Columns in a table. A sparse vector counts as one.
pub const COLUMNS: usize = 20_000;

/// Features in one sparse vector.
pub const VECTOR_WIDTH: u32 = 1 << 26;

/// Bytes in one row of a text file.
pub const ROW_BYTES: usize = 16 << 20;

/// Bytes of a text file, or of one column's text, in a block of rows.
pub const BLOCK_BYTES: usize = 1 << 30;

/// Bytes in a workbook, which is held in memory while it is read.
pub const WORKBOOK_BYTES: u64 = 1 << 30;

/// How many times its own size a compressed file may unpack to, once past
/// [`EXPANSION_GRACE_BYTES`].
pub const EXPANSION: u64 = 500;

pub const EXPANSION_GRACE_BYTES: u64 = 256 << 20;

/// The folds of a split. Each one's metrics travel with every result.
pub const FOLDS: usize = 50;
