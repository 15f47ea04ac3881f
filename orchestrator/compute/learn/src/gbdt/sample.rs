//! The first pass over the source: a sample of the training rows, from which bins are chosen.
//!
//! In a gang, inputs are dealt to the ranks in turn, and so are the slots of a sparse one. Each
//! rank collects the sample for its own, and tells the others the bins. So no rank holds the whole
//! sample.

use rayon::prelude::*;

use super::{
    Options,
    bins::{self, Binned},
};
use crate::{
    Channel, Dataset, Error, InputKind, Monitor,
    block::{Block, Column},
    collective::{Reader, put, put_list, require},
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
    let inputs = data.inputs.par_iter().enumerate();
    let own = inputs.flat_map_iter(|(index, input)| {
        let cells = Vec::from_iter(blocks.iter().flat_map(|block| &block.inputs[index]));
        let mut slots = match &input.kind {
            _ if cells.is_empty() => Vec::new(),
            InputKind::Number => vec![(0, bin_numbers(&cells, rows, options))],
            InputKind::Category { levels } => vec![(0, bin_levels(&cells, levels.len(), options))],
            InputKind::Sparse { width, .. } => bin_slots(&cells, *width, rows, options),
        };
        monitor.progress("sampling", data.blocks(), data.blocks());
        // Half the least leaf, because rows are counted by their hessians and this is only a
        // sample.
        slots.retain(|(_, binned)| {
            binned.bins.len() > 1 && 1.0 - binned.fullest_share >= 0.5 * least_share
        });
        for (slot, _) in &mut slots {
            *slot += features.first_of(index);
        }
        slots
    });
    let own: Vec<_> = own.collect();
    drop(blocks);

    let mut all = Vec::new();
    for (rank, theirs) in data.gang.all_gather_json(own)?.into_iter().enumerate() {
        require(rank, theirs.is_sorted_by(|a, b| a.0 < b.0))?;
        for (feature, binned) in &theirs {
            require(rank, *feature < features.len())?;
            let (input, slot) = features.locate(*feature);
            require(rank, owner(input, slot, data.gang.size()) == rank)?;
            require(rank, binned.suits(&data.inputs[input].kind))?;
        }
        all.extend(theirs);
    }
    all.sort_by_key(|&(feature, _)| feature);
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
    let seed = options.data_random_seed.unwrap_or(options.seed);
    let stream = Stream::new(seed, Purpose::BinSample);
    let share = options.bin_construct_sample_cnt as f64 / data.train.total_rows() as f64;
    let mut samples = data.map_blocks(monitor, "sampling", |index, block| {
        let rows = data.train.rows_of(index).zip(data.train.places(index));
        let chosen = rows.filter(|(row, _)| stream.uniform(data.train.first_row() + row) < share);
        let places: Vec<usize> = chosen.map(|(_, &at)| at.into()).collect();
        for peer in gang.peers() {
            let theirs = Sample::of(block, &places, peer, gang.size());
            gang.send(peer, Channel::COLLECTIVE, theirs.to_bytes())?;
        }
        Ok(Sample::of(block, &places, gang.rank(), gang.size()))
    })?;
    for peer in gang.peers() {
        for _ in 0..block_counts[peer] {
            let message = gang.receive(peer, Channel::COLLECTIVE)?;
            let reader = Reader::new(peer, &message);
            samples.push(Sample::read(reader, data.inputs.len())?);
        }
    }
    Ok(samples)
}

impl Sample {
    /// The rows at `places`, with the inputs and slots that `rank` owns.
    fn of(block: &Block, places: &[usize], rank: usize, ranks: usize) -> Self {
        let inputs = block.columns.iter().enumerate().map(|(input, column)| {
            let owns = |slot: usize| ranks == 1 || owner(input, slot, ranks) == rank;
            (matches!(column, Column::Sparse(_)) || owns(0)).then(|| take(column, places, owns))
        });
        Self {
            rows: places.len(),
            inputs: inputs.collect(),
        }
    }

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
            let cells = places.iter().flat_map(|&at| sparse.row(at));
            let own = cells.filter(|&(slot, value)| value != 0.0 && has_slot(slot));
            let keys = own.map(|(slot, x)| (slot as u64) << 32 | u64::from(sort_key_f32(x)));
            Cells::Sparse(keys.collect())
        }
        Column::Unread => unreachable!("the block was checked"),
    }
}

fn bin_numbers(blocks: &[&Cells], rows: usize, options: &Options) -> Binned {
    /// Sorts last, and is the key of no number.
    const NULL: u32 = u32::MAX;
    let mut narrow = Vec::with_capacity(rows);
    let mut wide = Vec::new();
    for cells in blocks {
        match cells {
            Cells::F32(all) => {
                let key = |&x: &f32| if x.is_nan() { NULL } else { sort_key_f32(x) };
                narrow.extend(all.iter().map(key));
            }
            Cells::F64(all) => wide.extend(all.iter().filter(|x| !x.is_nan()).map(|x| x + 0.0)),
            Cells::Codes(_) | Cells::Sparse(_) => {}
        }
    }
    sort_keys(&mut narrow);
    narrow.truncate(narrow.partition_point(|&key| key < NULL));
    let nulls = rows - narrow.len() - wide.len();
    let widen = |key: u32| f64::from(from_sort_key_f32(key));
    let distinct = if wide.is_empty() {
        runs(&narrow, widen)
    } else {
        wide.extend(narrow.into_iter().map(widen));
        wide.sort_unstable_by(f64::total_cmp);
        runs(&wide, |value| value)
    };
    bins::for_numbers(distinct, nulls, options)
}

/// Radix sorting is the faster only for many keys that seldom repeat.
fn sort_keys(keys: &mut [u32]) {
    const PROBED: usize = 256;
    let seldom_repeat = || {
        let mut some = Vec::from_iter(keys.iter().step_by(keys.len() / PROBED + 1));
        some.sort_unstable();
        some.dedup();
        some.len() > PROBED / 2
    };
    if keys.len() > 16 * PROBED && seldom_repeat() {
        radsort::sort(keys);
    } else {
        keys.sort_unstable();
    }
}

/// Each distinct value with its count.
fn runs<T: Copy + PartialEq>(sorted: &[T], value: impl Fn(T) -> f64) -> Vec<(f64, usize)> {
    let runs = sorted.chunk_by(|a, b| a == b);
    runs.map(|run| (value(run[0]), run.len())).collect()
}

fn bin_levels(blocks: &[&Cells], levels: usize, options: &Options) -> Binned {
    let mut counts = vec![0; levels + 1];
    for cells in blocks {
        if let Cells::Codes(codes) = cells {
            for &code in codes {
                counts[levels.min(code as usize)] += 1;
            }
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
    let mut keys: Vec<u64> = Vec::new();
    for cells in blocks {
        if let Cells::Sparse(cells) = cells {
            keys.extend(cells.iter().filter(|&key| key >> 32 < u64::from(width)));
        }
    }
    keys.par_sort_unstable();
    let mut slots = Vec::new();
    for keys in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
        let mut distinct = runs(keys, |key| from_sort_key_f32(key as u32).into());
        let nulls = distinct.extract_if(.., |(value, _)| value.is_nan());
        let nulls = nulls.map(|(_, count)| count).sum();
        if keys.len() < rows {
            let negatives = distinct.partition_point(|&(value, _)| value < 0.0);
            distinct.insert(negatives, (0.0, rows - keys.len()));
        }
        let slot = (keys[0] >> 32) as usize;
        slots.push((slot, bins::for_numbers(distinct, nulls, options)));
    }
    slots
}
