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
    /// How many folds to deal the rows into, and how many of them to hold out in turn. Where a round
    /// is dear, a few turns of many rounds on more rows beat many turns that are cut short.
    pub(crate) fn folds_and_turns(self, size: Size) -> (usize, usize) {
        let is_dear = size.units() > 3e6;
        match (self, Size::class_of(size.rows)) {
            (Self::Quick, 0) if size.units() < 1.5e5 => (8, 8),
            (Self::Quick, 0) if size.units() < 4e5 => (8, 4),
            (Self::Quick, 0) if size.units() < 1.5e6 => (8, 2),
            (Self::Quick, 0 | 1) => (10, 1),
            (Self::Normal, 0) if !is_dear => (6, 6),
            (Self::Normal, 0 | 1) => (12, 2),
            (Self::Best, 0) if !is_dear => (8, 8),
            (Self::Best, 0 | 1) => (12, 4),
            (Self::Quick | Self::Normal, _) => (16, 1),
            (Self::Best, _) => (16, 2),
        }
    }

    /// The work after which training ends. Most tables need less.
    pub(crate) fn budget(self, size: Size) -> f64 {
        const QUICK_ROWS: usize = 10_000;
        let normal = 11.0 * SECOND + 12_000.0 * size.units();
        match self {
            Self::Quick => {
                let rows = size.rows.saturating_sub(QUICK_ROWS);
                1.8 * SECOND + 800.0 * Size { rows, ..size }.units()
            }
            Self::Normal => normal,
            Self::Best => 2.0 * normal,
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
