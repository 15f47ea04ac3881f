//! Which of a table's rows a model has seen, so that no figure is taken from them.

use std::ops::Range;

use millrace_contract::{Blobs, Failure};
use millrace_table::{BLOCK_ROWS, Identities, KeyColumns, Part, Prints, Spread, Table, find_name};

use crate::model::{Doubt, Model, Seen, Use};

/// Figures from fewer rows than this say little, so leaving out most rows may not leave so few.
const MIN_ROWS_LEFT: u64 = 20;

/// Marks some of the rows in a run of blocks.
pub(crate) struct SeenRows {
    first_block: usize,
    marks: Vec<bool>,
}

impl SeenRows {
    pub(crate) fn none(table: &Table, blocks: Range<usize>) -> Self {
        let rows = blocks.clone().map(|block| table.block_rows(block)).sum();
        Self {
            first_block: blocks.start,
            marks: vec![false; rows],
        }
    }

    /// The validation rows that a trainer must not measure: those that are among its training rows too, and those
    /// that the model it continues has learnt.
    pub(crate) fn in_validation(
        blobs: &dyn Blobs,
        table: &Table,
        start: Option<&Model>,
        blocks: Range<usize>,
    ) -> Result<Self, Failure> {
        let repeats = blocks
            .clone()
            .map(|block| table.repeats(block))
            .collect::<Result<Vec<_>, _>>()?;
        let mut seen = Self {
            first_block: blocks.start,
            marks: repeats.concat(),
        };
        if let Some(start) = start.filter(|_| table.split().is_some_and(|split| split.valid > 0)) {
            if start.doubt(table, Some(Part::Valid)) == Some(Doubt::Learnt) {
                return Err(learnt_without_record());
            }
            seen.add(
                blobs,
                start,
                &[Use::Learnt],
                &raw_rows(table)?,
                Some(Part::Valid),
            )?;
        }
        Ok(seen)
    }

    /// Marks the rows of one part of a `raw` table, or of all of it, that `model` has put to one of these `uses`.
    pub(crate) fn add(
        &mut self,
        blobs: &dyn Blobs,
        model: &Model,
        uses: &[Use],
        raw: &Table,
        part: Option<Part>,
    ) -> Result<(), Failure> {
        let records = model
            .seen
            .iter()
            .filter(|seen| uses.contains(&seen.used))
            .map(|seen| &seen.record);
        let records: Vec<_> = records.collect();
        let own_blocks = self.first_block..self.first_block + self.marks.len().div_ceil(BLOCK_ROWS);
        let blocks = if records.iter().any(|record| record.has_twins) {
            0..raw.blocks()
        } else {
            own_blocks
        };
        let wanted = rows_of(raw, part, blocks.clone())?;
        let skipped = (self.first_block - blocks.start) * BLOCK_ROWS;

        for records in records.chunk_by(|a, b| a.ids == b.ids) {
            let prints = Prints::of(
                raw,
                &key_columns(model, raw, &records[0].ids)?,
                blocks.clone(),
            )?;
            for record in records {
                let found = record
                    .find(blobs, &prints, &wanted)?
                    .into_iter()
                    .skip(skipped);
                self.marks
                    .iter_mut()
                    .zip(found)
                    .for_each(|(mark, found)| *mark |= found);
            }
        }
        Ok(())
    }

    pub(crate) fn contains(&self, block: usize, row: usize) -> bool {
        self.marks[(block - self.first_block) * BLOCK_ROWS + row]
    }
}

/// Adds to the model's record that it was chosen on one part of a `raw` table, or on all of it.
pub(crate) fn record_choice(
    blobs: &dyn Blobs,
    model: &mut Model,
    raw: &Table,
    part: Option<Part>,
) -> Result<(), Failure> {
    let identities = Identities::of(raw, &key_columns(model, raw, &model.input.roles.id)?)?;
    let chosen = rows_of(raw, part, 0..raw.blocks())?;
    let record = identities.record(blobs, raw.keeps_ids_together(), |row| chosen[row])?;
    model.remember(Seen {
        used: Use::Chose,
        record,
    });
    Ok(())
}

/// For each row of a `raw` table, the key that it had when the model's encoders learnt from it, or else 0.
pub(crate) fn encoders_keys(
    blobs: &dyn Blobs,
    model: &Model,
    raw: &Table,
) -> Result<Vec<u64>, Failure> {
    let rows = raw.rows() as usize;
    let Some(Seen { record, .. }) = model.seen.first() else {
        return Ok(vec![0; rows]);
    };
    let prints = Prints::of(raw, &key_columns(model, raw, &record.ids)?, 0..raw.blocks())?;
    let was_learnt = record.find(blobs, &prints, &vec![true; rows])?;
    let keys = prints.row_keys(&Spread::ALONE)?.into_iter().zip(was_learnt);
    Ok(keys
        .map(|(key, was_learnt)| if was_learnt { key } else { 0 })
        .collect())
}

/// Refuses figures that would come from the few rows that are `left` when the `seen` ones are taken away.
pub(crate) fn require_enough_left(
    left: u64,
    seen: u64,
    rows: &str,
    seer: &str,
) -> Result<(), Failure> {
    if seen == 0 || left >= MIN_ROWS_LEFT.min(seen) {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "{seer} learnt from, or was chosen on, {seen} of the {} {rows}, which leaves too few to judge by. Copies of \
         training rows count, and so do rows with the same `id`; use new rows, or a `split` by `fraction` with `test`",
        left + seen
    )))
}

pub(crate) fn learnt_without_record() -> Failure {
    Failure::bad_input(
        "the model learnt from this very table, and is from a release that did not record which rows were its \
         training rows; use new rows, or train it again",
    )
}

/// A table's rows as a model takes them.
pub(crate) fn raw_rows(table: &Table) -> Result<Table, Failure> {
    table.raw().ok_or_else(|| {
        Failure::bad_input(
            "this table was encoded by an earlier release, which did not keep its raw rows; run the pipeline again",
        )
    })
}

/// Where the table has the label that the model predicts.
pub(crate) fn label_for(model: &Model, table: &Table) -> Option<usize> {
    let by_name = model
        .input
        .roles
        .label
        .as_ref()
        .and_then(|label| find_name(label, table.schema().names()));
    by_name.or(table.schema().label())
}

fn key_columns(model: &Model, raw: &Table, ids: &[String]) -> Result<KeyColumns, Failure> {
    let schema = raw.schema();
    let features = model
        .input
        .features()
        .into_iter()
        .map(|at| schema.require(&model.input.fields[at].name));
    let ids: Option<Vec<usize>> = ids.iter().map(|id| find_name(id, schema.names())).collect();
    Ok(KeyColumns {
        features: features.collect::<Result<_, _>>()?,
        label: label_for(model, raw),
        ids: ids.unwrap_or_default(),
    })
}

fn rows_of(table: &Table, part: Option<Part>, blocks: Range<usize>) -> Result<Vec<bool>, Failure> {
    let parts = blocks
        .map(|block| table.parts(block))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(parts
        .into_iter()
        .flatten()
        .map(|own| part.is_none_or(|part| part == own))
        .collect())
}
