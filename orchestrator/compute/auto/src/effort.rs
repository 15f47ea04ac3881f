//! How much work a table is worth.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Work is counted in about nanoseconds of one core.
const SECOND: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Best,
}

/// What decides the cost of a round of boosting.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub rows: usize,
    pub cells_in_row: f64,
    pub outputs: usize,
}

impl Effort {
    /// How many folds to deal so many rows into. A long table gets more, but holds out only a few.
    pub fn folds(self, rows: usize) -> usize {
        match (self, Size::class_of(rows)) {
            (Self::Quick | Self::Best, 0) => 8,
            (Self::Normal, 0) => 6,
            (_, 1) => 10,
            _ => 16,
        }
    }

    /// How many of the folds are held out in turn.
    pub(crate) fn turns(self, size: Size) -> usize {
        match (self, Size::class_of(size.rows)) {
            (Self::Quick, _) if size.units() < 1.5e5 => 8,
            (Self::Quick, _) if size.units() < 4e5 => 4,
            (Self::Quick, _) if size.units() < 1.5e6 => 2,
            (Self::Quick, _) | (Self::Normal, 2..) => 1,
            (Self::Normal, 1) | (Self::Best, 2..) => 2,
            (Self::Best, 1) => 4,
            _ => self.folds(size.rows),
        }
    }

    /// The work after which training ends. Most tables need less.
    pub(crate) fn budget(self, size: Size) -> f64 {
        const QUICK_ROWS: usize = 10_000;
        let normal = 7.0 * SECOND + 8000.0 * size.units();
        match self {
            Self::Quick => {
                let rows = size.rows.saturating_sub(QUICK_ROWS);
                1.8 * SECOND + 800.0 * Size { rows, ..size }.units()
            }
            Self::Normal => normal,
            Self::Best => 2.5 * normal,
        }
    }
}

impl Size {
    /// 0 for most tables, 1 for long ones and 2 for very long ones.
    pub(crate) fn class_of(rows: usize) -> usize {
        usize::from(rows > 60_000) + usize::from(rows > 250_000)
    }

    /// Grows more slowly than the cost with columns and classes, since each further one adds less.
    fn units(self) -> f64 {
        let width = 20.0 + self.cells_in_row.min(35.0 + self.cells_in_row / 3.0);
        let outputs = self.outputs as f64;
        self.rows as f64 * width * (outputs * outputs.sqrt()).sqrt()
    }
}
