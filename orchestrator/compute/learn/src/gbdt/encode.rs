//! The second pass over the source: values become bin numbers.

use std::{
    collections::HashMap,
    iter::zip,
    sync::atomic::{AtomicUsize, Ordering},
};

use rayon::prelude::*;

use super::{
    bins::Bins,
    ladder::Ladder,
    layout::{Feature, Layout, Storage},
    matrix::{Matrix, SparseCells, transpose},
};
use crate::{
    Dataset, Error, Input, InputKind, Session, Simd,
    block::{Block, Column, SparseRows},
};

/// Blocks whose sparse cells are held apart before they join the matrix.
const WAVE_BLOCKS: usize = 256;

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
        let rows = subsets.map(|all| Vec::from_iter(wave.clone().map(|index| all.rows_of(index))));
        let [train, valid] = &mut matrices;
        let train = train.planes_by_rows(&rows[0]);
        let valid = valid.planes_by_rows(&rows[1]);
        let tasks = (wave, train, valid).into_par_iter();
        let blocks = tasks.map(|(index, train, valid)| {
            let places = subsets.map(|subset| subset.places(index));
            let cells = encoder.encode(&data.read(index)?, places, [train, valid]);
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            session.monitor.progress("binning", done, data.blocks());
            Ok(cells)
        });
        let blocks: Vec<_> = blocks.collect::<Result<_, Error>>()?;
        for (subset, matrix) in matrices.iter_mut().enumerate() {
            matrix.append_sparse(&Vec::from_iter(blocks.iter().map(|block| &block[subset])));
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

impl Search {
    fn new(feature: &Feature, input: &Input) -> Self {
        match (&input.kind, &feature.bins) {
            (InputKind::Sparse { .. }, _) => Self::Plain,
            (_, Bins::Levels { codes }) => {
                let mut bins = vec![codes.len() as u16; input.levels().len() + 1];
                for (&code, bin) in zip(codes, 0..=u16::MAX) {
                    bins[code as usize] = bin;
                }
                Self::Codes(bins)
            }
            (_, Bins::Numbers { bounds, .. }) if bounds.len() < 256 => {
                let null_bin = feature.bins.of_number(f64::NAN) as u16;
                Self::Ladder(Box::new(Ladder::new(bounds, null_bin)))
            }
            _ => Self::Plain,
        }
    }
}

impl<'a> Encoder<'a> {
    fn new(data: &Dataset<'_>, layout: &'a Layout, simd: Simd) -> Self {
        let mut slots = HashMap::new();
        let mut searches = Vec::new();
        for (index, feature) in layout.features.iter().enumerate() {
            let input = &data.inputs[feature.input];
            searches.push(Search::new(feature, input));
            if let InputKind::Sparse { width, .. } = input.kind {
                let entry = slots.entry(feature.input);
                let features = entry.or_insert_with(|| vec![NO_FEATURE; width as usize]);
                features[feature.slot] = index as u32;
            }
        }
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
        for (plane, described) in self.layout.planes.iter().enumerate() {
            columns.clear();
            columns.resize(described.codes.len() * block.rows, 0);
            for index in described.features.clone() {
                self.bin_column(index, block, &mut bins);
                let digit = self.layout.features[index].digit();
                for (code, &bin) in zip(&mut columns[digit.column * block.rows..], &bins) {
                    *code += bin as u8 * digit.step;
                }
            }
            let stride = described.stride();
            for (planes, places) in zip(&mut planes, places) {
                transpose(&columns, block.rows, places, planes[plane], stride);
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
                let first = (feature.cells.start - base) as u32;
                for (place, &bin) in zip(unusual, &bins) {
                    if usize::from(bin) != usual {
                        found.push((place, first + u32::from(bin)));
                    }
                }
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
                for (bin, &code) in zip(bins, &codes[..]) {
                    *bin = table[(code as usize).min(table.len() - 1)];
                }
            }
            (Column::Sparse(_), _) => bins.fill(feature.bins.of_number(0.0) as u16),
            (column, _) => {
                for (row, bin) in bins.iter_mut().enumerate() {
                    *bin = feature.bins.of_number(column.number(row, 0)) as u16;
                }
            }
        }
    }

    /// The places of a few more rows than are outside the `usual` bin. Their bins are put first in
    /// `bins`.
    fn bin_unusual(&self, index: usize, usual: usize, block: &Block, bins: &mut [u16]) -> Vec<u16> {
        let column = &block.columns[self.layout.features[index].input];
        if let (Column::F32(values), Search::Ladder(ladder)) = (column, &self.searches[index]) {
            let places = places_where(values, ladder.may_leave(usual));
            let values = Vec::from_iter(places.iter().map(|&place| values[usize::from(place)]));
            ladder.search(self.simd, &values, &mut bins[..values.len()]);
            return places;
        }
        self.bin_column(index, block, bins);
        let places = places_where(bins, |bin| usize::from(bin) != usual);
        for (to, &from) in places.iter().enumerate() {
            bins[to] = bins[usize::from(from)];
        }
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
                let index = slots.get(slot).copied().unwrap_or(NO_FEATURE);
                let Some(feature) = self.layout.features.get(index as usize) else {
                    continue;
                };
                let bin = feature.bins.of_number(value.into());
                match feature.storage {
                    Storage::Dense(digit) => {
                        let stride = self.layout.planes[digit.plane].stride();
                        let code = &mut planes[digit.plane][row * stride + digit.column];
                        *code = *code - digit.of(*code) * digit.step + bin as u8 * digit.step;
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
    let mut places = vec![0; values.len()];
    let mut count = 0;
    for (place, &value) in values.iter().enumerate() {
        places[count] = place as u16;
        count += usize::from(holds(value));
    }
    places.truncate(count);
    places
}
