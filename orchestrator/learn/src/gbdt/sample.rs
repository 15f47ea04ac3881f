//! The first pass over the source: a sample of the training rows, from which bins are chosen.

use rayon::prelude::*;

use super::{
    Options,
    bins::{self, Binned},
};
use crate::{
    Column, Dataset, Error, Input, InputKind, Monitor,
    input::FeatureMap,
    math::{from_sort_key_f32, sort_key_f32},
    random::{Purpose, Stream},
};

/// The sampled cells of one input in one block.
enum Cells {
    F32(Vec<f32>),
    F64(Vec<f64>),
    Codes(Vec<u32>),
    /// The slot, then the value's sort key.
    Sparse(Vec<u64>),
}

/// Bins for each feature that could ever be split, by feature number.
pub(super) fn choose_bins(
    data: &Dataset<'_>,
    options: &Options,
    monitor: &dyn Monitor,
) -> Result<Vec<(usize, Binned)>, Error> {
    let stream = Stream::new(options.data_random_seed.unwrap_or(options.seed), Purpose::BinSample);
    let share = options.bin_construct_sample_cnt as f64 / data.train.len() as f64;
    let blocks = data.map_blocks(monitor, "sampling", |index, block| {
        let rows = data.train.rows_of(index).zip(data.train.places(index));
        let places: Vec<usize> =
            rows.filter(|(row, _)| stream.uniform(*row) < share).map(|(_, &at)| at.into()).collect();
        Ok((places.len(), block.columns.iter().map(|column| take(column, &places)).collect::<Vec<_>>()))
    })?;
    let rows: usize = blocks.iter().map(|block| block.0).sum();

    let features = FeatureMap::new(&data.inputs);
    let least_share = options.min_data_in_leaf.max(1) as f64 / data.train.len() as f64;
    let bin_input = |(index, input): (usize, &Input)| {
        let cells: Vec<_> = blocks.iter().map(|block| &block.1[index]).collect();
        let slots = match &input.kind {
            InputKind::Number => vec![(0, bin_numbers(&cells, rows, options))],
            InputKind::Category { levels } => vec![(0, bin_levels(&cells, levels.len(), options))],
            InputKind::Sparse { width, .. } => bin_slots(&cells, *width, rows, options),
        };
        monitor.progress("sampling", data.blocks(), data.blocks());
        // Half the least leaf, because rows are counted by their hessians and this is only a sample.
        let splittable = slots.into_iter().filter(move |(_, binned)| {
            binned.bins.len() > 1 && 1.0 - binned.fullest_share >= 0.5 * least_share
        });
        let first = features.first_of(index);
        splittable.map(move |(slot, binned)| (first + slot, binned))
    };
    Ok(data.inputs.par_iter().enumerate().flat_map_iter(bin_input).collect())
}

fn take(column: &Column<'_>, places: &[usize]) -> Cells {
    match column {
        Column::F32(values) => Cells::F32(places.iter().map(|&at| values[at]).collect()),
        Column::F64(values) => Cells::F64(places.iter().map(|&at| values[at]).collect()),
        Column::Codes(codes) => Cells::Codes(places.iter().map(|&at| codes[at]).collect()),
        Column::Sparse(sparse) => {
            let cells = places.iter().flat_map(|&at| sparse.row(at)).filter(|cell| cell.1 != 0.0);
            Cells::Sparse(
                cells.map(|(slot, value)| (slot as u64) << 32 | u64::from(sort_key_f32(value))).collect(),
            )
        }
        Column::Unread => unreachable!("the block was checked"),
    }
}

fn bin_numbers(blocks: &[&Cells], rows: usize, options: &Options) -> Binned {
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    for cells in blocks {
        match cells {
            Cells::F32(values) => {
                narrow.extend(values.iter().filter(|x| !x.is_nan()).map(|&x| sort_key_f32(x)))
            }
            Cells::F64(values) => wide.extend(values.iter().filter(|x| !x.is_nan()).map(|x| x + 0.0)),
            Cells::Codes(_) | Cells::Sparse(_) => {}
        }
    }
    let nulls = rows - narrow.len() - wide.len();
    let widen = |key: u32| f64::from(from_sort_key_f32(key));
    let distinct = if wide.is_empty() {
        narrow.sort_unstable();
        runs(&narrow, widen)
    } else {
        wide.extend(narrow.into_iter().map(widen));
        wide.sort_unstable_by(f64::total_cmp);
        runs(&wide, |value| value)
    };
    bins::for_numbers(distinct, nulls, options)
}

fn runs<T: Copy + PartialEq>(sorted: &[T], value: impl Fn(T) -> f64) -> Vec<(f64, usize)> {
    sorted.chunk_by(|a, b| a == b).map(|run| (value(run[0]), run.len())).collect()
}

fn bin_levels(blocks: &[&Cells], levels: usize, options: &Options) -> Binned {
    let mut counts = vec![0; levels + 1];
    for cells in blocks {
        if let Cells::Codes(codes) = cells {
            codes.iter().for_each(|&code| counts[levels.min(code as usize)] += 1);
        }
    }
    bins::for_levels(&counts[..levels], counts[levels], options)
}

fn bin_slots(blocks: &[&Cells], width: u32, rows: usize, options: &Options) -> Vec<(usize, Binned)> {
    let mut keys = Vec::new();
    for cells in blocks {
        if let Cells::Sparse(cells) = cells {
            keys.extend(cells.iter().filter(|&key| key >> 32 < u64::from(width)));
        }
    }
    keys.par_sort_unstable();
    let bin_slot = |keys: &[u64]| {
        let mut distinct = runs(keys, |key| from_sort_key_f32(key as u32).into());
        let nulls = distinct.extract_if(.., |entry| entry.0.is_nan()).map(|entry| entry.1).sum();
        if keys.len() < rows {
            distinct.insert(distinct.partition_point(|entry| entry.0 < 0.0), (0.0, rows - keys.len()));
        }
        ((keys[0] >> 32) as usize, bins::for_numbers(distinct, nulls, options))
    };
    keys.chunk_by(|a, b| a >> 32 == b >> 32).map(bin_slot).collect()
}
