/// The most values or bands of one column that get slices of their own.
pub(super) const MAX_SLICES: usize = 20;

/// The part of a row whose cell is null.
pub(super) const NULL: u32 = u32::MAX;

/// Which part each row falls in.
pub(super) struct Partition {
    /// In the order in which they are shown.
    pub names: Vec<String>,
    pub of_row: Vec<u32>,
}

impl Partition {
    /// The first part has the `values` below the first of the ascending `edges`, and each edge starts
    /// another. A NaN is a null.
    pub(super) fn at_edges(values: &[f64], edges: &[f64], names: Vec<String>) -> Self {
        let part = |value: &f64| {
            if value.is_nan() {
                return NULL;
            }
            edges.partition_point(|edge| edge <= value) as u32
        };
        Self {
            names,
            of_row: values.iter().map(part).collect(),
        }
    }
}
