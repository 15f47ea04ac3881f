use std::iter::zip;

/// The Cholesky factor of a covariance matrix, which grows by a row at a time.
#[derive(Default)]
pub(super) struct Factor {
    /// Each ends at the diagonal.
    rows: Vec<Vec<f64>>,
}

impl Factor {
    /// Adds a variable, given its covariances with those before it and its own variance.
    pub(super) fn push(&mut self, covariances: Vec<f64>, variance: f64) {
        let mut row = self.whiten(covariances);
        let unexplained = variance - dot(&row, &row);
        row.push(unexplained.max(f64::EPSILON).sqrt());
        self.rows.push(row);
    }

    /// Solves `L x = values`, which makes independent values of correlated ones.
    pub(super) fn whiten(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (at, row) in self.rows.iter().enumerate() {
            values[at] = (values[at] - dot(&row[..at], &values)) / row[at];
        }
        values
    }

    /// Of the covariance matrix.
    pub(super) fn log_determinant(&self) -> f64 {
        let diagonal = self.rows.iter().filter_map(|row| row.last());
        2.0 * diagonal.map(|&value| libm::log(value)).sum::<f64>()
    }
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    zip(a, b).map(|(a, b)| a * b).sum()
}
