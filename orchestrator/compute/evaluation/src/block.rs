use serde::{Deserialize, Serialize};

/// Some labelled rows, with a model's predictions for them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub labels: Vec<f64>,
    /// Row after row: a value, the positive class's probability, or each class's.
    pub predictions: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    /// Rows with one key are not independent of each other. A row with 0 stands alone, and so do
    /// all if this is empty.
    pub clusters: Vec<u64>,
    /// For a ranking: rows with one key are ranked against each other.
    pub groups: Vec<u64>,
    /// The rows' values in each column to slice by.
    pub slices: Vec<Cells>,
}

/// One column of a [`Block`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cells {
    Texts(Vec<Option<String>>),
    /// A null is NaN.
    Numbers(Vec<f64>),
    /// Microseconds since 1970. A null is NaN.
    Times(Vec<f64>),
}

impl Block {
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The rows that count. One of weight 0 is as if absent.
    pub(crate) fn counted_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.labels.len()).filter(move |&row| self.weight(row) > 0.0)
    }
}
