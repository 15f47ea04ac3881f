//! A random split, in which a row's part follows from the row.
//!
//! Each unit of rows that stay together gets a ticket from a hash. The lowest share of all possible
//! tickets is for test and the next for validation, so other rows coming and going do not move a
//! unit. Only where chance would leave a part far from its share is the cut moved, which changes
//! the side of the units nearest to it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use millrace_contract::Failure;
use millrace_table::{Folds, Identities, Part, Table, mix};
use rayon::prelude::*;

use super::options::{Options, Stratify};
use crate::{
    cells::hashes,
    folds::shuffle::{MAX_STRATA, Shuffle, too_many_strata},
    labels,
};

/// How far a part's size may be from its share of all units.
const SLACK: f64 = 0.5;

/// The same, within a stratum.
const SLACK_IN_STRATUM: f64 = 0.2;

/// Among groups that have the same rarest stratum, so many bands of its share are told apart.
const BANDS: usize = 4;

/// Draws the test rows where every seed must have the same. No user would pick it.
const SHARED_TEST_SEED: u64 = 0x7e57_7e57_7e57_7e57;

/// What a random split draws from.
pub(super) struct Lottery {
    seed: u64,
    keeps_test: bool,
    /// Each row's.
    units: Vec<u64>,
    strata: Option<Vec<u64>>,
    is_grouped: bool,
}

impl Lottery {
    pub(super) fn new(
        table: &Table,
        identities: &Identities,
        options: &Options,
        groups: Option<&[i64]>,
    ) -> Result<Self, Failure> {
        let strata = match &options.stratify {
            None | Some(Stratify::ByLabel(false)) => None,
            Some(Stratify::ByLabel(true)) => Some(hashes(table, labels::column(table)?)?),
            Some(Stratify::Column(name)) => Some(hashes(table, table.schema().require(name)?)?),
        };
        let groups = groups.map(|keys| Vec::from_iter(keys.iter().map(|key| key.cast_unsigned())));
        Ok(Self {
            seed: options.seed.unwrap_or(0),
            keeps_test: options.keeps_test,
            units: identities.units(groups.as_deref()),
            strata,
            is_grouped: groups.is_some(),
        })
    }

    /// The part of every row, where `valid` and `test` are shares.
    pub(super) fn parts(&self, valid: f64, test: f64) -> Result<Vec<Part>, Failure> {
        let seed = self.seed;
        if !self.keeps_test || test == 0.0 {
            return self.draw(Draw { seed, valid, test });
        }
        let tests = self.draw(Draw {
            seed: SHARED_TEST_SEED,
            valid: 0.0,
            test,
        })?;
        let mut parts = self.draw(Draw {
            seed,
            valid: valid / (1.0 - test),
            test: 0.0,
        })?;
        for (part, shared) in parts.iter_mut().zip(tests) {
            if shared == Part::Test {
                *part = Part::Test;
            }
        }
        Ok(parts)
    }

    fn draw(&self, draw: Draw) -> Result<Vec<Part>, Failure> {
        match &self.strata {
            Some(strata) if self.is_grouped => {
                draw.parts(&self.units, Some(&strata_of_groups(&self.units, strata)))
            }
            strata => draw.parts(&self.units, strata.as_deref()),
        }
    }

    /// Deals the training rows.
    pub(super) fn folds(&self, parts: &[Part], count: usize) -> Result<Folds, Failure> {
        let seed = self.seed;
        let dealt = Vec::from_iter(parts.iter().map(|part| *part == Part::Train));
        Shuffle { count, seed }.folds(&self.units, self.strata.as_deref(), &dealt)
    }
}

/// For each row, a stratum that its whole group shares: the rarest in the group, and roughly how
/// much of the group that is.
fn strata_of_groups(groups: &[u64], strata: &[u64]) -> Vec<u64> {
    let mut totals = HashMap::<u64, usize>::default();
    for &stratum in strata {
        *totals.entry(stratum).or_default() += 1;
    }
    let rows = (0..groups.len()).map(|row| (groups[row], totals[&strata[row]], strata[row], row));
    let mut rarest_first = Vec::from_iter(rows);
    rarest_first.par_sort_unstable();

    let mut shared = vec![0; groups.len()];
    for group in rarest_first.chunk_by(|a, b| a.0 == b.0) {
        let (_, _, rarest, _) = group[0];
        let rare_rows = group.partition_point(|&(_, _, stratum, _)| stratum == rarest);
        let band = (rare_rows * BANDS).div_ceil(group.len());
        for &(.., row) in group {
            shared[row] = rarest.wrapping_add(band as u64);
        }
    }
    shared
}

/// Makes half of the validation rows test rows, and keeps units together.
pub(super) fn hold_back_half(parts: &mut [Part], units: &[u64]) -> Result<(), Failure> {
    let rows = Vec::from_iter((0..parts.len()).filter(|&row| parts[row] == Part::Valid));
    let units: Vec<u64> = rows.iter().map(|&row| units[row]).collect();
    let draw = Draw {
        seed: 0,
        valid: 0.0,
        test: 0.5,
    };
    for (row, drawn) in rows.into_iter().zip(draw.parts(&units, None)?) {
        if drawn == Part::Test {
            parts[row] = Part::Test;
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub seed: u64,
    /// The share of the units for validation.
    pub valid: f64,
    pub test: f64,
}

impl Draw {
    /// The part of each row, given its unit and perhaps its stratum.
    pub(super) fn parts(self, units: &[u64], strata: Option<&[u64]>) -> Result<Vec<Part>, Failure> {
        let seed = mix(self.seed);
        let ticket = |row: usize| mix(units[row] ^ seed);
        let stratum = |row: usize| strata.map_or(0, |strata| strata[row]);
        let mut drawn: Vec<(u64, u64)> = (0..units.len())
            .map(|row| (ticket(row), stratum(row)))
            .collect();
        drawn.par_sort_unstable();
        // A unit with rows in several strata counts in one of them.
        drawn.dedup_by_key(|(ticket, _)| *ticket);

        let mut by_stratum = BTreeMap::<u64, Vec<u64>>::new();
        for &(ticket, stratum) in &drawn {
            by_stratum.entry(stratum).or_default().push(ticket);
            if by_stratum.len() > MAX_STRATA {
                return Err(too_many_strata());
            }
        }
        let cuts: BTreeMap<u64, [u64; 2]> = (by_stratum.into_iter())
            .map(|(stratum, tickets)| (stratum, self.cuts(&tickets, strata.is_some())))
            .collect();

        let parts = (0..units.len()).into_par_iter().map(|row| {
            let ticket = ticket(row);
            let stratum = match strata {
                Some(_) => drawn[drawn.partition_point(|&(other, _)| other < ticket)].1,
                None => 0,
            };
            match cuts[&stratum] {
                [test, _] if ticket < test => Part::Test,
                [_, valid] if ticket < valid => Part::Valid,
                _ => Part::Train,
            }
        });
        Ok(parts.collect())
    }

    /// Among sorted tickets, the first that is not for test, and the first that is for training.
    fn cuts(self, tickets: &[u64], is_stratum: bool) -> [u64; 2] {
        let units = tickets.len();
        let tests = count_below(tickets, self.test);
        let tests = near_its_share(tests, units, self.test, is_stratum);
        let valids = count_below(tickets, self.test + self.valid).saturating_sub(tests);
        let valids = near_its_share(valids, units, self.valid, is_stratum);
        // Where there are two units, one is left to learn from.
        let most = units.saturating_sub(1).max(1);
        [tests, tests + valids].map(|count| *tickets.get(count.min(most)).unwrap_or(&u64::MAX))
    }
}

/// How many of the sorted tickets lie in the lowest `share` of all possible ones.
fn count_below(tickets: &[u64], share: f64) -> usize {
    tickets.partition_point(|&ticket| (ticket as f64) < share * u64::MAX as f64)
}

/// `count`, or the nearest number that is within the slack of a `share` of the `units`.
fn near_its_share(count: usize, units: usize, share: f64, is_stratum: bool) -> usize {
    let expected = units as f64 * share;
    let slack = expected * if is_stratum { SLACK_IN_STRATUM } else { SLACK };
    let may_be_empty = share == 0.0 || is_stratum;
    let fewest = ((expected - slack).round() as usize).max(usize::from(!may_be_empty));
    count.clamp(fewest, (expected + slack).ceil() as usize)
}
