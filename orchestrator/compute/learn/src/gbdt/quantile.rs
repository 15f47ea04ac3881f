//! Exact quantiles of values that stay with their ranks.
//!
//! The value at a given place is found a byte at a time, from the gang's weight of rows with each
//! next byte.

use rayon::prelude::*;

use crate::{Collective, Error, Subset};

/// Groups that are searched at once, which bounds a message.
const BATCH_GROUPS: usize = 256;
/// Weights become integers, whose sums do not depend on their order. A group's largest has this
/// many bits.
const WEIGHT_BITS: u64 = 31;

/// The weighted `alpha` quantile of `value` in each of some groups of training rows. A group may
/// have no rows at this rank.
pub(super) fn quantiles(
    gang: &dyn Collective,
    train: &Subset,
    groups: &[&[u32]],
    value: impl Fn(usize) -> f64 + Sync,
    alpha: f64,
) -> Result<Vec<f64>, Error> {
    if gang.size() == 1 && train.weights.is_none() {
        let found = groups
            .par_iter()
            .map(|rows| in_place(rows.iter().map(|&row| value(row as usize)).collect(), alpha));
        return Ok(found.collect());
    }
    let mut found = Vec::new();
    for groups in groups.chunks(BATCH_GROUPS) {
        let items = items(gang, train, groups, &value)?;
        let totals = items.iter().map(|items| items.iter().map(|item| item.1));
        let mut totals: Vec<u64> = totals.map(Iterator::sum).collect();
        gang.sum_counts(&mut totals)?;
        found.extend(match train.weights {
            Some(_) => weighted(gang, items, &totals, alpha)?,
            None => interpolated(gang, items, &totals, alpha)?,
        });
    }
    Ok(found)
}

fn items(
    gang: &dyn Collective,
    train: &Subset,
    groups: &[&[u32]],
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<Vec<Item>>, Error> {
    let largest = groups.par_iter().map(|rows| {
        let weights = rows.iter().map(|&row| train.weight(row as usize));
        weights.fold(0.0, f64::max)
    });
    let mut largest: Vec<f64> = largest.collect();
    gang.combine(&mut largest, f64::max)?;
    let is_weighted = train.weights.is_some();
    let items = groups.par_iter().zip(largest).map(|(rows, largest)| {
        let scale = if is_weighted { scale_for(largest) } else { 1.0 };
        let items = rows.iter().map(|&row| {
            let weight = (train.weight(row as usize) * scale).ceil() as u64;
            (sort_key(value(row as usize)), weight)
        });
        items.collect()
    });
    Ok(items.collect())
}

/// For each group, the first value by which `alpha` of its total weight is reached.
fn weighted(
    gang: &dyn Collective,
    items: Vec<Vec<Item>>,
    totals: &[u64],
    alpha: f64,
) -> Result<Vec<f64>, Error> {
    let places = totals.iter().map(|&total| {
        let reached = (alpha * total as f64).ceil() as u64;
        reached.min(total).saturating_sub(1)
    });
    select(gang, items, places.collect())
}

/// For each group of unweighted values, a point between the two on either side of `alpha`.
fn interpolated(
    gang: &dyn Collective,
    items: Vec<Vec<Item>>,
    totals: &[u64],
    alpha: f64,
) -> Result<Vec<f64>, Error> {
    let lasts = totals.iter().map(|total| total.saturating_sub(1));
    let [below, above] = [0, 1].map(|step| {
        let places = lasts
            .clone()
            .map(|last| ((alpha * last as f64) as u64 + step).min(last));
        places.collect()
    });
    let low = select(gang, items.clone(), below)?;
    let high = select(gang, items, above)?;
    let groups = low.into_iter().zip(high).zip(lasts);
    let found = groups.map(|((low, high), last)| between(low, high, alpha * last as f64));
    Ok(found.collect())
}

/// For a lone worker's unweighted values, of which there is at least one.
fn in_place(mut values: Vec<f64>, alpha: f64) -> f64 {
    let place = alpha * (values.len() - 1) as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let high = above.iter().copied().min_by(f64::total_cmp);
    between(low, high.unwrap_or(low), place)
}

fn between(low: f64, high: f64, place: f64) -> f64 {
    low + (high - low) * place.fract()
}

/// A value's sort key, and its weight.
type Item = (u64, u64);

/// Each group's value at one of `places`, where every item takes as many places as it weighs.
fn select(
    gang: &dyn Collective,
    mut groups: Vec<Vec<Item>>,
    mut places: Vec<u64>,
) -> Result<Vec<f64>, Error> {
    let mut keys = vec![0; groups.len()];
    for shift in (0..u64::BITS).step_by(8).rev() {
        let byte_of = |item: &Item| usize::from((item.0 >> shift) as u8);
        let mut weights = vec![0; 256 * groups.len()];
        let tasks = weights.par_chunks_mut(256).zip(&groups);
        tasks.for_each(|(weights, items)| {
            for item in items {
                weights[byte_of(item)] += item.1;
            }
        });
        gang.sum_counts(&mut weights)?;
        let tasks = (&mut groups, &mut places, &mut keys, weights.par_chunks(256)).into_par_iter();
        tasks.for_each(|(items, place, key, weights)| {
            let mut byte = 0;
            while byte < 255 && *place >= weights[byte] {
                *place -= weights[byte];
                byte += 1;
            }
            *key |= (byte as u64) << shift;
            items.retain(|item| byte_of(item) == byte);
        });
    }
    Ok(keys.into_iter().map(from_sort_key).collect())
}

/// The power of two that gives `largest` its `WEIGHT_BITS`.
fn scale_for(largest: f64) -> f64 {
    let exponent = largest.max(f32::MIN_POSITIVE.into()).to_bits() >> 52;
    f64::from_bits((2 * 1023 + WEIGHT_BITS - 1 - exponent) << 52)
}

/// An integer that orders as [`f64::total_cmp`] does.
fn sort_key(value: f64) -> u64 {
    value.to_bits() ^ ((value.to_bits() as i64 >> 63) as u64 | 1 << 63)
}

fn from_sort_key(key: u64) -> f64 {
    f64::from_bits(key ^ ((!key as i64 >> 63) as u64 | 1 << 63))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{noise, on_threads};

    /// Rows are dealt to the ranks in turn.
    fn quantile(ranks: usize, rows: &[(f64, Option<f32>)], alpha: f64) -> f64 {
        let found = on_threads(ranks, |gang| {
            let mut train = Subset::default();
            rows.iter()
                .skip(gang.rank())
                .step_by(ranks)
                .for_each(|&(label, weight)| train.push(0, label, weight));
            train.join(gang).unwrap();
            let own = Vec::from_iter(0..train.len() as u32);
            quantiles(gang, &train, &[&own], |row| train.labels[row], alpha).unwrap()[0]
        });
        assert!(found.iter().all(|value| *value == found[0]));
        found[0]
    }

    #[test]
    fn a_gang_finds_the_quantile_that_one_worker_does() {
        for (count, alpha) in [1, 2, 7, 300]
            .into_iter()
            .flat_map(|count| [0.01, 0.5, 0.93].map(|it| (count, it)))
        {
            let rows = Vec::from_iter(
                (0..count).map(|row| ((noise(count, row) * 200.0).round() / 7.0 - 9.0, None)),
            );
            assert_eq!(
                quantile(3, &rows, alpha),
                quantile(1, &rows, alpha),
                "{count} rows at {alpha}"
            );
        }
    }

    #[test]
    fn a_weighted_quantile_is_the_first_value_that_reaches_its_share() {
        for (ranks, unit) in [(1, 1.0), (2, 2f32.powi(-70)), (5, 2f32.powi(50))] {
            let rows = [(4.0, 1.0), (-3.0, 2.0), (-8.0, 0.0), (0.5, 5.0)]
                .map(|(value, w)| (value, Some(w * unit)));
            assert_eq!(
                [0.1, 0.25, 0.26, 0.9].map(|alpha| quantile(ranks, &rows, alpha)),
                [-3.0, -3.0, 0.5, 4.0]
            );
        }
    }
}
