//! Parquet and Arrow files.

use std::{fs::File, io, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, ListArray, RecordBatch,
    StringArray, TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType as Arrow, Field, Schema, SchemaRef};
use millrace_contract::Failure;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::{Flat, unwritable};
use crate::{Column, Texts, Values};

/// A row group is held in memory until it is complete.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub(super) fn parquet(flat: &Flat<'_>, file: File) -> Result<(), Failure> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut writer =
        ArrowWriter::try_new(file, schema(flat), Some(properties)).map_err(unwritable)?;
    for_each_batch(flat, |batch| {
        writer.write(&batch).map_err(unwritable)?;
        if writer.in_progress_size() >= ROW_GROUP_BYTES {
            writer.flush().map_err(unwritable)
        } else {
            Ok(())
        }
    })?;
    writer.close().map(drop).map_err(unwritable)
}

pub(super) fn ipc(flat: &Flat<'_>, file: File) -> Result<(), Failure> {
    let mut writer = FileWriter::try_new_buffered(file, &schema(flat)).map_err(failed)?;
    for_each_batch(flat, |batch| writer.write(&batch).map_err(failed))?;
    writer.finish().map_err(failed)
}

fn failed(error: ArrowError) -> Failure {
    unwritable(io::Error::other(error))
}

fn for_each_batch(
    flat: &Flat<'_>,
    mut put: impl FnMut(RecordBatch) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let schema = schema(flat);
    let convert = |columns: Vec<Column>| {
        RecordBatch::try_new(schema.clone(), columns.into_iter().map(array).collect())
    };
    flat.for_each(convert, |batch| put(batch.map_err(failed)?))
}

fn schema(flat: &Flat<'_>) -> SchemaRef {
    let field = |field: &crate::Field| {
        Field::new(
            &field.name,
            array(Column::nulls(&field.data_type, 0))
                .data_type()
                .clone(),
            true,
        )
    };
    Arc::new(Schema::new(
        flat.fields.iter().map(field).collect::<Vec<_>>(),
    ))
}

fn array(column: Column) -> ArrayRef {
    let rows = column.len();
    let Column { values, validity } = column.into_plain();
    let nulls = validity.map(|bits| NullBuffer::new(BooleanBuffer::new(bits.into(), 0, rows)));
    match values {
        Values::Bool(values) => Arc::new(BooleanArray::new(
            values.into_iter().map(|value| value != 0).collect(),
            nulls,
        )),
        Values::Int(values) => Arc::new(Int64Array::new(values.into(), nulls)),
        Values::F32(values) => Arc::new(Float32Array::new(values.into(), nulls)),
        Values::F64(values) => Arc::new(Float64Array::new(values.into(), nulls)),
        Values::Timestamp(values) => {
            Arc::new(TimestampMicrosecondArray::new(values.into(), nulls).with_timezone("UTC"))
        }
        Values::Text(texts) => strings(texts, nulls),
        Values::List {
            offsets: ends,
            items,
        } => {
            let item = Arc::new(Field::new_list_field(Arrow::Utf8, true));
            Arc::new(ListArray::new(
                item,
                offsets(ends),
                strings(items, None),
                nulls,
            ))
        }
        Values::Dictionary { .. } | Values::Vector(_) => {
            unreachable!("dictionaries and vectors were spelt out")
        }
    }
}

fn strings(texts: Texts, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(StringArray::new(
        offsets(texts.offsets),
        texts.data.into_bytes().into(),
        nulls,
    ))
}

fn offsets(offsets: Vec<u32>) -> OffsetBuffer<i32> {
    OffsetBuffer::new(offsets.into_iter().map(|offset| offset as i32).collect())
}
