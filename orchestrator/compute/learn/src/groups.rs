//! Rows that are ranked against each other, such as a query's results, and the NDCG of a ranking.

use std::{f64::consts::LN_2, iter::zip, ops::Range};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Collective, Error, Subset, math};

/// The fewest groups worth handing to another thread.
pub(crate) const TASK_GROUPS: usize = 32;

/// Rows by their group, and what each is worth at the top of it. The groups are in the order of
/// their keys, wherever their rows stand.
pub struct Groups {
    /// Group after group, and ascending in each.
    rows: Vec<u32>,
    /// Each group's part of `rows`.
    spans: Vec<Range<usize>>,
    /// By row.
    gains: Vec<f64>,
    /// Group after group, and falling in each: the best ranking there is.
    ideal_gains: Vec<f64>,
    /// What a gain counts for at each place of a ranking.
    discounts: Vec<f64>,
    /// By group.
    weights: Vec<f64>,
}

impl Groups {
    /// How many places of a ranking NDCG looks at, unless it is told.
    pub const DEFAULT_AT: usize = 10;

    /// Each row has a key, which it shares with its group, and a gain that is not negative. A group
    /// weighs the mean of its rows.
    pub fn new(keys: &[u64], gains: Vec<f64>, weight: impl Fn(usize) -> f64) -> Self {
        let mut rows = Vec::from_iter(0..keys.len() as u32);
        rows.par_sort_by_key(|&row| keys[row as usize]);
        let mut spans = Vec::new();
        let mut ideal_gains = Vec::with_capacity(rows.len());
        let mut weights = Vec::new();
        for group in rows.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]) {
            let start = ideal_gains.len();
            spans.push(start..start + group.len());
            ideal_gains.extend(group.iter().map(|&row| gains[row as usize]));
            ideal_gains[start..].sort_unstable_by(|a, b| b.total_cmp(a));
            let total: f64 = group.iter().map(|&row| weight(row as usize)).sum();
            weights.push(total / group.len() as f64);
        }
        let largest = spans.iter().map(Range::len).max().unwrap_or(0);
        let discounts = (0..largest).map(|place| LN_2 / math::ln(place as f64 + 2.0));
        Self {
            rows,
            spans,
            gains,
            ideal_gains,
            discounts: discounts.collect(),
            weights,
        }
    }

    /// The rows of all ranks, since a group may have rows at any of them.
    pub(crate) fn gather(
        gang: &dyn Collective,
        subset: &Subset,
        label_gain: &LabelGain,
    ) -> Result<Self, Error> {
        if subset.groups.len() != subset.len() {
            return Err(Error::Data("ranking needs a group for every row".into()));
        }
        let keys = subset.gather(gang, &subset.groups)?;
        let labels = subset.gather(gang, &subset.labels)?;
        let weights = Vec::from_iter((0..subset.len()).map(|row| subset.weight(row)));
        let weights = subset.gather(gang, &weights)?;
        let gains = labels.into_iter().map(|label| label_gain.of(label));
        let gains = gains.collect::<Result<_, _>>()?;
        Ok(Self::new(&keys, gains, |row| weights[row]))
    }

    /// The weighted mean of [`Groups::ndcg_by_group`].
    pub fn ndcg(&self, scores: &[f64], at: usize) -> f64 {
        let by_group = zip(self.ndcg_by_group(scores, at), &self.weights);
        let total: f64 = by_group.map(|(ndcg, weight)| ndcg * weight).sum();
        total / self.weights.iter().sum::<f64>()
    }

    /// The discounted gain of each group's `at` highest scores, as a share of the most that it could
    /// be. As in LightGBM, a group with nothing to gain counts as 1.
    ///
    /// Rows with equal scores share their gains, so that a file sorted by its label cannot make a
    /// poor model look good.
    pub fn ndcg_by_group(&self, scores: &[f64], at: usize) -> Vec<f64> {
        let groups = (0..self.count()).into_par_iter().with_min_len(TASK_GROUPS);
        let ndcgs = groups.map_init(Vec::new, |ranked, group| {
            let ideal = self.ideal_dcg(group, at);
            if ideal == 0.0 {
                return 1.0;
            }
            self.rank(group, scores, ranked);
            self.dcg(ranked, at) / ideal
        });
        ndcgs.collect()
    }

    /// By group.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub(crate) fn count(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn rows(&self, group: usize) -> &[u32] {
        &self.rows[self.spans[group].clone()]
    }

    pub(crate) fn gain(&self, row: u32) -> f64 {
        self.gains[row as usize]
    }

    pub(crate) fn discounts(&self) -> &[f64] {
        &self.discounts
    }

    /// Whether one order of the group's rows is better than another.
    pub(crate) fn has_order(&self, group: usize) -> bool {
        let gains = &self.ideal_gains[self.spans[group].clone()];
        gains.first() != gains.last()
    }

    /// Makes `ranked` the group's scores and rows, by falling score and then by row.
    pub(crate) fn rank(&self, group: usize, scores: &[f64], ranked: &mut Vec<(f64, u32)>) {
        let rows = self.rows(group).iter();
        ranked.clear();
        // Adding zero turns -0 into 0.
        ranked.extend(rows.map(|&row| (scores[row as usize] + 0.0, row)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    }

    pub(crate) fn ideal_dcg(&self, group: usize, at: usize) -> f64 {
        let gains = &self.ideal_gains[self.spans[group].clone()];
        let places = zip(gains, &self.discounts).take(at);
        places.map(|(gain, discount)| gain * discount).sum()
    }

    fn dcg(&self, ranked: &[(f64, u32)], at: usize) -> f64 {
        let mut dcg = 0.0;
        let mut place = 0;
        for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
            if place >= at {
                break;
            }
            let gain: f64 = tied.iter().map(|&(_, row)| self.gain(row)).sum();
            let discounts = &self.discounts[place..at.min(place + tied.len())];
            dcg += gain / tied.len() as f64 * discounts.iter().sum::<f64>();
            place += tied.len();
        }
        dcg
    }
}

/// What a row is worth at the top of a ranking, for each label from 0 up.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct LabelGain(Vec<f64>);

impl Default for LabelGain {
    /// LightGBM's: 0, 1, 3, 7 and so on, for labels up to 30.
    fn default() -> Self {
        Self(Vec::from_iter(
            (0..=30).map(|label| f64::from((1 << label) - 1)),
        ))
    }
}

impl LabelGain {
    /// What is wrong with it, to follow the name of its option.
    pub fn problem(&self) -> Option<&'static str> {
        let is_in_range = self.0.iter().all(|gain| (0.0..=1e30).contains(gain));
        let rises = self.0.is_sorted() && self.0.first() < self.0.last();
        (!is_in_range || !rises).then_some("must rise with the label, within 0 to 1e30")
    }

    pub fn of(&self, label: f64) -> Result<f64, Error> {
        match self.0.get(label as usize) {
            Some(&gain) if label >= 0.0 && label.fract() == 0.0 => Ok(gain),
            _ => Err(Error::Data(format!(
                "a label to rank by must be a whole number from 0 to {}, but one is {label}; \
                 `label_gain` sets the range",
                self.0.len().saturating_sub(1)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the second and the third place count for.
    const SECOND: f64 = 0.630_929_753_571_457_4;
    const THIRD: f64 = 0.5;

    /// Rows are (key, label, score, weight).
    #[track_caller]
    fn check(rows: &[(u64, f64, f64, f64)], at: usize, expected: f64) {
        let keys = Vec::from_iter(rows.iter().map(|row| row.0));
        let gains = rows
            .iter()
            .map(|row| LabelGain::default().of(row.1).unwrap());
        let scores = Vec::from_iter(rows.iter().map(|row| row.2));
        let found = Groups::new(&keys, gains.collect(), |row| rows[row].3).ndcg(&scores, at);
        assert!((found - expected).abs() < 1e-12, "{found}, not {expected}");
    }

    #[test]
    fn ndcg_discounts_the_gains_of_the_first_places() {
        let rows = [(1, 2.0, 0.1, 1.0), (1, 0.0, 0.5, 1.0), (1, 1.0, 0.9, 1.0)];
        check(&rows, 10, (1.0 + 3.0 * THIRD) / (3.0 + SECOND));
        check(&rows, 2, 1.0 / (3.0 + SECOND));
        check(&rows, 1, 1.0 / 3.0);
    }

    #[test]
    fn rows_sorted_by_their_label_do_not_flatter_equal_scores() {
        let rows = [(1, 1.0, 0.0, 1.0), (1, 0.0, -0.0, 1.0), (1, 0.0, 0.0, 1.0)];
        check(&rows, 10, (1.0 + SECOND + THIRD) / 3.0);
        check(&rows, 1, 1.0 / 3.0);
    }

    #[test]
    fn scattered_groups_count_by_their_mean_weight_and_as_1_with_nothing_to_gain() {
        let rows = [(7, 1.0, 0.0, 2.0), (3, 0.0, 0.0, 1.0), (7, 0.0, 1.0, 4.0)];
        check(&rows, 10, (3.0 * SECOND + 1.0) / 4.0);
    }

    #[test]
    fn only_whole_labels_within_the_list_have_a_gain() {
        let gain = LabelGain::default();
        assert_eq!(gain.of(30.0).unwrap(), 1_073_741_823.0);
        for label in [-1.0, 0.5, 31.0, f64::INFINITY, f64::NAN] {
            assert!(gain.of(label).is_err(), "{label}");
        }
    }
}
