//! A few blocks with the shape of the reference table's columns.

use millrace_sdk::{Batch, Column, Strings, Values};

pub(crate) const ROWS: usize = 8192;
const BLOCKS: usize = 8;
const CARDINALITIES: [u32; 23] = [
    16, 5, 61, 37, 28, 2, 354, 32, 27, 6, 22, 3, 80, 365, 6, 353, 6, 175, 75, 68, 4, 62, 61,
];

struct Random(u64);

/// 303 columns, of which every third has 10% nulls.
pub(crate) fn numbers() -> Vec<Batch> {
    blocks(303, |random, column| {
        let cells = (0..ROWS).map(|_| {
            let is_present = column % 3 != 0 || random.unit() > 0.1;
            is_present.then(|| random.unit() as f32)
        });
        cells.collect()
    })
}

/// 23 columns of text, as dictionaries, which is how tables store them.
pub(crate) fn levels() -> Vec<Batch> {
    let mut batches = blocks(CARDINALITIES.len(), |random, column| {
        let count = CARDINALITIES[column];
        let levels = Strings::from_iter((0..count).map(|level| format!("c{column:02}_v{level}")));
        let codes = (0..ROWS).map(|_| random.zipf(count)).collect();
        let validity = (column % 4 == 0).then(|| (0..ROWS).map(|_| random.unit() > 0.05).collect());
        Column::new(Values::Dictionary { codes, levels }, validity).unwrap()
    });
    let mut random = Random(0);
    for batch in &mut batches {
        batch.label = Some((0..ROWS).map(|_| i64::from(random.unit() < 0.14)).collect());
    }
    batches
}

/// Two columns, with about three and six of 500 tokens in a row.
pub(crate) fn tags() -> Vec<Batch> {
    blocks(2, |random, column| {
        let cells = (0..ROWS).map(|_| {
            let count = (random.unit() * (6 * column + 7) as f64) as usize;
            let tokens = (0..count).map(|_| format!("t{column}_{}", random.zipf(500)));
            (count > 0).then(|| Vec::from_iter(tokens).join(","))
        });
        cells.collect()
    })
}

fn blocks(columns: usize, make: impl Fn(&mut Random, usize) -> Column) -> Vec<Batch> {
    let mut random = Random(1 << 40);
    let batches = (0..BLOCKS).map(|block| {
        let columns = (0..columns).map(|column| make(&mut random, column));
        Batch::new(columns.collect()).with_keys((block * ROWS) as u64)
    });
    batches.collect()
}

impl Random {
    fn unit(&mut self) -> f64 {
        self.0 += 1;
        (Batch::key(self.0) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A level whose chance falls about as 1 / rank.
    fn zipf(&mut self, levels: u32) -> u32 {
        (f64::from(levels + 1).powf(self.unit()) as u32 - 1).min(levels - 1)
    }
}
