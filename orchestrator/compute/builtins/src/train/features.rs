//! A table's feature columns in the forms that trainers and their models take.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use millrace_contract::Failure;
use millrace_learn::{
    self as learn, Block, Input, InputKind, NO_LEVEL, Source, SparseRows, Subset,
};
use millrace_table::{Column, DataType, Values};
use rayon::prelude::*;

use super::{from_failure, share::Share};
use crate::step::Job;

/// The most distinct values in a text column. A model lists them all.
const MAX_LEVELS: usize = 1_000_000;

/// Reads the features of one rank's blocks for a trainer.
pub(super) struct Features<'a> {
    pub share: &'a Share<'a>,
    columns: Vec<usize>,
    converters: Vec<Converter>,
    pub inputs: Vec<Input>,
}

impl<'a> Features<'a> {
    /// A text column's levels are those of all ranks' `train` rows, and those that it has among the `earlier` inputs.
    pub(super) fn new(
        job: &Job<'_>,
        share: &'a Share<'a>,
        train: &Subset,
        earlier: &[Input],
    ) -> Result<Self, Failure> {
        let table = share.table;
        let columns = table.schema().features();
        let input = |&column: &usize| {
            let field = &table.schema().fields[column];
            let kind = match &field.data_type {
                DataType::Bool
                | DataType::Int
                | DataType::F32
                | DataType::F64
                | DataType::Timestamp => InputKind::Number,
                DataType::Vector { width, names } => InputKind::Sparse {
                    width: *width,
                    names: names.as_deref().unwrap_or_default().to_vec(),
                },
                DataType::Text => InputKind::Category {
                    levels: levels(job, share, column, train)?,
                },
                DataType::List => {
                    return Err(Failure::bad_input(format!(
                        "column `{}` holds lists, which a trainer cannot take; encode it with `count_vectorize`, or drop it",
                        field.name
                    )));
                }
            };
            Ok(Input {
                name: field.name.clone(),
                kind,
            })
        };
        // Gathered first, so that of several bad columns the same one is always named.
        let inputs: Vec<_> = columns.par_iter().map(input).collect();
        let mut inputs = inputs.into_iter().collect::<Result<Vec<_>, _>>()?;
        for Input { name, kind } in &mut inputs {
            let InputKind::Category { levels } = kind else {
                continue;
            };
            let mut all = HashSet::from_iter(
                share
                    .all_gather(std::mem::take(levels))?
                    .into_iter()
                    .flatten(),
            );
            check_level_count(name, all.len())?;
            all.extend(
                earlier
                    .iter()
                    .filter(|input| input.name == *name)
                    .flat_map(Input::levels)
                    .cloned(),
            );
            levels.extend(all);
            levels.par_sort_unstable();
        }
        Ok(Self {
            share,
            columns,
            converters: inputs.iter().map(Converter::new).collect(),
            inputs,
        })
    }
}

impl Source for Features<'_> {
    fn read(&self, block: usize) -> Result<Block<'_>, learn::Error> {
        let (table, block) = (self.share.table, self.share.blocks.start + block);
        let columns = table.read(block, &self.columns).map_err(from_failure)?;
        let columns = columns
            .into_iter()
            .zip(&self.converters)
            .map(|(column, converter)| converter.take(column));
        Ok(Block {
            rows: table.block_rows(block),
            columns: columns.collect(),
        })
    }
}

/// The levels of this rank's training rows, in no order.
fn levels(
    job: &Job<'_>,
    share: &Share<'_>,
    column: usize,
    train: &Subset,
) -> Result<Vec<String>, Failure> {
    let ticker = job.ticker("finding levels", share.blocks.len());
    let mut found = HashSet::default();
    for (index, block) in share.blocks.clone().enumerate() {
        let values = share.table.read_column(block, column)?;
        let rows = train
            .places(index)
            .iter()
            .map(|&place| usize::from(place))
            .filter(|&row| values.is_valid(row));
        let mut add = |level: &str| {
            if !found.contains(level) {
                found.insert(level.to_owned());
            }
        };
        if let Values::Dictionary { codes, levels } = &values.values {
            let mut used = vec![false; levels.len()];
            rows.for_each(|row| used[codes[row] as usize] = true);
            levels
                .iter()
                .zip(used)
                .filter(|(_, used)| *used)
                .for_each(|(level, _)| add(level));
        } else {
            rows.filter_map(|row| values.text(row)).for_each(add);
        }
        check_level_count(&share.table.schema().fields[column].name, found.len())?;
        ticker.tick();
    }
    Ok(Vec::from_iter(found))
}

fn check_level_count(column: &str, count: usize) -> Result<(), Failure> {
    if count <= MAX_LEVELS {
        return Ok(());
    }
    Err(Failure::bad_input(format!(
        "column `{column}` has over {MAX_LEVELS} distinct values; if it names rows, make it an `id`, and otherwise `hash` or drop it"
    )))
}

/// Converts the columns of one input.
pub(super) struct Converter {
    codes: HashMap<String, u32>,
}

impl Converter {
    pub(super) fn new(input: &Input) -> Self {
        Self {
            codes: input.levels().iter().cloned().zip(0..).collect(),
        }
    }

    /// Copies only what has to change.
    pub(super) fn view<'c>(&self, column: &'c Column) -> learn::Column<'c> {
        match &column.values {
            Values::F32(values) if column.validity.is_none() => learn::Column::F32(values.into()),
            Values::F64(values) if column.validity.is_none() => learn::Column::F64(values.into()),
            Values::Vector(rows) => learn::Column::Sparse(SparseRows {
                offsets: (&rows.offsets).into(),
                indices: (&rows.indices).into(),
                values: (&rows.values).into(),
            }),
            Values::Text(_) | Values::Dictionary { .. } => self.encode(column),
            _ => self.take(column.clone()),
        }
    }

    fn take(&self, column: Column) -> learn::Column<'static> {
        if matches!(column.values, Values::Text(_) | Values::Dictionary { .. }) {
            return self.encode(&column);
        }
        let narrow = |values| learn::Column::F32(with_nulls(values, f32::NAN, &column.validity));
        let wide = |values| learn::Column::F64(with_nulls(values, f64::NAN, &column.validity));
        match column.values {
            Values::F32(values) => narrow(values),
            Values::F64(values) => wide(values),
            Values::Bool(values) => narrow(values.into_iter().map(f32::from).collect()),
            // Single precision holds these exactly, and is faster to bin.
            Values::Int(values)
                if values
                    .iter()
                    .all(|value| value.unsigned_abs() <= 1 << f32::MANTISSA_DIGITS) =>
            {
                narrow(values.iter().map(|&value| value as i32 as f32).collect())
            }
            Values::Int(values) | Values::Timestamp(values) => {
                wide(values.into_iter().map(|value| value as f64).collect())
            }
            Values::Vector(rows) => learn::Column::Sparse(SparseRows {
                offsets: rows.offsets.into(),
                indices: rows.indices.into(),
                values: rows.values.into(),
            }),
            Values::Text(_) | Values::Dictionary { .. } | Values::List { .. } => {
                learn::Column::Unread
            }
        }
    }

    fn encode(&self, column: &Column) -> learn::Column<'static> {
        let code = |level: &str| self.codes.get(level).copied().unwrap_or(NO_LEVEL);
        let codes = match &column.values {
            Values::Dictionary { codes, levels } => {
                let known: Vec<u32> = levels.iter().map(code).collect();
                codes
                    .iter()
                    .map(|&own| known.get(own as usize).copied().unwrap_or(NO_LEVEL))
                    .collect()
            }
            _ => (0..column.len())
                .map(|row| column.text(row).map_or(NO_LEVEL, code))
                .collect(),
        };
        learn::Column::Codes(with_nulls(codes, NO_LEVEL, &column.validity))
    }
}

fn with_nulls<T: Copy>(
    mut values: Vec<T>,
    null: T,
    validity: &Option<Vec<u8>>,
) -> Cow<'static, [T]> {
    for (values, &present) in values
        .chunks_mut(8)
        .zip(validity.iter().flatten())
        .filter(|(_, present)| **present != u8::MAX)
    {
        for (bit, value) in values.iter_mut().enumerate() {
            *value = if present >> bit & 1 == 1 {
                *value
            } else {
                null
            };
        }
    }
    values.into()
}
