//! Applies trees to raw values.
//!
//! Walking one row down a tree mispredicts a branch at about every other node. A block is instead
//! sifted down each tree as lists of rows, which reads one column at a time and needs no branch on
//! the data.

use std::{collections::BTreeSet, ops::Range};

use super::{Child, Forest, Rule, Tree};
use crate::{
    block::{Block, Column},
    input::FeatureMap,
    math::{floor_to_f32, to_single},
};

/// Rows sifted at once: enough to pay for visiting a node, few enough to keep the columns in cache.
const TILE_ROWS: usize = 1024;
/// Below this many rows, walking them one by one is faster.
const FEW_ROWS: usize = 12;

/// What is worked out once about a forest to apply it quickly.
#[derive(Clone, Debug, Default)]
pub(crate) struct ForestScorer {
    /// The input and slot of each feature that some tree tests, in order.
    tested: Vec<(usize, usize)>,
    /// By tree, then by split.
    tests: Vec<Vec<Test>>,
}

#[derive(Clone, Debug)]
struct Test {
    /// An index into `tested`.
    source: usize,
    threshold: f64,
    narrow_threshold: f32,
    nulls_left: bool,
    /// A bit for each code that goes left, then a word of zeros for all later codes.
    levels: Vec<u32>,
    /// Those of [`Rule::Bands`], which take the place of the threshold.
    bounds: Option<Box<[f64]>>,
}

/// Where one output's scores are, and how a leaf's value is added to one.
struct Sums<'a> {
    scores: &'a mut [f64],
    stride: usize,
    single_precision: bool,
}

/// One tile of one tested feature.
enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    Codes(&'a [u32]),
}

impl ForestScorer {
    pub(crate) fn new(forest: &Forest, features: &FeatureMap) -> Self {
        let splits = forest.trees.iter().flat_map(|tree| &tree.splits);
        let used = Vec::from_iter(splits.map(|split| split.feature).collect::<BTreeSet<_>>());
        let tests = forest.trees.iter().map(|tree| {
            let tests = tree.splits.iter().map(|split| {
                let source = used.partition_point(|&other| other < split.feature);
                Test::new(source, &split.rule)
            });
            tests.collect()
        });
        let tests = tests.collect();
        let tested = Vec::from_iter(used.iter().map(|&used| features.locate(used as usize)));
        Self { tested, tests }
    }

    pub(crate) fn reads(&self, inputs: usize) -> Vec<bool> {
        let mut reads = vec![false; inputs];
        for &(input, _) in &self.tested {
            reads[input] = true;
        }
        reads
    }

    /// Raw scores, row after row. Trees are added in order, as training adds them.
    pub(crate) fn score(&self, forest: &Forest, block: &Block) -> Vec<f64> {
        let outputs = forest.base.len();
        let mut scores = forest.base.repeat(block.rows);
        if block.rows < FEW_ROWS {
            for (row, scores) in scores.chunks_mut(outputs).enumerate() {
                self.walk(forest, block, row, scores);
            }
            return scores;
        }
        let mut sieve = Sieve::default();
        let mut expanded = Vec::new();
        for (tile, scores) in scores.chunks_mut(TILE_ROWS * outputs).enumerate() {
            let rows = tile * TILE_ROWS..tile * TILE_ROWS + scores.len() / outputs;
            let values = self.tile(block, rows.clone(), &mut expanded);
            for (number, (tree, tests)) in forest.trees.iter().zip(&self.tests).enumerate() {
                let mut sums = Sums {
                    scores: &mut scores[number % outputs..],
                    stride: outputs,
                    single_precision: forest.single_precision,
                };
                sieve.sift(tree, tests, &values, rows.len(), &mut sums);
            }
        }
        scores
    }

    fn walk(&self, forest: &Forest, block: &Block, row: usize, scores: &mut [f64]) {
        for (number, (tree, tests)) in forest.trees.iter().zip(&self.tests).enumerate() {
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

impl Test {
    fn new(source: usize, rule: &Rule) -> Self {
        let (threshold, nulls_left, levels) = match *rule {
            Rule::AtMost {
                threshold,
                nulls_left,
            } => (threshold, nulls_left, Vec::new()),
            Rule::Present => (f64::INFINITY, false, Vec::new()),
            Rule::Levels(ref codes) => (0.0, false, [bitset(codes), vec![0]].concat()),
            Rule::Bands { nulls_left, .. } => (0.0, nulls_left, Vec::new()),
        };
        let bounds = match rule {
            Rule::Bands { bounds, .. } => Some(bounds[..].into()),
            Rule::AtMost { .. } | Rule::Present | Rule::Levels(_) => None,
        };
        Self {
            source,
            threshold,
            narrow_threshold: floor_to_f32(threshold),
            nulls_left,
            levels,
            bounds,
        }
    }

    #[inline(always)]
    fn sends_left(&self, value: f64) -> bool {
        match &self.bounds {
            None => value <= self.threshold || (self.nulls_left && value.is_nan()),
            Some(_) if value.is_nan() => self.nulls_left,
            Some(bounds) => bounds.partition_point(|&bound| bound < value) % 2 == 0,
        }
    }

    #[inline(always)]
    fn has_level(&self, code: u32) -> bool {
        self.levels[(code as usize / 32).min(self.levels.len() - 1)] >> (code % 32) & 1 == 1
    }
}

impl Sums<'_> {
    #[inline(always)]
    fn add(&mut self, rows: &[u16], value: f64) {
        for &row in rows {
            self.scores[usize::from(row) * self.stride] += value;
        }
        if self.single_precision {
            for &row in rows {
                let score = &mut self.scores[usize::from(row) * self.stride];
                *score = to_single(*score);
            }
        }
    }
}

/// Sorted codes as words of bits, lowest first.
pub(super) fn bitset(codes: &[u32]) -> Vec<u32> {
    let mut words = vec![0; codes.last().map_or(1, |last| *last as usize / 32 + 1)];
    for &code in codes {
        words[code as usize / 32] |= 1 << (code % 32);
    }
    words
}

/// The rows of a tile, arranged so that those at one node are adjacent. Dividing a node reads its
/// places in one list and writes the same places in the other.
struct Sieve {
    lists: [[u16; TILE_ROWS]; 2],
    /// A node, its list and its places.
    pending: Vec<(Child, usize, Range<usize>)>,
}

impl Default for Sieve {
    fn default() -> Self {
        Self {
            lists: [[0; TILE_ROWS]; 2],
            pending: Vec::new(),
        }
    }
}

impl Sieve {
    fn sift(
        &mut self,
        tree: &Tree,
        tests: &[Test],
        values: &[Values],
        rows: usize,
        sums: &mut Sums<'_>,
    ) {
        for (row, index) in self.lists[0].iter_mut().zip(0..) {
            *row = index;
        }
        self.pending.push((tree.root(), 0, 0..rows));
        while let Some((at, list, places)) = self.pending.pop() {
            let (from, to) = match (list, &mut self.lists) {
                (0, [from, to]) | (_, [to, from]) => {
                    (&from[places.clone()], &mut to[places.clone()])
                }
            };
            if let Some(leaf) = at.as_leaf() {
                sums.add(from, tree.leaves[leaf].value);
                continue;
            }
            let split = &tree.splits[at.0 as usize];
            let test = &tests[at.0 as usize];
            let wide = test.threshold;
            let narrow = test.narrow_threshold;
            // Every comparison with NaN is false, so nulls join the side that is not asked about.
            let passed = match (&values[test.source], test.nulls_left) {
                (Values::F32(x), flip) if test.bounds.is_some() => {
                    divide(from, to, |row| test.sends_left(x[row].into()) != flip)
                }
                (Values::F64(x), flip) if test.bounds.is_some() => {
                    divide(from, to, |row| test.sends_left(x[row]) != flip)
                }
                (Values::F32(x), false) => divide(from, to, |row| x[row] <= narrow),
                (Values::F32(x), true) => divide(from, to, |row| x[row] > narrow),
                (Values::F64(x), false) => divide(from, to, |row| x[row] <= wide),
                (Values::F64(x), true) => divide(from, to, |row| x[row] > wide),
                (Values::Codes(x), _) => divide(from, to, |row| test.has_level(x[row])),
            };
            let mut children = [split.left, split.right];
            if test.nulls_left {
                children.reverse();
            }
            let middle = places.start + passed;
            if places.start < middle {
                self.pending
                    .push((children[0], 1 - list, places.start..middle));
            }
            if middle < places.end {
                self.pending
                    .push((children[1], 1 - list, middle..places.end));
            }
        }
    }
}

/// Copies the rows that pass to the front of `to` and the others to its back, and counts the first.
#[inline(always)]
fn divide(from: &[u16], to: &mut [u16], passes: impl Fn(usize) -> bool) -> usize {
    let mut front = 0;
    for (remaining, &row) in (0..from.len()).rev().zip(from) {
        // The row is written to both ends. The wrong copy is overwritten later.
        (to[front], to[front + remaining]) = (row, row);
        front += usize::from(passes(usize::from(row)));
    }
    front
}
