//! Writes JSON Lines.

use std::{fs::File, io::Write};

use arrow_array::{Array, ArrayRef, cast::AsArray, types::Float32Type};
use millrace_contract::Failure;
use millrace_table::{Schema, arrays};
use serde::Serialize;

use crate::{
    WriteOptions,
    write::{InOrder, Writer},
};

struct JsonWriter {
    schema: Schema,
    file: InOrder<File, Vec<u8>>,
}

pub(super) fn start(
    file: File,
    schema: &Schema,
    _: WriteOptions,
) -> Result<Box<dyn Writer>, Failure> {
    Ok(Box::new(JsonWriter {
        schema: schema.clone(),
        file: InOrder::new(file),
    }))
}

impl Writer for JsonWriter {
    fn push(&self, block: usize, columns: &[ArrayRef]) -> Result<(), Failure> {
        let mut out = Vec::new();
        for row in 0..columns[0].len() {
            for (at, name) in self.schema.names().enumerate() {
                out.push(if at == 0 { b'{' } else { b',' });
                write_json(&mut out, name);
                out.push(b':');
                write_json_cell(&mut out, &*columns[at], row);
            }
            out.extend(b"}\n");
        }
        self.file.push(block, out, |file, out| file.write_all(&out))
    }

    fn finish(self: Box<Self>) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }
}

/// Floats get the fewest digits that read back as the same float of their own width.
pub(crate) fn write_json_cell(out: &mut Vec<u8>, array: &dyn Array, row: usize) {
    match array.as_primitive_opt::<Float32Type>() {
        Some(singles) if singles.is_valid(row) && singles.value(row).is_finite() => {
            write_json(out, singles.value(row));
        }
        _ => write_json(out, arrays::json(array, row)),
    }
}

fn write_json(out: &mut Vec<u8>, value: impl Serialize) {
    serde_json::to_writer(out, &value).expect("writing to memory cannot fail");
}
