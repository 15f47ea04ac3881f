//! The training rows' signals, in memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{
    ArrayRef,
    types::{Float32Type, UInt32Type},
};
use millrace_learn::{Error, Monitor};
use millrace_table::arrays::{self, Vectors};
use rayon::prelude::*;

use crate::{
    examples::Examples,
    reading::{self, Kind, Reading},
};

/// What is worked out from a sample is worked out from about so many rows.
pub(crate) const SAMPLE_ROWS: usize = 100_000;

pub(crate) struct Signals {
    pub readings: Vec<Reading>,
    /// For each block, an array for each reading.
    pub blocks: Vec<Vec<ArrayRef>>,
}

/// A reading with its array for each block.
type Signal = (Reading, Vec<ArrayRef>);

impl Signals {
    /// Leaves out those that are the same in every row.
    pub(crate) fn read(examples: &Examples<'_>, monitor: &dyn Monitor) -> Result<Self, Error> {
        let columns = examples.fields.len();
        let done = AtomicUsize::new(0);
        let by_column = (0..columns).into_par_iter().map(|column| {
            monitor.progress(
                "reading columns",
                done.fetch_add(1, Ordering::Relaxed),
                columns,
            );
            read_column(examples, column)
        });
        let by_column: Vec<_> = by_column.collect();
        let mut signals = Self {
            readings: Vec::new(),
            blocks: vec![Vec::new(); examples.blocks.len()],
        };
        for column in by_column {
            for (reading, arrays) in column? {
                signals.readings.push(reading);
                for (block, array) in signals.blocks.iter_mut().zip(arrays) {
                    block.push(array);
                }
            }
        }
        Ok(signals)
    }

    pub(crate) fn leave_out_columns(&mut self, columns: &[usize]) {
        let is_kept = |reading: &Reading| !columns.contains(&reading.column);
        for block in &mut self.blocks {
            let mut kept = self.readings.iter().map(is_kept);
            block.retain(|_| kept.next() == Some(true));
        }
        self.readings.retain(is_kept);
    }

    /// How many values there are. A sparse signal has only those that are not 0.
    pub(crate) fn cells(&self) -> usize {
        let cells = |array: &ArrayRef| match Vectors::of(array) {
            Some(Vectors { offsets, .. }) => (offsets[array.len()] - offsets[0]) as usize,
            None => array.len(),
        };
        self.blocks.iter().flatten().map(cells).sum()
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = (usize, Kind)> {
        self.readings.iter().map(Reading::kind).enumerate()
    }

    /// Every row's value of a signal of numbers.
    pub(crate) fn numbers(&self, signal: usize) -> impl Iterator<Item = f32> {
        let blocks = self.blocks.iter();
        blocks.flat_map(move |block| {
            arrays::values::<Float32Type>(&block[signal])
                .iter()
                .copied()
        })
    }

    /// Every row's [`symbols`].
    pub(crate) fn symbols(&self, signal: usize) -> impl Iterator<Item = u32> {
        let blocks = self.blocks.iter();
        blocks.flat_map(move |block| symbols(&block[signal]))
    }
}

/// Codes or numbers as words that are equal when the values are, and sort as they do.
pub(crate) fn symbols(signal: &ArrayRef) -> Vec<u32> {
    if signal.data_type().is_integer() {
        return arrays::values::<UInt32Type>(signal).to_vec();
    }
    let symbol = |&number: &f32| match (number + 0.0).to_bits() {
        _ if number.is_nan() => reading::NULL,
        bits if number < 0.0 => !bits,
        bits => bits | 1 << 31,
    };
    let numbers = arrays::values::<Float32Type>(signal);
    numbers.iter().map(symbol).collect()
}

/// Taking one row in so many gives a sample.
pub(crate) fn sample_stride(rows: usize) -> usize {
    rows.div_ceil(SAMPLE_ROWS).max(1)
}

fn read_column(examples: &Examples<'_>, column: usize) -> Result<Vec<Signal>, Error> {
    let blocks = (examples.column)(column)?;
    let mut signals = Vec::new();
    for rule in reading::choose(&examples.fields[column].data_type, &blocks) {
        let arrays: Vec<_> = blocks.iter().map(|cells| rule.read(cells)).collect();
        let reading = Reading { column, rule };
        if matches!(reading.kind(), Kind::Sparse { .. }) || varies(&arrays) {
            signals.push((reading, arrays));
        }
    }
    Ok(signals)
}

fn varies(blocks: &[ArrayRef]) -> bool {
    let mut symbols = blocks.iter().flat_map(symbols);
    let first = symbols.next();
    symbols.any(|symbol| Some(symbol) != first)
}
