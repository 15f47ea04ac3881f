//! One rank's part of a table, and its links to the ranks that have the rest.

use std::{ops::Range, sync::Arc};

use millrace_contract::{Channel, Failure, Gang};
use millrace_learn::{self as learn, Collective, Error, Solo};
use millrace_table::{Part, Scalar, Table};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{from_failure, to_failure};
use crate::{labels, step::Job};

/// A training row costs about this many times as much as a validation row.
const TRAINING_COST: u64 = 8;

pub(super) struct Share<'a> {
    pub table: &'a Table,
    /// All of them, without a gang.
    pub blocks: Range<usize>,
    links: Option<Links>,
}

impl<'a> Share<'a> {
    pub(super) fn new(job: &Job<'_>, table: &'a Table) -> Result<Self, Failure> {
        let Some(gang) = job.context.gang() else {
            return Ok(Self {
                table,
                blocks: 0..table.blocks(),
                links: None,
            });
        };
        // Equal numbers of blocks are not equal work where a split by time has put the validation rows last.
        let cost = |part: Part| match part {
            Part::Train => TRAINING_COST,
            Part::Valid => 1,
            Part::Test => 0,
        };
        let mut costs = vec![0; table.blocks()];
        for block in gang.share(table.blocks()) {
            costs[block] = table.parts(block)?.into_iter().map(cost).sum();
        }
        let links = Links(gang);
        let gang: &dyn Collective = &links;
        gang.sum_counts(&mut costs).map_err(to_failure)?;
        let start = |rank| first_block(&costs, rank, gang.size());
        Ok(Self {
            table,
            blocks: start(gang.rank())..start(gang.rank() + 1),
            links: Some(links),
        })
    }

    pub(super) fn gang(&self) -> &dyn Collective {
        match &self.links {
            Some(links) => links,
            None => &Solo,
        }
    }

    /// Every rank's value, in rank order.
    pub(super) fn all_gather<T: Serialize + DeserializeOwned>(
        &self,
        own: T,
    ) -> Result<Vec<T>, Failure> {
        self.gang().all_gather_json(own).map_err(to_failure)
    }

    /// The distinct labels of the whole table's training rows, sorted.
    pub(super) fn classes(&self) -> Result<Vec<Scalar>, Failure> {
        /// JSON has no infinity.
        #[derive(Serialize, Deserialize)]
        enum Class {
            Plain(Scalar),
            FloatBits(u64),
        }
        let own = labels::count(self.table, self.blocks.clone())?
            .into_iter()
            .map(|(class, rows)| match class {
                Scalar::Float(value) => (Class::FloatBits(value.to_bits()), rows),
                other => (Class::Plain(other), rows),
            });
        let all = self
            .all_gather(Vec::from_iter(own))?
            .into_iter()
            .flatten()
            .map(|(class, rows)| match class {
                Class::FloatBits(bits) => (Scalar::Float(f64::from_bits(bits)), rows),
                Class::Plain(other) => (other, rows),
            });
        Ok(labels::merge_classes(self.table, all)?
            .into_iter()
            .map(|(class, _)| class)
            .collect())
    }
}

/// Where a rank's run begins, if each block goes to the rank in whose part of the total cost its middle lies.
fn first_block(costs: &[u64], rank: usize, size: usize) -> usize {
    if rank == size {
        return costs.len();
    }
    let total: u128 = costs.iter().copied().map(u128::from).sum();
    let mut before = 0;
    let is_earlier = |cost: &u128| {
        let twice_middle = 2 * before + cost;
        before += cost;
        twice_middle * (size as u128) < 2 * total * rank as u128
    };
    costs
        .iter()
        .copied()
        .map(u128::from)
        .take_while(is_earlier)
        .count()
}

struct Links(Arc<dyn Gang>);

impl Collective for Links {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn send(&self, to: usize, channel: learn::Channel, message: Vec<u8>) -> Result<(), Error> {
        self.0
            .send(to, Channel(channel.0), message)
            .map_err(from_failure)
    }

    fn receive(&self, from: usize, channel: learn::Channel) -> Result<Vec<u8>, Error> {
        self.0
            .receive(from, Channel(channel.0))
            .map_err(from_failure)
    }

    fn receive_any(&self, channel: learn::Channel) -> Result<(usize, Vec<u8>), Error> {
        self.0.receive_any(Channel(channel.0)).map_err(from_failure)
    }

    fn set_clock(&self, clock: u64) {
        self.0.set_clock(clock);
    }

    fn bytes_sent(&self) -> u64 {
        self.0.bytes_sent()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starts(costs: &[u64], size: usize) -> Vec<usize> {
        (0..=size)
            .map(|rank| first_block(costs, rank, size))
            .collect()
    }

    #[test]
    fn ranks_get_equal_work_and_every_block_has_one_owner() {
        assert_eq!(starts(&[8; 6], 3), [0, 2, 4, 6]);
        assert_eq!(starts(&[8, 8, 8, 1, 1, 1, 1, 1, 1, 0], 2), [0, 2, 10]);
        assert_eq!(starts(&[8], 3), [0, 0, 1, 1]);
        assert_eq!(starts(&[0, 0], 2), [0, 0, 2]);
    }
}
