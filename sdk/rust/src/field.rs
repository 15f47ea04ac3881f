use std::fmt;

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
    /// The types that [`Column::numbers`](crate::Column::numbers) reads, but for timestamps.
    pub const NUMBERS: &[Self] = &[Self::Boolean, Self::Integer, Self::Float32, Self::Float64];
    /// The types that [`Column::categories`](crate::Column::categories) reads.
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
    /// Labels are indexes into these names, and a prediction is a probability for each. Of two
    /// classes, the second is the positive one.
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
