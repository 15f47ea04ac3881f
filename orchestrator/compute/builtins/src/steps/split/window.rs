//! Leaves out the rows of a split by time that lie before `since`, or from `until` on.

use millrace_contract::Failure;
use millrace_table::{BLOCK_ROWS, Chunk, Table, TableWriter, for_each_in_order};

use super::{options::Time, rules};
use crate::{cells::gather, job::Job};

pub(super) fn rows_within(job: &Job<'_>, table: Table, time: &Time) -> Result<Table, Failure> {
    if time.since.is_none() && time.until.is_none() {
        return Ok(table);
    }
    // An encoded table is layers over all of its raw rows.
    if let Some(stage) = table.recipe().first() {
        return Err(Failure::bad_input(format!(
            "`since` and `until` need raw rows, but `{}` has encoded these; put `split` before it",
            stage.name
        )));
    }
    let kept = rules::in_window(&table, time)?;
    let rows = kept.len() as u64;
    if rows == table.rows() {
        return Ok(table);
    }
    if kept.is_empty() {
        return Err(Failure::bad_input(format!(
            "none of the {} rows is within `since` and `until`; choose times within those of the \
             table",
            table.rows()
        )));
    }
    let left_out = table.rows() - rows;
    job.info(format!("{left_out} rows are outside `since` and `until`"));

    let schema = table.schema();
    let writer = TableWriter::new(job.context.blobs(), schema.fields.len());
    let all = Vec::from_iter(0..schema.fields.len());
    let ticker = job.ticker("filtering", kept.len().div_ceil(BLOCK_ROWS));
    for_each_in_order(kept.chunks(BLOCK_ROWS), |block, rows| {
        ticker.tick();
        let columns = gather(&table, rows, &all)?;
        writer.push(block, columns.iter().map(Chunk::encode).collect())
    })?;
    let window = writer.finish(schema.clone(), table.spellings().clone(), rows)?;
    window.with_commands(table.commands().to_vec())
}
