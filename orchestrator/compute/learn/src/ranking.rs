//! AUC and average precision, which need all rows in the order of their scores.

use millrace_sdk::stats::weights_by_sign;
use rayon::prelude::*;

use crate::{Collective, Error, collective, math};

/// How many of its scores each rank offers, for choosing where one rank's range ends and the next
/// begins.
const SAMPLES: usize = 64;

/// A row's score, then its weight with the class in its sign. Sorting whole keys fixes the order of
/// additions even among ties.
pub(crate) fn key(score: f64, positive: bool, weight: f64) -> u64 {
    let weight = (weight as f32).abs().to_bits();
    u64::from(math::sort_key_f32(score as f32)) << 32
        | u64::from(u32::from(!positive) << 31 | weight)
}

/// AUC and average precision over the keys of all ranks. Both are NaN if there is only one class.
pub(crate) fn measure(gang: &dyn Collective, mut keys: Vec<u64>) -> Result<[f64; 2], Error> {
    keys.par_sort_unstable();
    if gang.size() > 1 {
        keys = own_range(gang, keys)?;
    }
    let sums = gang.fold_in_order(vec![0.0; 4], |sums| add_ranked(&keys, sums))?;
    match sums[..] {
        [positives, negatives, area, precision] if positives > 0.0 && negatives > 0.0 => {
            Ok([area / (positives * negatives), precision / positives])
        }
        _ => Ok([f64::NAN; 2]),
    }
}

/// Goes on from higher scores through the sorted `keys`. The areas are scaled only at the end, so
/// a rank needs no totals before it starts.
fn add_ranked(keys: &[u64], sums: &mut [f64]) {
    let [positives, negatives, area, precision] = sums else {
        unreachable!("there are four sums");
    };
    for tied in keys.chunk_by(|a, b| a >> 32 == b >> 32).rev() {
        let weights = tied.iter().map(|&key| f32::from_bits(key as u32).into());
        let (positive, negative) = weights_by_sign(weights);
        *area += negative * (*positives + 0.5 * positive);
        *positives += positive;
        *negatives += negative;
        *precision += positive * *positives / f64::max(*positives + *negatives, f64::MIN_POSITIVE);
    }
}

/// Trades sorted keys, so that each rank has all those of one range of scores, and rank 0 the
/// highest. No rank then holds all rows, and the additions keep one worker's order.
fn own_range(gang: &dyn Collective, keys: Vec<u64>) -> Result<Vec<u64>, Error> {
    let sample = keys.iter().step_by(keys.len() / SAMPLES + 1);
    let offered: Vec<u64> = sample.map(|key| key >> 32).collect();
    let mut scores = gang.all_gather_values(&offered)?.concat();
    scores.sort_unstable_by(|a, b| b.cmp(a));
    let mut rest = &keys[..];
    let mut messages = Vec::new();
    for rank in 0..gang.size() {
        let least = scores.get(scores.len() * (rank + 1) / gang.size());
        let least = least.copied().unwrap_or(0);
        let (lower, range) = rest.split_at(rest.partition_point(|key| key >> 32 < least));
        messages.push(bytemuck::cast_slice(range).to_vec());
        rest = lower;
    }
    drop(keys);
    let mut own = Vec::new();
    for (rank, message) in gang.exchange(messages)?.into_iter().enumerate() {
        own.extend(collective::values::<u64>(rank, &message)?);
    }
    // This sort merges runs that are in order already.
    own.sort();
    Ok(own)
}
