//! Scores many rows side by side, with no branch on the data.
//!
//! Each row has a byte for the leaf that it is heading for, which starts as the one that it would
//! reach if no question held. Every split of the tree is then tried in turn, parents first, on all
//! rows at once. It redirects those that are heading for its own such leaf, and so are at it.

use std::iter::zip;

use super::{
    planes::{Plane, Planes, Question},
    values::Values,
};
use crate::{
    gbdt::{Child, Forest, Rule, Split, Tree},
    math::to_single,
};

/// The rows that are scored together: one vector of bytes, or as many as stay in the registers.
const FEW_LANES: usize = 32;
const MANY_LANES: usize = 128;
/// A leaf's number is a byte.
const MAX_LEAVES: usize = 256;
/// With more moves than this for each tree, sifting is faster.
const MAX_MOVES: usize = 500;

#[derive(Clone, Debug)]
pub(super) struct Program {
    planes: Planes,
    trees: Vec<TreeProgram>,
    /// Tree after tree.
    moves: Vec<Move>,
    /// The leaves' values, tree after tree, and then padding so that any byte is an index.
    values: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
struct TreeProgram {
    moves: u32,
    leaves: u16,
    first_leaf: u8,
}

/// Rows that are heading for one leaf head for another if the question holds.
#[derive(Clone, Copy, Debug)]
struct Move {
    question: Question,
    from: u8,
    to: u8,
}

impl Program {
    /// `None` for a forest that this does not suit. `source_of` gives a split's place among the values.
    pub(super) fn new(forest: &Forest, source_of: impl Fn(&Split) -> usize) -> Option<Self> {
        let splits = forest.trees.iter().flat_map(|tree| &tree.splits);
        if !forest.trees.iter().all(is_suited) {
            return None;
        }
        let mut program = Self {
            planes: Planes::new(splits.map(|split| (source_of(split), &split.rule))),
            trees: Vec::new(),
            moves: Vec::new(),
            values: Vec::new(),
        };
        for tree in &forest.trees {
            program.add(tree, &source_of);
        }
        program.values.extend([0.0; MAX_LEAVES]);
        (program.moves.len() <= MAX_MOVES * forest.trees.len()).then_some(program)
    }

    fn add(&mut self, tree: &Tree, source_of: impl Fn(&Split) -> usize) {
        // By split, the leaf that is reached from it if no question holds.
        let mut usual_leaves = vec![0; tree.splits.len()];
        let usual_leaf = |leaves: &[u8], child: Child| match child.as_leaf() {
            Some(leaf) => leaf as u8,
            None => leaves[child.0 as usize],
        };
        for (index, split) in tree.splits.iter().enumerate().rev() {
            usual_leaves[index] = usual_leaf(&usual_leaves, sides(split)[0]);
        }
        let start = self.moves.len();
        let mut questions = Vec::new();
        for split in &tree.splits {
            let [from, to] = sides(split).map(|child| usual_leaf(&usual_leaves, child));
            self.planes
                .ask(source_of(split), &split.rule, &mut questions);
            let moves = questions
                .drain(..)
                .map(|question| Move { question, from, to });
            self.moves.extend(moves);
        }
        self.trees.push(TreeProgram {
            moves: (self.moves.len() - start) as u32,
            leaves: tree.leaves.len() as u16,
            first_leaf: usual_leaf(&usual_leaves, tree.root()),
        });
        self.values
            .extend(tree.leaves.iter().map(|leaf| leaf.value));
    }

    /// Writes the scores of a tile's rows, row after row.
    #[inline(always)]
    pub(super) fn score(&self, forest: &Forest, values: &[Values<'_>], scores: &mut [f64]) {
        if scores.len() / forest.base.len() <= FEW_LANES {
            self.score_in::<FEW_LANES>(forest, values, scores);
        } else {
            self.score_in::<MANY_LANES>(forest, values, scores);
        }
    }

    #[inline(always)]
    fn score_in<const LANES: usize>(
        &self,
        forest: &Forest,
        values: &[Values<'_>],
        scores: &mut [f64],
    ) {
        let mut planes = vec![[0; LANES]; self.planes.len()];
        let outputs = forest.base.len();
        let mut sums = vec![[0.0; LANES]; outputs];
        for (run, scores) in scores.chunks_mut(LANES * outputs).enumerate() {
            let rows = run * LANES..run * LANES + scores.len() / outputs;
            self.planes.fill(values, rows.clone(), &mut planes);
            zip(&mut sums, &forest.base).for_each(|(sums, &base)| sums.fill(base));
            self.add_trees(&planes, &mut sums, rows.len(), forest.single_precision);
            for (lane, scores) in scores.chunks_mut(outputs).enumerate() {
                zip(scores, &sums).for_each(|(score, sums)| *score = sums[lane]);
            }
        }
    }

    #[inline(always)]
    fn add_trees<const LANES: usize>(
        &self,
        planes: &[Plane<LANES>],
        sums: &mut [[f64; LANES]],
        rows: usize,
        single_precision: bool,
    ) {
        let mut moves = &self.moves[..];
        let mut values = &self.values[..];
        for round in self.trees.chunks(sums.len()) {
            for (tree, sums) in zip(round, &mut *sums) {
                let own;
                (own, moves) = moves.split_at(tree.moves as usize);
                let leaves = find_leaves(tree.first_leaf, own, planes);
                let by_leaf: &[f64; MAX_LEAVES] = values.first_chunk().expect("they are padded");
                let sums = &mut sums[..rows];
                for (sum, &leaf) in zip(&mut *sums, &leaves) {
                    *sum += by_leaf[usize::from(leaf)];
                }
                if single_precision {
                    sums.iter_mut().for_each(|sum| *sum = to_single(*sum));
                }
                values = &values[tree.leaves.into()..];
            }
        }
    }
}

#[inline(always)]
fn find_leaves<const LANES: usize>(
    first_leaf: u8,
    moves: &[Move],
    planes: &[Plane<LANES>],
) -> [u8; LANES] {
    let mut leaves = [first_leaf; LANES];
    for &Move { question, from, to } in moves {
        let Question { plane, mask, floor } = question;
        let plane = &planes[plane as usize];
        for lane in 0..LANES {
            let goes = (leaves[lane] == from) & (plane[lane] & mask > floor);
            leaves[lane] = if goes { to } else { leaves[lane] };
        }
    }
    leaves
}

/// The child for rows of which no question holds, and the other.
fn sides(split: &Split) -> [Child; 2] {
    match split.rule {
        Rule::Levels(_) => [split.right, split.left],
        _ => [split.left, split.right],
    }
}

/// A row's byte tells where it is only if no node has two parents, as one from a file could.
fn is_suited(tree: &Tree) -> bool {
    let has_bands = |split: &Split| matches!(split.rule, Rule::Bands { .. });
    if tree.leaves.len() > MAX_LEAVES || tree.splits.iter().any(has_bands) {
        return false;
    }
    let mut has_parent = [false; 2 * MAX_LEAVES];
    let mut children = tree
        .splits
        .iter()
        .flat_map(|split| [split.left, split.right]);
    children.all(|child| {
        let place = child.0 + MAX_LEAVES as i32;
        !std::mem::replace(&mut has_parent[place as usize], true)
    })
}
