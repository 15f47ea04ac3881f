//! Applies trees to raw values. Every way adds the trees in order, as training does.
//!
//! Walking a row down a tree mispredicts a branch at about every other node. So rows go side by side
//! in `lanes`, or through a `sieve` if the trees are too large for that.

mod condition;
mod lanes;
mod planes;
mod sieve;
mod values;

use std::{collections::BTreeSet, ops::Range, sync::OnceLock};

pub(super) use self::condition::bitset;
use self::{
    condition::Condition,
    lanes::Program,
    sieve::{Sieve, Sums},
    values::{TILE_ROWS, Values},
};
use super::{Forest, Split};
use crate::{
    Simd,
    block::{Block, Column},
    input::FeatureMap,
    math::to_single,
};

/// Below this many rows, walking them one by one is faster than sifting.
const FEW_ROWS: usize = 12;

/// What is worked out once about a forest to apply it quickly.
#[derive(Clone, Debug, Default)]
pub(crate) struct ForestScorer {
    /// The input and slot of each feature that some tree tests, in order.
    tested: Vec<(usize, usize)>,
    /// Their numbers.
    features: Vec<u32>,
    /// By tree, then by split. Made on first use, like the program.
    tests: OnceLock<Vec<Vec<Condition>>>,
    program: OnceLock<Option<Program>>,
}

impl ForestScorer {
    pub(crate) fn new(forest: &Forest, features: &FeatureMap) -> Self {
        let splits = forest.trees.iter().flat_map(|tree| &tree.splits);
        let used = Vec::from_iter(splits.map(|split| split.feature).collect::<BTreeSet<_>>());
        Self {
            tested: used
                .iter()
                .map(|&it| features.locate(it as usize))
                .collect(),
            features: used,
            ..Self::default()
        }
    }

    pub(crate) fn reads(&self, inputs: usize) -> Vec<bool> {
        let mut reads = vec![false; inputs];
        for &(input, _) in &self.tested {
            reads[input] = true;
        }
        reads
    }

    /// Raw scores, row after row.
    pub(crate) fn score(&self, forest: &Forest, block: &Block, simd: Simd) -> Vec<f64> {
        let compile = || Program::new(forest, |split| self.source_of(split));
        let program = self.program.get_or_init(compile);
        if program.is_none() && block.rows < FEW_ROWS {
            return self.walk(forest, block);
        }
        let outputs = forest.base.len();
        let mut scores = forest.base.repeat(block.rows);
        let mut expanded = Vec::new();
        for (tile, scores) in scores.chunks_mut(TILE_ROWS * outputs).enumerate() {
            let rows = tile * TILE_ROWS..tile * TILE_ROWS + scores.len() / outputs;
            let values = self.tile(block, rows, &mut expanded);
            match program {
                Some(program) => simd.run(
                    #[inline(always)]
                    || program.score(forest, &values, scores),
                ),
                None => self.sift(forest, &values, scores),
            }
        }
        scores
    }

    fn source_of(&self, split: &Split) -> usize {
        self.features.partition_point(|&it| it < split.feature)
    }

    fn tests(&self, forest: &Forest) -> &[Vec<Condition>] {
        let test = |split: &Split| Condition::new(self.source_of(split), &split.rule);
        let by_tree = forest
            .trees
            .iter()
            .map(|tree| tree.splits.iter().map(test).collect());
        self.tests.get_or_init(|| by_tree.collect())
    }

    fn sift(&self, forest: &Forest, values: &[Values<'_>], scores: &mut [f64]) {
        let outputs = forest.base.len();
        let rows = scores.len() / outputs;
        let mut sieve = Sieve::default();
        for (number, (tree, tests)) in forest.trees.iter().zip(self.tests(forest)).enumerate() {
            let mut sums = Sums {
                scores: &mut scores[number % outputs..],
                stride: outputs,
                single_precision: forest.single_precision,
            };
            sieve.sift(tree, tests, values, rows, &mut sums);
        }
    }

    /// Raw scores, by taking each row down each tree alone.
    pub(super) fn walk(&self, forest: &Forest, block: &Block) -> Vec<f64> {
        let mut scores = forest.base.repeat(block.rows);
        for (row, scores) in scores.chunks_mut(forest.base.len()).enumerate() {
            self.walk_row(forest, block, row, scores);
        }
        scores
    }

    fn walk_row(&self, forest: &Forest, block: &Block, row: usize, scores: &mut [f64]) {
        for (number, (tree, tests)) in forest.trees.iter().zip(self.tests(forest)).enumerate() {
            let mut at = tree.root();
            while at.as_leaf().is_none() {
                let split = &tree.splits[at.0 as usize];
                let test = &tests[at.0 as usize];
                let (input, slot) = self.tested[test.source];
                let left = match &block.columns[input] {
                    Column::Codes(codes) => test.has_level(codes[row]),
                    column => test.sends_left(column.number(row, slot)),
                };
                at = if left { split.left } else { split.right };
            }
            let score = &mut scores[number % scores.len()];
            *score += tree.leaves[!at.0 as usize].value;
            if forest.single_precision {
                *score = to_single(*score);
            }
        }
    }

    /// The tested features of some rows. Sparse ones are written out in full, into `expanded`.
    fn tile<'a>(
        &self,
        block: &'a Block,
        rows: Range<usize>,
        expanded: &'a mut Vec<f32>,
    ) -> Vec<Values<'a>> {
        expanded.clear();
        for slots in self.tested.chunk_by(|a, b| a.0 == b.0) {
            let Column::Sparse(sparse) = &block.columns[slots[0].0] else {
                continue;
            };
            let start = expanded.len();
            expanded.resize(start + slots.len() * rows.len(), 0.0);
            for (place, row) in rows.clone().enumerate() {
                for (slot, value) in sparse.row(row) {
                    if let Ok(column) = slots.binary_search_by_key(&slot, |tested| tested.1) {
                        expanded[start + column * rows.len() + place] = value;
                    }
                }
            }
        }
        let mut expanded = expanded.chunks(rows.len());
        let columns = self.tested.iter().map(|&(input, _)| &block.columns[input]);
        let values = columns.map(|column| match column {
            Column::F32(values) => Values::F32(&values[rows.clone()]),
            Column::F64(values) => Values::F64(&values[rows.clone()]),
            Column::Codes(codes) => Values::Codes(&codes[rows.clone()]),
            Column::Sparse(_) | Column::Unread => {
                Values::F32(expanded.next().expect("the block was checked"))
            }
        });
        values.collect()
    }
}
