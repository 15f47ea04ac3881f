//! Sifts rows down a tree as lists, which reads one column at a time and needs no branch on the data.

use std::ops::Range;

use super::{
    nodes::Nodes,
    values::{TILE_ROWS, Values},
};
use crate::{gbdt::Child, math::to_single};

/// The rows of a tile, arranged so that those at one node are adjacent. Dividing a node reads its
/// places in one list and writes the same places in the other.
pub(super) struct Sieve {
    lists: [[u16; TILE_ROWS]; 2],
    /// A node, its list and its places.
    pending: Vec<(Child, usize, Range<usize>)>,
}

/// Where one output's scores are, and how a leaf's value is added to one.
pub(super) struct Sums<'a> {
    pub scores: &'a mut [f64],
    pub stride: usize,
    pub single_precision: bool,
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
    pub(super) fn sift(
        &mut self,
        nodes: &Nodes,
        root: Child,
        values: &[Values],
        rows: usize,
        sums: &mut Sums<'_>,
    ) {
        for (row, index) in self.lists[0].iter_mut().zip(0..) {
            *row = index;
        }
        self.pending.push((root, 0, 0..rows));
        while let Some((at, list, places)) = self.pending.pop() {
            let (from, to) = match (list, &mut self.lists) {
                (0, [from, to]) | (_, [to, from]) => {
                    (&from[places.clone()], &mut to[places.clone()])
                }
            };
            if let Some(leaf) = at.as_leaf() {
                sums.add(from, nodes.leaves[leaf]);
                continue;
            }
            let node = &nodes.splits[at.0 as usize];
            let wide = node.threshold;
            let narrow = node.narrow_threshold;
            // Every comparison with NaN is false, so nulls join the side that is not asked about.
            let passed = match (&values[node.source as usize], node.turns_nulls()) {
                (Values::F32(x), true) => divide(from, to, |row| x[row] <= narrow),
                (Values::F32(x), false) => divide(from, to, |row| x[row] > narrow),
                (Values::F64(x), true) => divide(from, to, |row| x[row] <= wide),
                (Values::F64(x), false) => divide(from, to, |row| x[row] > wide),
                (Values::Codes(x), _) => divide(from, to, |row| nodes.turns_code(node, x[row])),
            };
            let mut children = node.next;
            if !node.turns_nulls() {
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
