//! The first pass over the source: a sample of the training rows, from which bins are chosen.
//!
//! In a gang, inputs are dealt to the ranks in turn, and so are the slots of a sparse one. Each rank collects the
//! sample for its own, and tells the others the bins.

use rayon::prelude::*;

use super::{
    Options,
    bins::{self, Binned},
};
use crate::{
    Channel, Dataset, Error, Input, InputKind, Monitor,
    block::Column,
    collective::{Reader, put, put_list},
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

/// One block's sampled rows: how many, and by input the cells that one rank chooses bins for.
struct Sample {
    rows: usize,
    inputs: Vec<Option<Cells>>,
}

/// Bins for each feature that could ever be split, by feature number.
pub(super) fn choose_bins(
    data: &Dataset<'_>,
    options: &Options,
    monitor: &dyn Monitor,
) -> Result<Vec<(usize, Binned)>, Error> {
    let blocks = collect(data, options, monitor)?;
    let rows: usize = blocks.iter().map(|block| block.rows).sum();

    let features = FeatureMap::new(&data.inputs);
    let least_share = options.min_data_in_leaf.max(1) as f64 / data.train.total_rows() as f64;
    let bin_input = |(index, input): (usize, &Input)| {
        let cells: Vec<_> = blocks
            .iter()
            .filter_map(|block| block.inputs[index].as_ref())
            .collect();
        let slots = match &input.kind {
            _ if cells.is_empty() => Vec::new(),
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
    let own: Vec<_> = data
        .inputs
        .par_iter()
        .enumerate()
        .flat_map_iter(bin_input)
        .collect();
    drop(blocks);

    let mut all = Vec::new();
    for (rank, binned) in data.gang.all_gather_json(own)?.into_iter().enumerate() {
        let is_due = |(feature, binned): &(usize, Binned)| {
            *feature < features.len() && {
                let (input, slot) = features.locate(*feature);
                owner(input, slot, data.gang.size()) == rank
                    && binned.suits(&data.inputs[input].kind)
            }
        };
        if !(binned.iter().all(is_due) && binned.is_sorted_by(|a, b| a.0 < b.0)) {
            return Err(Error::malformed(rank));
        }
        all.extend(binned);
    }
    all.sort_by_key(|entry| entry.0);
    Ok(all)
}

fn owner(input: usize, slot: usize, ranks: usize) -> usize {
    (input + slot) % ranks
}

/// This rank's part of the sample from every rank's blocks, in no order.
fn collect(
    data: &Dataset<'_>,
    options: &Options,
    monitor: &dyn Monitor,
) -> Result<Vec<Sample>, Error> {
    let gang = data.gang;
    let block_counts = gang.all_gather_json(data.blocks())?;
    let stream = Stream::new(
        options.data_random_seed.unwrap_or(options.seed),
        Purpose::BinSample,
    );
    let share = options.bin_construct_sample_cnt as f64 / data.train.total_rows() as f64;
    let mut samples = data.map_blocks(monitor, "sampling", |index, block| {
        let rows = data.train.rows_of(index).zip(data.train.places(index));
        let chosen = rows.filter(|(row, _)| stream.uniform(data.train.first_row() + row) < share);
        let places: Vec<usize> = chosen.map(|(_, &at)| at.into()).collect();
        let sample_for = |rank: usize| {
            let cells = |(input, column): (usize, &Column)| {
                let is_theirs =
                    |slot: usize| gang.size() == 1 || owner(input, slot, gang.size()) == rank;
                (matches!(column, Column::Sparse(_)) || is_theirs(0))
                    .then(|| take(column, &places, is_theirs))
            };
            Sample {
                rows: places.len(),
                inputs: block.columns.iter().enumerate().map(cells).collect(),
            }
        };
        gang.peers().try_for_each(|peer| {
            gang.send(peer, Channel::COLLECTIVE, sample_for(peer).to_bytes())
        })?;
        Ok(sample_for(gang.rank()))
    })?;
    for peer in gang.peers() {
        for _ in 0..block_counts[peer] {
            let message = gang.receive(peer, Channel::COLLECTIVE)?;
            samples.push(Sample::read(
                Reader::new(peer, &message),
                data.inputs.len(),
            )?);
        }
    }
    Ok(samples)
}

impl Sample {
    fn to_bytes(&self) -> Vec<u8> {
        fn tagged<T: bytemuck::Pod>(message: &mut Vec<u8>, tag: u8, values: &[T]) {
            put(message, tag);
            put_list(message, values);
        }
        let mut message = Vec::new();
        put(&mut message, self.rows as u32);
        for cells in &self.inputs {
            match cells {
                None => put(&mut message, b'-'),
                Some(Cells::F32(values)) => tagged(&mut message, b'f', values),
                Some(Cells::F64(values)) => tagged(&mut message, b'd', values),
                Some(Cells::Codes(codes)) => tagged(&mut message, b'c', codes),
                Some(Cells::Sparse(keys)) => tagged(&mut message, b's', keys),
            }
        }
        message
    }

    fn read(mut reader: Reader<'_>, inputs: usize) -> Result<Self, Error> {
        let mut sample = Self {
            rows: reader.value::<u32>()? as usize,
            inputs: Vec::with_capacity(inputs),
        };
        for _ in 0..inputs {
            let cells = match reader.value()? {
                b'f' => Some(Cells::F32(reader.list()?)),
                b'd' => Some(Cells::F64(reader.list()?)),
                b'c' => Some(Cells::Codes(reader.list()?)),
                b's' => Some(Cells::Sparse(reader.list()?)),
                tag => reader.require(tag == b'-').map(|()| None)?,
            };
            reader.require(match &cells {
                Some(Cells::F32(values)) => values.len() == sample.rows,
                Some(Cells::F64(values)) => values.len() == sample.rows,
                Some(Cells::Codes(codes)) => codes.len() == sample.rows,
                Some(Cells::Sparse(_)) | None => true,
            })?;
            sample.inputs.push(cells);
        }
        reader.finish().map(|()| sample)
    }
}

fn take(column: &Column, places: &[usize], has_slot: impl Fn(usize) -> bool) -> Cells {
    match column {
        Column::F32(values) => Cells::F32(places.iter().map(|&at| values[at]).collect()),
        Column::F64(values) => Cells::F64(places.iter().map(|&at| values[at]).collect()),
        Column::Codes(codes) => Cells::Codes(places.iter().map(|&at| codes[at]).collect()),
        Column::Sparse(sparse) => {
            let cells = places
                .iter()
                .flat_map(|&at| sparse.row(at))
                .filter(|cell| cell.1 != 0.0 && has_slot(cell.0));
            Cells::Sparse(
                cells
                    .map(|(slot, value)| (slot as u64) << 32 | u64::from(sort_key_f32(value)))
                    .collect(),
            )
        }
        Column::Unread => unreachable!("the block was checked"),
    }
}

fn bin_numbers(blocks: &[&Cells], rows: usize, options: &Options) -> Binned {
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    for cells in blocks {
        match cells {
            Cells::F32(values) => narrow.extend(
                values
                    .iter()
                    .filter(|x| !x.is_nan())
                    .map(|&x| sort_key_f32(x)),
            ),
            Cells::F64(values) => {
                wide.extend(values.iter().filter(|x| !x.is_nan()).map(|x| x + 0.0))
            }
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
    sorted
        .chunk_by(|a, b| a == b)
        .map(|run| (value(run[0]), run.len()))
        .collect()
}

fn bin_levels(blocks: &[&Cells], levels: usize, options: &Options) -> Binned {
    let mut counts = vec![0; levels + 1];
    for cells in blocks {
        if let Cells::Codes(codes) = cells {
            codes
                .iter()
                .for_each(|&code| counts[levels.min(code as usize)] += 1);
        }
    }
    bins::for_levels(&counts[..levels], counts[levels], options)
}

fn bin_slots(
    blocks: &[&Cells],
    width: u32,
    rows: usize,
    options: &Options,
) -> Vec<(usize, Binned)> {
    let mut keys = Vec::new();
    for cells in blocks {
        if let Cells::Sparse(cells) = cells {
            keys.extend(cells.iter().filter(|&key| key >> 32 < u64::from(width)));
        }
    }
    keys.par_sort_unstable();
    let bin_slot = |keys: &[u64]| {
        let mut distinct = runs(keys, |key| from_sort_key_f32(key as u32).into());
        let nulls = distinct
            .extract_if(.., |entry| entry.0.is_nan())
            .map(|entry| entry.1)
            .sum();
        if keys.len() < rows {
            distinct.insert(
                distinct.partition_point(|entry| entry.0 < 0.0),
                (0.0, rows - keys.len()),
            );
        }
        (
            (keys[0] >> 32) as usize,
            bins::for_numbers(distinct, nulls, options),
        )
    };
    keys.chunk_by(|a, b| a >> 32 == b >> 32)
        .map(bin_slot)
        .collect()
}
