use std::fs::File;

use millrace_contract::Failure;
use millrace_table::Schema;

use crate::{
    Format, Summary, WriteOptions,
    read::{Remarks, Request, Sink},
    write::Writer,
};

/// All that is known of one format.
pub(crate) struct Codec {
    pub format: Format,
    pub extensions: &'static [&'static str],
    /// Knows a binary format by its first bytes. `None` for text.
    pub is_start: Option<fn(&[u8]) -> bool>,
    /// `None` if the start of the first file is not enough to tell.
    pub column_names: fn(&Request<'_>) -> Result<Option<Vec<String>>, Failure>,
    /// Gives the rows to the sink, by way of an `Intake`.
    pub read: fn(&Request<'_>, &mut dyn Sink, &mut Remarks) -> Result<Summary, Failure>,
    pub write: Option<StartWriting>,
}

/// The schema has no vector.
type StartWriting = fn(File, &Schema, WriteOptions) -> Result<Box<dyn Writer>, Failure>;
