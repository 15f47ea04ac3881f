//! CSV, TSV and JSON Lines.

use std::{
    fs::File,
    sync::atomic::{AtomicU64, Ordering},
};

use millrace_contract::Failure;
use serde::Serialize;

use super::{Flat, put};
use crate::{Column, Values, parse::Escaping, time};

pub(super) fn delimited(
    flat: &Flat<'_>,
    delimiter: u8,
    escape_formulas: bool,
    file: &mut File,
) -> Result<Vec<String>, Failure> {
    let writer = Delimited {
        delimiter,
        escape_formulas,
        escaped: AtomicU64::new(0),
    };
    let mut header = Vec::new();
    writer.row(&mut header, &flat.fields, |out, field| {
        writer.text(out, &field.name, Escaping::Formulas)
    });
    let ids = &flat.table.schema().roles.id;
    let escaping = |name| {
        if ids.contains(name) {
            Escaping::Ids
        } else {
            Escaping::Formulas
        }
    };
    put(file, &header)?;
    let convert = |columns: Vec<Column>| {
        let mut out = Vec::new();
        let cells: Vec<_> = columns
            .iter()
            .zip(flat.fields.iter().map(|field| escaping(&field.name)))
            .collect();
        for row in 0..columns[0].len() {
            writer.row(&mut out, &cells, |out, &(column, escaping)| {
                writer.cell(out, column, row, escaping)
            });
        }
        out
    };
    flat.for_each(convert, |bytes| put(file, &bytes))?;
    let escaped = writer.escaped.into_inner();
    let warning = format!(
        "put an apostrophe before text that a spreadsheet would run as a formula (cells: {escaped}); \
         a `write` step with `escape_formulas: false` leaves it as it is"
    );
    Ok((escaped > 0).then_some(warning).into_iter().collect())
}

struct Delimited {
    delimiter: u8,
    escape_formulas: bool,
    escaped: AtomicU64,
}

impl Delimited {
    fn row<T>(&self, out: &mut Vec<u8>, cells: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
        let start = out.len();
        for cell in cells {
            write(out, cell);
            out.push(self.delimiter);
        }
        out.pop();
        // A row of nothing but nulls must not look like a blank line.
        if out.len() - start + 1 == cells.len() {
            out.splice(start..start, *b"\"\"");
        }
        out.push(b'\n');
    }

    fn cell(&self, out: &mut Vec<u8>, column: &Column, row: usize, escaping: Escaping) {
        match &column.values {
            _ if !column.is_valid(row) => {}
            Values::Text(_) | Values::Dictionary { .. } => {
                self.text(out, column.text(row).unwrap_or_default(), escaping)
            }
            Values::Timestamp(values) => out.extend(time::format(values[row]).bytes()),
            Values::List { .. } | Values::Vector(_) => {
                self.text(out, &column.json(row).to_string(), escaping)
            }
            _ => match column.number(row).filter(|number| number.is_infinite()) {
                Some(infinite) => out.extend(infinite.to_string().bytes()),
                None => json_cell(out, column, row),
            },
        }
    }

    fn text(&self, out: &mut Vec<u8>, text: &str, escaping: Escaping) {
        let escape = self.escape_formulas && escaping.applies_to(text);
        if escape {
            self.escaped.fetch_add(1, Ordering::Relaxed);
        }
        // Any delimiter is quoted, so that no reader, or spreadsheet in another locale, splits at it.
        let quote =
            text.contains([',', ';', '\t', '|', '"', '\n', '\r']) || text.trim().len() < text.len();
        out.extend(
            quote
                .then_some(b'"')
                .into_iter()
                .chain(escape.then_some(b'\'')),
        );
        if quote {
            out.extend(text.replace('"', "\"\"").bytes().chain([b'"']));
        } else {
            out.extend(text.as_bytes());
        }
    }
}

pub(super) fn json_lines(flat: &Flat<'_>, file: &mut File) -> Result<(), Failure> {
    let convert = |columns: Vec<Column>| {
        let mut out = Vec::new();
        for row in 0..columns[0].len() {
            for (at, (field, column)) in flat.fields.iter().zip(&columns).enumerate() {
                out.push(if at == 0 { b'{' } else { b',' });
                json(&mut out, &field.name);
                out.push(b':');
                json_cell(&mut out, column, row);
            }
            out.extend(b"}\n");
        }
        out
    };
    flat.for_each(convert, |bytes| put(file, &bytes))
}

/// Floats get the fewest digits that read back as the same float of their own width.
fn json_cell(out: &mut Vec<u8>, column: &Column, row: usize) {
    match &column.values {
        Values::F32(values) if column.is_valid(row) && values[row].is_finite() => {
            json(out, &values[row])
        }
        _ => json(out, &column.json(row)),
    }
}

fn json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("writing to memory cannot fail");
}
