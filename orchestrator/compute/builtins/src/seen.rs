//! Which of a table's rows a model has seen, so that no figure is taken from them.

use std::ops::Range;

use millrace_contract::{Blobs, Failure};
use millrace_model::{Doubt, Model, Seen, Use};
use millrace_table::{BLOCK_ROWS, Identities, KeyColumns, Part, Prints, Spread, Table, find_name};

/// Figures from fewer rows than this say little, so leaving out most rows may not leave so few.
const MIN_ROWS_LEFT: u64 = 20;

/// Marks some of the rows in a run of blocks.
pub(crate) struct SeenRows {
    blocks: Range<usize>,
    marks: Vec<bool>,
}

impl SeenRows {
    pub(crate) fn none(table: &Table, blocks: Range<usize>) -> Self {
        let rows = blocks.clone().map(|block| table.block_rows(block)).sum();
        let marks = vec![false; rows];
        Self { blocks, marks }
    }

    /// The validation rows that a trainer must not measure: those that are among its training rows
    /// too, and those that the model it continues has learnt.
    pub(crate) fn in_validation(
        blobs: &dyn Blobs,
        table: &Table,
        start: Option<&Model>,
        blocks: Range<usize>,
    ) -> Result<Self, Failure> {
        let mut marks = Vec::new();
        for block in blocks.clone() {
            marks.extend(table.repeats(block)?);
        }
        let mut seen = Self { blocks, marks };
        if let Some(start) = start
            && table.split().is_some_and(|split| split.valid > 0)
        {
            let part = Some(Part::Valid);
            if start.doubt(table, part) == Some(Doubt::Learnt) {
                return Err(learnt_without_record());
            }
            seen.add(blobs, start, &[Use::Learnt], &raw_rows(table)?, part)?;
        }
        Ok(seen)
    }

    /// Marks the rows that `model` has put to one of these `uses`, in one part of a `raw` table or
    /// in all of it.
    pub(crate) fn add(
        &mut self,
        blobs: &dyn Blobs,
        model: &Model,
        uses: &[Use],
        raw: &Table,
        part: Option<Part>,
    ) -> Result<(), Failure> {
        let records: Vec<_> = (model.history.seen.iter())
            .filter(|seen| uses.contains(&seen.used))
            .map(|seen| &seen.record)
            .collect();
        // Twins are told apart by counting them, which takes the whole table.
        let blocks = if records.iter().any(|record| record.has_twins) {
            0..raw.blocks()
        } else {
            self.blocks.clone()
        };
        let wanted = rows_in(raw, part, blocks.clone())?;
        let skipped = (self.blocks.start - blocks.start) * BLOCK_ROWS;

        for records in records.chunk_by(|a, b| a.ids == b.ids) {
            let columns = key_columns(model, raw, &records[0].ids)?;
            let prints = Prints::of(raw, &columns, blocks.clone())?;
            for record in records {
                let found = record.find(blobs, &prints, &wanted)?;
                for (mark, found) in self.marks.iter_mut().zip(found.into_iter().skip(skipped)) {
                    *mark |= found;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn contains(&self, block: usize, row: usize) -> bool {
        self.marks[(block - self.blocks.start) * BLOCK_ROWS + row]
    }
}

/// Adds to the model's history that it was chosen on one part of a `raw` table, or on all of it.
pub(crate) fn record_choice(
    blobs: &dyn Blobs,
    model: &mut Model,
    raw: &Table,
    part: Option<Part>,
) -> Result<(), Failure> {
    let identities = Identities::of(raw, &key_columns(model, raw, &model.input.roles.id)?)?;
    let chosen = rows_in(raw, part, 0..raw.blocks())?;
    let record = identities.record(blobs, raw.keeps_ids_together(), |row| chosen[row])?;
    model.history.add(Use::Chose, record);
    Ok(())
}

/// For each row of a `raw` table, its key from when the model's encoders learnt from it, or else 0.
pub(crate) fn encoders_keys(
    blobs: &dyn Blobs,
    model: &Model,
    raw: &Table,
) -> Result<Vec<u64>, Failure> {
    let rows = raw.rows() as usize;
    let Some(Seen { record, .. }) = model.history.seen.first() else {
        return Ok(vec![0; rows]);
    };
    let prints = Prints::of(raw, &key_columns(model, raw, &record.ids)?, 0..raw.blocks())?;
    let was_learnt = record.find(blobs, &prints, &vec![true; rows])?;
    let mut keys = prints.row_keys(&Spread::ALONE)?;
    for (key, was_learnt) in keys.iter_mut().zip(was_learnt) {
        if !was_learnt {
            *key = 0;
        }
    }
    Ok(keys)
}

/// Refuses figures from the few rows that are `left` when those that were `seen` are taken away.
/// The message says `who` saw them, and which `rows` they are.
pub(crate) fn require_enough_left(
    left: u64,
    seen: u64,
    rows: &str,
    who: &str,
) -> Result<(), Failure> {
    if left >= MIN_ROWS_LEFT.min(seen) {
        return Ok(());
    }
    let total = left + seen;
    Err(Failure::bad_input(format!(
        "{who} learnt from, or was chosen on, {seen} of the {total} {rows}, which leaves too few \
         to judge by. Copies of training rows count, and so do rows with the same `id`; use new \
         rows, or a `split` by `fraction` with `test`"
    )))
}

pub(crate) fn learnt_without_record() -> Failure {
    Failure::bad_input(
        "the model learnt from this very table, and is from a release that did not record which \
         rows were its training rows; use new rows, or train it again",
    )
}

/// A table's rows as a model takes them.
pub(crate) fn raw_rows(table: &Table) -> Result<Table, Failure> {
    table.raw().ok_or_else(|| {
        Failure::bad_input(
            "this table was encoded by an earlier release, which did not keep its raw rows; run \
             the pipeline again",
        )
    })
}

fn key_columns(model: &Model, raw: &Table, ids: &[String]) -> Result<KeyColumns, Failure> {
    let schema = raw.schema();
    let features = model
        .raw_features()
        .map(|field| schema.require(&field.name));
    let ids: Option<Vec<usize>> = ids.iter().map(|id| find_name(id, schema.names())).collect();
    Ok(KeyColumns {
        features: features.collect::<Result<_, _>>()?,
        label: model.label_in(schema),
        ids: ids.unwrap_or_default(),
    })
}

/// For each row of the blocks, whether it is in `part`. All are in `None`.
fn rows_in(table: &Table, part: Option<Part>, blocks: Range<usize>) -> Result<Vec<bool>, Failure> {
    let mut is_in = Vec::new();
    for block in blocks {
        let parts = table.parts(block)?.into_iter();
        is_in.extend(parts.map(|own| part.is_none_or(|part| part == own)));
    }
    Ok(is_in)
}
