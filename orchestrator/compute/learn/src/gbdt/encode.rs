//! The second pass over the source: values become bin numbers.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;

use super::{
    bins::Bins,
    ladder::Ladder,
    layout::{Feature, Layout, Storage},
    matrix::{Matrix, SparseCells},
};
use crate::{
    Dataset, Error, InputKind, Session, Simd,
    block::{Block, Column, SparseRows},
};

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
    let mut matrices = subsets.map(|subset| Matrix::zeroed(layout, subset.len(), data.gang.size()));
    let done = AtomicUsize::new(0);
    for first in (0..data.blocks()).step_by(WAVE_BLOCKS) {
        let wave = first..data.blocks().min(first + WAVE_BLOCKS);
        let [train, valid] = &mut matrices;
        let train = train.planes_by_rows(wave.clone().map(|index| data.train.rows_of(index)));
        let valid = valid.planes_by_rows(wave.clone().map(|index| data.valid.rows_of(index)));
        let encode_block = |(index, train, valid)| {
            let block = data.read(index)?;
            let cells = encoder.encode(
                &block,
                subsets.map(|subset| subset.places(index)),
                [train, valid],
            );
            session.monitor.progress(
                "binning",
                done.fetch_add(1, Ordering::Relaxed) + 1,
                data.blocks(),
            );
            Ok(cells)
        };
        let blocks: Vec<_> = (wave, train, valid)
            .into_par_iter()
            .map(encode_block)
            .collect::<Result<_, Error>>()?;
        for (subset, matrix) in matrices.iter_mut().enumerate() {
            matrix.append_sparse(blocks.iter().map(|block| &block[subset]));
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
        let mut search = |(index, feature): (usize, &Feature)| match (
            &data.inputs[feature.input].kind,
            &feature.bins,
        ) {
            (InputKind::Sparse { width, .. }, _) => {
                slots
                    .entry(feature.input)
                    .or_insert_with(|| vec![NO_FEATURE; *width as usize])[feature.slot] =
                    index as u32;
                Search::Plain
            }
            (_, Bins::Levels { codes }) => {
                let mut bins =
                    vec![codes.len() as u16; data.inputs[feature.input].levels().len() + 1];
                codes
                    .iter()
                    .zip(0..=u16::MAX)
                    .for_each(|(&code, bin)| bins[code as usize] = bin);
                Search::Codes(bins)
            }
            (_, Bins::Numbers { bounds, .. }) if bounds.len() < 256 => Search::Ladder(Box::new(
                Ladder::new(bounds, feature.bins.of_number(f64::NAN) as u16),
            )),
            _ => Search::Plain,
        };
        let searches = layout
            .features
            .iter()
            .enumerate()
            .map(&mut search)
            .collect();
        Self {
            layout,
            searches,
            slots,
            simd,
        }
    }

    /// Fills each subset's rows of the dense planes, and returns its sparse cells.
    fn encode(
        &self,
        block: &Block,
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
                transpose(
                    &columns,
                    block.rows,
                    places,
                    planes[plane],
                    self.layout.stride(plane),
                );
            }
        }

        // Each is a row's place and one of its cells.
        let mut found: Vec<(u16, u32)> = Vec::new();
        let base = self.layout.sparse_cells().start;
        for (index, feature) in self.layout.features.iter().enumerate() {
            if let Storage::Sparse { usual } = feature.storage
                && !self.slots.contains_key(&feature.input)
            {
                let unusual = self.bin_unusual(index, usual, block, &mut bins);
                let cells = unusual
                    .into_iter()
                    .zip(&bins)
                    .filter(|(_, bin)| usize::from(**bin) != usual);
                found.extend(cells.map(|(place, &bin)| {
                    (place, (feature.cells.start - base) as u32 + u32::from(bin))
                }));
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
    fn bin_column(&self, index: usize, block: &Block, bins: &mut [u16]) {
        let feature = &self.layout.features[index];
        match (&block.columns[feature.input], &self.searches[index]) {
            (Column::F32(values), Search::Ladder(ladder)) => ladder.search(self.simd, values, bins),
            (Column::Codes(codes), Search::Codes(table)) => {
                let bin_of = |code: u32| table[(code as usize).min(table.len() - 1)];
                bins.iter_mut()
                    .zip(&**codes)
                    .for_each(|(bin, &code)| *bin = bin_of(code));
            }
            (Column::Sparse(_), _) => bins.fill(feature.bins.of_number(0.0) as u16),
            (column, _) => {
                let bin_of = |row| feature.bins.of_number(column.number(row, 0)) as u16;
                bins.iter_mut()
                    .enumerate()
                    .for_each(|(row, bin)| *bin = bin_of(row));
            }
        }
    }

    /// The places of a few more rows than are outside the `usual` bin. Their bins are put first in `bins`.
    fn bin_unusual(&self, index: usize, usual: usize, block: &Block, bins: &mut [u16]) -> Vec<u16> {
        let column = &block.columns[self.layout.features[index].input];
        if let (Column::F32(values), Search::Ladder(ladder)) = (column, &self.searches[index]) {
            let places = places_where(values, ladder.may_leave(usual));
            let values: Vec<f32> = places
                .iter()
                .map(|&place| values[usize::from(place)])
                .collect();
            ladder.search(self.simd, &values, &mut bins[..values.len()]);
            return places;
        }
        self.bin_column(index, block, bins);
        let places = places_where(bins, |bin| usize::from(bin) != usual);
        places
            .iter()
            .enumerate()
            .for_each(|(to, &from)| bins[to] = bins[usize::from(from)]);
        places
    }

    fn encode_sparse_input(
        &self,
        rows: &SparseRows,
        slots: &[u32],
        places: &[u16],
        planes: &mut [&mut [u8]],
        found: &mut Vec<(u16, u32)>,
    ) {
        let base = self.layout.sparse_cells().start;
        for (row, &place) in places.iter().enumerate() {
            for (slot, value) in rows.row(place.into()) {
                let Some(feature) = slots
                    .get(slot)
                    .and_then(|&index| self.layout.features.get(index as usize))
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

fn places_where<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> Vec<u16> {
    let (mut places, mut count) = (vec![0; values.len()], 0);
    for (place, &value) in values.iter().enumerate() {
        places[count] = place as u16;
        count += usize::from(holds(value));
    }
    places.truncate(count);
    places
}

/// Copies the rows at `places` from columns of `height` bytes to rows of `stride` bytes.
fn transpose(columns: &[u8], height: usize, places: &[u16], rows: &mut [u8], stride: usize) {
    for (places, rows) in places
        .chunks(TRANSPOSE_ROWS)
        .zip(rows.chunks_mut(TRANSPOSE_ROWS * stride))
    {
        for (column, bins) in columns.chunks_exact(height).enumerate() {
            for (row, &place) in rows.chunks_exact_mut(stride).zip(places) {
                row[column] = bins[usize::from(place)];
            }
        }
    }
}
