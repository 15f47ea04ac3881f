//! The second pass over the source: values become bin numbers.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;

use super::{
    bins::Bins,
    layout::{Feature, Layout, Storage},
    matrix::{Matrix, SparseCells},
};
use crate::{Block, Column, Dataset, Error, InputKind, Session, Simd, SparseRows, math::floor_to_f32};

/// Blocks whose sparse cells are held apart before they join the matrix.
const WAVE_BLOCKS: usize = 256;
/// Rows transposed at once, so that their lines stay in the first-level cache.
const TRANSPOSE_ROWS: usize = 256;

/// Bins the training and the validation rows.
pub(super) fn encode(
    data: &Dataset<'_>,
    layout: &Layout,
    session: Session<'_>,
) -> Result<[Matrix; 2], Error> {
    let encoder = Encoder::new(data, layout, session.simd);
    let subsets = [&data.train, &data.valid];
    let mut matrices = subsets.map(|subset| Matrix::zeroed(layout, subset.len()));
    let done = AtomicUsize::new(0);
    for first in (0..data.blocks()).step_by(WAVE_BLOCKS) {
        let wave = first..data.blocks().min(first + WAVE_BLOCKS);
        let [train, valid] = &mut matrices;
        let train = train.planes_by_rows(wave.clone().map(|index| data.train.rows_of(index)));
        let valid = valid.planes_by_rows(wave.clone().map(|index| data.valid.rows_of(index)));
        let encode_block = |(index, train, valid)| {
            let block = data.read(index)?;
            let cells = encoder.encode(&block, subsets.map(|subset| subset.places(index)), [train, valid]);
            session.monitor.progress("binning", done.fetch_add(1, Ordering::Relaxed) + 1, data.blocks());
            Ok(cells)
        };
        let blocks: Vec<_> =
            (wave, train, valid).into_par_iter().map(encode_block).collect::<Result<_, Error>>()?;
        for [train, valid] in &blocks {
            matrices[0].sparse.append(train);
            matrices[1].sparse.append(valid);
        }
    }
    Ok(matrices)
}

struct Encoder<'a> {
    layout: &'a Layout,
    /// By feature.
    searches: Vec<Search>,
    /// For each sparse input, the feature in each slot.
    slots: HashMap<usize, Vec<u32>>,
    simd: Simd,
}

/// How a column's values find their bins.
enum Search {
    /// Single-precision values among at most 255 bounds.
    Ladder(Box<Ladder>),
    /// The bin of each code, then that of all other codes.
    Codes(Vec<u16>),
    Plain,
}

const NO_FEATURE: u32 = u32::MAX;

impl<'a> Encoder<'a> {
    fn new(data: &Dataset<'_>, layout: &'a Layout, simd: Simd) -> Self {
        let mut slots = HashMap::new();
        let mut search =
            |(index, feature): (usize, &Feature)| match (&data.inputs[feature.input].kind, &feature.bins) {
                (InputKind::Sparse { width, .. }, _) => {
                    slots.entry(feature.input).or_insert_with(|| vec![NO_FEATURE; *width as usize])
                        [feature.slot] = index as u32;
                    Search::Plain
                }
                (_, Bins::Levels { codes }) => {
                    let mut bins = vec![codes.len() as u16; data.inputs[feature.input].levels().len() + 1];
                    codes.iter().zip(0..=u16::MAX).for_each(|(&code, bin)| bins[code as usize] = bin);
                    Search::Codes(bins)
                }
                (_, Bins::Numbers { bounds, .. }) if bounds.len() < 256 => {
                    Search::Ladder(Box::new(Ladder::new(bounds, feature.bins.of_number(f64::NAN) as u16)))
                }
                _ => Search::Plain,
            };
        let searches = layout.features.iter().enumerate().map(&mut search).collect();
        Self { layout, searches, slots, simd }
    }

    /// Fills each subset's rows of the dense planes, and returns its sparse cells.
    fn encode(
        &self,
        block: &Block<'_>,
        places: [&[u16]; 2],
        mut planes: [Vec<&mut [u8]>; 2],
    ) -> [SparseCells; 2] {
        let mut bins = vec![0; block.rows];
        let mut columns = Vec::new();
        for (plane, features) in self.layout.planes.iter().enumerate() {
            columns.clear();
            for index in features.clone() {
                self.bin_column(index, block, &mut bins);
                columns.extend(bins.iter().map(|&bin| bin as u8));
            }
            for (planes, places) in planes.iter_mut().zip(places) {
                transpose(&columns, block.rows, places, planes[plane], self.layout.stride(plane));
            }
        }

        // Each is a row's place and one of its cells.
        let mut found: Vec<(u16, u32)> = Vec::new();
        let base = self.layout.sparse_cells().start;
        for (index, feature) in self.layout.features.iter().enumerate() {
            if let Storage::Sparse { usual } = feature.storage
                && !self.slots.contains_key(&feature.input)
            {
                self.bin_column(index, block, &mut bins);
                let mut end = found.len();
                found.resize(end + block.rows, (0, 0));
                for (place, &bin) in bins.iter().enumerate() {
                    found[end] = (place as u16, (feature.cells.start - base) as u32 + u32::from(bin));
                    end += usize::from(usize::from(bin) != usual);
                }
                found.truncate(end);
            }
        }
        for (input, column) in block.columns.iter().enumerate() {
            if let (Column::Sparse(rows), Some(slots)) = (column, self.slots.get(&input)) {
                for (planes, places) in planes.iter_mut().zip(places) {
                    self.encode_sparse_input(rows, slots, places, planes, &mut found);
                }
            }
        }
        SparseCells::group(&found, block.rows, places)
    }

    /// A sparse input's features get the bin of 0 here, and their other bins later.
    fn bin_column(&self, index: usize, block: &Block<'_>, bins: &mut [u16]) {
        let feature = &self.layout.features[index];
        match (&block.columns[feature.input], &self.searches[index]) {
            (Column::F32(values), Search::Ladder(ladder)) => ladder.search(self.simd, values, bins),
            (Column::Codes(codes), Search::Codes(table)) => {
                let bin_of = |code: u32| table[(code as usize).min(table.len() - 1)];
                bins.iter_mut().zip(&**codes).for_each(|(bin, &code)| *bin = bin_of(code));
            }
            (Column::Sparse(_), _) => bins.fill(feature.bins.of_number(0.0) as u16),
            (column, _) => {
                let bin_of = |row| feature.bins.of_number(column.number(row, 0)) as u16;
                bins.iter_mut().enumerate().for_each(|(row, bin)| *bin = bin_of(row));
            }
        }
    }

    fn encode_sparse_input(
        &self,
        rows: &SparseRows<'_>,
        slots: &[u32],
        places: &[u16],
        planes: &mut [&mut [u8]],
        found: &mut Vec<(u16, u32)>,
    ) {
        let base = self.layout.sparse_cells().start;
        for (row, &place) in places.iter().enumerate() {
            for (slot, value) in rows.row(place.into()) {
                let Some(feature) =
                    slots.get(slot).and_then(|&index| self.layout.features.get(index as usize))
                else {
                    continue;
                };
                let bin = feature.bins.of_number(value.into());
                match feature.storage {
                    Storage::Dense { plane, column } => {
                        planes[plane][row * self.layout.stride(plane) + column] = bin as u8
                    }
                    Storage::Sparse { usual } if bin != usual => {
                        found.push((place, (feature.cells.start - base + bin) as u32))
                    }
                    Storage::Sparse { .. } => {}
                }
            }
        }
    }
}

/// Copies the rows at `places` from columns of `height` bytes to rows of `stride` bytes.
fn transpose(columns: &[u8], height: usize, places: &[u16], rows: &mut [u8], stride: usize) {
    for (places, rows) in places.chunks(TRANSPOSE_ROWS).zip(rows.chunks_mut(TRANSPOSE_ROWS * stride)) {
        for (column, bins) in columns.chunks_exact(height).enumerate() {
            for (row, &place) in rows.chunks_exact_mut(stride).zip(places) {
                row[column] = bins[usize::from(place)];
            }
        }
    }
}

/// Bounds arranged for a search in two steps of sixteen comparisons, with no branch.
struct Ladder {
    /// The last bound of each rung.
    tops: [f32; 16],
    /// The bounds in order, padded with infinity.
    rungs: [[f32; 16]; 16],
    null_bin: u16,
}

impl Ladder {
    fn new(bounds: &[f64], null_bin: u16) -> Self {
        let mut rungs = [[f32::INFINITY; 16]; 16];
        rungs
            .as_flattened_mut()
            .iter_mut()
            .zip(bounds)
            .for_each(|(rung, &bound)| *rung = floor_to_f32(bound));
        Self { tops: rungs.map(|rung| rung[15]), rungs, null_bin }
    }

    fn search(&self, simd: Simd, values: &[f32], bins: &mut [u16]) {
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx2() {
            // SAFETY: AVX2 and POPCNT have been detected.
            return unsafe { self.search_avx2(values, bins) };
        }
        let _ = simd;
        self.search_with(values, bins, |bounds, value| bounds.iter().filter(|&&bound| bound < value).count());
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,popcnt")]
    fn search_avx2(&self, values: &[f32], bins: &mut [u16]) {
        use std::arch::x86_64::*;
        self.search_with(values, bins, |bounds, value| {
            let [low, high]: [__m256; 2] = bytemuck::cast(*bounds);
            let below =
                |bounds| _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LT_OQ>(bounds, _mm256_set1_ps(value)));
            _mm256_movemask_epi8(_mm256_packs_epi32(below(low), below(high))).count_ones() as usize / 2
        });
    }

    #[inline(always)]
    fn search_with(&self, values: &[f32], bins: &mut [u16], count_below: impl Fn(&[f32; 16], f32) -> usize) {
        for (bin, &value) in bins.iter_mut().zip(values) {
            let rung = count_below(&self.tops, value) % 16;
            *bin = (16 * rung + count_below(&self.rungs[rung], value)) as u16;
        }
        for (bin, value) in bins.iter_mut().zip(values) {
            *bin = if value.is_nan() { self.null_bin } else { *bin };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ladder_agrees_with_a_plain_search_at_every_bound() {
        for count in [0, 1, 15, 16, 17, 254, 255] {
            let bounds: Vec<f64> = (0..count).map(|step| f64::from(step) * 0.1 - 3.0).collect();
            let around = bounds
                .iter()
                .flat_map(|&bound| [(bound as f32).next_down(), bound as f32, (bound as f32).next_up()]);
            let values: Vec<f32> = around.chain([f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0]).collect();
            let plain = Bins::Numbers { bounds: bounds.clone(), nulls: true };
            let expected: Vec<u16> =
                values.iter().map(|&value| plain.of_number(value.into()) as u16).collect();
            for simd in [Simd::detect(), Simd::PORTABLE] {
                let mut bins = vec![0; values.len()];
                Ladder::new(&bounds, count as u16 + 1).search(simd, &values, &mut bins);
                assert_eq!(bins, expected, "{count} bounds, {simd:?}");
            }
        }
    }
}
