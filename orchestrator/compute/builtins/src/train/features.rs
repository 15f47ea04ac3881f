//! A table's feature columns, as a trainer's inputs and its source of record batches.

use arrow_array::{Array, RecordBatch};
use foldhash::HashSet;
use millrace_contract::Failure;
use millrace_learn::{self as learn, Input, InputKind, Source, Subset};
use millrace_table::{DataType, arrays};
use rayon::prelude::*;

use super::{errors::from_failure, share::Share};
use crate::job::Job;

/// The most distinct values in a text column. A model lists them all.
const MAX_LEVELS: usize = 1_000_000;

/// Reads the features of one rank's blocks for a trainer.
pub(crate) struct Features<'a> {
    pub share: &'a Share<'a>,
    pub inputs: Vec<Input>,
    columns: Vec<usize>,
}

impl<'a> Features<'a> {
    /// A text column's levels are those of all ranks' `train` rows, and those that it has among the
    /// `earlier` inputs.
    pub(crate) fn new(
        job: &Job<'_>,
        share: &'a Share<'a>,
        train: &Subset,
        earlier: &[Input],
    ) -> Result<Self, Failure> {
        let columns = share.table.schema().features();
        // Gathered first, so that of several bad columns the same one is always named.
        let inputs: Vec<_> = (columns.par_iter())
            .map(|&column| own_input(job, share, column, train))
            .collect();
        let mut inputs = inputs.into_iter().collect::<Result<Vec<_>, _>>()?;
        for Input { name, kind } in &mut inputs {
            let InputKind::Category { levels } = kind else {
                continue;
            };
            let by_rank = share.all_gather(std::mem::take(levels))?;
            let mut all = HashSet::from_iter(by_rank.into_iter().flatten());
            check_level_count(name, all.len())?;
            if let Some(earlier) = earlier.iter().find(|input| input.name == *name) {
                all.extend(earlier.levels().iter().cloned());
            }
            levels.extend(all);
            levels.par_sort_unstable();
        }
        Ok(Self {
            share,
            inputs,
            columns,
        })
    }
}

impl Source for Features<'_> {
    fn read(&self, block: usize) -> Result<RecordBatch, learn::Error> {
        let block = self.share.blocks.start + block;
        let batch = self.share.table.read(block, &self.columns);
        batch.map_err(from_failure)
    }
}

/// A column as an input, with only this rank's levels.
fn own_input(
    job: &Job<'_>,
    share: &Share<'_>,
    column: usize,
    train: &Subset,
) -> Result<Input, Failure> {
    let field = &share.table.schema().fields[column];
    let name = field.name.clone();
    let kind = match &field.data_type {
        DataType::Bool | DataType::Int | DataType::F32 | DataType::F64 | DataType::Timestamp => {
            InputKind::Number
        }
        DataType::Vector { width, names } => InputKind::Sparse {
            width: *width,
            names: names.as_deref().unwrap_or_default().to_vec(),
        },
        DataType::Text => {
            let ticker = job.ticker("finding levels", share.blocks.len());
            let mut levels = HashSet::default();
            for (index, block) in share.blocks.clone().enumerate() {
                let cells = share.table.read_column(block, column)?;
                add_levels(&mut levels, &cells, train.places(index));
                check_level_count(&name, levels.len())?;
                ticker.tick();
            }
            let levels = Vec::from_iter(levels);
            InputKind::Category { levels }
        }
        DataType::List => {
            return Err(Failure::bad_input(format!(
                "column `{name}` holds lists, which a trainer cannot take; encode it with \
                 `count_vectorize`, or drop it"
            )));
        }
    };
    Ok(Input { name, kind })
}

fn add_levels(found: &mut HashSet<String>, cells: &dyn Array, rows: &[u16]) {
    let mut add = |level: &str| {
        if !found.contains(level) {
            found.insert(level.to_owned());
        }
    };
    let rows = rows.iter().map(|&row| usize::from(row));
    let Some((codes, levels)) = arrays::as_dictionary(cells) else {
        return rows
            .filter_map(|row| arrays::text(cells, row))
            .for_each(add);
    };
    let nulls = cells.nulls();
    let mut is_used = vec![false; levels.len()];
    for row in rows.filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))) {
        is_used[codes[row] as usize] = true;
    }
    for code in (0..levels.len()).filter(|&code| is_used[code]) {
        add(levels.value(code));
    }
}

fn check_level_count(column: &str, count: usize) -> Result<(), Failure> {
    if count <= MAX_LEVELS {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "column `{column}` has over {MAX_LEVELS} distinct values; if it names rows, make it an \
         `id`, and otherwise `hash` or drop it"
    )))
}
