//! A forest as one array of small nodes that all ask their question in the same way.

use std::ops::RangeInclusive;

use crate::{
    gbdt::{Child, Forest, Rule, Split, Tree},
    math::floor_to_f32,
};

/// The first words of [`Nodes::turns`]. A number's code is 1 if it is null, and otherwise 0.
const NULLS_STAY: u32 = 0;
const NULLS_TURN: u32 = 1;

/// Splits and leaves are numbered through the whole forest.
#[derive(Clone, Debug)]
pub(super) struct Nodes {
    pub roots: Vec<Child>,
    pub splits: Vec<Node>,
    pub leaves: Vec<f64>,
    /// For each node, a bit for each code that turns.
    turns: Vec<u32>,
}

/// A row *turns* if its number is above the threshold, or if the bit for its code is set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub threshold: f64,
    /// The same for numbers in single precision.
    pub narrow_threshold: f32,
    /// The index of its feature among those that the forest tests.
    pub source: u32,
    /// Where its bits start.
    first_word: u32,
    /// This code's bit stands for all later ones.
    last_code: u32,
    /// For the rows that stay, and for those that turn.
    pub next: [Child; 2],
}

impl Nodes {
    /// `source_of` gives a split's place among the tested features.
    pub(super) fn new(forest: &Forest, source_of: impl Fn(&Split) -> usize) -> Self {
        let mut nodes = Self {
            roots: Vec::new(),
            splits: Vec::new(),
            leaves: Vec::new(),
            turns: vec![0b00, 0b10],
        };
        for tree in &forest.trees {
            nodes.add_tree(tree, &source_of);
        }
        nodes
    }

    #[inline(always)]
    pub(super) fn turns_code(&self, node: &Node, code: u32) -> bool {
        let code = code.min(node.last_code);
        self.turns[(node.first_word + code / 32) as usize] >> (code % 32) & 1 == 1
    }

    /// Adds children before their parents, so that each knows where its own are.
    fn add_tree(&mut self, tree: &Tree, source_of: impl Fn(&Split) -> usize) {
        let first_leaf = self.leaves.len();
        self.leaves
            .extend(tree.leaves.iter().map(|leaf| leaf.value));
        let mut added = vec![Child::leaf(0); tree.splits.len()];
        let renumbered = |added: &[Child], child: Child| match child.as_leaf() {
            Some(leaf) => Child::leaf(first_leaf + leaf),
            None => added[child.0 as usize],
        };
        for (index, split) in tree.splits.iter().enumerate().rev() {
            let sides = [split.left, split.right].map(|child| renumbered(&added, child));
            added[index] = self.add_split(source_of(split), &split.rule, sides);
        }
        self.roots.push(renumbered(&added, tree.root()));
    }

    fn add_split(&mut self, source: usize, rule: &Rule, [left, right]: [Child; 2]) -> Child {
        let node = match rule {
            Rule::AtMost {
                threshold,
                nulls_left,
            } => Node::above(source, *threshold, !nulls_left, [left, right]),
            Rule::Present => Node::if_null(source, [left, right]),
            Rule::Levels(codes) => {
                let first_word = self.turns.len() as u32;
                let words = bitset(codes);
                self.turns.extend(&words);
                self.turns.push(0);
                Node {
                    first_word,
                    last_code: 32 * words.len() as u32,
                    ..Node::if_null(source, [right, left])
                }
            }
            Rule::Bands { bounds, nulls_left } => {
                let numbers = self.add_bands(source, bounds, 0..=bounds.len(), [left, right]);
                let nulls = if *nulls_left { left } else { right };
                Node::if_null(source, [numbers, nulls])
            }
        };
        self.push(node)
    }

    /// A binary search for a number's band, which is one of `bands`. They go to alternate `sides`.
    fn add_bands(
        &mut self,
        source: usize,
        bounds: &[f64],
        bands: RangeInclusive<usize>,
        sides: [Child; 2],
    ) -> Child {
        let (first, last) = bands.into_inner();
        if first == last {
            return sides[first % 2];
        }
        let middle = first.midpoint(last);
        let halves = [first..=middle, middle + 1..=last];
        let next = halves.map(|half| self.add_bands(source, bounds, half, sides));
        self.push(Node::above(source, bounds[middle], false, next))
    }

    fn push(&mut self, node: Node) -> Child {
        self.splits.push(node);
        Child::split(self.splits.len() - 1)
    }
}

impl Node {
    fn above(source: usize, threshold: f64, nulls_turn: bool, next: [Child; 2]) -> Self {
        Self {
            threshold,
            narrow_threshold: floor_to_f32(threshold),
            source: source as u32,
            first_word: if nulls_turn { NULLS_TURN } else { NULLS_STAY },
            last_code: 1,
            next,
        }
    }

    fn if_null(source: usize, next: [Child; 2]) -> Self {
        Self::above(source, f64::INFINITY, true, next)
    }

    /// For a node that tests numbers.
    pub(super) fn turns_nulls(&self) -> bool {
        self.first_word == NULLS_TURN
    }
}

/// Sorted codes as words of bits, lowest first.
pub(crate) fn bitset(codes: &[u32]) -> Vec<u32> {
    let mut words = vec![0; codes.last().map_or(1, |last| *last as usize / 32 + 1)];
    for &code in codes {
        words[code as usize / 32] |= 1 << (code % 32);
    }
    words
}
