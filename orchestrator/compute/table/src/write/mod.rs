//! Writes a table as a file for other programs.

mod arrow;
mod text;

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use millrace_contract::Failure;
use rayon::prelude::*;

use crate::{Column, DataType, Field, Format, Table, Values};

/// A vector up to this wide is written as a column for each feature, and a wider one as text.
const MAX_SPREAD_WIDTH: u32 = 4096;

#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    pub format: Format,
    /// In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula.
    pub escape_formulas: bool,
}

impl WriteOptions {
    /// By the extension of `name`.
    pub fn for_name(name: &str) -> Result<Self, Failure> {
        let is_packed = [".gz", ".zst"]
            .iter()
            .any(|packed| name.to_ascii_lowercase().ends_with(packed));
        match Format::from_name(name).filter(|format| *format != Format::Libsvm && !is_packed) {
            Some(format) => Ok(Self {
                format,
                escape_formulas: true,
            }),
            None => Err(Failure::bad_input(format!(
                "`{name}` names no format for a table; end it with .csv, .tsv, .parquet, .jsonl or .arrow"
            ))),
        }
    }
}

/// Writes the table to `path`, calling `tick` after each block, and returns any warnings.
///
/// A table with a split gains a column `split` that names each row's part.
pub fn write(
    table: &Table,
    path: &Path,
    options: WriteOptions,
    tick: &(dyn Fn() + Sync),
) -> Result<Vec<String>, Failure> {
    let mut file = File::create(path)
        .map_err(|error| Failure::io(format_args!("write {}", path.display()), &error))?;
    let flat = Flat::new(table, tick);
    match options.format {
        Format::Csv => text::delimited(&flat, b',', options.escape_formulas, &mut file),
        Format::Tsv => text::delimited(&flat, b'\t', options.escape_formulas, &mut file),
        Format::Jsonl => text::json_lines(&flat, &mut file).map(|()| Vec::new()),
        Format::Parquet => arrow::parquet(&flat, file).map(|()| Vec::new()),
        Format::Arrow => arrow::ipc(&flat, file).map(|()| Vec::new()),
        Format::Libsvm => Err(Failure::bad_input("a table cannot be written as LIBSVM")),
    }
}

/// The name under which [`write`] gives the table's split, if it has one.
pub fn split_column_name(table: &Table) -> Option<String> {
    let mut names = (0..).map(|underscores| format!("split{}", "_".repeat(underscores)));
    table
        .split()
        .and_then(|_| names.find(|name| table.schema().position(name).is_none()))
}

/// The table with only such columns as other programs have: no vectors, and no hidden split.
struct Flat<'a> {
    table: &'a Table,
    fields: Vec<Field>,
    tick: &'a (dyn Fn() + Sync),
}

impl<'a> Flat<'a> {
    fn new(table: &'a Table, tick: &'a (dyn Fn() + Sync)) -> Self {
        let mut fields = Vec::new();
        for field in &table.schema().fields {
            match field.data_type {
                DataType::Vector {
                    width: ..=MAX_SPREAD_WIDTH,
                    ..
                } => {
                    fields.extend(
                        (0..field.width())
                            .map(|slot| Field::new(field.feature_name(slot), DataType::F32)),
                    );
                }
                DataType::Vector { .. } => fields.push(Field::new(&field.name, DataType::Text)),
                _ => fields.push(field.clone()),
            }
        }
        fields.extend(split_column_name(table).map(|name| Field::new(name, DataType::Text)));
        let mut taken = foldhash::HashSet::default();
        for field in &mut fields {
            while !taken.insert(field.name.clone()) {
                field.name.push('_');
            }
        }
        Self {
            table,
            fields,
            tick,
        }
    }

    fn block(&self, block: usize) -> Result<Vec<Column>, Failure> {
        let rows = self.table.block_rows(block);
        let mut flat = Vec::with_capacity(self.fields.len());
        for (column, field) in self
            .table
            .read_all(block)?
            .into_iter()
            .zip(&self.table.schema().fields)
        {
            let Values::Vector(csr) = &column.values else {
                flat.push(column);
                continue;
            };
            let cells = |row| std::iter::zip(csr.row(row).0, csr.row(row).1);
            let with_nulls = |values| Column {
                values,
                validity: column.validity.clone(),
            };
            if field.width() <= MAX_SPREAD_WIDTH as usize {
                let mut features = vec![vec![0.0; rows]; field.width()];
                (0..rows).for_each(|row| {
                    cells(row).for_each(|(&slot, &value)| features[slot as usize][row] = value)
                });
                flat.extend(features.into_iter().map(Values::F32).map(with_nulls));
            } else {
                let pairs = |row| {
                    cells(row)
                        .map(|(slot, value)| format!("{slot}:{value}"))
                        .collect::<Vec<_>>()
                        .join(" ")
                };
                let texts: Vec<String> = (0..rows).map(pairs).collect();
                flat.push(with_nulls(Values::Text(
                    texts.iter().map(String::as_str).collect(),
                )));
            }
        }
        if self.table.split().is_some() {
            flat.push(Column::new(Values::Text(
                self.table
                    .parts(block)?
                    .into_iter()
                    .map(|part| part.name())
                    .collect(),
            )));
        }
        Ok(flat)
    }

    /// Converts blocks in parallel, and hands them to `put` in order.
    fn for_each<T: Send>(
        &self,
        convert: impl Fn(Vec<Column>) -> T + Sync,
        mut put: impl FnMut(T) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let blocks: Vec<usize> = (0..self.table.blocks()).collect();
        for some in blocks.chunks(2 * rayon::current_num_threads()) {
            let converted: Vec<_> = some
                .par_iter()
                .map(|&block| self.block(block).map(&convert))
                .collect();
            for block in converted {
                put(block?)?;
                (self.tick)();
            }
        }
        Ok(())
    }
}

fn put(file: &mut File, bytes: &[u8]) -> Result<(), Failure> {
    file.write_all(bytes).map_err(unwritable)
}

fn unwritable(error: impl Into<io::Error>) -> Failure {
    Failure::io("write the file", &error.into())
}
