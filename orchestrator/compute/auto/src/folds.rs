//! The folds on which members are trained and judged.

use std::ops::Range;

use millrace_learn::Subset;

use crate::target::Target;

pub(crate) struct Folds {
    /// By row.
    pub of_row: Vec<u8>,
    /// How many folds there are. Each has some rows.
    pub count: usize,
    /// Only the first so many are held out in turn. On a long table, one is enough to judge by.
    pub turns: usize,
    /// The rows of each block.
    pub blocks: Vec<Range<usize>>,
}

impl Folds {
    /// Numbers the folds again, in case some have no rows.
    pub(crate) fn new(given: &[u8], block_rows: &[usize], most_turns: usize) -> Self {
        let mut numbers = given.to_vec();
        numbers.sort_unstable();
        numbers.dedup();
        let renumber = |fold| numbers.partition_point(|other| other < fold) as u8;
        let mut start = 0;
        let blocks = block_rows.iter().map(|rows| {
            start += rows;
            start - rows..start
        });
        Self {
            of_row: given.iter().map(renumber).collect(),
            count: numbers.len(),
            turns: most_turns.min(numbers.len()),
            blocks: blocks.collect(),
        }
    }

    pub(crate) fn rows_of(&self, fold: usize) -> impl Iterator<Item = usize> {
        (0..self.of_row.len()).filter(move |&row| usize::from(self.of_row[row]) == fold)
    }

    /// The rows that get an out-of-fold prediction, turn after turn.
    pub(crate) fn held_out(&self) -> Vec<usize> {
        (0..self.turns)
            .flat_map(|fold| self.rows_of(fold))
            .collect()
    }

    /// The training and the validation rows of one turn.
    pub(crate) fn subsets(&self, fold: usize, target: &Target) -> [Subset; 2] {
        let is_weighted = target.weights.iter().any(|&weight| weight != 1.0);
        let mut subsets = [Subset::default(), Subset::default()];
        for block in &self.blocks {
            for (place, row) in block.clone().enumerate() {
                // A weight that rounded to 0 would take its row out of the subset.
                let weight = (target.weights[row] as f32).max(f32::MIN_POSITIVE);
                let subset = &mut subsets[usize::from(usize::from(self.of_row[row]) == fold)];
                subset.push(
                    place as u16,
                    target.labels[row],
                    is_weighted.then_some(weight),
                );
            }
            subsets.iter_mut().for_each(Subset::end_block);
        }
        subsets
    }
}
