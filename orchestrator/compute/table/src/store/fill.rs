//! One number in place of all of a column's nulls. It is put in as the column is read, which costs
//! far less than storing the column again.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type, TimestampMicrosecondType},
};
use arrow_schema::DataType as Arrow;
use serde::{Deserialize, Serialize};

use crate::arrays::values;

/// The bits of a number of the column's own type.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fill(u64);

impl Fill {
    /// The array's first cell, if that is a number or a time.
    pub fn of(array: &dyn Array) -> Option<Self> {
        let bits = match array.data_type() {
            _ if array.is_null(0) => None,
            Arrow::Int64 => Some(values::<Int64Type>(array)[0] as u64),
            Arrow::Timestamp(..) => Some(values::<TimestampMicrosecondType>(array)[0] as u64),
            Arrow::Float32 => {
                let value = values::<Float32Type>(array)[0];
                (!value.is_nan()).then(|| value.to_bits().into())
            }
            Arrow::Float64 => {
                let value = values::<Float64Type>(array)[0];
                (!value.is_nan()).then(|| value.to_bits())
            }
            _ => None,
        };
        bits.map(Self)
    }

    pub(crate) fn apply(self, array: ArrayRef) -> ArrayRef {
        let Self(bits) = self;
        match array.data_type() {
            Arrow::Int64 => fill::<Int64Type>(array, bits as i64),
            Arrow::Timestamp(..) => fill::<TimestampMicrosecondType>(array, bits as i64),
            Arrow::Float32 => fill::<Float32Type>(array, f32::from_bits(bits as u32)),
            Arrow::Float64 => fill::<Float64Type>(array, f64::from_bits(bits)),
            _ => array,
        }
    }
}

fn fill<T: ArrowPrimitiveType>(array: ArrayRef, value: T::Native) -> ArrayRef {
    let (data_type, values, Some(nulls)) = array.as_primitive::<T>().clone().into_parts() else {
        return array;
    };
    // The values then have one owner, and are not copied.
    drop(array);
    let mut values = Vec::from(values);
    for row in (!nulls.inner()).set_indices() {
        values[row] = value;
    }
    Arc::new(PrimitiveArray::<T>::new(values.into(), None).with_data_type(data_type))
}
