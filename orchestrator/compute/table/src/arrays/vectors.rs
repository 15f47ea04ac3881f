//! Columns of sparse vectors.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, Float32Array, ListArray, StructArray, UInt32Array,
    cast::AsArray,
    types::{Float32Type, UInt32Type},
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;

use crate::schema::vector_entry;

/// A column of vectors, borrowed as compressed sparse rows. Within a row, indices ascend.
#[derive(Clone, Copy, Debug)]
pub struct Vectors<'a> {
    /// Where each row starts, and where the last ends. In a slice, the first is not 0.
    pub offsets: &'a [i32],
    pub indices: &'a [u32],
    pub values: &'a [f32],
}

impl<'a> Vectors<'a> {
    /// `None` for a column of another type.
    pub fn of(array: &'a dyn Array) -> Option<Self> {
        let list = array.as_list_opt::<i32>()?;
        let [indices, values] = list.values().as_struct_opt()?.columns() else {
            return None;
        };
        Some(Self {
            offsets: list.value_offsets(),
            indices: indices.as_primitive_opt::<UInt32Type>()?.values(),
            values: values.as_primitive_opt::<Float32Type>()?.values(),
        })
    }

    /// The row's indices and values.
    #[inline]
    pub fn row(&self, row: usize) -> (&'a [u32], &'a [f32]) {
        let entries = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (&self.indices[entries.clone()], &self.values[entries])
    }

    /// The same as pairs.
    #[inline]
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u32, f32)> + use<'a> {
        let (indices, values) = self.row(row);
        indices.iter().copied().zip(values.iter().copied())
    }
}

/// A column of vectors, without a copy. Panics unless the parts fit each other in length.
pub fn vectors(
    offsets: OffsetBuffer<i32>,
    indices: Vec<u32>,
    values: Vec<f32>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let indices = Arc::new(UInt32Array::from(indices));
    let values = Arc::new(Float32Array::from(values));
    let entries = StructArray::new(vector_entry(), vec![indices, values], None);
    let item = Arc::new(Field::new_list_field(entries.data_type().clone(), true));
    Arc::new(ListArray::new(item, offsets, Arc::new(entries), nulls))
}

/// Builds a column of vectors row by row.
#[derive(Default)]
pub struct VectorsBuilder {
    lengths: Vec<usize>,
    row_start: usize,
    indices: Vec<u32>,
    values: Vec<f32>,
}

impl VectorsBuilder {
    /// Adds to the current row. The index must be above those before it there.
    #[inline]
    pub fn push(&mut self, index: u32, value: f32) {
        self.indices.push(index);
        self.values.push(value);
    }

    pub fn end_row(&mut self) {
        self.lengths.push(self.indices.len() - self.row_start);
        self.row_start = self.indices.len();
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let offsets = OffsetBuffer::from_lengths(self.lengths);
        vectors(offsets, self.indices, self.values, nulls)
    }
}
