//! A random split, in which a row's part follows from the row.
//!
//! Each unit of rows that stay together gets a ticket from a hash. The lowest share of all possible tickets is for
//! test and the next for validation, so other rows coming and going do not move a unit. Only where chance would
//! leave a part far from its share is the cut moved, which changes the side of the units nearest to it.

use std::collections::BTreeMap;

use millrace_contract::Failure;
use millrace_table::{Part, mix};
use rayon::prelude::*;

const MAX_STRATA: usize = 10_000;

/// How far a part's size may be from its share of all units.
const SLACK: f64 = 0.5;

/// The same, within a stratum.
const SLACK_IN_STRATUM: f64 = 0.2;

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
                return Err(Failure::bad_input(format!(
                    "`stratify` needs a column with at most {MAX_STRATA} distinct values"
                )));
            }
        }
        let cuts = by_stratum
            .into_iter()
            .map(|(stratum, tickets)| (stratum, self.cuts(&tickets, strata.is_some())));
        let cuts: BTreeMap<u64, [u64; 2]> = cuts.collect();

        let part = |row: usize| {
            let ticket = ticket(row);
            let stratum = strata.map_or(0, |_| {
                drawn[drawn.partition_point(|unit| unit.0 < ticket)].1
            });
            match cuts[&stratum] {
                [test, _] if ticket < test => Part::Test,
                [_, valid] if ticket < valid => Part::Valid,
                _ => Part::Train,
            }
        };
        Ok((0..units.len()).into_par_iter().map(part).collect())
    }

    /// Among sorted tickets, the first that is not for test, and the first that is for training.
    fn cuts(self, tickets: &[u64], is_stratum: bool) -> [u64; 2] {
        let below = |share: f64| {
            tickets.partition_point(|&ticket| (ticket as f64) < share * u64::MAX as f64)
        };
        let near_its_share = |count: usize, share: f64| {
            let expected = tickets.len() as f64 * share;
            let slack = expected * if is_stratum { SLACK_IN_STRATUM } else { SLACK };
            let fewest =
                ((expected - slack).round() as usize).max(usize::from(share > 0.0 && !is_stratum));
            count.clamp(fewest, (expected + slack).ceil() as usize)
        };
        let tests = near_its_share(below(self.test), self.test);
        let held = tests
            + near_its_share(
                below(self.test + self.valid).saturating_sub(tests),
                self.valid,
            );
        // Where there are two units, one is left to learn from.
        let most = tickets.len().saturating_sub(1).max(1);
        [tests, held].map(|count| tickets.get(count.min(most)).copied().unwrap_or(u64::MAX))
    }
}
