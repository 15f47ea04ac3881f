//! The exact median in bounded memory: each pass counts a range of values in buckets, and the next
//! looks only inside the bucket that holds the middle. Three or four passes settle most columns.

use millrace_sdk::Column;
use serde::{Deserialize, Serialize};

const BUCKET_BITS: u32 = 12;
const SIGN: u64 = 1 << 63;

/// The range of keys that holds the middle values.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Search {
    low: u64,
    high: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Histogram {
    below: u64,
    total: u64,
    /// Only those that hold a value, in order.
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bucket {
    index: u16,
    count: u64,
    low: u64,
    high: u64,
}

pub(crate) enum Found {
    Median(f64),
    Within(Search),
}

impl Default for Search {
    fn default() -> Self {
        Self {
            low: key(f64::MIN),
            high: key(f64::MAX),
        }
    }
}

impl Search {
    pub(crate) fn count(&self, column: &Column) -> Histogram {
        let span_bits = u64::BITS - (self.high - self.low).leading_zeros();
        let shift = span_bits.saturating_sub(BUCKET_BITS);
        let empty = (0..1 << BUCKET_BITS).map(|index| Bucket {
            index,
            count: 0,
            low: u64::MAX,
            high: 0,
        });
        let mut histogram = Histogram {
            buckets: empty.collect(),
            ..Histogram::default()
        };
        for key in finite_values(column).map(key) {
            histogram.total += 1;
            histogram.below += u64::from(key < self.low);
            if (self.low..=self.high).contains(&key) {
                histogram.buckets[((key - self.low) >> shift) as usize].add(1, key, key);
            }
        }
        histogram.buckets.retain(|bucket| bucket.count > 0);
        histogram.buckets.shrink_to_fit();
        histogram
    }
}

impl Histogram {
    pub(crate) fn merge(&mut self, other: Self) {
        self.below += other.below;
        self.total += other.total;
        self.buckets.extend(other.buckets);
        self.buckets.sort_unstable_by_key(|bucket| bucket.index);
        self.buckets.dedup_by(|later, earlier| {
            let same = later.index == earlier.index;
            if same {
                earlier.add(later.count, later.low, later.high);
            }
            same
        });
    }

    /// `None` if there are no values.
    pub(crate) fn narrow(&self) -> Option<Found> {
        let lower = self.holding(self.total.checked_sub(1)? / 2)?;
        let upper = self.holding(self.total / 2)?;
        let Bucket { low, high, .. } = *lower;
        if lower.index == upper.index && low < high {
            return Some(Found::Within(Search { low, high }));
        }
        // The two middle values are neighbours: the last of one bucket and the first of the next.
        Some(Found::Median(value(high).midpoint(value(upper.low))))
    }

    fn holding(&self, rank: u64) -> Option<&Bucket> {
        let mut seen = self.below;
        self.buckets.iter().find(|bucket| {
            seen += bucket.count;
            seen > rank
        })
    }
}

impl Bucket {
    fn add(&mut self, count: u64, low: u64, high: u64) {
        self.count += count;
        self.low = self.low.min(low);
        self.high = self.high.max(high);
    }
}

/// None at all in a column of text.
pub(crate) fn finite_values(column: &Column) -> impl Iterator<Item = f64> {
    let cells = column.numbers().into_iter().flatten();
    cells.flatten().filter(|value| value.is_finite())
}

/// An integer that sorts as the float does.
fn key(value: f64) -> u64 {
    if value.is_sign_negative() {
        !value.to_bits()
    } else {
        value.to_bits() | SIGN
    }
}

/// The inverse of [`key`].
fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key & !SIGN })
}
