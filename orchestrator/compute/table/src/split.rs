use serde::{Deserialize, Serialize};

/// What a row is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Part {
    Train = 0,
    Valid = 1,
    Test = 2,
}

/// How many rows each part has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub train: u64,
    pub valid: u64,
    pub test: u64,
}

/// A column that a split went by. Any further division of its rows must respect it too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Rows with one value stay together. A row's key is its [`print_rows`](crate::print_rows).
    Group(String),
    /// No row is predicted from later ones. Keys compare as the times do.
    Time(String),
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Train, Self::Valid, Self::Test];

    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Valid => "valid",
            Self::Test => "test",
        }
    }

    /// The positions in `parts` that hold this part, for [`take`](crate::arrays::take).
    pub fn rows(self, parts: &[Self]) -> Vec<u32> {
        (0..)
            .zip(parts)
            .filter(|(_, part)| **part == self)
            .map(|(row, _)| row)
            .collect()
    }
}
