//! From one of a table's types to another.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef,
    cast::AsArray,
    types::{Float32Type, Float64Type},
};
use arrow_buffer::BooleanBuffer;
use millrace_table::{
    DataType, Spellings,
    arrays::{self, Vectors, VectorsBuilder},
};
use serde_json::Value;

use super::{ColumnBuilder, Misfit, Notation, builder::listed_numbers};

/// A table's column as another type, with the listed nulls of `spellings` applied unless that is
/// text. No value is rounded, except to a float.
pub fn cast(array: &ArrayRef, to: &DataType, spellings: &Spellings) -> Result<ArrayRef, Misfit> {
    cast_with(array, to, spellings, &Notation::trained(spellings, ""))
}

pub(crate) fn cast_with(
    array: &ArrayRef,
    to: &DataType,
    spellings: &Spellings,
    notation: &Notation,
) -> Result<ArrayRef, Misfit> {
    if spellings.numpy_floats
        && *to == DataType::F64
        && let Some(singles) = array.as_primitive_opt::<Float32Type>()
    {
        let doubles: ArrayRef = Arc::new(singles.unary::<_, Float64Type>(f64::from));
        return cast_with(&doubles, to, spellings, notation);
    }
    if !arrays::has_type(array, to) || notation.is_percent() {
        let cells = (0..array.len()).map(|row| as_written(array, row));
        return ColumnBuilder::from_json(to, spellings, notation, cells);
    }
    if let &DataType::Vector { width, .. } = to {
        return Ok(cut_to_width(array, width));
    }
    let listed = listed_numbers(spellings);
    if !to.is_numeric() || listed.is_empty() || notation.verbatim {
        return Ok(array.clone());
    }
    let is_value = BooleanBuffer::collect_bool(array.len(), |row| {
        arrays::number(array, row).is_some_and(|number| !listed.contains(&number))
    });
    let masked = arrays::with_nulls(array, Some(is_value.into()));
    Ok(arrays::settle_nulls(&masked))
}

/// The number that was written, and not the float nearest to it: 0.1, not 0.10000000149.
fn as_written(array: &dyn Array, row: usize) -> Value {
    if let Some(singles) = array.as_primitive_opt::<Float32Type>()
        && let single = singles.value(row)
        && singles.is_valid(row)
        && single.is_finite()
        && single.fract() != 0.0
        && let Ok(written) = single.to_string().parse::<f64>()
    {
        return written.into();
    }
    arrays::json(array, row)
}

fn cut_to_width(array: &ArrayRef, width: u32) -> ArrayRef {
    let vectors = Vectors::of(array).expect("the array is of vectors");
    if vectors.indices.iter().all(|&index| index < width) {
        return array.clone();
    }
    let mut cut = VectorsBuilder::default();
    for row in 0..array.len() {
        for (index, value) in vectors.entries(row).filter(|(index, _)| *index < width) {
            cut.push(index, value);
        }
        cut.end_row();
    }
    cut.finish(array.nulls().cloned())
}
