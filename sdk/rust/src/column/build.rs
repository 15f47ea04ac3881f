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
                Self { values, validity: Some(validity) }.tidy()
            }
        }
    )*};
}

collect_from!(bool => Boolean, i64 => Integer, f32 => Float32, f64 => Float64, &'a str => Text, String => Text);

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
        Self {
            values: Values::Vector(vectors),
            validity: None,
        }
    }
}

impl Column {
    /// A column of timestamps, from microseconds since 1970.
    pub fn timestamps(cells: impl IntoIterator<Item = Option<i64>>) -> Self {
        let mut validity = Bits::default();
        let cells = cells
            .into_iter()
            .inspect(|cell| validity.push(cell.is_some()));
        let values = Values::Timestamp(cells.map(Option::unwrap_or_default).collect());
        Self {
            values,
            validity: Some(validity),
        }
        .tidy()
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
            Values::TextList { offsets, items } => {
                let (mut ends, mut taken) = (vec![0], Strings::default());
                for row in rows.iter().map(|row| *row as usize) {
                    (offsets[row]..offsets[row + 1])
                        .for_each(|item| taken.push(items.get(item as usize)));
                    ends.push(taken.len() as u32);
                }
                Values::TextList {
                    offsets: ends,
                    items: taken,
                }
            }
            Values::Vector(vectors) => Values::Vector(vectors.take(rows)),
        };
        Self {
            values,
            validity: self.validity.as_ref().map(|validity| validity.take(rows)),
        }
        .tidy()
    }

    fn take_codes(&self, codes: &[u32], levels: &Strings, rows: &[u32]) -> Values {
        let (mut renumbered, mut used) = (vec![u32::MAX; levels.len()], Strings::default());
        let mut renumber = |row: usize| {
            if self.is_null(row) {
                return 0;
            }
            let old = codes[row] as usize;
            if renumbered[old] == u32::MAX {
                renumbered[old] = used.len() as u32;
                used.push(levels.get(old));
            }
            renumbered[old]
        };
        let codes = rows.iter().map(|row| renumber(*row as usize)).collect();
        Values::Dictionary {
            codes,
            levels: used,
        }
    }
}
