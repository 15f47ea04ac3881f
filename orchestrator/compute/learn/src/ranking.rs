//! AUC and average precision, which need all rows in the order of their scores.

use rayon::prelude::*;

use crate::{Collective, Error, collective, math};

/// How many of its scores each rank offers, for choosing where one rank's range ends and the next begins.
const SAMPLES: usize = 64;

/// A row's score, then its weight with the class in its sign. Sorting whole keys fixes the order of additions
/// even among ties.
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
    let sums = gang.fold_in_order(vec![0.0; 4], |sums| {
        let (mut positives, mut negatives, mut area, mut precision) =
            (sums[0], sums[1], sums[2], sums[3]);
        for tied in keys.chunk_by(|a, b| a >> 32 == b >> 32).rev() {
            let weights = tied
                .iter()
                .map(|&key| f64::from(f32::from_bits(key as u32)));
            let (up, down) = weights.fold((0.0, 0.0), |(up, down), w| {
                (up + w.max(0.0), down - w.min(0.0))
            });
            area += down * (positives + 0.5 * up);
            positives += up;
            negatives += down;
            precision += up * positives / f64::max(positives + negatives, f64::MIN_POSITIVE);
        }
        sums.copy_from_slice(&[positives, negatives, area, precision]);
    })?;
    let (positives, negatives, area, precision) = (sums[0], sums[1], sums[2], sums[3]);
    let defined = positives > 0.0 && negatives > 0.0;
    Ok(if defined {
        [area / (positives * negatives), precision / positives]
    } else {
        [f64::NAN; 2]
    })
}

/// Trades sorted keys, so that each rank has all those of one range of scores, and rank 0 the highest.
fn own_range(gang: &dyn Collective, keys: Vec<u64>) -> Result<Vec<u64>, Error> {
    let offered: Vec<u64> = keys
        .iter()
        .step_by(keys.len() / SAMPLES + 1)
        .map(|key| key >> 32)
        .collect();
    let mut scores = gang.all_gather_values(&offered)?.concat();
    scores.sort_unstable_by(|a, b| b.cmp(a));
    let mut rest = &keys[..];
    let message = |rank: usize| {
        let least = scores
            .get(scores.len() * (rank + 1) / gang.size())
            .copied()
            .unwrap_or(0);
        let (lower, range) = rest.split_at(rest.partition_point(|key| key >> 32 < least));
        rest = lower;
        bytemuck::cast_slice(range).to_vec()
    };
    let messages = (0..gang.size()).map(message).collect();
    drop(keys);
    let mut own = Vec::new();
    for (rank, message) in gang.exchange(messages)?.into_iter().enumerate() {
        own.extend(collective::values::<u64>(rank, &message)?);
    }
    // This sort merges runs that are in order already.
    own.sort();
    Ok(own)
}
