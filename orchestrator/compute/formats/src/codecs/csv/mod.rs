//! Delimited text.
//!
//! It is read optimistically. Types are guessed from the first megabyte, one thread at a time finds
//! where records end, and all threads convert. Only when a later cell contradicts the guess, or
//! rows of totals turn up, is the whole file examined and read again.

mod cells;
mod dialect;
mod grid;
mod header;
mod part;
mod reader;
mod sample;
mod sums;
mod totals;
mod write;

use millrace_contract::Failure;

use self::{dialect::Dialect, reader::Reader};
use super::codec::Codec;
use crate::{
    Format, Summary,
    read::{Remarks, Request, Sink},
};

impl Format {
    pub const CSV: Self = Self("CSV");
    pub const TSV: Self = Self("TSV");

    pub(crate) fn is_delimited(self) -> bool {
        self == Self::CSV || self == Self::TSV
    }
}

pub(super) const CSV: Codec = Codec {
    format: Format::CSV,
    extensions: &["csv"],
    is_start: None,
    column_names,
    read,
    write: Some(write::start::<b','>),
};

pub(super) const TSV: Codec = Codec {
    format: Format::TSV,
    extensions: &["tsv"],
    write: Some(write::start::<b'\t'>),
    ..CSV
};

fn column_names(request: &Request<'_>) -> Result<Option<Vec<String>>, Failure> {
    let file = &request.files[0];
    let dialect = Dialect::detect(file, request.options, &mut Remarks::default())?;
    let header = dialect.ok_or_else(|| file.refuse("it is empty"))?.header;
    Ok(Some(request.folders.after(0, header.names())))
}

fn read(
    request: &Request<'_>,
    sink: &mut dyn Sink,
    remarks: &mut Remarks,
) -> Result<Summary, Failure> {
    let mut reader = Reader::new(request, remarks)?;
    let about_the_files = remarks.clone();
    let outcome = reader.read(sink, remarks);
    if request.options.keep_totals || !reader.find_totals(outcome.is_err()) {
        return outcome;
    }
    *remarks = about_the_files;
    reader.read(sink, remarks)
}
