//! Numbers that people can read, for thresholds and the edges of bands.

/// Enough rows to place a quantile to about a hundredth.
const SAMPLE: usize = 4096;

/// `value` to as few digits as keep it between `low` and `high`.
pub(crate) fn roundest(value: f64, low: f64, high: f64) -> f64 {
    let by_digits = (0..17).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
    let mut candidates = [0.0].into_iter().chain(by_digits);
    let found = candidates.find(|candidate| (low..=high).contains(candidate));
    found.unwrap_or(value)
}

/// Some of the finite `values`, from all over, in ascending order.
pub(crate) fn sorted_sample(values: &[f64]) -> Vec<f64> {
    let finite = values.iter().copied().filter(|value| value.is_finite());
    let stride = finite.clone().count().div_ceil(SAMPLE) as u64;
    // Every so many rows could fall in step with a pattern in the table.
    let drawn = (0..).zip(finite);
    let drawn = drawn.filter(|&(row, _)| millrace_sdk::splitmix64(0, row).is_multiple_of(stride));
    let mut sample = Vec::from_iter(drawn.map(|(_, value)| value));
    sample.sort_unstable_by(f64::total_cmp);
    sample
}
