//! What a [`StoredRecord`] holds, and how rows are looked up in it.

use std::collections::BTreeMap;

use millrace_contract::{Blobs, Failure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::prints::{NOTHING, NUMBER_BITS, Prints, mix};
use crate::StoredRecord;

/// With so many bits, a record of ten million rows mistakes one new row in 100,000 for its own.
const KEPT_BITS: u32 = 40;

/// Two sets of twins that are so many standard deviations too alike are the same rows.
const TOO_ALIKE: f64 = 3.5;

/// Stored with postcard.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    features: Keys,
    ids: Keys,
    twins: Keys,
}

/// Sorted keys, stored as their gaps, which take about three bytes each in a large table.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
struct Keys(Vec<u64>);

impl Record {
    /// `twin` is the row's key if it may have twins by chance.
    pub(super) fn add(&mut self, prints: &Prints, row: usize, twin: Option<u64>, by_id: bool) {
        match twin {
            Some(key) => self.twins.0.push(key),
            None => self.features.0.push(shortened(prints.features[row])),
        }
        if by_id && prints.ids[row] != NOTHING {
            self.ids.0.push(shortened(prints.ids[row]));
        }
    }

    pub(super) fn store(
        mut self,
        blobs: &dyn Blobs,
        ids: Vec<String>,
    ) -> Result<StoredRecord, Failure> {
        for Keys(keys) in [&mut self.features, &mut self.ids, &mut self.twins] {
            keys.par_sort_unstable();
            keys.dedup();
        }
        let bytes = postcard::to_allocvec(&self).expect("a record is plain numbers");
        Ok(StoredRecord {
            object: blobs.put(&bytes)?,
            ids,
            has_twins: !self.twins.0.is_empty(),
        })
    }
}

impl StoredRecord {
    /// For each row of `prints`, whether it is among the `wanted` ones and in this record.
    pub fn find(
        &self,
        blobs: &dyn Blobs,
        prints: &Prints,
        wanted: &[bool],
    ) -> Result<Vec<bool>, Failure> {
        let record: Record = postcard::from_bytes(&blobs.get(self.object)?).map_err(|error| {
            let problem = format!("the record of a model's rows is not valid: {error}");
            Failure::bad_input(problem)
        })?;
        let twin_keys = self.has_twins.then(|| prints.twin_keys()).filter(|keys| {
            let wanted = keys.iter().zip(wanted).filter(|(_, wanted)| **wanted);
            are_too_alike(&record.twins.0, wanted.map(|(key, _)| *key))
        });
        let is_recorded = |row: usize| {
            record.features.has(shortened(prints.features[row]))
                || record.ids.has(shortened(prints.ids[row]))
                || twin_keys.iter().any(|keys| record.twins.has(keys[row]))
        };
        let rows = (0..prints.rows()).into_par_iter();
        Ok(rows.map(|row| wanted[row] && is_recorded(row)).collect())
    }
}

fn shortened(print: u64) -> u64 {
    mix(print) >> (u64::BITS - KEPT_BITS)
}

/// Whether two sets of twins' keys share rows. New rows of a narrow table look just like old ones,
/// so only the counts can tell: those of shared rows agree better than two samples' would. This is
/// the lower tail of the chi-squared test of homogeneity, with Haldane's variance for small counts.
fn are_too_alike(recorded: &[u64], others: impl Iterator<Item = u64>) -> bool {
    let mut counts = BTreeMap::<u64, [f64; 2]>::new();
    for key in recorded {
        counts.entry(key >> NUMBER_BITS).or_default()[0] += 1.0;
    }
    for key in others {
        counts.entry(key >> NUMBER_BITS).or_default()[1] += 1.0;
    }
    // Sums a term of each kind's recorded rows and all its rows.
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| counts.values().map(|[a, b]| term(*a, a + b)).sum::<f64>();

    let kinds = counts.len() as f64;
    let rows = sum(&|_, rows| rows);
    let share = sum(&|recorded, _| recorded) / rows;
    let spread = share * (1.0 - share);
    let statistic = sum(&|recorded, rows| (recorded - rows * share).powi(2) / (rows * spread));
    let inverses = sum(&|_, rows| 1.0 / rows);
    let variance =
        2.0 * (kinds - inverses) + (1.0 / spread - 4.0) * (inverses - kinds * kinds / rows);
    let mean = (kinds - 1.0) * rows / (rows - 1.0);
    // On a logarithmic scale, since the statistic cannot fall below zero.
    (statistic / mean).ln() < -TOO_ALIKE * variance.max(0.0).sqrt() / mean
}

impl Keys {
    fn has(&self, key: u64) -> bool {
        self.0.binary_search(&key).is_ok()
    }
}

impl From<Vec<u64>> for Keys {
    fn from(mut gaps: Vec<u64>) -> Self {
        let mut key = 0u64;
        for gap in &mut gaps {
            key = key.wrapping_add(*gap);
            *gap = key;
        }
        Self(gaps)
    }
}

impl From<Keys> for Vec<u64> {
    fn from(Keys(mut keys): Keys) -> Self {
        let mut last = 0;
        for key in &mut keys {
            (*key, last) = (*key - last, *key);
        }
        keys
    }
}
