//! Chooses a feature's bins from a sample of its values.

use millrace_sdk::stats::Precision;
use serde::{Deserialize, Serialize};

use super::{Options, options::MAX_BINS};
use crate::InputKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Bins {
    /// A value's bin is the number of `bounds` below it. With `nulls` there is one more bin, for
    /// them; without, a null counts as 0.
    Numbers { bounds: Vec<f64>, nulls: bool },
    /// The code in each bin. One more bin takes nulls and all other levels.
    Levels { codes: Vec<u32> },
}

/// Bins, with the share of the sampled rows that falls in the fullest.
#[derive(Serialize, Deserialize)]
pub(super) struct Binned {
    pub bins: Bins,
    pub fullest: usize,
    pub fullest_share: f64,
}

impl Bins {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Numbers { bounds, nulls } => bounds.len() + 1 + usize::from(*nulls),
            Self::Levels { codes } => codes.len() + 1,
        }
    }

    /// The bin of a number, or of NaN. The plain twin of the kernels in `encode`.
    #[inline]
    pub(super) fn of_number(&self, value: f64) -> usize {
        match self {
            Self::Numbers { bounds, nulls } if !(value.is_nan() && *nulls) => {
                let value = if value.is_nan() { 0.0 } else { value };
                bounds.partition_point(|&bound| bound < value)
            }
            _ => self.len() - 1,
        }
    }
}

/// Bins for `distinct` values, which ascend and come with their counts. Each gets its own bin if
/// they fit.
pub(super) fn for_numbers(
    mut distinct: Vec<(f64, usize)>,
    mut nulls: usize,
    options: &Options,
) -> Binned {
    if !options.use_missing && nulls > 0 {
        match distinct.binary_search_by(|entry| entry.0.total_cmp(&0.0)) {
            Ok(zero) => distinct[zero].1 += nulls,
            Err(place) => distinct.insert(place, (0.0, nulls)),
        }
        nulls = 0;
    }
    let budget = match distinct[..] {
        // A column that varies only by rounding has nothing to split on.
        [(least, _), .., (greatest, _)] if Precision::Double.are_alike(least, greatest) => 1,
        _ => options.max_bin - usize::from(nulls > 0),
    };
    let mut bounds = Vec::new();
    let mut counts = vec![0];
    let mut cutter = Cutter::new(&distinct, budget, options.min_data_in_bin);
    for (index, &(value, count)) in distinct.iter().enumerate() {
        counts[bounds.len()] += count;
        if let Some(&next) = distinct.get(index + 1)
            && counts.len() < budget
            && cutter.cuts_between((value, count), next, counts[bounds.len()])
        {
            bounds.push(bound_between(value, next.0));
            counts.push(0);
        }
    }
    counts.push(nulls);
    let nulls = nulls > 0;
    Binned::new(Bins::Numbers { bounds, nulls }, &counts)
}

/// Decides where bins end. Zero and any value that would fill a bin stand alone, and the other
/// values share the remaining bins evenly.
struct Cutter {
    least: usize,
    /// The count at which a value stands alone.
    heavy: usize,
    shared_rows: usize,
    shared_bins: usize,
    target: usize,
}

impl Cutter {
    fn new(distinct: &[(f64, usize)], budget: usize, least: usize) -> Self {
        let rows: usize = distinct.iter().map(|entry| entry.1).sum();
        let heavy = if distinct.len() <= budget {
            least
        } else {
            rows.div_ceil(budget).max(least)
        };
        let mut cutter = Self {
            least,
            heavy,
            shared_rows: rows,
            shared_bins: budget,
            target: 0,
        };
        for &entry in distinct {
            if cutter.stands_alone(entry) {
                cutter.shared_rows -= entry.1;
                cutter.shared_bins = cutter.shared_bins.saturating_sub(1);
            }
        }
        cutter.retarget();
        cutter
    }

    fn stands_alone(&self, (value, count): (f64, usize)) -> bool {
        value == 0.0 || count >= self.heavy
    }

    fn retarget(&mut self) {
        let even_share = self.shared_rows.div_ceil(self.shared_bins.max(1));
        self.target = even_share.max(self.least);
    }

    fn cuts_between(&mut self, this: (f64, usize), next: (f64, usize), filled: usize) -> bool {
        if self.stands_alone(this) {
            return true;
        }
        self.shared_rows -= this.1;
        let before_heavy =
            self.stands_alone(next) && 2 * filled >= self.target && filled >= self.least;
        let cuts = filled >= self.target || before_heavy || next.0 == 0.0;
        if cuts {
            self.shared_bins = self.shared_bins.saturating_sub(1);
            self.retarget();
        }
        cuts
    }
}

/// A finite bound that is at least `low` and below `high`: halfway, where that exists.
fn bound_between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    if middle.is_finite() && middle < high {
        middle
    } else {
        low.max(f64::MIN)
    }
}

/// Bins for the levels with these `counts`: the commonest `max_bin`, or as many as cover 99% of the
/// rows.
pub(super) fn for_levels(counts: &[usize], nulls: usize, options: &Options) -> Binned {
    let mut codes = Vec::from_iter(0..counts.len() as u32);
    codes.retain(|&code| counts[code as usize] > 0);
    codes.sort_by_key(|&code| std::cmp::Reverse(counts[code as usize]));
    let rows: usize = counts.iter().sum();
    let mut kept = Vec::new();
    let mut covered = 0;
    for &code in codes.iter().take(MAX_BINS) {
        let count = counts[code as usize];
        let enough = kept.len() + 1 >= options.max_bin && covered * 100 >= rows * 99;
        if enough || (count < options.min_data_in_bin && kept.len() >= 2) {
            break;
        }
        kept.push(count);
        covered += count;
    }
    codes.truncate(kept.len());
    kept.push(rows - covered + nulls);
    Binned::new(Bins::Levels { codes }, &kept)
}

impl Binned {
    /// Whether bins from another rank can be used for an input of this kind.
    pub(super) fn suits(&self, kind: &InputKind) -> bool {
        let sound = match (&self.bins, kind) {
            (Bins::Levels { codes }, InputKind::Category { levels }) => {
                codes.iter().all(|&code| (code as usize) < levels.len())
            }
            (Bins::Numbers { bounds, .. }, InputKind::Number | InputKind::Sparse { .. }) => {
                bounds.is_sorted()
            }
            _ => false,
        };
        sound && self.fullest < self.bins.len() && self.bins.len() <= MAX_BINS + 1
    }

    fn new(bins: Bins, counts: &[usize]) -> Self {
        let fullest = (0..bins.len()).max_by_key(|&bin| counts[bin]).unwrap_or(0);
        let fullest_share = counts[fullest] as f64 / counts.iter().sum::<usize>().max(1) as f64;
        Self {
            bins,
            fullest,
            fullest_share,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bins(distinct: impl IntoIterator<Item = (f64, usize)>, max_bin: usize) -> Bins {
        for_numbers(
            distinct.into_iter().collect(),
            0,
            &Options {
                max_bin,
                ..Options::default()
            },
        )
        .bins
    }

    #[test]
    fn distinct_values_that_fit_get_a_bin_each_however_uneven() {
        let bins = bins([(1.0, 90_000), (2.0, 3), (3.0, 4), (9.0, 5_000)], 255);
        assert_eq!(
            bins,
            Bins::Numbers {
                bounds: vec![1.5, 2.5, 6.0],
                nulls: false
            }
        );
    }

    #[test]
    fn a_common_value_leaves_the_other_bins_to_the_rest() {
        let tail = (1..=900).map(|value| (f64::from(value), 1));
        let bins = bins([(0.0, 100_000)].into_iter().chain(tail), 10);
        let bounds = (0..9).map(|bin| f64::from(bin) * 100.0 + 0.5).collect();
        assert_eq!(
            bins,
            Bins::Numbers {
                bounds,
                nulls: false
            }
        );
    }

    #[test]
    fn infinities_and_neighbouring_floats_are_told_apart_by_finite_bounds() {
        let values = [
            f64::NEG_INFINITY,
            1.0,
            1f64.next_up(),
            f64::MAX,
            f64::INFINITY,
        ];
        let bins = bins(values.map(|value| (value, 10)), 255);
        assert_eq!(values.map(|value| bins.of_number(value)), [0, 1, 2, 3, 4]);
        let Bins::Numbers { bounds, .. } = bins else {
            panic!("not numbers")
        };
        assert!(bounds.iter().all(|bound| bound.is_finite()));
    }
}
