//! `read` with rows that the submitter has given.

use millrace_contract::{Failure, FailureKind, GivenTable};
use millrace_formats::{InputFile, ReadOptions, Reading};
use millrace_table::Table;

use crate::job::Job;

pub(super) fn read(
    job: &Job<'_>,
    given: &GivenTable,
    reader: &ReadOptions,
) -> Result<Reading, Failure> {
    let Some(earlier) = &given.read else {
        let path = job.blobs().local_path(given.digest).map_err(explain_loss)?;
        let file = InputFile::new("the given table".to_owned(), path);
        return job.read("reading", &[file], reader);
    };
    let options = GivenTable::left_out_of(&job.invocation.options);
    if options != earlier.options || reader.training.is_some() {
        return Err(Failure::bad_input(
            "the given table was read with other options than this step now has; start a new run, \
             and give it the table again",
        ));
    }
    let table = Table::open(job.context.blobs(), given.digest).map_err(explain_loss)?;
    if !is_as_read(&table) || table.artifact().parts != earlier.parts {
        return Err(Failure::bad_input(
            "the given table is not one of raw rows with the parts that it lists",
        ));
    }
    for note in &earlier.notes {
        job.info(note);
    }
    Ok(Reading {
        table,
        notes: Vec::new(),
        warnings: earlier.warnings.clone(),
    })
}

fn is_as_read(table: &Table) -> bool {
    table.recipe().is_empty() && table.commands().is_empty() && table.split().is_none()
}

/// No step can make it again.
fn explain_loss(failure: Failure) -> Failure {
    if failure.kind != FailureKind::Corrupt {
        return failure;
    }
    Failure::bad_input(format!(
        "the given table is gone ({failure}); start a new run, and give it the table again"
    ))
}
