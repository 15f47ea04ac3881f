//! From the frame that a function returned to a stored table.

use arrow_array::RecordBatch;
use millrace_contract::Failure;
use millrace_formats::{import_array, import_type, store_computed};
use millrace_interpreter::Frame;
use millrace_sql::{ColumnSource, inherited_spellings};
use millrace_table::{Field, Schema, Table, arrays, limits, repeated};

use super::call::Call;

/// With its roles. A column that has an input's name and type keeps that one's spelling.
pub(super) fn store(call: &Call<'_>, frame: Frame) -> Result<Table, Failure> {
    let refuse = |why: String| Failure::bad_input(format!("the result of {} {why}", call.subject));
    let mut schema = schema_of(&frame).map_err(refuse)?;
    let inputs = call.tables().map(Table::schema);
    schema.roles = call.options.roles().settle(&schema, inputs)?;
    let sources = Vec::from_iter(schema.names().map(|name| source_of(call, name)));
    let spellings = inherited_spellings(&schema.fields, &sources);

    let ticker = call.job.ticker("storing", frame.batches.len());
    let batches = frame.batches.into_iter().map(|batch| {
        ticker.tick();
        convert(&schema, &batch).map_err(refuse)
    });
    store_computed(call.job.context.blobs(), &schema, spellings, batches)
}

/// The errors here complete a sentence about the result.
fn schema_of(frame: &Frame) -> Result<Schema, String> {
    let mut fields = Vec::new();
    for field in frame.schema.fields() {
        let name = field.name();
        let Some(data_type) = import_type(field.data_type()) else {
            return Err(format!(
                "has a column `{name}` of type {}, which a table cannot hold; make it numbers, \
                 dates or text",
                field.data_type()
            ));
        };
        fields.push(Field::new(name, data_type));
    }
    let schema = Schema::new(fields);
    let count = schema.fields.len();
    if !(1..=limits::COLUMNS).contains(&count) {
        let limit = limits::COLUMNS;
        return Err(format!(
            "has {count} columns; a table has from 1 to {limit}"
        ));
    }
    if let Some(name) = repeated(schema.names()) {
        return Err(format!("has two columns named `{name}`"));
    }
    Ok(schema)
}

fn convert(schema: &Schema, batch: &RecordBatch) -> Result<RecordBatch, String> {
    let mut columns = Vec::new();
    for (Field { name, data_type }, column) in schema.fields.iter().zip(batch.columns()) {
        let refuse = |why: &str| format!("has a column `{name}` that {why}");
        let column = import_array(column).map_err(|why| refuse(&why))?;
        if !arrays::has_type(&column, data_type) {
            return Err(refuse(
                "holds a whole number of over 63 bits; make it floats or text",
            ));
        }
        columns.push(arrays::settle_nulls(&column));
    }
    Ok(arrays::batch(schema.names(), columns, batch.num_rows()))
}

fn source_of<'a>(call: &'a Call<'_>, name: &str) -> Option<ColumnSource<'a>> {
    call.tables().find_map(|table| {
        Some(ColumnSource {
            field: &table.schema().fields[table.schema().position(name)?],
            spellings: table.spellings(),
        })
    })
}
