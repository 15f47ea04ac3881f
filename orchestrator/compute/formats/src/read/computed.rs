//! Stores rows that a query has computed. They are never parsed, but a model must know their levels.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use arrow_array::{ArrayRef, RecordBatch};
use millrace_contract::{Blobs, Failure};
use millrace_table::{
    BLOCK_ROWS, Schema, Spellings, Table, TableWriter, arrays, for_each_in_order,
};

use super::{Intake, Remarks, sink::Store};
use crate::{
    locks::{into_inner, lock},
    parse::import::too_much_text,
};

/// `batches` may have any lengths. `spellings` has what is known of the columns that came from
/// files. Empty text becomes null, as in any table.
pub fn store_computed(
    blobs: &Arc<dyn Blobs>,
    schema: &Schema,
    spellings: Spellings,
    batches: impl Iterator<Item = Result<RecordBatch, Failure>> + Send,
) -> Result<Table, Failure> {
    let writer = TableWriter::new(blobs, 0);
    let mut store = Store { blobs, writer };
    let intake = Intake::new(&mut store, schema, &spellings).with_new_levels();
    let nulls_as_values = Mutex::new(BTreeSet::new());
    let mut blocks = Blocks {
        batches,
        waiting: None,
        rows: 0,
    };
    for_each_in_order(&mut blocks, |index, pieces| {
        let columns = join(schema, &pieces?)?;
        for null in &spellings.nulls {
            if columns.iter().any(|column| holds(column, null)) {
                lock(&nulls_as_values).insert(null);
            }
        }
        intake.push::<Failure>(index, columns.into_iter().map(Ok))
    })?;
    let mut found = intake.finish(blocks.rows, &mut Remarks::default());

    // Scoring must not take for null what training saw as a value, or the other way round.
    let values = into_inner(nulls_as_values);
    found.spellings.nulls.retain(|null| !values.contains(null));
    for (field, &nulls) in schema.fields.iter().zip(&found.nulls) {
        let spelling = found.spellings.columns.get_mut(&field.name);
        if let Some(levels) = spelling.and_then(|spelling| spelling.levels.as_mut())
            && nulls > 0
        {
            levels.null_level = None;
        }
    }
    store
        .writer
        .finish(found.schema, found.spellings, found.rows)
}

/// Deals batches into the pieces of whole blocks.
struct Blocks<I> {
    batches: I,
    waiting: Option<RecordBatch>,
    rows: u64,
}

impl<I: Iterator<Item = Result<RecordBatch, Failure>>> Iterator for Blocks<I> {
    type Item = Result<Vec<RecordBatch>, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut pieces = Vec::new();
        let mut room = BLOCK_ROWS;
        while room > 0 {
            let batch = match self.waiting.take().map(Ok).or_else(|| self.batches.next()) {
                Some(Ok(batch)) => batch,
                Some(Err(failure)) => return Some(Err(failure)),
                None => break,
            };
            let rows = batch.num_rows().min(room);
            if rows < batch.num_rows() {
                self.waiting = Some(batch.slice(rows, batch.num_rows() - rows));
            }
            pieces.push(batch.slice(0, rows));
            room -= rows;
            self.rows += rows as u64;
        }
        (room < BLOCK_ROWS).then_some(Ok(pieces))
    }
}

fn join(schema: &Schema, pieces: &[RecordBatch]) -> Result<Vec<ArrayRef>, Failure> {
    let mut columns = Vec::new();
    for (at, name) in schema.names().enumerate() {
        let parts = Vec::from_iter(pieces.iter().map(|piece| piece.column(at).clone()));
        let Some(whole) = arrays::concat(&parts) else {
            return Err(Failure::bad_input(format!(
                "column `{name}` {}",
                too_much_text()
            )));
        };
        columns.push(whole);
    }
    Ok(columns)
}

/// Whether any cell is the text, or the number that it spells.
fn holds(column: &ArrayRef, text: &str) -> bool {
    let number = text.parse::<f64>().ok();
    (0..column.len()).any(|row| match arrays::text(column, row) {
        Some(cell) => cell == text,
        None => number.is_some() && arrays::number(column, row) == number,
    })
}
