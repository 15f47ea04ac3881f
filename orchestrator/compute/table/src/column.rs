use std::ops::Range;

use crate::{DataType, Scalar, Texts, bitmap, texts::offsets_are_sound, time};

/// Some rows of one column, usually a block's, in Arrow's layout.
///
/// In a column read from a table, a null's slot holds zero or nothing, and no float is NaN: it is null.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub values: Values,
    /// Bit `row % 8` of byte `row / 8` is set when the row has a value. `None` when all do.
    pub validity: Option<Vec<u8>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// 0 or 1, except in the hidden column that holds each row's part of a split.
    Bool(Vec<u8>),
    Int(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Timestamp(Vec<i64>),
    Text(Texts),
    /// Text with few distinct values. The levels are this block's own, and a null's code means nothing.
    Dictionary {
        codes: Vec<u32>,
        levels: Texts,
    },
    List {
        offsets: Vec<u32>,
        items: Texts,
    },
    Vector(Csr),
}

/// Sparse rows. Within a row, indices ascend.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    pub offsets: Vec<u32>,
    pub indices: Vec<u32>,
    pub values: Vec<f32>,
}

impl Column {
    /// A column without nulls.
    pub fn new(values: Values) -> Self {
        Self {
            values,
            validity: None,
        }
    }

    pub fn nulls(data_type: &DataType, rows: usize) -> Self {
        let offsets = || vec![0; rows + 1];
        let values = match data_type {
            DataType::Bool => Values::Bool(vec![0; rows]),
            DataType::Int => Values::Int(vec![0; rows]),
            DataType::F32 => Values::F32(vec![0.0; rows]),
            DataType::F64 => Values::F64(vec![0.0; rows]),
            DataType::Timestamp => Values::Timestamp(vec![0; rows]),
            DataType::Text => Values::Text(Texts {
                offsets: offsets(),
                data: String::new(),
            }),
            DataType::List => Values::List {
                offsets: offsets(),
                items: Texts::default(),
            },
            DataType::Vector { .. } => Values::Vector(Csr {
                offsets: offsets(),
                ..Csr::default()
            }),
        };
        Self {
            values,
            validity: (rows > 0).then(|| vec![0; rows.div_ceil(8)]),
        }
    }

    pub fn len(&self) -> usize {
        match &self.values {
            Values::Bool(values) => values.len(),
            Values::Int(values) | Values::Timestamp(values) => values.len(),
            Values::F32(values) => values.len(),
            Values::F64(values) => values.len(),
            Values::Text(texts) => texts.len(),
            Values::Dictionary { codes, .. } => codes.len(),
            Values::List { offsets, .. } | Values::Vector(Csr { offsets, .. }) => {
                offsets.len().saturating_sub(1)
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.validity
            .as_ref()
            .is_none_or(|bits| bitmap::get(bits, row))
    }

    pub fn null_count(&self) -> usize {
        self.validity
            .as_ref()
            .map_or(0, |bits| bitmap::count(bits, self.len(), false))
    }

    /// Calls `visit` with each row that is null.
    #[inline]
    pub fn for_each_null(&self, visit: impl FnMut(usize)) {
        if let Some(bits) = &self.validity {
            bitmap::for_each(bits, self.len(), false, visit);
        }
    }

    /// The row's text; `None` for a null, or in a column of another type.
    #[inline]
    pub fn text(&self, row: usize) -> Option<&str> {
        match &self.values {
            _ if !self.is_valid(row) => None,
            Values::Text(texts) => Some(texts.get(row)),
            Values::Dictionary { codes, levels } => Some(levels.get(codes[row] as usize)),
            _ => None,
        }
    }

    /// The row's number; `None` for a null, or in a column of another type. Timestamps count as numbers.
    #[inline]
    pub fn number(&self, row: usize) -> Option<f64> {
        match &self.values {
            _ if !self.is_valid(row) => None,
            Values::Bool(values) => Some(values[row].into()),
            Values::Int(values) | Values::Timestamp(values) => Some(values[row] as f64),
            Values::F32(values) => Some(values[row].into()),
            Values::F64(values) => Some(values[row]),
            _ => None,
        }
    }

    /// The row's value; `None` for a null, a list or a vector. A timestamp comes as text.
    pub fn scalar(&self, row: usize) -> Option<Scalar> {
        match &self.values {
            _ if !self.is_valid(row) => None,
            Values::Bool(values) => Some(Scalar::Bool(values[row] != 0)),
            Values::Int(values) => Some(Scalar::Int(values[row])),
            Values::F32(_) | Values::F64(_) => self.number(row).map(Scalar::Float),
            Values::Timestamp(values) => Some(Scalar::Text(time::format(values[row]))),
            _ => self.text(row).map(|text| Scalar::Text(text.to_owned())),
        }
    }

    /// Every row's [`Column::number`], with NaN for null.
    pub fn to_f64(&self) -> Option<Vec<f64>> {
        let mut numbers: Vec<f64> = match &self.values {
            Values::Bool(values) => values.iter().map(|&value| value.into()).collect(),
            Values::Int(values) | Values::Timestamp(values) => {
                values.iter().map(|&value| value as f64).collect()
            }
            Values::F32(values) => values.iter().map(|&value| value.into()).collect(),
            Values::F64(values) => values.clone(),
            _ => return None,
        };
        self.for_each_null(|row| numbers[row] = f64::NAN);
        Some(numbers)
    }

    /// The given rows, in the given order.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| values[row as usize]).collect()
        }
        fn gather_spans(offsets: &[u32], rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
            let (mut ends, mut items) = (vec![0], Vec::new());
            for &row in rows {
                items.extend(offsets[row as usize]..offsets[row as usize + 1]);
                ends.push(items.len() as u32);
            }
            (ends, items)
        }
        let gather_texts =
            |texts: &Texts, rows: &[u32]| rows.iter().map(|&row| texts.get(row as usize)).collect();
        let values = match &self.values {
            Values::Bool(values) => Values::Bool(gather(values, rows)),
            Values::Int(values) => Values::Int(gather(values, rows)),
            Values::F32(values) => Values::F32(gather(values, rows)),
            Values::F64(values) => Values::F64(gather(values, rows)),
            Values::Timestamp(values) => Values::Timestamp(gather(values, rows)),
            Values::Text(texts) => Values::Text(gather_texts(texts, rows)),
            Values::Dictionary { codes, levels } => Values::Dictionary {
                codes: gather(codes, rows),
                levels: levels.clone(),
            },
            Values::List { offsets, items } => {
                let (offsets, kept) = gather_spans(offsets, rows);
                Values::List {
                    offsets,
                    items: gather_texts(items, &kept),
                }
            }
            Values::Vector(csr) => {
                let (offsets, kept) = gather_spans(&csr.offsets, rows);
                let (indices, values) = (gather(&csr.indices, &kept), gather(&csr.values, &kept));
                Values::Vector(Csr {
                    offsets,
                    indices,
                    values,
                })
            }
        };
        let take_bits =
            |bits: &Vec<u8>| bitmap::from_fn(rows.len(), |at| bitmap::get(bits, rows[at] as usize));
        Self {
            values,
            validity: self.validity.as_ref().map(take_bits),
        }
    }

    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        self.take(&rows.map(|row| row as u32).collect::<Vec<_>>())
    }

    /// Spells a dictionary out. Any other column stays as it is.
    #[must_use]
    pub fn into_plain(self) -> Self {
        if !matches!(self.values, Values::Dictionary { .. }) {
            return self;
        }
        let texts = (0..self.len())
            .map(|row| self.text(row).unwrap_or_default())
            .collect();
        Self {
            values: Values::Text(texts),
            validity: self.validity,
        }
    }

    /// Adds the rows of `other`, which has the same type.
    pub fn append(&mut self, other: Self) {
        fn append_offsets(offsets: &mut Vec<u32>, more: &[u32]) {
            let end = offsets[offsets.len() - 1];
            offsets.extend(more[1..].iter().map(|offset| offset + end));
        }
        if self.is_empty() {
            *self = other;
            return;
        }
        let rows = self.len();
        let valid = |row| {
            if row < rows {
                self.is_valid(row)
            } else {
                other.is_valid(row - rows)
            }
        };
        let validity = (self.validity.is_some() || other.validity.is_some())
            .then(|| bitmap::from_fn(rows + other.len(), valid));
        let mut values = std::mem::replace(self, Self::new(Values::Bool(Vec::new())))
            .into_plain()
            .values;
        match (&mut values, other.into_plain().values) {
            (Values::Bool(a), Values::Bool(b)) => a.extend(b),
            (Values::Int(a), Values::Int(b)) | (Values::Timestamp(a), Values::Timestamp(b)) => {
                a.extend(b)
            }
            (Values::F32(a), Values::F32(b)) => a.extend(b),
            (Values::F64(a), Values::F64(b)) => a.extend(b),
            (Values::Text(a), Values::Text(b)) => b.iter().for_each(|text| a.push(text)),
            (
                Values::List { offsets, items },
                Values::List {
                    offsets: more,
                    items: more_items,
                },
            ) => {
                append_offsets(offsets, &more);
                more_items.iter().for_each(|text| items.push(text));
            }
            (Values::Vector(a), Values::Vector(b)) => {
                append_offsets(&mut a.offsets, &b.offsets);
                a.indices.extend(b.indices);
                a.values.extend(b.values);
            }
            _ => unreachable!("only columns of one type are joined"),
        }
        *self = Self { values, validity };
    }

    pub fn has_type(&self, data_type: &DataType) -> bool {
        matches!(
            (&self.values, data_type),
            (Values::Bool(_), DataType::Bool)
                | (Values::Int(_), DataType::Int)
                | (Values::F32(_), DataType::F32)
                | (Values::F64(_), DataType::F64)
                | (Values::Timestamp(_), DataType::Timestamp)
                | (Values::Text(_) | Values::Dictionary { .. }, DataType::Text)
                | (Values::List { .. }, DataType::List)
                | (Values::Vector(_), DataType::Vector { .. })
        )
    }

    /// Checks a column from an untrusted source, after which no method panics on it.
    ///
    /// The error completes a sentence that starts with the column's name.
    pub fn check(&self, data_type: &DataType, rows: usize) -> Result<(), String> {
        if !self.has_type(data_type) {
            return Err(format!("is not of its declared type, {data_type}"));
        }
        if self.len() != rows {
            return Err(format!(
                "has {} rows, where {rows} were expected",
                self.len()
            ));
        }
        if self
            .validity
            .as_ref()
            .is_some_and(|bits| bits.len() < rows.div_ceil(8))
        {
            return Err("has a validity bitmap that is too short".to_owned());
        }
        let require = |sound: bool, problem: &str| {
            if sound {
                Ok(())
            } else {
                Err(format!("has {problem}"))
            }
        };
        let bad_offsets = "offsets that do not fit its data";
        match (&self.values, data_type) {
            (Values::Bool(values), _) => {
                require(values.iter().all(|&value| value <= 1), "a boolean above 1")
            }
            (Values::Text(texts), _) => require(texts.is_sound(), bad_offsets),
            (Values::Dictionary { codes, levels }, _) => {
                require(levels.is_sound(), bad_offsets)?;
                let known =
                    |row: usize| (codes[row] as usize) < levels.len() || !self.is_valid(row);
                require((0..rows).all(known), "a code that is not in its dictionary")
            }
            (Values::List { offsets, items }, _) => require(
                items.is_sound() && offsets_are_sound(offsets, items.len()),
                bad_offsets,
            ),
            (Values::Vector(csr), &DataType::Vector { width, .. }) => {
                let cells = csr.indices.len();
                require(
                    csr.values.len() == cells && offsets_are_sound(&csr.offsets, cells),
                    bad_offsets,
                )?;
                require(
                    csr.indices.iter().all(|&index| index < width),
                    "an index beyond its width",
                )?;
                let ascends = |row| csr.row(row).0.is_sorted_by(|a, b| a < b);
                require((0..rows).all(ascends), "a row whose indices do not ascend")
            }
            _ => Ok(()),
        }
    }
}

impl Csr {
    #[inline]
    pub fn row(&self, row: usize) -> (&[u32], &[f32]) {
        let cells = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (&self.indices[cells.clone()], &self.values[cells])
    }
}

impl Default for Csr {
    fn default() -> Self {
        Self {
            offsets: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        }
    }
}
