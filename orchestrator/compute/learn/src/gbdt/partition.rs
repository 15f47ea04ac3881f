//! Sends rows left or right, and so down a tree to its leaves.

use std::iter::zip;

use rayon::prelude::*;

use super::{
    Tree,
    layout::{Layout, Storage},
    matrix::{Copied, Matrix},
    rows::{ByteSet, Rows, select},
};
use crate::{Simd, simd::prefetch};

/// Rows that one task divides.
const TASK_ROWS: usize = 1 << 14;
/// Rows whose scores stay in the first-level cache while every leaf adds to them.
const SCORED_ROWS: usize = 1 << 12;

/// A split in terms of bins.
#[derive(PartialEq)]
pub(super) struct Fork {
    /// An index into the layout's features.
    pub feature: usize,
    /// From [`Cut::sides`](super::split::Cut::sides).
    pub sides: Vec<u8>,
}

/// A new tree, with the rows that it divided.
pub(super) struct Grown {
    pub tree: Tree,
    /// By split.
    pub forks: Vec<Fork>,
    /// By leaf, those of this rank.
    pub rows: Vec<Rows>,
}

#[derive(Clone, Copy)]
pub(super) struct Router<'a> {
    pub layout: &'a Layout,
    pub matrix: &'a Matrix,
    pub simd: Simd,
}

impl Fork {
    fn sides_by_byte(&self) -> &[u8; 256] {
        self.sides.first_chunk().expect("sides are padded")
    }
}

impl Router<'_> {
    /// The rows that go left, and the others.
    pub(super) fn divide(&self, fork: &Fork, rows: Rows) -> [Rows; 2] {
        match (rows, self.matrix.column(fork.feature)) {
            (Rows::Marked(marks), Some(Copied::Narrow(bins))) => {
                marks.divide(self.simd, bins, &ByteSet::new(fork.sides_by_byte()))
            }
            (rows, _) => {
                let rows = rows.into_list(self.simd);
                self.divide_list(fork, &rows).map(Rows::Listed)
            }
        }
    }

    fn divide_list(&self, fork: &Fork, rows: &[u32]) -> [Vec<u32>; 2] {
        let mut marks = vec![0; rows.len().div_ceil(8)];
        let with_room = |left: usize| [vec![0; left], vec![0; rows.len() - left]];
        if rows.len() <= TASK_ROWS {
            let [mut left, mut right] = with_room(self.mark(fork, rows, &mut marks));
            scatter(self.simd, rows, &marks, &mut left, &mut right);
            return [left, right];
        }
        let runs = rows.par_chunks(TASK_ROWS);
        let tasks = runs.clone().zip(marks.par_chunks_mut(TASK_ROWS / 8));
        let counts = tasks.map(|(rows, marks)| self.mark(fork, rows, marks));
        let counts: Vec<usize> = counts.collect();
        let mut sides = with_room(counts.iter().sum());
        let [mut left_out, mut right_out] = sides.each_mut().map(Vec::as_mut_slice);
        let mut outs = Vec::new();
        for (rows, count) in rows.chunks(TASK_ROWS).zip(counts) {
            let left = left_out.split_off_mut(..count);
            let right = right_out.split_off_mut(..rows.len() - count);
            outs.push(left.zip(right).expect("the counts add up"));
        }
        let tasks = (runs, marks.par_chunks(TASK_ROWS / 8), outs).into_par_iter();
        tasks.for_each(|(rows, marks, (left, right))| scatter(self.simd, rows, marks, left, right));
        sides
    }

    /// Adds a tree's values to the scores of `rows`.
    pub(super) fn add_tree(&self, tree: &Tree, forks: &[Fork], rows: &Rows, scores: &mut [f64]) {
        let tasks = scores.par_chunks_mut(TASK_ROWS).enumerate();
        tasks.for_each(|(task, scores)| {
            let range = task * TASK_ROWS..task * TASK_ROWS + scores.len();
            let mut leaves = vec![Rows::default(); tree.leaves.len()];
            let mut pending = vec![(tree.root(), rows.within(&range).to_rows(self.simd))];
            while let Some((at, rows)) = pending.pop() {
                if let Some(leaf) = at.as_leaf() {
                    leaves[leaf] = rows;
                } else if rows.len() > 0 {
                    let split = &tree.splits[at.0 as usize];
                    let sides = self.divide(&forks[at.0 as usize], rows);
                    pending.extend(zip(split.children(), sides));
                }
            }
            add_leaves_from(self.simd, tree, &leaves, range.start, scores);
        });
    }

    /// Sets a bit for each row that goes left, and counts them.
    fn mark(&self, fork: &Fork, rows: &[u32], marks: &mut [u8]) -> usize {
        let feature = &self.layout.features[fork.feature];
        let sides = &fork.sides[..];
        let byte_sides = fork.sides_by_byte();
        self.simd.run(
            #[inline(always)]
            || match (self.matrix.column(fork.feature), feature.storage) {
                _ if rows.is_empty() => 0,
                (Some(Copied::Narrow(bins)), _) => {
                    let bins = &bins[..];
                    mark_with(rows, marks, |_| {}, |row| byte_sides[bins[row] as usize])
                }
                (Some(Copied::Wide(bins)), _) => {
                    mark_with(rows, marks, |_| {}, |row| sides[usize::from(bins[row])])
                }
                (None, Storage::Dense(digit)) => {
                    let codes = &self.matrix.planes[digit.plane].codes[digit.column..];
                    let stride = self.matrix.planes[digit.plane].stride;
                    let side = |row: usize| byte_sides[usize::from(digit.of(codes[row * stride]))];
                    mark_with(rows, marks, |row| prefetch(codes, row * stride), side)
                }
                (None, Storage::Sparse { .. }) => {
                    let sparse = &self.matrix.sparse;
                    let base = self.layout.sparse_cells().start;
                    let fetch = |row: usize| prefetch(&sparse.cells, sparse.offsets[row]);
                    let side = |row: usize| sides[self.matrix.bin(feature, base, row)];
                    mark_with(rows, marks, fetch, side)
                }
            },
        )
    }
}

/// Adds the value of each of a tree's leaves to the scores of the rows that it has.
pub(super) fn add_leaves(simd: Simd, tree: &Tree, leaves: &[Rows], scores: &mut [f64]) {
    let task_rows = TASK_ROWS.max(tile_rows(leaves));
    let tasks = scores.par_chunks_mut(task_rows).enumerate();
    tasks.for_each(|(task, scores)| add_leaves_from(simd, tree, leaves, task * task_rows, scores));
}

/// The first of `scores` is that of row `start`.
fn add_leaves_from(simd: Simd, tree: &Tree, leaves: &[Rows], start: usize, scores: &mut [f64]) {
    let tile_rows = tile_rows(leaves);
    for (start, scores) in zip((start..).step_by(tile_rows), scores.chunks_mut(tile_rows)) {
        for (rows, leaf) in zip(leaves, &tree.leaves) {
            let rows = rows.within(&(start..start + scores.len()));
            simd.run(
                #[inline(always)]
                || rows.add(leaf.value, start, scores),
            );
        }
    }
}

/// Enough that finding each leaf's part of them costs little.
fn tile_rows(leaves: &[Rows]) -> usize {
    SCORED_ROWS.max(128 * leaves.len())
}

#[inline(always)]
fn mark_with(
    rows: &[u32],
    marks: &mut [u8],
    fetch: impl Fn(usize),
    side: impl Fn(usize) -> u8,
) -> usize {
    let (groups, rest) = rows.as_chunks::<8>();
    for (index, (mark, group)) in marks.iter_mut().zip(groups).enumerate() {
        if let Some(ahead) = groups.get(index + 4) {
            ahead.iter().for_each(|&row| fetch(row as usize));
        }
        *mark = mark_of(group, &side);
    }
    if let Some(last) = marks.get_mut(groups.len()) {
        *last = mark_of(rest, &side);
    }
    marks.iter().map(|mark| mark.count_ones() as usize).sum()
}

#[inline(always)]
fn mark_of(rows: &[u32], side: &impl Fn(usize) -> u8) -> u8 {
    let mut mark: u8 = 0;
    for &row in rows.iter().rev() {
        mark = mark.wrapping_add(mark).wrapping_add(side(row as usize));
    }
    mark
}

fn scatter(simd: Simd, rows: &[u32], marks: &[u8], left: &mut [u32], right: &mut [u32]) {
    select(simd, rows, marks, 0, left);
    select(simd, rows, marks, u8::MAX, right);
}
