//! Takes one row down many trees at once, a level at a time, with no branch on the data.
//!
//! Each step down a tree waits for the one before it, but the steps in different trees overlap.

use std::iter::zip;

use super::nodes::Nodes;
use crate::{gbdt::Child, math::to_single};

/// The trees that are walked together. A tree's place among them is a byte.
const TREES: usize = 256;

/// One row's value of a tested feature.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    number: f64,
    code: u32,
}

impl Probe {
    /// NaN is null.
    #[inline]
    pub(super) fn number(number: f64) -> Self {
        let code = number.is_nan().into();
        Self { number, code }
    }

    #[inline]
    pub(super) fn level(code: u32) -> Self {
        Self { number: 0.0, code }
    }
}

/// Adds every tree to the scores of a row, which has a probe for each tested feature.
pub(super) fn add_trees(nodes: &Nodes, row: &[Probe], scores: &mut [f64], single_precision: bool) {
    let mut output = 0;
    for roots in nodes.roots.chunks(TREES) {
        for leaf in &find_leaves(nodes, roots, row)[..roots.len()] {
            let sum = scores[output] + nodes.leaves[!leaf.0 as usize];
            scores[output] = if single_precision {
                to_single(sum)
            } else {
                sum
            };
            output = if output + 1 == scores.len() {
                0
            } else {
                output + 1
            };
        }
    }
}

fn find_leaves(nodes: &Nodes, roots: &[Child], row: &[Probe]) -> [Child; TREES] {
    let mut places = [Child::leaf(0); TREES];
    // The first `count` are the trees in which the row is at a split. Every tree is written after
    // them, and is kept by counting it.
    let mut unfinished = [0; TREES];
    let mut count = 0;
    for (tree, &root) in zip(0..=u8::MAX, roots) {
        places[usize::from(tree)] = root;
        unfinished[count % TREES] = tree;
        count += usize::from(root.as_leaf().is_none());
    }
    while count > 0 {
        for index in 0..std::mem::take(&mut count) {
            let tree = unfinished[index % TREES];
            let place = &mut places[usize::from(tree)];
            let node = &nodes.splits[place.0 as usize];
            let probe = row[node.source as usize];
            let turns = (probe.number > node.threshold) | nodes.turns_code(node, probe.code);
            *place = node.next[usize::from(turns)];
            unfinished[count % TREES] = tree;
            count += usize::from(place.as_leaf().is_none());
        }
    }
    places
}
