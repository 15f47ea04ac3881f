//! Between a table's columns and a guest's. Both have Arrow's layout, so buffers move and are not copied.

use millrace_contract::Failure;
use millrace_sdk::{self as sdk, Batch, Bits, Strings, Vectors};
use millrace_table::{Column, Csr, DataType, Field, Table, Texts, Values, limits::VECTOR_WIDTH};

/// A block that is larger goes to a guest in pieces.
const MAX_BATCH_BYTES: usize = 64 << 20;

pub(super) fn guest_field(field: &Field) -> sdk::Field {
    let data_type = match &field.data_type {
        DataType::Bool => sdk::DataType::Boolean,
        DataType::Int => sdk::DataType::Integer,
        DataType::F32 => sdk::DataType::Float32,
        DataType::F64 => sdk::DataType::Float64,
        DataType::Timestamp => sdk::DataType::Timestamp,
        DataType::Text => sdk::DataType::Text,
        DataType::List => sdk::DataType::TextList,
        DataType::Vector { width, names: None } => return sdk::Field::vector(&field.name, *width),
        DataType::Vector {
            names: Some(names), ..
        } => {
            return sdk::Field::named_vector(&field.name, names.to_vec());
        }
    };
    sdk::Field::new(&field.name, data_type)
}

pub(super) fn table_field(field: &sdk::Field) -> Result<Field, Failure> {
    let data_type = match field.data_type {
        sdk::DataType::Boolean => DataType::Bool,
        sdk::DataType::Integer => DataType::Int,
        sdk::DataType::Float32 => DataType::F32,
        sdk::DataType::Float64 => DataType::F64,
        sdk::DataType::Timestamp => DataType::Timestamp,
        sdk::DataType::Text => DataType::Text,
        sdk::DataType::TextList => DataType::List,
        sdk::DataType::Vector if field.width > VECTOR_WIDTH => {
            let (name, width) = (&field.name, field.width);
            return Err(Failure::bad_input(format!(
                "output `{name}` has {width} slots; the limit is {VECTOR_WIDTH}"
            )));
        }
        sdk::DataType::Vector => DataType::Vector {
            width: field.width,
            names: (!field.slots.is_empty()).then(|| field.slots[..].into()),
        },
    };
    Ok(Field::new(&field.name, data_type))
}

/// The fields of the given columns, if the plugin takes their types.
pub(super) fn accepted_fields(
    table: &Table,
    columns: &[usize],
    accepts: &[sdk::DataType],
) -> Result<Vec<sdk::Field>, Failure> {
    let fields: Vec<_> = columns
        .iter()
        .map(|column| guest_field(&table.schema().fields[*column]))
        .collect();
    match fields
        .iter()
        .find(|field| !accepts.contains(&field.data_type))
    {
        None => Ok(fields),
        Some(field) => Err(Failure::bad_input(format!(
            "column `{}` has type {}, but this step takes only {}; the `types` option of `read` can set a type",
            field.name,
            field.data_type,
            list_types(accepts)
        ))),
    }
}

pub(super) fn list_types(types: &[sdk::DataType]) -> String {
    types
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn guest_column(column: Column) -> Result<sdk::Column, Failure> {
    let rows = column.len();
    let strings = |texts: Texts| Strings::from_parts(texts.offsets, texts.data.into_bytes());
    let convert = || {
        let values = match column.values {
            Values::Bool(values) => {
                sdk::Values::Boolean(values.into_iter().map(|value| value != 0).collect())
            }
            Values::Int(values) => sdk::Values::Integer(values),
            Values::F32(values) => sdk::Values::Float32(values),
            Values::F64(values) => sdk::Values::Float64(values),
            Values::Timestamp(values) => sdk::Values::Timestamp(values),
            Values::Text(texts) => sdk::Values::Text(strings(texts)?),
            Values::Dictionary { codes, levels } => sdk::Values::Dictionary {
                codes,
                levels: strings(levels)?,
            },
            Values::List { offsets, items } => sdk::Values::TextList {
                offsets,
                items: strings(items)?,
            },
            Values::Vector(csr) => {
                sdk::Values::Vector(Vectors::from_parts(csr.offsets, csr.indices, csr.values)?)
            }
        };
        let validity = column.validity.map(|mut bytes| {
            bytes.truncate(rows.div_ceil(8));
            Bits::from_bytes(bytes, rows)
        });
        sdk::Column::new(values, validity.transpose()?)
    };
    convert()
        .map_err(|error| Failure::crash(format!("a column of the table is malformed: {error}")))
}

pub(super) fn table_column(column: sdk::Column) -> Result<Column, Failure> {
    let texts = |strings: Strings| {
        let (offsets, bytes) = strings.into_parts();
        let data = String::from_utf8(bytes).map_err(|error| Failure::crash(error.to_string()))?;
        Ok::<_, Failure>(Texts { offsets, data })
    };
    let (values, validity) = column.into_parts();
    let values = match values {
        sdk::Values::Boolean(bits) => {
            Values::Bool((0..bits.len()).map(|row| bits.get(row).into()).collect())
        }
        sdk::Values::Integer(values) => Values::Int(values),
        sdk::Values::Float32(values) => Values::F32(values),
        sdk::Values::Float64(values) => Values::F64(values),
        sdk::Values::Timestamp(values) => Values::Timestamp(values),
        sdk::Values::Text(strings) => Values::Text(texts(strings)?),
        sdk::Values::Dictionary { codes, levels } => Values::Dictionary {
            codes,
            levels: texts(levels)?,
        },
        sdk::Values::TextList { offsets, items } => Values::List {
            offsets,
            items: texts(items)?,
        },
        sdk::Values::Vector(vectors) => {
            let (offsets, indices, values) = vectors.into_parts();
            Values::Vector(Csr {
                offsets,
                indices,
                values,
            })
        }
    };
    Ok(Column {
        values,
        validity: validity.map(Bits::into_bytes),
    })
}

pub(super) fn batch(
    columns: impl IntoIterator<Item = Column>,
    rows: usize,
) -> Result<Batch, Failure> {
    let mut batch = Batch::new(
        columns
            .into_iter()
            .map(guest_column)
            .collect::<Result<_, _>>()?,
    );
    batch.rows = rows;
    Ok(batch)
}

/// The batch, in as many pieces as it takes to keep each within the limit.
pub(super) fn pieces(batch: Batch) -> Vec<Batch> {
    if batch.rows <= 1
        || batch.columns.iter().map(sdk::Column::size).sum::<usize>() <= MAX_BATCH_BYTES
    {
        return vec![batch];
    }
    let rows: Vec<u32> = (0..batch.rows as u32).collect();
    let halves: Vec<Batch> = rows
        .chunks(batch.rows.div_ceil(2))
        .map(|half| batch.take(half))
        .collect();
    drop(batch);
    halves.into_iter().flat_map(pieces).collect()
}
