//! Which rows make up each mini-batch of an epoch.
//!
//! The order of all training rows is a function of a row's index, so each rank can place its own
//! rows without knowing the others'. A batch is a slice of that order.

use super::design::Run;
use crate::random::Stream;

/// A row: its run, and its place there.
pub(super) type Row = (u32, u32);

/// This rank's rows of each batch.
pub(super) struct Batches {
    rows: Vec<Row>,
    /// Where each batch begins in `rows`, then their number.
    starts: Vec<u32>,
}

impl Batches {
    /// The gang has `total` rows, of which `runs` begin at `first`. All batches but the last have
    /// `span` of them.
    pub(super) fn new(
        runs: &[Run],
        first: usize,
        total: usize,
        span: usize,
        stream: Stream,
    ) -> Self {
        let shuffle = Shuffle::new(total, stream);
        let count = runs.last().map_or(0, |run| run.rows.end);
        let places = (first..first + count).map(|row| shuffle.place(row));
        let batch_of: Vec<u32> = places.map(|place| (place / span) as u32).collect();
        let mut starts = vec![0; total.div_ceil(span) + 1];
        for &batch in &batch_of {
            starts[batch as usize] += 1;
        }
        // Each batch is filled from its end, which leaves its start behind.
        for batch in 1..starts.len() {
            starts[batch] += starts[batch - 1];
        }
        let mut rows = vec![(0, 0); count];
        for (run, index) in runs.iter().zip(0..) {
            for (&batch, row) in batch_of[run.rows.clone()].iter().zip(0..) {
                starts[batch as usize] -= 1;
                rows[starts[batch as usize] as usize] = (index, row);
            }
        }
        Self { rows, starts }
    }

    /// The same at every rank.
    pub(super) fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn rows(&self, batch: usize) -> &[Row] {
        &self.rows[self.starts[batch] as usize..self.starts[batch + 1] as usize]
    }
}

/// A permutation of `0..len`: a Feistel network over the next power of two, repeated until it lands
/// in range.
struct Shuffle {
    len: usize,
    half_bits: [u32; 2],
    keys: [[Stream; 2]; 2],
}

impl Shuffle {
    fn new(len: usize, stream: Stream) -> Self {
        let bits = len.next_power_of_two().ilog2();
        let keys = [[0, 1], [2, 3]].map(|pair| pair.map(|key| stream.branch(key)));
        Self {
            len,
            half_bits: [bits - bits / 2, bits / 2],
            keys,
        }
    }

    fn place(&self, index: usize) -> usize {
        let [high_mask, low_mask] = self.half_bits.map(|bits| (1usize << bits) - 1);
        let mut high = index >> self.half_bits[1];
        let mut low = index & low_mask;
        loop {
            for [for_high, for_low] in self.keys {
                high ^= for_high.bits(low) as usize & high_mask;
                low ^= for_low.bits(high) as usize & low_mask;
            }
            let place = high << self.half_bits[1] | low;
            if place < self.len {
                return place;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Purpose;

    fn places(len: usize, epoch: usize) -> Vec<usize> {
        let shuffle = Shuffle::new(len, Stream::new(0, Purpose::Shuffle).branch(epoch));
        (0..len).map(|index| shuffle.place(index)).collect()
    }

    #[test]
    fn every_row_has_one_place() {
        for len in (1..70).chain([1023, 1024, 1025]) {
            let mut places = places(len, len);
            places.sort_unstable();
            assert!(places.into_iter().eq(0..len), "{len} rows");
        }
    }

    #[test]
    fn every_part_of_the_rows_reaches_every_part_of_an_epoch() {
        let mut counts = [[0; 4]; 4];
        places(16_000, 0)
            .iter()
            .enumerate()
            .for_each(|(row, place)| counts[row / 4000][place / 4000] += 1);
        assert!(
            counts
                .as_flattened()
                .iter()
                .all(|count| (900..1100).contains(count)),
            "{counts:?}"
        );
        assert_ne!(places(100, 0), places(100, 1));
    }
}
