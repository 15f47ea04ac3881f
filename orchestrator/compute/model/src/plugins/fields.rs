//! Between a table's types and a guest's.

use millrace_contract::Failure;
use millrace_sdk as sdk;
use millrace_table::{DataType, Field, Scalar, limits::VECTOR_WIDTH};

/// A column as a guest is told of it.
pub fn guest_field(field: &Field) -> sdk::Field {
    let data_type = match &field.data_type {
        DataType::Bool => sdk::DataType::Boolean,
        DataType::Int => sdk::DataType::Integer,
        DataType::F32 => sdk::DataType::Float32,
        DataType::F64 => sdk::DataType::Float64,
        DataType::Timestamp => sdk::DataType::Timestamp,
        DataType::Text => sdk::DataType::Text,
        DataType::List => sdk::DataType::TextList,
        DataType::Vector { width, names } => {
            return match names {
                Some(names) => sdk::Field::named_vector(&field.name, names.to_vec()),
                None => sdk::Field::vector(&field.name, *width),
            };
        }
    };
    sdk::Field::new(&field.name, data_type)
}

/// What a guest is told of the label. Without classes, it is a quantity.
pub fn guest_target(classes: Option<&[Scalar]>) -> sdk::Target {
    match classes {
        Some(classes) => sdk::Target::Classes(classes.iter().map(Scalar::to_string).collect()),
        None => sdk::Target::Values,
    }
}

pub(super) fn table_field(field: &sdk::Field) -> Result<Field, Failure> {
    let sdk::Field { name, width, .. } = field;
    let data_type = match field.data_type {
        sdk::DataType::Boolean => DataType::Bool,
        sdk::DataType::Integer => DataType::Int,
        sdk::DataType::Float32 => DataType::F32,
        sdk::DataType::Float64 => DataType::F64,
        sdk::DataType::Timestamp => DataType::Timestamp,
        sdk::DataType::Text => DataType::Text,
        sdk::DataType::TextList => DataType::List,
        sdk::DataType::Vector if *width > VECTOR_WIDTH => {
            return Err(Failure::bad_input(format!(
                "output `{name}` has {width} slots; the limit is {VECTOR_WIDTH}"
            )));
        }
        sdk::DataType::Vector => DataType::Vector {
            width: *width,
            names: (!field.slots.is_empty()).then(|| field.slots[..].into()),
        },
    };
    Ok(Field::new(name, data_type))
}
