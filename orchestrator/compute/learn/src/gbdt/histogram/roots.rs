//! Builds the root histograms of several classes' trees together.
//!
//! They have the same rows, so one vector addition serves them all.

use std::iter::zip;

use super::{
    Builder, PACKED, fill_usual_bins,
    packed::{self, PackedColumn},
};
use crate::{
    gbdt::{
        matrix::Plane,
        quantize::{PACKED_ROWS, Sums},
        rows::{Rows, TILE_ROWS},
    },
    simd::prefetch,
};

/// How many are built at once.
pub(in crate::gbdt) const TOGETHER: usize = 4;
/// Columns added in one sweep. Their cells fill the first-level cache.
const GROUP_COLUMNS: usize = 4;
/// Enough to pay for bringing a group's cells there.
const SWEEP_ROWS: usize = 4 * TILE_ROWS;
const PREFETCH_ROWS: usize = 16;

/// A packed value or cell of each class.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Lanes([u64; TOGETHER]);

type Column = [Lanes; 256 + 2];

/// A histogram of `rows` for each of some builders, on one thread. They differ only in their gradients,
/// none of which is heavy.
pub(in crate::gbdt) fn build_together(
    builders: &[Builder<'_>],
    rows: &Rows,
    histograms: &mut [Vec<Sums>],
) {
    let Builder {
        layout,
        matrix,
        simd,
        ..
    } = builders[0];
    let parts =
        zip(builders, &mut *histograms).map(|(builder, histogram)| builder.parts(histogram));
    let parts = Vec::from_iter(parts);
    let list = rows.clone().into_list(simd);
    for (index, (plane, described)) in zip(&matrix.planes, &layout.planes).enumerate() {
        let width = described.codes.len().next_multiple_of(GROUP_COLUMNS);
        let mut columns = vec![[Lanes::default(); _]; width];
        for rows in list.chunks(PACKED_ROWS) {
            for rows in rows.chunks(SWEEP_ROWS) {
                let values = gather(builders, rows);
                simd.run(
                    #[inline(always)]
                    || add_rows(plane, rows, &values, &mut columns),
                );
            }
            for (lane, parts) in parts.iter().enumerate() {
                PACKED.with_borrow_mut(|own| {
                    let codes = &described.codes;
                    take_lane(&mut columns, codes, lane, packed::columns(own));
                    builders[lane].drain(index, own, &parts[index]);
                });
            }
        }
    }
    let sparse = layout.planes.len();
    if !layout.sparse_features().is_empty() {
        for (builder, parts) in zip(builders, parts) {
            builder.add_run(sparse, rows.whole(), &parts[sparse]);
        }
        for (builder, histogram) in zip(builders, histograms) {
            let total = builder.quantized.total(simd, rows);
            fill_usual_bins(&layout.features, total, histogram);
        }
    }
}

fn gather(builders: &[Builder<'_>], rows: &[u32]) -> Vec<Lanes> {
    let mut values = vec![Lanes::default(); rows.len()];
    let mut own = [0; TILE_ROWS];
    for (rows, values) in zip(rows.chunks(TILE_ROWS), values.chunks_mut(TILE_ROWS)) {
        for (lane, builder) in builders.iter().enumerate() {
            builder.gather(rows, &mut own);
            zip(&mut *values, &own).for_each(|(value, &own)| value.0[lane] = own);
        }
    }
    values
}

#[inline(always)]
fn add_rows(plane: &Plane, rows: &[u32], values: &[Lanes], columns: &mut [Column]) {
    let (groups, _) = columns.as_chunks_mut::<GROUP_COLUMNS>();
    for (index, columns) in groups.iter_mut().enumerate() {
        let codes = &plane.codes[index * GROUP_COLUMNS..];
        for (place, (&row, &value)) in zip(rows, values).enumerate() {
            if let Some(&ahead) = rows.get(place + PREFETCH_ROWS) {
                prefetch(codes, ahead as usize * plane.stride);
            }
            let word = codes[row as usize * plane.stride..].first_chunk();
            let word = u32::from_le_bytes(*word.expect("a row is whole words"));
            for (byte, column) in columns.iter_mut().enumerate() {
                let cell = &mut column[usize::from((word >> (8 * byte)) as u8)];
                cell.0 = std::array::from_fn(|lane| cell.0[lane].wrapping_add(value.0[lane]));
            }
        }
    }
}

fn take_lane(columns: &mut [Column], codes: &[usize], lane: usize, own: &mut [PackedColumn]) {
    for ((column, own), &codes) in zip(zip(columns, own), codes) {
        for (cell, own) in zip(&mut column[..codes], own) {
            *own = std::mem::take(&mut cell.0[lane]);
        }
    }
}
