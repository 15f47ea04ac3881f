//! One rank's part of a table, and its links to the ranks that have the rest.

use std::{ops::Range, sync::Arc};

use millrace_contract::{Channel, Failure, Gang};
use millrace_learn::{self as learn, Collective, Error, Solo};
use millrace_table::{Part, Scalar, Table};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::errors::{from_failure, to_failure};
use crate::{job::Job, labels};

pub(crate) struct Share<'a> {
    pub table: &'a Table,
    /// All of them, without a gang.
    pub blocks: Range<usize>,
    links: Option<Links>,
}

impl<'a> Share<'a> {
    pub(crate) fn new(job: &Job<'_>, table: &'a Table) -> Result<Self, Failure> {
        let Some(gang) = job.context.gang() else {
            return Ok(Self {
                table,
                blocks: 0..table.blocks(),
                links: None,
            });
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

    pub(crate) fn gang(&self) -> &dyn Collective {
        match &self.links {
            Some(links) => links,
            None => &Solo,
        }
    }

    /// Every rank's value, in rank order.
    pub(crate) fn all_gather<T: Serialize + DeserializeOwned>(
        &self,
        own: T,
    ) -> Result<Vec<T>, Failure> {
        self.gang().all_gather_json(own).map_err(to_failure)
    }

    /// The distinct labels of the whole table's training rows, sorted.
    pub(crate) fn classes(&self) -> Result<Vec<Scalar>, Failure> {
        let own = labels::count(self.table, self.blocks.clone())?.into_iter();
        let own = Vec::from_iter(own.map(|(label, rows)| (SentLabel::from(label), rows)));
        let all = self.all_gather(own)?.into_iter().flatten();
        let all = all.map(|(sent, rows)| (sent.into_label(), rows));
        let classes = labels::merge_classes(self.table, all)?;
        Ok(classes.into_iter().map(|(class, _)| class).collect())
    }
}

/// About how much work a row is. Equal numbers of blocks are not equal work where a split by time
/// has put the validation rows last.
fn cost(part: Part) -> u64 {
    match part {
        Part::Train => 8,
        Part::Valid => 1,
        Part::Test => 0,
    }
}

/// Where a rank's blocks begin, if each block goes to the rank in whose part of the total cost its
/// middle lies.
fn first_block(costs: &[u64], rank: usize, size: usize) -> usize {
    let total: u128 = costs.iter().copied().map(u128::from).sum();
    let mut before = 0;
    for (block, &cost) in costs.iter().enumerate() {
        let twice_middle = 2 * before + u128::from(cost);
        if rank < size && twice_middle * size as u128 >= 2 * total * rank as u128 {
            return block;
        }
        before += u128::from(cost);
    }
    costs.len()
}

/// A label on its way to other ranks as JSON, which has no infinity.
#[derive(Serialize, Deserialize)]
enum SentLabel {
    Plain(Scalar),
    FloatBits(u64),
}

impl SentLabel {
    fn from(label: Scalar) -> Self {
        match label {
            Scalar::Float(value) => Self::FloatBits(value.to_bits()),
            other => Self::Plain(other),
        }
    }

    fn into_label(self) -> Scalar {
        match self {
            Self::FloatBits(bits) => Scalar::Float(f64::from_bits(bits)),
            Self::Plain(label) => label,
        }
    }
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
