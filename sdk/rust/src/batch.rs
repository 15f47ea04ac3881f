use std::fmt;

use crate::{Column, Error, Result};

/// Some consecutive rows: about 8,000, but there may be fewer, or none.
///
/// ```
/// # use millrace_sdk::{Batch, Column};
/// let ages: Column = [Some(31.0), None].into_iter().collect();
/// let batch = Batch::new(vec![ages]).with_label(Column::from(vec![1_i64, 0]));
/// assert_eq!(batch.rows, 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// The length of every column.
    pub rows: usize,
    /// The columns that the plugin was opened with, in that order. Only
    /// [`Layout::FillsNulls`](crate::Layout) leaves any out.
    pub columns: Vec<Column>,
    /// For each of `columns`, its index among the fields that the plugin was opened with.
    pub positions: Vec<u32>,
    /// Only while fitting or learning, and never null.
    pub label: Option<Column>,
    /// Only while fitting or learning, and only if the table has a weight column.
    pub weights: Option<Vec<f64>>,
    /// A hash of each training row's index, and 0 for other rows; see [`Batch::fold`].
    pub keys: Vec<u64>,
}

impl Batch {
    /// Rows as a model would score them: without label or keys.
    pub fn new(columns: Vec<Column>) -> Self {
        let rows = columns.first().map_or(0, Column::len);
        Self {
            rows,
            positions: (0..columns.len() as u32).collect(),
            columns,
            ..Self::default()
        }
    }

    /// Adds the label.
    #[must_use]
    pub fn with_label(self, label: Column) -> Self {
        Self {
            label: Some(label),
            ..self
        }
    }

    /// Marks the rows as training rows, the first of which has index `first_row` in its table.
    #[must_use]
    pub fn with_keys(self, first_row: u64) -> Self {
        Self {
            keys: (first_row..first_row + self.rows as u64)
                .map(Self::key)
                .collect(),
            ..self
        }
    }

    /// The key of the training row at `index`. Never 0.
    pub fn key(index: u64) -> u64 {
        // SplitMix64.
        let mut bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (bits ^ (bits >> 31)).max(1)
    }

    /// Which of `folds` folds a row is in, or `None` unless it is a training row.
    ///
    /// The answer is the same in `fit` and `apply`. That lets `apply` encode a training row with what
    /// was learnt from the other folds, although it never sees a label.
    #[inline]
    pub fn fold(&self, row: usize, folds: u32) -> Option<u32> {
        let key = *self.keys.get(row).filter(|key| **key != 0)?;
        Some((((key >> 32) * u64::from(folds)) >> 32) as u32)
    }

    /// The label, or an error where there is none.
    pub fn label(&self) -> Result<&Column> {
        self.label
            .as_ref()
            .ok_or_else(|| Error::invalid("these rows come without a label"))
    }

    /// A copy of the given rows.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(items: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter()
                .filter_map(|row| items.get(*row as usize).copied())
                .collect()
        }
        Self {
            rows: rows.len(),
            columns: self
                .columns
                .iter()
                .map(|column| column.take(rows))
                .collect(),
            positions: self.positions.clone(),
            label: self.label.as_ref().map(|label| label.take(rows)),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
            keys: pick(&self.keys, rows),
        }
    }
}

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Any text but the empty one.
    pub name: String,
    /// The same in every batch.
    pub data_type: DataType,
    /// The length of a vector; 1 for other types.
    pub width: u32,
    /// A name for each of a vector's slots, or none at all.
    pub slots: Vec<String>,
}

impl Field {
    /// A field of any type but [`DataType::Vector`].
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
            width: 1,
            slots: Vec::new(),
        }
    }

    /// A vector whose slots have no names.
    pub fn vector(name: impl Into<String>, width: u32) -> Self {
        Self {
            width,
            ..Self::new(name, DataType::Vector)
        }
    }

    /// A vector with a slot for each name.
    pub fn named_vector(name: impl Into<String>, slots: Vec<String>) -> Self {
        Self {
            width: slots.len() as u32,
            slots,
            ..Self::new(name, DataType::Vector)
        }
    }

    /// A field of the same name and another type.
    #[must_use]
    pub fn with_type(&self, data_type: DataType) -> Self {
        Self::new(&self.name, data_type)
    }
}

/// What a column holds. Any cell may be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    /// True or false.
    Boolean,
    /// `i64`.
    Integer,
    /// `f32`.
    Float32,
    /// `f64`.
    Float64,
    /// Microseconds since 1970-01-01T00:00:00Z.
    Timestamp,
    /// UTF-8.
    Text,
    /// A list of strings.
    TextList,
    /// Many numbers, mostly 0, each of which is a feature.
    Vector,
}

impl DataType {
    /// The types that [`Column::numbers`] reads, but for timestamps.
    pub const NUMBERS: &[Self] = &[Self::Boolean, Self::Integer, Self::Float32, Self::Float64];
    /// The types that [`Column::categories`] reads.
    pub const SCALARS: &[Self] = &[
        Self::Boolean,
        Self::Integer,
        Self::Float32,
        Self::Float64,
        Self::Timestamp,
        Self::Text,
    ];
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "bool",
            Self::Integer => "int",
            Self::Float32 => "float32",
            Self::Float64 => "float",
            Self::Timestamp => "timestamp",
            Self::Text => "string",
            Self::TextList => "list",
            Self::Vector => "vector",
        })
    }
}

/// What a model predicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Labels are numbers, and a prediction is one number.
    Values,
    /// Labels are indexes into these names, and a prediction is a probability for each. Of two classes,
    /// the second is the positive one.
    Classes(Vec<String>),
}

impl Target {
    /// How many numbers make one prediction.
    pub fn width(&self) -> usize {
        match self {
            Self::Values => 1,
            Self::Classes(names) => names.len(),
        }
    }
}
