//! Writes CSV and TSV.

use std::{
    fs::File,
    io::Write,
    sync::atomic::{AtomicU64, Ordering},
};

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType as Arrow;
use millrace_contract::Failure;
use millrace_table::{Schema, arrays};

use crate::{
    WriteOptions,
    codecs::jsonl::write_json_cell,
    parse::Escaping,
    write::{InOrder, Writer, unwritable},
};

struct CsvWriter {
    cells: CellWriter,
    /// By column.
    escapings: Vec<Escaping>,
    file: InOrder<File, Vec<u8>>,
}

pub(super) fn start<const DELIMITER: u8>(
    mut file: File,
    schema: &Schema,
    options: WriteOptions,
) -> Result<Box<dyn Writer>, Failure> {
    let cells = CellWriter {
        delimiter: DELIMITER,
        escape_formulas: options.escape_formulas,
        escaped: AtomicU64::new(0),
    };
    let mut header = Vec::new();
    cells.row(&mut header, schema.fields.len(), |out, column| {
        cells.text(out, &schema.fields[column].name, Escaping::Formulas);
    });
    file.write_all(&header).map_err(unwritable)?;
    let escapings = schema.names().map(|name| match schema.roles.of(name) {
        Some("id" | "group") => Escaping::Ids,
        _ => Escaping::Formulas,
    });
    Ok(Box::new(CsvWriter {
        cells,
        escapings: escapings.collect(),
        file: InOrder::new(file),
    }))
}

impl Writer for CsvWriter {
    fn push(&self, block: usize, columns: &[ArrayRef]) -> Result<(), Failure> {
        let mut out = Vec::new();
        for row in 0..columns[0].len() {
            self.cells.row(&mut out, columns.len(), |out, at| {
                self.cells.cell(out, &*columns[at], row, self.escapings[at]);
            });
        }
        self.file.push(block, out, |file, out| file.write_all(&out))
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>, Failure> {
        Ok(match self.cells.escaped.into_inner() {
            0 => Vec::new(),
            escaped => vec![format!(
                "put an apostrophe before text that a spreadsheet would run as a formula \
                 (cells: {escaped}); a `write` step with `escape_formulas: false` \
                 leaves it as it is"
            )],
        })
    }
}

struct CellWriter {
    delimiter: u8,
    escape_formulas: bool,
    escaped: AtomicU64,
}

impl CellWriter {
    fn row(&self, out: &mut Vec<u8>, columns: usize, write_cell: impl Fn(&mut Vec<u8>, usize)) {
        let start = out.len();
        for column in 0..columns {
            write_cell(out, column);
            out.push(self.delimiter);
        }
        out.pop();
        // A row of nothing but nulls must not look like a blank line.
        if out.len() - start + 1 == columns {
            out.splice(start..start, *b"\"\"");
        }
        out.push(b'\n');
    }

    fn cell(&self, out: &mut Vec<u8>, array: &dyn Array, row: usize, escaping: Escaping) {
        match array.data_type() {
            _ if array.is_null(row) => {}
            Arrow::Utf8 | Arrow::Dictionary(..) => {
                self.text(out, arrays::text(array, row).unwrap_or_default(), escaping);
            }
            Arrow::Timestamp(..) => {
                out.extend(arrays::json(array, row).as_str().unwrap_or("").bytes());
            }
            Arrow::List(_) => self.text(out, &arrays::json(array, row).to_string(), escaping),
            _ => match arrays::number(array, row) {
                Some(number) if number.is_infinite() => out.extend(number.to_string().bytes()),
                _ => write_json_cell(out, array, row),
            },
        }
    }

    fn text(&self, out: &mut Vec<u8>, text: &str, escaping: Escaping) {
        // Any delimiter is quoted, so that no reader in another locale splits at it.
        let is_quoted =
            text.contains([',', ';', '\t', '|', '"', '\n', '\r']) || text.trim().len() < text.len();
        if is_quoted {
            out.push(b'"');
        }
        if self.escape_formulas && escaping.applies_to(text) {
            self.escaped.fetch_add(1, Ordering::Relaxed);
            out.push(b'\'');
        }
        if is_quoted {
            out.extend(text.replace('"', "\"\"").as_bytes());
            out.push(b'"');
        } else {
            out.extend(text.as_bytes());
        }
    }
}
