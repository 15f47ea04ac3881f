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
