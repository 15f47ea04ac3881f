//! A random split of exact size.
//!
//! Each row, or group, gets a ticket from a hash. The lowest tickets of each stratum go to test and the next to
//! validation, so the draw depends on the seed and the rows alone.

use std::collections::BTreeMap;

use millrace_step::Failure;
use millrace_table::{BLOCK_ROWS, DataType, Part, Scalar, Table};

const MAX_STRATA: usize = 10_000;

pub(super) struct Draw<'a> {
    table: &'a Table,
    seed: u64,
    stratify: Option<usize>,
    group: Option<usize>,
    /// By stratum: the first ticket that is not for test, and the first that is for training.
    cuts: BTreeMap<Option<Scalar>, [u64; 2]>,
}

impl<'a> Draw<'a> {
    pub(super) fn new(
        table: &'a Table,
        seed: u64,
        stratify: Option<usize>,
        group: Option<usize>,
        [valid, test]: [f64; 2],
    ) -> Result<Self, Failure> {
        let mut fields = stratify.into_iter().chain(group).map(|column| &table.schema().fields[column]);
        if let Some(field) =
            fields.find(|it| matches!(it.data_type, DataType::List | DataType::Vector { .. }))
        {
            return Err(Failure::bad_input(format!(
                "column `{}` holds several values in a row, but `group` and `stratify` need one",
                field.name
            )));
        }
        let mut draw = Self { table, seed, stratify, group, cuts: BTreeMap::new() };
        let mut strata: BTreeMap<_, Vec<u64>> = BTreeMap::new();
        for block in 0..table.blocks() {
            draw.tickets(block)?
                .for_each(|(stratum, ticket)| strata.entry(stratum).or_default().push(ticket));
            if strata.len() > MAX_STRATA {
                return Err(Failure::bad_input(format!(
                    "`stratify` needs a column with at most {MAX_STRATA} distinct values"
                )));
            }
        }
        // Rounding running totals keeps small strata from all rounding down. Test rows are counted among those that
        // are held out, or equal shares would round up in the same strata.
        let share_of = |before: usize, more: usize, share: f64| {
            ((before + more) as f64 * share).round() as usize - (before as f64 * share).round() as usize
        };
        let (mut before, mut held_before) = (0, 0);
        for (stratum, mut tickets) in strata {
            tickets.sort_unstable();
            tickets.dedup();
            let held = share_of(before, tickets.len(), valid + test);
            let tests = if test > 0.0 { share_of(held_before, held, test / (valid + test)) } else { 0 };
            let cut = |count: usize| tickets.get(count).copied().unwrap_or(u64::MAX);
            draw.cuts.insert(stratum, [cut(tests), cut(held)]);
            (before, held_before) = (before + tickets.len(), held_before + held);
        }
        Ok(draw)
    }

    pub(super) fn parts(&self, block: usize) -> Result<Vec<Part>, Failure> {
        let part = |(stratum, ticket)| match self.cuts[&stratum] {
            [test, _] if ticket < test => Part::Test,
            [_, valid] if ticket < valid => Part::Valid,
            _ => Part::Train,
        };
        Ok(self.tickets(block)?.map(part).collect())
    }

    fn tickets(&self, block: usize) -> Result<impl Iterator<Item = (Option<Scalar>, u64)>, Failure> {
        let read =
            |column: Option<usize>| column.map(|column| self.table.read_column(block, column)).transpose();
        let (strata, groups) = (read(self.stratify)?, read(self.group)?);
        let seed = mix(self.seed);
        Ok((0..self.table.block_rows(block)).map(move |row| {
            // A row without a group is a group of its own.
            let ticket = match groups.as_ref().and_then(|groups| groups.scalar(row)) {
                Some(group) => {
                    group.to_string().bytes().fold(mix(!seed), |hash, byte| mix(hash ^ u64::from(byte)))
                }
                None => mix(seed ^ (block * BLOCK_ROWS + row) as u64),
            };
            (strata.as_ref().and_then(|strata| strata.scalar(row)), ticket)
        }))
    }
}

/// One step of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
