//! Sends rows left or right. Rows keep their order, so that memory is always read upwards.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Tree,
    layout::{Layout, Storage},
    matrix::{Copied, Matrix},
};
use crate::{Simd, simd::prefetch};

/// Rows that one task divides; a multiple of 8.
const TASK_ROWS: usize = 1 << 14;

/// A split in terms of bins.
pub(super) struct Fork {
    /// An index into the layout's features.
    pub feature: usize,
    /// From [`Cut::sides`](super::split::Cut::sides).
    pub sides: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Router<'a> {
    pub layout: &'a Layout,
    pub matrix: &'a Matrix,
    pub simd: Simd,
}

impl Router<'_> {
    /// Copies the rows that go left and then the others into `out`, and returns how many go left.
    pub(super) fn divide(&self, fork: &Fork, rows: &[u32], out: &mut [u32]) -> usize {
        if rows.is_empty() {
            return 0;
        }
        let mut marks = vec![0; rows.len().div_ceil(8)];
        if rows.len() <= TASK_ROWS {
            let left = self.mark(fork, rows, &mut marks);
            let (left_out, right_out) = out.split_at_mut(left);
            scatter(self.simd, rows, &marks, left_out, right_out);
            return left;
        }
        let runs = rows.par_chunks(TASK_ROWS);
        let tasks = runs.clone().zip(marks.par_chunks_mut(TASK_ROWS / 8));
        let counts = tasks.map(|(rows, marks)| self.mark(fork, rows, marks));
        let counts: Vec<usize> = counts.collect();
        let left = counts.iter().sum();
        let (mut left_out, mut right_out) = out.split_at_mut(left);
        let mut outs = Vec::new();
        for (rows, count) in rows.chunks(TASK_ROWS).zip(counts) {
            let left = left_out.split_off_mut(..count);
            let right = right_out.split_off_mut(..rows.len() - count);
            outs.push(left.zip(right).expect("the counts add up"));
        }
        let tasks = (runs, marks.par_chunks(TASK_ROWS / 8), outs).into_par_iter();
        tasks.for_each(|(rows, marks, (left, right))| scatter(self.simd, rows, marks, left, right));
        left
    }

    /// Adds a tree's values to the scores of `rows`, which ascend; or of every row, if there is no
    /// list.
    pub(super) fn add_tree(
        &self,
        tree: &Tree,
        forks: &[Fork],
        rows: Option<&[u32]>,
        scores: &mut [f64],
    ) {
        let tasks = scores.par_chunks_mut(TASK_ROWS).enumerate();
        tasks.for_each(|(task, scores)| {
            let range = task * TASK_ROWS..task * TASK_ROWS + scores.len();
            let own: Vec<u32> = match rows {
                Some(rows) => within(rows, &range).to_vec(),
                None => range.clone().map(|row| row as u32).collect(),
            };
            let mut pending = vec![(tree.root(), 0, 0..own.len())];
            let mut buffers = Buffers([own.clone(), own]);
            while let Some((at, side, places)) = pending.pop() {
                if let Some(leaf) = at.as_leaf() {
                    let value = tree.leaves[leaf].value;
                    for &row in &buffers.0[side][places] {
                        scores[row as usize - range.start] += value;
                    }
                } else if !places.is_empty() {
                    let split = &tree.splits[at.0 as usize];
                    let [left, right] = buffers.divide(self, &forks[at.0 as usize], side, places);
                    pending.extend([(split.left, 1 - side, left), (split.right, 1 - side, right)]);
                }
            }
        });
    }

    /// Sets a bit for each row that goes left, and counts them.
    fn mark(&self, fork: &Fork, rows: &[u32], marks: &mut [u8]) -> usize {
        let feature = &self.layout.features[fork.feature];
        let sides = &fork.sides[..];
        let byte_sides: &[u8; 256] = sides.first_chunk().expect("sides are padded");
        self.simd.run(
            #[inline(always)]
            || match (self.matrix.column(fork.feature), feature.storage) {
                (Some(Copied::Narrow(bins)), _) => {
                    mark_with(rows, marks, |_| {}, |row| byte_sides[bins[row] as usize])
                }
                (Some(Copied::Wide(bins)), _) => {
                    mark_with(rows, marks, |_| {}, |row| sides[usize::from(bins[row])])
                }
                (None, Storage::Dense { plane, column }) => {
                    let bins = &self.matrix.planes[plane].bins[column..];
                    let stride = self.matrix.planes[plane].stride;
                    let side = |row: usize| byte_sides[usize::from(bins[row * stride])];
                    mark_with(rows, marks, |row| prefetch(bins, row * stride), side)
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

/// Two lists of rows. Dividing a node reads its places in one and writes the same places in the
/// other.
#[derive(Default)]
pub(super) struct Buffers(pub [Vec<u32>; 2]);

impl Buffers {
    /// Returns the places of the two children, which are in the list other than `side`.
    pub(super) fn divide(
        &mut self,
        router: &Router<'_>,
        fork: &Fork,
        side: usize,
        places: Range<usize>,
    ) -> [Range<usize>; 2] {
        let (from, to) = match (side, &mut self.0) {
            (0, [from, to]) | (_, [to, from]) => (&from[places.clone()], &mut to[places.clone()]),
        };
        let middle = places.start + router.divide(fork, from, to);
        [places.start..middle, middle..places.end]
    }
}

/// The part of an ascending list that lies in `range`.
pub(super) fn within<'a>(rows: &'a [u32], range: &Range<usize>) -> &'a [u32] {
    let place = |bound: usize| rows.partition_point(|&row| (row as usize) < bound);
    &rows[place(range.start)..place(range.end)]
}

#[inline(always)]
fn mark_with(
    rows: &[u32],
    marks: &mut [u8],
    fetch: impl Fn(usize),
    side: impl Fn(usize) -> u8,
) -> usize {
    let mark_of = |rows: &[u32]| {
        rows.iter().rev().fold(0, |mark: u8, &row| {
            mark.wrapping_add(mark).wrapping_add(side(row as usize))
        })
    };
    let (groups, rest) = rows.as_chunks::<8>();
    for (index, (mark, group)) in marks.iter_mut().zip(groups).enumerate() {
        if let Some(ahead) = groups.get(index + 4) {
            ahead.iter().for_each(|&row| fetch(row as usize));
        }
        *mark = mark_of(group);
    }
    if let Some(last) = marks.get_mut(groups.len()) {
        *last = mark_of(rest);
    }
    marks.iter().map(|mark| mark.count_ones() as usize).sum()
}

fn scatter(simd: Simd, rows: &[u32], marks: &[u8], left: &mut [u32], right: &mut [u32]) {
    for (flip, out) in [(0, left), (u8::MAX, right)] {
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx2() {
            // SAFETY: AVX2 and POPCNT have been detected.
            unsafe { select_avx2(rows, marks, flip, out) };
            continue;
        }
        let _ = simd;
        select(rows, marks, flip, out);
    }
}

/// Fills `out` with the rows whose marks, after `flip`, are set.
fn select(rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) {
    let mut filled = 0;
    for (rows, mark) in rows.chunks(8).zip(marks).filter(|(_, mark)| **mark != flip) {
        for (bit, &row) in rows.iter().enumerate() {
            let Some(place) = out.get_mut(filled) else {
                return;
            };
            *place = row;
            filled += usize::from((mark ^ flip) >> bit & 1);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn select_avx2(rows: &[u32], marks: &[u8], flip: u8, out: &mut [u32]) {
    use std::arch::x86_64::*;

    /// For each mark, the lanes whose bits are set, one to a byte.
    static LANES: [u64; 256] = {
        let mut lanes = [0; 256];
        let mut mark: usize = 1;
        while mark < 256 {
            lanes[mark] = lanes[mark & (mark - 1)] << 8 | mark.trailing_zeros() as u64;
            mark += 1;
        }
        lanes
    };
    let mut done = 0;
    let mut filled = 0;
    for (group, mark) in rows.as_chunks::<8>().0.iter().zip(marks) {
        let Some(places) = out[filled..].first_chunk_mut::<8>() else {
            break;
        };
        let lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(LANES[usize::from(mark ^ flip)] as i64));
        *places = bytemuck::cast(_mm256_permutevar8x32_epi32(bytemuck::cast(*group), lanes));
        filled += (mark ^ flip).count_ones() as usize;
        done += 1;
    }
    select(&rows[8 * done..], &marks[done..], flip, &mut out[filled..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_paths_keep_the_order_around_every_lane_boundary() {
        for (count, every) in
            (0..70u32).flat_map(|count| [1, 2, 3, 11, 100].map(|every| (count, every)))
        {
            let rows: Vec<u32> = (0..count).map(|row| row * 7 + 1).collect();
            let expected: (Vec<u32>, Vec<u32>) = rows.iter().partition(|&row| row % every == 0);
            let mut marks = vec![0; rows.len().div_ceil(8)];
            let left = mark_with(
                &rows,
                &mut marks,
                |_| {},
                |row| u8::from(row % every as usize == 0),
            );
            for simd in [Simd::detect(), Simd::PORTABLE] {
                let mut found = (vec![0; left], vec![0; rows.len() - left]);
                scatter(simd, &rows, &marks, &mut found.0, &mut found.1);
                assert_eq!(found, expected, "{count} rows, every {every}, {simd:?}");
            }
        }
    }
}
