use crate::{Column, Error, Result, splitmix64};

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
    pub fn with_label(mut self, label: Column) -> Self {
        self.label = Some(label);
        self
    }

    /// Marks the rows as training rows, the first of which has index `first_row` in its table.
    #[must_use]
    pub fn with_keys(mut self, first_row: u64) -> Self {
        let rows = first_row..first_row + self.rows as u64;
        self.keys = rows.map(Self::key).collect();
        self
    }

    /// The key of the training row at `index`. Never 0.
    pub fn key(index: u64) -> u64 {
        splitmix64(0, index).max(1)
    }

    /// Which of `folds` folds a row is in, or `None` unless it is a training row.
    ///
    /// The answer is the same in `fit` and `apply`. That lets `apply` encode a training row with
    /// what was learnt from the other folds, although it never sees a label.
    #[inline]
    pub fn fold(&self, row: usize, folds: u32) -> Option<u32> {
        let key = *self.keys.get(row).filter(|key| **key != 0)?;
        Some((((key >> 32) * u64::from(folds)) >> 32) as u32)
    }

    /// The label, or an error where there is none.
    pub fn label(&self) -> Result<&Column> {
        let label = self.label.as_ref();
        label.ok_or_else(|| Error::invalid("these rows come without a label"))
    }

    /// A copy of the given rows.
    #[must_use]
    pub fn take(&self, rows: &[u32]) -> Self {
        /// Rows without keys have none to pick.
        fn pick<T: Copy>(items: &[T], rows: &[u32]) -> Vec<T> {
            let picked = rows.iter().filter_map(|&row| items.get(row as usize));
            picked.copied().collect()
        }
        let columns = self.columns.iter().map(|column| column.take(rows));
        Self {
            rows: rows.len(),
            columns: columns.collect(),
            positions: self.positions.clone(),
            label: self.label.as_ref().map(|label| label.take(rows)),
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
            keys: pick(&self.keys, rows),
        }
    }
}
