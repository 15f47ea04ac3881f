//! Applies trees to raw values. Every way adds the trees in order, as training does.
//!
//! Walking a row down a tree mispredicts a branch at about every other node. So rows go side by side
//! in `lanes`, or through a `sieve` if the trees are too large for that. A lone row takes a `walk`
//! down many trees side by side.

mod lanes;
mod nodes;
mod planes;
mod sieve;
mod values;
mod walk;

use std::{collections::BTreeSet, iter::empty, ops::Range, sync::OnceLock};

pub(super) use self::nodes::bitset;
use self::{
    lanes::Program,
    nodes::Nodes,
    sieve::{Sieve, Sums},
    values::{TILE_ROWS, Values},
    walk::Probe,
};
use super::{Forest, Split};
use crate::{
    Cell, InputKind, Inputs, Simd,
    block::{Block, Column, NO_LEVEL},
    input::FeatureMap,
};

/// Below this many rows, walking them one by one is fastest.
const FEW_ROWS: usize = 6;

/// What is worked out once about a forest to apply it quickly.
#[derive(Clone, Debug, Default)]
pub(crate) struct ForestScorer {
    /// The input and slot of each feature that some tree tests, in order.
    tested: Vec<(usize, usize)>,
    /// Their numbers.
    features: Vec<u32>,
    /// Made on first use, like the program.
    nodes: OnceLock<Nodes>,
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
        if block.rows < FEW_ROWS {
            let rows = (0..block.rows).map(|row| self.score_alone(forest, block, row));
            return rows.flatten().collect();
        }
        let compile = || Program::new(forest, |split| self.source_of(split));
        let program = self.program.get_or_init(compile);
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

    fn nodes(&self, forest: &Forest) -> &Nodes {
        let lay_out = || Nodes::new(forest, |split| self.source_of(split));
        self.nodes.get_or_init(lay_out)
    }

    fn sift(&self, forest: &Forest, values: &[Values<'_>], scores: &mut [f64]) {
        let outputs = forest.base.len();
        let rows = scores.len() / outputs;
        let nodes = self.nodes(forest);
        let mut sieve = Sieve::default();
        for (number, &root) in nodes.roots.iter().enumerate() {
            let mut sums = Sums {
                scores: &mut scores[number % outputs..],
                stride: outputs,
                single_precision: forest.single_precision,
            };
            sieve.sift(nodes, root, values, rows, &mut sums);
        }
    }

    /// The raw scores of a lone row, whose value of each input `cell` gives.
    pub(crate) fn score_row<'a>(
        &self,
        forest: &Forest,
        inputs: &Inputs,
        cell: impl Fn(usize) -> Cell<'a>,
    ) -> Vec<f64> {
        let mut probes = Vec::with_capacity(self.tested.len());
        for tested in self.by_input() {
            let input = tested[0].0;
            match cell(input) {
                Cell::Number(number) => probes.push(Probe::number(number)),
                Cell::Level(level) => {
                    let code = inputs.codes(input).get(level);
                    probes.push(Probe::level(*code.unwrap_or(&NO_LEVEL)));
                }
                Cell::Sparse { slots, values } => {
                    let slots = slots.iter().map(|&slot| slot as usize);
                    probe_slots(tested, slots.zip(values.iter().copied()), &mut probes);
                }
                Cell::Null => match inputs[input].kind {
                    InputKind::Number => probes.push(Probe::number(f64::NAN)),
                    InputKind::Category { .. } => probes.push(Probe::level(NO_LEVEL)),
                    InputKind::Sparse { .. } => probe_slots(tested, empty(), &mut probes),
                },
            }
        }
        self.walk(forest, &probes)
    }

    /// The same for one of a block's rows.
    fn score_alone(&self, forest: &Forest, block: &Block, row: usize) -> Vec<f64> {
        let mut probes = Vec::with_capacity(self.tested.len());
        for tested in self.by_input() {
            match &block.columns[tested[0].0] {
                Column::Codes(codes) => probes.push(Probe::level(codes[row])),
                Column::Sparse(sparse) => probe_slots(tested, sparse.row(row), &mut probes),
                numbers => probes.push(Probe::number(numbers.number(row, 0))),
            }
        }
        self.walk(forest, &probes)
    }

    fn walk(&self, forest: &Forest, row: &[Probe]) -> Vec<f64> {
        let mut scores = forest.base.clone();
        walk::add_trees(
            self.nodes(forest),
            row,
            &mut scores,
            forest.single_precision,
        );
        scores
    }

    /// The tested features of each input that has any.
    fn by_input(&self) -> impl Iterator<Item = &[(usize, usize)]> {
        self.tested.chunk_by(|a, b| a.0 == b.0)
    }

    /// The tested features of some rows. Sparse ones are written out in full, into `expanded`.
    fn tile<'a>(
        &self,
        block: &'a Block,
        rows: Range<usize>,
        expanded: &'a mut Vec<f32>,
    ) -> Vec<Values<'a>> {
        expanded.clear();
        for slots in self.by_input() {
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

/// Adds a probe for each of a sparse input's `tested` features, given a row's slots and values.
fn probe_slots(
    tested: &[(usize, usize)],
    entries: impl Iterator<Item = (usize, f32)>,
    probes: &mut Vec<Probe>,
) {
    let start = probes.len();
    probes.resize(start + tested.len(), Probe::number(0.0));
    for (slot, value) in entries {
        if let Ok(at) = tested.binary_search_by_key(&slot, |tested| tested.1) {
            probes[start + at] = Probe::number(value.into());
        }
    }
}
