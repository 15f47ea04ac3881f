//! Making columns: from iterators, vectors and other columns.

use super::{Bits, Column, Strings, Values, Vectors};

macro_rules! collect_from {
    ($($cell:ty => $variant:ident),*) => {$(
        impl<'a> FromIterator<$cell> for Column {
            fn from_iter<I: IntoIterator<Item = $cell>>(cells: I) -> Self {
                Self { values: Values::$variant(cells.into_iter().collect()), validity: None }
            }
        }

        impl<'a> FromIterator<Option<$cell>> for Column {
            fn from_iter<I: IntoIterator<Item = Option<$cell>>>(cells: I) -> Self {
                let mut validity = Bits::default();
                let cells = cells.into_iter().inspect(|cell| validity.push(cell.is_some()));
                let values = Values::$variant(cells.map(Option::unwrap_or_default).collect());
                Self::unchecked(values, Some(validity))
            }
        }
    )*};
}

collect_from!(bool => Boolean, i64 => Integer, f32 => Float32, f64 => Float64);
collect_from!(&'a str => Text, String => Text);

macro_rules! from_vector {
    ($($cell:ty => $variant:ident),*) => {$(
        impl From<Vec<$cell>> for Column {
            fn from(values: Vec<$cell>) -> Self {
                Self { values: Values::$variant(values), validity: None }
            }
        }
    )*};
}

from_vector!(i64 => Integer, f32 => Float32, f64 => Float64);

impl From<Vectors> for Column {
    fn from(vectors: Vectors) -> Self {
        Self::unchecked(Values::Vector(vectors), None)
    }
}

fn take_lists(all_offsets: &[u32], all_items: &Strings, rows: &[u32]) -> Values {
    let mut offsets = vec![0];
    let mut items = Strings::default();
    for &row in rows {
        for item in all_offsets[row as usize]..all_offsets[row as usize + 1] {
            items.push(all_items.get(item as usize));
        }
        offsets.push(items.len() as u32);
    }
    Values::TextList { offsets, items }
}

impl Column {
    /// A column of timestamps, from microseconds since 1970.
    pub fn timestamps(cells: impl IntoIterator<Item = Option<i64>>) -> Self {
        let mut column = Self::from_iter(cells);
        if let Values::Integer(values) = column.values {
            column.values = Values::Timestamp(values);
        }
        column
    }

    /// A copy of the given rows, which holds nothing of the others.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|row| values[*row as usize]).collect()
        }
        let values = match &self.values {
            Values::Boolean(bits) => Values::Boolean(bits.take(rows)),
            Values::Integer(values) => Values::Integer(pick(values, rows)),
            Values::Float32(values) => Values::Float32(pick(values, rows)),
            Values::Float64(values) => Values::Float64(pick(values, rows)),
            Values::Timestamp(values) => Values::Timestamp(pick(values, rows)),
            Values::Text(strings) => {
                Values::Text(rows.iter().map(|row| strings.get(*row as usize)).collect())
            }
            Values::Dictionary { codes, levels } => self.take_codes(codes, levels, rows),
            Values::TextList { offsets, items } => take_lists(offsets, items, rows),
            Values::Vector(vectors) => Values::Vector(vectors.take(rows)),
        };
        Self::unchecked(values, self.validity().map(|validity| validity.take(rows)))
    }

    /// Keeps only the levels that `rows` have.
    fn take_codes(&self, codes: &[u32], all_levels: &Strings, rows: &[u32]) -> Values {
        let mut renumbered = vec![u32::MAX; all_levels.len()];
        let mut levels = Strings::default();
        let codes = rows.iter().map(|&row| {
            if self.is_null(row as usize) {
                return 0;
            }
            let old = codes[row as usize] as usize;
            if renumbered[old] == u32::MAX {
                renumbered[old] = levels.len() as u32;
                levels.push(all_levels.get(old));
            }
            renumbered[old]
        });
        let codes = codes.collect();
        Values::Dictionary { codes, levels }
    }
}
